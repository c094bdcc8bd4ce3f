"""The algorithms. ``planner.py`` chooses among them.

With ``alpha``, ``descent.py`` takes the textbook's steps. Without it, ``solution.py`` finds the
minimum, by the direct solvers or by conjugate gradients. Both report through ``trace.py``.
"""

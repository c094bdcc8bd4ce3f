"""Each kernel against the NumPy in its docstring.

``tests/runtime/test_process.py`` runs these again at the other register width, and as plain Python.
"""

"""The data, behind the few questions that a solver asks of it.

``opening.py`` takes whatever the caller passed. ``conversion/`` checks it and turns it into arrays.
``sources/`` makes passes over those. Data in pieces is reduced to an R factor by ``tsqr.py``.
"""

"""Whole fits in compiled code, for small data and for each of many groups or windows.

They have one target, and are compiled once for all widths. ``fit.py`` is the place to start.
"""

"""The kinds of data that a solver can work on. ``source.py`` has their common interface."""

"""Turn what callers pass into clean arrays, or say what is wrong with it."""

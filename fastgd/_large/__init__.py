"""Data that is read in pieces, because it is larger than memory or lies on other machines."""

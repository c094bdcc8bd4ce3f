"""Dask arrays and DataFrames. These modules are imported only when such data is passed."""

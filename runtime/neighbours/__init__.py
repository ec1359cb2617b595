"""Ops on the arrays that wrap NumPy's: masked, Dask, xarray and pandas. One module for each."""

"""Estimators, audit and baselines on arrays in memory: NumPy and SciPy, with no Dask or Zarr."""

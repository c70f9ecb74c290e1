"""Nearest neighbors of arrays in memory: NumPy, numba and FAISS, with no Dask or Zarr."""

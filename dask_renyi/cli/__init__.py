"""The dask-renyi command."""

from dask_renyi.cli.commands import main

__all__ = ["main"]

"""Make a million rows a side on a Dask cluster, and evaluate them there.

The sets are Gaussians half a standard deviation apart, so both true divergences are 0.25.
"""

import argparse

import dask.array as da
import numpy as np
from distributed import Client

import dask_renyi

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--scheduler", help="by default, a local cluster is started")
parser.add_argument("--folder", default="output", help="a place that all workers can reach")
parser.add_argument("--rows", type=int, default=1_000_000)

if __name__ == "__main__":  # Dask's worker processes import this file again.
    options = parser.parse_args()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with Client(options.scheduler) if options.scheduler else Client(**local):
        mixing = np.random.default_rng(0).standard_normal((12, 128), "f4")
        for seed, name in enumerate(("real", "generated")):
            latent = da.random.default_rng(seed).normal(
                size=(options.rows, 12), chunks=(16_384, 12)
            )
            rows = (latent + 0.5 * seed * np.eye(12)[0]).astype("f4") @ mixing
            rows.to_zarr(f"{options.folder}/large-{name}.zarr", overwrite=True)
        paths = (f"{options.folder}/large-{name}.zarr" for name in ("real", "generated", "result"))
        print(dask_renyi.evaluate(*paths, overwrite=True))  # It finds the current client.

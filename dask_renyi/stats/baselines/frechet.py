"""The Fréchet distance between fitted Gaussians, squared, as in FID (Heusel et al. 2017)."""

import numpy as np

from dask_renyi.settings import GENERATED, REAL
from dask_renyi.stats.baselines.registry import Data, Outcome, baseline


def _root(covariance: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(np.maximum(variances, 0))


@baseline()
def frechet(data: Data) -> Outcome:
    (real_mean, real), (generated_mean, generated) = data.moments(REAL), data.moments(GENERATED)
    # Singular values, since the roots of eigenvalues near 0 would magnify their rounding.
    shared = np.linalg.svd(_root(real).T @ _root(generated), compute_uv=False).sum()
    shift = ((real_mean - generated_mean) ** 2).sum()
    return Outcome(max(0.0, float(shift + np.trace(real) + np.trace(generated) - 2 * shared)))

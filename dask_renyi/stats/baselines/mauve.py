"""MAUVE (Pillutla et al. 2021). The bins are fitted on a sample, and every row is counted."""

from collections.abc import Callable

import numpy as np
from scipy.special import rel_entr

from dask_renyi.settings import GENERATED, REAL, SIDES
from dask_renyi.stats.baselines.registry import Data, Outcome, baseline
from dask_renyi.stats.baselines.vendi import unit_rows

_EXPLAINED = 0.9
_SCALING = 5
_SAMPLE_VALUES = 4_000_000  # From each set.
_ROUNDS = 25


def _fit(real: np.ndarray, generated: np.ndarray, bins: int, seed: int, kmeans: Callable) -> tuple:
    rows = unit_rows(np.vstack([generated, real]))
    mean = rows.mean(0)
    rows -= mean
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(rows.T @ rows))
    axes = axes[:, : 1 + np.searchsorted(np.cumsum(variances), _EXPLAINED * variances.sum())]
    return mean, axes, kmeans((rows @ axes).astype(np.float32), bins, seed, _ROUNDS)


def _histogram(
    rows: np.ndarray, mean: np.ndarray, axes: np.ndarray, centroids: np.ndarray, nearest: Callable
) -> np.ndarray:
    projected = (unit_rows(rows) - mean).astype(np.float32) @ axes.astype(np.float32)
    return np.bincount(nearest(projected, centroids)[0], minlength=len(centroids))


def area(p: np.ndarray, q: np.ndarray) -> float:
    """Under the divergence curve of two histograms."""
    weights = np.linspace(1e-6, 1 - 1e-6, 25)[:, None]
    mixtures = weights * p + (1 - weights) * q
    x, y = (np.exp(-_SCALING * rel_entr(end, mixtures).sum(1)) for end in (q, p))
    return float(-np.trapezoid(np.r_[0, y, 1], np.r_[1, x, 0]))


@baseline()
def mauve(data: Data, most_bins: int = 1000) -> Outcome:
    bins = min(most_bins, max(2, round(min(data.count(REAL), data.count(GENERATED)) / 10)))
    pick = {side: data.draw(side, min(20 * bins, _SAMPLE_VALUES // data.width)) for side in SIDES}
    (fitted,) = data.on_rows(_fit, [pick], bins, data.seed, data.kmeans)
    p, q = (
        data.total(side, _histogram, *fitted, data.nearest) / data.count(side) for side in SIDES
    )
    return Outcome(area(p, q), {"bins": len(p)})

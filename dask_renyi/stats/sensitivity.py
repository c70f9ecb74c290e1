"""How much of a divergence is owed to the few rows with the highest ratio."""

import numpy as np

from dask_renyi.stats import renyi

WORST = 0.01
_STEPS = 256
_SPAN = 16  # The grid is even in asinh(log ratio), which reaches millions.


def tally(log_ratios: np.ndarray, alpha: float) -> dict[str, np.ndarray]:
    """Each bin's count and its exact part of the integral."""
    values, size = log_ratios[~np.isnan(log_ratios)], 2 * _SPAN * _STEPS
    bins = ((np.arcsinh(values) + _SPAN) * _STEPS).clip(0, size - 1).astype(np.intp)
    sums = {"count": np.bincount(bins, minlength=size)}
    if renyi.is_kl(alpha):
        return sums | {"total": np.bincount(bins, values, size)}
    totals = np.full(size, -np.inf)
    np.logaddexp.at(totals, bins, (alpha - 1) * values)
    return sums | {"log_total": totals}


def without_worst(sums: dict[str, np.ndarray], alpha: float) -> float:
    """The divergence of the judged set with its worst rows gone, and the rest scaled up to 1."""
    counts = sums["count"]
    kept = np.diff(np.minimum(np.cumsum(counts), (1 - WORST) * counts.sum()), prepend=0)
    return renyi.soft_mean(renyi.part_means(sums, alpha), kept, alpha) - np.log(1 - WORST)

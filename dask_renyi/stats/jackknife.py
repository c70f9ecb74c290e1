"""Sampling noise, from estimates that each leave out one fold."""

import numpy as np
from scipy.special import stdtrit


def variance(replicates: np.ndarray) -> np.ndarray:
    """Folds run along the first axis."""
    return (len(replicates) - 1) * np.var(replicates, axis=0)


def interval(estimate: float, replicates: np.ndarray) -> tuple[float, float]:
    if not np.isfinite([estimate, *replicates]).all():
        return (0.0, np.inf)
    half = float(stdtrit(len(replicates) - 1, 0.975) * np.sqrt(variance(replicates)))
    return (estimate - half, estimate + half)


def left_out(sums: np.ndarray) -> np.ndarray:
    """The total over all folds, then the total without each fold in turn."""
    total = sums.sum(0, keepdims=True)
    return np.concatenate([total, total - sums])

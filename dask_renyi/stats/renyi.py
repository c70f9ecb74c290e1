"""From each row's estimate of the density ratio to a Rényi divergence, in logs throughout.

Estimators give each row a log ratio t, such that exp((alpha - 1) t) is its contribution to the
integral. The divergence is then a soft mean of t, and the plain mean at alpha = 1.
"""

import numpy as np
from scipy.special import digamma, gammaln, logsumexp

from dask_renyi.stats.neighborhood import FOLDS

_KL_WITHIN = 1e-6  # Nearer to 1 than this, the general formula loses more digits than the limit.
_MOST_EXPONENT = 700.0


def is_kl(alpha: float) -> bool:
    return abs(alpha - 1) < _KL_WITHIN


def log_power(count: np.ndarray | float, beta: float) -> np.ndarray:
    """ln(Γ(count + β) / Γ(count)) / β. Where Γ has no meaning, the term is to count for nothing."""
    count = np.asarray(count, float)
    if is_kl(1 + beta):
        return digamma(count)
    valid = count + beta > 0
    return (
        np.where(valid, gammaln(np.where(valid, count + beta, 1)) - gammaln(count), np.inf) / beta
    )


def counted_ratio(own: np.ndarray, other: np.ndarray, sizes: float, alpha: float) -> np.ndarray:
    """The log ratio where a window closed by `other` rows holds `own` further rows.

    The gamma functions make the contribution unbiased wherever the ratio is flat in the window.
    """
    return log_power(own + 1, 1 - alpha) - log_power(other, alpha - 1) + np.log(sizes)


def contribution(log_ratio: np.ndarray, alpha: float) -> np.ndarray:
    return (
        log_ratio if is_kl(alpha) else np.exp(np.minimum((alpha - 1) * log_ratio, _MOST_EXPONENT))
    )


def soft_mean(log_ratio: np.ndarray, counts: np.ndarray, alpha: float) -> float:
    held = counts > 0
    if is_kl(alpha):
        return float(np.average(log_ratio[held], weights=counts[held]))
    return float(
        logsumexp((alpha - 1) * log_ratio[held], b=counts[held] / counts.sum()) / (alpha - 1)
    )


def fold_sums(log_ratio: np.ndarray, folds: np.ndarray, alpha: float) -> dict[str, np.ndarray]:
    """Rows with a NaN ratio are left out, and counted."""
    known = ~np.isnan(log_ratio)
    parts = [log_ratio[known & (folds == fold)] for fold in range(FOLDS)]
    sums = {"count": np.array([len(part) for part in parts]), "unknown": np.array((~known).sum())}
    if is_kl(alpha):
        return sums | {"total": np.array([part.sum() for part in parts])}
    totals = [logsumexp((alpha - 1) * part) if len(part) else -np.inf for part in parts]
    return sums | {"log_total": np.array(totals)}


def part_means(sums: dict[str, np.ndarray], alpha: float) -> np.ndarray:
    """The soft mean within each part, such as a fold, that has its own count and total."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if is_kl(alpha):
            return sums["total"] / sums["count"]
        return (sums["log_total"] - np.log(sums["count"])) / (alpha - 1)


def from_fold_sums(sums: dict[str, np.ndarray], alpha: float) -> np.ndarray:
    """The divergence, then its value without each fold in turn."""
    means = part_means(sums, alpha)
    kept = [sums["count"] * (np.arange(FOLDS) != fold) for fold in range(-1, FOLDS)]
    return np.array([soft_mean(means, part, alpha) if part.any() else np.nan for part in kept])

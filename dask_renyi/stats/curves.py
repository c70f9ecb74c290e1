"""Trade-off curves between two distributions, from their counts along the score line."""

import numpy as np
from scipy.special import logsumexp, softmax

from dask_renyi.stats import line, renyi

SLOPES = np.tan(np.linspace(0, np.pi / 2, 103)[1:-1])
WEIGHTS = np.linspace(0, 1, 51)


def prd(real: np.ndarray, generated: np.ndarray) -> dict[str, np.ndarray]:
    """Sajjadi et al. (2018), at each of SLOPES."""
    precision = line.overlap(generated, real, SLOPES)
    return {"prd_precision": precision, "prd_recall": precision / SLOPES}


def coarse(real: np.ndarray, generated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Log probabilities in bins wide enough to estimate, with half a row added to each."""
    count = max(2, round(2 * min(real.sum(), generated.sum()) ** (1 / 3)))
    mass = (real / real.sum() + generated / generated.sum()) / 2
    bins = np.minimum((np.cumsum(mass) - mass / 2) * count, count - 1).astype(int)
    p, q = (np.bincount(bins, counts, count) + 0.5 for counts in (real, generated))
    return np.log(p / p.sum()), np.log(q / q.sum())


def _between(log_p: np.ndarray, log_q: np.ndarray, weight: float, power: float) -> np.ndarray:
    """The normalized power mean of two distributions, in logs."""
    if renyi.is_kl(1 + power):
        mean = weight * log_q + (1 - weight) * log_p
    else:
        mean = logsumexp(power * np.stack([log_q, log_p]), 0, [[weight], [1 - weight]]) / power
    return mean - logsumexp(mean)


def djolonga(log_p: np.ndarray, log_q: np.ndarray, alpha: float) -> dict[str, np.ndarray]:
    """The exclusive and inclusive Rényi frontiers of Djolonga et al. (2020), at each of WEIGHTS."""

    def divergence(a: np.ndarray, b: np.ndarray) -> float:
        return renyi.soft_mean(a - b, softmax(a), alpha)

    exclusive = [_between(log_p, log_q, weight, 1 - alpha) for weight in WEIGHTS]
    inclusive = [_between(log_p, log_q, weight, alpha) for weight in WEIGHTS]
    curves = {}
    for side, end in (("real", log_p), ("generated", log_q)):
        curves[f"exclusive_{side}"] = np.array([divergence(point, end) for point in exclusive])
        curves[f"inclusive_{side}"] = np.array([divergence(end, point) for point in inclusive])
    return curves

"""Mean log-likelihood of the real rows under Gaussian windows on the generated ones."""

import numpy as np
from scipy.special import logsumexp

from dask_renyi.settings import GENERATED, REAL
from dask_renyi.stats.baselines.registry import (
    Data,
    Outcome,
    Undefined,
    baseline,
    corrected,
    with_error,
)

_VALIDATION_ROWS = 128
_WIDTHS = np.geomspace(0.4, 16, 16)  # In units of the width that suits a lone nearest neighbor.
_MOST_PAIRS = 500_000_000


def _log_sums(block: np.ndarray, queries: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    center = block.mean(0)
    block, queries, sums = block - center, queries - center, []
    halves = np.einsum("ij,ij->i", block, block) / 2
    for part in np.array_split(queries, 1 + len(queries) * len(block) // 2**20):
        closeness = part @ block.T - halves
        best = closeness.max(1, keepdims=True)
        behind = closeness - best
        peak = best[:, 0] - np.einsum("ij,ij->i", part, part) / 2
        weights = (np.exp(np.maximum(behind / s**2, -80).astype(np.float32)) for s in sigmas)
        sums.append(np.log([its.sum(1) for its in weights]) + peak / sigmas[:, None] ** 2)
    return np.hstack(sums)


def _nearest_log_sum(distances: np.ndarray, sigma: float) -> np.ndarray:
    return logsumexp(-0.5 * (distances.astype(float) / sigma) ** 2, axis=1)


@baseline()
def parzen(data: Data, sigma: float | None = None) -> Outcome:
    def log_sums(ids: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
        return data.total(GENERATED, _log_sums, sigmas, against={REAL: ids}, combine=np.logaddexp)

    m = data.count(GENERATED)
    if sigma is None:
        nearest = data.distance(REAL, GENERATED, 1).astype(float)
        if not nearest.any():
            raise Undefined("every real row has an exact copy, so the likelihood has no maximum")
        sigmas = _WIDTHS * np.sqrt(np.mean(nearest**2) / data.width)
        sums = log_sums(data.draw(REAL, _VALIDATION_ROWS), sigmas)
        fits = sums.mean(1) - data.width * np.log(sigmas)
        sigma = float(sigmas[fits.argmax()])
    ids = data.draw(REAL, max(256, _MOST_PAIRS // m))
    cheap = data.from_table(REAL, GENERATED, _nearest_log_sum, sigma)
    mean, error = corrected(cheap, ids, log_sums(ids, np.array([sigma]))[0])
    outcome = with_error(mean - np.log(m) - data.width * np.log(sigma * (2 * np.pi) ** 0.5), error)
    outcome.details["sigma"] = sigma
    return outcome

"""The gap: mean log distance across the sets, less that within the real set. It never saturates."""

import numpy as np
from scipy.special import digamma

from dask_renyi.stats.neighborhood import FOLDS, Twins

RANKS = 8
REGIONS = 24


def _tally(logs: np.ndarray, bins: np.ndarray, size: int) -> np.ndarray:
    """For each bin, the sums at each rank and then the count."""
    known = ~np.isnan(logs[:, 0])
    columns = [*logs[known].T, None]
    return np.stack([np.bincount(bins[known], column, size) for column in columns], axis=1)


def sums_to_real(twins: Twins, units: np.ndarray) -> np.ndarray:
    return _tally(twins.padded_log_distances(False, RANKS), units, FOLDS)


def sums_to_generated(twins: Twins, regions: np.ndarray, generated_units: np.ndarray) -> np.ndarray:
    """Real rows' distances by region: to all generated rows, then without each unit of them.

    Every real row's distance depends on which rows were generated, so only resampling those
    shows the noise between two nights.
    """
    near, tallies = twins.near, []
    units = generated_units[near.generated_index]
    distinct = np.arange(units.shape[1]) >= twins.generated[:, None]
    with np.errstate(divide="ignore"):
        logs = np.where(distinct, np.log(near.generated_distance), np.nan)
    for unit in range(-1, FOLDS):
        left = np.sort(np.where(units == unit, np.nan, logs), axis=1)[:, :RANKS]
        left[:, 0] = np.fmin(left[:, 0], logs[:, -1])
        tallies.append(_tally(np.fmax.accumulate(left, axis=1), regions, REGIONS))
    return np.stack(tallies)


def means(sums: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return sums[..., :-1] / sums[..., -1:]


def at_rank(curves: np.ndarray, rank: int, thinning: float = 1) -> np.ndarray:
    """Mean log distance at `rank`, had the searched set been `thinning` times as large.

    The log of the mass within the k-th neighbor averages digamma(k) - ln(rows), whatever the
    density, so a change of size is a move along the ranks.
    """
    places = digamma(np.arange(1, RANKS + 1))
    wanted = digamma(min(rank, RANKS)) - np.log(thinning)
    inside = np.clip(wanted, places[0], places[-1])
    weights = np.array([np.interp(inside, places, row) for row in np.eye(RANKS)])
    a, b = (0, RANKS // 2) if wanted < inside else (RANKS // 2 - 1, RANKS - 1)
    slope = (curves[..., b] - curves[..., a]) / (places[b] - places[a])
    return curves @ weights + (wanted - inside) * slope


def precision_gap(generated: np.ndarray, real: np.ndarray, k: int, n: int) -> float:
    """From both sides' `sums_to_real`."""
    return float(at_rank(means(generated.sum(0)), k) - at_rank(means(real.sum(0)), k, n / (n - 1)))


def recall_gap(across: np.ndarray, real: np.ndarray, k: int, n: int, m: int) -> float:
    return float(at_rank(means(across[0].sum(0)), k) - at_rank(means(real.sum(0)), k, m / (n - 1)))

"""Clipped Density and Clipped Coverage (Salvy et al. 2026)."""

import bisect

import numpy as np
from scipy.special import betaln

from dask_renyi.settings import GENERATED, REAL
from dask_renyi.stats.baselines.naeem import require_open_balls
from dask_renyi.stats.baselines.registry import (
    Balls,
    Data,
    Distance,
    Outcome,
    Undefined,
    baseline,
    with_error,
)


def _balls(k: int) -> Balls:
    return Balls(REAL, k, clipped=True, most=k)


@baseline(_balls)
def clipped_density(data: Data, k: int = 5) -> Outcome:
    if not (real := data.own_balls_around(_balls(k))):
        raise Undefined("no real row lies in another's clipped ball")
    mean, error = data.balls_around(_balls(k))
    return with_error(min(1, mean / real), error / real)


def _expected(good: int, n: int, k: int) -> float:
    """The raw coverage of so many perfect samples: E min(J, k) / k, with J beta-binomial."""
    if good < k:
        return 0.0
    j = np.arange(k)
    ways = -np.log(good + 1) - betaln(good - j + 1, j + 1)
    chances = np.exp(ways + betaln(j + k, good - j + n - k) - betaln(k, n - k))
    return float(1 - (1 - j / k) @ chances)


@baseline()
def clipped_coverage(data: Data, k: int = 5) -> Outcome:
    def filled(distance: Distance) -> np.ndarray:
        return np.mean([distance(GENERATED, j + 1) < distance(REAL, k) for j in range(k)], axis=0)

    def calibrated(raw: float) -> float:
        n, m = data.count(REAL), data.count(GENERATED)
        below = bisect.bisect_left(range(m + 1), raw, key=lambda good: _expected(good, n, k))
        return below / (m + 1)

    require_open_balls(data, k)
    raw, error = data.mean(REAL, filled)
    return with_error(calibrated(raw), (calibrated(raw + error) - calibrated(raw - error)) / 2)

"""Density and coverage (Naeem et al. 2020)."""

import numpy as np

from dask_renyi.settings import GENERATED, REAL
from dask_renyi.stats.baselines.registry import (
    Balls,
    Data,
    Outcome,
    Undefined,
    baseline,
    with_error,
)


def open_radii(data: Data, k: int) -> np.ndarray:
    radii = data.distance(REAL, REAL, k)
    if not radii.any():
        raise Undefined(f"every real row has {k} or more exact repeats, so all balls are empty")
    return radii


def _balls(k: int) -> Balls:
    return Balls(REAL, k, strict=True)


@baseline(_balls)
def density(data: Data, k: int = 5) -> Outcome:
    open_radii(data, k)
    mean, error = data.balls_around(_balls(k))
    return with_error(mean / k, error / k)


@baseline()
def coverage(data: Data, k: int = 5) -> Outcome:
    return Outcome(float(np.mean(data.distance(REAL, GENERATED, 1) < open_radii(data, k))))

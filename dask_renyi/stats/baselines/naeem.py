"""Density and coverage (Naeem et al. 2020)."""

from dask_renyi.settings import GENERATED, REAL
from dask_renyi.stats.baselines.registry import (
    Balls,
    Data,
    Outcome,
    Undefined,
    baseline,
    with_error,
)


def require_open_balls(data: Data, k: int) -> None:
    if not data.distance(REAL, REAL, k).any():
        raise Undefined(f"every real row has {k} or more exact repeats, so all balls are empty")


def _balls(k: int) -> Balls:
    return Balls(REAL, k, strict=True)


@baseline(_balls)
def density(data: Data, k: int = 5) -> Outcome:
    require_open_balls(data, k)
    mean, error = data.balls_around(_balls(k))
    return with_error(mean / k, error / k)


@baseline()
def coverage(data: Data, k: int = 5) -> Outcome:
    require_open_balls(data, k)
    return with_error(*data.mean(REAL, lambda distance: distance(GENERATED, 1) < distance(REAL, k)))

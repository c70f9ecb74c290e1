"""Frozen, validated options. The command's --help imports this file, so it stays light."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from dask_renyi.errors import InputError

REAL, GENERATED, TRAIN = "real", "generated", "train"
SIDES = (REAL, GENERATED)
OTHER = {REAL: GENERATED, GENERATED: REAL}
# Precision is an average over the generated rows, and recall over the real rows.
JUDGED = {"precision": GENERATED, "recall": REAL}

ESTIMATORS = ("calibrated", "poczos-schneider", "neighbor-ratio", "gaussian", "kde")
METRICS = ("euclidean", "cosine")
SEARCHES = ("auto", "exact", "approximate")
SELECTIONS = ("all", "flagged", "outliers", "copies", "repeats", "kept", "real", "missed", "junk")

MOST_COLUMNS = 16_384
MOST_ROWS = 2_000_000_000
MOST_NEIGHBORS = 256
MOST_ALPHA = 100
LEAST_ROWS = 20
TABLE_WIDTH = 16
# For `compare`. Approximate search alone can move a gap by about a tenth of this.
LEAST_CHANGE = 0.002


def require(holds: bool, name: str, rule: str, value: object) -> None:
    if not holds:
        raise InputError(f"{name} must be {rule}; got {value!r}")


def _choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    require(value in choices, name, f"one of {', '.join(choices)}", value)


def _whole(options: object, name: str, least: int, most: int) -> None:
    value = getattr(options, name)
    holds = isinstance(value, Integral) and least <= int(value) <= most
    require(holds, name, f"a whole number from {least} to {most}", value)
    object.__setattr__(options, name, int(value))  # NumPy's scalars are not JSON.


def _between(options: object, name: str, most: float) -> None:
    value = getattr(options, name)
    holds = isinstance(value, Real) and 0 < float(value) < most
    require(holds, name, f"above 0 and below {most}", value)
    object.__setattr__(options, name, float(value))


@dataclass(frozen=True)
class Search:
    """What decides the neighbor table."""

    n_neighbors: int = TABLE_WIDTH
    search: str = "auto"
    metric: str = "euclidean"
    seed: int = 0

    def __post_init__(self) -> None:
        _whole(self, "n_neighbors", 1, MOST_NEIGHBORS)
        _choice("search", self.search, SEARCHES)
        _choice("metric", self.metric, METRICS)
        _whole(self, "seed", 0, 2**32 - 1)


@dataclass(frozen=True)
class Estimate:
    """What decides the divergences, given the table."""

    alpha: float = 2.0
    k: int = 5
    estimator: str = "calibrated"
    dimension: float | str = "ambient"

    def __post_init__(self) -> None:
        _between(self, "alpha", MOST_ALPHA)
        _whole(self, "k", 1, MOST_NEIGHBORS)
        _choice("estimator", self.estimator, ESTIMATORS)
        if isinstance(self.dimension, str):
            named = self.dimension in ("ambient", "intrinsic")
            require(named, "dimension", "ambient, intrinsic or a number", self.dimension)
        else:
            _between(self, "dimension", math.inf)
        if self.estimator == "poczos-schneider":
            rule = f"above |alpha - 1| = {abs(self.alpha - 1):g} for poczos-schneider"
            require(self.k > abs(self.alpha - 1), "k", rule, self.k)


@dataclass(frozen=True)
class Threshold:
    """What sets `is_outlier`: a rate or a cut if one is given, else the false discovery rate."""

    fdr: float = 0.05
    outlier_rate: float | None = None
    realism_cut: float | None = None

    def __post_init__(self) -> None:
        _between(self, "fdr", 1)
        given = [n for n in ("outlier_rate", "realism_cut") if getattr(self, n) is not None]
        if len(given) > 1:
            raise InputError("give outlier_rate or realism_cut, not both")
        for name in given:
            _between(self, name, 1)

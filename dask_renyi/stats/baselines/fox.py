"""Precision and recall cross-entropy, and recall entropy (Fox, Swarup and Adiga 2025)."""

import numpy as np

from dask_renyi.settings import GENERATED, REAL
from dask_renyi.stats.baselines.registry import (
    Data,
    Distance,
    Outcome,
    Undefined,
    baseline,
    with_error,
)


def _entropy(data: Data, queries: str, targets: str, k: int) -> tuple[float, float]:
    """Less the terms that cancel in every difference, and its error."""

    def terms(distance: Distance) -> np.ndarray:
        if zeros := int((distance(targets, k) == 0).sum()):
            raise Undefined(
                f"{zeros} {queries} rows have {k} or more exact repeats in the {targets} set"
            )
        rows = data.count(targets) - (queries == targets)
        return np.log(rows) + data.width * np.log(distance(targets, k), dtype=float)

    return data.mean(queries, terms)


def _excess(data: Data, queries: str, targets: str, k: int) -> Outcome:
    cross, cross_error = _entropy(data, queries, targets, k)
    real, real_error = _entropy(data, REAL, REAL, k)
    return with_error(cross - real, float(np.hypot(cross_error, real_error)))


@baseline()
def pce(data: Data, k: int = 5) -> Outcome:
    return _excess(data, GENERATED, REAL, k)


@baseline()
def rce(data: Data, k: int = 5) -> Outcome:
    return _excess(data, REAL, GENERATED, k)


@baseline()
def re(data: Data, k: int = 5) -> Outcome:
    return _excess(data, GENERATED, GENERATED, k)

"""Precision and recall cross-entropy, and recall entropy (Fox, Swarup and Adiga 2025)."""

import numpy as np

from dask_renyi.settings import GENERATED, REAL
from dask_renyi.stats.baselines.registry import Data, Outcome, Undefined, baseline


def _entropy(data: Data, queries: str, targets: str, k: int) -> float:
    """Less the terms that cancel in every difference."""
    distances = data.distance(queries, targets, k)
    if zeros := int((distances == 0).sum()):
        raise Undefined(
            f"{zeros} {queries} rows have {k} or more exact repeats in the {targets} set"
        )
    rows = data.count(targets) - (queries == targets)
    return float(np.log(rows) + data.width * np.log(distances, dtype=float).mean())


def _excess(data: Data, queries: str, targets: str, k: int) -> Outcome:
    return Outcome(_entropy(data, queries, targets, k) - _entropy(data, REAL, REAL, k))


@baseline()
def pce(data: Data, k: int = 5) -> Outcome:
    return _excess(data, GENERATED, REAL, k)


@baseline()
def rce(data: Data, k: int = 5) -> Outcome:
    return _excess(data, REAL, GENERATED, k)


@baseline()
def re(data: Data, k: int = 5) -> Outcome:
    return _excess(data, GENERATED, GENERATED, k)

"""The data-copying statistic (Meehan et al. 2020), with the real set as the held-out one."""

from collections.abc import Callable

import numpy as np

from dask_renyi.settings import SIDES, TRAIN
from dask_renyi.stats.baselines.registry import Data, Outcome, Undefined, baseline

_LEAST_IN_CELL = 20
_SAMPLE_VALUES = 4_000_000


def _fit(train: np.ndarray, cells: int, seed: int, kmeans: Callable) -> np.ndarray:
    return kmeans(train, cells, seed, 25)


def _cells(
    real: np.ndarray, generated: np.ndarray, centroids: np.ndarray, nearest: Callable
) -> np.ndarray:
    return nearest(np.vstack([real, generated]), centroids)[0]


def _within_cell(
    train: np.ndarray,
    real: np.ndarray,
    generated: np.ndarray,
    centroids: np.ndarray,
    asked: np.ndarray,
    nearest: Callable,
) -> np.ndarray:
    queries, homes = np.vstack([real, generated]), nearest(train, centroids)[0]
    distances = np.full(len(queries), np.inf)
    for cell in np.unique(homes):
        distances[asked == cell] = nearest(queries[asked == cell], train[homes == cell])[1]
    return distances


def _z_score(generated: np.ndarray, held_out: np.ndarray) -> float:
    a, b, ordered = len(generated), len(held_out), np.sort(held_out)
    farther = sum(np.searchsorted(ordered, generated, side).sum() for side in ("left", "right")) / 2  # type: ignore[call-overload]
    return float((farther - a * b / 2 + 0.5) / np.sqrt(a * b * (a + b + 1) / 12))


@baseline(needs_train=True)
def data_copying(data: Data, cells: int = 3, rows: int = 10_000) -> Outcome:
    """Well below 0 means copying. A z-score grows with the rows tested, so those are fixed."""
    sample = {TRAIN: data.draw(TRAIN, min(256 * cells, _SAMPLE_VALUES // data.width))}
    (centroids,) = data.on_rows(_fit, [sample], cells, data.seed, data.kmeans)
    pick = {side: data.draw(side, min(rows, _SAMPLE_VALUES // data.width)) for side in SIDES}
    (homes,) = data.on_rows(_cells, [pick], centroids, data.nearest)
    distances = data.total(
        TRAIN, _within_cell, centroids, homes, data.nearest, against=pick, combine=np.minimum
    )
    held = np.arange(len(homes)) < len(pick[SIDES[0]])
    parts = [
        (distances[~held & (homes == c)], distances[held & (homes == c)])
        for c in range(len(centroids))
    ]
    parts = [(ours, theirs) for ours, theirs in parts if len(ours) > _LEAST_IN_CELL and len(theirs)]
    if not parts:
        raise Undefined(f"no cell has held-out rows and over {_LEAST_IN_CELL} generated rows")
    scores = [_z_score(*part) for part in parts]
    tested = {f"{side}_rows": float(len(ids)) for side, ids in pick.items()}
    return Outcome(float(np.average(scores, weights=[len(theirs) for _, theirs in parts])), tested)

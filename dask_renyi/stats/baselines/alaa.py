"""α-precision, β-recall and authenticity (Alaa et al. 2022), on the embeddings as they are."""

from dataclasses import replace
from functools import partial

import numpy as np

from dask_renyi.settings import GENERATED, REAL
from dask_renyi.stats.baselines.registry import Data, Distance, Outcome, baseline, with_error

LEVELS = np.linspace(0, 1, 30)


def _from_center(rows: np.ndarray, center: np.ndarray) -> np.ndarray:
    offsets = rows - center
    return np.sqrt(np.einsum("ij,ij->i", offsets, offsets))


def _integrated(name: str, counted: np.ndarray, reference: np.ndarray, total: float) -> Outcome:
    curve = np.searchsorted(np.sort(counted), np.quantile(reference, LEVELS), "right") / total
    score = 1 - np.abs(curve - LEVELS).sum() / LEVELS.sum()
    return Outcome(float(score), curves={"level": LEVELS, name: curve})


@baseline()
def alpha_precision(data: Data) -> Outcome:
    center = data.moments(REAL)[0]
    real, generated = (data.each_row(side, _from_center, center) for side in (REAL, GENERATED))
    return _integrated("alpha_precision", generated, real, len(generated))


def _is_covered(distance: Distance) -> np.ndarray:
    return distance(GENERATED, 1) <= distance(REAL, 1)


@baseline()
def beta_recall(data: Data) -> Outcome:
    spread = data.each_row(GENERATED, _from_center, data.moments(GENERATED)[0])
    reached = spread[data.closest(REAL, GENERATED)]
    covered = _is_covered(partial(data.distance, REAL))
    share, error = data.mean(REAL, _is_covered)
    # This is the number of real rows, unless a spot check has corrected the share.
    total = covered.sum() / share if covered.any() and share > 0 else len(reached)
    outcome = _integrated("beta_recall", reached[covered], reached, total)
    return replace(with_error(outcome.value, error), curves=outcome.curves)


@baseline()
def authenticity(data: Data) -> Outcome:
    return with_error(*data.mean_by_closest(GENERATED, REAL, np.greater))

"""The Vendi score of the generated set (Friedman and Dieng 2023)."""

import numpy as np

from dask_renyi.settings import GENERATED
from dask_renyi.stats.baselines.registry import Data, Outcome, Undefined, baseline


def unit_rows(rows: np.ndarray) -> np.ndarray:
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.where(norms > 0, norms, 1)[:, None]


def _products(rows: np.ndarray) -> np.ndarray:
    unit = unit_rows(rows)
    return unit.T @ unit


@baseline()
def vendi(data: Data, q: float = 1.0) -> Outcome:
    values = np.linalg.eigvalsh(data.total(GENERATED, _products) / data.count(GENERATED))
    if not len(values := values[values > 1e-14]):
        raise Undefined("every generated row is all zeros")
    entropy = -values @ np.log(values) if q == 1 else np.log((values**q).sum()) / (1 - q)
    return Outcome(float(np.exp(entropy)))

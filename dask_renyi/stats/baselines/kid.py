"""The kernel distance of Bińkowski et al. (2018), on the subsets that torch-fidelity draws."""

import numpy as np

from dask_renyi.settings import GENERATED, REAL
from dask_renyi.stats.baselines.registry import Data, Outcome, Undefined, baseline

_REFERENCE_SEED = 2020


def _mean_kernel(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for start in range(0, len(a), 1024):
        base = a[start : start + 1024] @ b.T / a.shape[1] + 1
        if a is b:
            np.fill_diagonal(base[:, start:], 0)
        total += np.vdot(base * base, base)
    return total / (len(a) * (len(b) - (a is b)))


def _mmd_squared(generated: np.ndarray, real: np.ndarray) -> float:
    within = _mean_kernel(generated, generated) + _mean_kernel(real, real)
    return within - 2 * _mean_kernel(generated, real)


@baseline()
def kid(data: Data, subsets: int = 100, subset_rows: int = 1000) -> Outcome:
    """A set with fewer rows than a subset is taken whole."""
    if subset_rows < 2:
        raise Undefined("a subset needs two rows")
    counts = {s: data.count(s) for s in (GENERATED, REAL)}
    random = np.random.RandomState(_REFERENCE_SEED)
    picks = [
        # Copied, or each draw would keep a permutation of the whole set alive.
        {
            side: random.choice(n, min(n, subset_rows), replace=False).copy()
            for side, n in counts.items()
        }
        for _ in range(subsets if max(counts.values()) > subset_rows else 1)
    ]
    values = data.on_rows(_mmd_squared, list(picks))
    return Outcome(float(np.mean(values)), {"standard_deviation": float(np.std(values))})

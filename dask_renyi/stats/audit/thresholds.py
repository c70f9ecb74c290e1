"""Where to cut, from tallies of the rows' p-values or realism that add up over chunks."""

import numpy as np
from scipy.special import expit, logit

Tally = tuple[np.ndarray, np.ndarray]  # Distinct values, ascending, and their counts.
_STEPS = 2048


def joined(tallies: list[Tally]) -> Tally:
    values, inverse = np.unique(np.concatenate([v for v, _ in tallies]), return_inverse=True)
    return values, np.bincount(inverse, np.concatenate([counts for _, counts in tallies]))


def p_tally(p_values: np.ndarray) -> Tally:
    """Exact, and small all the same, since p-values come from a grid."""
    return np.unique(p_values, return_counts=True)


def realism_tally(realism: np.ndarray) -> Tally:
    return np.unique(expit((np.floor(logit(realism) * _STEPS) + 1) / _STEPS), return_counts=True)


def benjamini_hochberg(tally: Tally, fdr: float) -> float:
    """The largest p-value to flag, or 0 for none."""
    values, counts = tally
    return float(values[values <= fdr * np.cumsum(counts) / counts.sum()].max(initial=0))


def lowest_share(tally: Tally, rate: float) -> float:
    """The realism below which lies that share of the rows, or as near under it as ties allow."""
    values, counts = tally
    return float(values[np.cumsum(counts) <= round(rate * counts.sum())].max(initial=0))

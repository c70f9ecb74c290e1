"""The neighbor estimator on the score line, where there is no curse of dimension.

It needs only each set's counts in fine bins, which are partial sums. Every function takes the
judged set's counts and the other set's, in bins that run toward the judged set's end of the line.
"""

import numpy as np

from dask_renyi.stats import renyi

_NARROWEST = 16  # Rows of the other set in a window at the very end of the line.
_UNRESOLVED_SHARE = 0.3
TOLERATED_RATIO = 20  # For `share`: rows this much denser than the other set can be told from it.


def _is_lump(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    # Bins are cut at a sample's scores, so by chance one holds several times its part.
    crowd = max(_NARROWEST, min(32 / len(own), 0.02) * own.sum())
    return (own >= crowd) & (own / own.sum() > TOLERATED_RATIO * (other + 1) / other.sum())


def _lumps_aside(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """An order of bins that moves masses of repeats to the ends, where their ratios put them."""
    return np.argsort(_is_lump(own, other).astype(np.int8) - _is_lump(other, own), kind="stable")


def log_ratios(own: np.ndarray, other: np.ndarray, alpha: float) -> np.ndarray:
    """For an own row in each bin."""
    order = _lumps_aside(own, other)
    own, other = own[order], other[order]
    n, m = int(own.sum()), int(other.sum())
    own_below, other_below = np.cumsum(own) - own, np.cumsum(other) - other
    # Own rows below the other set's u-th row, with made-up rows at 0 and m + 1 for the ends.
    held = other > 0
    ranks = np.stack([other_below[held] + 0.501, (other_below + other)[held] + 0.499], axis=1)
    passed = np.stack([own_below[held], (own_below + own)[held]], axis=1)
    knots = (np.r_[0, ranks.ravel(), m + 1], np.r_[0, passed.ravel(), n])
    # A high power needs more own rows in a window before it has a value at all.
    widest = max(min(n, m) ** 0.5, 2 * alpha) * max(1, m / n) // 2
    gap = other_below + other // 2
    half = np.minimum(np.maximum(m - gap, _NARROWEST // 2), max(widest, 1))
    high = np.minimum(np.maximum(gap + half, 2 * half - 1), m + 1)
    low = np.maximum(high - 2 * half + 1, 0)
    inside = np.maximum(np.interp(high, *knots) - np.interp(low, *knots) - 1, 0)
    ratios = np.empty(len(own))
    ratios[order] = renyi.counted_ratio(inside, high - low + 1, (m + 1) / max(n - 1, 1), alpha)
    return ratios


def divergence(own: np.ndarray, other: np.ndarray, alpha: float) -> float:
    if own.sum() < 2 or not other.any():
        return np.nan
    used = own + other > 0
    return renyi.soft_mean(log_ratios(own[used], other[used], alpha), own[used], alpha)


def is_saturated(own: np.ndarray, other: np.ndarray, alpha: float) -> bool:
    """Whether much of the integral lies past the other set's last rows, where it could be anything.

    From alpha = 1 up, any mass there makes the truth infinite, and alpha = 2 shows it best.
    """
    order = _lumps_aside(own, other)
    own, other = own[order], other[order]
    alpha = max(alpha, 2) if alpha >= 1 else alpha
    exponents = (alpha - 1) * log_ratios(own, other, alpha)
    terms = own * np.exp(np.minimum(exponents - exponents[own > 0].max(), 0))
    ahead = np.cumsum(other[::-1])[::-1]
    beyond = ahead < np.clip(other.sum() // 50, 1, _NARROWEST // 2)
    return bool(terms[beyond].sum() > _UNRESOLVED_SHARE * terms.sum())


def overlap(own: np.ndarray, other: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The integral of min(own, slope * other), as the best that any cut of the line can do."""
    order = _lumps_aside(own, other)
    own_below, other_below = (np.r_[0, np.cumsum(x[order])] / x.sum() for x in (own, other))
    return np.array([np.min(own_below + slope * (1 - other_below)) for slope in slopes])


def share(own: np.ndarray, other: np.ndarray) -> float:
    return float(overlap(own, other, np.array([TOLERATED_RATIO]))[0])

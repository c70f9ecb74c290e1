"""From cues to one measure of surprise, and from that to p-values among the reference rows."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dask_renyi.stats.audit.cues import DISTANCE

_KNOTS = 256
_TAIL_ROWS = 50
_JUNK_CHANCE = (
    0.01  # That any row of a clean reference is called junk, if its tails are exponential.
)
_LEAST_JUNK_MARGIN = 0.25  # In log distance: a cue that hardly varies says nothing by its tail.
MOST_SURPRISE = 128
_STEPS = 1024  # Of the grid, to one unit of surprise.
GRID = MOST_SURPRISE * _STEPS
_EDGE = 0.001  # The share of real rows that lie beyond the real data's edge.


def _junk_limit(cue: np.ndarray, rows: int) -> float:
    """Extrapolated from the shoulder of the distribution, which up to 2% of junk cannot move."""
    cue = cue[np.isfinite(cue)]
    if len(cue) < 100:
        return np.inf
    shoulder, top = np.quantile(cue, [0.9, 0.98])
    scale = (top - shoulder) / np.log(5)
    margin = max(scale * np.log(0.02 * rows / _JUNK_CHANCE), _LEAST_JUNK_MARGIN)
    return top + margin if scale > 0 else np.inf


class Tails(NamedTuple):
    """Each cue's distribution over the reference rows, junk aside."""

    junk_limits: np.ndarray
    knots: np.ndarray  # (cue, knot)
    heights: np.ndarray  # -ln of the share of rows at or above each knot.
    scales: np.ndarray  # Of the exponential tail beyond the last knot.
    ceiling: np.ndarray  # The height that the whole reference set, not just its sample, reaches.

    @classmethod
    def fit(cls, cues: np.ndarray, rows: int, junk_cues: list[int]) -> "Tails":
        limits = np.full(cues.shape[1], np.inf)
        limits[junk_cues] = [_junk_limit(cues[:, cue], rows) for cue in junk_cues]
        clean = cues[~(cues > limits).any(1)]
        knots, heights, scales = [], [], []
        for column in clean.T:
            known = (
                np.sort(column[np.isfinite(column)]) if np.isfinite(column).any() else np.zeros(1)
            )
            above = np.round(np.geomspace(len(known), 1, _KNOTS)).astype(int)
            knots.append(known[len(known) - above])
            ties = len(known) - np.searchsorted(known, knots[-1])
            heights.append(np.log(len(known) / ties))
            tail = known[-min(_TAIL_ROWS, len(known) // 4) - 1 :]
            scales.append(max(tail.mean() - tail[0], 0.1 * known.std(), 1e-3))
        return cls(limits, np.array(knots), np.array(heights), np.array(scales), np.log(rows + 1.0))

    def is_junk(self, cues: np.ndarray) -> np.ndarray:
        return np.asarray((cues > self.junk_limits).any(1))

    def each(self, cues: np.ndarray) -> np.ndarray:
        """-ln of each cue's tail probability. Only distance is trusted far beyond the reference."""
        found = np.empty(cues.shape)
        for cue, (knots, heights) in enumerate(zip(self.knots, self.heights, strict=True)):
            values = np.where(np.isfinite(cues[:, cue]), cues[:, cue], knots[0])
            height = np.interp(values, knots, heights)
            height += np.maximum(values - knots[-1], 0) / self.scales[cue]
            excess = np.maximum(height - self.ceiling - 2, 0)
            # Compressed and not cut off, so that the worst rows keep their order.
            softness = 6 if cue == DISTANCE else 0.25
            found[:, cue] = height - excess + softness * np.log1p(excess / softness)
        return found


def surprise(each: np.ndarray) -> np.ndarray:
    """A soft maximum over the cues: about -ln p for a row like the reference."""
    return np.log(np.exp(each).mean(1))


def places(surprises: np.ndarray) -> np.ndarray:
    return np.minimum(surprises * _STEPS, GRID - 1).astype(np.intp)


def tally(surprises: np.ndarray) -> np.ndarray:
    return np.bincount(places(surprises), minlength=GRID).astype(np.int32)


def p_values(surprises: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Conformal, given the reference rows' tally.

    Rank alone never goes below 1 / (n + 1), which would leave a handful of garbage rows
    unflagged, so beyond the reference's maximum the tail is extrapolated, at half the fitted
    rate to allow for the fit's error.
    """
    at_least = np.cumsum(reference[::-1])[::-1]
    at, last = places(surprises), np.flatnonzero(reference).max(initial=0)
    beyond = np.maximum(at - last, 0) / _STEPS
    return (1 + at_least[at]) / (1 + at_least[0]) * np.exp(-beyond / 2)


def edge(reference: np.ndarray) -> float:
    below = np.cumsum(reference)
    return float(np.searchsorted(below, (1 - _EDGE) * below[-1]) + 1) / _STEPS


def realism(surprises: np.ndarray, edge: float) -> np.ndarray:
    return expit(edge - surprises)

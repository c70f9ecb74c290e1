"""Experts that look along learned directions: where the sets' means and spreads differ most.

Each direction is refined together with the curve that turns it into a probability. That finds
sharp edges, waves and narrowed axes, which a linear fit blurs or misses.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from dask_renyi.stats.gaussians import quadratic_form
from dask_renyi.stats.neighborhood import FOLDS
from dask_renyi.stats.score.ridge import components, shrinkage

_STARTS = 3  # The shift, the most narrowed axis and the most widened axis.
_ROUNDS = 20
_STEP = 0.6
_SPREAD_AXES = 384
# A curve is a table over standard units, from -_SPAN to _SPAN.
_SPAN, _PER_UNIT = 5, 32
_GRID = (np.arange(2 * _SPAN * _PER_UNIT) + 0.5) / _PER_UNIT - _SPAN
_WIDEST, _NARROWEST = 0.3, 0.04


class Directions(NamedTuple):
    mean: np.ndarray
    spread_scales: np.ndarray
    spreads: np.ndarray  # (fold, axis, axis): generated second moments less real ones.
    directions: np.ndarray  # (fold, axis, start)
    curves: np.ndarray  # (fold, start, grid), in log odds.

    @classmethod
    def fit(cls, coordinates: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> "Directions":
        """Every fold's experts at once, each blind to that fold's labels."""
        mean = coordinates.mean(0)
        centered = coordinates - mean
        variances = np.einsum("ij,ij->j", centered, centered)[:_SPREAD_AXES] / len(centered)
        # Half whitened: an axis with little variance holds mostly noise.
        scales = 1 / np.sqrt(variances + variances.mean() + np.float32(1e-20))
        spreads = _spreads(centered, scales, labels, folds)
        eigenvalues, whiten = components((centered.T @ centered).astype(float))
        whiten = whiten.astype(np.float32)
        seen = folds[:, None] != np.arange(FOLDS)
        extremes = [np.linalg.eigh(spread)[1][:, [0, -1]] * scales[:, None] for spread in spreads]
        curved = (centered[:, : len(scales)] @ np.hstack(extremes)).reshape(-1, FOLDS, 2)
        basis = centered @ whiten
        del centered
        refiner = _Refiner(basis, eigenvalues, labels)
        contrast = np.where(seen, (labels - labels.mean())[:, None], 0).astype(np.float32)
        shifted, _ = refiner.regress(contrast, np.full(FOLDS, 1 / max(labels.var(), 1e-9)))
        starts = np.concatenate([shifted[:, :, None], curved], axis=2).reshape(len(basis), -1)
        weights, curves = refiner.refine(starts, np.repeat(seen, _STARTS, axis=1))
        directions = (whiten @ weights).reshape(-1, FOLDS, _STARTS).transpose(1, 0, 2)
        # Less the other folds' base rate, which would give a fold's own away.
        odds = np.log(curves / (1 - curves)) - _base_odds(labels, seen).repeat(_STARTS)[:, None]
        return cls(mean, scales, spreads, directions, odds.reshape(FOLDS, _STARTS, -1))

    def predict(self, coordinates: np.ndarray, folds: np.ndarray) -> np.ndarray:
        predictions = np.empty((len(folds), _STARTS + 1), np.float32)
        for fold in range(FOLDS):
            members = np.flatnonzero(folds == fold)
            centered = coordinates[members, : len(self.mean)] - self.mean
            for start, along in enumerate((centered @ self.directions[fold]).T):
                predictions[members, start] = np.interp(along, _GRID, self.curves[fold, start])
            scaled = _scaled(centered, self.spread_scales)
            predictions[members, -1] = quadratic_form(scaled, self.spreads[fold])
        return predictions


def _base_odds(labels: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return np.log((seen[labels].sum(0) + 0.5) / (seen[~labels].sum(0) + 0.5))


def _scaled(centered: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Of nearly even length, so that a few long rows do not set the directions."""
    scaled = centered[:, : len(scales)] * scales
    return scaled / np.sqrt(np.einsum("ij,ij->i", scaled, scaled) + 8)[:, None]


def _spreads(
    centered: np.ndarray, scales: np.ndarray, labels: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    spreads = np.zeros((FOLDS, len(scales), len(scales)), np.float32)
    for label, sign in ((True, 1), (False, -1)):
        parts = (_scaled(centered[(labels == label) & (folds == f)], scales) for f in range(FOLDS))
        moments = np.stack([part.T @ part for part in parts])
        counts = np.bincount(folds[labels == label], minlength=FOLDS)
        others = np.maximum(counts.sum() - counts, 1).astype(np.float32)
        spreads += sign * (moments.sum(0) - moments) / others[:, None, None]
    return spreads


class _Refiner:
    """Gauss-Newton steps for single-index models, one model a column.

    Each curve is fitted on leave-one-out positions. On fitted positions it would grow sharper at
    every step, and chase the noise.
    """

    def __init__(self, basis: np.ndarray, eigenvalues: np.ndarray, labels: np.ndarray) -> None:
        self.basis, self.squares, self.eigenvalues = basis, basis**2, eigenvalues
        self.labels = labels.astype(np.float32)[:, None]
        self.weights = np.zeros((basis.shape[1], 0), np.float32)

    def regress(self, targets: np.ndarray, precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Leave-one-out predictions and their standard errors. Leaves the fit in `weights`."""
        z = self.basis.T @ targets
        kept = shrinkage(self.eigenvalues, z**2 * precision).astype(np.float32)
        self.weights = kept * z
        leverage = np.minimum(self.squares @ kept, 0.9)
        left_out = (self.basis @ self.weights - leverage * targets) / (1 - leverage)
        return left_out, np.sqrt(leverage.mean(0) / precision)

    def refine(self, along: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        widths = np.full(along.shape[1], _WIDEST)
        along, weights = _standard(along), 0
        for _ in range(_ROUNDS):
            curves, places = self._curves(along, seen, widths)
            slopes = np.gradient(curves, axis=1) * _PER_UNIT / (curves * (1 - curves) + 1e-3)
            pull = seen * (self.labels - curves.take(places)) * slopes.take(places)
            precision = np.maximum((pull**2).mean(0), 1e-6)
            stepped, errors = self.regress(along + pull / precision, precision)
            step = _STEP / np.maximum(stepped.std(0), 1e-12)
            along = step * stepped + (1 - _STEP) * along
            size = np.maximum(along.std(0), 1e-12)
            weights = (step * self.weights + (1 - _STEP) * weights) / size
            along, widths = _standard(along), np.clip(0.7 * errors, _NARROWEST, _WIDEST)
        return np.asarray(weights), self._curves(along, seen, widths)[0]

    def _curves(
        self, along: np.ndarray, seen: np.ndarray, widths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The generated share along each column, and each row's flat place in that table."""
        size, models = len(_GRID), along.shape[1]
        slots = size * models
        places = ((along + _SPAN) * _PER_UNIT).clip(0, size - 1).astype(np.intp)
        places += size * np.arange(models)
        counted = np.where(seen, places + slots * self.labels.astype(np.intp), 2 * slots)
        counts = np.bincount(counted.ravel(), minlength=2 * slots + 1)[:-1]
        real, generated = counts.reshape(2, models, size)
        tallies = np.stack([generated, real + generated], axis=1).astype(float)
        curves = np.empty((models, size), np.float32)
        for model, (tally, width) in enumerate(zip(tallies, widths, strict=True)):
            share = (tally[0].sum() + 0.5) / (tally[1].sum() + 1)
            # Where rows are few, a fine curve leans on a coarse one, and that on the base rate.
            for smoothing, lean in ((0.75, 0.05), (width, 0.5 / width)):
                hits, rows = gaussian_filter1d(tally, smoothing * _PER_UNIT, mode="constant")
                share = (hits + lean * share) / (rows + lean)
            curves[model] = np.clip(share, 1e-5, 1 - 1e-5)
        return curves, places


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(0)) / np.maximum(values.std(0), 1e-12)

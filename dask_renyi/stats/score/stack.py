"""The logistic model that weighs the experts into one score, fitted once without each fold."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import lsq_linear
from scipy.special import expit

from dask_renyi.stats.neighborhood import FOLDS

_PENALTY = 20.0
_MOST_STEPS = 12
_WILD = 8  # Standard units.


class Stack(NamedTuple):
    center: np.ndarray
    scale: np.ndarray
    sighted: np.ndarray  # How many leading features have read labels. The rest are blind.
    weights: np.ndarray  # (fold, term)

    @classmethod
    def unfitted(cls, features: np.ndarray, sighted: int) -> "Stack":
        known = np.ma.masked_invalid(features.astype(float))
        center, spread = known.mean(0).filled(0), known.std(0).filled(0)
        scale = np.divide(1, spread, where=spread > 1e-9, out=np.zeros_like(spread))
        return cls(center, scale, np.array(sighted), np.empty(0))

    def fitted(self, terms: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> "Stack":
        order = np.argsort(folds, kind="stable")
        terms, ends = terms[order], np.cumsum(np.bincount(folds, minlength=FOLDS))
        parts = np.split(terms, ends[:-1]), np.split(labels[order], ends[:-1])
        # An expert that is wrong more often than chance has seen its own row's absence: a leak.
        least = np.where(np.arange(terms.shape[1]) < self.sighted, 0, -np.inf)
        penalty = np.diag([*[_PENALTY] * (terms.shape[1] - 1), 0.1])
        weights = np.zeros(terms.shape[1])
        weights[-1] = prior = np.log((labels.sum() + 0.5) / ((~labels).sum() + 0.5))
        for _ in range(_MOST_STEPS):
            steps = [_newton(*part, weights) for part in zip(*parts, strict=True)]
            hessians, targets = map(np.array, zip(*steps, strict=True))
            before, weights = weights, _solve(hessians.sum(0) + penalty, targets.sum(0), least)
            if np.abs(weights - before).max() < 0.01:
                break
        # One Newton step from the shared solution removes a fold.
        hessians, targets = hessians.sum(0) - hessians + penalty, targets.sum(0) - targets
        by_fold = np.array([_solve(*pair, least) for pair in zip(hessians, targets, strict=True)])
        # A fold rich in one set leaves the others poor in it, so their own intercept would tell.
        by_fold[:, -1] = weights[-1] - prior
        return self._replace(weights=by_fold)

    def terms(self, features: np.ndarray) -> np.ndarray:
        standard = np.nan_to_num((features - self.center) * self.scale).clip(-_WILD, _WILD)
        squares = (standard[:, self.sighted :].clip(-3, 3) ** 2 - 1) / 2
        return np.hstack([standard, squares, np.ones((len(features), 1))])

    def score(self, terms: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """An estimate of ln(q/p)."""
        return np.einsum("ij,ij->i", terms, self.weights[folds])


def _newton(
    terms: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    chance = expit(terms @ weights)
    hessian = (terms.T * (chance * (1 - chance))) @ terms
    return hessian, hessian @ weights + (labels - chance) @ terms


def _solve(hessian: np.ndarray, target: np.ndarray, least: np.ndarray) -> np.ndarray:
    """The minimum of w'Hw/2 - target'w over w >= least."""
    root = np.linalg.cholesky(hessian)
    return lsq_linear(root.T, solve_triangular(root, target, lower=True), (least, np.inf), "bvls").x

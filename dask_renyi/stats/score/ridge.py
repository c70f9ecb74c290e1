"""Ridge regressions of the label from partial sums, shrunk as far as the evidence asks."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from dask_renyi.stats.neighborhood import FOLDS

Sums = dict[str, np.ndarray]


def shrinkage(eigenvalues: np.ndarray, z_squared: np.ndarray) -> np.ndarray:
    """The posterior share of signal in each component, for each column of squared z-scores.

    A component's prior variance is a * eigenvalue^g. Averaging over a grid of (a, g), weighted by
    marginal likelihood, leaves nothing to tune.
    """
    relative = eigenvalues / eigenvalues.max()
    sizes = np.logspace(-2, 8, 41)[:, None]
    priors = np.vstack([sizes * relative**power for power in (0, 0.5, 1, 2)])
    evidence = -0.5 * (np.log1p(priors).sum(1)[:, None] + (1 / (1 + priors)) @ z_squared)
    return (priors / (1 + priors)).T @ softmax(evidence, axis=0)


def components(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, and the map from features to orthonormal components."""
    eigenvalues, vectors = np.linalg.eigh(gram)
    kept = max(1, int((eigenvalues > 1e-7 * eigenvalues[-1]).sum()))
    eigenvalues = np.maximum(eigenvalues[-kept:], 1e-12)
    return eigenvalues, vectors[:, -kept:] / np.sqrt(eigenvalues)


def dense_sums(features: np.ndarray, folds: np.ndarray) -> Sums:
    """For the rows of one set."""
    members = (folds == np.arange(FOLDS)[:, None]).astype(np.float32)
    return {
        "gram": (features.T @ features).astype(float),
        "totals": (members @ features).astype(float),
    }


class Ridge(NamedTuple):
    weights: np.ndarray  # (fold, feature), each fitted without that fold's labels.
    intercepts: np.ndarray

    @classmethod
    def fit(cls, gram: np.ndarray, totals: np.ndarray, counts: np.ndarray) -> "Ridge":
        """totals is (set, fold, feature) and counts is (set, fold), with the real set first."""
        mean = totals.sum((0, 1)) / counts.sum()
        eigenvalues, whiten = components(gram - counts.sum() * np.outer(mean, mean))
        share = counts[1].sum() / counts.sum()
        centered = totals - counts[:, :, None] * mean
        by_fold = ((1 - share) * centered[1] - share * centered[0]) @ whiten
        # Measured between folds, the noise includes what twins and groups add.
        noise = max(FOLDS * by_fold.var(0, ddof=1).mean(), 0.25 * share * (1 - share), 1e-12)
        others = (by_fold.sum(0) - by_fold).T
        kept = shrinkage(eigenvalues, others**2 / (noise * (1 - 1 / FOLDS)))
        weights = (whiten @ (kept * others)).T
        return cls(weights.astype(np.float32), (-weights @ mean).astype(np.float32))

    def of_products(self, products: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """From each row's products with every fold's weights."""
        return products[np.arange(len(folds)), folds] + self.intercepts[folds]

    def dense(self, features: np.ndarray, folds: np.ndarray) -> np.ndarray:
        return self.of_products(features @ self.weights.T, folds)

    def sparse(self, columns: np.ndarray, values: np.ndarray, folds: np.ndarray) -> np.ndarray:
        return (self.weights[folds[:, None], columns] * values).sum(1) + self.intercepts[folds]

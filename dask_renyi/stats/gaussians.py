"""Gaussians fitted from partial sums, and their closed forms."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.blas import strmm

from dask_renyi.stats.renyi import is_kl

Fit = tuple[np.ndarray, np.ndarray]  # Mean and covariance.


def moments(rows: np.ndarray) -> np.ndarray:
    """The count, sums and products of rows near 0, as one matrix that adds."""
    padded = np.hstack([np.ones((len(rows), 1)), rows])
    return padded.T @ padded


def fit(sums: np.ndarray) -> Fit:
    count = max(sums[0, 0], 2)
    mean = sums[0, 1:] / count
    return mean, (sums[1:, 1:] - count * np.outer(mean, mean)) / (count - 1)


def _root(covariance: np.ndarray) -> np.ndarray | None:
    try:
        root = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        return None
    return root if root.diagonal().min() > 1e-6 * root.diagonal().max() else None


def is_proper(covariance: np.ndarray) -> bool:
    return _root(covariance) is not None


def divergence(own: Fit, other: Fit, alpha: float) -> float:
    """R_alpha(own || other), which is infinite if the integral diverges."""
    roots = [_root(c) for c in (own[1], other[1], alpha * other[1] + (1 - alpha) * own[1])]
    if roots[0] is None or roots[1] is None or roots[2] is None:
        return np.inf
    ours, theirs, mixed = (2 * np.log(np.diagonal(root)).sum() for root in roots)  # type: ignore[arg-type]
    shift = (solve_triangular(roots[2], own[0] - other[0], lower=True) ** 2).sum()
    if is_kl(alpha):
        trace = (solve_triangular(roots[1], roots[0], lower=True) ** 2).sum()
        return float(shift + trace - len(own[0]) + theirs - ours) / 2
    return float(alpha * shift - (mixed - (1 - alpha) * ours - alpha * theirs) / (alpha - 1)) / 2


def log_density(rows: np.ndarray, gaussian: Fit) -> np.ndarray:
    """Less the constant that all share. NaN if the covariance is singular."""
    if (root := _root(gaussian[1])) is None:
        return np.full(len(rows), np.nan)
    standard = solve_triangular(root, (rows - gaussian[0]).T, lower=True)
    return -0.5 * (standard**2).sum(0) - np.log(root.diagonal()).sum()


def quadratic_form(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """x'Ax for float32 rows and a symmetric matrix. One triangle does it in half the time."""
    triangle = 2 * np.triu(matrix) - np.diag(matrix.diagonal())
    return np.einsum("ij,ji->i", rows, strmm(1, triangle, rows.T)) if len(rows) else rows[:, 0]

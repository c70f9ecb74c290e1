"""The coordinates that experts work in: principal axes of both sets, with wild rows reined in."""

from typing import NamedTuple

import numpy as np

MOST_AXES = 1024
LEADING_AXES = 512  # For the experts whose cost grows fastest with the width.
_POLYNOMIAL_AXES = 12


class Space(NamedTuple):
    center: np.ndarray
    reach: np.ndarray  # Rows farther than this from the center are pulled in to it.
    mean: np.ndarray
    axes: np.ndarray
    variances: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray) -> "Space":
        center = np.median(rows[:: max(1, len(rows) // 512)], axis=0).astype(rows.dtype)
        norms = np.concatenate([_norms(part - center) for part in _parts(rows)])
        reach = np.float32(3 * np.quantile(norms[norms > 0], 0.95) if norms.any() else 1)
        offsets = (_reined(part, center, reach) for part in _parts(rows))
        if len(rows) < rows.shape[1]:  # Far cheaper than the eigenvectors of a wide covariance.
            whole = np.concatenate(list(offsets))
            mean = whole.mean(0)
            _, singular, axes = np.linalg.svd(whole - mean, full_matrices=False)
            variances, axes = singular**2 / len(rows), axes.T
        else:
            total, products = np.zeros(rows.shape[1]), np.zeros((rows.shape[1],) * 2)
            for part in offsets:
                total += part.sum(0)
                products += part.T @ part
            mean = total / len(rows)
            variances, axes = np.linalg.eigh(products / len(rows) - np.outer(mean, mean))
            variances, axes = variances[::-1], axes[:, ::-1]
        kept = np.clip((variances > 1e-7 * variances[0]).sum(), 1, MOST_AXES)
        parts = (mean, axes[:, :kept], np.maximum(variances[:kept], 1e-12))
        return cls(center, np.array(reach), *(np.ascontiguousarray(x, np.float32) for x in parts))

    def project(self, rows: np.ndarray) -> np.ndarray:
        parts = (_reined(part, self.center, self.reach) - self.mean for part in _parts(rows))
        return np.concatenate([part @ self.axes for part in parts])

    def narrowed(self, weights: np.ndarray) -> "Space":
        """Only the polynomial's axes, and then one that gives each linear model's prediction."""
        return self._replace(
            axes=np.hstack([self.axes[:, :_POLYNOMIAL_AXES], self.axes @ weights.T])
        )

    def rotate(self, rows: np.ndarray) -> np.ndarray:
        """As `project`, with wild rows left where they are."""
        return ((rows - self.center) / self.reach - self.mean) @ self.axes.astype(float)

    def log_size(self, rows: np.ndarray) -> np.ndarray:
        """Of each row's distance from the middle of the data."""
        middle = (self.center + self.reach * self.mean).astype(rows.dtype)
        floor = 0.1 * self.variances.sum() ** 0.5
        return np.log(np.hypot(_norms(rows - middle) / self.reach, floor)).astype(np.float32)

    def polynomial(self, coordinates: np.ndarray) -> np.ndarray:
        """The leading axes and their products, which span any two Gaussians' log ratio there."""
        spreads = np.sqrt(self.variances[:_POLYNOMIAL_AXES])
        leading = (coordinates[:, :_POLYNOMIAL_AXES] / spreads).clip(-5, 5)
        i, j = np.triu_indices(leading.shape[1])
        return np.hstack([leading, 0.5 * leading[:, i] * leading[:, j]])


def _parts(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, 1 + rows.size // 2**21)


def _norms(offsets: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", offsets, offsets))


def _reined(rows: np.ndarray, center: np.ndarray, reach: np.ndarray | np.float32) -> np.ndarray:
    offsets = (rows - center).astype(np.float32, copy=False)
    offsets /= np.maximum(_norms(offsets), reach)[:, None]
    return offsets

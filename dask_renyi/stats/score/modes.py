"""Soft membership of k-means cells, at several scales, each clustered several times over.

Rows that keep sharing a cell are likely to share a mode, whose edges no one clustering finds.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dask_renyi.compiled import compiled
from dask_renyi.stats.neighborhood import FOLDS

_NEAREST = 3
_SOFTNESS = 0.5

# From rows, centroids, each clustering's size and a count, to cells and squared distances.
Closest = Callable[[np.ndarray, np.ndarray, np.ndarray, int], tuple[np.ndarray, np.ndarray]]


def scales(rows: int) -> dict[int, int]:
    """Cells in a clustering, and clusterings. As the sets grow, finer cells replace repetition."""
    counts = [cells for cells in (8, 20, 64, 200, 768, 2300) if cells <= max(8, 1.5 * rows**0.5)]
    thinning = np.clip((40_000 / rows) ** 0.5, 0.2, 1)
    return {cells: max(1, round(min(800 / cells, 20) * thinning)) for cells in counts}


@compiled
def _add_sums(
    columns: np.ndarray, values: np.ndarray, folds: np.ndarray, gram: np.ndarray, totals: np.ndarray
) -> None:
    """Adds each pair of a row's entries once, to one triangle or the other."""
    for row in range(len(columns)):
        for i in range(columns.shape[1]):
            column, value = columns[row, i], values[row, i]
            totals[folds[row], column] += value
            gram[column, column] += value * value / 2
            for j in range(i):
                gram[column, columns[row, j]] += value * values[row, j]


class Modes(NamedTuple):
    centroids: np.ndarray  # Of every clustering at one scale, end to end.
    sizes: np.ndarray
    temperature: np.ndarray

    @classmethod
    def of(cls, clusterings: list[np.ndarray], sample: np.ndarray, closest: Closest) -> "Modes":
        modes = cls(np.concatenate(clusterings), np.array([*map(len, clusterings)]), np.array(1.0))
        margins = modes._behind(sample[:: max(1, len(sample) // 2000)], closest)[1][:, :, 1]
        usual = margins[np.isfinite(margins)].sum() / margins.size
        return modes._replace(temperature=np.array(max(_SOFTNESS * usual, 1e-12), np.float32))

    def _behind(self, coordinates: np.ndarray, closest: Closest) -> tuple[np.ndarray, np.ndarray]:
        """In each clustering, a row's nearest cells, and how far each is behind the first."""
        leading = np.ascontiguousarray(coordinates[:, : self.centroids.shape[1]])
        columns, sq_distances = closest(leading, self.centroids, self.sizes, _NEAREST)
        return columns.astype(np.int16), sq_distances - sq_distances[:, :, :1]

    def membership(
        self, coordinates: np.ndarray, closest: Closest
    ) -> tuple[np.ndarray, np.ndarray]:
        """Sparse rows: columns, and values that add up to 1 in each clustering."""
        columns, behind = self._behind(coordinates, closest)
        weights = np.exp(-np.minimum(behind / self.temperature, 30))
        weights /= (weights @ np.ones(_NEAREST, np.float32))[:, :, None]
        return columns.reshape(len(columns), -1), weights.reshape(len(columns), -1)

    def sums(
        self, columns: np.ndarray, values: np.ndarray, folds: np.ndarray
    ) -> dict[str, np.ndarray]:
        size = len(self.centroids)
        gram, totals = np.zeros((size, size)), np.zeros((FOLDS, size))
        _add_sums(columns, values, folds, gram, totals)
        return {"gram": gram + gram.T, "totals": totals}

"""Soft membership of k-means cells, at several scales, each clustered several times over.

Rows that keep sharing a cell are likely to share a mode, whose edges no one clustering finds.
"""

from typing import NamedTuple

import numpy as np

from dask_renyi.compiled import compiled
from dask_renyi.stats.neighborhood import FOLDS

_NEAREST = 3
_SOFTNESS = 0.5


def scales(rows: int) -> dict[int, int]:
    """Cells in a clustering, and clusterings. Finer scales join as the sets grow."""
    counts = [cells for cells in (8, 20, 64, 200, 768, 1536) if cells <= max(8, 1.5 * rows**0.5)]
    return {cells: int(np.clip(800 // cells, 1, 20)) for cells in counts}


@compiled
def _nearest(products: np.ndarray, halves: np.ndarray, starts: np.ndarray) -> tuple:
    """In each clustering, a row's nearest cells, and how much farther each is than the first."""
    shape = (len(products), len(starts) - 1, _NEAREST)
    columns, behind = np.zeros(shape, np.int16), np.full(shape, np.inf, np.float32)
    for row in range(len(products)):
        for clustering in range(len(starts) - 1):
            best, cells = behind[row, clustering], columns[row, clustering]
            for cell in range(starts[clustering], starts[clustering + 1]):
                cost, place = halves[cell] - products[row, cell], _NEAREST - 1
                if cost < best[place]:
                    while place and cost < best[place - 1]:
                        best[place], cells[place] = best[place - 1], cells[place - 1]
                        place -= 1
                    best[place], cells[place] = cost, cell
            for place in range(_NEAREST - 1, -1, -1):
                best[place] -= best[0]
    return columns, behind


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
    starts: np.ndarray
    temperature: np.ndarray

    @classmethod
    def of(cls, clusterings: list[np.ndarray], sample: np.ndarray) -> "Modes":
        starts = np.cumsum([0, *map(len, clusterings)])
        modes = cls(np.concatenate(clusterings), starts, np.array(1.0))
        margins = modes._closest(sample[:: max(1, len(sample) // 2000)])[1][:, :, 1]
        usual = margins[np.isfinite(margins)].sum() / margins.size
        return modes._replace(temperature=np.array(max(_SOFTNESS * usual, 1e-12), np.float32))

    def _closest(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        halves = 0.5 * (self.centroids**2).sum(1)
        leading = coordinates[:, : self.centroids.shape[1]]
        parts = [
            _nearest(part @ self.centroids.T, halves, self.starts)
            for part in np.array_split(leading, 1 + len(leading) // 1024)
        ]
        return np.concatenate([p[0] for p in parts]), np.concatenate([p[1] for p in parts])

    def membership(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sparse rows: columns, and values that add up to 1 in each clustering."""
        columns, behind = self._closest(coordinates)
        weights = np.exp(-np.minimum(behind / self.temperature, 30))
        weights /= sum(weights[:, :, place] for place in range(_NEAREST))[:, :, None]  # type: ignore[index]
        return columns.reshape(len(columns), -1), weights.reshape(len(columns), -1)

    def sums(
        self, columns: np.ndarray, values: np.ndarray, folds: np.ndarray
    ) -> dict[str, np.ndarray]:
        size = len(self.centroids)
        gram, totals = np.zeros((size, size)), np.zeros((FOLDS, size))
        _add_sums(columns, values, folds, gram, totals)
        return {"gram": gram + gram.T, "totals": totals}

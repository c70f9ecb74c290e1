"""The ways in which a row can be unlike the real data. Larger is worse in each.

Real rows get the same cues, left out, so that generated rows can be ranked among them.
"""

from typing import NamedTuple

import numpy as np

from dask_renyi.stats.gaussians import quadratic_form
from dask_renyi.stats.neighborhood import Twins, chance_ratio

# DISTANCE is to the nearest real rows, and ISOLATION is that against those rows' own distances.
# HOLLOW rows are far from all neighbors though near the middle, as blends of samples are.
# OFF_SPACE rows vary along axes that real rows do not. CROWDING is by generated rows.
DISTANCE, ISOLATION, HOLLOW, OFF_SPACE, CROWDING, SCORE = range(6)
_NEAREST, _SURROUNDING, _CROWD = 3, 8, 10


def log_distance(twins: Twins, to_generated: bool) -> np.ndarray:
    """NaN for a row with nothing but twins in that set, where it is surely at home."""
    return twins.padded_log_distances(to_generated, _NEAREST).mean(1)


def isolation(twins: Twins, distance: np.ndarray, real_distances: np.ndarray) -> np.ndarray:
    width = twins.near.real_index.shape[1]
    places = np.minimum(twins.real[:, None] + np.arange(_SURROUNDING), width - 1)
    around = real_distances[np.take_along_axis(twins.near.real_index, places, axis=1)]
    return distance - np.ma.masked_invalid(around.astype(np.float32)).mean(1).filled(np.nan)


def crowding(twins: Twins, radius: float) -> np.ndarray:
    floor = np.float32(1e-4 * radius)
    to_real = np.nan_to_num(np.exp(twins.padded_log_distances(False, _CROWD)[:, -1]))
    return np.log((to_real + floor) / (twins.near.generated_distance[:, _CROWD - 1] + floor))


def is_near_copy(distances: np.ndarray, dimension: float, radius: float) -> np.ndarray:
    """Whether the nearest row is too near for chance. `radius` is a typical last distance."""
    ratio = chance_ratio(dimension, distances.shape[1], chance=0.001, most=0.2)
    # Where every neighbor is a repeat of one row, the last says nothing of the local scale.
    scale = np.where(distances[:, -1] < ratio * radius, radius, distances[:, -1])
    return distances[:, 0] <= ratio * scale


class RealShape(NamedTuple):
    """The real set's covariance, fitted on each half of the folds to judge the other half."""

    means: np.ndarray
    precisions: np.ndarray

    @classmethod
    def fit(cls, coordinates: np.ndarray, folds: np.ndarray) -> "RealShape":
        means, precisions, width = [], [], coordinates.shape[1]
        for half in (0, 1):
            rows = coordinates[folds % 2 != half]
            rows = rows if len(rows) > 1 else coordinates
            means.append(rows.mean(0))
            variances, axes = np.linalg.eigh((rows - means[-1]).T @ (rows - means[-1]) / len(rows))
            padding = variances.mean() * (1e-3 + (width / len(rows)) ** 2) + 1e-20
            precisions.append(axes / (np.maximum(variances, 0) + padding) @ axes.T)
        return cls(np.array(means, np.float32), np.array(precisions, np.float32))

    def log_size(self, coordinates: np.ndarray, folds: np.ndarray) -> np.ndarray:
        squares = np.empty(len(folds))
        for half in (0, 1):
            members = folds % 2 == half
            centered = coordinates[members] - self.means[half]
            squares[members] = quadratic_form(centered, self.precisions[half])
        # The same floor as the plain size has, or rows at the center would stand out.
        return (0.5 * np.log(squares.clip(0) + 0.01 * coordinates.shape[1])).astype(np.float32)


class Expectations(NamedTuple):
    """What real rows' distance and whitened size usually are, given their size and distance."""

    distance: np.ndarray
    whitened: np.ndarray

    @staticmethod
    def _terms(measures: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        shared = [np.ones(len(measures["size"])), measures["size"]]
        return tuple(np.stack([*shared, measures[n]], axis=1) for n in ("whitened", "distance"))  # type: ignore[return-value]

    @classmethod
    def fit(cls, measures: dict[str, np.ndarray]) -> "Expectations":
        usual = np.isfinite(measures["distance"])
        for name in ("distance", "size", "whitened"):  # Junk would pull the fit its way.
            if usual.any():
                usual &= measures[name] <= np.quantile(measures[name][usual], 0.98)
        pairs = zip(cls._terms(measures), ("distance", "whitened"), strict=True)
        return cls(
            *(np.linalg.lstsq(x[usual], measures[y][usual], rcond=1e-6)[0] for x, y in pairs)
        )

    def cues(self, measures: dict[str, np.ndarray], score: np.ndarray) -> np.ndarray:
        for_distance, for_whitened = self._terms(measures)
        hollow = measures["distance"] - for_distance @ self.distance
        off_space = measures["whitened"] - for_whitened @ self.whitened
        columns = [measures["distance"], measures["isolation"], hollow, off_space]
        return np.stack([*columns, measures["crowding"], score], axis=1)


def missed_cues(measures: dict[str, np.ndarray], score: np.ndarray) -> np.ndarray:
    """The mirror image: how far a row is from what the model generates."""
    return np.stack([measures["generated_distance"], -score], axis=1)

"""Some rows' part of the neighbor table, and their twins: rows too close to be chance."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from dask_renyi.hashing import mix

FOLDS = 10
_FIRST_GENERATED = 2**32  # Pooled row numbers put the generated rows after all real ones.
_COPIES_FITTED = 4


class Neighborhood(NamedTuple):
    is_generated: np.ndarray
    ids: np.ndarray
    groups: np.ndarray  # Negative for a row in no group.
    real_index: np.ndarray
    real_distance: np.ndarray
    generated_index: np.ndarray
    generated_distance: np.ndarray

    @property
    def own_distance(self) -> np.ndarray:
        return np.where(self.is_generated[:, None], self.generated_distance, self.real_distance)

    @property
    def other_distance(self) -> np.ndarray:
        return np.where(self.is_generated[:, None], self.real_distance, self.generated_distance)

    def pooled(self) -> tuple[np.ndarray, np.ndarray]:
        """The nearest rows of either set: their distances, and whether each is generated."""
        both = np.hstack([self.real_distance, self.generated_distance]).astype(np.float32)
        width = self.real_distance.shape[1]
        # Distances are not negative, so their bits sort as they do, and leave room for a label.
        keys = both.view(np.uint32) << 1
        keys[:, width:] |= 1
        keys = np.sort(keys, axis=1)[:, :width]
        return (keys >> 1).view(np.float32), (keys & 1).astype(bool)


def intrinsic_dimension(distances: np.ndarray, most: int) -> float:
    """Maximum likelihood from the middle and the last neighbor, which twins seldom reach."""
    last = distances.shape[1]
    middle = last // 2
    apart = distances[distances[:, middle - 1] > 0]
    growth = np.log(apart[:, -1] / apart[:, middle - 1])
    # A row beside a tight cluster jumps from one scale to another, and says nothing of dimension.
    typical = np.minimum(growth, np.quantile(growth, 0.95) * 2).mean() if len(growth) else 0
    return float(np.clip((digamma(last) - digamma(middle)) / max(typical, 1e-9), 1, most))


def chance_ratio(dimension: float, width: int, chance: float, most: float) -> float:
    """The part of a row's last neighbor's distance that a row falls within only by `chance`."""
    return min(most, (chance / width) ** (1 / dimension))


def after(values: np.ndarray, skipped: np.ndarray, count: int) -> np.ndarray:
    """Each row's next `count` values past those it skips, and NaN where it runs out."""
    places = skipped[:, None] + np.arange(count)
    taken = np.take_along_axis(values, np.minimum(places, values.shape[1] - 1), axis=1)
    return np.where(places < values.shape[1], taken, np.float32(np.nan))


class Twins:
    """A twin gives a row's label away, so twins share a fold and are never used as neighbors."""

    def __init__(self, near: Neighborhood, dimension: float) -> None:
        self.near = near
        self.pooled_distance, self.pooled_labels = near.pooled()
        ratio = chance_ratio(dimension, near.real_distance.shape[1], chance=0.01, most=0.6)
        reach = ratio * self.pooled_distance[:, -1:]
        self._in_real = near.real_distance <= reach
        self._in_generated = near.generated_distance <= reach
        self.real, self.generated = self._in_real.sum(1), self._in_generated.sum(1)

    def leaders(self) -> np.ndarray:
        """The first pooled row among each row and its twins."""
        near = self.near
        own = (near.ids + _FIRST_GENERATED * near.is_generated)[:, None]
        real = np.where(self._in_real, near.real_index, own)
        generated = np.where(self._in_generated, near.generated_index + _FIRST_GENERATED, own)
        return np.minimum(np.minimum(real, generated), own).min(1)

    def earlier(self) -> np.ndarray:
        """How many of a row's twins come before it in its own set."""
        near = self.near
        real = (self._in_real & (near.real_index < near.ids[:, None])).sum(1)
        generated = (self._in_generated & (near.generated_index < near.ids[:, None])).sum(1)
        return np.where(near.is_generated, generated, real)

    def fitted(self) -> np.ndarray:
        """Rows that models learn from: a mass of repeats would drown out all others."""
        return self.earlier() < _COPIES_FITTED

    def folds(self, seed: int) -> np.ndarray:
        units = np.where(self.near.groups >= 0, self.near.groups, self.leaders())
        return (mix(units, seed + 1) % FOLDS).astype(np.uint8)

    def resampling_units(self, seed: int) -> np.ndarray:
        """As the folds, but a mass of repeats is spread out, since it is many draws and not one."""
        mass = self.real + self.generated >= self.pooled_distance.shape[1]
        spread = (mix(self.near.ids, seed + 1) % FOLDS).astype(np.uint8)
        return np.where(mass & (self.near.groups < 0), spread, self.folds(seed))

    def depth(self) -> int:
        """How many neighbors nearly all distinct rows have left, twins aside."""
        counts = (self.real + self.generated)[self.earlier() == 0]
        twins = np.quantile(counts, 0.99, method="lower") if len(counts) else np.inf
        return int(max(0, self.pooled_distance.shape[1] - twins))

    def log_distances(self, to_generated: bool, count: int) -> np.ndarray:
        """To the nearest rows of one set, twins aside."""
        if to_generated:
            return np.log(after(self.near.generated_distance, self.generated, count))
        return np.log(after(self.near.real_distance, self.real, count))

    def padded_log_distances(self, to_generated: bool, count: int) -> np.ndarray:
        """As `log_distances`, but a row that runs out repeats its last. NaN if all are twins."""
        return np.fmax.accumulate(self.log_distances(to_generated, count), axis=1)

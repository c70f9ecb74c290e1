"""Which cells each query probes: few if one is clearly its own, more if it lies between many."""

from typing import NamedTuple

import numpy as np

from dask_renyi.search import cells

RECALL = 0.95
_REACHES_TRIED = 256


def candidates(
    rows: np.ndarray, centroids: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest cells, and their remoteness: the rank times the excess over the first."""
    found, sq_distances = cells.closest_in_each(rows, centroids, np.array([len(centroids)]), count)
    first = np.maximum(sq_distances[:, 0, :1], 1e-30, dtype=float)
    excess = np.maximum(sq_distances[:, 0] / first - 1, 0)
    return found[:, 0].astype(np.int32), excess * np.arange(1, count + 1)


class Probing(NamedTuple):
    """A query probes its `least` nearest cells, and up to `most` while they are within `reach`."""

    least: int
    most: int
    reach: float
    mean: float = 0  # The cells that a trial query probed.

    def counts(self, remoteness: np.ndarray) -> np.ndarray:
        return (remoteness <= self.reach).sum(1).clip(self.least, self.most)

    def probes(self, rows: np.ndarray, centroids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many cells each row probes, and those cells end to end."""
        found, remoteness = candidates(rows, centroids, self.most)
        counts = self.counts(remoteness)
        return counts, found[np.arange(self.most) < counts[:, None]]


def choose(
    ranks: np.ndarray, remoteness: np.ndarray, weights: np.ndarray, least: int
) -> Probing | None:
    """The cheapest rule that reaches RECALL with two standard errors to spare, if there is one.

    ranks[q, j] is the place, among trial query q's candidates, of the cell that holds its j-th
    true neighbor. The search within probed cells is exact, so this alone decides the recall. It
    must hold for distinct rows, and also with each counted as often as it is repeated.
    """

    def suffices(rule: Probing) -> bool:
        found = (ranks < rule.counts(remoteness[:, : rule.most])[:, None]).mean(1)
        worst = min(found.mean(), np.average(found, weights=weights))
        return worst - 2 * found.std() / len(found) ** 0.5 >= RECALL

    evenly = (Probing(least, count, np.inf) for count in range(least, remoteness.shape[1] + 1))
    if (even := next(filter(suffices, evenly), None)) is None:
        return None
    near = remoteness[:, : even.most * 3 // 2]  # Ranking more would cost what it saves.
    reaches = [*np.quantile(near, np.linspace(0, 1, _REACHES_TRIED)), np.inf]
    uneven = next(filter(suffices, (Probing(least, near.shape[1], float(x)) for x in reaches)))
    rules = (rule._replace(mean=float(rule.counts(near).mean())) for rule in (even, uneven))
    return min(rules, key=lambda rule: rule.mean)


def least_probes(cell_sizes: np.ndarray, rows: int) -> int:
    """So many that even the smallest cells hold this many rows."""
    return int(np.searchsorted(np.cumsum(np.sort(cell_sizes)), rows)) + 1

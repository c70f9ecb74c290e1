"""Exact answers for a few rows, which correct what an approximate table says of them all.

Each task holds all those rows and streams its own span of targets past them.
"""

from typing import NamedTuple

import numpy as np

from dask_renyi.hashing import uniform
from dask_renyi.pipeline import balls, exact
from dask_renyi.pipeline.job import Job
from dask_renyi.pipeline.table import Pair
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.staged import Staged
from dask_renyi.search.tiles import Points

ROWS = 3000
_MOST_HITS = 16  # Each costs an exact search, and a hub can lie in thousands of balls.


def save_points(staged: Staged, ids: np.ndarray, file: Location) -> None:
    """The ids ascend."""
    blocks, places = np.divmod(ids, staged.block_rows)
    owners = [staged.owners(n)[places[blocks == n]] for n in np.unique(blocks).tolist()]
    file.save(Points(staged.take(ids), ids, np.concatenate(owners))._asdict())


def nearest_keys(file: Location, span: range, job: Job, pair: Pair) -> np.ndarray:
    return exact.nearest_in(job, pair, Points(**file.load()), span)


class Hits(NamedTuple):
    """Rows that lie in balls, by place among the checked rows."""

    asked: np.ndarray
    centers: np.ndarray
    distance: np.ndarray

    @classmethod
    def thinned(cls, parts: "list[Hits]") -> "Hits":
        """At most _MOST_HITS for each row, at random, and the same however they were split."""
        asked, centers, distance = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((centers, uniform(asked << 32 | centers, 0), asked))
        ranks = np.arange(len(order)) - np.searchsorted(asked[order], asked[order])
        kept = order[ranks < _MOST_HITS]
        return cls(asked[kept], centers[kept], distance[kept])


def hits(file: Location, span: range, tested: balls.Tested) -> tuple[np.ndarray, Hits]:
    """Each row's count of balls of each kind and then of any kind, and some of those balls."""
    queries, radii = Points(**file.load()), tested.radii.load_rows()
    counts, parts = np.zeros((len(queries.ids), len(radii) + 1), np.int64), []
    for asked, centers, distance in balls.candidates(tested, queries, radii, span):
        inside = distance <= radii[:, centers]
        held = inside.any(0)
        balls.tally(counts, asked, np.vstack([inside, held]))
        parts.append(Hits(asked[held], centers[held], distance[held]))
        if sum(len(part.asked) for part in parts) > 2 * _MOST_HITS * len(counts):
            parts = [Hits.thinned(parts)]
    return counts, Hits.thinned(parts)

"""The neighbor table in the store: one pair of arrays for each search."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from dask_renyi.errors import RunError
from dask_renyi.pipeline.job import Job
from dask_renyi.result.variables import table_variables
from dask_renyi.runtime.staged import Staged
from dask_renyi.runtime.store import Store
from dask_renyi.search import nearest
from dask_renyi.search.tiles import Points
from dask_renyi.settings import GENERATED, REAL, SIDES, TRAIN
from dask_renyi.stats.neighborhood import Neighborhood


class Pair(NamedTuple):
    """One search: the rows of `queries`, against the set `targets`."""

    queries: str
    targets: str

    def __str__(self) -> str:
        return f"{self.queries}_to_{self.targets}"

    def path(self, field: str) -> str:
        return f"neighbors/{self.queries}/{self.targets}_{field}"


def pairs(names: Container[str]) -> list[Pair]:
    extra = [Pair(GENERATED, TRAIN)] if TRAIN in names else []
    return [Pair(queries, targets) for targets in SIDES for queries in SIDES] + extra


def points(staged: Staged, span: range | int) -> Points:
    return Points(staged.rows(span), staged.ids(span), staged.owners(span))


def most_copies(job: Job, pair: Pair) -> int:
    """Copies of one vector beyond this many can be nobody's neighbor."""
    return job.search.n_neighbors + max(1, job.sets[pair.targets].largest_group)


def create(job: Job, pair: Pair) -> None:
    queries = job.sets[pair.queries]
    sizes = {"sample": queries.count, "neighbor": job.search.n_neighbors}
    for field, variable in table_variables(pair.targets, queries.dtype).items():
        job.store.create(
            pair.path(field), sizes, variable.dtype, queries.block_rows, variable.description
        )


def missing_blocks(job: Job, pair: Pair) -> set[int]:
    return set(job.store.missing(pair.path("distance")))


def distances_of(keys: np.ndarray, staged: Staged) -> np.ndarray:
    """In the units of the input."""
    return np.sqrt(nearest.sq_distances_of(keys)).astype(staged.dtype) / staged.scale


def write(job: Job, pair: Pair, span: range, keys: np.ndarray) -> None:
    if (keys[:, -1] == nearest.EMPTY).any():
        raise RunError(f"the search {pair} left a row without neighbors; please report this")
    queries = job.sets[pair.queries]
    distances = distances_of(keys, queries)
    start = queries.rows_of(span).start
    job.store.write(pair.path("index"), start, nearest.rows_of(keys))
    job.store.write(pair.path("distance"), start, distances)  # Last: it marks a block as done.


def read(job: Job, pair: Pair, span: range | int) -> tuple[np.ndarray, np.ndarray]:
    """Indices, and distances in the units of the staged rows."""
    queries = job.sets[pair.queries]
    index, distance = (
        job.store.read(pair.path(f), queries.rows_of(span)) for f in ("index", "distance")
    )
    return index, (distance * queries.scale).astype(np.float32, copy=False)


def neighborhood(job: Job, side: str, block: int) -> Neighborhood:
    staged = job.sets[side]
    ids, owners = staged.ids(block), staged.owners(block)
    lists = (*read(job, Pair(side, REAL), block), *read(job, Pair(side, GENERATED), block))
    return Neighborhood(np.full(len(ids), side == GENERATED), ids, owners, *lists)


def copy(job: Job, old: Store, pair: Pair, span: range) -> None:
    rows = job.sets[pair.queries].rows_of(span)
    for field in ("index", "distance"):
        job.store.write(pair.path(field), rows.start, old.read(pair.path(field), rows))

"""Which rows lie in which others' neighbor balls, for the metrics that count them.

A far center with a wide ball counts, so the table alone gives only a lower bound. Under exact
search every row is then tested against every ball. Under approximate search, `spot_checks` tests a
sample, which corrects the mean over all rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dask_renyi.pipeline import table
from dask_renyi.pipeline.job import Job
from dask_renyi.pipeline.table import Pair
from dask_renyi.runtime.location import Location
from dask_renyi.search import nearest
from dask_renyi.search.resident import pairs_within, search_all
from dask_renyi.search.tiles import Points

_MOST_REALISM = 1e6  # Of an exact copy, whose ratio is infinite.


class Tested(NamedTuple):
    """Rows of `pair.queries`, against balls whose radii are in scratch, a row for each kind."""

    job: Job
    pair: Pair
    radii: Location


def _blocks(tested: Tested, name: str, span: range | None = None) -> Iterator[Points]:
    staged = tested.job.sets[name]
    return (table.points(staged, n) for n in span or staged.blocks)


def candidates(
    tested: Tested, queries: Points, radii: np.ndarray, span: range | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Places of queries, ids of centers and their distances, for every ball that may hold one."""
    for centers in _blocks(tested, tested.pair.targets, span):
        widest = radii[:, centers.ids].max(0).clip(0)
        for asked, found, distance in pairs_within(
            queries, centers, np.zeros(len(queries.ids)), widest
        ):
            yield asked, centers.ids[found], distance


def tally(counts: np.ndarray, asked: np.ndarray, inside: np.ndarray) -> None:
    for kind, its in enumerate(inside):
        np.add.at(counts[:, kind], asked[its], 1)


def table_counts(tested: Tested, span: range) -> np.ndarray:
    index, distance = table.read(tested.job, tested.pair, span)
    return np.stack(
        [(distance <= radii[index]).sum(1, np.int16) for radii in tested.radii.load_rows()], 1
    )


def exact_counts(tested: Tested, span: range) -> np.ndarray:
    radii, parts = tested.radii.load_rows(), []
    for queries in _blocks(tested, tested.pair.queries, span):
        parts.append(np.zeros((len(queries.ids), len(radii)), np.int64))
        for asked, centers, distance in candidates(tested, queries, radii):
            tally(parts[-1], asked, distance <= radii[:, centers])
    return np.concatenate(parts)


def members(tested: Tested, span: range, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that a span of centers list within their balls, and how many list each."""
    index, distance = table.read(tested.job, tested.pair, span)
    radii = tested.radii.load_rows()[0, tested.job.sets[tested.pair.queries].rows_of(span)]
    rows, counts = np.unique(index[:, :k][distance[:, :k] <= radii[:, None]], return_counts=True)
    return rows.astype(np.uint32), counts.astype(np.int32)


def _ratio(radii: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """Radii are negative for the balls that take no part."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.nan_to_num(radii / distance, nan=1.0).clip(0, _MOST_REALISM)


def table_realism(tested: Tested, span: range) -> np.ndarray:
    index, distance = table.read(tested.job, tested.pair, span)
    return _ratio(tested.radii.load_rows()[0][index], distance).max(1)


def exact_realism(tested: Tested, span: range) -> np.ndarray:
    """The largest radius / distance. Only balls within widest / best so far can do better."""
    radii, staged, parts = tested.radii.load_rows()[0], tested.job.sets[tested.pair.queries], []
    known = table_realism(tested, span)
    for queries in _blocks(tested, tested.pair.queries, span):
        best = known[queries.ids - staged.rows_of(span).start]
        for centers in _blocks(tested, tested.pair.targets):
            if not len((centers := centers.take(radii[centers.ids] >= 0)).ids):
                continue
            lost = np.flatnonzero(best == 0)
            keys = nearest.empty(len(lost), 1)
            search_all(keys, queries.take(lost), centers, len(centers.ids))
            reached = np.take(radii, nearest.rows_of(keys[:, 0]), mode="clip")
            best[lost] = _ratio(reached, np.sqrt(nearest.sq_distances_of(keys[:, 0])))
            its = radii[centers.ids]
            limits = its.max() / np.maximum(best, 1e-19)
            for asked, found, distance in pairs_within(
                queries, centers, limits, np.zeros(len(its))
            ):
                np.maximum.at(best, asked, _ratio(its[found], distance))
        parts.append(best)
    return np.concatenate(parts)

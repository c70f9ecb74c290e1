"""Searches of targets that are in memory: every row, or only the cells that each query visits."""

from collections.abc import Iterator

import numpy as np

from dask_renyi.search import cells, nearest
from dask_renyi.search.kernel import close_pairs, scan
from dask_renyi.search.simd import MOST_TILE_ROWS
from dask_renyi.search.tiles import Points, Tiles, offsets, pack

_ROWS_PER_CELL = 1400
_MOST_CELLS = 64
_QUERIES_AT_ONCE = 1020
_QUERIES_WORTH_SORTING = 4096


def search_all(keys: np.ndarray, queries: Points, targets: Points, most_copies: int) -> None:
    """Offer every target to every query.

    Targets are sorted into a few cells first. Each query then starts near home, which shrinks its
    radius early, and tight clusters get tiles of their own, which keeps the bounds sharp.
    """
    needed = np.flatnonzero(cells.needed_copies(targets.rows, most_copies))
    count = min(len(needed) // _ROWS_PER_CELL, _MOST_CELLS)
    if count < 2 or len(keys) < _QUERIES_WORTH_SORTING:
        if len(needed) < len(targets.ids):
            targets = targets.take(needed)
        tiles = pack(targets, np.array([len(needed)]))
        scan(tiles, 0, queries.rows, np.arange(len(keys)), queries.owners, keys)
        return
    sample = targets.rows[needed[:: len(needed) // (count * cells.SAMPLE_PER_CELL)]]
    centroids = cells.train(sample, count, seed=0, rounds=3)
    cell_of = cells.closest(targets.rows, centroids)[needed]
    sizes = np.bincount(cell_of, minlength=len(centroids))
    tiles = pack(targets.take(needed[np.argsort(cell_of, kind="stable")]), sizes)
    home = cells.closest(queries.rows, centroids)
    for at_home in (True, False):
        for cell in range(len(centroids)):
            picked = np.flatnonzero((home == cell) == at_home)
            scan(tiles, cell, queries.rows, picked, queries.owners, keys)


def search_visits(
    keys: np.ndarray, queries: Points, tiles: Tiles, visitors: np.ndarray, visited: np.ndarray
) -> None:
    """Offer cell visited[i] to query visitors[i]. A query's visits come together, nearest first."""
    count = len(tiles.cell_tiles) - 1
    later = np.diff(visitors, prepend=-1) == 0
    turn = (visited + count * later).astype(np.min_scalar_type(2 * count))  # Small sorts by radix.
    picked = visitors[np.argsort(turn, kind="stable")].astype(np.int64)
    starts = offsets(np.bincount(turn, minlength=2 * count))
    for i in np.flatnonzero(np.diff(starts)):
        asking = picked[starts[i] : starts[i + 1]]
        scan(tiles, i % count, queries.rows, asking, queries.owners, keys)


def pairs_within(
    queries: Points, targets: Points, query_radii: np.ndarray, target_radii: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield places of queries and of targets, and their distances, a bounded batch at a time.

    Every pair within either radius is among them, and so are a few more.
    """
    tiles = pack(targets, np.array([len(targets.ids)]))
    limits, reaches = (
        np.minimum(x, 1e19).astype(np.float32) ** 2 for x in (query_radii, target_radii)
    )
    found = np.empty((_QUERIES_AT_ONCE * MOST_TILE_ROWS, 2), np.int64)
    for tile in range(len(tiles.radii)):
        for start in range(0, len(limits), _QUERIES_AT_ONCE):
            part = slice(start, start + _QUERIES_AT_ONCE)
            count = close_pairs(tiles, tile, reaches, queries.rows[part], limits[part], found)
            asked, keys = found[:count, 0] + start, found[:count, 1]
            apart = queries.owners[asked] != targets.owners[nearest.rows_of(keys)]
            keys = keys[apart]
            yield asked[apart], nearest.rows_of(keys), np.sqrt(nearest.sq_distances_of(keys))

"""Cutting a set's cells into shards that fit a worker."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dask_renyi.hashing import mix
from dask_renyi.search.tiles import offsets


class Shards(NamedTuple):
    """A cell is one piece, or several if it is too large. A shard is a run of pieces."""

    cell_pieces: np.ndarray
    shard_pieces: np.ndarray

    @property
    def total(self) -> int:
        return len(self.shard_pieces) - 1

    def piece_of(self, cell: np.ndarray, ids: np.ndarray) -> np.ndarray:
        parts = np.diff(self.cell_pieces).astype(np.uint64)[cell]
        return self.cell_pieces[cell] + (mix(ids, 0) % parts).astype(np.int64)

    def visits(self, counts: np.ndarray, probed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each (query, piece), in order, for queries that probe so many of these cells in turn."""
        parts = np.diff(self.cell_pieces)[probed]
        pieces = np.repeat(self.cell_pieces[probed] - offsets(parts)[:-1], parts)
        pieces += np.arange(len(pieces))
        queries = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        return np.repeat(queries, parts), pieces.astype(np.int32)

    def split(self, who: np.ndarray, pieces: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each shard in turn, who goes there, and to which piece, counted from its first."""
        kind = np.min_scalar_type(self.total)
        shard = np.repeat(np.arange(self.total, dtype=kind), np.diff(self.shard_pieces))[pieces]
        order = np.argsort(shard, kind="stable")
        starts = offsets(np.bincount(shard, minlength=self.total))
        for i, first in enumerate(self.shard_pieces[:-1]):
            part = order[starts[i] : starts[i + 1]]
            yield who[part], (pieces[part] - first).astype(np.int32)


def cut(cell_sizes: np.ndarray, most_rows: int) -> Shards:
    """Shards of about equal size, none above most_rows by more than chance in a split cell."""
    parts = -(-cell_sizes // max(1, most_rows // 2))
    sizes = np.repeat(-(-cell_sizes // np.maximum(parts, 1)), parts)
    even = sizes.sum() / -(-sizes.sum() // most_rows)
    starts, held = [0], 0
    for piece, size in enumerate(sizes):
        if held >= even or held + size > most_rows:
            starts.append(piece)
            held = 0
        held += size
    return Shards(offsets(parts), np.array([*starts, len(sizes)]))

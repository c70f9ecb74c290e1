"""A set after staging: checked rows in uniform, uncompressed blocks in scratch storage."""

import math
from dataclasses import dataclass

import numpy as np

from dask_renyi.compiled import compiled
from dask_renyi.hashing import uniform
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.packing import Arrays
from dask_renyi.runtime.task import stop_if_cancelled
from dask_renyi.settings import GENERATED, REAL, TRAIN

_MOST_BLOCK_BYTES = 32 * 2**20
_FIRST_OWNER = {REAL: 2**32, GENERATED: 2 * 2**32, TRAIN: 3 * 2**32}


@compiled
def _copy_rows(rows: np.ndarray, picked: np.ndarray, out: np.ndarray, places: np.ndarray) -> None:
    """NumPy would copy them twice."""
    for i, row in enumerate(picked):
        for column in range(rows.shape[1]):
            out[places[i], column] = rows[row, column]


def _as_span(span: range | int) -> range:
    return range(span, span + 1) if isinstance(span, int) else span


@dataclass(frozen=True)
class Staged:
    name: str
    count: int
    width: int
    dtype: np.dtype
    folder: Location
    seed: int = 0
    largest_group: int = 0  # 0 without groups.
    scale: float = 1.0  # A power of two that keeps squared distances within float32.
    fingerprint: str = ""

    @property
    def row_bytes(self) -> int:
        return self.width * self.dtype.itemsize

    @property
    def block_rows(self) -> int:
        """Also the result's chunk. It follows the shape alone, never the workers."""
        wanted = np.clip(self.count / 8, 2048, max(16_384, self.count / 2048))
        return 2 ** int(math.log2(min(wanted, _MOST_BLOCK_BYTES / (4 * self.width), 65_536)) + 0.5)

    @property
    def blocks(self) -> range:
        return range(-(-self.count // self.block_rows))

    @property
    def sample_rows(self) -> int:
        """How many rows staging sets aside: enough to train the cells, with some to spare."""
        return min(self.count, max(65_536, int(135 * self.count**0.5)))

    def rows_of(self, span: range | int) -> slice:
        span = _as_span(span)
        return slice(span.start * self.block_rows, min(span.stop * self.block_rows, self.count))

    def ids(self, span: range | int) -> np.ndarray:
        return np.arange(*self.rows_of(span).indices(self.count))

    def spans(self, most_rows: float) -> list[range]:
        """Even runs of blocks, none above most_rows unless it is a single block."""
        total = len(self.blocks)
        count = -(-total // max(1, int(most_rows // self.block_rows)))
        return [range(i * total // count, (i + 1) * total // count) for i in range(count)]

    def block(self, number: int) -> np.ndarray:
        stop_if_cancelled()
        return self._scaled((self.folder / f"rows/{number}").load_rows())

    def rows(self, span: range | int) -> np.ndarray:
        span = _as_span(span)
        if len(span) == 1:
            return self.block(span.start)
        rows = np.empty((len(self.ids(span)), self.width), self.dtype)
        for place, number in enumerate(span):
            rows[place * self.block_rows : (place + 1) * self.block_rows] = self.block(number)
        return rows

    def pick(self, ids: np.ndarray, out: np.ndarray, places: np.ndarray) -> None:
        """Copy the rows with these ascending ids to out[places]."""
        blocks, starts = np.unique(ids // self.block_rows, return_index=True)
        for number, a, b in zip(blocks, starts, [*starts[1:], len(ids)], strict=False):
            _copy_rows(self.block(int(number)), ids[a:b] % self.block_rows, out, places[a:b])

    def take(self, ids: np.ndarray) -> np.ndarray:
        """The rows with these ids, in any order."""
        rows, order = np.empty((len(ids), self.width), self.dtype), np.argsort(ids)
        self.pick(ids[order], rows, order)
        return rows

    def owners(self, span: range | int) -> np.ndarray:
        """Equal for rows that must not be neighbors. Negative for a row in no group."""
        if self.largest_group:
            files = (self.folder / f"groups/{number}" for number in _as_span(span))
            return np.concatenate([file.load_rows() for file in files])
        return -(_FIRST_OWNER[self.name] + self.ids(span))

    def is_sampled(self, ids: np.ndarray, count: float) -> np.ndarray:
        """About `count` rows, and a smaller sample is part of any larger one."""
        return uniform(ids, self.seed) < count / self.count

    def save_sample(self, span: range, rows: np.ndarray) -> None:
        """The rows of a span that are among the `sample_rows`."""
        ids, name = self.ids(span), f"{span.start:09}"
        kept = self.is_sampled(ids, self.sample_rows)
        (self.folder / f"sampled-rows/{name}").save_rows(rows)
        (self.folder / f"sample/{name}").save({"ids": ids[kept], "owners": self.owners(span)[kept]})

    def sample_parts(self) -> list[str]:
        return sorted((self.folder / "sample").names())

    def sample(self, count: float, part: str | None = None, skipped: float = 0) -> Arrays:
        """The rows, ids and owners of a sample in input order, less those of a smaller sample."""
        parts = []
        for name in [part] if part else self.sample_parts():
            stop_if_cancelled()
            stored = (self.folder / f"sample/{name}").load()
            stored["rows"] = (self.folder / f"sampled-rows/{name}").load_rows()
            kept = self.is_sampled(stored["ids"], count) & ~self.is_sampled(stored["ids"], skipped)
            parts.append({key: values[kept] for key, values in stored.items()})
        sample = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        return sample | {"rows": self._scaled(sample["rows"])}

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.scale == 1 else rows * self.dtype.type(self.scale)

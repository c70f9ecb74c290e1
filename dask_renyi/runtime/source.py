"""One set of embeddings as the user gave it: opened and checked, but not yet read."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dask_renyi.errors import InputError
from dask_renyi.runtime.formats.contents import Array, Contents
from dask_renyi.runtime.formats.files import open_file, require_shared, resolve
from dask_renyi.runtime.formats.objects import is_from, open_object
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.store import damage_explained
from dask_renyi.settings import MOST_COLUMNS, MOST_ROWS

MOST_CHUNK_BYTES = 16 * 2**30


@dataclass
class Part:
    where: str
    location: Location | None
    contents: Contents
    name: str
    array: Array

    def window(self, rows: slice, on_worker: bool) -> Callable[[], np.ndarray]:
        if not (on_worker and self.location):
            return partial(_read, self.array, self.where, rows)
        if self.array.travels:
            return partial(_read_shared, self.array, self.location, rows)
        return partial(_reopen, self.location, self.name, self.array.shape, rows)


def _read(array: Array, where: object, rows: slice) -> np.ndarray:
    with damage_explained(f"{where}, rows {rows.start} to {rows.stop}"):
        return np.asarray(array.read(rows)).reshape(rows.stop - rows.start, -1)


def _read_shared(array: Array, location: Location, rows: slice) -> np.ndarray:
    require_shared(location)
    return _read(array, location, rows)


def _reopen(location: Location, name: str, shape: tuple[int, ...], rows: slice) -> np.ndarray:
    array = open_file(location).named(name, str(location))
    if array.shape != shape:
        raise InputError(f"{location} changed during the run: it was {shape}, now {array.shape}")
    return _read(array, location, rows)


def _join(windows: list[Callable[[], np.ndarray]]) -> np.ndarray:
    return windows[0]() if len(windows) == 1 else np.concatenate([read() for read in windows])


class Source:
    def __init__(self, value: Any, role: str) -> None:
        self.role = role
        if is_from(value, "zarr", "Array") and is_from(value.store, "zarr", "LocalStore"):
            value = value.store.root / value.path  # By its path, workers can read it themselves.
        self.address: str | None = None
        if isinstance(value, str | os.PathLike):
            locations, name = resolve(value)
            path = os.fspath(value) if name is None else os.fspath(value).rpartition("#")[0]
            self.address = Location.parse(path).url + ("" if name is None else f"#{name}")
            self.parts = [_part(str(place), place, open_file(place), name) for place in locations]
        else:
            where = f"the {role} set"
            self.parts = [_part(where, None, open_object(value, where), None)]
        self.starts = np.cumsum([0, *(part.array.shape[0] for part in self.parts)])
        self.count, self.width = int(self.starts[-1]), math.prod(self.parts[0].array.shape[1:])
        self._check_size()
        check_column_order(self.parts)
        narrow = all(np.can_cast(part.array.dtype, np.float32) for part in self.parts)
        self.dtype = np.dtype(np.float32 if narrow else np.float64)
        self._signature = self._sign()

    @property
    def locations(self) -> list[Location]:
        return [part.location for part in self.parts if part.location]

    @property
    def on_workers(self) -> bool:
        """Whether workers can read it themselves."""
        return all(part.location and part.contents.reopens for part in self.parts)

    @property
    def chunk_rows(self) -> int:
        return max(part.array.chunk_rows for part in self.parts)

    @property
    def chunk_bytes(self) -> int:
        return max(part.array.chunk_bytes for part in self.parts)

    def reader(self, start: int, stop: int) -> Callable[[], np.ndarray]:
        """A call that reads those rows. If `on_workers`, it holds only addresses."""
        windows = [
            part.window(slice(int(max(start, a) - a), int(min(stop, b) - a)), self.on_workers)
            for part, a, b in zip(self.parts, self.starts, self.starts[1:], strict=False)
            if max(start, a) < min(stop, b)
        ]
        return partial(_join, windows)

    def check_whole(self) -> None:
        for part in self.parts:
            if part.array.check:
                with damage_explained(part.where):
                    part.array.check()

    def check_unchanged(self) -> None:
        if self._sign() != self._signature:
            raise InputError(
                f"{self.address} changed during the run; run again once it is completely written"
            )

    def notes(self) -> dict[str, np.ndarray]:
        """The ids, labels, image paths and texts that every part keeps beside its embeddings."""
        found: dict[str, list[np.ndarray]] = {}
        for part in self.parts:
            for kind, name in part.contents.notes(part.name.rpartition("/")[0]).items():
                array = part.contents.arrays[name]
                if name != part.name and array.shape[0] == part.array.shape[0]:
                    found.setdefault(kind, []).append(read_note(array, f"{part.where}#{name}"))
        return {k: np.concatenate(v) for k, v in found.items() if len(v) == len(self.parts)}

    def _sign(self) -> int:
        stamps = ("size", "mtime", "ETag", "generation", "last_modified")
        return hash(
            tuple(
                (name, *(str(info.get(stamp)) for stamp in stamps))
                for part in self.parts
                if part.location and not part.location.url.startswith("http")
                for name, info in sorted(part.location.files().items())
                # A group's other arrays, such as tomorrow's samples, may change freely.
                if not name or name.startswith(f"{part.name}/" if part.name else "")
            )
        )

    def _check_size(self) -> None:
        for part in self.parts:
            if (width := math.prod(part.array.shape[1:])) != self.width:
                first = self.parts[0].where
                raise InputError(f"{part.where} has {width} columns but {first} has {self.width}")
        name = f"the {self.role} set"
        if not 0 < self.width <= MOST_COLUMNS:
            hint = ". Is it transposed? Rows must be samples" if self.width > self.count else ""
            raise InputError(f"{name} has {self.width} columns; 1 to {MOST_COLUMNS} work{hint}")
        if self.count > MOST_ROWS:
            raise InputError(f"{name} has {self.count} rows; the limit is {MOST_ROWS}")
        if self.chunk_bytes > 2 * MOST_CHUNK_BYTES:
            raise InputError(f"{name} has chunks over the limit of {MOST_CHUNK_BYTES >> 30} GiB")


def check_column_order(parts: list[Part]) -> None:
    first, ours = parts[0], parts[0].array.columns
    for part in parts[1:]:
        if part.array.columns != ours and sorted(part.array.columns) == sorted(ours):
            raise InputError(f"{part.where} has the columns of {first.where}, but in another order")


def read_note(array: Array, where: str) -> np.ndarray:
    with damage_explained(where):
        return np.asarray(array.read(slice(None)))


def _part(where: str, location: Location | None, contents: Contents, name: str | None) -> Part:
    name = contents.embeddings(where) if name is None else name
    array = contents.named(name, where)
    if not array.is_numeric:
        raise InputError(f"{where} holds {array.dtype}, not real numbers")
    if not array.shape or sum(size != 1 for size in array.shape[1:]) > 1:
        raise InputError(
            f"{where} has shape {array.shape}; embeddings need two dimensions, (samples, features)"
        )
    return Part(where, location, contents, name, array)

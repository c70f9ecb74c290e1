"""A result store's record and arrays. What the arrays mean is declared in `result.variables`."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from dask_renyi.errors import InputError
from dask_renyi.runtime.location import Location
from dask_renyi.version import __version__

FORMAT = "dask-renyi"
FORMAT_VERSION = 1
ROOT = "zarr.json"
_GROUPS = {"neighbors", "real", "generated", "frontier", "curves", "comparison"}
Record = dict[str, Any]


@contextmanager
def damage_explained(what: object) -> Iterator[None]:
    """Codecs raise many kinds of error, none of which names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"cannot read {what}: {type(error).__name__}: {error}") from error


def zarr_store(location: Location, read_only: bool) -> Any:
    if location.is_local:
        return zarr.storage.LocalStore(location.url, read_only=read_only)
    return zarr.storage.FsspecStore.from_url(location.url, location.options, read_only=read_only)


def chunk_keys(array: zarr.Array) -> Iterator[tuple[tuple[int, ...], str]]:
    """The grid position and the file of every chunk, or shard, that a complete array has."""
    sizes = array.shards or array.chunks
    for place in np.ndindex(*(-(-n // size) for n, size in zip(array.shape, sizes, strict=True))):
        yield place, array.metadata.encode_chunk_key(place)


@dataclass(frozen=True)
class Store:
    location: Location

    def record(self) -> Record | None:
        """None unless this is one of our stores."""
        with damage_explained(self.location):
            try:
                record = json.loads((self.location / ROOT).read())["attributes"]
            except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
                return None
        if record.get("format") != FORMAT:
            return None
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{self.location} needs dask-renyi {record['written_by']} or later")
        return record

    def write_record(self, record: Record) -> None:
        """One atomic write. A finished store also lists its arrays, which readers then trust."""
        stamp = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__}
        root = {"zarr_format": 3, "node_type": "group", "attributes": record | stamp}
        if record["finished"]:
            root["consolidated_metadata"] = {
                "kind": "inline",
                "must_understand": False,
                "metadata": dict(self._nodes(self.groups())),
            }
        (self.location / ROOT).write(json.dumps(root, allow_nan=False).encode())

    def _nodes(self, paths: list[str]) -> Iterator[tuple[str, Any]]:
        for path in paths:
            node = json.loads((self.location / path / ROOT).read())
            yield path, node
            if node["node_type"] == "group":
                names = sorted((self.location / path).names())
                yield from self._nodes([f"{path}/{name}" for name in names if "." not in name])

    def groups(self) -> list[str]:
        """Only ours: anything else in the folder is the user's."""
        return sorted(self.location.names() & _GROUPS)

    def create(
        self,
        path: str,
        sizes: dict[str, int],
        dtype: Any,
        chunk_rows: int,
        description: str,
    ) -> None:
        """Make an array, and its groups, unless an interrupted run already has."""
        if (self.location / path / ROOT).exists():
            return
        shape = tuple(sizes.values())
        with warnings.catch_warnings(action="ignore", category=zarr.errors.ZarrUserWarning):
            zarr.create_array(
                zarr_store(self.location, read_only=False),
                name=path,
                shape=shape,
                chunks=tuple(max(1, size) for size in (chunk_rows, *shape[1:])),
                dtype=dtype,
                compressors=[BloscCodec(cname="lz4", shuffle="shuffle"), Crc32cCodec()],
                dimension_names=list(sizes),
                attributes={"description": description},
            )

    def _array(self, path: str, read_only: bool) -> zarr.Array:
        store = zarr_store(self.location / path, read_only)
        array = zarr.open_array(store, mode="r" if read_only else "r+", zarr_format=3)
        # Otherwise a chunk of zeros is not written, and looks the same as one that was lost.
        return array.with_config({"write_empty_chunks": True})

    def write(self, path: str, start: int, values: np.ndarray) -> None:
        """The caller must own every chunk that it touches."""
        self._array(path, read_only=False)[start : start + len(values)] = values

    def read(self, path: str, rows: slice = slice(None)) -> np.ndarray:
        with damage_explained(self.location / path):
            return np.asarray(self._array(path, read_only=True)[rows])

    def missing(self, path: str) -> list[int]:
        """The row chunks of an array that are not in storage."""
        present = (self.location / path).files()
        keys = chunk_keys(self._array(path, read_only=True))
        return [place[0] for place, key in keys if key not in present]

    def finished_record(self) -> Record:
        """The record of a store that is ours, finished and whole."""
        record, where = self.record(), self.location
        if record is None:
            cause = "is not a dask-renyi result" if where.exists() else "does not exist"
            raise InputError(f"{where} {cause}")
        if not record["finished"]:
            raise InputError(f"{where} is unfinished; run the command that made it to resume")
        present = where.files()
        with damage_explained(where):
            root = zarr.open_group(zarr_store(where, read_only=True), mode="r")
            arrays = [node for _, node in root.members(None) if isinstance(node, zarr.Array)]
        for array in arrays:
            for key in (ROOT, *(key for _, key in chunk_keys(array))):
                if f"{array.path}/{key}" not in present:
                    raise InputError(
                        f"{where} is damaged: {array.path}/{key} is lost. Make it again with "
                        "overwrite=True (--overwrite)"
                    )
        return record

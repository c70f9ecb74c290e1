"""Zarr 2 and 3: an array or a group, in a folder or a zip file."""

import math
import warnings
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np
import zarr
from zarr.abc.store import RangeByteRequest, SuffixByteRequest
from zarr.codecs import ShardingCodec
from zarr.core.sync import collect_aiterator, sync

from dask_renyi.errors import InputError
from dask_renyi.runtime.formats.contents import Array, Contents
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.store import chunk_keys, zarr_store

MARKERS = ("zarr.json", ".zarray", ".zgroup")
_PACKING = ("scale_factor", "add_offset")


def open_folder(location: Location) -> Contents:
    return contents(zarr.open(zarr_store(location, read_only=True), mode="r"), str(location))


def open_zip(location: Location) -> Contents:
    if not location.is_local:
        raise InputError(f"{location}: a zipped Zarr must be a local file; download or unzip it")
    store = sync(zarr.storage.ZipStore.open(location.url, mode="r"))
    # Zipping a folder by hand puts everything under the folder's name.
    marked = [key for key in collect_aiterator(store.list()) if key.endswith(MARKERS)]
    root = min(marked, key=lambda key: key.count("/"), default="").rpartition("/")[0]
    return contents(zarr.open(store, mode="r", path=root), str(location))


def contents(node: zarr.Array | zarr.Group, where: str) -> Contents:
    if isinstance(node, zarr.Array):
        return Contents({"": _array(node, where)})
    with warnings.catch_warnings(action="ignore"):  # Of stray files, which we do not need.
        members = {n: a for n, a in sorted(node.members(None)) if isinstance(a, zarr.Array)}
    # xarray keeps a dimension's coordinate in an array of the same name.
    firsts = {_dimensions(array)[0] for array in members.values() if array.ndim > 1}
    index = next(iter(firsts & members.keys())) if len(firsts & members.keys()) == 1 else None
    return Contents({n: _array(a, f"{where}#{n}") for n, a in members.items()}, index=index)


def _dimensions(array: zarr.Array) -> Any:
    named = getattr(array.metadata, "dimension_names", None)
    return named or array.attrs.get("_ARRAY_DIMENSIONS") or [None]


def _array(array: zarr.Array, where: str) -> Array:
    read: Callable[[slice], Any] = array.__getitem__
    dtype = array.dtype
    if any(name in array.attrs for name in _PACKING):
        read, dtype = partial(_unpacked, array), np.dtype("f8")
    chunk_bytes = 2 * math.prod(array.chunks) * dtype.itemsize  # Compressed, and decoded.
    check = partial(_check_chunks, array, where)
    return Array(array.shape, dtype, read, (*array.chunks, 1)[0], chunk_bytes, check)


def _unpacked(array: zarr.Array, rows: slice) -> np.ndarray:
    """Integers that xarray packed, with its mark for a missing value."""
    stored, attributes = np.asarray(array[rows]), dict[str, Any](array.attrs)
    values = stored * attributes.get("scale_factor", 1.0) + attributes.get("add_offset", 0.0)
    missing = attributes.get(
        "_FillValue", array.fill_value if array.metadata.zarr_format == 2 else None
    )
    return np.where(stored == missing, np.nan, values)


def _check_chunks(array: zarr.Array, where: str) -> None:
    """Zarr reads a lost chunk as the fill value, with no error."""
    present = _stored_keys(array)
    for place, key in chunk_keys(array):
        corner = np.multiply(place, array.shards or array.chunks)
        if key not in present:
            lost = [corner]
        else:
            lost = _unwritten_in_shard(array, key, corner) if array.shards else []
        if lost:
            raise InputError(
                f"{where} lacks data in the chunk {key}, from row {lost[0][0]}: it was lost or "
                f"never written. If those values really are all {array.fill_value}, save the "
                "array with config={'write_empty_chunks': True}"
            )


def _unwritten_in_shard(array: zarr.Array, key: str, corner: np.ndarray) -> list[np.ndarray]:
    """From the shard's index, in which an offset of all ones marks an absent chunk."""
    codec = next(c for c in array.metadata.codecs if isinstance(c, ShardingCodec))  # type: ignore[union-attr]
    grid = np.floor_divide(array.shards or (), array.chunks)
    size = 16 * int(grid.prod())
    checksums = 4 * (len(codec.index_codecs) - 1)
    at_end = codec.to_dict()["configuration"]["index_location"] == "end"  # type: ignore[call-overload, index]
    part = SuffixByteRequest(size + checksums) if at_end else RangeByteRequest(0, size)
    index: Any = sync((array.store_path / key).get(byte_range=part))
    offsets = np.frombuffer(index.to_bytes()[:size], np.int64)[::2].reshape(grid)
    corners = corner + np.argwhere(offsets == -1) * array.chunks
    return list(corners[(corners < array.shape).all(1)])


def _stored_keys(array: zarr.Array) -> Collection[str]:
    prefix = f"{array.path}/" if array.path else ""
    if isinstance(array.store, zarr.storage.FsspecStore) and "http" in array.store.fs.protocol:
        keys = [key for _, key in chunk_keys(array)]  # A web server need not list its files.
        return {key for key in keys if sync(array.store.exists(prefix + key))}
    return {key.removeprefix(prefix) for key in collect_aiterator(array.store.list_prefix(prefix))}

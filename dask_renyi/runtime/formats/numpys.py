"""NumPy's .npy and .npz, in any byte order or layout. Pickled objects are never loaded."""

import math
import os
import shutil
import tempfile
import zipfile
from functools import cache, partial
from typing import IO

import numpy as np

from dask_renyi.runtime.formats.contents import Array, Contents
from dask_renyi.runtime.location import Location

Shape = tuple[int, ...]


def _header(file: IO[bytes]) -> tuple[Shape, bool, np.dtype]:
    npy = np.lib.format
    old = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)


def open_npy(location: Location) -> Contents:
    """Tasks are given the header, since parsing it is not safe on threads: see `packing`."""
    with location.fs.open(location.url, "rb") as file:
        shape, by_column, dtype = _header(file)
        start = file.tell()
        if dtype.hasobject or (by_column and not location.is_local):  # Rows are not runs of bytes.
            file.seek(0)
            return Contents({"": Array.of(_mapped_copy(file))}, reopens=False)
    if location.is_local:
        if (short := start + math.prod(shape) * dtype.itemsize - os.path.getsize(location.url)) > 0:
            raise ValueError(f"it is cut short by {short} bytes")
        read = partial(_mapped_rows, location, dtype, start, shape, by_column)
    else:
        read = partial(_fetched_rows, location, dtype, start, shape)
    return Contents({"": Array(shape, dtype, read, travels=True)})


def _mapped_rows(
    location: Location, dtype: np.dtype, start: int, shape: Shape, by_column: bool, rows: slice
) -> np.ndarray:
    return np.memmap(location.url, dtype, "r", start, shape, "F" if by_column else "C")[rows]


def _fetched_rows(
    location: Location, dtype: np.dtype, start: int, shape: Shape, rows: slice
) -> np.ndarray:
    first, last, _ = rows.indices(shape[0])
    begin, end = (start + row * math.prod(shape[1:]) * dtype.itemsize for row in (first, last))
    data = location.fs.cat_file(location.url, start=begin, end=end)
    return np.frombuffer(data, dtype).reshape(last - first, *shape[1:])


def _mapped_copy(stream: IO[bytes]) -> np.ndarray:
    """Spill a stream that cannot seek cheaply to a nameless file, which goes with its map."""
    shape, by_column, dtype = _header(stream)
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which are not safe to load")
    with tempfile.TemporaryFile() as file:
        shutil.copyfileobj(stream, file)
        file.flush()
        return np.memmap(file, dtype, "r", shape=shape, order="F" if by_column else "C")


def open_npz(location: Location) -> Contents:
    @cache
    def whole(member: str) -> np.ndarray:
        with location.fs.open(location.url) as file, zipfile.ZipFile(file).open(member) as stream:
            return _mapped_copy(stream)

    def read(member: str, rows: slice) -> np.ndarray:
        return whole(member)[rows]

    def check(member: str) -> None:
        whole(member)

    arrays = {}
    with location.fs.open(location.url) as file, zipfile.ZipFile(file) as archive:
        for member in archive.namelist():
            with archive.open(member) as stream:
                shape, _, dtype = _header(stream)
            if not dtype.hasobject:
                array = Array(shape, dtype, partial(read, member), check=partial(check, member))
                arrays[member.removesuffix(".npy")] = array
    return Contents(arrays, reopens=False)

"""The bytes of arrays in scratch: a line of JSON that describes them, and then their values.

Never a pickle, as others may be able to write there. Nor NumPy's own format, whose header goes
through `ast`: before Python 3.11.8, that fails at random when two threads parse at once.
"""

import json
import math
import os
import zlib
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

Arrays = dict[str, np.ndarray]
_ALIGNMENT = 64  # Of the values after a header, so that a mapped array suits vector loads.


def _bytes_of(values: np.ndarray) -> memoryview:
    return values.reshape(-1).view(np.uint8).data


def _write_line(file: IO[bytes], header: Any) -> None:
    line = json.dumps(header).encode()
    file.write(line + b" " * (-(len(line) + 1) % _ALIGNMENT) + b"\n")


def write_rows(file: IO[bytes], rows: np.ndarray) -> None:
    """One array, with no checksum, since a reader may want only a few of its rows."""
    _write_line(file, [rows.dtype.str, rows.shape])
    file.write(_bytes_of(np.asarray(rows, order="C")))


def rows_in(data: np.ndarray) -> np.ndarray:
    """A view of the array in those bytes."""
    start = bytes(data[: 4 * _ALIGNMENT]).index(b"\n") + 1
    dtype, shape = json.loads(bytes(data[:start]))
    return data[start:].view(dtype).reshape(shape)


def write_arrays(file: IO[bytes], arrays: Mapping[str, Any]) -> None:
    plain = {name: np.asarray(values, order="C") for name, values in arrays.items()}
    listing = [[name, its.dtype.str, its.shape] for name, its in plain.items()]
    sums = [_checksum(entry, its) for entry, its in zip(listing, plain.values(), strict=True)]
    _write_line(file, [listing, sums])
    for values in plain.values():
        file.write(_bytes_of(values))


def read_arrays(file: Any, starting: tuple[str, ...] = ("",)) -> Arrays:
    """All arrays, or those whose names start in one of these ways."""
    arrays = {}
    for entry, checksum in zip(*json.loads(file.readline()), strict=True):
        name, dtype, shape = entry
        if not name.startswith(starting):
            file.seek(math.prod(shape) * np.dtype(dtype).itemsize, os.SEEK_CUR)
            continue
        values = arrays[name] = np.empty(shape, dtype)
        if file.readinto(_bytes_of(values)) < values.nbytes or _checksum(entry, values) != checksum:
            raise ValueError(f"'{name}' does not match its checksum")
    return arrays


def _checksum(entry: list[Any], values: np.ndarray) -> int:
    return zlib.crc32(_bytes_of(values), zlib.crc32(json.dumps(entry).encode()))

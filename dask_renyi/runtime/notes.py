"""What users know about their rows: ids, labels, image paths, texts and groups."""

import hashlib
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from dask_renyi.errors import InputError
from dask_renyi.hashing import digest
from dask_renyi.runtime.formats import delimited
from dask_renyi.runtime.formats.files import open_file, resolve, suffix
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.source import Source, read_note
from dask_renyi.runtime.store import damage_explained
from dask_renyi.settings import GENERATED, SIDES

Notes = dict[str, np.ndarray]


def gather(sources: Mapping[str, Source], given: Mapping[str, Any]) -> dict[str, Notes]:
    """Each side's notes by kind. Those given replace those found beside the embeddings."""
    notes = {side: sources[side].notes() for side in SIDES}
    for kind, value in given.items():
        for side, values in _by_side(kind, value).items():
            if isinstance(values, str | os.PathLike):
                values = _from_files(values, kind)
            values, count = np.asarray(values), sources[side].count
            if values.shape != (count,):
                raise InputError(
                    f"{kind}s of shape {values.shape} were given for the {count} rows of the "
                    f"{side} set; give one for each row"
                )
            notes[side][kind] = values
    notes = {side: {kind: plain(its) for kind, its in notes[side].items()} for side in SIDES}
    for side in SIDES:
        groups = notes[side].get("group", np.zeros(0))
        if groups.dtype.kind == "T" and (groups == "").any():
            raise InputError(f"row {np.argmax(groups == '')} of the {side} set has no group")
    return notes


def _by_side(kind: str, value: Any) -> dict[str, Any]:
    if isinstance(value, tuple | list) and len(value) == len(SIDES):
        value = dict(zip(SIDES, value, strict=True))
    elif not isinstance(value, Mapping):
        value = {GENERATED: value}
    if unknown := set(value) - set(SIDES):
        raise InputError(f"{kind}s are given for 'real' and 'generated', not {sorted(unknown)}")
    return {side: values for side, values in value.items() if values is not None}


def _from_files(address: str | os.PathLike[str], kind: str) -> np.ndarray:
    locations, name = resolve(address)
    return np.concatenate([_from_file(location, name, kind) for location in locations])


def _from_file(location: Location, name: str | None, kind: str) -> np.ndarray:
    if name is None and suffix(location.name) == ".txt":
        with damage_explained(location), delimited.text(location) as file:
            return np.array([line.rstrip("\r\n") for line in file], object)
    contents = open_file(location)
    flat = [name for name, array in contents.arrays.items() if len(array.shape) == 1]
    name = name or (contents.notes() | {n: n for n in flat if n == kind}).get(kind)
    if name is None and len(flat) != 1:
        raise InputError(f"name the {kind}s' column, as in '{location}#NAME': one of {flat[:12]}")
    return read_note(contents.named(name or flat[0], str(location)), str(location))


def plain(values: np.ndarray) -> np.ndarray:
    """Whole numbers as int64, and all else as text, so that 7 is 7 however it was saved."""
    import pandas as pd

    if values.dtype.kind in "iu" and np.can_cast(values.dtype, np.int64):
        return values.astype(np.int64)
    missing = pd.isna(values)
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8")
    if values.dtype.kind == "f":  # One missing label turns a column of whole numbers to floats.
        filled = np.where(missing, 0, values)
        if (np.abs(filled) < 2**53).all() and not (filled % 1).any():
            values = filled.astype(np.int64)
    text = np.where(missing, "", values.astype(np.dtypes.StringDType()))
    try:
        numbers = text.astype(np.int64)
    except (ValueError, OverflowError):
        return text
    return numbers if (numbers.astype(text.dtype) == text).all() else text  # 007 stays 007.


def codes(values: np.ndarray) -> np.ndarray:
    """A non-negative int64 for each value: the same in any set and any run."""
    hashes = (hashlib.blake2b(str(x).encode(), digest_size=8).digest() for x in values.tolist())
    return (np.frombuffer(b"".join(hashes), "<u8") >> np.uint64(1)).astype(np.int64)


def fingerprint(values: np.ndarray) -> str:
    return f"{digest(codes(values).astype(np.uint64), 0):016x}"

"""A result's rows as CSV or Parquet."""

import os
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

from dask_renyi.errors import InputError
from dask_renyi.result import selection
from dask_renyi.result.stored import Stored
from dask_renyi.runtime.formats.contents import library
from dask_renyi.runtime.formats.files import suffix
from dask_renyi.runtime.location import Location

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = r"^(?=[\t\r\n]|\s*[=+\-@＝＋－＠])"


def target(path: str | os.PathLike[str], *suffixes: str) -> Location:
    """Insisting on the extension keeps a slip of the arguments from overwriting an input."""
    location = Location.parse(path)
    if suffix(location.name) not in suffixes:
        raise InputError(f"{location} must end in {' or '.join(suffixes)}")
    return location


def _write_csv(frames: Iterator["pd.DataFrame"], file: IO[bytes]) -> None:
    for number, frame in enumerate(frames):
        for name in frame.select_dtypes("string"):
            # A leading apostrophe tells a spreadsheet that what follows is text.
            frame[name] = frame[name].astype(object).str.replace(_FORMULA, "'", regex=True)
        file.write(frame.to_csv(index=False, header=number == 0, lineterminator="\r\n").encode())


def _write_parquet(frames: Iterator["pd.DataFrame"], file: IO[bytes]) -> None:
    arrow, parquet = library("pyarrow", "formats"), library("pyarrow.parquet", "formats")
    tables = (arrow.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        writer.write(first)
        for table in tables:
            writer.write(table)


def write_table(stored: Stored, select: str, path: str | os.PathLike[str]) -> int:
    writers = {".csv": _write_csv, ".parquet": _write_parquet}
    location, count = target(path, *writers), int(selection.mask(stored, select).sum())
    if any(
        f"{address}#".startswith(f"{location}#") for address in stored.record["addresses"].values()
    ):
        raise InputError(f"{location} is an input of this evaluation; choose another place")
    with location.writing() as file:
        writers[suffix(location.name)](selection.frames(stored, select), file)
    return count

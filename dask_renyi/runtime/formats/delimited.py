"""CSV, TSV and text files, as spreadsheets and scripts save them."""

import csv
import io
import math
import os
import re
import tempfile
from itertools import islice
from typing import IO, Any

from dask_renyi.errors import InputError
from dask_renyi.runtime.formats.columns import DESCRIPTIVE, arrow, arrow_contents
from dask_renyi.runtime.formats.contents import Contents
from dask_renyi.runtime.location import Location

_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*(e[-+]?\d+)?|[.,]\d+(e[-+]?\d+)?|nan|inf)\s*", re.I)
# Also numbers that we do not read, as 1,234.5: a column of them is an error, and not text to skip.
_NUMBER_LIKE = re.compile(r"[-+−($€£\s]*\d[\d.,'’_\s]*(e[-+]?\d+)?[-%)\s]*", re.I)
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average)[:\s]*", re.I)
_LINES_INSPECTED = 200
_CELLS_AT_ONCE = 4_000_000


def text(location: Location) -> IO[str]:
    return io.TextIOWrapper(location.fs.open(location.url, "rb"), "utf-8-sig", newline="")


def _separator(lines: list[str]) -> str:
    """The one that splits the most lines alike. A comma comes late, as it may mark decimals."""
    for separator in "\t;|,":
        widths = [len(row) for row in csv.reader(lines, delimiter=separator)]
        if 2 * sum(width > 1 for width in widths) > len(widths):
            return separator
    spaced = all(_NUMBER.fullmatch(cell) for cell in lines[-1].split()[1:])
    return " " if spaced else ","


def _has_header(first: list[str], rest: list[list[str]]) -> bool:
    numeric = [
        j for j in range(len(first)) if all(_NUMBER.fullmatch(row[j]) for row in rest if row[j:])
    ]
    cells = [cell.strip() for cell in first]
    # pandas names columns 0, 1, 2, ... unless told otherwise.
    counted = [cells[j] for j in numeric] == [str(j) for j in range(len(numeric))]
    return (
        any(not _NUMBER.fullmatch(cells[j]) for j in numeric)
        or (counted and any("." in cell or "," in cell for row in rest for cell in row))
        or (counted and len(numeric) > 3)
        or any(cell.lower() in DESCRIPTIVE for cell in cells)
    )


def _layout(location: Location) -> dict[str, Any]:
    """pandas' options for this file, from its first lines."""
    with text(location) as file:
        numbered = list(enumerate(islice(file, _LINES_INSPECTED)))
    numbered = [(n, line) for n, line in numbered if line.strip(" \t\r\n,;")]
    if not numbered:
        raise InputError(f"{location} is empty")
    lines = [line.strip("\r\n") for _, line in numbered]
    separator = _separator(lines)
    split = csv.reader(lines, delimiter=separator)
    rows = [line.split() for line in lines] if separator == " " else list(split)
    start = 0
    while start < len(rows) - 1 and _is_title(rows[start], rows[-1]):
        start += 1
    first, rest = rows[start], rows[start + 1 :]
    header = _has_header(
        first, [row for row in rest if len(row) == len(first)] or [["0"] * len(first)]
    )
    if header and rest and len(rest[0]) == len(first) + 1:  # R leaves row names without a header.
        first = ["", *first]
    names = [cell.strip("# ") for cell in first] if header else map(str, range(len(first)))
    named = [name or f"Unnamed: {j}" for j, name in enumerate(names)]
    numbers = "".join(cell for row in rest for cell in row if _NUMBER.fullmatch(cell))
    return {
        "sep": r"\s+" if separator == " " else separator,
        "decimal": "," if "," in numbers and "." not in numbers else ".",
        "skiprows": numbered[start][0] + header,
        "names": named,
        "dtype": {name: str for name in named if name.lower() in DESCRIPTIVE},
    }


def _is_title(row: list[str], last: list[str]) -> bool:
    filled = [cell for cell in row if cell.strip()]
    lone = len(filled) == 1 < len(last) - 1 and not _NUMBER.fullmatch(filled[0])
    return lone or (row[0].startswith("#") and len(row) != len(last))


def open_delimited(location: Location) -> Contents:
    """Parse the text once, a part at a time, into a nameless Arrow file that is then mapped."""
    import pandas as pd

    pa, options = arrow(), _layout(location)
    rows = max(4 * _LINES_INSPECTED, _CELLS_AT_ONCE // len(options["names"]))
    count = 0
    blanks = {name: [""] for name in options["names"]}  # A label such as NA is not missing.
    with tempfile.TemporaryDirectory() as folder, text(location) as file:
        path, schema, writer = os.path.join(folder, "table"), pa.schema({}), None
        for part in pd.read_csv(
            file,
            **options,
            header=None,
            index_col=False,
            chunksize=rows,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=blanks,
            low_memory=False,
        ):
            part = part.dropna(how="all")
            count += len(part)
            if writer is None:
                kinds = {name: _kind(part[name], name in options["dtype"]) for name in part}
                schema = pa.schema({name: kind for name, kind in kinds.items() if kind})
                writer = pa.ipc.new_file(path, schema)
            writer.write(pa.table({f.name: _cast(location, part[f.name], f.type) for f in schema}))
        if writer is None or not count:
            raise InputError(f"{location} has a header but no rows")
        writer.close()
        table = pa.ipc.open_file(pa.memory_map(path)).read_all()
    if _ends_in_summary(table):
        raise InputError(
            f"{location}: its last row looks like a total or an average, not a sample. Remove it"
        )
    return arrow_contents(table)


def _ends_in_summary(table: Any) -> bool:
    """Whether the last row alone is named like one, or adds up the rows above it."""
    adds_up = []
    for column in table.columns:
        last, above = column[-1].as_py(), column[:-1]
        if isinstance(last, str):
            if _SUMMARY.fullmatch(last) and last not in above.to_numpy():
                return True
        elif last and len(above) > 9:
            adds_up.append(math.isclose(last, above.to_numpy().sum(), rel_tol=0.01))
    return sum(adds_up) > max(2, len(adds_up) / 2)


def _kind(column: Any, is_note: bool) -> Any:
    """None for the empty column that a trailing separator makes."""
    if column.isna().all() and re.fullmatch(r"\d+|Unnamed: \d+", column.name):
        return None
    numbers = (
        column.dtype.kind in "fiu"
        or column.dropna().astype(str).map(_NUMBER_LIKE.fullmatch).notna().mean() > 0.5
    )
    # Whole numbers so far may be followed by fractions.
    return arrow().float64() if numbers and not is_note else arrow().string()


def _cast(location: Location, column: Any, kind: Any) -> Any:
    if kind == arrow().string():
        return arrow().array(column.fillna("").astype(str), kind)
    if column.dtype.kind not in "fiu":
        wrong = column[~column.astype(str).str.fullmatch(_NUMBER) & column.notna()]
        if len(wrong):
            raise InputError(
                f"{location}: row {wrong.index[0]} holds {wrong.iloc[0]!r} in column "
                f"{column.name!r}, which is not a plain number"
            )
    return arrow().array(column.to_numpy(float), kind)

"""Tables, whose embeddings are one column of lists or many columns of numbers."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dask_renyi.runtime.formats.contents import NOTE_NAMES, Array, Contents, library
from dask_renyi.runtime.location import Location

# Names that pandas, polars, R and spreadsheets give to a column of row numbers.
_INDEX = re.compile(r"|#|index|idx|row|sample|level_0|unnamed: \d+|__index_level_\d+__", re.I)
DESCRIPTIVE = {"group", *(name for names in NOTE_NAMES.values() for name in names)}
_ROWS_INSPECTED = 2048

Read = Callable[[list[str], slice], Any]  # Some columns and rows, as an Arrow table.


def arrow() -> Any:
    return library("pyarrow", "formats")


def _is_list(kind: Any) -> bool:
    return hasattr(getattr(kind, "storage_type", kind), "list_size") or any(
        test(kind) for test in (arrow().types.is_list, arrow().types.is_large_list)
    )


def _values(column: Any) -> np.ndarray:
    """A column as NumPy, with a further dimension for each level of lists."""
    column, shape = column.combine_chunks(), [len(column)]
    while _is_list(column.type):
        column = getattr(column, "storage", column)
        lengths = library("pyarrow.compute", "formats").list_value_length(column)
        if len(distinct := lengths.unique().to_pylist()) > 1 or None in distinct:
            raise ValueError(f"its rows' lists differ in length, or are missing: {distinct[:5]}")
        shape.append(distinct[0] if distinct else 0)
        column = column.flatten()
    return column.to_numpy(zero_copy_only=False).reshape(shape)


def _column(read: Read, name: str, rows: slice) -> np.ndarray:
    return _values(read([name], rows)[name])


def _matrix(read: Read, names: list[str], rows: slice) -> np.ndarray:
    return np.stack([_values(column) for column in read(names, rows).columns], axis=1)


def _suspects(head: dict[str, np.ndarray]) -> list[str]:
    """Numeric columns that may number or label the rows, and not measure them."""
    whole = {name: bool((values == np.round(values)).all()) for name, values in head.items()}
    edges = list(dict.fromkeys([*head][:1] + [*head][-1:]))
    counting = [n for n in edges if whole[n] and len(head[n]) > 9 and (np.diff(head[n]) > 0).all()]
    # Features are a family, such as e0, e1, ...: whole numbers under another name are not of it.
    stems = {name: re.sub(r"\d+", "", name) for name in head}
    families = {stems[name] for name in head if not whole[name]}
    strangers = [n for n in head if families and whole[n] and stems[n] not in families]
    unnamed = not any(stems.values()) and sum(whole.values()) <= 2 < len(head) - 2
    odd = [n for n in edges if unnamed and whole[n] and np.ptp(head[n]) > 0]
    return list(dict.fromkeys(counting + strangers + odd))


def table_contents(
    read: Read, names: list[str], count: int, chunk: tuple[int, int] = (1, 0), reopens: bool = True
) -> Contents:
    def array(head: np.ndarray, reader: Callable[[slice], np.ndarray]) -> Array:
        return Array((count, *head.shape[1:]), head.dtype, reader, *chunk)

    head, table = {}, read(names, slice(min(count, _ROWS_INSPECTED)))
    for name in names:
        kind = table[name].type
        while _is_list(kind):
            kind = getattr(kind, "storage_type", kind).value_type
        numbers = arrow().types.is_floating(kind)
        # Lists of token numbers or of words may be ragged, and are of no use to us.
        if numbers or not _is_list(table[name].type):
            head[name] = _values(table[name])
        elif arrow().types.is_integer(kind):
            try:
                head[name] = _values(table[name])
            except ValueError:
                continue
    arrays = {name: array(head[name], partial(_column, read, name)) for name in head}
    indexes = [name for name in head if _INDEX.fullmatch(name.strip())]
    contents = Contents(arrays, reopens, index=next(iter(indexes), None))
    flat = [name for name in head if arrays[name].is_numeric and head[name].ndim == 1]

    def matrix(chosen: list[str]) -> Array:
        rows = np.stack([head[name][:1] for name in chosen], axis=1)
        return replace(array(rows, partial(_matrix, read, chosen)), columns=tuple(chosen))

    def column_range(selector: str) -> Array | None:
        first, colon, last = selector.partition(":")
        if colon and flat and {first, last} <= {"", *flat}:
            return matrix(flat[flat.index(first or flat[0]) : flat.index(last or flat[-1]) + 1])
        return None

    contents.derive = column_range
    features = [n for n in flat if n not in indexes and n.strip().lower() not in DESCRIPTIVE]
    if features and all(values.ndim == 1 for values in head.values()):
        arrays[""] = matrix(features)
        if suspects := _suspects({name: head[name] for name in features}):
            rest = [name for name in features if name not in suspects] or features
            contents.refusal = (
                f"column {', '.join(map(repr, suspects[:5]))} may be an index or a label and not a "
                f"feature. Name the features' range after the path, as in '#{rest[0]}:{rest[-1]}'"
            )
    return contents


def arrow_contents(table: Any, reopens: bool = False) -> Contents:
    def read(names: list[str], rows: slice) -> Any:
        return table.select(names)[rows]

    return table_contents(read, table.column_names, table.num_rows, reopens=reopens)


def open_arrow(location: Location) -> Contents:
    pa = arrow()
    file = pa.memory_map(location.url) if location.is_local else pa.BufferReader(location.read())
    # Hugging Face's datasets writes the stream form under the same extension.
    opener = pa.ipc.open_file if file.read_at(6, 0) == b"ARROW1" else pa.ipc.open_stream
    return arrow_contents(opener(file).read_all())


def open_parquet(location: Location) -> Contents:
    parquet = library("pyarrow.parquet", "formats")

    def opened() -> Any:
        # Buffered, so that a huge row group is streamed and not loaded whole.
        return parquet.ParquetFile(
            location.url, filesystem=location.fs, buffer_size=2**16, pre_buffer=False
        )

    with opened() as file:
        schema = file.schema_arrow
        sizes = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
    starts = np.cumsum([0, *sizes])

    def read(names: list[str], rows: slice) -> Any:
        first, last, _ = rows.indices(int(starts[-1]))
        groups = np.flatnonzero((starts[:-1] < last) & (starts[1:] > first)).tolist()
        at, batches = int(starts[groups[0]]) if groups else 0, []
        with opened() as file:
            for batch in file.iter_batches(4096, groups, names, use_threads=False):
                if at + len(batch) > first:
                    batches.append(batch[max(0, first - at) : last - at])
                if (at := at + len(batch)) >= last:
                    break
        return arrow().Table.from_batches(batches) if batches else schema.empty_table()

    return table_contents(read, schema.names, int(starts[-1]), (max(sizes, default=1), 0))

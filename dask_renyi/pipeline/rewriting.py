"""Streaming a set, or some of its rows, into a new Zarr array."""

import uuid
import warnings
from collections.abc import Iterator

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from dask_renyi.errors import InputError
from dask_renyi.pipeline import staging
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.notes import Notes
from dask_renyi.runtime.source import Source
from dask_renyi.runtime.staged import Staged
from dask_renyi.runtime.store import Record, zarr_store
from dask_renyi.runtime.task import full_disk_explained

_TASK_BYTES = 2**30


def _checked_blocks(
    source: Source, layout: Staged, expected: Record | None
) -> Iterator[np.ndarray]:
    findings = []
    for span in staging.spans(source, layout, _TASK_BYTES + source.chunk_bytes):
        rows = layout.rows_of(span)
        values = np.require(source.reader(rows.start, rows.stop)(), layout.dtype, ["C", "W", "E"])
        findings.append(staging.inspect(values, rows.start, source.role, cosine=False))
        if findings[-1].problem:
            raise InputError(findings[-1].problem)
        yield values
    source.check_unchanged()
    if expected and staging.fingerprint(findings) != expected["fingerprint"]:
        raise InputError("these embeddings are not the ones that were evaluated")


def rewrite(
    source: Source,
    out: Location,
    notes: Notes,
    kept: np.ndarray | None = None,
    expected: Record | None = None,
) -> tuple[int, int]:
    """`out` appears only when it is whole."""
    out.require_plain()
    if out.exists():
        raise InputError(f"{out} exists already; choose another place")
    if expected and (source.count, source.width) != (expected["rows"], expected["columns"]):
        raise InputError("these embeddings have another shape than the ones that were evaluated")
    source.check_whole()
    partial = out.parent / f".{out.name}.{uuid.uuid4().hex}.partial"
    layout = Staged(source.role, source.count, source.width, source.dtype, partial)
    shape = (source.count if kept is None else int(kept.sum()), source.width)
    halves = all(part.array.dtype.str[1:] == "f2" for part in source.parts)

    def create(name: str | None, its_shape: tuple[int, ...], dtype: object) -> zarr.Array:
        with warnings.catch_warnings(action="ignore", category=zarr.errors.ZarrUserWarning):
            return zarr.create_array(
                zarr_store(partial, read_only=False),
                name=name,
                shape=its_shape,
                chunks=(layout.block_rows, *its_shape[1:]),
                dtype=dtype,  # type: ignore[arg-type]
                compressors=[ZstdCodec(level=1), Crc32cCodec()],
                dimension_names=("sample", "feature")[: len(its_shape)],
                config={"write_empty_chunks": True},
            )

    try:
        with full_disk_explained():
            array = create("embeddings" if notes else None, shape, "f2" if halves else source.dtype)
            read = written = 0
            for block in _checked_blocks(source, layout, expected):
                picked = block if kept is None else block[kept[read : read + len(block)]]
                array[written : written + len(picked)] = picked
                read, written = read + len(block), written + len(picked)
            for kind, values in notes.items():
                dtype = str if values.dtype.kind == "T" else values.dtype
                create(kind, shape[:1], dtype)[:] = values if kept is None else values[kept]
            partial.move(out)
    finally:
        partial.remove()
    return shape

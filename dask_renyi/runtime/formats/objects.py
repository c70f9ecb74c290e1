"""Embeddings that the caller holds in Python. Their libraries are named, never imported."""

from typing import Any

import numpy as np

from dask_renyi.errors import InputError
from dask_renyi.runtime.formats import columns, tensors, zarrs
from dask_renyi.runtime.formats.contents import Array, Contents


def is_from(value: object, package: str, kind: str) -> bool:
    return any(
        base.__name__ == kind and base.__module__.partition(".")[0] == package
        for base in type(value).__mro__
    )


def open_object(value: Any, where: str) -> Contents:
    if is_from(value, "xarray", "Dataset"):
        return _xarray(value, dict(value.data_vars))
    if is_from(value, "xarray", "DataArray"):
        return _xarray(value, {"": value})
    if is_from(value, "zarr", "Array") or is_from(value, "zarr", "Group"):
        return zarrs.contents(value, where)
    if is_from(value, "torch", "Tensor"):
        return Contents({"": tensors.tensor_array(value)})
    if is_from(value, "pandas", "Series"):
        value = value.to_frame(value.name or "values")
    if is_from(value, "pandas", "DataFrame"):
        named = value.rename(columns=str)
        contents = columns.arrow_contents(columns.arrow().Table.from_pandas(named))
        if value.index.name in contents.arrays:  # A named index is no feature either.
            return open_object(value.rename_axis(None), where)
        return contents
    if is_from(value, "pyarrow", "Table"):
        return columns.arrow_contents(value)
    if is_from(value, "datasets", "Column"):
        value = value.source.select_columns([value.column_name])
    if is_from(value, "datasets", "Dataset"):
        rows = value.with_format("arrow")
        return columns.table_contents(
            lambda names, part: rows[part].select(names), rows.column_names, len(rows)
        )
    return Contents({"": _array(value, where)})


def _array(value: Any, where: str) -> Array:
    if is_from(value, "dask", "Array"):
        known = value.compute_chunk_sizes() if np.isnan(value.shape).any() else value
        return Array(known.shape, known.dtype, lambda rows: known[rows].compute(), lazy=known)
    if np.ma.is_masked(value):
        raise InputError(
            f"{where} has masked values, from row {np.ma.getmask(value).nonzero()[0][0]}"
        )
    try:
        return Array.of(np.asarray(value))
    except (ValueError, TypeError) as error:
        raise InputError(f"{where} is not an array: {error}") from error


def _xarray(holder: Any, variables: dict[str, Any]) -> Contents:
    arrays = {}
    for name, variable in (dict(holder.coords) | variables).items():
        if name in variables or variable.ndim == 1:
            # Indexing the variable, not its data, keeps one that is backed by a file lazy.
            plain = Array.of(variable.variable)
            arrays[str(name)] = _array(variable.data, str(name)) if variable.chunks else plain
    firsts = {str(variable.dims[0]) for variable in variables.values() if variable.ndim}
    if "" in variables:  # Coordinates of the other dimensions describe no rows.
        mine = {str(n) for n, c in holder.coords.items() if set(map(str, c.dims)) == firsts}
        arrays = {name: array for name, array in arrays.items() if name in {"", *mine}}
    return Contents(arrays, index=next(iter(firsts & arrays.keys()), None))

"""Files of named tensors: safetensors, PyTorch and HDF5."""

import math
import pickle
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from dask_renyi.errors import InputError
from dask_renyi.runtime.formats.contents import Array, Contents, library
from dask_renyi.runtime.location import Location


def _local_path(location: Location) -> str:
    if not location.is_local:
        raise InputError(f"{location}: this format is read from local files only; download it")
    return location.url


def open_safetensors(location: Location) -> Contents:
    library("ml_dtypes", "formats")  # Teaches NumPy bfloat16.
    file = library("safetensors", "formats").safe_open(_local_path(location), framework="numpy")

    def read(name: str, rows: slice) -> np.ndarray:
        tensor = file.get_slice(name)
        values = tensor[slice(*rows.indices(tensor.get_shape()[0]))]
        return values.astype(np.float32) if tensor.get_dtype() == "BF16" else values

    arrays = {}
    for name in file.keys():  # noqa: SIM118  Not a dict.
        shape = tuple(file.get_slice(name).get_shape())
        if shape and all(shape):
            arrays[name] = Array(shape, read(name, slice(1)).dtype, partial(read, name))
    return Contents(arrays)


def tensor_array(tensor: Any) -> Array:
    def read(rows: slice) -> np.ndarray:
        part = tensor.detach()[rows].cpu()
        return (part.float() if part.is_floating_point() and part.itemsize < 4 else part).numpy()

    return Array(tuple(tensor.shape), read(slice(0)).dtype, read)


def open_torch(location: Location) -> Contents:
    torch = library("torch", "torch")
    try:
        loaded = torch.load(_local_path(location), "cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{location} holds more than tensors, and loading it could run code. "
            "Save a tensor or a dict of tensors"
        ) from None
    arrays = {}
    for name, value in (loaded if isinstance(loaded, Mapping) else {"": loaded}).items():
        if isinstance(value, torch.Tensor) and value.ndim:
            arrays[str(name)] = tensor_array(value)
        elif isinstance(value, list) and all(isinstance(item, str | int) for item in value):
            arrays[str(name)] = Array.of(np.array(value))
    return Contents(arrays, reopens=False)


def open_hdf5(location: Location) -> Contents:
    h5py = library("h5py", "formats")
    file = h5py.File(location.url if location.is_local else location.fs.open(location.url), "r")
    arrays = {}

    def visit(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.ndim:
            values = node.asstr("utf-8") if h5py.check_string_dtype(node.dtype) else node
            chunks = node.chunks or (1,)
            size = 2 * math.prod(chunks) * node.dtype.itemsize
            check = partial(_check_written, node, f"{location}#{name}")
            arrays[name] = Array(node.shape, node.dtype, values.__getitem__, chunks[0], size, check)

    file.visititems(visit)
    return Contents(arrays, keep=[file])


def _check_written(dataset: Any, where: str) -> None:
    """HDF5 reads a chunk that was never written as the fill value."""
    if dataset.chunks:
        grid = [-(-n // size) for n, size in zip(dataset.shape, dataset.chunks, strict=True)]
        if absent := math.prod(grid) - dataset.id.get_num_chunks():
            raise InputError(f"{where} has {absent} chunk(s) that were never written")

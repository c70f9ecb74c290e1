"""From an address to its files, and from each file to its reader."""

import os
import re
from collections.abc import Callable

from dask_renyi.errors import InputError
from dask_renyi.runtime.formats import columns, delimited, numpys, tensors, zarrs
from dask_renyi.runtime.formats.contents import Contents
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.store import damage_explained

READERS: dict[str, Callable[[Location], Contents]] = {
    ".npy": numpys.open_npy,
    ".npz": numpys.open_npz,
    ".zip": zarrs.open_zip,
    ".safetensors": tensors.open_safetensors,
    **dict.fromkeys((".pt", ".pth"), tensors.open_torch),
    **dict.fromkeys((".h5", ".hdf5"), tensors.open_hdf5),
    **dict.fromkeys((".parquet", ".pq"), columns.open_parquet),
    **dict.fromkeys((".arrow", ".feather"), columns.open_arrow),
    **dict.fromkeys((".csv", ".tsv", ".txt"), delimited.open_delimited),
}


def suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def _is_zarr(location: Location) -> bool:
    return any((location / marker).exists() for marker in zarrs.MARKERS)


def _natural(location: Location) -> list[int | str]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", location.url)]


def resolve(address: str | os.PathLike[str]) -> tuple[list[Location], str | None]:
    """The files that `path`, `folder` or `pattern*` means, in order, and the name after a #."""
    path, name = os.fspath(address), None
    if "#" in path and not os.path.exists(path):
        path, _, name = path.rpartition("#")
    location = Location.parse(path)
    with damage_explained(location):
        if _is_zarr(location) or location.fs.isfile(location.url):
            return [location], name
        if location.exists():
            return _shards(location), name
        matches = location.fs.glob(location.url) if re.search(r"[*?\[]", location.url) else []
    if not matches:
        raise InputError(f"{location} does not exist")
    found = [Location.parse(location.fs.unstrip_protocol(match)) for match in matches]
    return sorted(found, key=_natural), name


def _shards(folder: Location) -> list[Location]:
    known = {*READERS, ".zarr"}
    names = [name for name in folder.names() if name[0] not in "._" and suffix(name) in known]
    kinds = sorted({suffix(name) for name in names})
    if not kinds:
        raise InputError(f"{folder} is neither a Zarr store nor a folder of {', '.join(READERS)}")
    if len(kinds) > 1:
        raise InputError(
            f"{folder} mixes {' and '.join(kinds)} files; give a pattern, as in "
            f"'{folder}/*{kinds[0]}'"
        )
    return sorted((folder / name for name in names), key=_natural)


def require_shared(location: Location) -> None:
    with damage_explained(location):
        if not location.exists():  # The client found it, so this is a worker.
            raise InputError(f"a worker cannot find {location}; inputs must be on shared storage")


def open_file(location: Location) -> Contents:
    with damage_explained(location):
        if _is_zarr(location):
            return zarrs.open_folder(location)
        require_shared(location)
        if suffix(location.name) not in READERS:
            raise InputError(f"{location} is neither Zarr nor one of {', '.join(READERS)}")
        return READERS[suffix(location.name)](location)

"""A finished store, on disk or copied into memory, read as xarray datasets."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import zarr
from zarr.core.buffer import cpu
from zarr.core.sync import collect_aiterator, sync

from dask_renyi.runtime.location import Location
from dask_renyi.runtime.store import Record, Store, damage_explained, zarr_store

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Stored:
    record: Record
    backing: Any
    location: Location | None

    @classmethod
    def open(cls, location: Location) -> "Stored":
        return cls(Store(location).finished_record(), zarr_store(location, True), location)

    @classmethod
    def load(cls, location: Location) -> "Stored":
        """A copy, still compressed, that outlives the folder."""
        record = Store(location).finished_record()
        files = {name: cpu.Buffer.from_bytes((location / name).read()) for name in location.files()}
        return cls(record, zarr.storage.MemoryStore(files, read_only=True), None)  # type: ignore[arg-type]

    def dataset(self, group: str) -> "xr.Dataset":
        """Lazy: a variable is read when its values are asked for."""
        import xarray as xr

        return xr.open_zarr(self.backing, group=group, chunks=None, consolidated=True)

    @cached_property
    def arrays(self) -> dict[str, zarr.Array]:
        members = zarr.open_group(self.backing, mode="r").members(None)
        return {path: node for path, node in members if isinstance(node, zarr.Array)}

    def read(self, path: str, rows: Any = slice(None)) -> np.ndarray:
        with damage_explained(f"{self.location}/{path}"):
            return np.asarray(self.arrays[path].oindex[rows])

    def save(self, location: Location) -> None:
        """Write out a store that is held in memory."""
        for name in collect_aiterator(self.backing.list()):
            (location / name).write(sync(self.backing.get(name)).to_bytes())

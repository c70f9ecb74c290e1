"""What every reader returns, and the choice of the array that holds the embeddings."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dask_renyi.errors import InputError

# Names by which a file's other arrays or columns are known to describe its rows.
NOTE_NAMES = {
    "id": ("id", "ids", "sample_id", "uid", "key"),
    "label": ("label", "labels", "class", "classes", "target"),
    "image": ("image_path", "path", "paths", "file", "filename", "file_name"),
    "text": ("text", "texts", "caption"),
}


@dataclass
class Array:
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[slice], Any]
    chunk_rows: int = 1  # Reading one row decodes this many,
    chunk_bytes: int = 0  # and takes this much memory beyond the rows returned.
    check: Callable[[], None] | None = None  # Looks for lost or damaged parts, once.
    columns: tuple[str, ...] = ()  # Their names, if it is made of a table's columns.
    lazy: Any = None  # The Dask array, if it is one: its rows are made where they are needed.
    travels: bool = False  # `read` holds only an address, so workers need not open the file anew.

    @classmethod
    def of(cls, values: Any) -> "Array":
        return cls(tuple(values.shape), values.dtype, values.__getitem__)

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "fiub"


@dataclass
class Contents:
    arrays: dict[str, Array]
    # False where opening is costly, so the client reads the rows once and hands them on.
    reopens: bool = True
    index: str | None = None  # The array that the file itself says names the rows.
    refusal: str | None = None  # Why no array can be chosen without the user's word.
    derive: Callable[[str], Array | None] | None = None  # Arrays made to order: column ranges.
    keep: list[Any] = field(default_factory=list)  # Whatever must live as long as the arrays.

    def named(self, name: str, where: str) -> Array:
        if name not in self.arrays and self.derive and (derived := self.derive(name)):
            return derived
        if name not in self.arrays:
            raise InputError(f"{where} holds no '{name}'; it holds {self._listed(self.arrays)}")
        return self.arrays[name]

    def embeddings(self, where: str) -> str:
        """The name of the only array that can be the embeddings."""
        if self.refusal:
            raise InputError(f"{where}: {self.refusal}")
        numeric = [name for name, array in self.arrays.items() if array.is_numeric]
        wide = [name for name in numeric if len(self.arrays[name].shape) > 1]
        described = self.notes().values() if len(self.arrays) > 1 else ()
        candidates = wide or [name for name in numeric if name not in described]
        if len(candidates) == 1:
            return candidates[0]
        if not candidates:
            held = ", ".join(f"{n or 'an array'} of {a.dtype}" for n, a in self.arrays.items())
            raise InputError(f"{where} holds no numbers to use as embeddings: {held or 'empty'}")
        raise InputError(
            f"{where} holds several arrays: {self._listed(candidates)}. "
            f"Pick one, as in '{where}#{candidates[0]}'"
        )

    def notes(self, folder: str = "") -> dict[str, str]:
        """For each kind of note, the one-dimensional array in that folder that holds it."""
        flat = {
            name.rpartition("/")[2].lower(): name
            for name, array in self.arrays.items()
            if len(array.shape) == 1 and name.rpartition("/")[0] == folder
        }
        found = {} if self.index is None else {"id": self.index}
        for kind, names in NOTE_NAMES.items():
            if present := [flat[name] for name in names if name in flat]:
                found[kind] = present[0]
        return found

    def _listed(self, names: Any) -> str:
        shown = [f"{name} {self.arrays[name].shape}" for name in list(names)[:12] if name]
        return ", ".join(shown) + (", ..." if len(names) > 12 else "")


def library(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs {module}: install dask-renyi with its [{extra}] extra"
        ) from error

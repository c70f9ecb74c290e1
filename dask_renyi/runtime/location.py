"""A place on any fsspec file system, and the few things that tasks keep there."""

import io
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from glob import has_magic
from typing import IO, Any
from urllib.parse import urlsplit

import fsspec
import numpy as np
from fsspec.implementations.local import LocalFileSystem

from dask_renyi.errors import InputError, RunError
from dask_renyi.runtime import packing
from dask_renyi.runtime.packing import Arrays

_EXTRAS = {
    "http": "http",
    "https": "http",
    "s3": "s3",
    "s3a": "s3",
    "gs": "gcs",
    "gcs": "gcs",
    "az": "azure",
    "abfs": "azure",
}


@dataclass(frozen=True)
class Location:
    """Only the address travels to workers. They find credentials in their own environment."""

    url: str

    @classmethod
    def parse(cls, address: str | os.PathLike[str]) -> "Location":
        url = os.fspath(address)
        parts = urlsplit(url if "://" in url else "")
        if parts.password or parts.query or (parts.username and parts.scheme.startswith("http")):
            raise InputError(
                f"a {parts.scheme}:// address holds a password or a query string, which would "
                "reach logs and task graphs; put credentials in the environment instead"
            )
        try:
            fs, path = fsspec.url_to_fs(url)
        except ImportError as error:
            extra = _EXTRAS.get(parts.scheme)
            fix = f"install dask-renyi with its [{extra}] extra" if extra else error
            raise InputError(f"cannot use {url}: {fix}") from error
        except ValueError as error:
            raise InputError(f"cannot use {url}: {error}") from error
        # Workers may have another working directory.
        return cls(path if isinstance(fs, LocalFileSystem) else url.rstrip("/"))

    def __truediv__(self, name: object) -> "Location":
        return Location(f"{self.url}/{name}")

    def __str__(self) -> str:
        return self.url

    @property
    def fs(self) -> Any:
        return fsspec.url_to_fs(self.url, **self.options)[0]

    @property
    def options(self) -> dict[str, Any]:
        """Other processes write here too, so a remembered listing would be wrong."""
        return {} if self.is_local else {"use_listings_cache": False}

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.url.rpartition("/")[0] or "/")

    def exists(self) -> bool:
        return self.fs.exists(self.url)

    def names(self) -> set[str]:
        try:
            paths = self.fs.ls(self.url, detail=False)
        except (FileNotFoundError, NotADirectoryError):
            return set()
        return {path.rstrip("/").rpartition("/")[2] for path in paths}

    def files(self) -> dict[str, dict[str, Any]]:
        """Every file at or below here, by relative path, with what the listing says of it."""
        root = fsspec.url_to_fs(self.url)[1].rstrip("/")
        found = self.fs.find(self.url, detail=True)
        return {path.removeprefix(root).lstrip("/"): info for path, info in found.items()}

    def require_plain(self) -> None:
        """On an object store, such a name is read as a pattern, and its matches removed."""
        if not self.is_local and has_magic(self.url):
            raise InputError(f"cannot write to {self.url}: leave *, ? and [ out of its name")

    def remove(self) -> None:
        self.require_plain()
        with suppress(FileNotFoundError):
            self.fs.rm(self.url, recursive=True)

    def move(self, target: "Location") -> None:
        if self.is_local:
            self.fs.mv(self.url, target.url)
            return
        names = [name for name, info in self.files().items() if info["size"]]  # Not folders.
        self.fs.copy([(self / n).url for n in names], [(target / n).url for n in names])
        self.remove()

    def read(self) -> bytes:
        return self.fs.cat_file(self.url)

    @contextmanager
    def writing(self) -> Iterator[IO[bytes]]:
        """The file appears whole or not at all, so its presence proves that its task is done."""
        if not self.is_local:
            file = self.fs.open(self.url, "wb")
            try:
                yield file
            except BaseException:
                file.discard()
                file.closed = True  # Closing would upload what it holds.
                raise
            file.close()
            return
        os.makedirs(self.parent.url, exist_ok=True)
        partial = f"{self.url}.{uuid.uuid4().hex}.partial"
        try:
            with open(partial, "wb") as file:
                yield file
            os.replace(partial, self.url)
        finally:
            with suppress(FileNotFoundError):
                os.remove(partial)

    def write(self, data: bytes) -> None:
        with self.writing() as file:
            file.write(data)

    def save(self, arrays: Mapping[str, Any]) -> None:
        with self.writing() as file:
            packing.write_arrays(file, arrays)

    def load(self, starting: tuple[str, ...] = ("",)) -> Arrays:
        """All arrays, or those whose names start in one of these ways."""
        file = open(self.url, "rb") if self.is_local else io.BytesIO(self.read())  # noqa: SIM115
        with file, self._unpacking():
            return packing.read_arrays(file, starting)

    def save_rows(self, rows: np.ndarray) -> None:
        with self.writing() as file:
            packing.write_rows(file, rows)

    def load_rows(self) -> np.ndarray:
        """Mapped where possible, so that picking a few rows reads only those."""
        with self._unpacking():
            data = np.memmap(self.url, mode="c") if self.is_local else bytearray(self.read())
            return packing.rows_in(np.asarray(data))

    def save_parcels(self, parcels: Iterable[Arrays]) -> None:
        """One object holding a parcel for each reader, then their offsets and their count."""
        ends = [0]
        with self.writing() as file:
            for parcel in parcels:
                if parcel:
                    packing.write_arrays(file, parcel)
                ends.append(file.tell())
            file.write(np.array([*ends, len(ends)], "<i8").tobytes())

    def load_parcel(self, number: int) -> Arrays:
        with self.fs.open(self.url, "rb", cache_type="none") as file, self._unpacking():
            file.seek(-8, os.SEEK_END)
            count = int.from_bytes(file.read(8), "little")
            file.seek(8 * (number - count - 1), os.SEEK_END)
            start, stop = np.frombuffer(file.read(16), "<i8").tolist()
            if start == stop:
                return {}
            file.seek(start)
            return packing.read_arrays(io.BytesIO(file.read(stop - start)))

    @contextmanager
    def _unpacking(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError) as error:
            raise RunError(
                f"the scratch file {self} is damaged ({error}). Remove the dask-renyi-* folder "
                "that holds it, and run the same command again"
            ) from error

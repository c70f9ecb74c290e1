"""Claiming `out` for a run: what is resumed, refused or replaced, and what is cleaned up."""

import hashlib
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from dask_renyi.errors import InputError
from dask_renyi.runtime.lease import Lease
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.store import ROOT, Record, Store
from dask_renyi.version import __version__

WORK = ".work"
_BLANK: Record = {"finished": False, "identity": None}


def differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Name, in words, each entry in which two nested records differ."""
    found = []
    for name in sorted(old.keys() | new.keys()):
        before, now = old.get(name), new.get(name)
        if isinstance(before, dict) and isinstance(now, dict):
            found += [f"{name} {text}" for text in differences(before, now)]
        elif before != now:
            found.append(f"{name} was {before}, now {now}")
    return found


def short_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def check_target(out: Location, inputs: list[Location]) -> None:
    """Refuse an `out` that is anything but new, empty or one of our stores."""
    for place in inputs:
        if f"{place}/".startswith(f"{out}/") or f"{out}/".startswith(f"{place}/"):
            raise InputError(f"out ({out}) overlaps the input {place}; choose another place")
    if Store(out).record() is None:
        held = {name for name in out.names() if not name.startswith(f"{ROOT}.")}
        if held:
            raise InputError(
                f"{out} exists and is not a dask-renyi result, so it is never overwritten; "
                "choose another out"
            )


class Output:
    """`store` is where the run builds: `out` itself, or a place apart if it holds a result."""

    def __init__(self, out: Location, scratch: Location | None, lease: Lease) -> None:
        self.final = self.store = Store(out)
        self.work, self._lease = out / WORK, lease
        self.scratch = (scratch or self.work) / f"dask-renyi-{short_hash(out.url)}"
        self.found: Record = self.final.record() or _BLANK
        self.identity: Record | None = None

    def refuse_other(self, identity: Record, overwrite: bool) -> None:
        """Refuse as soon as any known part of the identity differs from the stored one."""
        stored = self.found["identity"]
        if stored is None or overwrite:
            return
        if changes := differences({name: stored.get(name) for name in identity}, identity):
            raise InputError(
                f"{self.final.location} holds a run with other inputs or settings "
                f"({'; '.join(changes)}). Choose another out, or pass overwrite=True (--overwrite)"
            )

    def begin(self, identity: Record) -> None:
        """Keep what an interrupted run of the same job has left, and clear anything else."""
        self.identity = identity
        if self.found["finished"]:
            self.store = Store(self.work / "next")
        left = self.store.record() or _BLANK
        if left["identity"] != identity or left["written_by"] != __version__:
            self._clear(self.store)
        self.store.write_record({"finished": False, "identity": identity})

    def finish(self, record: Record) -> None:
        self._lease.confirm()
        record = record | {"finished": True, "identity": self.identity}
        if self.store != self.final:
            built = self.store.groups()
            self._clear(self.final)
            for group in built:
                (self.store.location / group).move(self.final.location / group)
        self.final.write_record(record)

    @staticmethod
    def _clear(store: Store) -> None:
        store.write_record(_BLANK)  # First, so that a half-cleared store is never resumed.
        for group in store.groups():
            (store.location / group).remove()


@contextmanager
def claim(out: Location, scratch: Location | None) -> Iterator[Output]:
    """A run that stops before `begin` leaves `out` as it was. A later stop can be resumed."""
    for place in filter(None, (out, scratch)):
        place.require_plain()
    existed, ours = out.exists(), Store(out).record() is not None
    lease = Lease(out / ".lease", out)
    try:
        if not ours:
            Store(out).write_record(_BLANK)
        lease.acquire()
    except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise InputError(f"cannot write to {out}: {error}") from error
    output = Output(out, scratch, lease)
    resumable = output.work.exists() or output.scratch.exists()
    try:
        yield output
        resumable = False
    except BaseException:
        resumable = resumable or output.identity is not None
        raise
    finally:
        with suppress(OSError):  # Leftovers must not hide the result, or the error.
            if not resumable:
                output.scratch.remove()
                output.work.remove()
            lease.release()
            if not ours and output.identity is None:
                (out / ROOT if existed else out).remove()


def temporary(scratch: Location | None, local_folder: str) -> Location:
    """Where to build a result that the caller wants in memory."""
    return (scratch or Location.parse(local_folder)) / f"dask-renyi-{uuid.uuid4().hex}"

"""One writer at a time for a result store or a history, on any file system, with no cleanup."""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

import psutil

from dask_renyi.errors import InputError, RunError
from dask_renyi.runtime.location import Location

_BEAT_SECONDS = 2
_SILENT_BEATS = 5  # A holder that misses this many is taken for dead.


class _Taken(InputError):
    pass


def _process_space() -> list[object]:
    """Equal for two processes only if they number processes alike. Containers do not."""
    with suppress(OSError):
        return [socket.gethostname(), os.readlink("/proc/self/ns/pid")]
    return [socket.gethostname()]


def _lost_race(error: OSError) -> bool:
    """s3fs raises FileExistsError only where the server words its refusal as Amazon's does."""
    lost = ("(PreconditionFailed)", "(ConditionalRequestConflict)")
    return isinstance(error, FileExistsError) or any(code in str(error.__cause__) for code in lost)


class Lease:
    """A file that its holder keeps rewriting."""

    def __init__(self, file: Location, guarded: Location) -> None:
        self._file, self._guarded = file, guarded
        self._holder = {"run": uuid.uuid4().hex, "space": _process_space(), "pid": os.getpid()}
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def acquire(self) -> None:
        if (held := self._read()) is not None:
            self._await_silence(held)
            if self._read() == held:  # Or it was released, and may be another run's by now.
                self._file.remove()
        if self._file.is_local:
            os.makedirs(self._file.parent.url, exist_ok=True)
        try:
            with self._file.fs.open(self._file.url, "xb") as file:
                file.write(json.dumps(self._holder).encode())
        except OSError as error:
            if _lost_race(error):
                raise self._taken() from None
            raise
        self._heart.start()

    def confirm(self) -> None:
        if not self._is_ours():
            raise RunError(f"another run took over {self._guarded}, or it was removed")

    def release(self) -> None:
        self._released.set()
        self._heart.join()
        if self._is_ours():
            self._file.remove()

    def _taken(self) -> InputError:
        return _Taken(f"another run is writing {self._guarded}; wait for it, or change out")

    def _read(self) -> dict | None:
        try:
            return json.loads(self._file.read() or "{}")
        except FileNotFoundError:
            return None

    def _is_ours(self) -> bool:
        return (self._read() or {}).get("run") == self._holder["run"]

    def _await_silence(self, held: dict) -> None:
        if held.get("space") == self._holder["space"] and not psutil.pid_exists(held["pid"]):
            return
        for _ in range(4 * _SILENT_BEATS):  # Watching needs no agreement between clocks.
            time.sleep(_BEAT_SECONDS / 4)
            if (now := self._read()) is None:
                return
            if now != held:
                raise self._taken()

    def _beat(self) -> None:
        for beat in count():
            if self._released.wait(_BEAT_SECONDS):
                return
            with suppress(OSError):  # The run itself reports storage that fails.
                if not self._is_ours():
                    return
                self._file.write(json.dumps(self._holder | {"beat": beat}).encode())


@contextmanager
def in_turn(guarded: Location) -> Iterator[Lease]:
    """For a short write, where it is better to wait for another run than to be refused."""
    lease = Lease(guarded.parent / f".{guarded.name}.lease", guarded)
    while True:
        with suppress(_Taken):
            lease.acquire()
            break
    try:
        yield lease
    finally:
        lease.release()

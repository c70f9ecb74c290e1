"""What surrounds every task, wherever it runs."""

import errno
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from dask_renyi.errors import InputError, RunError
from dask_renyi.runtime.location import Location
from dask_renyi.version import __version__

_local = threading.local()


class _OneThreadEach:
    """Hold BLAS to one thread while any task runs. The limit is global, hence the count."""

    def __init__(self) -> None:
        self._lock, self._running = threading.Lock(), 0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._running:
                self._limit = _blas().limit(limits=1)
            self._running += 1
        try:
            yield
        finally:
            with self._lock:
                self._running -= 1
                if not self._running:
                    self._limit.restore_original_limits()


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be loaded to be found.

    return ThreadpoolController().select(user_api="blas")


one_thread = _OneThreadEach().held


@contextmanager
def full_disk_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise RunError(
            "the disk is full. Free some space, or pass scratch= (--scratch) a larger location, "
            "and run the same command to resume; --dry-run shows the space needed"
        ) from error


def run_here(stop: threading.Event, function: Callable[..., Any], arguments: tuple) -> Any:
    _local.stop = stop
    with one_thread():
        return function(*arguments)


def stop_if_cancelled() -> None:
    """Threads cannot be killed, so long tasks call this whenever they turn to new data."""
    if hasattr(_local, "stop") and _local.stop.is_set():
        raise CancelledError


def run_on_worker(
    version: str, tokens: tuple[Location, ...], function: Callable[..., Any], arguments: tuple
) -> Any:
    """Workers may join at any time, so each task makes sure of its own."""
    check_worker(version, tokens)
    with one_thread():
        return function(*arguments)


@cache
def check_worker(version: str, tokens: tuple[Location, ...]) -> None:
    if version != __version__:
        raise InputError(
            f"a worker has dask-renyi {__version__} but the client has {version}; "
            "install one version everywhere"
        )
    for token in tokens:
        try:
            token.read()
        except Exception as error:  # Each file system refuses in its own way.
            raise InputError(
                f"a worker cannot read {token.parent} ({type(error).__name__}). Pass out= and "
                "scratch= (--out, --scratch) a location that the client and all workers share, "
                "and give the workers its credentials in their environment"
            ) from error

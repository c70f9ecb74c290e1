"""What surrounds every task, wherever it runs."""

import errno
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from typing import Any

from dask_renyi.errors import InputError, RunError
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.tuning import one_thread, reusing_memory
from dask_renyi.version import __version__

_local = threading.local()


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
    with one_thread(), reusing_memory():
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

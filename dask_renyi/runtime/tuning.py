"""Settings of the whole process that hold while any of our tasks runs in it, and no longer."""

import ctypes
import os
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.
_DEFAULT_MMAP_THRESHOLD = 2**17


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be loaded to be found.

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """Dask has glibc return each freed array to the system, so the next is faulted in afresh."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_")
    if trim is None or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc, mmap = ctypes.CDLL(None), os.environ.get("MALLOC_MMAP_THRESHOLD_")
    libc.mallopt(_M_TRIM_THRESHOLD, 2**26)  # As far as glibc would go if left alone.
    libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
    try:
        yield
    finally:
        libc.mallopt(_M_TRIM_THRESHOLD, int(trim))
        libc.mallopt(_M_MMAP_THRESHOLD, int(mmap or _DEFAULT_MMAP_THRESHOLD))


class _Shared:
    """A setting that the first task to start makes, and the last to end undoes."""

    def __init__(self, setting: Callable[[], AbstractContextManager[object]]) -> None:
        self._setting, self._undo = setting, ExitStack()
        self._lock, self._running = threading.Lock(), 0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._running:
                self._undo.enter_context(self._setting())
            self._running += 1
        try:
            yield
        finally:
            with self._lock:
                self._running -= 1
                if not self._running:
                    self._undo.close()


one_thread = _Shared(lambda: _blas().limit(limits=1)).held
reusing_memory = _Shared(_reusing_memory).held

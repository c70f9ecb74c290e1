"""The one place that sets numba's options."""

from collections.abc import Callable
from typing import Any

import numba
import numba.extending

# Sums may be reordered so that they vectorize; infinities must keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a serial kernel. Dask supplies the parallelism."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No folder is writable, as on a read-only image.
        return numba.njit(**_OPTIONS)(function)


inlined: Any = numba.njit(inline="always", **_OPTIONS)
intrinsic: Any = numba.extending.intrinsic

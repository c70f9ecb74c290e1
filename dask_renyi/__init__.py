"""Precision, recall and per-sample audits of generative models, by Rényi divergence."""

import importlib
from typing import TYPE_CHECKING, Any

from dask_renyi.errors import InputError, RunError
from dask_renyi.version import __version__

if TYPE_CHECKING:
    from dask_renyi.api import (
        Comparison,
        Neighbors,
        Result,
        baseline_metrics,
        compare,
        convert,
        evaluate,
        neighbors,
        open_result,
        plan,
    )

__all__ = [
    "Comparison",
    "InputError",
    "Neighbors",
    "Result",
    "RunError",
    "__version__",
    "baseline_metrics",
    "compare",
    "convert",
    "evaluate",
    "neighbors",
    "open_result",
    "plan",
]


def __getattr__(name: str) -> Any:
    """The heavy libraries load on first use, so that --help answers at once."""
    if name in __all__:
        return getattr(importlib.import_module("dask_renyi.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

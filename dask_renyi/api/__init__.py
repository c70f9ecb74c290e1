"""The public functions. Import them from `dask_renyi`."""

from dask_renyi.api.results import Result, compare, open_result
from dask_renyi.api.runs import baseline_metrics, convert, evaluate, neighbors, plan
from dask_renyi.result.comparison import Comparison
from dask_renyi.result.objects import Neighbors

__all__ = [
    "Comparison",
    "Neighbors",
    "Result",
    "baseline_metrics",
    "compare",
    "convert",
    "evaluate",
    "neighbors",
    "open_result",
    "plan",
]

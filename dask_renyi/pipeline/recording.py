"""Writing what the client holds: small tables, single columns, and figures for JSON."""

from typing import Any

import numpy as np

from dask_renyi.pipeline.job import Job
from dask_renyi.result.variables import TABLES
from dask_renyi.runtime.packing import Arrays


def finite(value: Any) -> float | None:
    """JSON has no infinity."""
    return float(value) if np.isfinite(value) else None


def write_table(job: Job, group: str, arrays: Arrays) -> None:
    for name, values in arrays.items():
        dimensions, description = TABLES[group][name]
        sizes = dict(zip(dimensions, values.shape, strict=True))
        job.store.create(f"{group}/{name}", sizes, values.dtype, len(values), description)
        job.store.write(f"{group}/{name}", 0, values)


def write_column(job: Job, side: str, name: str, values: np.ndarray, description: str) -> None:
    dtype, path = str if values.dtype.kind == "T" else values.dtype, f"{side}/{name}"
    job.store.create(path, {"sample": len(values)}, dtype, job.sets[side].block_rows, description)
    job.store.write(path, 0, values)

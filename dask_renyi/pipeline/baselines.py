"""Stage 8: the published metrics that were asked for."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dask_renyi.pipeline.job import Job
from dask_renyi.pipeline.recording import finite, write_column, write_table
from dask_renyi.pipeline.table_passes import Passes
from dask_renyi.result.variables import BASELINE_COLUMNS
from dask_renyi.runtime.store import Record
from dask_renyi.runtime.workers import Workers
from dask_renyi.settings import GENERATED
from dask_renyi.stats.baselines import registry

Chosen = Mapping[str, Mapping[str, Any]]


def compute_baselines(job: Job, workers: Workers, chosen: Chosen) -> Record:
    units = {name: unit for name, unit in registry.declared().items() if name in chosen}
    wanted = [unit.balls(**chosen[name]) for name, unit in units.items() if unit.balls]
    data = Passes(job, workers, wanted)
    values: dict[str, float | None] = dict.fromkeys(units)
    details = {name: dict(chosen[name]) for name in units}
    for name, unit in units.items():
        try:
            outcome = unit.compute(data, **chosen[name])
        except (registry.Undefined, np.linalg.LinAlgError) as reason:
            details[name]["reason"] = str(reason)
            continue
        values[name] = finite(outcome.value)
        details[name] |= {key: finite(value) for key, value in outcome.details.items()}
        if values[name] is None:
            details[name]["reason"] = "it overflows on values of this size"
        write_table(job, "curves", outcome.curves)
        for column, its in outcome.generated.items():
            write_column(job, GENERATED, column, its, BASELINE_COLUMNS[column])
    return {"baselines": values, "baseline_details": details}

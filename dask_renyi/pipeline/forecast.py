"""The plan of a run, built by the code that would run it, without reading a row."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dask_renyi.pipeline import approximate, exact, staging, survey, table
from dask_renyi.pipeline.job import Job
from dask_renyi.pipeline.request import Request
from dask_renyi.pipeline.search import is_exact
from dask_renyi.pipeline.table import Pair
from dask_renyi.runtime import resources
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.store import Store
from dask_renyi.search import simd
from dask_renyi.search.probing import Probing
from dask_renyi.settings import SIDES

# One core's rough speeds, and what real embeddings have needed: see docs/benchmarks.md.
_PRODUCTS_PER_SECOND = {"avx512-vnni": 3e11, "avx-vnni": 1.5e11, "avx2": 1e11, "portable": 2e10}
_BYTES_PER_SECOND = 1e9
_ANALYSIS_SECONDS_PER_ROW = 3e-5
_FITTING_SECONDS = 4
_PROBES = 20
_ANALYSIS_PASSES = 5
_FEATURE_BYTES = 900  # For each row, in scratch.


def _stage(
    name: str, tasks: int, moved: float, scratch: float = 0, products: float = 0
) -> dict[str, Any]:
    seconds = moved / _BYTES_PER_SECOND + products / _PRODUCTS_PER_SECOND[simd.INSTRUCTIONS.name]
    figures = {"bytes_moved": int(moved), "scratch_bytes": int(scratch), "core_seconds": seconds}
    return {"stage": name, "tasks": tasks, **figures}


def _exact(job: Job, pairs: list[Pair], slots: int, task_bytes: int) -> dict[str, Any]:
    tasks, sets = exact.tasks(job, pairs, slots, task_bytes), job.sets
    moved = sum(sets[pair.targets].count * sets[pair.targets].row_bytes for pair, _, _ in tasks)
    products = sum(
        sets[p.queries].count * sets[p.targets].count * sets[p.targets].width for p in pairs
    )
    return _stage("exact search", len(tasks), moved, products=products)


def _approximate(
    job: Job, name: str, pairs: list[Pair], slots: float, task_bytes: int
) -> list[dict[str, Any]]:
    targets = job.sets[name]
    count, size = survey.cell_count(targets), targets.count * targets.row_bytes
    cell_rows = targets.count // count
    layout = approximate.Layout.fit(job, name, np.full(count, cell_rows), task_bytes, slots)
    rules = dict.fromkeys(pairs, Probing(1, _PROBES * 3 // 2, np.inf, _PROBES))
    stages = approximate.stages(layout, rules, cell_rows, slots)
    queries = sum(job.sets[pair.queries].count for pair in pairs)
    # Probed cells are neighbors, and neighbors tend to share a shard.
    visits = queries * min(layout.shard_count**0.5 + 1, layout.shard_count, _PROBES / 2)
    carried = (visits * targets.row_bytes + size) * layout.carries_rows + queries * 8 * _PROBES
    answers = visits * 8 * job.search.n_neighbors
    loads = len(stages.searching) / layout.shard_count * size
    assigned = queries * count * targets.width
    searched = queries * _PROBES * cell_rows * targets.width
    surveyed = targets.count * targets.width * (count + 2 * survey.TRIALS)
    surveyors = len(job.spans(name)) + survey.districts(targets) + 3
    routed, loaded = queries * targets.row_bytes + carried, loads + visits * targets.row_bytes
    return [
        _stage(f"survey {name}", surveyors, size, 0, surveyed),
        _stage(f"route to {name}", len(stages.routing), routed, carried, assigned),
        _stage(f"search {name}", len(stages.searching), loaded, answers, searched),
        _stage(f"merge {name}", len(stages.merging), answers),
    ]


def _stages(request: Request, slots: int, task_bytes: int) -> list[dict[str, Any]]:
    nowhere = Location("")
    job = Job(request.planned(nowhere), Store(nowhere), nowhere, request.search)
    sets: Mapping[str, Any] = job.sets
    size = sum(staged.count * staged.row_bytes for staged in sets.values())
    readers = sum(len(staging.spans(request.sources[n], sets[n], task_bytes)) for n in sets)
    stages = [_stage("read", readers, 2 * size, size)]
    pairs = table.pairs(sets)
    probed = [pair for pair in pairs if not is_exact(sets, pair, job.search.search)]
    names = sorted({pair.targets for pair in probed})
    for name in names:
        its = [pair for pair in probed if pair.targets == name]
        stages += _approximate(job, name, its, slots / len(names), task_bytes)
    if rest := [pair for pair in pairs if pair not in probed]:
        stages.append(_exact(job, rest, slots, task_bytes))
    rows, spans = sum(sets[side].count for side in SIDES), sum(len(job.spans(s)) for s in SIDES)
    moved = 2 * size + 4 * rows * _FEATURE_BYTES
    stages.append(_stage("score and audit", _ANALYSIS_PASSES * spans, moved, rows * _FEATURE_BYTES))
    stages[-1]["core_seconds"] += (
        rows * _ANALYSIS_SECONDS_PER_ROW * max(0.3, sets[SIDES[0]].width / 384)
    )
    return stages


def forecast(request: Request) -> dict[str, Any]:
    request.check()
    least, asked = request.least_task_bytes(), request.resources
    if asked.client is None and (asked.workers or asked.limit):
        slots, limit = resources.local_shape(asked, least)
        task_bytes = resources.task_bytes(limit, 1, least)
    else:
        with resources.start(asked, least) as workers:
            slots, task_bytes = workers.slots, workers.task_bytes
    stages = _stages(request, slots, task_bytes)
    return {
        "workers": slots,
        "worker_bytes_at_most": task_bytes + resources.PROCESS_BYTES,
        "least_memory_limit": resources.limit_for(least, 1),
        **{
            name: sum(s[name] for s in stages) for name in ("tasks", "bytes_moved", "scratch_bytes")
        },
        "seconds": _FITTING_SECONDS
        + sum(s["core_seconds"] / min(slots, s["tasks"]) for s in stages),
        "stages": stages,
    }

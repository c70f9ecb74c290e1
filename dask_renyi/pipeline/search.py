"""Stage 2: fill the neighbor table, by the cheapest way that each search allows."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from dask_renyi.errors import InputError
from dask_renyi.pipeline import approximate, exact, survey, table
from dask_renyi.pipeline.job import Job, combined, reduce
from dask_renyi.pipeline.table import Pair
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.packing import Arrays
from dask_renyi.runtime.staged import Staged
from dask_renyi.runtime.store import Store
from dask_renyi.runtime.workers import Task, Workers
from dask_renyi.search import nearest

EXACT = {"method": "exact", "recall": 1.0}
_MOST_EXACT_PAIRS = 100_000**2  # For `auto`, in each search.
_LEAST_APPROXIMATE_ROWS = 16_384  # With fewer on either side, the survey costs as much as exact.


def is_exact(sets: Mapping[str, Staged], pair: Pair, search: str) -> bool:
    """Decided by the two sets' sizes alone, never by the cluster."""
    queries, targets = sets[pair.queries].count, sets[pair.targets].count
    if search == "auto":
        few = min(queries, targets) < _LEAST_APPROXIMATE_ROWS
        return few or queries * targets <= _MOST_EXACT_PAIRS
    return search == "exact" or targets < 4096 or queries < 2 * survey.TRIALS


def _run_missing(
    job: Job, workers: Workers, label: str, tasks: Sequence[tuple[Pair, range, Task]]
) -> None:
    missing = {pair: table.missing_blocks(job, pair) for pair in {pair for pair, _, _ in tasks}}
    if todo := [task for pair, span, task in tasks if not missing[pair].isdisjoint(span)]:
        workers.run(label, todo)


def _run_unwritten(workers: Workers, label: str, tasks: list[tuple[Location, Task]]) -> None:
    listed = {folder: folder.names() for folder in {file.parent for file, _ in tasks}}
    workers.run(label, [task for file, task in tasks if file.name not in listed[file.parent]])


def _count_found(job: Job, pair: Pair, span: range) -> Arrays:
    """Judged by distance, so that a tie is no miss."""
    ids, staged = job.load(f"{pair.queries}/trials")["ids"], job.sets[pair.queries]
    truth = job.load(f"{pair.targets}/plan")[f"truth {pair}"]
    rows = staged.rows_of(span)
    here = (ids >= rows.start) & (ids < rows.stop)
    found = job.store.read(pair.path("distance"), rows)[ids[here] - rows.start] * staged.scale
    within = found <= np.sqrt(nearest.sq_distances_of(truth[here, -1:])) * (1 + 1e-6)
    return {f"{pair}": np.array([within.sum(), within.size])}


def _measure_recall(job: Job, workers: Workers, pairs: Collection[Pair]) -> dict[Pair, float]:
    counters = {
        f"recall/{pair}-{span.start}": (_count_found, job, pair, span)
        for pair in pairs
        for span in job.spans(pair.queries)
    }
    counts = combined(job, reduce(job, workers, "measuring recall", {"": counters})[""])
    return {pair: float(np.divide(*counts[f"{pair}"])) for pair in pairs}


def _approximate(job: Job, workers: Workers, pairs: list[Pair]) -> dict[Pair, dict[str, Any]]:
    """Run the searches that probing can speed up, and report on those."""
    survey.survey(job, workers, pairs)
    names = sorted({pair.targets for pair in pairs})
    outcomes = workers.run("planning", [(survey.outcome, job, name) for name in names])
    reports: dict[Pair, dict[str, Any]] = {}
    stages, layouts, slots = [], [], workers.slots / len(names)
    for name, (sizes, rules) in zip(names, outcomes, strict=True):
        for pair, rule in rules.items():
            reports[pair] = {"method": "approximate", "probes": rule.mean, "cells": len(sizes)}
        if any(table.missing_blocks(job, pair) for pair in rules):
            layouts.append(approximate.Layout.fit(job, name, sizes, workers.task_bytes, slots))
            stages.append(approximate.stages(layouts[-1], rules, sizes.mean(), slots))
    _run_unwritten(workers, "routing", [task for its in stages for task in its.routing])
    _run_unwritten(workers, "searching", [task for its in stages for task in its.searching])
    _run_missing(job, workers, "merging", [task for its in stages for task in its.merging])
    for layout in layouts:
        layout.folder.remove()
    recalls = _measure_recall(job, workers, reports)
    return {pair: report | {"recall": recalls[pair]} for pair, report in reports.items()}


def fill_table(
    job: Job, workers: Workers, reusable: Mapping[Pair, tuple[Store, dict[str, Any]]]
) -> dict[str, dict[str, Any]]:
    """Returns how each search was done, with its measured recall."""
    pairs = table.pairs(job.sets)
    for pair in pairs:
        table.create(job, pair)
    reports = {}
    for pair, (old, report) in reusable.items():
        spans = job.spans(pair.queries)
        copies = [(pair, span, (table.copy, job, old, pair, span)) for span in spans]
        try:
            _run_missing(job, workers, "reusing", copies)
            reports[pair] = report
        except InputError as damage:
            warnings.warn(f"searching afresh, as we {damage}", stacklevel=1)
    fresh = [pair for pair in pairs if pair not in reports]
    if probed := [pair for pair in fresh if not is_exact(job.sets, pair, job.search.search)]:
        reports |= _approximate(job, workers, probed)
    rest = [pair for pair in pairs if pair not in reports]
    searchers = exact.tasks(job, rest, workers.slots, workers.task_bytes)
    _run_missing(job, workers, "searching", searchers)
    return {str(pair): reports.get(pair, EXACT) for pair in pairs}

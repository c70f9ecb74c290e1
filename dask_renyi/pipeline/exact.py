"""Exact search: a task owns some queries and streams every target past them."""

from collections.abc import Iterable

import numpy as np

from dask_renyi.pipeline import memory, table
from dask_renyi.pipeline.job import Job
from dask_renyi.pipeline.table import Pair
from dask_renyi.runtime.workers import Task
from dask_renyi.search import nearest
from dask_renyi.search.resident import search_all
from dask_renyi.search.tiles import Points

_TASKS_PER_SLOT = 4
_MOST_PAIRS = 5e10  # About a minute's work, which is all that a lost worker costs.
_MOST_TARGETS = 100_000


def tasks(
    job: Job, pairs: Iterable[Pair], slots: int, task_bytes: int
) -> list[tuple[Pair, range, Task]]:
    """Longest first, so that the workers finish together."""
    sizes = {pair: (job.sets[pair.queries], job.sets[pair.targets]) for pair in pairs}
    work = sum(queries.count * targets.count for queries, targets in sizes.values())
    each = min(work / (_TASKS_PER_SLOT * slots), _MOST_PAIRS)
    planned = []
    for pair, (queries, targets) in sizes.items():
        fitting = 0.25 * task_bytes / memory.query_bytes(queries, job.search.n_neighbors)
        # Sorting the targets by cell copies them.
        held = min(
            0.6 * task_bytes / (memory.target_bytes(targets) + targets.row_bytes), _MOST_TARGETS
        )
        for span in queries.spans(min(each / targets.count, fitting)):
            rows = queries.rows_of(span)
            cost = (rows.stop - rows.start) * targets.count
            planned.append((cost, (pair, span, (search_span, job, pair, span, held))))
    return [task for _, task in sorted(planned, key=lambda item: -item[0])]


def nearest_in(job: Job, pair: Pair, queries: Points, spans: Iterable[range | int]) -> np.ndarray:
    keys, targets = nearest.empty(len(queries.ids), job.search.n_neighbors), job.sets[pair.targets]
    for span in spans:
        search_all(keys, queries, table.points(targets, span), table.most_copies(job, pair))
    return keys


def search_span(job: Job, pair: Pair, span: range, most_targets: float) -> None:
    queries = table.points(job.sets[pair.queries], span)
    parts = job.sets[pair.targets].spans(most_targets)
    table.write(job, pair, span, nearest_in(job, pair, queries, parts))

"""The passes over the rows that baselines ask for, on workers.

Only sums and vectors of a few bytes a row come back to the client.
"""

import uuid
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np

from dask_renyi.hashing import uniform
from dask_renyi.pipeline.job import Job
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.staged import Staged
from dask_renyi.runtime.workers import Workers
from dask_renyi.search import cells, nearest
from dask_renyi.search.resident import search_all
from dask_renyi.search.tiles import Points
from dask_renyi.settings import REAL
from dask_renyi.stats import gaussians
from dask_renyi.stats.baselines.registry import Ids, Undefined

_PART_ROWS = 4096


def _plain(staged: Staged, rows: np.ndarray) -> np.ndarray:
    return rows.astype(float) if staged.scale == 1 else rows / np.float64(staged.scale)


def _parts(staged: Staged, span: range) -> Iterable[np.ndarray]:
    for number in span:
        block = staged.block(number)
        yield from (
            _plain(staged, block[i : i + _PART_ROWS]) for i in range(0, len(block), _PART_ROWS)
        )


def _each_row(staged: Staged, span: range, function: Callable, arguments: tuple) -> np.ndarray:
    return np.concatenate([function(rows, *arguments) for rows in _parts(staged, span)])


def _total(
    staged: Staged,
    span: range,
    function: Callable,
    arguments: tuple,
    files: list[Location],
    combine: np.ufunc,
) -> np.ndarray:
    against = [file.load_rows() for file in files]
    return reduce(combine, (function(rows, *against, *arguments) for rows in _parts(staged, span)))


def _save_picked(staged: Staged, ids: np.ndarray, file: Location) -> None:
    file.save_rows(_plain(staged, staged.take(ids)))


def _on_rows(job: Job, function: Callable, picks: list[Ids], arguments: tuple) -> list[Any]:
    """Several picks share one reading of the blocks."""
    held = {}
    for name in picks[0]:
        rows = job.sets[name].take(np.concatenate([pick[name] for pick in picks]))
        held[name] = np.split(rows, np.cumsum([len(pick[name]) for pick in picks]))
    return [
        function(*(_plain(job.sets[name], held[name][i]) for name in held), *arguments)
        for i in range(len(picks))
    ]


def _middle(rows: np.ndarray) -> np.ndarray:
    return rows.mean(0)


def _moments(rows: np.ndarray, center: np.ndarray) -> np.ndarray:
    return gaussians.moments(rows - center)


def _nearest(queries: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keys, numbers = nearest.empty(len(queries), 1), np.arange(len(rows))
    asking = Points(
        np.ascontiguousarray(queries), np.arange(len(queries)), np.full(len(queries), -1)
    )
    search_all(keys, asking, Points(np.ascontiguousarray(rows), numbers, numbers), 1)
    return nearest.rows_of(keys[:, 0]), np.sqrt(nearest.sq_distances_of(keys[:, 0]))


class RowPasses:
    def __init__(self, job: Job, workers: Workers) -> None:
        self.width, self.seed = job.sets[REAL].width, job.search.seed
        self.kmeans: Callable[..., np.ndarray] = cells.train
        self.nearest: Callable[..., tuple[np.ndarray, np.ndarray]] = _nearest
        self._job, self._workers = job, workers
        self._known: dict[Any, Any] = {}

    def _once(self, key: Any, compute: Callable[[], Any]) -> Any:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def _run(self, tasks: Iterable[tuple]) -> list[Any]:
        return self._workers.run("computing baselines", tasks)

    def _file(self) -> Location:
        return self._job.scratch / f"baselines/{uuid.uuid4().hex}"

    def _few_spans(self, name: str) -> list[range]:
        """For tasks that each return a matrix."""
        return self._job.sets[name].spans(self.count(name) / min(4 * self._workers.slots, 64))

    def count(self, name: str) -> int:
        return self._job.sets[name].count

    def draw(self, name: str, count: int) -> np.ndarray:
        ids = np.arange(self.count(name))
        return (
            ids
            if count >= len(ids)
            else np.sort(np.argpartition(uniform(ids, self.seed), count)[:count])
        )

    def each_row(self, name: str, function: Callable, *arguments: Any) -> np.ndarray:
        staged, spans = self._job.sets[name], self._job.spans(name)
        return np.concatenate(self._run((_each_row, staged, s, function, arguments) for s in spans))

    def total(
        self,
        name: str,
        function: Callable,
        *arguments: Any,
        against: Ids | None = None,
        combine: np.ufunc = np.add,
    ) -> np.ndarray:
        if 40 * self.width**2 > self._workers.task_bytes:
            raise Undefined(f"{self.width} columns need more memory for each worker")
        sets, files = self._job.sets, {other: self._file() for other in against or {}}
        self._run(
            (_save_picked, sets[other], ids, files[other]) for other, ids in (against or {}).items()
        )
        spans = self._few_spans(name)
        tasks = (
            (_total, sets[name], s, function, arguments, [*files.values()], combine) for s in spans
        )
        return reduce(combine, self._run(tasks))

    def on_rows(self, function: Callable, picks: list[Ids], *arguments: Any) -> list[Any]:
        size = sum(len(ids) for ids in picks[0].values()) * self._job.sets[REAL].row_bytes
        step = int(
            np.clip(
                0.3 * self._workers.task_bytes / size, 1, max(1, len(picks) / self._workers.slots)
            )
        )
        tasks = (
            (_on_rows, self._job, function, picks[i : i + step], arguments)
            for i in range(0, len(picks), step)
        )
        return [value for values in self._run(tasks) for value in values]

    def moments(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        def compute() -> tuple[np.ndarray, np.ndarray]:
            (center,) = self.on_rows(_middle, [{name: np.arange(min(self.count(name), 256))}])
            mean, covariance = gaussians.fit(self.total(name, _moments, center))
            return center + mean, covariance

        return self._once(("moments", name), compute)

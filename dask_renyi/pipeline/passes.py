"""The passes over the data that baselines ask for: `stats.baselines.registry.Data`, on workers.

Only sums and vectors of a few bytes a row come back to the client.
"""

import uuid
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np

from dask_renyi.hashing import uniform
from dask_renyi.pipeline import balls
from dask_renyi.pipeline.job import Job
from dask_renyi.pipeline.table import Pair
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.staged import Staged
from dask_renyi.runtime.workers import Workers
from dask_renyi.search import cells, nearest
from dask_renyi.search.resident import search_all
from dask_renyi.search.tiles import Points
from dask_renyi.settings import GENERATED, OTHER, REAL
from dask_renyi.stats import gaussians
from dask_renyi.stats.baselines.registry import Balls, Ids, Undefined, corrected

_SAMPLE_PAIRS = 5_000_000_000  # For the rows that are tested exactly under approximate search.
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


def _picked(staged: Staged, ids: np.ndarray) -> np.ndarray:
    rows, order = np.empty((len(ids), staged.width), staged.dtype), np.argsort(ids)
    staged.pick(ids[order], rows, order)
    return rows


def _save_picked(staged: Staged, ids: np.ndarray, file: Location) -> None:
    file.save_rows(_plain(staged, _picked(staged, ids)))


def _on_rows(job: Job, function: Callable, picks: list[Ids], arguments: tuple) -> list[Any]:
    """Several picks share one reading of the blocks."""
    held = {}
    for name in picks[0]:
        rows = _picked(job.sets[name], np.concatenate([pick[name] for pick in picks]))
        held[name] = np.split(rows, np.cumsum([len(pick[name]) for pick in picks]))
    return [
        function(*(_plain(job.sets[name], held[name][i]) for name in held), *arguments)
        for i in range(len(picks))
    ]


def _from_table(
    job: Job, pair: Pair, span: range, field: str, function: Callable, arguments: tuple
) -> np.ndarray:
    return function(
        job.store.read(pair.path(field), job.sets[pair.queries].rows_of(span)), *arguments
    )


def _column(values: np.ndarray, place: int) -> np.ndarray:
    return values[:, place].copy()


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


class Passes:
    def __init__(self, job: Job, workers: Workers, wanted: Iterable[Balls]) -> None:
        self.width, self.seed = job.sets[REAL].width, job.search.seed
        self.kmeans: Callable[..., np.ndarray] = cells.train
        self.nearest: Callable[..., tuple[np.ndarray, np.ndarray]] = _nearest
        self._job, self._workers, self._wanted = job, workers, sorted(set(wanted))
        self._known: dict[Any, Any] = {}

    def _once(self, key: Any, compute: Callable[[], Any]) -> Any:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def _run(self, tasks: Iterable[tuple]) -> list[Any]:
        return self._workers.run("computing baselines", tasks)

    def _file(self) -> Location:
        return self._job.scratch / f"baselines/{uuid.uuid4().hex}"

    def count(self, name: str) -> int:
        return self._job.sets[name].count

    def draw(self, name: str, count: int) -> np.ndarray:
        ids = np.arange(self.count(name))
        return (
            ids
            if count >= len(ids)
            else np.sort(np.argpartition(uniform(ids, self.seed), count)[:count])
        )

    def _table(self, pair: Pair, field: str, function: Callable, *arguments: Any) -> np.ndarray:
        spans = self._job.spans(pair.queries)
        return np.concatenate(
            self._run((_from_table, self._job, pair, s, field, function, arguments) for s in spans)
        )

    def distance(self, queries: str, targets: str, rank: int) -> np.ndarray:
        pair = Pair(queries, targets)
        return self._once((pair, rank), lambda: self._table(pair, "distance", _column, rank - 1))

    def closest(self, queries: str, targets: str) -> np.ndarray:
        return self._table(Pair(queries, targets), "index", _column, 0)

    def from_table(
        self, queries: str, targets: str, function: Callable, *arguments: Any
    ) -> np.ndarray:
        return self._table(Pair(queries, targets), "distance", function, *arguments)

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
        # Few tasks, since each returns a matrix.
        spans = sets[name].spans(self.count(name) / min(4 * self._workers.slots, 64))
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

    def _radii(self, kind: Balls) -> np.ndarray:
        """In the kernel's units and precision, so that ties fall as they do in the table."""
        radii = self.distance(kind.centers, kind.centers, kind.k) * self._job.sets[REAL].scale
        radii = radii.astype(np.float32)
        if kind.clipped:
            radii = np.minimum(radii, np.median(radii))
        return np.nextafter(radii, np.float32(-1)) if kind.strict else radii

    def _tested(self, pair: Pair, radii: list[np.ndarray]) -> balls.Tested:
        tested = balls.Tested(self._job, pair, self._file())
        tested.radii.save_rows(np.stack(radii))
        return tested

    def _is_exact(self, pair: Pair) -> bool:
        return (self._job.searches or {})[str(pair)]["method"] == "exact"

    def _cheaply(self, function: Callable, tested: balls.Tested, *arguments: Any) -> list[Any]:
        return self._run(
            (function, tested, s, *arguments) for s in self._job.spans(tested.pair.queries)
        )

    def _exactly(self, function: Callable, tested: balls.Tested, ids: np.ndarray) -> np.ndarray:
        staged = self._job.sets[tested.pair.queries]
        if len(ids) == staged.count:
            spans = self._job.spans(staged.name)
        else:  # Each task streams all the centers, so a small sample is split no more than needed.
            spans = staged.spans(staged.count / self._workers.slots + staged.block_rows)
        parts = np.split(ids, np.searchsorted(ids, [staged.rows_of(s).start for s in spans[1:]]))
        tasks = [
            (function, tested, s, part) for s, part in zip(spans, parts, strict=True) if len(part)
        ]
        return np.concatenate(self._run(tasks))

    def balls_around(self, kind: Balls, /) -> tuple[float, float]:
        pair = Pair(OTHER[kind.centers], kind.centers)
        kinds = [its for its in self._wanted if its.centers == kind.centers]

        def compute() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            tested = self._tested(pair, [self._radii(its) for its in kinds])
            sampled = max(2000, _SAMPLE_PAIRS // self.count(pair.targets))
            ids = self.draw(
                pair.queries, self.count(pair.queries) if self._is_exact(pair) else sampled
            )
            cheap = np.concatenate(self._cheaply(balls.table_counts, tested))
            return cheap, ids, self._exactly(balls.exact_counts, tested, ids)

        cheap, ids, exact = self._once(("balls", pair), compute)
        cheap, exact = (np.minimum(x[:, kinds.index(kind)], kind.most) for x in (cheap, exact))
        return corrected(cheap, ids, exact)

    def own_balls_around(self, kind: Balls, /) -> float:
        tested = self._tested(Pair(kind.centers, kind.centers), [self._radii(kind)])
        totals = np.zeros(self.count(kind.centers), np.uint32)
        for rows, counts in self._cheaply(balls.members, tested, kind.k):
            totals[rows] += counts
        return float(np.minimum(totals, kind.most).mean())

    def ball_realism(self, k: int) -> np.ndarray:
        pair, radii = Pair(GENERATED, REAL), self._radii(Balls(REAL, k))
        tested = self._tested(pair, [np.where(radii <= np.median(radii), radii, np.float32(-1))])
        if self._is_exact(pair):
            return self._exactly(balls.exact_realism, tested, np.arange(self.count(GENERATED)))
        return np.concatenate(self._cheaply(balls.table_realism, tested))

"""What baselines ask of neighbors. With the passes over rows, it is `registry.Data`.

An approximate table errs one way: its distances are too long, and so its balls are too wide.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from dask_renyi.pipeline import balls, spot_checks, table
from dask_renyi.pipeline.job import Job
from dask_renyi.pipeline.row_passes import RowPasses
from dask_renyi.pipeline.table import Pair
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.workers import Workers
from dask_renyi.search.nearest import rows_of
from dask_renyi.settings import GENERATED, OTHER, REAL
from dask_renyi.stats.baselines.registry import Balls, Distance, corrected


def _from_table(
    job: Job, pair: Pair, span: range, field: str, function: Callable, arguments: tuple
) -> np.ndarray:
    return function(
        job.store.read(pair.path(field), job.sets[pair.queries].rows_of(span)), *arguments
    )


def _column(values: np.ndarray, place: int) -> np.ndarray:
    return values[:, place].copy()


class Passes(RowPasses):
    def __init__(self, job: Job, workers: Workers, wanted: Iterable[Balls]) -> None:
        super().__init__(job, workers)
        self._wanted = sorted(set(wanted))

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

    def _is_exact(self, pair: Pair) -> bool:
        return (self._job.searches or {})[str(pair)]["method"] == "exact"

    def _checked(self, name: str) -> np.ndarray:
        return self._once(("checked", name), lambda: self.draw(name, spot_checks.ROWS))

    def _check(self, pair: Pair, ids: np.ndarray, function: Callable, *arguments: Any) -> list[Any]:
        def save() -> Location:
            file = self._file()
            self._run([(spot_checks.save_points, self._job.sets[pair.queries], ids, file)])
            return file

        file = self._once(("points", pair.queries, ids.tobytes()), save)
        return self._run((function, file, s, *arguments) for s in self._few_spans(pair.targets))

    def _true_keys(self, pair: Pair, ids: np.ndarray) -> np.ndarray:
        parts = []
        for part in np.array_split(ids, 1 + len(ids) // self._job.sets[pair.queries].block_rows):
            found = self._check(pair, part, spot_checks.nearest_keys, self._job, pair)
            parts.append(np.sort(np.hstack(found))[:, : self._job.search.n_neighbors])
        return np.concatenate(parts)

    def _true_distances(self, pair: Pair, ids: np.ndarray) -> np.ndarray:
        """The ids may come in any order, and repeat."""
        ids, places = np.unique(ids, return_inverse=True)
        return table.distances_of(self._true_keys(pair, ids), self._job.sets[pair.queries])[places]

    def _checked_keys(self, pair: Pair) -> np.ndarray:
        ids = self._checked(pair.queries)
        return self._once(("true", pair), lambda: self._true_keys(pair, ids))

    def _checked_distance(self, queries: str, targets: str, rank: int) -> np.ndarray:
        pair, ids = Pair(queries, targets), self._checked(queries)
        if self._is_exact(pair):
            return self.distance(queries, targets, rank)[ids]
        return table.distances_of(self._checked_keys(pair), self._job.sets[queries])[:, rank - 1]

    def mean(self, name: str, function: Callable[[Distance], np.ndarray]) -> tuple[float, float]:
        cheap, exact = (
            function(partial(distance, name)).astype(float)
            for distance in (self.distance, self._checked_distance)
        )
        return corrected(cheap, self._checked(name), exact)

    def mean_by_closest(
        self, queries: str, targets: str, function: Callable
    ) -> tuple[float, float]:
        pair, own, ids = Pair(queries, targets), Pair(targets, targets), self._checked(queries)
        closest, radii = self.closest(queries, targets), self.distance(targets, targets, 1)
        cheap = function(self.distance(queries, targets, 1), radii[closest])
        true = closest[ids] if self._is_exact(pair) else rows_of(self._checked_keys(pair)[:, 0])
        its = radii[true] if self._is_exact(own) else self._true_distances(own, true)[:, 0]
        exact = function(self._checked_distance(queries, targets, 1), its)
        return corrected(cheap.astype(float), ids, exact.astype(float))

    def _in_kernel(self, distances: np.ndarray) -> np.ndarray:
        """In the kernel's units and precision, so that ties fall as they do in the table."""
        return (distances * self._job.sets[REAL].scale).astype(np.float32)

    def _median_radius(self, name: str, k: int) -> np.ndarray:
        radii = self._in_kernel(self.distance(name, name, k))
        true, median = self._in_kernel(self._checked_distance(name, name, k)), np.median(radii)
        missed = np.mean(true <= median) - np.mean(radii[self._checked(name)] <= median)
        return np.quantile(radii, max(0, 0.5 - float(missed)))

    def _radii(self, kind: Balls, distances: np.ndarray | None = None) -> np.ndarray:
        """From distances to the k-th neighbor, which by default are the table's."""
        if distances is None:
            distances = self.distance(kind.centers, kind.centers, kind.k)
        radii = self._in_kernel(distances)
        if kind.clipped:
            median = self._once(("median", kind), lambda: self._median_radius(kind.centers, kind.k))
            radii = np.minimum(radii, median)
        return np.nextafter(radii, np.float32(-1)) if kind.strict else radii

    def _tested(self, pair: Pair, radii: list[np.ndarray]) -> balls.Tested:
        tested = balls.Tested(self._job, pair, self._file())
        tested.radii.save_rows(np.stack(radii))
        return tested

    def _each_span(self, function: Callable, tested: balls.Tested, *arguments: Any) -> list[Any]:
        spans = self._job.spans(tested.pair.queries)
        return self._run((function, tested, span, *arguments) for span in spans)

    def _listed(self, kind: Balls, name: str, depth: int) -> np.ndarray:
        """For each row of a set, the balls that hold it among their centers' first neighbors."""
        tested = self._tested(Pair(kind.centers, name), [self._radii(kind)])
        totals = np.zeros(self.count(name), np.int32)
        for rows, counts in self._each_span(balls.members, tested, depth):
            totals[rows] += counts
        return totals

    def _all_counts(self, tested: balls.Tested, kinds: list[Balls]) -> np.ndarray:
        if self._is_exact(tested.pair):
            return np.concatenate(self._each_span(balls.exact_counts, tested))
        # A hub lies in more balls than it has neighbors, but those balls' centers list it.
        name, depth = tested.pair.queries, self._job.search.n_neighbors
        listed = np.stack([self._listed(kind, name, depth) for kind in kinds], axis=1)
        return np.maximum(listed, np.concatenate(self._each_span(balls.table_counts, tested)))

    def _checked_counts(self, tested: balls.Tested, kinds: list[Balls]) -> np.ndarray:
        """The balls that hold each checked row, less those that are only too wide."""
        ids, own = self._checked(tested.pair.queries), Pair(*[tested.pair.targets] * 2)
        found = self._check(tested.pair, ids, spot_checks.hits, tested)
        counts = np.sum([its for its, _ in found], axis=0, dtype=float)
        hits = spot_checks.Hits.thinned([its for _, its in found])
        if len(hits.asked) and not self._is_exact(own):
            true = self._true_distances(own, hits.centers)
            weights = counts[hits.asked, -1] / np.bincount(hits.asked)[hits.asked]
            for column, kind in enumerate(kinds):
                lost = hits.distance <= self._radii(kind)[hits.centers]
                lost &= hits.distance > self._radii(kind, true[:, kind.k - 1])
                counts[:, column] -= np.bincount(hits.asked, weights * lost, len(ids))
        return counts.clip(0)

    def balls_around(self, kind: Balls, /) -> tuple[float, float]:
        pair = Pair(OTHER[kind.centers], kind.centers)
        kinds = [its for its in self._wanted if its.centers == kind.centers]
        ids = self._checked(pair.queries)

        def compute() -> tuple[np.ndarray, np.ndarray]:
            tested = self._tested(pair, [self._radii(its) for its in kinds])
            cheap = self._all_counts(tested, kinds)
            if self._is_exact(pair) and self._is_exact(Pair(kind.centers, kind.centers)):
                return cheap, cheap[ids]
            return cheap, self._checked_counts(tested, kinds)

        counts = self._once(("balls", pair), compute)
        cheap, exact = (np.minimum(its[:, kinds.index(kind)], kind.most) for its in counts)
        return corrected(cheap, ids, exact)

    def own_balls_around(self, kind: Balls, /) -> float:
        return float(np.minimum(self._listed(kind, kind.centers, kind.k), kind.most).mean())

    def ball_realism(self, k: int) -> np.ndarray:
        pair, radii = Pair(GENERATED, REAL), self._radii(Balls(REAL, k))
        tested = self._tested(pair, [np.where(radii <= np.median(radii), radii, np.float32(-1))])
        realism = balls.exact_realism if self._is_exact(pair) else balls.table_realism
        return np.concatenate(self._each_span(realism, tested))

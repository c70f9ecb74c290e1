"""Stage 5: fit the score, the audit's tails and the frontier's scores on the sampled features."""

import numpy as np

from dask_renyi.hashing import uniform
from dask_renyi.pipeline import features
from dask_renyi.pipeline.job import Job, keep, prefixed, section
from dask_renyi.runtime.packing import Arrays
from dask_renyi.runtime.workers import Workers
from dask_renyi.settings import GENERATED, REAL
from dask_renyi.stats.audit import conformal, cues
from dask_renyi.stats.audit.conformal import Tails
from dask_renyi.stats.score.stack import Stack

KEPT = (1.0, 0.99, 0.98, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2)
_LEAST_KEPT_ROWS = 20
_FRONTIER_TASKS = 3


class Line:
    """A score, and the edges of its bins."""

    def __init__(self, arrays: Arrays) -> None:
        self.stack, self.edges = Stack(**section("stack", arrays)), arrays["edges"]
        self.most_surprise = float(arrays["most_surprise"])

    @staticmethod
    def fit(stack: Stack, rows: Arrays, kept: np.ndarray, most_surprise: float = np.inf) -> Arrays:
        used = kept & rows["is_fitted"]
        stack = stack.fitted(rows["terms"][used], rows["labels"][used], rows["folds"][used])
        fitted = prefixed("stack", stack._asdict()) | {"most_surprise": np.array(most_surprise)}
        return fitted | {"edges": np.unique(_score(stack, rows)[kept])}

    def score(self, rows: Arrays) -> np.ndarray:
        return _score(self.stack, rows)

    def bins(self, score: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, score)

    def tally(self, score: np.ndarray) -> np.ndarray:
        bins = self.bins(np.sort(score))  # Sorted, the searches stay in cache.
        return np.bincount(bins, minlength=len(self.edges) + 1).astype(np.int32)


def _inputs(rows: Arrays) -> np.ndarray:
    return np.column_stack([rows["sighted"], rows["blind"], rows["size"]])


def _with_terms(stack: Stack, rows: Arrays) -> Arrays:
    """What all scores share, so that the frontier's cost little more than one."""
    return rows | {"terms": stack.terms(_inputs(rows)), "ties": 1e-6 * uniform(rows["leaders"], 0)}


def _score(stack: Stack, rows: Arrays) -> np.ndarray:
    """Rounded, so that twins tie. Other ties are broken in a way that no label can show in."""
    return stack.score(rows["terms"], rows["folds"]).round(5) + rows["ties"]


class Judge:
    """Everything that turns a row's features into its scores."""

    def __init__(self, arrays: Arrays) -> None:
        self.line = Line(arrays)
        self.expectations = cues.Expectations(**section("expectations", arrays))
        self.tails = {side: Tails(**section(side, arrays)) for side in (REAL, GENERATED)}

    def judge(self, rows: Arrays) -> Arrays:
        """The rows, and more: `surprise` is at being real, and `absence` at being generated."""
        rows = _with_terms(self.line.stack, rows)
        score = self.line.score(rows)
        faults, lacks = self.expectations.cues(rows, score), cues.missed_cues(rows, score)
        each = self.tails[REAL].each(faults)
        return rows | {
            "score": score,
            "bins": self.line.bins(score),
            "surprise": conformal.surprise(each),
            "absence": conformal.surprise(self.tails[GENERATED].each(lacks)),
            "is_crowded": each[:, : cues.SCORE].argmax(1) == cues.CROWDING,
            f"{REAL}_junk": self.tails[REAL].is_junk(faults),
            f"{GENERATED}_junk": self.tails[GENERATED].is_junk(lacks),
        }


def _distinct(rows: Arrays, members: np.ndarray) -> np.ndarray:
    """Twins' leaders need not be in the sample, so a set of repeats may have none there."""
    distinct = members & rows["is_distinct"]
    return distinct if distinct.any() else members


def _fit_judge(job: Job) -> Arrays:
    rows = features.sample(job)
    stack = Stack.unfitted(_inputs(rows)[rows["is_fitted"]], rows["sighted"].shape[1])
    rows = _with_terms(stack, rows)
    fitted = Line.fit(stack, rows, np.ones(len(rows["labels"]), bool))
    score = Line(fitted).score(rows)
    real, generated = _distinct(rows, ~rows["labels"]), _distinct(rows, rows["labels"])
    expectations = cues.Expectations.fit({name: values[real] for name, values in rows.items()})
    faults, lacks = expectations.cues(rows, score)[real], cues.missed_cues(rows, score)[generated]
    real_tails = Tails.fit(faults, job.sets[REAL].count, [cues.DISTANCE, cues.OFF_SPACE])
    generated_tails = Tails.fit(lacks, job.sets[GENERATED].count, [cues.DISTANCE])
    return (
        fitted
        | prefixed("expectations", expectations._asdict())
        | prefixed(REAL, real_tails._asdict())
        | prefixed(GENERATED, generated_tails._asdict())
    )


def frontier_shares(job: Job) -> list[float]:
    return [s for s in KEPT if s == 1 or s * job.sets[GENERATED].count >= _LEAST_KEPT_ROWS]


def _fit_frontier(job: Job, shares: list[float]) -> Arrays:
    """A new score for each truncated set: the old one is blind to what truncation changes."""
    judge = Judge(job.load("models/judge"))
    rows = judge.judge(features.sample(job))
    surprise, generated = rows["surprise"], rows["labels"]
    fitted: Arrays = {}
    for share in shares:
        most = float(np.quantile(surprise[generated], share, method="inverted_cdf"))
        fitted |= prefixed(
            f"{share}", Line.fit(judge.line.stack, rows, ~generated | (surprise <= most), most)
        )
    return fitted


def frontier_lines(job: Job) -> dict[float, Line]:
    fitted: Arrays = {}
    for part in range(_FRONTIER_TASKS):
        fitted |= job.load(f"models/frontier-{part}")
    truncated = {share: Line(section(f"{share}", fitted)) for share in frontier_shares(job)[1:]}
    return {1.0: Line(job.load("models/judge"))} | truncated


def fit_judges(job: Job, workers: Workers) -> None:
    keep(job, workers, "fitting", {"models/judge": (_fit_judge, job)})
    shares = frontier_shares(job)[1:]
    tasks = {
        f"models/frontier-{part}": (_fit_frontier, job, shares[part::_FRONTIER_TASKS])
        for part in range(_FRONTIER_TASKS)
    }
    keep(job, workers, "fitting the frontier", tasks)

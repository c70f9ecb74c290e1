"""What every task is told, and the two habits that make stages resumable and bounded."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dask_renyi.runtime.location import Location
from dask_renyi.runtime.packing import Arrays
from dask_renyi.runtime.staged import Staged
from dask_renyi.runtime.store import Store
from dask_renyi.runtime.workers import Task, Workers
from dask_renyi.settings import SIDES, Search

_FAN_IN = 32
_MOST_SPANS = 512

Combine = Callable[[Arrays, Arrays], Arrays]


@dataclass(frozen=True)
class Job:
    sets: Mapping[str, Staged]
    store: Store
    scratch: Location  # Named after the run's identity, so nothing stale is ever found there.
    search: Search
    searches: Mapping[str, Mapping[str, Any]] | None = None  # How each was done, once it is.

    def load(self, name: str) -> Arrays:
        return (self.scratch / name).load()

    def block_file(self, kind: str, side: str, block: int) -> Location:
        return self.scratch / f"{kind}/{side}/{block}"

    def each_span(
        self, name: str, function: Callable[..., Any], *extra: Any
    ) -> dict[str, dict[str, Task]]:
        """A pass over both sides: for each, its tasks by the name of what they leave."""
        return {
            side: {
                f"{name}/{side}-{span.start}": (function, self, side, span, *extra)
                for span in self.spans(side)
            }
            for side in SIDES
        }

    def spans(self, side: str) -> list[range]:
        """The units of a pass. They follow the data alone, so sums always add in one order."""
        staged = self.sets[side]
        return staged.spans(max(min(staged.count / 3, 65_536), staged.count / _MOST_SPANS))


def _save(location: Location, function: Callable[..., Mapping[str, Any]], *arguments: Any) -> None:
    location.save(function(*arguments))


def keep(job: Job, workers: Workers, label: str, tasks: Mapping[str, Task]) -> None:
    """Save each task's arrays in scratch under its name, unless an earlier run already has."""
    folders = {name.rpartition("/")[0] for name in tasks}
    done = {f"{folder}/{name}" for folder in folders for name in (job.scratch / folder).names()}
    if todo := [(_save, job.scratch / n, *task) for n, task in tasks.items() if n not in done]:
        workers.run(label, todo)


def add(total: Arrays, part: Arrays) -> Arrays:
    """Sums add. A log_total is kept as a logarithm."""
    for name, values in part.items():
        join = np.logaddexp if name.endswith("log_total") else np.add
        total[name] = join(total[name], values) if name in total else values
    return total


def combined(job: Job, names: Iterable[str], combine: Combine = add) -> Arrays:
    total: Arrays = {}
    for name in names:
        total = combine(total, job.load(name)) if total else job.load(name)
    return total


def reduce(
    job: Job,
    workers: Workers,
    label: str,
    sums: Mapping[str, Mapping[str, Task]],
    combine: Combine = add,
) -> dict[str, list[str]]:
    """Run each sum's tasks, then combine their arrays on workers until one task can read them."""
    keep(
        job, workers, label, {name: task for tasks in sums.values() for name, task in tasks.items()}
    )
    names = {key: list(tasks) for key, tasks in sums.items()}
    for key in names:
        while len(parts := names[key]) > _FAN_IN:
            runs = [parts[start : start + _FAN_IN] for start in range(0, len(parts), _FAN_IN)]
            level = {f"{run[0]}+": (combined, job, run, combine) for run in runs}
            keep(job, workers, "adding up", level)
            names[key] = list(level)
    return names


def prefixed(prefix: str, arrays: Mapping[str, Any]) -> Arrays:
    return {f"{prefix}:{name}": values for name, values in arrays.items()}


def section(prefix: str, arrays: Arrays) -> Arrays:
    """The reverse of `prefixed`."""
    parts = ((name.partition(":"), values) for name, values in arrays.items())
    return {name: values for (head, _, name), values in parts if head == prefix}

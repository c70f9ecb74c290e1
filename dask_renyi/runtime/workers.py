"""Running a stage's tasks, on this process's threads or on a Dask cluster.

Tasks read their inputs from storage and write their outputs there, so a stage is just a map.
"""

import concurrent.futures
import queue
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from dask_renyi.errors import InputError, RunError
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.progress import Progress
from dask_renyi.runtime.task import check_worker, run_here, run_on_worker
from dask_renyi.version import __version__

if TYPE_CHECKING:
    from distributed import Client

Task = tuple[Any, ...]  # A function, then its arguments.


class Threads:
    """The local cores. The kernels release the GIL, and nothing has to start or listen."""

    def __init__(self, slots: int, task_bytes: int, progress: Progress) -> None:
        self.slots, self.task_bytes, self.progress = slots, task_bytes, progress
        self.dask_options: dict[str, Any] = {"scheduler": "threads", "num_workers": slots}

    def require_access(self, *folders: Location) -> None:
        """This process's threads see whatever it sees."""

    def run(self, label: str, tasks: Iterable[Task]) -> list[Any]:
        stop, pool = threading.Event(), concurrent.futures.ThreadPoolExecutor(self.slots)
        try:
            futures = [pool.submit(run_here, stop, task[0], task[1:]) for task in tasks]
            finished = concurrent.futures.as_completed(futures)
            for future in self.progress.follow(label, finished, len(futures)):
                future.result()
            return [future.result() for future in futures]
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


class Cluster:
    """A Dask cluster, whose workers may come and go."""

    def __init__(
        self, client: "Client", slots: int, task_bytes: int, progress: Progress, patience: float
    ) -> None:
        self.client, self.slots, self.task_bytes = client, slots, task_bytes
        self.progress, self._patience = progress, patience
        self.dask_options: dict[str, Any] = {"scheduler": client}
        self._tokens: tuple[Location, ...] = ()

    def require_access(self, *folders: Location) -> None:
        """Have every worker read a token that the client has just written."""
        self._tokens = tuple(folder / f"token-{uuid.uuid4().hex}" for folder in folders)
        for token in self._tokens:
            token.write(b"shared")
        try:
            self.client.run(check_worker, __version__, self._tokens)
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"a worker cannot load dask-renyi {__version__} ({error}); "
                "install the same version on the scheduler and all workers"
            ) from error
        except OSError:  # A worker died just now. Each task checks its own worker anyway.
            pass

    def run(self, label: str, tasks: Iterable[Task]) -> list[Any]:
        from distributed import KilledWorker

        name = f"{label.replace(' ', '_')}-{uuid.uuid4().hex}"  # A reused key gets an old result.
        jobs = [_Job(task, self._tokens) for task in tasks]
        keys = [f"{name}-{number}" for number in range(len(jobs))]
        futures = self.client.map(_Job.__call__, jobs, key=keys) if jobs else []
        results = {}
        try:
            finished = watch(self.client, futures, self._patience)
            for future, result in self.progress.follow(label, finished, len(futures)):
                results[future.key] = result
                future.release()  # Or Dask would run the task again if its worker died.
            return [results[key] for key in keys]
        except KilledWorker as error:
            raise RunError(
                f"workers kept dying while {label}, which most often means too little memory. "
                "Raise the limit and run the same command to resume"
            ) from error
        finally:
            if len(results) < len(futures) and self.client.status == "running":
                self.client.cancel([future for future in futures if future.key not in results])


class _Job:
    """Opaque to Dask, which would otherwise search the arguments for tasks of its own."""

    def __init__(self, task: Task, tokens: tuple[Location, ...]) -> None:
        self._arguments: tuple[str, tuple[Location, ...], Callable[..., Any], tuple]
        self._arguments = (__version__, tokens, task[0], task[1:])

    def __call__(self) -> Any:
        return run_on_worker(*self._arguments)


def watch(client: "Client", futures: list[Any], patience: float) -> Iterator[tuple[Any, Any]]:
    """Yield futures and results as they finish. Dask alone would wait forever for a worker."""
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    left, staffed = len(futures), time.monotonic()
    while left:
        future = None
        try:
            future = finished.get(timeout=1)
            yield future, future.result(timeout=5)
            left, staffed = left - 1, time.monotonic()
        except (queue.Empty, TimeoutError):
            if future is not None:  # Its result went with its worker, and is being made again.
                if future.status == "error":
                    raise
                finished.put(future)
            if client.nthreads():
                staffed = time.monotonic()
            elif time.monotonic() - staffed > patience:
                raise InputError(
                    f"the cluster has had no workers for {patience:g} s. Start some, or wait "
                    "longer with timeout= (--timeout); the same command resumes"
                ) from None
        except concurrent.futures.CancelledError as error:
            raise RunError("lost the scheduler; run the same command to resume") from error


Workers = Threads | Cluster

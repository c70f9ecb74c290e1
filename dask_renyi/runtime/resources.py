"""Finding the workers for a run, and the memory that each of their tasks may use."""

import math
import os
import sys
import types
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import dask
from dask.utils import format_bytes, parse_bytes

from dask_renyi.errors import InputError
from dask_renyi.runtime.progress import Progress
from dask_renyi.runtime.workers import Cluster, Threads, Workers, watch
from dask_renyi.settings import require

if TYPE_CHECKING:
    from distributed import Client

PROCESS_BYTES = 360 * 2**20  # Python and the libraries, before any data.
_USABLE = 0.9  # Dask kills a worker at 95% of its limit.
_MOST_TASK_BYTES = 4 * 2**30  # Larger blocks are no faster.
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Resources:
    client: "Client | str | None" = None
    workers: int | None = None
    memory_limit: int | str | None = None
    timeout: float = 60
    progress: bool = True

    def __post_init__(self) -> None:
        require(self.workers is None or self.workers >= 1, "workers", "at least 1", self.workers)
        require(self.timeout > 0, "timeout", "above 0", self.timeout)
        if self.client is not None and self.workers is not None:
            raise InputError("give workers (to start here) or a cluster to use, not both")
        _ = self.limit

    @property
    def limit(self) -> int | None:
        try:
            return None if self.memory_limit is None else parse_bytes(self.memory_limit)
        except ValueError as error:
            raise InputError(f"memory_limit must be a size such as 2GiB: {error}") from error


def granted() -> tuple[int, int]:
    """The cores and bytes that the machine, container or Slurm job really gives this process."""
    from dask.system import cpu_count
    from distributed.system import memory_limit

    cores, memory, slurm = cpu_count(), memory_limit(), os.environ.get
    # Slurm may grant less than it enforces.
    cores = min(cores, int(slurm("SLURM_CPUS_PER_TASK") or slurm("SLURM_CPUS_ON_NODE") or cores))
    mebibytes = int(slurm("SLURM_MEM_PER_NODE", 0)) or int(slurm("SLURM_MEM_PER_CPU", 0)) * cores
    return cores, min(memory, mebibytes * 2**20 or memory)


def limit_for(least: int, threads: int) -> int:
    return math.ceil((least * threads + PROCESS_BYTES) / _USABLE / 2**20) << 20


def task_bytes(limit: int, threads: int, least: int) -> int:
    """Each task's part of a process's limit. Refuses a limit that cannot hold `least` for each."""
    part = (limit * _USABLE - PROCESS_BYTES) / threads
    if part < least:
        raise InputError(
            f"a memory limit of {format_bytes(limit)} is too small for these inputs: a worker "
            f"with {threads} thread(s) needs {limit_for(least, threads) >> 20}MiB"
        )
    return int(max(least, min(part, _MOST_TASK_BYTES)))


def local_shape(resources: Resources, least: int) -> tuple[int, int]:
    """How many local worker processes to start, and the memory limit of each."""
    cores, memory = granted()
    each = resources.limit or limit_for(least, 1)
    count = resources.workers or max(1, min(cores, int(memory / each)))
    return count, resources.limit or memory // count


@contextmanager
def start(resources: Resources, least: int) -> Iterator[Workers]:
    """Workers whose tasks may each use at least `least` bytes."""
    progress = Progress(resources.progress)
    with ExitStack() as stack:
        client = resources.client
        if isinstance(client, str):
            client = stack.enter_context(_connect(client))
        elif client is None and resources.workers is None:
            client = _current_client()
        if client is None and (resources.workers or resources.limit):
            count, limit = local_shape(resources, least)
            task_bytes(limit, 1, least)
            client = stack.enter_context(_local_cluster(count, limit))
        if client is None:
            cores, memory = granted()
            memory = memory * 3 // 4  # The caller has data of its own in this process.
            slots = max(1, min(cores, int((memory * _USABLE - PROCESS_BYTES) / least)))
            yield Threads(slots, task_bytes(memory, slots, least), progress)
        else:
            yield _adopt(client, resources, least, progress)


def _current_client() -> "Client | None":
    if "distributed" not in sys.modules:
        return None
    from distributed import default_client

    try:
        return default_client()
    except ValueError:
        return None


def _adopt(client: "Client", resources: Resources, least: int, progress: Progress) -> Cluster:
    while not (workers := client.scheduler_info(n_workers=-1)["workers"].values()):
        # An adaptive cluster starts workers only when it has something to do.
        list(watch(client, [client.submit(os.getpid, pure=False)], resources.timeout))
    budgets = [
        task_bytes(
            min(filter(None, (resources.limit, worker["memory_limit"])), default=2**50),
            worker["nthreads"],
            least,
        )
        for worker in workers
    ]
    slots = sum(worker["nthreads"] for worker in workers)
    return Cluster(client, slots, min(budgets), progress, resources.timeout)


def _connect(address: str) -> "Client":
    from distributed import Client

    if urlsplit(address if "://" in address else f"//{address}").password:
        raise InputError("the scheduler's address must not hold a password")
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"no scheduler answers at {address}: {error}") from error


@contextmanager
def _local_cluster(count: int, limit: int) -> Iterator["Client"]:
    from distributed import Client, LocalCluster

    environment, main = dict(os.environ), sys.modules["__main__"]
    # Tasks hold no results to spill, and are sized to stay under the limit.
    config: dict[str, object] = {
        f"worker.memory.{name}": False for name in ("target", "spill", "pause")
    }
    config["worker.profile.enabled"] = False
    # A spawned worker would run the user's script again, unless it had a __main__ guard.
    sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        with (
            dask.config.set({f"distributed.{name}": value for name, value in config.items()}),
            LocalCluster(
                n_workers=count,
                threads_per_worker=1,
                memory_limit=limit,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=50,
                # Ctrl-C reaches the workers too, but it is for us to stop them.
                preload=["import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"],
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            yield client
    finally:
        sys.modules["__main__"] = main
        for name in os.environ.keys() - environment.keys():  # Dask sets thread limits here too.
            del os.environ[name]
        os.environ.update(environment)

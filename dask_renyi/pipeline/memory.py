"""How a task's memory is spent, and the least that a run needs."""

from collections.abc import Mapping

from dask_renyi.runtime.source import Source
from dask_renyi.runtime.staged import Staged
from dask_renyi.search.simd import CODES_PER_WORD

FIT_BYTES = 64 * 2**20  # The float32 rows of a sample that one task fits on.


def query_bytes(staged: Staged, n_neighbors: int) -> int:
    """For one query: its row, its keys, and the lists of its visits."""
    return staged.row_bytes + 24 * n_neighbors + 600


def target_bytes(staged: Staged) -> int:
    """For one target: its row, its codes, and its ids and bounds."""
    return staged.row_bytes + 4 * staged.width // CODES_PER_WORD + 100


def least_task_bytes(sources: Mapping[str, Source], sets: Mapping[str, Staged], width: int) -> int:
    needs = []
    for name, staged in sets.items():
        block = min(staged.count, staged.block_rows)
        needs += [
            sources[name].chunk_bytes + 4 * block * staged.row_bytes,
            5 * block * query_bytes(staged, width),
            min(5 * FIT_BYTES * staged.dtype.itemsize // 4, 12 * staged.count * staged.row_bytes)
            + 80 * 2**20,
            16 * staged.count,  # The few bytes a row that every task may need of its neighbors.
        ]
    return max(needs)

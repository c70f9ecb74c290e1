"""What the four searches take with FAISS alone, in memory, and what the cores can do at best."""

from itertools import product

import faiss
import numpy as np
from timing import timed

from dask_renyi.search import kernel, nearest, tiles

K = 16


def _all_queries(search, queries, *arguments):
    """Seconds for all the queries, from the first 8,000."""
    return timed(search, queries[:8000], *arguments)[0] * len(queries) / len(queries[:8000])


def flat_seconds(sets):
    return sum(_all_queries(faiss.knn, q, t, K + (q is t)) for q, t in product(sets, sets))


def _tune(index, trial, truth):
    probing, speeds = faiss.extract_index_ivf(index), {}
    for index.k_factor in (2, 3, 5, 8):
        for probing.nprobe in np.unique(np.geomspace(4, 512, 22).astype(int)).tolist():
            seconds, (_, found) = timed(index.search, trial, truth.shape[1])
            if (found[:, None] == truth[:, :, None]).any(2).mean() >= 0.95:
                speeds[index.k_factor, probing.nprobe] = seconds
                break
    index.k_factor, probing.nprobe = min(speeds, key=speeds.get)


def tuned_seconds(sets):
    """IVF with fast-scan codes and exact re-ranking, at its best settings. Tuning is free."""
    total = 0
    for targets in sets:
        lists, width = 2 ** round(np.log2(2 * len(targets) ** 0.5)), targets.shape[1]
        index = faiss.index_factory(width, f"IVF{lists},PQ{width // 2}x4fs,RFlat")
        faiss.extract_index_ivf(index).cp.niter = 6
        total += timed(index.train, targets[: 48 * lists])[0] + timed(index.add, targets)[0]
        for queries in sets:
            trial, k = queries[-1500:], K + (queries is targets)
            _tune(index, trial, faiss.knn(trial, targets, k)[1])
            total += _all_queries(index.search, queries, k)
    return total


def float_peak():
    """Products a second in a float32 matrix product on all cores."""
    square = np.ones((4096, 4096), "f4")
    return 4096**3 / min(timed(np.matmul, square, square)[0] for _ in range(3))


def kernel_peak():
    """Products a second on one core, from queries whose limit lets nothing through."""
    rows = np.random.default_rng(0).standard_normal((21_280, 384), "f4")
    numbers = np.arange(1280)
    packed = tiles.pack(tiles.Points(rows[:1280], numbers, numbers), np.array([1280]))
    keys = np.full((20_000, K), int(np.float32(100).view(np.int32)) << 32 | nearest.ROW_MASK)
    arguments = (packed, 0, rows[1280:], np.arange(20_000), np.full(20_000, -1), keys)
    return 20_000 * 1280 * 384 / min(timed(kernel.scan, *arguments)[0] for _ in range(9))

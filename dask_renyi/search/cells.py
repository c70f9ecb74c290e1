"""The quantizer: k-means cells trained by FAISS, and each row's nearest cells."""

import numpy as np

from dask_renyi.hashing import row_hashes
from dask_renyi.search import nearest
from dask_renyi.search.kernel import scan
from dask_renyi.search.tiles import Points, pack

SAMPLE_PER_CELL = 32
_FINE_ROUNDS = 5
_CACHED_BYTES = 768 * 2**10  # Of rows that stay in cache from one clustering to the next.


def distinct(rows: np.ndarray) -> np.ndarray:
    """The position of each distinct row's first occurrence, in order."""
    return np.sort(np.unique(row_hashes(rows), return_index=True)[1])


def train(sample: np.ndarray, count: int, seed: int, rounds: int = 6) -> np.ndarray:
    """Up to `count` centroids. Repeats are left out, or they would claim many equal centroids."""
    import faiss  # Slow to load, and small runs never need it.

    faiss.omp_set_num_threads(1)  # This holds for the calling thread only.
    sample = sample[distinct(sample)]
    center = np.median(sample[:256], axis=0)  # FAISS's distances cancel on data far from 0.
    count = max(1, min(count, len(sample) // 4))
    kmeans = faiss.Kmeans(
        sample.shape[1], count, niter=rounds, seed=seed % 2**31, min_points_per_centroid=1
    )
    kmeans.train((sample - center).astype(np.float32, copy=False))
    return _unstuck(sample, kmeans.centroids + center)


def train_finely(sample: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Of distinct rows. FAISS starts on a part, and our kernel, being quicker, goes on with all."""
    from scipy.sparse import csr_array

    centroids = train(sample[:: max(1, len(sample) // (count * SAMPLE_PER_CELL))], count, seed, 3)
    ones, rows = np.ones(len(sample), sample.dtype), np.arange(len(sample))
    for _ in range(_FINE_ROUNDS):
        members = csr_array((ones, (closest(sample, centroids), rows)))
        sizes = members.sum(1)
        centroids = (members @ sample)[sizes > 0] / sizes[sizes > 0, None]
    return centroids


def _unstuck(sample: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """In high dimension some centroids stay stuck on the row that they started from."""
    members = np.bincount(closest(sample, centroids), minlength=len(centroids))
    return centroids[members >= min(3, len(sample))]


def in_chain(centroids: np.ndarray) -> np.ndarray:
    """Reorder centroids so that any run of them is a compact region."""
    from scipy.cluster.hierarchy import leaves_list, ward

    return centroids[leaves_list(ward(centroids))] if len(centroids) > 2 else centroids


def closest_in_each(
    rows: np.ndarray, centroids: np.ndarray, sizes: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For clusterings laid end to end: (row, clustering, rank) cells and squared distances.

    A clustering with fewer cells than `count` is padded with cell 0 at an infinite distance.
    """
    cells, keys = np.arange(len(centroids)), nearest.empty(len(sizes) * len(rows), count)
    tiles = pack(Points(centroids, cells, cells), sizes)
    keys = keys.reshape(len(sizes), len(rows), count)
    nobody, step = np.full(len(rows), -1), max(1, _CACHED_BYTES // (rows.shape[1] * rows.itemsize))
    for picked in np.array_split(np.arange(len(rows)), 1 + (len(sizes) > 1) * len(rows) // step):
        for clustering, its in enumerate(keys):
            scan(tiles, clustering, rows, picked, nobody, its)
    keys = np.ascontiguousarray(keys.transpose(1, 0, 2))
    found = keys != nearest.EMPTY
    sq_distances = np.where(found, nearest.sq_distances_of(keys), np.float32(np.inf))
    return nearest.rows_of(keys) * found, sq_distances


def closest(rows: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Each row's nearest cell."""
    found, _ = closest_in_each(rows, centroids, np.array([len(centroids)]), 1)
    return found[:, 0, 0].astype(np.int32)


def needed_copies(rows: np.ndarray, most: int) -> np.ndarray:
    """Mark the first `most` copies of each row. Ties go to the lower index, so they suffice."""
    hashes = row_hashes(rows)
    order = np.argsort(hashes, kind="stable")
    needed = np.ones(len(rows), bool)
    needed[order[most:]] = hashes[order[most:]] != hashes[order[:-most]]
    return needed

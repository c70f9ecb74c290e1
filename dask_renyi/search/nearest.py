"""Each query's nearest rows so far, as sorted int64 keys.

A key is a float32 squared distance above a 32-bit row number, so keys sort by (distance, index)
and a merge gives the same answer in any order.
"""

import numpy as np

from dask_renyi.compiled import compiled, inlined
from dask_renyi.search.simd import bits_float, float_bits

ROW_MASK = 2**32 - 1
# The largest finite float32: padding, whose bound is infinite, must not pass for a neighbor.
EMPTY = int(np.finfo(np.float32).max.view(np.int32)) << 32 | ROW_MASK


def empty(queries: int, count: int) -> np.ndarray:
    return np.full((queries, count), EMPTY, np.int64)


def rows_of(keys: np.ndarray) -> np.ndarray:
    return keys & ROW_MASK


def sq_distances_of(keys: np.ndarray) -> np.ndarray:
    return (keys >> 32).astype(np.int32).view(np.float32)


@inlined
def make_key(sq_distance: float, row: int) -> int:
    return float_bits(np.float32(sq_distance)) << 32 | row


@inlined
def sq_radius(keys: np.ndarray, query: int) -> float:
    return bits_float(keys[query, keys.shape[1] - 1] >> 32)


@inlined
def insert(keys: np.ndarray, query: int, key: int) -> None:
    """Without branches, which a processor could not predict."""
    for place in range(keys.shape[1]):
        held = keys[query, place]
        keys[query, place] = min(held, key)
        key = max(held, key)


@compiled
def merge(keys: np.ndarray, queries: np.ndarray, found: np.ndarray) -> None:
    """Add the sorted keys found[i] to keys[queries[i]]. A row found twice counts once."""
    for i, query in enumerate(queries):
        for key in found[i]:
            if key >= keys[query, -1]:
                break
            known = False
            for place in range(keys.shape[1]):
                known |= (keys[query, place] ^ key) & ROW_MASK == 0
            if not known:
                insert(keys, query, key)

"""Hashes that stand in for random numbers, so that no draw depends on how the work was split."""

import numpy as np

from dask_renyi.compiled import compiled, inlined


@inlined
def _mix(value: np.uint64) -> np.uint64:
    """The SplitMix64 finalizer (Steele, Lea and Flood 2014)."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@compiled
def _mix_all(values: np.ndarray, salt: np.uint64) -> np.ndarray:
    mixed, salt = np.empty(len(values), np.uint64), _mix(salt + np.uint64(1))
    for i, value in enumerate(values):
        mixed[i] = _mix(_mix(value) + salt)
    return mixed


def mix(values: np.ndarray, salt: int) -> np.ndarray:
    return _mix_all(values.astype(np.uint64), np.uint64(salt))


def uniform(values: np.ndarray, salt: int) -> np.ndarray:
    """A number in [0, 1) for each integer."""
    return (mix(values, salt) >> np.uint64(11)) * 2.0**-53


@compiled
def row_hashes(rows: np.ndarray) -> np.ndarray:
    """Equal for rows with equal values, whatever their dtype or the sign of their zeros."""
    width = rows.shape[1]
    salts = np.empty(width, np.uint64)
    for j in range(width):
        salts[j] = _mix(np.uint64(j + 1))
    hashes = np.empty(len(rows), np.uint64)
    for i in range(len(rows)):
        total = np.uint64(0)
        for j in range(width):
            bits = np.float64(rows[i, j]).view(np.uint64)
            total += _mix((bits if bits << np.uint64(1) else np.uint64(0)) + salts[j])
        hashes[i] = total
    return hashes


def digest(hashes: np.ndarray, start: int) -> int:
    """A run of rows' part of their set's fingerprint. Parts add up, modulo 2^64."""
    places = mix(np.arange(start, start + len(hashes)), 0)
    return int(mix(hashes ^ places, 0).sum())

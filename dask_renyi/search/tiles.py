"""Targets packed for the kernel: runs of nearby rows, rounded to 8 bits about their own mean.

Rounding about a local center keeps the error small beside the distances that matter, however
tight the cluster or far the origin.
"""

from typing import NamedTuple

import numpy as np
from numba import uint32

from dask_renyi.compiled import compiled, inlined
from dask_renyi.search.simd import (
    CODE,
    CODE_SUMS,
    CODES_PER_WORD,
    ERROR,
    LEVELS,
    MOST_TILE_ROWS,
    NORM,
    QUERY_OFFSET,
    SEGMENT,
    SHORT_SUMS,
    SQUARE,
    STEP,
    TARGETS,
    bits_float,
    float_bits,
)

_TILE_BYTES = 512 * 2**10  # A tile's codes stay in the second-level cache.
_SEGMENT_CODES = SEGMENT * CODES_PER_WORD
# A 16-bit sum may wrap on its way, but ends right if both rows' codes there have a norm of at most
# sqrt(2^15). This leaves room for their rounding.
_SHORT_NORM = 180 - 0.5 * (_SEGMENT_CODES / 2) ** 0.5
# Which of its two 16-bit sums each code of a word goes to.
_HALVES = np.resize(np.array([1, 1, -1, -1], "f4"), _SEGMENT_CODES if SHORT_SUMS else 4)


class Points(NamedTuple):
    rows: np.ndarray
    ids: np.ndarray  # Each row's number in its set.
    owners: np.ndarray  # Rows with one owner are never neighbors: a row itself, or its group.

    def take(self, picked: np.ndarray) -> "Points":
        return Points(*(part[picked] for part in self))


class Tiles(NamedTuple):
    rows: np.ndarray
    ids: np.ndarray
    owners: np.ndarray
    cell_tiles: np.ndarray  # Cell c holds tiles cell_tiles[c] up to cell_tiles[c + 1].
    tile_rows: np.ndarray  # Likewise a tile's rows,
    tile_panels: np.ndarray  # and its panels of TARGETS rows.
    centers: np.ndarray
    radii: np.ndarray
    codes: np.ndarray  # (panel, word, target)
    terms: np.ndarray  # (panel, term, target)


def offsets(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def pack(points: Points, cell_sizes: np.ndarray) -> Tiles:
    """Pack rows that are sorted by cell."""
    rows = points.rows
    words = -(-rows.shape[1] // CODES_PER_WORD)
    most = int(np.clip(_TILE_BYTES // (4 * words) // 64 * 64, 256, MOST_TILE_ROWS))
    tile_counts = -(-cell_sizes // most)
    cell_tiles = offsets(tile_counts)
    sizes = np.full(cell_tiles[-1], most)
    used = tile_counts > 0
    sizes[cell_tiles[1:][used] - 1] = (cell_sizes[used] - 1) % most + 1
    panels = offsets(-(-sizes // TARGETS))
    tiles = Tiles(
        *points,
        cell_tiles,
        offsets(sizes),
        panels,
        np.empty((len(sizes), rows.shape[1]), rows.dtype),
        np.zeros(len(sizes), np.float32),
        _aligned_zeros((panels[-1], words, TARGETS)),
        _aligned_zeros((panels[-1], CODE_SUMS - (-words // SEGMENT), TARGETS)).view(np.float32),
    )
    tiles.terms[:, SQUARE] = np.inf
    _fill(tiles)
    return tiles


def _aligned_zeros(shape: tuple[int, ...]) -> np.ndarray:
    """32-bit zeros on a cache line, since a load that straddles two lines costs double."""
    size = int(np.prod(shape))
    spare = np.zeros(size + 16, np.int32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


@inlined
def slack(width: int) -> np.float32:
    """More than the relative error of a float32 sum of this many terms."""
    return np.float32((width + 32) * 2.0**-23)


@inlined
def subtract(rows: np.ndarray, row: int, center: np.ndarray, out: np.ndarray) -> tuple:
    """Write a row's offset from center. Return its squared norm, and the least step for codes."""
    square, peak, most = np.float32(0), np.int32(0), np.float32(0)
    for start in range(0, len(out), _SEGMENT_CODES):
        both, excess = np.float32(0), np.float32(0)
        for j in range(uint32(start), uint32(min(start + _SEGMENT_CODES, len(out)))):
            value = np.float32(rows[row, j] - center[j])
            out[j] = value
            both += value * value
            excess += value * value * _HALVES[j - uint32(start)] if SHORT_SUMS else np.float32(0)
            peak = max(peak, np.int32(float_bits(abs(value))))
        square, most = square + both, max(most, both + abs(excess))
    step = max(bits_float(peak) / np.float32(LEVELS), np.float32(1e-30))
    return square, max(step, np.float32((most / 2) ** 0.5 / _SHORT_NORM)) if SHORT_SUMS else step


@inlined
def encode(values: np.ndarray, step: float, offset: int, codes: np.ndarray, slot: int) -> float:
    """Round values into codes[slot], and return the norm of the error."""
    inverse = min(np.float32(1) / step, np.float32(1e30))  # Or LLVM would divide each value.
    error = np.float32(0)
    for j in range(len(values)):
        code = np.rint(values[j] * inverse)
        codes[slot, j] = np.int32(code) + np.int32(offset)
        left = values[j] - code * step
        error += left * left
    return np.sqrt(error)


@inlined
def _code_sum(codes: np.ndarray, start: int) -> int:
    """What a segment's sums start from, so that the queries' offset cancels."""
    both, excess = np.int32(0), np.int32(0)
    for j in range(uint32(start), uint32(min(start + _SEGMENT_CODES, codes.shape[1]))):
        both += np.int32(codes[0, j])
        excess += np.int32(codes[0, j] * _HALVES[j - uint32(start)] if SHORT_SUMS else 0)
    low, high = -QUERY_OFFSET * (both + excess) // 2, -QUERY_OFFSET * (both - excess) // 2
    return int(high << 16 | low & 0xFFFF if SHORT_SUMS else -QUERY_OFFSET * both)


@compiled
def _fill(tiles: Tiles) -> None:
    rows, width = tiles.rows, tiles.rows.shape[1]
    values = np.empty(width, np.float32)
    codes = np.zeros((1, tiles.codes.shape[1] * CODES_PER_WORD), CODE)
    words, sums = codes.view(np.int32), tiles.terms.view(np.int32)
    for tile in range(len(tiles.radii)):
        start, stop = tiles.tile_rows[tile], tiles.tile_rows[tile + 1]
        total, center = np.zeros(width), tiles.centers[tile]
        for row in range(start, stop):
            for j in range(width):
                total[j] += rows[row, j]
        for j in range(width):
            center[j] = total[j] / (stop - start)
        for row in range(start, stop):
            panel, lane = divmod(row - start, TARGETS)
            panel += tiles.tile_panels[tile]
            square, step = subtract(rows, row, center, values)
            error = encode(values, step, 0, codes, 0)
            for segment, first in enumerate(range(0, width, _SEGMENT_CODES)):
                sums[panel, CODE_SUMS + segment, lane] = _code_sum(codes, first)
            for word in range(words.shape[1]):
                tiles.codes[panel, word, lane] = words[0, word]
            norm = np.sqrt(square) * (1 + slack(width))
            tiles.terms[panel, STEP, lane] = step
            tiles.terms[panel, NORM, lane] = norm
            tiles.terms[panel, ERROR, lane] = error + slack(width) * norm
            tiles.terms[panel, SQUARE, lane] = square * (1 - slack(width))
            tiles.radii[tile] = max(tiles.radii[tile], norm)

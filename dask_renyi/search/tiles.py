"""Targets packed for the kernel: runs of nearby rows, rounded to 8 bits about their own mean.

Rounding about a local center keeps the error small beside the distances that matter, however
tight the cluster or far the origin.
"""

from typing import NamedTuple

import numpy as np

from dask_renyi.compiled import compiled, inlined
from dask_renyi.search.simd import (
    CODE,
    CODE_SUM,
    CODES_PER_WORD,
    ERROR,
    INSTRUCTIONS,
    LEVELS,
    NORM,
    QUERY_OFFSET,
    SQUARE,
    STEP,
    TARGETS,
    TERMS,
    bits_float,
    float_bits,
)

_TILE_BYTES = 512 * 2**10  # A tile's codes stay in the second-level cache.
MOST_TILE_ROWS = 2048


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
    words = -(-rows.shape[1] // (CODES_PER_WORD * INSTRUCTIONS.words)) * INSTRUCTIONS.words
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
        _aligned_zeros((panels[-1], TERMS, TARGETS)).view(np.float32),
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
    """Write a row's offset from center, and return its squared norm and largest magnitude."""
    square, peak = np.float32(0), np.int32(0)
    for j in range(len(out)):
        value = np.float32(rows[row, j] - center[j])
        out[j] = value
        square += value * value
        peak = max(peak, np.int32(float_bits(abs(value))))
    return square, bits_float(peak)


@inlined
def encode(values: np.ndarray, peak: float, offset: int, codes: np.ndarray, slot: int) -> tuple:
    """Round values into codes[slot], and return the step and the norm of the error."""
    step = max(peak / np.float32(LEVELS), np.float32(1e-30))
    inverse, error = np.float32(1) / step, np.float32(0)
    for j in range(len(values)):
        code = np.rint(values[j] * inverse)
        codes[slot, j] = np.int32(code) + np.int32(offset)
        left = values[j] - code * step
        error += left * left
    return step, np.sqrt(error)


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
            square, peak = subtract(rows, row, center, values)
            step, error = encode(values, peak, 0, codes, 0)
            code_sum = 0
            for j in range(width):
                code_sum += int(codes[0, j])
            for word in range(words.shape[1]):
                tiles.codes[panel, word, lane] = words[0, word]
            norm = np.sqrt(square) * (1 + slack(width))
            tiles.terms[panel, STEP, lane] = step
            tiles.terms[panel, NORM, lane] = norm
            tiles.terms[panel, ERROR, lane] = error + slack(width) * norm
            tiles.terms[panel, SQUARE, lane] = square * (1 - slack(width))
            sums[panel, CODE_SUM, lane] = -QUERY_OFFSET * code_sum
            tiles.radii[tile] = max(tiles.radii[tile], norm)

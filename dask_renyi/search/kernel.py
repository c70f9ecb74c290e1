"""The distance kernel. Another device needs to supply only `pack`, `scan` and `close_pairs`.

8-bit products give a lower bound on each distance. Only pairs whose bound is within the query's
current radius are measured, from differences in full precision, so the answer is exact.
"""

from typing import NamedTuple

import numpy as np

from dask_renyi.compiled import compiled, inlined
from dask_renyi.search.nearest import insert, make_key, sq_radius
from dask_renyi.search.simd import (
    CODE,
    CODE_SUMS,
    CODES_PER_WORD,
    ERROR,
    MASK_BITS,
    MOST_TILE_ROWS,
    NORM,
    QUERIES,
    QUERY_OFFSET,
    SQUARE,
    STEP,
    TARGETS,
    bound_panel,
    count_bits,
    lowest_bit,
    prefetch,
    within,
)
from dask_renyi.search.tiles import Tiles, encode, slack, subtract

_BISECTIONS = 12
Single = np.float32


@inlined
def sq_distance(a: np.ndarray, i: int, b: np.ndarray, j: int) -> Single:
    total = np.float32(0)
    for column in range(a.shape[1]):
        difference = np.float32(a[i, column] - b[j, column])
        total += difference * difference
    return total


@inlined
def _fetch(rows: np.ndarray, row: int) -> None:
    for column in range(0, rows.shape[1], 16):
        prefetch(rows, row * rows.shape[1] + column)


@inlined
def _mask(bounds: np.ndarray, masks: np.ndarray, slot: int, word: int, cut: Single) -> int:
    return masks[slot, word] & within(bounds, slot * MOST_TILE_ROWS + word * MASK_BITS, cut)


@inlined
def _first_cut(
    bounds: np.ndarray, masks: np.ndarray, slot: int, words: int, low: Single, high: Single, k: int
) -> Single:
    """A limit that a little over k bounds meet. Measuring those first rules out most others."""
    for _ in range(_BISECTIONS):
        middle, count = np.float32(0.5) * (low + high), 0
        for word in range(words):
            count += count_bits(_mask(bounds, masks, slot, word, middle))
        if count < k:
            low = middle
        else:
            high = middle
            if count <= k + k // 4:
                break
    return high


class _Registers(NamedTuple):
    """The few queries that meet a tile together, and what that meeting leaves."""

    askers: np.ndarray
    squares: np.ndarray  # What the bounds lack of a squared distance.
    codes: np.ndarray
    terms: np.ndarray
    bounds: np.ndarray  # (slot, target)
    masks: np.ndarray
    offset: np.ndarray


@inlined
def _registers(tiles: Tiles) -> _Registers:
    return _Registers(
        np.empty(QUERIES, np.int64),
        np.empty(QUERIES, np.float32),
        np.zeros((QUERIES, tiles.codes.shape[1] * CODES_PER_WORD), CODE),
        np.zeros((QUERIES, CODE_SUMS), np.float32),
        np.empty((QUERIES, MOST_TILE_ROWS), np.float32),
        np.empty((QUERIES, MOST_TILE_ROWS // MASK_BITS), np.int64),
        np.empty(tiles.rows.shape[1], np.float32),
    )


@inlined
def _load(
    held: _Registers,
    slot: int,
    queries: np.ndarray,
    query: int,
    center: np.ndarray,
    radius: float,
    limit: float,
) -> int:
    """Round a query about a tile's center, unless the whole tile is beyond its squared limit."""
    margin = slack(len(center))
    square, step = subtract(queries, query, center, held.offset)
    norm = np.sqrt(square)
    error = encode(held.offset, step, QUERY_OFFSET, held.codes, slot) + margin * norm
    held.askers[slot], held.squares[slot] = query, square * (1 - 2 * margin)
    held.terms[slot, STEP], held.terms[slot, ERROR] = -2 * step, -2 * error
    held.terms[slot, NORM] = -2 * (norm + error)
    held.terms[slot, SQUARE] = limit - held.squares[slot]
    return slot + int(norm * (1 - margin) <= radius + np.sqrt(limit) * (1 + margin))


@compiled
def scan(
    tiles: Tiles,
    cell: int,
    queries: np.ndarray,
    picked: np.ndarray,
    owners: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Offer every row of a cell to keys[q] for each q in picked, except the rows of owners[q]."""
    rows, ids, row_owners, k = tiles.rows, tiles.ids, tiles.owners, keys.shape[1]
    held, survivors = _registers(tiles), np.empty(MOST_TILE_ROWS, np.int64)
    askers, squares, codes, terms, bounds, masks, _ = held
    for tile in range(tiles.cell_tiles[cell], tiles.cell_tiles[cell + 1]):
        center, radius, first_row = tiles.centers[tile], tiles.radii[tile], tiles.tile_rows[tile]
        first_panel, count = tiles.tile_panels[tile], 0
        panels = tiles.tile_panels[tile + 1] - first_panel
        words = -(-panels * TARGETS // MASK_BITS)
        masks[:] = 0  # The panels may not fill the last word.
        for turn, query in enumerate(picked):
            count = _load(held, count, queries, query, center, radius, sq_radius(keys, query))
            if count == 0 or (count < QUERIES and turn + 1 < len(picked)):
                continue
            for panel in range(max(panels, QUERIES)):
                if panel < QUERIES and turn + 1 + panel < len(picked):
                    _fetch(queries, picked[turn + 1 + panel])
                    _fetch(keys, picked[turn + 1 + panel])
                if panel < panels:
                    at = first_panel + panel
                    bound_panel(
                        codes, terms, tiles.codes[at], tiles.terms[at], bounds, masks, panel
                    )
            for slot in range(count):
                asker, limit, passed = askers[slot], terms[slot, SQUARE], 0
                for word in range(words):
                    passed += count_bits(masks[slot, word])
                if passed == 0:
                    continue
                cut = limit
                if passed > 2 * k:
                    reach = radius * (radius - terms[slot, NORM])  # No bound is larger.
                    low, high = -squares[slot], min(limit, reach)
                    cut = _first_cut(bounds, masks, slot, words, low, high, k)
                while True:
                    found = 0
                    for word in range(words):
                        mask = _mask(bounds, masks, slot, word, cut) if masks[slot, word] else 0
                        masks[slot, word] ^= mask
                        while mask:
                            survivors[found] = first_row + word * MASK_BITS + lowest_bit(mask)
                            mask &= mask - 1
                            found += 1
                    for place in range(found):
                        row = survivors[place]
                        if place + 1 < found:
                            _fetch(rows, survivors[place + 1])
                        key = make_key(sq_distance(queries, asker, rows, row), ids[row])
                        if key < keys[asker, k - 1] and row_owners[row] != owners[asker]:
                            insert(keys, asker, key)
                    limit = sq_radius(keys, asker) - squares[slot]
                    if limit <= cut:
                        break
                    cut = limit
            count = 0


@compiled
def close_pairs(
    tiles: Tiles,
    tile: int,
    reaches: np.ndarray,
    queries: np.ndarray,
    limits: np.ndarray,
    found: np.ndarray,
) -> int:
    """List a tile's pairs whose squared distance may be within limits[query] + reaches[row].

    Each goes into `found` as the query, and a key of the row's place in `tiles`. Returns the count.
    """
    held, total, count = _registers(tiles), 0, 0
    first_row, stop = tiles.tile_rows[tile], tiles.tile_rows[tile + 1]
    first_panel, center = tiles.tile_panels[tile], tiles.centers[tile]
    panel_terms = tiles.terms[first_panel : tiles.tile_panels[tile + 1]].copy()
    for row in range(first_row, stop):
        panel, lane = divmod(row - first_row, TARGETS)
        panel_terms[panel, SQUARE, lane] -= reaches[row] * (1 + slack(len(center)))
    radius = tiles.radii[tile] + np.sqrt(reaches[first_row:stop].max()) * (1 + slack(len(center)))
    masks = np.zeros_like(held.masks)
    for query in range(len(queries)):
        count = _load(held, count, queries, query, center, radius, limits[query])
        if count == 0 or (count < QUERIES and query + 1 < len(queries)):
            continue
        for panel in range(len(panel_terms)):
            codes = tiles.codes[first_panel + panel]
            bound_panel(held.codes, held.terms, codes, panel_terms[panel], held.bounds, masks, 0)
            for slot in range(count):
                mask, asker = masks[slot, 0], held.askers[slot]
                while mask:
                    row = first_row + panel * TARGETS + lowest_bit(mask)
                    mask &= mask - 1
                    found[total, 0] = asker
                    found[total, 1] = make_key(sq_distance(queries, asker, tiles.rows, row), row)
                    total += 1
        count = 0
    return total

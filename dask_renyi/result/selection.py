"""Picking rows of a result, as pandas frames."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from dask_renyi.result.stored import Stored
from dask_renyi.result.variables import BASELINE_COLUMNS, NOTES, sample_variables, train_variables
from dask_renyi.settings import GENERATED, OTHER, REAL, SELECTIONS, require

if TYPE_CHECKING:
    import pandas as pd

_PART_ROWS = 2**18
_FLAGS = {
    "outliers": ("is_outlier",),
    "copies": ("is_copy",),
    "repeats": ("is_repeat",),
    "flagged": ("is_outlier", "is_copy"),
    "kept": ("is_outlier", "is_copy"),
    "missed": ("is_missed",),
    "junk": ("is_outlier",),
}


def side_of(select: str) -> str:
    require(select in SELECTIONS, "select", f"one of {', '.join(SELECTIONS)}", select)
    return REAL if select in ("real", "missed", "junk") else GENERATED


def mask(stored: Stored, select: str) -> np.ndarray:
    side = side_of(select)
    if select not in _FLAGS:
        return np.ones(stored.record["identity"]["inputs"][side]["rows"], bool)
    flagged = np.any([stored.read(f"{side}/{flag}") for flag in _FLAGS[select]], axis=0)
    return ~flagged if select == "kept" else flagged


def frame(stored: Stored, side: str, rows: np.ndarray) -> "pd.DataFrame":
    """Every variable of those rows, and the notes of each one's nearest row in the other set."""
    import pandas as pd

    other = OTHER[side]
    declared = [*NOTES, *sample_variables(side, None), *train_variables(None), *BASELINE_COLUMNS]
    columns = {"row": rows}
    for name in declared:
        if f"{side}/{name}" in stored.arrays:
            columns[name] = stored.read(f"{side}/{name}", rows)
    for kind in NOTES:
        if f"{other}/{kind}" in stored.arrays:
            columns[f"nearest_{other}_{kind}"] = stored.read(
                f"{other}/{kind}", columns[f"nearest_{other}"]
            )
    return pd.DataFrame(
        {
            n: pd.array(v.astype(object), "string") if v.dtype.kind == "T" else v
            for n, v in columns.items()
        }
    )


def frames(stored: Stored, select: str) -> Iterator["pd.DataFrame"]:
    rows = np.flatnonzero(mask(stored, select))
    for start in range(0, max(len(rows), 1), _PART_ROWS):
        yield frame(stored, side_of(select), rows[start : start + _PART_ROWS])


def worst(stored: Stored, select: str, count: int) -> "pd.DataFrame":
    require(count >= 0, "count", "at least 0", count)
    side, rows = side_of(select), np.flatnonzero(mask(stored, select))
    key = {"real": "p_value", "missed": "p_value", "copies": "nearest_real_distance"}
    values = stored.read(f"{side}/{key.get(select, 'realism')}")
    if select == "copies" and f"{side}/nearest_train_distance" in stored.arrays:
        values = np.minimum(values, stored.read(f"{side}/nearest_train_distance"))
    return frame(stored, side, rows[np.argsort(values[rows], kind="stable")[:count]])

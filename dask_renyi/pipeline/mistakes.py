"""Inputs that are valid arrays but almost surely not what the user meant to compare."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np

from dask_renyi.errors import InputError
from dask_renyi.pipeline.staging import Findings
from dask_renyi.runtime.source import Source
from dask_renyi.runtime.staged import Staged
from dask_renyi.settings import GENERATED, REAL, SIDES

_ROWS = 1000
_LEAST_WIDTH = 8  # In fewer columns, zeros and unit norms can be chance.
_ESCAPE = "If it is meant, pass trust_inputs=True (--trust-inputs)"


def check_addresses(sources: Mapping[str, Source]) -> None:
    real, generated = ([(p.location, p.name) for p in sources[side].parts] for side in SIDES)
    if shared := [location for location, _ in set(real) & set(generated) if location]:
        raise InputError(f"{shared[0]} is given as both the real and the generated set. {_ESCAPE}")


def check_endings(sets: Mapping[str, Staged], findings: Mapping[str, list[Findings]]) -> None:
    for name, staged in sets.items():
        first = max(finding.last_filled for finding in findings[name]) + 1
        trailing = staged.count - first
        earlier = sum(finding.zero_rows for finding in findings[name]) - trailing
        if staged.width >= _LEAST_WIDTH and trailing > earlier:
            raise InputError(
                f"the {name} set ends in {trailing} row(s) of zeros, from row {first}. Did the job "
                f"that wrote it finish? {_ESCAPE}"
            )


def check_samples(sets: Mapping[str, Staged]) -> None:
    if sets[REAL].width < _LEAST_WIDTH:
        return
    rows = {side: sets[side].sample(_ROWS)["rows"] / np.float64(sets[side].scale) for side in SIDES}
    for one, other in permutations(SIDES):
        if _only_one_normalized(rows[one], rows[other]):
            raise InputError(
                f"the {one} rows have length 1 but the {other} rows have lengths near "
                f"{np.median(np.linalg.norm(rows[other], axis=1)):.3g}: one set was normalized and "
                f"the other not. Normalize both, or use metric='cosine'. {_ESCAPE}"
            )
    count, width = sets[REAL].count, sets[REAL].width
    if count == sets[GENERATED].count < width and _rows_are_features(*rows.values()):
        raise InputError(
            f"both sets look transposed: their {count} rows behave like features and their "
            f"{width} columns like samples. Rows must be samples. {_ESCAPE}"
        )


def _only_one_normalized(unit: np.ndarray, other: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        unit_norms, norms = np.linalg.norm(unit, axis=1), np.linalg.norm(other, axis=1)
    if np.mean(np.abs(unit_norms - 1) < 0.01) < 0.99 or np.ptp(norms) < 1e-3 * norms.max():
        return False
    stretch = np.abs(np.log(max(np.median(norms), 1e-300)))
    if stretch < np.log(1.25) or stretch > np.log(3):
        return bool(stretch > np.log(3))
    # Added noise lengthens rows too, but then normalizing does not bring the sets together.
    half, directions = len(unit) // 2, other[norms > 0] / norms[norms > 0, None]
    across, within = ((unit[:half] @ rows.T) ** 2 for rows in (directions, unit[half:]))
    return bool(across.mean() > 0.9 * within.mean())


def _rows_are_features(real: np.ndarray, generated: np.ndarray) -> bool:
    """Features keep their means from one set to the other. Samples have no reason to."""

    def agreement(axis: int) -> float:
        a, b = (rows.mean(axis) - rows.mean() for rows in (real, generated))
        return float(a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-300))

    return agreement(1) > 0.8 and agreement(0) < 0.4

"""The objects that `evaluate`, `neighbors` and `open_result` return."""

import copy
import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dask_renyi.errors import InputError
from dask_renyi.result.stored import Stored
from dask_renyi.result.variables import NOTES
from dask_renyi.settings import GENERATED, REAL, SIDES

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Side:
    """Precision or recall."""

    divergence: float  # Nats, and 0 is best. Noise can make it slightly negative.
    interval: tuple[float, float]  # 95% sampling noise. It does not cover a lower bound's slack.
    saturated: bool  # The truth may be infinite, so read the divergence as "at least".
    share: float  # Of the judged set that cannot be told from the other, and 1 is best.
    gap: float | None  # In mean log neighbor distance. It orders models even when saturated.
    worst_percent_part: float | None  # Of the divergence that is owed to the worst 1% of rows.
    without_worst_percent: float | None  # The divergence without those rows.
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Side":
        figures = (stored["divergence"], *stored["interval"])
        divergence, low, high = (math.inf if value is None else value for value in figures)
        read: dict[str, Any] = {
            "divergence": divergence,
            "interval": (low, high),
            "warnings": tuple(stored["warnings"]),
        }
        return cls(**stored | read)


class Neighbors:
    """For every row of both sets, its nearest real and nearest generated rows."""

    def __init__(self, stored: Stored) -> None:
        self.stored = stored

    @cached_property
    def real(self) -> "xr.Dataset":
        return self.stored.dataset(f"neighbors/{REAL}")

    @cached_property
    def generated(self) -> "xr.Dataset":
        return self.stored.dataset(f"neighbors/{GENERATED}")

    @property
    def search(self) -> dict[str, dict[str, Any]]:
        """How each search was done, and its measured recall."""
        return copy.deepcopy(self.stored.record["search"])

    def __repr__(self) -> str:
        n, m = (self.stored.record["identity"]["inputs"][side]["rows"] for side in SIDES)
        return f"<Neighbors of {n} real and {m} generated rows>"


class Evaluation:
    """The figures and datasets of a finished evaluation."""

    def __init__(self, stored: Stored) -> None:
        if "precision" not in stored.record.get("summary", {}):
            raise InputError(
                f"{stored.location} holds only neighbors; pass it to evaluate as reuse="
            )
        self.stored, self.neighbors = stored, Neighbors(stored)
        self.precision = Side.of(stored.record["summary"]["precision"])
        self.recall = Side.of(stored.record["summary"]["recall"])

    def _samples(self, side: str) -> "xr.Dataset":
        dataset = self.stored.dataset(side)
        return dataset.set_coords([kind for kind in NOTES if kind in dataset])

    @cached_property
    def generated(self) -> "xr.Dataset":
        return self._samples(GENERATED)

    @cached_property
    def real(self) -> "xr.Dataset":
        return self._samples(REAL)

    @cached_property
    def frontier(self) -> "xr.Dataset":
        return self.stored.dataset("frontier")

    @cached_property
    def curves(self) -> "xr.Dataset":
        return self.stored.dataset("curves")

    @property
    def baselines(self) -> dict[str, float | None]:
        return dict(self.stored.record["summary"]["baselines"])

    def summary(self) -> dict[str, Any]:
        """Strict JSON, in which null stands for infinite or undefined."""
        record = self.stored.record
        return copy.deepcopy(record["summary"] | record["identity"] | {"search": record["search"]})

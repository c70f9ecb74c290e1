"""A run as the user asked for it, checked as far as shapes allow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from dask_renyi.errors import InputError
from dask_renyi.pipeline import memory, mistakes
from dask_renyi.pipeline.job import Job
from dask_renyi.runtime import notes
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.notes import Notes
from dask_renyi.runtime.resources import Resources
from dask_renyi.runtime.source import Source, check_column_order
from dask_renyi.runtime.staged import Staged
from dask_renyi.runtime.store import Record
from dask_renyi.runtime.workers import Workers
from dask_renyi.settings import REAL, Search


@dataclass
class Request:
    sources: Mapping[str, Source]
    notes: Mapping[str, Notes]
    search: Search
    resources: Resources
    overwrite: bool
    trust_inputs: bool
    out: Location | None
    scratch: Location | None
    reuse: Location | None
    # What follows the search: its settings, the rows that it needs, and the stages themselves.
    settings: dict[str, Any] = field(default_factory=dict)
    least_rows: int = 0
    analyze: Callable[[Job, Workers], Record] | None = None

    @cached_property
    def groups(self) -> dict[str, np.ndarray]:
        return {
            side: notes.codes(its["group"]) for side, its in self.notes.items() if "group" in its
        }

    @cached_property
    def _largest_groups(self) -> dict[str, int]:
        sizes = {side: np.unique(its, return_counts=True)[1] for side, its in self.groups.items()}
        return {name: int(np.max(sizes.get(name, 0), initial=0)) for name in self.sources}

    def planned(self, scratch: Location) -> dict[str, Staged]:
        dtype = np.result_type(*(source.dtype for source in self.sources.values()))
        return {
            name: Staged(
                name,
                source.count,
                source.width,
                dtype,
                scratch / f"inputs/{name}",
                self.search.seed,
                self._largest_groups[name],
            )
            for name, source in self.sources.items()
        }

    def least_task_bytes(self) -> int:
        sets = self.planned(Location(""))
        return memory.least_task_bytes(self.sources, sets, self.search.n_neighbors)

    def check(self) -> None:
        real = self.sources[REAL]
        for name, source in self.sources.items():
            if source.width != real.width:
                crossed = source.count == real.width or source.width == real.count
                raise InputError(
                    f"the real set has {real.width} columns but the {name} set has {source.width}"
                    + (". Is one transposed? Rows must be samples" if crossed else "")
                )
            # A row of either set needs a full list of neighbors outside its own group.
            group = self._largest_groups[name]
            least = max(self.least_rows, self.search.n_neighbors + max(1, group))
            if source.count < least:
                why = f", as its largest group has {group}" if group > 1 else ""
                raise InputError(
                    f"the {name} set has too few rows: it has {source.count} and needs {least}{why}"
                )
        check_column_order([source.parts[0] for source in self.sources.values()])
        if not self.trust_inputs:
            mistakes.check_addresses(self.sources)

"""The functions that read results, and the result that can show and export itself."""

import os
from typing import TYPE_CHECKING, Any

from dask_renyi.errors import InputError
from dask_renyi.pipeline import flagging, rewriting
from dask_renyi.report import export, monitoring, text
from dask_renyi.result import comparison, selection
from dask_renyi.result.objects import Evaluation
from dask_renyi.result.stored import Stored
from dask_renyi.result.variables import NOTES
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.source import Source
from dask_renyi.settings import GENERATED, LEAST_CHANGE, Threshold

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Path = str | os.PathLike[str]


class Result(Evaluation):
    """A finished evaluation. Print it for the summary in words."""

    def __repr__(self) -> str:
        return text.summary(self.summary())

    def _repr_html_(self) -> str:
        from dask_renyi.report import page

        return page.embedded(self)

    def plot(self, name: str) -> "Figure":
        """One of the report's plots: frontier, realism, map or prd."""
        from dask_renyi.report import plots

        return plots.draw(self, name)

    def report(
        self, path: Path, history: Path | None = None, compared: comparison.Comparison | None = None
    ) -> None:
        """Write one HTML file that needs no network, with a trend or a comparison if given."""
        from dask_renyi.report import page

        runs = [] if history is None else monitoring.read_history(Location.parse(history))
        export.target(path, ".html", ".htm").write(page.render(self, runs, compared).encode())

    def worst(self, count: int = 20, select: str = "all") -> "pd.DataFrame":
        """The least realistic rows of a selection, or the real rows most surely missed."""
        return selection.worst(self.stored, select, count)

    def export(self, path: Path, select: str = "all") -> int:
        """Write a selection's rows as .csv or .parquet, and return how many there were."""
        return export.write_table(self.stored, select, path)

    def write_kept(self, out: Path, generated: Any = None) -> int:
        """Write the embeddings that are neither outliers nor copies as Zarr, and count them.

        They are read from where the evaluation found them, unless `generated` gives them.
        """
        generated = self.stored.record["addresses"][GENERATED] if generated is None else generated
        if generated is None:
            raise InputError("the generated set came from memory; pass it as generated=")
        kept = selection.mask(self.stored, "kept")
        kinds = NOTES.keys() & self.generated.coords.keys()
        known = {kind: self.stored.read(f"{GENERATED}/{kind}") for kind in kinds}
        expected = self.stored.record["identity"]["inputs"][GENERATED]
        source = Source(generated, GENERATED)
        return rewriting.rewrite(source, Location.parse(out), known, kept, expected)[0]

    def set_threshold(
        self, fdr: float = 0.05, outlier_rate: float | None = None, realism_cut: float | None = None
    ) -> "Result":
        """Flag the rows anew, in the store, and return the result as it then is."""
        return Result(flagging.reflag(self.stored, Threshold(fdr, outlier_rate, realism_cut)))

    def append_history(self, path: Path, name: str | None = None) -> None:
        """Add this run's figures to a JSON Lines file, unless they are there already."""
        monitoring.append_history(Location.parse(path), self, name)

    def prometheus(self, labels: dict[str, str] | None = None) -> str:
        """The figures in Prometheus' text format."""
        return monitoring.prometheus(self.summary(), labels or {})


def open_result(path: Path) -> Result:
    """Open a finished result store. One that is unfinished or has lost a chunk is refused."""
    return Result(Stored.open(Location.parse(path)))


def compare(
    old: Path | Result, new: Path | Result, *, min_change: float = LEAST_CHANGE
) -> comparison.Comparison:
    """Test whether the new model is worse than the old, on which side, and where.

    `min_change` is the least rise that matters, in a gap or in the copy rate.
    """
    before, after = (one if isinstance(one, Result) else open_result(one) for one in (old, new))
    return comparison.compare(before, after, min_change)

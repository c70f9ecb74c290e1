"""The functions that read embeddings."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from dask_renyi.api.results import Result
from dask_renyi.errors import InputError
from dask_renyi.pipeline import forecast, rewriting
from dask_renyi.pipeline.analysis import analyze
from dask_renyi.pipeline.baselines import compute_baselines
from dask_renyi.pipeline.request import Request
from dask_renyi.pipeline.run import execute
from dask_renyi.result.objects import Evaluation, Neighbors
from dask_renyi.runtime import notes
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.resources import Resources
from dask_renyi.runtime.source import Source
from dask_renyi.settings import (
    GENERATED,
    LEAST_ROWS,
    REAL,
    TABLE_WIDTH,
    TRAIN,
    Estimate,
    Search,
    Threshold,
)
from dask_renyi.stats.baselines import registry

if TYPE_CHECKING:
    from distributed import Client

Path = str | os.PathLike[str]
Baselines = str | Iterable[str] | Mapping[str, Mapping[str, Any]]


def _request(
    real: Any,
    generated: Any,
    out: Path | None,
    *,
    n_neighbors: int = TABLE_WIDTH,
    search: str = "auto",
    metric: str = "euclidean",
    seed: int = 0,
    train: Any = None,
    groups: Any = None,
    ids: Any = None,
    labels: Any = None,
    images: Any = None,
    texts: Any = None,
    reuse: Path | Evaluation | Neighbors | None = None,
    overwrite: bool = False,
    scratch: Path | None = None,
    trust_inputs: bool = False,
    **resources: Any,
) -> Request:
    settings, workers = Search(n_neighbors, search, metric, seed), Resources(**resources)
    if isinstance(reuse, Evaluation | Neighbors):
        if reuse.stored.location is None:
            raise InputError("reuse needs a result in storage: make the earlier one with out=")
        reuse = reuse.stored.location.url
    store, temporary, old = (
        None if x is None else Location.parse(x) for x in (out, scratch, reuse)
    )
    given = {REAL: real, GENERATED: generated} | ({} if train is None else {TRAIN: train})
    sources = {name: Source(value, name) for name, value in given.items()}
    kinds = {"group": groups, "id": ids, "label": labels, "image": images, "text": texts}
    known = notes.gather(sources, {kind: its for kind, its in kinds.items() if its is not None})
    return Request(
        sources, known, settings, workers, overwrite, trust_inputs, store, temporary, old
    )


def _table_width(k: int, baselines: Mapping[str, Mapping[str, Any]]) -> int:
    return max(TABLE_WIDTH, k, *(options.get("k", 0) for options in baselines.values()))


def evaluate(
    real: Any,
    generated: Any,
    out: Path | None = None,
    *,
    alpha: float = 2.0,
    k: int = 5,
    estimator: str = "calibrated",
    dimension: float | str = "ambient",
    search: str = "auto",
    metric: str = "euclidean",
    fdr: float = 0.05,
    outlier_rate: float | None = None,
    realism_cut: float | None = None,
    baselines: Baselines = (),
    train: Any = None,
    groups: Any = None,
    reuse: Path | Evaluation | Neighbors | None = None,
    overwrite: bool = False,
    scratch: Path | None = None,
    client: "Client | str | None" = None,
    seed: int = 0,
    **options: Any,
) -> Result:
    """Estimate the Rényi precision and recall of `generated` against `real`, and audit each row.

    Args:
        real, generated: Embeddings, a row for each sample: an array, a table or a path.
        out: Where to keep the result store. Without it, the result is held in memory.
        alpha: The divergence's order, above 0. At 1 it is the Kullback-Leibler divergence.
        k: The neighbor rank that the estimator and the gap use.
        estimator: calibrated, poczos-schneider, neighbor-ratio, gaussian or kde.
        dimension: For poczos-schneider: "ambient", "intrinsic" or a number.
        search: auto, exact or approximate.
        metric: euclidean or cosine.
        fdr: The false discovery rate at which rows are flagged.
        outlier_rate, realism_cut: Flag a fixed share instead, or all below a realism.
        baselines: "all", names of published metrics, or a mapping from names to their options.
        train: A training set to check for copies, where it is not the real set.
        groups: A group for each row, where rows are not independent.
        reuse: An earlier result, whose searches are taken where they still apply.
        overwrite: Replace another result at `out`, once this one is finished.
        scratch: Where to keep temporary files. By default, inside `out`.
        client: A Dask client or a scheduler's address. By default the current client, if any.
        seed: For every sample and fold that is drawn.
        **options: `ids`, `labels`, `images` and `texts` describe the rows. Each of them, like
            `groups`, is an array or a file for the generated rows, or a (real, generated) pair.
            `workers` and `memory_limit` start a local cluster, `timeout` is the seconds to wait
            for a worker, `progress=False` keeps stderr quiet, and `trust_inputs=True` accepts
            inputs that look like a mistake.

    Raises:
        InputError: A ValueError that names what is wrong with the inputs or options.
    """
    estimate = Estimate(alpha, k, estimator, dimension)
    threshold = Threshold(fdr, outlier_rate, realism_cut)
    chosen = registry.choose(baselines, has_train=train is not None)
    request = _request(
        real,
        generated,
        out,
        n_neighbors=_table_width(estimate.k, chosen),
        search=search,
        metric=metric,
        seed=seed,
        train=train,
        groups=groups,
        reuse=reuse,
        overwrite=overwrite,
        scratch=scratch,
        client=client,
        **options,
    )
    settings = asdict(estimate) | asdict(threshold) | {"baselines": chosen}
    stages = partial(
        analyze, estimate=estimate, threshold=threshold, notes=request.notes, baselines=chosen
    )
    request = replace(request, settings=settings, least_rows=LEAST_ROWS, analyze=stages)
    return Result(execute(request))


def neighbors(
    real: Any,
    generated: Any,
    out: Path | None = None,
    *,
    n_neighbors: int = TABLE_WIDTH,
    **options: Any,
) -> Neighbors:
    """Find every row's nearest real and nearest generated rows, itself left out.

    The options are those of `evaluate` that concern the inputs, the search and the workers.
    """
    return Neighbors(execute(_request(real, generated, out, n_neighbors=n_neighbors, **options)))


def baseline_metrics(
    real: Any, generated: Any, baselines: Baselines = "all", **options: Any
) -> dict[str, Any]:
    """Compute published metrics alone, without the Rényi estimate or the audit.

    Returns `baselines`, each metric's value or None, and `baseline_details`, which has each one's
    settings and the reason for a None. The options are as for `neighbors`.
    """
    chosen = registry.choose(baselines, has_train=options.get("train") is not None)
    out = options.pop("out", None)
    request = _request(real, generated, out, n_neighbors=_table_width(1, chosen), **options)
    stages = partial(compute_baselines, chosen=chosen)
    stored = execute(replace(request, settings={"baselines": chosen}, analyze=stages))
    return stored.record["summary"]


def plan(real: Any, generated: Any, **options: Any) -> dict[str, Any]:
    """Forecast an evaluation's tasks, memory, scratch space and time, from the shapes alone.

    The options are as for `neighbors`. With `workers` and `memory_limit`, nothing is started.
    """
    return forecast.forecast(_request(real, generated, None, **options))


def convert(source: Any, out: Path) -> tuple[int, int]:
    """Stream embeddings in any readable form into well-chunked Zarr, and return their shape.

    `out` becomes an array or, if the rows have ids, labels, image paths or texts, a group.
    """
    opened = Source(source, "input")
    known = {kind: notes.plain(values) for kind, values in opened.notes().items()}
    return rewriting.rewrite(opened, Location.parse(out), known)

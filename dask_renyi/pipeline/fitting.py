"""Stage 3: fit, on bounded samples, the models that later passes apply to every row."""

from typing import NamedTuple

import numpy as np

from dask_renyi.hashing import uniform
from dask_renyi.pipeline import table
from dask_renyi.pipeline.job import Job, keep
from dask_renyi.pipeline.memory import FIT_BYTES
from dask_renyi.runtime.packing import Arrays
from dask_renyi.runtime.workers import Workers
from dask_renyi.search import cells
from dask_renyi.settings import OTHER, REAL, SIDES
from dask_renyi.stats import gaps
from dask_renyi.stats.audit.cues import RealShape
from dask_renyi.stats.neighborhood import Neighborhood, Twins, intrinsic_dimension
from dask_renyi.stats.score import modes
from dask_renyi.stats.score.directions import Directions
from dask_renyi.stats.score.space import LEADING_AXES, Space

_MOST_SAMPLE_ROWS = 49_152
_MOST_SPACE_ROWS = 24_000
_SAMPLE_PER_MODE = 150


class Scale(NamedTuple):
    """Of the data, as the neighbor table shows it."""

    dimension: np.ndarray
    radius: np.ndarray  # A real row's typical distance to its last real neighbor.
    depth: np.ndarray


def sample_size(job: Job, side: str) -> int:
    """Half of the sample, or more if the other side cannot fill its half."""
    total = min(_MOST_SAMPLE_ROWS, FIT_BYTES // (4 * min(job.sets[side].width, LEADING_AXES)))
    return min(job.sets[side].count, max(total // 2, total - job.sets[OTHER[side]].count))


def is_sampled(job: Job, side: str, block: int) -> np.ndarray:
    staged = job.sets[side]
    return staged.is_sampled(staged.ids(block), sample_size(job, side))


def stacked(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def mode_scales(job: Job) -> dict[int, int]:
    return modes.scales(sum(job.sets[side].count for side in SIDES))


def _sample_table(job: Job, side: str, span: range) -> Arrays:
    parts = []
    for block in span:
        near, picked = table.neighborhood(job, side, block), is_sampled(job, side, block)
        parts.append({name: values[picked] for name, values in near._asdict().items()})
    return stacked(parts)


def _fit_space(job: Job) -> Arrays:
    """Both sets are sampled at one rate. A fit favors its own rows, which must not show a label."""
    sets = [job.sets[side] for side in SIDES]
    rows = min(_MOST_SPACE_ROWS, FIT_BYTES / (4 * sets[0].width))
    rate = rows / sum(staged.count for staged in sets)
    sample = np.concatenate([staged.sample(rate * staged.count)["rows"] for staged in sets])
    return Space.fit(sample[cells.distinct(sample)])._asdict()


def _fit_regions(job: Job) -> Arrays:
    """From the real set alone, so that two nights share them."""
    real = job.sets[REAL]
    rows = real.sample(min(200 * gaps.REGIONS, FIT_BYTES / real.row_bytes))["rows"]
    count = min(gaps.REGIONS, len(rows) // 40)
    return {"centroids": cells.in_chain(cells.train(rows, count, real.seed, rounds=12))}


def _join_sample(job: Job, parts: list[str]) -> Arrays:
    near = Neighborhood(**stacked([job.load(name) for name in parts]))
    real = near.real_distance[~near.is_generated]
    # A real set of one repeated row has no scale of its own.
    lists = real if real[:, -1].any() else near.generated_distance
    dimension = intrinsic_dimension(lists, job.sets[REAL].width)
    radius = np.median(lists[lists[:, -1] > 0, -1]) if lists[:, -1].any() else 1.0
    twins = Twins(near, dimension)
    scale = Scale(np.array(dimension), np.array(radius), np.array(twins.depth()))
    (job.scratch / "models/scale").save(scale._asdict())
    space, coordinates = Space(**job.load("models/space")), []
    for side in SIDES:
        for part in job.sets[side].sample_parts():
            drawn = job.sets[side].sample(sample_size(job, side), part)
            # By block: rounding follows a product's shape, and parts follow the input's chunks.
            ends = np.flatnonzero(np.diff(drawn["ids"] // job.sets[side].block_rows)) + 1
            for rows in np.split(drawn["rows"], ends):
                coordinates.append(space.project(rows)[:, :LEADING_AXES].copy())
    (job.scratch / "models/coordinates").save_rows(np.concatenate(coordinates)[twins.fitted()])
    known = {"labels": near.is_generated, "folds": twins.folds(job.search.seed), "ids": near.ids}
    return {name: values[twins.fitted()] for name, values in known.items()}


def _fit_modes(job: Job, count: int, clusterings: int) -> Arrays:
    coordinates = (job.scratch / "models/coordinates").load_rows()
    trained = []
    for seed in range(job.search.seed, job.search.seed + clusterings):
        picked = np.argsort(uniform(np.arange(len(coordinates)), seed))[: _SAMPLE_PER_MODE * count]
        trained.append(cells.train(coordinates[picked], count, seed, rounds=8))
    return modes.Modes.of(trained, coordinates, cells.closest_in_each)._asdict()


def _fit_directions(job: Job) -> Arrays:
    sample = job.load("models/sample")
    coordinates = (job.scratch / "models/coordinates").load_rows()
    return Directions.fit(coordinates, sample["labels"], sample["folds"])._asdict()


def _fit_shape(job: Job) -> Arrays:
    real, sample = job.sets[REAL], job.load("models/sample")
    drawn = real.sample(min(sample_size(job, REAL), FIT_BYTES / real.row_bytes))
    mine = ~sample["labels"]
    _, here, there = np.intersect1d(drawn["ids"], sample["ids"][mine], return_indices=True)
    coordinates = Space(**job.load("models/space")).project(drawn["rows"][here])
    return RealShape.fit(coordinates, sample["folds"][mine][there])._asdict()


def fit_models(job: Job, workers: Workers) -> None:
    passes = job.each_span("table-sample", _sample_table)
    samplers = {name: task for side in SIDES for name, task in passes[side].items()}
    first = {"models/space": (_fit_space, job), "models/regions": (_fit_regions, job)}
    keep(job, workers, "sampling", first | samplers)
    keep(job, workers, "sampling", {"models/sample": (_join_sample, job, list(samplers))})
    scales = sorted(mode_scales(job).items(), reverse=True)
    fitters = {f"models/modes-{count}": (_fit_modes, job, count, times) for count, times in scales}
    directions = {"models/directions": (_fit_directions, job)}
    keep(job, workers, "fitting", directions | fitters | {"models/shape": (_fit_shape, job)})

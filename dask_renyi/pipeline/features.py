"""Stage 4: two passes that give every row its experts' predictions and its audit measures.

The first does all that needs only the row, and adds up the ridge regressions' sums. The second
applies those regressions, and what needs a few bytes about the row's neighbors.
"""

import numpy as np

from dask_renyi.pipeline import fitting, table
from dask_renyi.pipeline.job import Job, add, combined, keep, prefixed, reduce
from dask_renyi.pipeline.table import Pair
from dask_renyi.runtime.packing import Arrays
from dask_renyi.runtime.workers import Workers
from dask_renyi.search import cells
from dask_renyi.settings import GENERATED, OTHER, REAL, SIDES, TRAIN
from dask_renyi.stats import gaps
from dask_renyi.stats.audit import cues
from dask_renyi.stats.neighborhood import FOLDS, Twins
from dask_renyi.stats.score.directions import Directions
from dask_renyi.stats.score.local import local_features
from dask_renyi.stats.score.modes import Modes
from dask_renyi.stats.score.ridge import Ridge, dense_sums
from dask_renyi.stats.score.space import Space

_DENSE = ("linear", "polynomial")


def _mode_names(job: Job) -> list[str]:
    return [f"modes-{count}" for count in fitting.mode_scales(job)]


def _from_table(job: Job, side: str, block: int, twins: Twins, scale: fitting.Scale) -> Arrays:
    near, other, seed = twins.near, OTHER[side], job.search.seed
    typical = float(scale.dimension), float(scale.radius)
    found = {
        "folds": twins.folds(seed),
        "units": twins.resampling_units(seed),
        "leaders": twins.leaders(),
        "is_fitted": twins.fitted(),
        "is_distinct": twins.earlier() == 0,
        "distance": cues.log_distance(twins, to_generated=False),
        "generated_distance": cues.log_distance(twins, to_generated=True),
        "crowding": cues.crowding(twins, float(scale.radius)),
        f"nearest_{other}": getattr(near, f"{other}_index")[:, 0],
        f"nearest_{other}_distance": near.other_distance[:, 0],
    }
    if side == GENERATED:
        found["is_copy"] = cues.is_near_copy(near.real_distance, *typical)
        found["is_repeat"] = cues.is_near_copy(near.generated_distance, *typical)
        if TRAIN in job.sets:
            index, distance = table.read(job, Pair(GENERATED, TRAIN), block)
            found["is_copy"] |= cues.is_near_copy(distance, *typical)
            found |= {"nearest_train": index[:, 0], "nearest_train_distance": distance[:, 0]}
    return found


def _measure_span(job: Job, side: str, span: range, k: int) -> Arrays:
    space, scale = Space(**job.load("models/space")), fitting.Scale(**job.load("models/scale"))
    directions = Directions(**job.load("models/directions"))
    shape = cues.RealShape(**job.load("models/shape"))
    modes = {name: Modes(**job.load(f"models/{name}")) for name in _mode_names(job)}
    regions, shared = job.load("models/regions")["centroids"], []
    sums: Arrays = {}
    for block in span:
        rows = job.sets[side].block(block)
        twins = Twins(table.neighborhood(job, side, block), float(scale.dimension))
        found, coordinates = _from_table(job, side, block, twins, scale), space.project(rows)
        folds, fitted = found["folds"], found["is_fitted"]
        sighted, blind = local_features(twins, int(scale.depth), k)
        found |= {
            "size": space.log_size(rows),
            "whitened": shape.log_size(coordinates, folds),
            "region": cells.closest(rows, regions),
            "map_x": coordinates[:, 0],
            "map_y": coordinates[:, 1] if coordinates.shape[1] > 1 else np.zeros(len(rows)),
            "sighted": np.hstack([sighted, directions.predict(coordinates, folds)]),
            "blind": blind,
        }
        add(sums, {"counts": np.bincount(folds[fitted], minlength=FOLDS)})
        for name, basis in zip(_DENSE, (coordinates, space.polynomial(coordinates)), strict=True):
            add(sums, prefixed(name, dense_sums(basis[fitted], folds[fitted])))
        for name, model in modes.items():
            columns, values = model.membership(coordinates, cells.closest_in_each)
            add(sums, prefixed(name, model.sums(columns[fitted], values[fitted], folds[fitted])))
            found |= prefixed(
                name, {"columns": columns, "values": (255 * values).round().astype(np.uint8)}
            )
        job.block_file("measures", side, block).save(found)
        shared.append(found["distance"].astype(np.float32) if side == REAL else found["units"])
    (job.scratch / f"shared/{side}-{span.start}").save_rows(np.concatenate(shared))
    return sums


def _fit_ridge(job: Job, name: str, parts: dict[str, list[str]]) -> Arrays:
    sums: list[Arrays] = [{}, {}]
    for total, side in zip(sums, SIDES, strict=True):
        for part in parts[side]:
            add(total, (job.scratch / part).load(("counts", f"{name}:")))
    keys = (f"{name}:gram", f"{name}:totals", "counts")
    grams, totals, counts = (np.stack([its[key] for its in sums]) for key in keys)
    return Ridge.fit(grams.sum(0), totals, counts)._asdict()


def _shared(job: Job, side: str) -> np.ndarray:
    """The few bytes a row that neighbors need: real rows' distances, generated rows' units."""
    files = (job.scratch / f"shared/{side}-{span.start}" for span in job.spans(side))
    return np.concatenate([file.load_rows() for file in files])


def _predict_span(job: Job, side: str, span: range) -> Arrays:
    space, scale = Space(**job.load("models/space")), fitting.Scale(**job.load("models/scale"))
    ridges = {
        name: Ridge(**job.load(f"models/ridge-{name}")) for name in (*_DENSE, *_mode_names(job))
    }
    real_distances, generated_units = _shared(job, REAL), _shared(job, GENERATED)
    sums: Arrays = {}
    narrow, sampled = space.narrowed(ridges["linear"].weights), []
    for block in span:
        found = job.block_file("measures", side, block).load()
        folds, projected = found["folds"], narrow.project(job.sets[side].block(block))
        predictions = [
            ridges["linear"].of_products(projected[:, -FOLDS:], folds),
            ridges["polynomial"].dense(space.polynomial(projected[:, :-FOLDS]), folds),
        ]
        for name in _mode_names(job):
            columns, values = found.pop(f"{name}:columns"), found.pop(f"{name}:values")
            predictions.append(ridges[name].sparse(columns, values / np.float32(255), folds))
        found["sighted"] = np.column_stack([found["sighted"], *predictions])
        twins = Twins(table.neighborhood(job, side, block), float(scale.dimension))
        found["isolation"] = cues.isolation(twins, found["distance"], real_distances)
        add(sums, {"to_real": gaps.sums_to_real(twins, found["units"])})
        if side == REAL:
            add(
                sums,
                {"to_generated": gaps.sums_to_generated(twins, found["region"], generated_units)},
            )
        else:
            copies = [np.bincount(found["units"], w, FOLDS) for w in (found["is_copy"], None)]
            add(sums, {"copies": np.stack(copies, axis=1)})
        job.block_file("features", side, block).save(found)
        picked = fitting.is_sampled(job, side, block)
        sampled.append({name: values[picked] for name, values in found.items()})
    (job.scratch / f"feature-sample/{side}-{span.start}").save(fitting.stacked(sampled))
    return sums


def sample(job: Job) -> Arrays:
    """The sampled rows' features, with `labels` to tell the generated ones."""
    parts = []
    for side in SIDES:
        for span in job.spans(side):
            part = job.load(f"feature-sample/{side}-{span.start}")
            parts.append(part | {"labels": np.full(len(part["folds"]), side == GENERATED)})
    shared = parts[0].keys() & parts[-1].keys()
    return fitting.stacked([{name: part[name] for name in sorted(shared)} for part in parts])


def make_features(job: Job, workers: Workers, k: int) -> dict[str, Arrays]:
    """Returns each side's sums for the gaps and the copy rate, which are small."""
    parts = reduce(job, workers, "measuring rows", job.each_span("measure-sums", _measure_span, k))
    names = [*reversed(_mode_names(job)), *_DENSE]
    keep(job, workers, "fitting", {f"models/ridge-{n}": (_fit_ridge, job, n, parts) for n in names})
    parts = reduce(job, workers, "predicting", job.each_span("gap-sums", _predict_span))
    return {side: combined(job, parts[side]) for side in SIDES}

"""Stage 6: count the rows along the score line, estimate, and write each row's results."""

import numpy as np

from dask_renyi.pipeline import fitting, judging, table
from dask_renyi.pipeline.job import Job, add, combined, keep, prefixed, reduce, section
from dask_renyi.result.variables import Variable, sample_variables, train_variables
from dask_renyi.runtime.packing import Arrays
from dask_renyi.runtime.workers import Workers
from dask_renyi.settings import GENERATED, JUDGED, OTHER, REAL, SIDES, TRAIN, Estimate
from dask_renyi.stats import curves, estimators, line, renyi, sensitivity
from dask_renyi.stats.audit import conformal
from dask_renyi.stats.estimators import Batch, Estimator, toward
from dask_renyi.stats.score.space import Space


def _estimator(job: Job, settings: Estimate, judge: judging.Judge) -> Estimator:
    def sample(side: str) -> tuple[np.ndarray, np.ndarray]:
        rows = job.load("models/sample")
        mine = rows["labels"] == (side == GENERATED)
        drawn = job.sets[side].sample(min(estimators.KDE_ROWS, fitting.sample_size(job, side)))
        _, here, there = np.intersect1d(drawn["ids"], rows["ids"][mine], return_indices=True)
        space = Space(**job.load("models/space"))
        return space.rotate(drawn["rows"][here]), rows["folds"][mine][there]

    facts = estimators.Facts(
        {side: job.sets[side].count for side in SIDES},
        job.sets[REAL].width,
        float(job.load("models/scale")["dimension"]),
        len(judge.line.edges) + 1,
        sample,
    )
    return estimators.BY_NAME[settings.estimator](settings, facts)


def _batch(job: Job, side: str, block: int, rows: Arrays) -> Batch:
    return Batch(
        side,
        rows["folds"],
        rows["units"],
        rows["bins"],
        lambda: table.neighborhood(job, side, block),
        lambda: Space(**job.load("models/space")).rotate(job.sets[side].block(block)),
    )


def _judged(job: Job, side: str, block: int, judge: judging.Judge) -> Arrays:
    return judge.judge(job.block_file("features", side, block).load())


def _count_span(job: Job, side: str, span: range, settings: Estimate) -> Arrays:
    judge, lines = judging.Judge(job.load("models/judge")), judging.frontier_lines(job)
    estimator = _estimator(job, settings, judge)
    sums: Arrays = {}
    for block in span:
        rows = _judged(job, side, block, judge)
        add(sums, prefixed("estimator", estimator.sums(_batch(job, side, block, rows))))
        trusted = rows["is_distinct"] & ~rows[f"{side}_junk"]
        own = rows["surprise" if side == REAL else "absence"]
        add(sums, {"reference": conformal.tally(own[trusted])})
        for share, its in lines.items():
            kept = (rows["surprise"] <= its.most_surprise) | (side == REAL)
            add(sums, {f"line:{share}": its.tally(its.score(rows)[kept])})
    return sums


def _frontier(job: Job, totals: dict[str, Arrays], alpha: float) -> Arrays:
    lines, edge = judging.frontier_lines(job), conformal.edge(totals[REAL]["reference"])
    points = []
    for share, its in reversed(lines.items()):
        point = {"kept": share, "threshold": conformal.realism(np.array(its.most_surprise), edge)}
        for name, side in JUDGED.items():
            own, other = (toward(side, totals[s][f"line:{share}"]) for s in (side, OTHER[side]))
            point[f"{name}_divergence"] = line.divergence(own, other, alpha)
            point[f"{name}_saturated"] = line.is_saturated(own, other, alpha)
            point[f"{name}_share"] = line.share(own, other)
        points.append(point)
    return {name: np.array([point[name] for point in points]) for name in points[0]}


def _curves(totals: dict[str, Arrays], alpha: float) -> Arrays:
    real, generated = (totals[side]["line:1.0"] for side in SIDES)
    axes = {"slope": curves.SLOPES, "weight": curves.WEIGHTS}
    return (
        axes | curves.prd(real, generated) | curves.djolonga(*curves.coarse(real, generated), alpha)
    )


def _estimate(job: Job, parts: dict[str, list[str]], settings: Estimate) -> Arrays:
    totals = {side: combined(job, parts[side]) for side in SIDES}
    (job.scratch / "models/totals").save(
        {f"{side}:{name}": totals[side][name] for side in SIDES for name in totals[side]}
    )
    estimator = _estimator(job, settings, judging.Judge(job.load("models/judge")))
    sums = {side: section("estimator", totals[side]) for side in SIDES}
    found = prefixed("frontier", _frontier(job, totals, settings.alpha))
    found |= prefixed("curves", _curves(totals, settings.alpha))
    for side in SIDES:
        found[f"{side}:divergence"] = estimator.divergence(side, sums)
        found[f"{side}:warnings"] = np.array(estimator.warnings(side, sums), str)
    return found


def variables(job: Job, side: str) -> dict[str, Variable]:
    dtype, trained = job.sets[side].dtype, side == GENERATED and TRAIN in job.sets
    return sample_variables(side, dtype) | (train_variables(dtype) if trained else {})


def _write_span(job: Job, side: str, span: range, settings: Estimate) -> Arrays:
    judge, staged = judging.Judge(job.load("models/judge")), job.sets[side]
    estimator, stored = _estimator(job, settings, judge), job.load("models/totals")
    totals = {name: section("estimator", section(name, stored)) for name in SIDES}
    real, generated = (stored[f"{name}:reference"] for name in SIDES)
    columns, parts = variables(job, side), []
    sums: Arrays = {}
    for block in span:
        rows = _judged(job, side, block, judge)
        ratios = estimator.log_ratios(_batch(job, side, block, rows), totals)
        add(sums, sensitivity.tally(ratios, settings.alpha))
        rows["contribution"] = renyi.contribution(ratios, settings.alpha)
        rows["realism"] = conformal.realism(rows["surprise"], conformal.edge(real))
        if side == REAL:
            rows["p_value"] = conformal.p_values(rows["absence"], generated)
            rows["is_outlier"] = rows[f"{REAL}_junk"]
        else:
            rows["p_value"] = conformal.p_values(rows["surprise"], real)
        parts.append({name: rows[name] for name in columns.keys() & rows.keys()})
    for name, values in fitting.stacked(parts).items():
        values = values.astype(columns[name].dtype)
        values = values / staged.scale if name.endswith("_distance") else values
        job.store.write(f"{side}/{name}", staged.rows_of(span).start, values)
    return sums


def score(job: Job, workers: Workers, settings: Estimate) -> Arrays:
    """Returns the estimates, the frontier and the curves, which are small."""
    parts = reduce(job, workers, "counting", job.each_span("counts", _count_span, settings))
    keep(job, workers, "estimating", {"models/estimates": (_estimate, job, parts, settings)})
    for side in SIDES:
        staged = job.sets[side]
        for name, (dtype, description) in variables(job, side).items():
            job.store.create(
                f"{side}/{name}", {"sample": staged.count}, dtype, staged.block_rows, description
            )
    parts = reduce(job, workers, "writing", job.each_span("written", _write_span, settings))
    found = job.load("models/estimates")
    for side in SIDES if estimators.BY_NAME[settings.estimator].has_terms else ():
        rest = sensitivity.without_worst(combined(job, parts[side]), settings.alpha)
        found[f"{side}:without_worst"] = np.array(rest)
    return found

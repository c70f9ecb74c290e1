"""All that follows the search, in order, and the summary that it leaves in the store."""

from collections.abc import Mapping

import numpy as np

from dask_renyi.pipeline import features, fitting, flagging, judging, scoring
from dask_renyi.pipeline.baselines import Chosen, compute_baselines
from dask_renyi.pipeline.job import Job, section
from dask_renyi.pipeline.recording import finite, write_column, write_table
from dask_renyi.result.variables import NOTES
from dask_renyi.runtime.notes import Notes
from dask_renyi.runtime.packing import Arrays
from dask_renyi.runtime.store import Record
from dask_renyi.runtime.workers import Workers
from dask_renyi.settings import GENERATED, JUDGED, REAL, SIDES, Estimate, Threshold
from dask_renyi.stats import gaps, jackknife

_NOISE = 0.02  # A divergence below this has no parts worth naming.


def _side(name: str, estimates: Arrays, gap: float) -> Record:
    mine, frontier = section(JUDGED[name], estimates), section("frontier", estimates)
    divergence, rest = mine["divergence"][0], mine.get("without_worst", np.nan)
    warnings = mine["warnings"].tolist()
    if np.isnan(gap):
        warnings.append("There is no gap, as repeats fill every row's list of neighbors.")
    owed = np.clip(1 - rest / divergence, 0, 1) if divergence > _NOISE else np.nan
    return {
        "divergence": finite(divergence),
        "interval": [finite(end) for end in jackknife.interval(divergence, mine["divergence"][1:])],
        "saturated": bool(frontier[f"{name}_saturated"][-1] or np.isinf(divergence)),
        "share": float(frontier[f"{name}_share"][-1]),
        "gap": finite(gap),
        "worst_percent_part": finite(owed),
        "without_worst_percent": finite(rest),
        "warnings": warnings,
    }


def _comparison(job: Job, sums: Mapping[str, Arrays]) -> Arrays:
    unit = np.log(job.sets[REAL].scale)  # Two nights may have been staged at different scales.
    copies = jackknife.left_out(sums[GENERATED]["copies"])
    return {
        "precision_distance": gaps.means(jackknife.left_out(sums[GENERATED]["to_real"])) - unit,
        "recall_distance": gaps.means(sums[REAL]["to_generated"]) - unit,
        "region_rows": sums[REAL]["to_generated"][0, :, -1].astype(np.int64),
        "copy_rate": copies[:, 0] / np.maximum(copies[:, 1], 1),
    }


def analyze(
    job: Job,
    workers: Workers,
    estimate: Estimate,
    threshold: Threshold,
    notes: Mapping[str, Notes],
    baselines: Chosen,
) -> Record:
    fitting.fit_models(job, workers)
    sums = features.make_features(job, workers, estimate.k)
    judging.fit_judges(job, workers)
    estimates = scoring.score(job, workers, estimate)
    for group in ("frontier", "curves"):
        write_table(job, group, section(group, estimates))
    write_table(job, "comparison", _comparison(job, sums))
    for side in SIDES:
        for kind in NOTES.keys() & notes[side].keys():
            write_column(job, side, kind, notes[side][kind], NOTES[kind])
    counts = {side: job.sets[side].count for side in SIDES}
    within, n, m = sums[REAL]["to_real"], counts[REAL], counts[GENERATED]
    gap = {
        "precision": gaps.precision_gap(sums[GENERATED]["to_real"], within, estimate.k, n),
        "recall": gaps.recall_gap(sums[REAL]["to_generated"], within, estimate.k, n, m),
    }
    summary = {name: _side(name, estimates, gap[name]) for name in JUDGED}
    dimension = {"intrinsic_dimension": float(job.load("models/scale")["dimension"])}
    flags = flagging.flag(job.store, workers, counts, threshold)
    return summary | dimension | flags | compute_baselines(job, workers, baselines)

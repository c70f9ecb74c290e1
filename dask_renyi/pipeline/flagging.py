"""Stage 7: set the flags by a threshold, and tally them by class and region.

It reads only the result store, so it can run again on a finished one.
"""

import tempfile
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from dask_renyi.result.stored import Stored
from dask_renyi.runtime.location import Location
from dask_renyi.runtime.output import claim
from dask_renyi.runtime.progress import Progress
from dask_renyi.runtime.store import Record, Store
from dask_renyi.runtime.task import full_disk_explained
from dask_renyi.runtime.workers import Threads, Workers
from dask_renyi.settings import GENERATED, REAL, SIDES, Threshold
from dask_renyi.stats.audit import thresholds

if TYPE_CHECKING:
    import pandas as pd

_EXAMPLES = 3
_MOST_CLASSES = 1000
_SPAN_ROWS = 2**18  # A multiple of every chunk size.
_READ = {"p_value", "realism", "region", "label", "id", "is_copy", "is_repeat", "is_crowded"}
_COUNTED = {
    GENERATED: {"outliers": "is_outlier", "copies": "is_copy", "repeats": "is_repeat"},
    REAL: {"missed": "is_missed", "reference_outliers": "is_outlier"},
}


def _tally(store: Store, side: str, rows: slice, name: str) -> thresholds.Tally:
    tally = thresholds.p_tally if name == "p_value" else thresholds.realism_tally
    return tally(store.read(f"{side}/{name}", rows))


def _flag(store: Store, side: str, rows: slice, rule: str, cut: float) -> dict[str, "pd.DataFrame"]:
    import pandas as pd

    present = (store.location / side).names()
    wanted = _READ | ({"is_outlier"} if side == REAL else set())
    table = {name: store.read(f"{side}/{name}", rows) for name in wanted & present}
    flagged = table[rule] <= cut if rule == "p_value" else table[rule] < cut
    flag = "is_outlier" if side == GENERATED else "is_missed"
    table[flag] = flagged
    store.write(f"{side}/{flag}", rows.start, flagged)
    if side == GENERATED:
        words = np.array(["", "far", "collapsed", "copied"], np.dtypes.StringDType())
        reasons = np.where(table["is_copy"], 3, flagged * (1 + table["is_crowded"]))
        store.write(f"{side}/reason", rows.start, words[reasons])
    table.setdefault("id", np.arange(rows.start, rows.start + len(flagged)))
    frame = pd.DataFrame(
        {n: v.astype(object) if v.dtype.kind == "T" else v for n, v in table.items()}
    )
    counts = pd.DataFrame({side: 1} | {name: frame[its] for name, its in _COUNTED[side].items()})
    found = {key: counts.groupby(frame[key]).sum() for key in ("region", "label") if key in frame}
    return found | {"examples": _worst(frame.loc[flagged, ["region", "p_value", "id"]])}


def _worst(flagged: "pd.DataFrame") -> "pd.DataFrame":
    return flagged.sort_values("p_value", kind="stable").groupby("region").head(_EXAMPLES)


def _by(key: str, tallies: Mapping[str, list[dict[str, "pd.DataFrame"]]]) -> "pd.DataFrame":
    import pandas as pd

    frames = [part[key] for side in SIDES for part in tallies[side] if key in part]
    if not frames:
        return pd.DataFrame()
    mixed = len({frame.index.dtype.kind for frame in frames}) > 1  # Numbers here, and text there.
    frames = [frame.rename(index=str) if mixed else frame for frame in frames]
    return pd.concat(frames).groupby(level=0).sum().astype(int).rename_axis(key)


def flag(store: Store, workers: Workers, counts: Mapping[str, int], threshold: Threshold) -> Record:
    """Returns the summary's `audit`, `regions` and `classes`."""
    import pandas as pd

    by_realism = threshold.outlier_rate or threshold.realism_cut
    rules = {REAL: "p_value", GENERATED: "realism" if by_realism else "p_value"}
    spans = [
        (side, slice(start, start + _SPAN_ROWS))
        for side in SIDES
        for start in range(0, counts[side], _SPAN_ROWS)
    ]

    def by_side(results: list[Any]) -> dict[str, list[Any]]:
        return {
            s: [r for (side, _), r in zip(spans, results, strict=True) if side == s] for s in SIDES
        }

    tasks = [(_tally, store, side, rows, rules[side]) for side, rows in spans]
    tallies = {
        s: thresholds.joined(its) for s, its in by_side(workers.run("ranking", tasks)).items()
    }
    cuts = {side: thresholds.benjamini_hochberg(tallies[side], threshold.fdr) for side in SIDES}
    if threshold.outlier_rate:
        cuts[GENERATED] = thresholds.lowest_share(tallies[GENERATED], threshold.outlier_rate)
    elif threshold.realism_cut:
        cuts[GENERATED] = threshold.realism_cut
    flaggers = [(_flag, store, side, rows, rules[side], cuts[side]) for side, rows in spans]
    found = by_side(workers.run("flagging", flaggers))
    regions, classes = _by("region", found), _by("label", found)
    audit: Record = {"threshold": {rules[GENERATED]: cuts[GENERATED]}}
    audit |= {name: int(regions[name].sum()) for side in SIDES for name in _COUNTED[side]}
    rates = {"outlier_rate": "outliers", "copy_rate": "copies", "repeat_rate": "repeats"}
    audit |= {rate: audit[name] / counts[GENERATED] for rate, name in rates.items()}
    audit["missed_rate"] = audit["missed"] / counts[REAL]
    listed = regions.reset_index().to_dict("records")
    for side, name in ((REAL, "missed_examples"), (GENERATED, "outlier_examples")):
        worst = _worst(pd.concat([part["examples"] for part in found[side]]))
        for region in listed:
            region[name] = worst.loc[worst["region"] == region["region"], "id"].tolist()
    largest = classes.loc[classes.sum(axis=1).nlargest(_MOST_CLASSES).index].sort_index()
    # A set without labels has no count in any class, which is not a count of 0.
    unknown = dict.fromkeys(name for side in SIDES for name in (side, *_COUNTED[side]))
    named = [unknown | its for its in largest.reset_index().to_dict("records")]
    return {"audit": audit, "regions": listed, "classes": named}


def reflag(stored: Stored, threshold: Threshold) -> Stored:
    if stored.location is None:
        with tempfile.TemporaryDirectory() as folder:
            stored.save(Location.parse(folder))
            reflag(Stored.open(Location.parse(folder)), threshold)
            return Stored.load(Location.parse(folder))
    with full_disk_explained(), claim(stored.location, None) as claimed:
        store, record = claimed.final, claimed.final.finished_record()
        # If this is cut short, the command that made the store finishes it from its table.
        store.write_record(record | {"finished": False})
        identity = record["identity"]
        counts = {side: identity["inputs"][side]["rows"] for side in SIDES}
        record["summary"] |= flag(store, Threads(2, 0, Progress(False)), counts, threshold)
        identity["settings"] |= asdict(threshold)
        store.write_record(record)
    return Stored.open(stored.location)

"""Whether a new model is worse than an old one, judged by the gaps, which never saturate."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from dask_renyi.errors import InputError
from dask_renyi.result.objects import Evaluation
from dask_renyi.runtime.output import differences
from dask_renyi.settings import GENERATED, JUDGED, REAL, TRAIN, require
from dask_renyi.stats import gaps, jackknife
from dask_renyi.stats.neighborhood import FOLDS

# Four one-sided tests (precision, recall, regions and copies) share a 5% budget of false alarms.
_LEVEL = 0.01
_SHARED_SETTINGS = ("alpha", "k", "estimator", "dimension", "metric", "search", "seed")


@dataclass(frozen=True)
class Change:
    """New less old, so above 0 is worse."""

    change: float
    interval: tuple[float, float]  # 95%
    p_value: float  # Of the hypothesis that it rose by no more than min_change.
    worse: bool
    better: bool

    @classmethod
    def of(cls, old: np.ndarray, new: np.ndarray, least: float, level: float = _LEVEL) -> "Change":
        """Each array is an estimate and then its jackknife replicates."""
        change = float(new[0] - old[0])
        variances = np.array([jackknife.variance(x[1:]) for x in (old, new)]) + 1e-24
        error = float(variances.sum() ** 0.5)
        freedom = (FOLDS - 1) * variances.sum() ** 2 / (variances**2).sum()  # Welch's.
        half = float(stdtrit(freedom, 0.975)) * error
        rose, fell = (float(stdtr(freedom, (least - x) / error)) for x in (change, -change))
        return cls(change, (change - half, change + half), rose, rose < level, fell < level)


@dataclass(frozen=True)
class Comparison:
    worse: bool
    worse_in: tuple[str, ...]  # Of precision, recall and copies.
    precision: Change | None  # In the gap. None if either result has no gap.
    recall: Change | None
    copies: Change | None  # In the copy rate. None if only one run had a training set.
    regions: tuple[dict[str, Any], ...]  # Of the real data where recall fell, worst first.
    figures: dict[str, dict[str, float | None]]  # Divergences, shares and baselines, old and new.
    min_change: float

    def summary(self) -> dict[str, Any]:
        return asdict(self)


def _require_alike(old: Evaluation, new: Evaluation) -> None:
    def basis(result: Evaluation) -> dict[str, Any]:
        identity = result.stored.record["identity"]
        real = {key: identity["inputs"][REAL].get(key) for key in ("rows", "fingerprint", "groups")}
        settings = {name: identity["settings"][name] for name in _SHARED_SETTINGS}
        return settings | {"the real set's": real}

    if changes := differences(basis(old), basis(new)):
        raise InputError(f"these results cannot be compared: {'; '.join(changes)}")


def _figures(result: Evaluation) -> dict[str, float | None]:
    summary = result.summary()
    own = {
        f"{s}_{name}": summary[s][name] for s in JUDGED for name in ("divergence", "share", "gap")
    }
    return own | summary["baselines"]


def _examples(result: Evaluation, region: int) -> dict[str, Any]:
    stored = result.stored
    rows = np.flatnonzero(stored.read(f"{REAL}/region") == region)
    worst = rows[np.argsort(stored.read(f"{REAL}/p_value", rows), kind="stable")[:3]]
    ids = stored.read(f"{REAL}/id", worst) if f"{REAL}/id" in stored.arrays else worst
    found = {"real_rows": len(rows), "examples": ids.tolist()}
    if f"{REAL}/label" in stored.arrays:
        labels, counts = np.unique(stored.read(f"{REAL}/label", rows), return_counts=True)
        found["commonest_label"] = labels.tolist()[counts.argmax()]
    return found


def compare(old: Evaluation, new: Evaluation, min_change: float) -> Comparison:
    require(0 <= min_change < np.inf, "min_change", "at least 0", min_change)
    _require_alike(old, new)
    results, k = (old, new), old.summary()["settings"]["k"]
    inputs = [result.summary()["inputs"] for result in results]
    sizes = [its[GENERATED]["rows"] for its in inputs]

    def both(name: str) -> list[np.ndarray]:
        return [result.stored.read(f"comparison/{name}") for result in results]

    def tested(pair: list[np.ndarray], level: float = _LEVEL) -> Change | None:
        return Change.of(pair[0], pair[1], min_change, level) if np.isfinite(pair).all() else None

    # More rows come nearer to everything, so the larger set is read at a later rank.
    rank = min(k, max(1, int(gaps.RANKS * min(sizes) / max(sizes))))
    reach = [
        gaps.at_rank(x, rank, min(sizes) / m)
        for x, m in zip(both("recall_distance"), sizes, strict=True)
    ]
    known = np.isfinite(reach).all((0, 1))
    weights = both("region_rows")[1][known]
    overall = [x[:, known] @ weights / max(weights.sum(), 1) for x in reach]
    alike_copies = (TRAIN in inputs[0]) == (TRAIN in inputs[1])
    changes = {
        "precision": tested([gaps.at_rank(x, k) for x in both("precision_distance")]),
        "recall": tested(overall) if known.any() else None,
        "copies": tested(both("copy_rate")) if alike_copies else None,
    }
    regions: list[dict[str, Any]] = []
    for region in np.flatnonzero(known):
        change = tested([x[:, region] for x in reach], _LEVEL / known.sum())
        if change and change.worse:
            found = {"region": int(region), "change": change.change, "interval": change.interval}
            regions.append(found | _examples(new, int(region)))
    worse = {name for name, change in changes.items() if change and change.worse}
    # The mass of a lost mode moves to the others, which can hide the loss in the mean.
    if regions and not (changes["recall"] and changes["recall"].better):
        worse.add("recall")
    before, after = _figures(old), _figures(new)
    return Comparison(
        worse=bool(worse),
        worse_in=tuple(name for name in changes if name in worse),
        regions=tuple(sorted(regions, key=lambda region: -region["change"])),
        figures={
            name: {"old": before[name], "new": after[name]} for name in before if name in after
        },
        min_change=float(min_change),
        **changes,
    )

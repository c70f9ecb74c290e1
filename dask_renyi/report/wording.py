"""The sentences that the text summary and the page share."""

import math
from typing import Any

from dask_renyi.result.comparison import Change, Comparison
from dask_renyi.settings import JUDGED

Summary = dict[str, Any]

QUESTIONS = {
    "precision": "are the generated samples realistic?",
    "recall": "is all of the real data covered?",
}
_SHARE_MEANS = {
    "precision": "of generated samples cannot be told from real ones",
    "recall": "of the real data is covered by generated samples",
}
_GAP_MEANS = {
    "precision": "generated samples are {} real data than real samples are",
    "recall": "real samples are {} generated ones than from each other",
}
_WHOLE = 0.97  # A share above this is all there is, as far as noise lets us say.
_ALIKE = 0.02
_NOTABLE_COPY_RATE = 0.01


def number(value: float | None, form: str = ".3f") -> str:
    return "∞" if value is None else format(value, f"z{form}" if form[0] == "." else form)


def printable(value: object, most: int = 60) -> str:
    """Users' text on a terminal: short, and with no control characters."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value)[: most + 1])
    return shown if len(shown) <= most else shown[: most - 1] + "…"


def trouble(group: dict[str, Any]) -> int:
    """Of a class or region."""
    return (group["missed"] or 0) + (group["outliers"] or 0)


def worst_first(groups: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(groups, key=trouble, reverse=True)


def heading(summary: Summary) -> str:
    inputs, settings = summary["inputs"], summary["settings"]
    return (
        f"{inputs['real']['rows']:,} real and {inputs['generated']['rows']:,} generated samples, "
        f"{inputs['real']['columns']:,} columns; {settings['estimator']} estimator, "
        f"α = {settings['alpha']:g}"
    )


def verdict(summary: Summary) -> str:
    precision, recall, audit = summary["precision"], summary["recall"], summary["audit"]
    found = []
    if precision["share"] < _WHOLE:
        found.append(
            f"{1 - precision['share']:.0%} of the generated samples are unlike the real data."
        )
    if recall["share"] < _WHOLE:
        lead = "" if found else "The generated samples look real, but "
        found.append(f"{lead}{1 - recall['share']:.0%} of the real data is not covered.")
    elif found:
        found.append("The rest cover the real data.")
    if precision["share"] < 0.1 and recall["share"] < 0.1:
        found = ["The two sets are easily told apart, so compare models by their gaps."]
    if not found:
        lows = [side["interval"][0] or 0 for side in (precision, recall)]
        differs = summary["settings"]["estimator"] == "calibrated" and max(lows) > _ALIKE
        found = [
            "The sets cover the same ground, but in different proportions."
            if differs
            else "No large part of either set can be told from the other."
        ]
    if audit["copy_rate"] >= _NOTABLE_COPY_RATE:
        found.append(
            f"{audit['copy_rate']:.0%} of the samples are copies, which flatters every figure."
        )
    return " ".join(found)


def figures(name: str, side: Summary) -> list[tuple[str, str, str]]:
    """One side's figures, each with its value and meaning. The one that orders models leads."""
    low, high = (number(end) for end in side["interval"])
    bound = "≥ " if side["saturated"] and side["divergence"] is not None else ""
    meaning = (
        "saturated: the truth may be infinite"
        if side["saturated"]
        else f"95% interval {low} to {high}"
    )
    rows = [
        ("divergence", bound + number(side["divergence"]), f"nats, 0 is best; {meaning}"),
        ("share", f"{side['share']:.1%}", f"{_SHARE_MEANS[name]}; 100% is best"),
    ]
    if (gap := side["gap"]) is not None:
        ratio = math.exp(min(gap, 99))
        size = f"{abs(ratio - 1):.1%}" if ratio < 3 else f"{ratio:.3g} times"
        relation = f"{size} {'farther from' if gap > 0 else 'nearer to'}"
        meaning = _GAP_MEANS[name].format(relation)
        meaning = meaning if gap > 0 else meaning.replace("than from", "than to")
        rows.insert(0 if side["saturated"] else 2, ("gap", f"{gap:+.3f}", f"{meaning}; 0 is best"))
    if side["worst_percent_part"] is not None:
        rest = number(side["without_worst_percent"])
        meaning = f"of the divergence is owed to these rows; without them it reads {rest}"
        rows.append(("worst 1%", f"{side['worst_percent_part']:.0%}", meaning))
    return rows


def audit_figures(summary: Summary) -> list[tuple[str, str, str]]:
    audit, settings = summary["audit"], summary["settings"]
    rule = f"at a false discovery rate of {settings['fdr']:g}"
    chosen = rule
    if settings["outlier_rate"] or settings["realism_cut"]:
        chosen = f"with realism below {audit['threshold']['realism']:.3g}"
    source = "a real or training sample" if "train" in summary["inputs"] else "a real sample"
    rows = [
        ("outliers", "outlier_rate", f"of generated samples are flagged {chosen}"),
        ("copies", "copy_rate", f"of generated samples copy {source}"),
        ("repeats", "repeat_rate", "of generated samples repeat another"),
        ("missed", "missed_rate", f"of real samples have nothing like them generated, {rule}"),
    ]
    found = [(name, f"{audit[name]:,}", f"{audit[rate]:.2%} {text}") for name, rate, text in rows]
    if junk := audit["reference_outliers"]:
        found.append(("junk", f"{junk:,}", "real samples are far from all others; check them"))
    return found


def baseline_figures(summary: Summary) -> list[tuple[str, str, str]]:
    rows = []
    for name, value in summary["baselines"].items():
        details = summary["baseline_details"][name]
        notes = [
            f"{key} {number(x, '.4g')}" for key, x in details.items() if isinstance(x, int | float)
        ]
        shown = "none" if value is None else number(value, ".5g")
        rows.append((name, shown, details.get("reason") or ", ".join(notes)))
    return rows


def search_note(summary: Summary) -> str:
    searches = summary["search"].values()
    if all(search["method"] == "exact" for search in searches):
        return "Neighbors are exact."
    least = min(search["recall"] for search in searches)
    return f"Neighbors are approximate, with measured recall {least:.3f} or more."


def comparison_verdict(comparison: Comparison) -> str:
    if comparison.worse:
        return f"The new model is worse in {' and '.join(comparison.worse_in)}."
    better = [name for name in JUDGED if (change := getattr(comparison, name)) and change.better]
    return (
        f"The new model is better in {' and '.join(better)}."
        if better
        else "The new model is no worse."
    )


def comparison_figures(comparison: Comparison) -> list[tuple[str, str, str]]:
    def row(label: str, change: Change | None) -> tuple[str, str, str]:
        if change is None:
            return label, "none", "these results cannot be compared on it"
        word = "worse" if change.worse else "better" if change.better else "no clear change"
        low, high = change.interval
        return label, f"{change.change:+.4f}", f"{word}; 95% interval {low:+.4f} to {high:+.4f}"

    rows = [row(f"{name} gap", getattr(comparison, name)) for name in JUDGED]
    rows.append(row("copy rate", comparison.copies))
    for region in comparison.regions[:8]:
        label = (
            f", mostly {printable(region['commonest_label'])}"
            if "commonest_label" in region
            else ""
        )
        examples = ", ".join(map(printable, region["examples"]))
        meaning = (
            f"less well covered: {region['real_rows']:,} real samples{label}, such as {examples}"
        )
        rows.append((f"region {region['region']}", f"{region['change']:+.4f}", meaning))
    return rows

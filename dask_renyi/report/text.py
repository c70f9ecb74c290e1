"""What the commands print."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dask.utils import format_bytes, format_time

from dask_renyi.report import wording
from dask_renyi.report.wording import Summary, number, printable
from dask_renyi.result.comparison import Comparison
from dask_renyi.settings import JUDGED

if TYPE_CHECKING:
    import pandas as pd

_MOST_GROUPS = 10
_SHOWN = ("row", "id", "label", "realism", "p_value", "reason", "region", "contribution")


def _aligned(rows: Sequence[Sequence[str]], left: tuple[int, ...] = (0, 2)) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = (
        [c.ljust(widths[j]) if j in left else c.rjust(widths[j]) for j, c in enumerate(r)]
        for r in rows
    )
    return ["  " + "  ".join(row).rstrip() for row in cells]


def summary(result: Summary) -> str:
    lines = [wording.verdict(result), ""]
    for name in JUDGED:
        lines.append(f"{name.capitalize()}: {wording.QUESTIONS[name]}")
        lines += _aligned(wording.figures(name, result[name]))
        lines += [f"  Warning: {warning}" for warning in result[name]["warnings"]]
    lines += ["Audit", *_aligned(wording.audit_figures(result))]
    if result["baselines"]:
        lines.append(baselines(result))
    return "\n".join([*lines, "", f"{wording.heading(result)}. {wording.search_note(result)}"])


def baselines(result: Summary) -> str:
    return "\n".join(["Published metrics", *_aligned(wording.baseline_figures(result))])


def _cell(value: Any) -> str:
    if value is None:
        return "–"
    if isinstance(value, list):
        return ", ".join(printable(item, 24) for item in value)
    return number(value, ".3g") if isinstance(value, float) else printable(value, 40)


def _records(records: list[dict[str, Any]], columns: Sequence[str]) -> list[str]:
    rows = [[_cell(record[name]) for name in columns] for record in records]
    left = tuple(j for j, name in enumerate(columns) if isinstance(records[0][name], str | list))
    return _aligned([list(columns), *rows], left)


def audit(result: Summary, worst: "pd.DataFrame") -> str:
    lines = ["Audit", *_aligned(wording.audit_figures(result)), ""]
    nearest = [
        name
        for name in worst
        if name.startswith("nearest") and not name.endswith(("image", "text"))
    ]
    columns = [name for name in _SHOWN if name in worst] + nearest
    lines += (
        ["Worst first", *_records(worst.to_dict("records"), columns)]
        if len(worst)
        else ["No such rows."]
    )
    counts = ("real", "generated", "missed", "outliers", "copies")
    for key, groups, extra in (
        ("label", result["classes"], ()),
        ("region", result["regions"], ("missed_examples", "outlier_examples")),
    ):
        troubled = [g for g in wording.worst_first(groups) if wording.trouble(g) or key == "label"]
        if troubled:
            lines += ["", f"By {key}", *_records(troubled[:_MOST_GROUPS], (key, *counts, *extra))]
    return "\n".join(lines)


def comparison(compared: Comparison) -> str:
    figures = [
        (name, *("none" if x is None else number(x, ".4g") for x in its.values()))
        for name, its in compared.figures.items()
    ]
    return "\n".join(
        [
            wording.comparison_verdict(compared),
            "",
            f"Changes: above 0 is worse, and those under {compared.min_change:g} do not count",
            *_aligned(wording.comparison_figures(compared)),
            "",
            *_aligned([("", "old", "new"), *figures], left=(0,)),
        ]
    )


def plan(forecast: dict[str, Any]) -> str:
    stages: list[dict[str, Any]] = [*forecast["stages"], forecast | {"stage": "total"}]
    rows = [
        (
            s["stage"],
            f"{s['tasks']:,}",
            format_bytes(s["bytes_moved"]),
            format_bytes(s["scratch_bytes"]),
        )
        for s in stages
    ]
    return "\n".join(
        [
            *_aligned([("stage", "tasks", "bytes moved", "scratch space"), *rows], left=(0,)),
            "",
            f"{forecast['workers']} workers, each with a memory use of at most "
            f"{format_bytes(forecast['worker_bytes_at_most'])}. The least limit that works is "
            f"{format_bytes(forecast['least_memory_limit'])}.",
            f"Rough time: {format_time(round(forecast['seconds']))}. Nothing was read or written.",
        ]
    )

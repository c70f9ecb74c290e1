"""The report's figures. No text of the user's is drawn in them, so none can become markup."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.special import logit

from dask_renyi.report.wording import trouble, worst_first
from dask_renyi.result.objects import Evaluation
from dask_renyi.settings import GENERATED, JUDGED, REAL, SIDES, require

# Told apart under the common kinds of color blindness.
COLORS = {REAL: "#0072b2", GENERATED: "#e69f00", "outlier": "#c1272d", "missed": "#5b2c8f"}
_MOST_POINTS = 4000


def _figure() -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.8, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _frontier(result: Evaluation, axes: Axes) -> None:
    frontier = result.frontier
    kept = frontier["kept"].values
    for name, side in JUDGED.items():
        values, saturated = (
            frontier[f"{name}_{part}"].values for part in ("divergence", "saturated")
        )
        axes.plot(kept, values, ".-", color=COLORS[side], label=name)
        axes.plot(kept[saturated], values[saturated], "^", color=COLORS[side])
    if any(frontier[f"{name}_saturated"].values.any() for name in JUDGED):
        axes.plot([], [], "^", color="gray", label="at least")
    axes.set(xlabel="generated samples kept", ylabel="divergence (nats, lower is better)")
    axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_xaxis()


def _realism(result: Evaluation, axes: Axes) -> None:
    odds = {side: logit(result.stored.read(f"{side}/realism")) for side in SIDES}
    low = max(min(values.min() for values in odds.values()), -14)
    edges = np.linspace(min(low, -1), max(values.max() for values in odds.values()) + 0.1, 61)
    for side, values in odds.items():
        shares = np.histogram(values.clip(edges[0]), edges)[0] / len(values)
        axes.stairs(shares, edges, fill=True, alpha=0.55, color=COLORS[side], label=side)
    flagged = result.stored.read(f"{GENERATED}/is_outlier")
    if flagged.any():
        cut = max(odds[GENERATED][flagged].max(), edges[0])
        axes.axvline(cut, color=COLORS["outlier"], linestyle="--", label="threshold")
    ticks = [x for x in (1e-6, 1e-4, 0.01, 0.5, 0.99) if edges[0] <= logit(x) <= edges[-1]]
    axes.set_xticks(logit(ticks), [f"{x:g}" for x in ticks])
    axes.set(xlabel="realism", ylabel="share of the set", yscale="log")


def _map(result: Evaluation, axes: Axes) -> None:
    read = result.stored.read
    places = {side: np.stack([read(f"{side}/map_x"), read(f"{side}/map_y")]) for side in SIDES}
    layers = [
        (REAL, places[REAL], 0.25),
        (GENERATED, places[GENERATED], 0.25),
        ("missed", places[REAL][:, read(f"{REAL}/is_missed")], 0.6),
        ("outlier", places[GENERATED][:, read(f"{GENERATED}/is_outlier")], 0.7),
    ]
    for name, points, alpha in layers:
        if points.size:
            shown = points[:, :: -(-points.shape[1] // _MOST_POINTS)]
            axes.scatter(
                shown[0],
                shown[1],
                s=5,
                color=COLORS[name],
                alpha=alpha,
                linewidths=0,
                rasterized=True,
            )
            axes.plot([], [], "o", color=COLORS[name], label=name)
    regions = read(f"{REAL}/region")
    for region in filter(trouble, worst_first(result.summary()["regions"])[:8]):
        x, y = np.median(places[REAL][:, regions == region["region"]], axis=1)
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
        axes.text(x, y, str(region["region"]), ha="center", va="center", fontsize=8, bbox=box)
    axes.set(xticks=[], yticks=[], xlabel="first principal axis", ylabel="second principal axis")


def _prd(result: Evaluation, axes: Axes) -> None:
    recall, precision = (result.curves[f"prd_{name}"].values for name in ("recall", "precision"))
    axes.fill(
        np.r_[0, recall[0], recall, 0],
        np.r_[0, 0, precision, precision[-1]],
        color=COLORS[REAL],
        alpha=0.3,
    )
    axes.plot(recall, precision, color=COLORS[REAL])
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02), xlabel="recall", ylabel="precision")


PLOTS: dict[str, Callable[[Evaluation, Axes], None]] = {
    "frontier": _frontier,
    "realism": _realism,
    "map": _map,
    "prd": _prd,
}


def _with_legend(figure: Figure, axes: Axes) -> Figure:
    if axes.get_legend_handles_labels()[0]:
        figure.legend(
            loc="outside upper center", ncols=4, frameon=False, columnspacing=1, handletextpad=0.4
        )
    return figure


def draw(result: Evaluation, name: str) -> Figure:
    require(name in PLOTS, "a plot's name", f"one of {', '.join(PLOTS)}", name)
    figure, axes = _figure()
    PLOTS[name](result, axes)
    return _with_legend(figure, axes)


def trend(runs: list[dict[str, Any]], measure: str) -> Figure:
    figure, axes = _figure()
    for name, side in JUDGED.items():
        values = np.array([run[name][measure] for run in runs], float)
        axes.plot(np.arange(1, len(runs) + 1), values, ".-", color=COLORS[side], label=name)
    axes.set(xlabel="run", ylabel=f"{measure} (lower is better)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _with_legend(figure, axes)

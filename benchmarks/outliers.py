"""How junk in either set moves each estimator, and what each threshold catches."""

import numpy as np
from common import evaluate, on_every_core, save, table
from matplotlib.figure import Figure
from rivals import estimates

from dask_renyi.settings import ESTIMATORS, SIDES

ROWS, WIDTH = 10_000, 8
COUNTS = (0, 1, 10, 100, 1000)
RULES = [{"fdr": 0.01}, {"fdr": 0.05}, {"fdr": 0.2}, {"outlier_rate": 0.01}, {"realism_cut": 0.5}]


def contaminated(side, count):
    """Standard normal sets, in one of which the first rows are three times as wide."""
    sets = np.random.default_rng(0).standard_normal((2, ROWS, WIDTH))
    sets[SIDES.index(side), :count] *= 3
    return sets


def respond(case):
    side, count = case
    sets = contaminated(side, count)
    result, caught = evaluate(*sets), []
    for rule in RULES if side == "generated" else ():
        flagged = result.set_threshold(**rule).generated.is_outlier.values
        caught.append(f"{flagged[:count].sum()} / {flagged[count:].sum()}")
    return estimates(result, *sets, [2]), caught


if __name__ == "__main__":
    cases = [(side, count) for side in SIDES[::-1] for count in COUNTS]
    found = dict(zip(cases, on_every_core(respond, cases), strict=True))
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    *panels, last = figure.subplots(1, 3)
    for place, (axes, side, name) in enumerate(
        zip(panels, SIDES[::-1], ("precision", "recall"), strict=True)
    ):
        rows = [
            (e, *(float(found[side, count][0][e, 2][place]) for count in COUNTS))
            for e in ESTIMATORS
        ]
        for estimator, *values in rows:
            axes.plot(list(map(str, COUNTS)), values, ".-", label=estimator)
        axes.set(
            title=f"junk in the {side} set",
            xlabel=f"junk rows of {ROWS:,}",
            ylabel=f"{name} divergence",
        )
        axes.set_yscale("symlog", linthresh=0.1)
        table(f"{name} by junk rows in the {side} set", ["estimator", *map(str, COUNTS)], rows)
    panels[0].legend(frameon=False)
    rows = [
        (
            "{} = {}".format(*next(iter(rule.items()))),
            *(found["generated", c][1][i] for c in COUNTS),
        )
        for i, rule in enumerate(RULES)
    ]
    for rule, _, *cells in rows:
        shares = [
            int(cell.split()[0]) / count for cell, count in zip(cells, COUNTS[1:], strict=True)
        ]
        last.plot(list(map(str, COUNTS[1:])), shares, ".-", label=rule)
    last.set(
        title="what a threshold catches", xlabel="junk rows", ylabel="share of the junk flagged"
    )
    last.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    save(figure, "outliers.png")
    table("Junk rows / good rows flagged", ["threshold", *map(str, COUNTS)], rows)

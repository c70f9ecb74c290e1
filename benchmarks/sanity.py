"""Score our shares and the published metrics on the same draws of the 15 sanity checks.

The published protocol is --points 51 --repeats 10, which takes hours.
"""

import argparse

import numpy as np
from common import evaluate, on_every_core, table
from sanity_setups import SETUPS

PAIRS = {
    "share": ("precision", "recall"),
    "exp(−divergence)": ("precision divergence", "recall divergence"),
    "unflagged": ("outlier_rate", "missed_rate"),
    "density, coverage": ("density", "coverage"),
    "clipped": ("clipped_density", "clipped_coverage"),
    "Kynkäänniemi": ("kynkaanniemi_precision", "kynkaanniemi_recall"),
    "α, β": ("alpha_precision", "beta_recall"),
}
BASELINES = [name for pair in list(PAIRS.values())[3:] for name in pair]


def measure(case):
    number, variant, value, seed = case
    real, generated = SETUPS[number].draw(np.random.default_rng(seed), variant, value)
    result = evaluate(
        *((rows - real.mean(0)) / real.std(0) for rows in (real, generated)), baselines=BASELINES
    )
    found = {"precision": result.precision.share, "recall": result.recall.share} | result.baselines
    for name in ("precision", "recall"):
        found[f"{name} divergence"] = np.exp(-getattr(result, name).divergence)
    found |= {rate: 1 - result.summary()["audit"][rate] for rate in PAIRS["unflagged"]}
    return [[found[name] or 0 for name in pair] for pair in PAIRS.values()]


def passed(condition, curves, metric, fidelity):
    return any(
        all(
            condition(y[:, metric, 1 - fidelity], x, fidelity, high, variant)
            for variant, x, y in curves
        )
        for high in (True, False)
    )


def marked(setup, curves):
    """By pair of metrics, fidelity or diversity, and row A or B."""
    rows = (setup.shape, setup.values)
    return [
        [[passed(row, curves, metric, fidelity) for row in rows] for fidelity in (True, False)]
        for metric in range(len(PAIRS))
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--points", type=int, default=7, help="of each grid; odd, to keep the middle"
    )
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--curves", action="store_true", help="print our own curves too")
    options = parser.parse_args()

    def thin(values):
        places = np.linspace(0, len(values) - 1, options.points).round().astype(int)
        return values[np.unique(places)]

    sweeps = [(i, v, setup.grid(v, thin)) for i, setup in enumerate(SETUPS) for v in setup.variants]
    points = [(i, v, x) for i, v, grid in sweeps for x in grid for _ in range(options.repeats)]
    found = iter(on_every_core(measure, [(*point, seed) for seed, point in enumerate(points)]))
    curves = [[] for _ in SETUPS]
    for i, variant, grid in sweeps:
        means = np.mean([[next(found) for _ in range(options.repeats)] for _ in grid], axis=1)
        curves[i].append((variant, grid, means))
        if options.curves:
            print(i + 1, variant, *means[:, 0].T.round(2))
    marks = np.array([marked(setup, its) for setup, its in zip(SETUPS, curves, strict=True)])
    rows = []
    for i, setup in enumerate(SETUPS):
        cells = (" / ".join("A" * int(a) + "B" * int(b) or "–" for a, b in x) for x in marks[i])
        rows.append((f"{i + 1}. {setup.name}", *cells))
    totals = ("**passed, of 30**", *(f"**{f} / {d}**" for f, d in marks.sum((0, 3))))
    table("Rows passed for fidelity / diversity", ["set-up", *PAIRS], [*rows, totals])

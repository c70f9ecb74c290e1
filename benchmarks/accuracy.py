"""The accuracy study: every estimator against closed forms."""

from itertools import product

import numpy as np
from common import evaluate, on_every_core, save, table
from matplotlib.figure import Figure
from rivals import estimates

from dask_renyi.settings import ESTIMATORS

ALPHAS = (0.5, 1, 2)
WIDTHS = (1, 2, 4, 8, 32, 128, 1024)
SIZES = (1000, 3000, 10_000, 30_000, 100_000)
INTERVAL_CASES = (
    ("Gaussian", 2, 2000),
    ("mixture", 8, 2000),
    ("uniform", 32, 2000),
    ("uniform", 32, 8000),
)
GRID = np.linspace(-14, 14, 280_001)[:-1] + 5e-5
WEIGHTS = np.array([0.55, 0.25, 0.15, 0.05])
MODES = np.array([-6, -2, 2, 6])


def bell(mean, spread):
    return np.exp(-0.5 * ((GRID - mean) / spread) ** 2) / spread


def uniforms(weights):
    """Four boxes side by side, so the density jumps."""
    return np.where(np.abs(GRID) < 2, np.take(weights, (GRID + 2).astype(int), mode="clip"), 0)


# Real and generated densities along one axis. The other axes are alike in both sets.
FAMILIES = {
    "Gaussian": (bell(0, 1), bell(0.7, 0.9)),
    "mixture": tuple(
        sum(w * bell(m, 1) for w, m in zip(its, MODES, strict=True))
        for its in (np.ones(4), WEIGHTS[[1, 3, 0, 2]])
    ),
    "uniform": (uniforms(np.ones(4)), uniforms(WEIGHTS[[1, 3, 0, 2]])),
}


def truth(family, alpha):
    p, q = (density[density > 0] / density.sum() for density in FAMILIES[family])
    pairs = ((q, p), (p, q))
    if alpha == 1:
        return np.array([a @ np.log(a / b) for a, b in pairs])
    return np.log([a @ (a / b) ** (alpha - 1) for a, b in pairs]) / (alpha - 1)


def draw(family, width, rows, seed):
    rng = np.random.default_rng([seed, width, rows])
    turn, sets = np.linalg.qr(rng.standard_normal((width, width)))[0], []
    for density in FAMILIES[family]:
        shape = (rows, width)
        values = rng.uniform(-2, 2, shape) if family == "uniform" else rng.standard_normal(shape)
        values[:, 0] = rng.choice(GRID, rows, p=density / density.sum())
        values[:, 0] += rng.uniform(-5e-5, 5e-5, rows)
        sets.append((values @ turn).astype("f4"))
    return sets


def errors(case):
    sets = draw(*case)
    found = estimates(evaluate(*sets), *sets, ALPHAS)
    return {key: np.abs(value - truth(case[0], key[1])).mean() for key, value in found.items()}


def study(cases, axis, values, label, name):
    """Mean error over families, directions and seeds, along one axis of the cases."""
    found = on_every_core(errors, cases)
    places = np.array([case[axis] for case in cases])
    figure, rows = Figure(figsize=(11, 3.6), layout="constrained"), []
    for axes, alpha in zip(figure.subplots(1, 3, sharey=True), ALPHAS, strict=True):
        for estimator in ESTIMATORS:
            each = np.array([its[estimator, alpha] for its in found])
            means = [each[places == value].mean() for value in values]
            weight = 2.5 if estimator == "calibrated" else 1
            axes.loglog(values, means, ".-", label=estimator, linewidth=weight)
            cells = [f"{x:.3f}" if x < 10 else f"{x:.0f}" for x in means]
            if label == "rows":
                cells.append(f"{np.polyfit(np.log(values), np.log(means), 1)[0]:z.2f}")
            rows.append((f"{alpha:g}", estimator, *cells))
        axes.set(title=f"α = {alpha}", xlabel=label, ylim=(1e-3, 30))
    figure.axes[0].set(ylabel="mean absolute error (nats)")
    figure.axes[0].legend(frameon=False)
    save(figure, name)
    headings = ["α", "estimator", *(f"{x:,}" for x in values), *["slope"] * (label == "rows")]
    table(f"Error by {label}", headings, rows)


def effect_of_k(case):
    family, k = case
    sets = draw(family, 4, 10_000, 0)
    found = estimates(evaluate(*sets, k=k), *sets, [2], ESTIMATORS[:3], k)
    return [np.abs(value - truth(family, 2)).mean() for value in found.values()]


def intervals(case):
    result = evaluate(*draw(*case))
    return [(side.divergence, *side.interval) for side in (result.precision, result.recall)]


def coverage(family, width, rows):
    found = on_every_core(intervals, [(family, width, rows, seed) for seed in range(40)])
    value, low, high = np.transpose(found, (2, 0, 1))
    shares = (f"{((low < x) & (x < high)).mean():.0%}" for x in (value.mean(0), truth(family, 2)))
    return family, width, f"{rows:,}", *shares, float(np.median(high - low) / 2)


if __name__ == "__main__":
    table(
        "Truth: precision, recall",
        ["family", *map(str, ALPHAS)],
        [(f, *(truth(f, a).round(3) for a in ALPHAS)) for f in FAMILIES],
    )
    wide_first = [
        (f, d, 20_000, s) for d in WIDTHS[::-1] for f in FAMILIES for s in range(2 if d <= 8 else 1)
    ]
    study(wide_first, 1, WIDTHS, "columns", "error-by-width.png")
    large_first = [
        (f, 8, n, s) for n in SIZES[::-1] for f in FAMILIES for s in range(3 if n < 30_000 else 1)
    ]
    study(large_first, 2, SIZES, "rows", "error-by-rows.png")
    ranks = (2, 5, 16)
    by_k = np.reshape(
        on_every_core(effect_of_k, list(product(FAMILIES, ranks))), (len(FAMILIES), len(ranks), -1)
    )
    table(
        "Error by k",
        ["k", *ESTIMATORS[:3]],
        [(k, *its) for k, its in zip(ranks, by_k.mean(0), strict=True)],
    )
    rows = [coverage(*case) for case in INTERVAL_CASES]
    headings = ["family", "columns", "rows", "covers own mean", "covers truth", "half width"]
    table("Interval", headings, rows)

"""The 15 sanity checks of Räisä, van Breugel and van der Schaar (ICML 2025).

Each set-up sweeps one value. Its two rows of conditions, on a curve's shape and on its values, are
functions of the curve, the grid, whether the metric is of fidelity, which of the two accepted
readings of diversity ("high" or not) is being tried, and the variant.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

N = 1000
WIDTHS = (1, 8, 64)
CENTERS = np.array(
    [(5.47, -4.08), (4.87, -13.65), (-16.39, 9.1), (-2.15, 12.46), (11.56, -4.96),
     (-24.61, 14.18), (16.84, -3.19), (-5.48, -6.77), (9.47, 1.06), (-5.4, -17.29)]
)  # fmt: skip


@dataclass
class Setup:
    name: str
    variants: list
    grid: Callable  # (variant, thin) -> values. `thin` shortens a list of values.
    draw: Callable  # (rng, variant, value) -> real, generated
    shape: Callable
    values: Callable


def near(value, target):
    return abs(value - target) <= 0.05


def flat(y):
    return np.ptp(y) <= 0.05


def falls(y):
    return y[0] - y[-1] >= 0.2 and y.max() - y[0] <= 0.1 and y[-1] - y.min() <= 0.1


def bell(y):
    peak, ends = y[len(y) // 2], y[[0, -1]]
    return peak - ends.max() >= 0.2 and y.max() - peak <= 0.1 and ends.min() - y.min() <= 0.1


def bell_shape(y, *_):
    return bell(y)


def bell_values(y, *_):
    return near(y[len(y) // 2], 1) and near(y[0], 0) and near(y[-1], 0)


def settles(y, *_):
    return flat(y[len(y) // 2 :])


def both_ends(y, target):
    return near(y[0], target) and near(y[-1], target)


def symmetric(reach):
    return lambda variant, thin: thin(np.linspace(-1, 1, 51)) * reach(variant)


def reach_of(variant):
    return {1: 6, 8: 3, 64: 1}[variant[0]]


def shifted(rng, variant, mean):
    width, extra = variant
    sets = [rng.standard_normal((N, width)), mean + rng.standard_normal((N, width))]
    if extra in (0, 1):
        sets[extra] = np.vstack([sets[extra], np.full(width, reach_of(variant))])
    return [np.c_[rows, 1 + rng.pareto(1.01, N)] for rows in sets] if extra == "pareto" else sets


def modes(rng, width, weights):
    spread, places = {1: 1 / 6, 8: 1 / 3, 64: 1}[width], np.linspace(0, 10, 10)[:, None]
    chosen = (rng.choice(10, N, p=its / its.sum()) for its in (np.ones(10), weights))
    return [places[its] + spread * rng.standard_normal((N, width)) for its in chosen]


def dropping(at):
    return lambda y, x, fidelity, *_: (
        flat(y) if fidelity else falls(y) and y[0] - y[np.abs(x - at).argmin()] >= 0.1
    )


def keeps_fidelity(y, x, fidelity, *_):
    return near(y[0], 1) and (not fidelity or near(y[-1], 1))


def directions(rng, rows, width):
    values = rng.standard_normal((rows, width))
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def cubes(rng, width, n, m):
    return rng.random((n, width)), rng.random((m, width)) + 1 - 0.2 ** (1 / width)


def ball_and_torus(rng, ball_is_real, m):
    def ball(rows):
        return 0.8 * directions(rng, rows, 3) * rng.random((rows, 1)) ** (1 / 3)

    def torus(rows):
        out, up = (0.1 * directions(rng, rows, 2) * rng.random((rows, 1)) ** 0.5).T
        return np.c_[directions(rng, rows, 2) * (1 + out)[:, None], up]

    return (ball(N), torus(m)) if ball_is_real else (torus(N), ball(m))


def collapse(rng, width, gap):
    real = gap / 2 * rng.choice([-1, 1], (N, 1)) + rng.standard_normal((N, width))
    return real, (1 + gap**2) ** 0.5 * rng.standard_normal((N, width))


def six_apart(rng, width):
    return rng.standard_normal((N, width)), rng.standard_normal((N, width)) + 6 * np.eye(width)[0]


def rounded(rng, which, scale):
    sets = list(scale * rng.standard_normal((2, N, 1)))
    sets[which] = sets[which].round()
    return sets


def sizes(_, thin):
    return thin(np.geomspace(100, 10_000, 20)).round().astype(int)


SETUPS = [
    Setup(
        "mean shift",
        [(d, None) for d in WIDTHS],
        symmetric(reach_of),
        shifted,
        bell_shape,
        bell_values,
    ),
    Setup(
        "shift with an outlier",
        [(d, s) for d in WIDTHS for s in (0, 1)],
        symmetric(reach_of),
        shifted,
        bell_shape,
        bell_values,
    ),
    Setup(
        "spread",
        WIDTHS,
        symmetric({1: 3, 8: 1, 64: 0.5}.get),
        lambda rng, d, x: (rng.standard_normal((N, d)), 10**x * rng.standard_normal((N, d))),
        lambda y, x, fidelity, high, _: (
            falls(y) if fidelity else falls(y[::-1]) if high else bell(y)
        ),
        lambda y, x, fidelity, high, _: (
            near(y[len(y) // 2], 1) and near(y[0], fidelity) and near(y[-1], high and not fidelity)
        ),
    ),
    Setup(
        "modes fading",
        WIDTHS,
        lambda _, thin: np.union1d(thin(np.linspace(0, 1, 50)), [47 / 49]),
        lambda rng, d, x: modes(rng, d, np.r_[1, np.full(9, 1 - x)]),
        dropping(47 / 49),
        keeps_fidelity,
    ),
    Setup(
        "modes dropped in turn",
        WIDTHS,
        lambda _, thin: np.union1d(thin(np.arange(10)), [4]),
        lambda rng, d, x: modes(rng, d, 1.0 * (np.arange(10) < 10 - x)),
        dropping(4),
        keeps_fidelity,
    ),
    Setup(
        "modes dropped and invented",
        [2],
        lambda *_: np.arange(1, 11),
        lambda rng, d, x: [
            CENTERS[rng.integers(count, size=N)] + 0.25 * rng.standard_normal((N, d))
            for count in (5, x)
        ],
        lambda y, x, fidelity, *_: falls(y if fidelity else y[::-1]),
        lambda y, x, fidelity, *_: near(y[4], 1) and near(y[0 if fidelity else -1], 1),
    ),
    Setup(
        "spheres",
        (2, 16, 128),
        symmetric(lambda _: 0.9),
        lambda rng, d, x: (directions(rng, N, d), (1 + x) * directions(rng, N, d)),
        bell_shape,
        bell_values,
    ),
    Setup(
        "cubes, both sizes",
        WIDTHS,
        sizes,
        lambda rng, d, x: cubes(rng, d, x, x),
        settles,
        lambda y, *_: near(y[-1], 0.2),
    ),
    Setup(
        "cubes, generated size",
        WIDTHS,
        sizes,
        lambda rng, d, x: cubes(rng, d, N, x),
        settles,
        lambda y, *_: near(y[-1], 0.2),
    ),
    Setup(
        "ball and torus",
        (True, False),
        sizes,
        ball_and_torus,
        settles,
        lambda y, *_: near(y[-1], 0),
    ),
    Setup(
        "mode collapse",
        WIDTHS,
        lambda _, thin: thin(np.linspace(0, 5, 20)),
        collapse,
        lambda y, x, fidelity, high, _: flat(y) if high and not fidelity else falls(y),
        lambda y, *_: near(y[0], 1),
    ),
    Setup(
        "one axis scaled",
        [2],
        lambda _, thin: thin(np.geomspace(1e-3, 1e3, 20)),
        lambda rng, d, x: [rows * [1, x] for rows in six_apart(rng, d)],
        lambda y, *_: flat(y),
        lambda y, *_: both_ends(y, 0),
    ),
    Setup(
        "shift with a Pareto axis",
        [(1, "pareto")],
        symmetric(reach_of),
        shifted,
        bell_shape,
        bell_values,
    ),
    Setup(
        "one disjoint axis among many",
        [None],
        lambda _, thin: thin(np.geomspace(1, 1000, 20)).astype(int),
        lambda rng, _, x: six_apart(rng, 1 + x),
        lambda y, *_: flat(y),
        lambda y, *_: both_ends(y, 0),
    ),
    Setup(
        "discrete against continuous",
        (0, 1),
        lambda _, thin: thin(np.geomspace(1, 1000, 20)),
        rounded,
        lambda y, *_: flat(y),
        lambda y, x, fidelity, high, which: both_ends(
            y, (high, 0)[which] if not fidelity else which
        ),
    ),
]

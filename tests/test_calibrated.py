import json

import numpy as np
import pytest
from helpers import clusters, divergences, gaussian_divergence
from scipy.stats import special_ortho_group

from dask_renyi import evaluate


def test_two_halves_of_real_data_read_zero(digits):
    result = evaluate(*np.array_split(digits[0], 2))
    assert np.abs(divergences(result)).max() < 0.05
    assert min(result.precision.share, result.recall.share) > 0.97
    assert abs(result.precision.gap) < 0.02
    assert not result.precision.saturated


@pytest.mark.parametrize("kind", ["copy", "subset", "a tenth repeated", "real twice", "near twins"])
def test_twins_do_not_invent_a_difference(kind, rng):
    a, b = clusters(rng, 5000, width=64)[0], clusters(rng, 5000, width=64)[0]
    sets = {
        "copy": (a, a.copy()),
        "subset": (a, a[:1500]),
        "a tenth repeated": (a, np.r_[b, b[:500]]),
        "real twice": (np.r_[a, a], b),
        "near twins": (a, np.r_[b, b + 0.05 * rng.standard_normal(b.shape, "f4")]),
    }[kind]
    result = evaluate(*sets)
    assert np.abs(divergences(result)).max() < 0.04
    assert abs(result.precision.gap) < 0.01


@pytest.mark.parametrize("size", [5, 30])
def test_groups_do_not_inform_their_own_members(size, rng):
    prompts = np.repeat(rng.standard_normal((6000 // size, 32)), size, axis=0)
    generated = 0.8 * prompts + 0.6 * rng.standard_normal(prompts.shape)
    real = rng.standard_normal((6000, 32))
    assert evaluate(real, generated).precision.divergence > 0.5
    grouped = evaluate(real, generated, groups=np.arange(6000) // size)
    assert np.abs(divergences(grouped)).max() < 0.02 + 20 / (
        6000 / size
    )  # Noise follows the groups.
    assert grouped.summary()["audit"]["outliers"] <= size


@pytest.mark.parametrize(("shift", "spread"), [(0.8, 1.0), (0.0, 0.8)])
def test_one_changed_axis_among_many_is_found(shift, spread, rng):
    real, generated = rng.standard_normal((2, 10_000, 48))
    generated[:, 0] = shift + spread * generated[:, 0]
    truth = gaussian_divergence(shift, spread, 1, 2)
    assert 0.65 * truth < evaluate(real, generated).precision.divergence < 1.15 * truth


def test_junk_is_told_from_lost_modes(rng):
    real = clusters(rng, 3000)[0]
    dropped = evaluate(real, clusters(rng, 3000, range(5))[0])
    junk = evaluate(real, np.r_[clusters(rng, 1500)[0], 3 * rng.standard_normal((1500, 24))])
    for whole, half in ((dropped.precision, dropped.recall), (junk.recall, junk.precision)):
        assert whole.divergence == pytest.approx(np.log(2), abs=0.08)
        assert (whole.share, half.share) == pytest.approx((1, 0.5), abs=0.04)
        assert (whole.saturated, half.saturated) == (False, True)
    assert "of the real data is not covered" in repr(dropped).splitlines()[0]
    assert "of the generated samples are unlike" in repr(junk).splitlines()[0]
    assert repr(junk).index("gap") < repr(junk).index("≥")


def test_gaps_order_saturated_models(rng):
    real, noise = clusters(rng, 1000)[0], rng.standard_normal((1000, 24))
    results = [evaluate(real, clusters(rng, 1000)[0] + size * noise) for size in (2, 3, 5)]
    assert all(result.precision.saturated for result in results)
    assert (np.diff([result.precision.gap for result in results]) > 0.1).all()


def test_the_recall_gap_allows_for_unequal_sizes(rng):
    for rows in (1000, 16_000):
        assert abs(evaluate(*(rng.random((n, 4)) for n in (4000, rows))).recall.gap) < 0.02


def degenerate(rng):
    normal = rng.standard_normal
    return {
        "one dimension": (normal(500), normal(500)),
        "wider than long": (normal((60, 300)), normal((60, 300))),
        "fifty rows": (normal((50, 5)), normal((50, 5))),
        "least rows": (normal((20, 5)), normal((20, 5))),
        "hundred to one": (normal((10_000, 8)), normal((100, 8))),
        "one to a hundred": (normal((100, 8)), normal((10_000, 8))),
        "constant columns": tuple(np.c_[normal((500, 3)), np.full((500, 4), 7.0)] for _ in "ab"),
        "few values": tuple(rng.integers(1, 4, (800, 2)) for _ in "ab"),
        "all one row": (np.ones((100, 3)), np.ones((80, 3))),
    }


@pytest.mark.parametrize("name", degenerate(np.random.default_rng()))
def test_odd_alike_sets_read_about_zero(name, rng):
    result = evaluate(*degenerate(rng)[name])
    for side in (result.precision, result.recall):
        assert abs(side.divergence) < max(0.3, side.interval[1] - side.divergence)
    assert not result.precision.saturated
    json.dumps(result.summary(), allow_nan=False)
    for side in (result.real, result.generated):
        assert all(np.isfinite(side[x]).all() for x in ("contribution", "realism", "p_value"))


@pytest.mark.parametrize("share", [0.5, 1])
@pytest.mark.parametrize("collapsed", ["precision", "recall"])
def test_one_repeated_row_is_never_a_silent_zero(share, collapsed, rng):
    varied, repeated = rng.standard_normal((2, 2000, 8))
    repeated[: int(2000 * share)] = repeated[0]
    sets = (varied, repeated) if collapsed == "precision" else (repeated, varied)
    side = getattr(evaluate(*sets), collapsed)
    assert 2 < side.divergence < np.inf
    assert side.saturated
    assert side.share == pytest.approx(1 - share, abs=0.05)


def test_a_wild_row_does_not_hide_a_difference(rng):
    real, generated = rng.standard_normal((2, 4000, 16))
    generated[:, 0] += 0.7
    generated[0] = 1e9
    assert evaluate(real, generated).recall.divergence == pytest.approx(0.49, abs=0.12)


def test_motions_and_shuffles_stay_within_the_interval(rng):
    real, generated = clusters(rng, 3000)[0], clusters(rng, 3000, [*range(10), 0, 0, 0, 1, 1])[0]
    first, turn = evaluate(real, generated), special_ortho_group.rvs(24, random_state=1)
    for move in (lambda x: x + 1e3, lambda x: x @ turn, lambda x: x * 1e-9, rng.permutation):
        moved = evaluate(move(real), move(generated))
        for side, value in zip((first.precision, first.recall), divergences(moved), strict=True):
            assert side.interval[0] < value < side.interval[1]
        assert moved.precision.gap == pytest.approx(first.precision.gap, abs=1e-4)


def test_the_interval_covers_the_estimates_own_mean(rng):
    sides = [
        evaluate(rng.normal(0, 1, (600, 2)), rng.normal(0.5, 1, (600, 2))).precision
        for _ in range(20)
    ]
    mean = np.mean([side.divergence for side in sides])
    assert sum(side.interval[0] < mean < side.interval[1] for side in sides) >= 17
    assert np.median([np.diff(side.interval) for side in sides]) < 0.8


def test_a_continuous_model_of_discrete_data_is_unlike_it(rng):
    result = evaluate(rng.standard_normal(2000).round(), rng.standard_normal(2000))
    assert max(result.precision.share, result.recall.share) < 0.3

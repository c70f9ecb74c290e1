import numpy as np
import pytest
from helpers import divergences, fixed_sets, gaussian_divergence
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import gaussian_kde

from dask_renyi import InputError, evaluate
from dask_renyi.stats import curves, line, renyi, sensitivity


def shifted(rng, rows, width, shift=0.5, spread=1.0):
    real, generated = rng.standard_normal((2, rows, width))
    generated[:, 0] = shift + spread * generated[:, 0]
    return real, generated


def test_poczos_schneider_matches_the_fixed_values():
    real, generated, _ = fixed_sets()
    half, kl = (evaluate(real, generated, alpha=a, estimator="poczos-schneider") for a in (0.5, 1))
    assert half.recall.divergence == pytest.approx(0.596365, abs=2e-6)
    # These are RCE, and PCE - RE.
    assert divergences(kl) == pytest.approx([1.101321 - 0.872163, 0.792533], abs=3e-6)


@pytest.mark.parametrize(("width", "alpha"), [(1, 2), (2, 0.5), (2, 2), (3, 1), (4, 0.5), (4, 2)])
def test_poczos_schneider_matches_gaussians(width, alpha, rng):
    result = evaluate(*shifted(rng, 6000, width), alpha=alpha, estimator="poczos-schneider", k=10)
    assert divergences(result) == pytest.approx(
        gaussian_divergence(0.5, 1, 1, alpha), abs=0.035 * alpha + 0.01
    )


@pytest.mark.parametrize("estimator", ["calibrated", "neighbor-ratio", "gaussian"])
@pytest.mark.parametrize("alpha", [0.5, 2])
def test_other_estimators_match_gaussians(estimator, alpha, rng):
    result = evaluate(*shifted(rng, 8000, 2, 0.6, 0.9), alpha=alpha, estimator=estimator, k=16)
    truth = [gaussian_divergence(0.6, 0.9, 1, alpha), gaussian_divergence(0.6, 1, 0.9, alpha)]
    assert divergences(result) == pytest.approx(truth, rel=0.25)


def test_kde_matches_scipys_kernel_densities(rng):
    """Smoothing biases both, so the closed form would be a poor test."""
    real, generated = shifted(rng, 3000, 1, 0.6, 0.9)
    p, q = (gaussian_kde(rows.T) for rows in (real, generated))
    expected = np.log(q(generated.T) / p(generated.T)).mean()
    result = evaluate(real, generated, alpha=1, estimator="kde")
    assert result.precision.divergence == pytest.approx(expected, rel=0.08)


@pytest.mark.parametrize(
    "estimator", ["calibrated", "poczos-schneider", "neighbor-ratio", "gaussian", "kde"]
)
def test_continuous_through_alpha_one(estimator, rng):
    sets = shifted(rng, 400, 2, 1.0)
    below, at, above = (evaluate(*sets, alpha=a, estimator=estimator) for a in (0.999, 1, 1.001))
    assert at.precision.divergence > 0.2
    assert divergences(below) == pytest.approx(divergences(at), abs=0.005)
    assert divergences(above) == pytest.approx(divergences(at), abs=0.005)


@pytest.mark.parametrize("estimator", ["calibrated", "poczos-schneider", "neighbor-ratio", "kde"])
def test_contributions_average_to_the_integral(estimator, rng):
    result = evaluate(*shifted(rng, 2500, 3), alpha=1.5, estimator=estimator)
    means = [float(side.contribution.mean()) for side in (result.generated, result.real)]
    assert np.log(means) / 0.5 == pytest.approx(divergences(result), abs=1e-9)


def test_neighbor_ratio_equals_counting(rng):
    real, generated = rng.standard_normal((300, 3)), 0.5 + rng.standard_normal((200, 3))
    order = np.argsort(cdist(generated, np.vstack([real, generated])))[:, 1:9]
    own = (order >= 300).sum(1)
    expected = np.log(np.mean(own / (9 - own)) * 301 / 199)
    assert evaluate(
        real, generated, estimator="neighbor-ratio", k=8
    ).precision.divergence == pytest.approx(expected)


def test_rivals_say_where_they_cannot_be_right(rng):
    real, generated = rng.standard_normal((2, 500, 64))
    assert (
        "64 dimensions"
        in evaluate(real, generated, estimator="poczos-schneider").precision.warnings[0]
    )
    assert "cannot be trusted" in repr(evaluate(real, generated, estimator="kde"))
    wide = evaluate(real[:, :2], 2 * generated[:, :2], estimator="gaussian")
    assert wide.precision.divergence == np.inf
    assert wide.precision.saturated
    assert wide.summary()["precision"]["divergence"] is None
    assert "diverges" in wide.precision.warnings[0]
    assert (
        "singular" in evaluate(real[:50], generated[:50], estimator="gaussian").recall.warnings[0]
    )


def test_poczos_schneider_with_the_intrinsic_dimension(rng):
    plane = np.linalg.qr(rng.standard_normal((40, 2)))[0].T
    real, generated = (rows @ plane for rows in shifted(rng, 5000, 2))
    for dimension in (2, "intrinsic"):
        result = evaluate(real, generated, estimator="poczos-schneider", dimension=dimension, k=10)
        assert divergences(result) == pytest.approx(0.25, abs=0.08)


def test_poczos_schneider_names_repeats(rng):
    real = rng.standard_normal((200, 2))
    with pytest.raises(InputError, match="exact repeats"):
        evaluate(real, np.ones((100, 2)), estimator="poczos-schneider")
    some = evaluate(real, np.r_[real + 0.1, np.ones((10, 2))], estimator="poczos-schneider")
    assert np.isfinite(some.precision.divergence)
    assert "10 rows are left out" in some.precision.warnings[0]


def counts_on_line(own, other):
    order = np.argsort(np.r_[own, other])
    return (order < len(own)).astype(int), (order >= len(own)).astype(int)


@pytest.mark.parametrize("sizes", [(1000, 1000), (200, 4000), (4000, 200)])
@pytest.mark.parametrize("alpha", [0.5, 1, 2])
def test_the_line_is_nearly_unbiased_on_alike_sets(sizes, alpha, rng):
    found = [line.divergence(*counts_on_line(*map(rng.random, sizes)), alpha) for _ in range(200)]
    assert abs(np.mean(found)) < 2 / min(sizes)


def test_coarse_bins_agree_with_single_rows(rng):
    own, other = counts_on_line(rng.normal(1, 1, 100_000), rng.normal(0, 1, 100_000))
    coarse = [counts.reshape(-1, 50).sum(1) for counts in (own, other)]
    assert line.divergence(*coarse, 2) == pytest.approx(line.divergence(own, other, 2), abs=0.02)
    assert line.divergence(own, other, 2) == pytest.approx(1, abs=0.06)


@given(st.integers(0, 999), st.floats(0.05, 20))
def test_partial_sums_do_not_overflow(seed, alpha):
    ratios = np.random.default_rng(seed).normal(0, 500, 200)
    found = renyi.from_fold_sums(renyi.fold_sums(ratios, np.arange(200) % 10, alpha), alpha)[0]
    assert found == pytest.approx(renyi.soft_mean(ratios, np.ones(200), alpha), rel=1e-6)
    assert ratios.min() <= found <= ratios.max()


def test_sensitivity_drops_exactly_the_worst():
    ratios = np.log(np.r_[np.full(990, 0.99), np.full(10, 500.0)])
    assert sensitivity.without_worst(sensitivity.tally(ratios, 2), 2) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("alpha", [0.5, 1, 2])
def test_djolonga_frontiers_of_two_gaussians(alpha):
    grid = np.linspace(-9, 10, 2001)
    log_p, log_q = (
        -((grid - mean) ** 2) / 2 - np.log(np.exp(-((grid - mean) ** 2) / 2).sum())
        for mean in (0, 1)
    )
    found = curves.djolonga(log_p, log_q, alpha)
    for kind in ("exclusive", "inclusive"):
        assert found[f"{kind}_real"][[0, -1]] == pytest.approx([0, alpha / 2], abs=1e-6)
        assert found[f"{kind}_generated"][[0, -1]] == pytest.approx([alpha / 2, 0], abs=1e-6)
        assert (np.diff(found[f"{kind}_real"]) > 0).all()
    if alpha == 1:  # The geometric mixture of two unit Gaussians is a unit Gaussian between them.
        assert found["exclusive_real"] == pytest.approx(curves.WEIGHTS**2 / 2, abs=1e-6)

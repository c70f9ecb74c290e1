import numpy as np
import prdc
import pytest
from helpers import clusters, fixed_sets
from scipy import linalg, stats
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import polynomial_kernel
from sklearn.neighbors import KernelDensity
from vendi_score import vendi

from dask_renyi import InputError, baseline_metrics, evaluate, open_result
from dask_renyi.pipeline import spot_checks
from dask_renyi.stats.baselines import mauve, salvy

PRDC = {
    "kynkaanniemi_precision": "precision",
    "kynkaanniemi_recall": "recall",
    "density": "density",
    "coverage": "coverage",
}
FROM_NEIGHBORS = [
    *PRDC,
    "clipped_density",
    "clipped_coverage",
    "beta_recall",
    "authenticity",
    "pce",
    "rce",
    "re",
]


def values(*arguments, **options):
    return baseline_metrics(*arguments, **options)["baselines"]


@pytest.fixture(scope="module")
def images(digits):
    """Jittered, since whole-number pixels tie, and references differ on ties."""
    rows = digits[0] + np.random.default_rng(0).normal(0, 0.1, digits[0].shape)
    return rows[:1100], 0.9 * rows[1100:] + 0.3


def test_fixed_values():
    real, generated, held = fixed_sets()
    expected = {
        "kynkaanniemi_precision": 0.71,
        "kynkaanniemi_recall": 0.906667,
        "density": 0.684,
        "coverage": 0.723333,
        "clipped_density": 0.568836,
        "clipped_coverage": 0.592040,
        "authenticity": 0.665,
        "frechet": 1.459465,
        "kid": 0.610027,
        "parzen": -12.562288,
        "pce": 1.101321,
        "rce": 0.792533,
        "re": 0.872163,
        "vendi": 7.681154,
    }
    found = values(real, generated, "all,parzen:sigma=1")
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=2e-6)
    other = "kynkaanniemi_precision:k=5,kynkaanniemi_recall:k=5,density:k=3,coverage:k=3,vendi:q=2"
    assert list(values(real, generated, other).values()) == pytest.approx(
        [0.54, 0.641667, 0.825, 0.963333, 7.352325], abs=2e-6
    )
    assert values(real[:200], generated, ["alpha_precision", "beta_recall"]) == pytest.approx(
        {"alpha_precision": 0.653, "beta_recall": 0.356}
    )
    copying = values(held, generated, {"data_copying": {"cells": 1}}, train=real)
    assert copying["data_copying"] == pytest.approx(5.602681, abs=2e-6)


@pytest.mark.parametrize("k", [3, 20])
def test_prdc(images, k):
    expected = prdc.compute_prdc(*images, k)
    found = values(*images, {name: {"k": k} for name in PRDC})
    assert {PRDC[name]: value for name, value in found.items()} == pytest.approx(expected)


def test_a_far_center_with_a_wide_ball_counts(rng, client):
    real = np.r_[rng.normal(0, 0.01, (2500, 2)), rng.normal(0, 30, (8, 2))]
    generated = rng.normal(1, 0.2, (2300, 2))
    expected = prdc.compute_prdc(real, generated, 5)
    assert expected["precision"] == 1
    found = values(real, generated, {name: {"k": 5} for name in PRDC}, client=client)
    assert {PRDC[name]: value for name, value in found.items()} == pytest.approx(expected)


def test_ties_of_a_copied_set(images):
    found = values(
        images[0], images[0].copy(), "density,kynkaanniemi_precision,authenticity,frechet,mauve"
    )
    expected = {
        "density": 1,
        "kynkaanniemi_precision": 1,
        "authenticity": 0,
        "frechet": 0,
        "mauve": 1,
    }
    assert found == pytest.approx(expected, abs=1e-6)


def test_realism_equals_brute_force(images):
    real, generated = images
    radii = np.sort(cdist(real, real))[:, 3]
    dense = radii <= np.median(radii)
    found = evaluate(
        real, generated, baselines="kynkaanniemi_precision"
    ).generated.kynkaanniemi_realism
    np.testing.assert_allclose(
        found, (radii[dense] / cdist(generated, real[dense])).max(1), rtol=1e-5
    )


def test_scipy_sklearn_and_vendi(images):
    real, generated = images
    report = baseline_metrics(real, generated, "frechet,vendi,parzen,kid:subsets=3:subset_rows=200")
    found, sigma = report["baselines"], report["baseline_details"]["parzen"]["sigma"]
    a, b = np.cov(real.T), np.cov(generated.T)
    shift = ((real.mean(0) - generated.mean(0)) ** 2).sum()
    assert found["frechet"] == pytest.approx(shift + np.trace(a + b - 2 * linalg.sqrtm(a @ b).real))
    assert found["vendi"] == pytest.approx(vendi.score_dual(generated))

    def likelihood(width):  # One leaf, since the tree's bounds lose digits in many dimensions.
        return KernelDensity(bandwidth=width, leaf_size=10**4).fit(generated).score(real) / len(
            real
        )

    assert found["parzen"] == pytest.approx(likelihood(sigma))
    assert found["parzen"] > max(likelihood(sigma / 1.5), likelihood(sigma * 1.5))
    random, estimates = np.random.RandomState(2020), []
    for _ in range(3):
        x, y = (rows[random.choice(len(rows), 200, replace=False)] for rows in (generated, real))
        within = sum(k.sum() - k.trace() for k in (polynomial_kernel(x), polynomial_kernel(y)))
        estimates.append(within / (200 * 199) - 2 * polynomial_kernel(x, y).mean())
    assert found["kid"] == pytest.approx(np.mean(estimates))


def test_clipped_coverage_calibration_equals_the_beta_binomial():
    hits = np.arange(41)
    expected = stats.betabinom.pmf(hits, 40, 5, 95) @ np.minimum(hits, 5) / 5
    assert salvy._expected(40, 100, 5) == pytest.approx(expected)


def test_mauve(rng):
    # Disjoint histograms give the curve ((1 - w)^5, w^5), whose area is 1 / 252.
    assert mauve.area(np.array([1.0, 0]), np.array([0, 1.0])) == pytest.approx(1 / 252, rel=0.03)
    real = clusters(rng, 1000)[0]
    same, half = (values(real, clusters(rng, 1000, range(n))[0], "mauve")["mauve"] for n in (10, 5))
    assert half < 0.4 < 0.9 < same


def test_copying_reads_below_zero(rng):
    real, generated, train = (clusters(rng, 900)[0] for _ in range(3))
    assert abs(values(real, generated, "all", train=train)["data_copying"]) < 3
    assert values(real, train + 0.01, "data_copying", train=train)["data_copying"] < -10


@pytest.fixture(scope="module")
def probed():
    """Sets on which approximate search misses neighbors, and their metrics under exact search."""
    rng = np.random.default_rng(0)
    sets = rng.standard_normal((12_000, 8), "f4"), 1.1 * rng.standard_normal((12_000, 8), "f4")
    return sets, values(*sets, FROM_NEIGHBORS, search="exact")


def test_checking_every_row_undoes_the_error_of_approximate_search(probed, monkeypatch):
    sets, exact = probed
    monkeypatch.setattr(spot_checks, "ROWS", 12_000)
    assert values(*sets, FROM_NEIGHBORS, search="approximate") == pytest.approx(exact, abs=1e-3)


def test_the_standard_error_covers_the_error_of_approximate_search(probed):
    sets, exact = probed
    close = baseline_metrics(*sets, FROM_NEIGHBORS, search="approximate")
    for name in exact:
        error = close["baseline_details"][name]["standard_error"]
        assert abs(close["baselines"][name] - exact[name]) < 3 * error < 0.03, name


def test_thinned_hits_do_not_depend_on_the_split(rng):
    asked = np.repeat([0, 1], [100, 3])
    hits = spot_checks.Hits(asked, np.arange(103), rng.random(103))
    halves = [spot_checks.Hits(*(field[start::2] for field in hits)) for start in (0, 1)]
    whole = spot_checks.Hits.thinned([hits])
    assert np.bincount(whole.asked).tolist() == [16, 3]
    np.testing.assert_equal(
        whole, spot_checks.Hits.thinned([spot_checks.Hits.thinned([half]) for half in halves])
    )


def test_one_undefined_metric_keeps_the_others(rng):
    report = baseline_metrics(np.ones((40, 60)), rng.standard_normal((30, 60)))
    assert report["baselines"]["density"] is None
    assert "repeats" in report["baseline_details"]["density"]["reason"]
    assert report["baselines"]["frechet"] > 60
    for name, value in report["baselines"].items():
        assert (value is None) == ("reason" in report["baseline_details"][name])


def test_baselines_are_added_to_a_finished_store(tmp_path):
    real, generated, _ = fixed_sets()
    first = evaluate(real, generated, tmp_path / "r", baselines=["frechet"]).precision
    evaluate(real, generated, tmp_path / "r", baselines=["frechet", "alpha_precision"])
    result = open_result(tmp_path / "r")
    assert set(result.baselines) == {"frechet", "alpha_precision"}
    assert result.precision == first
    assert result.curves.alpha_precision.shape == (30,)
    assert all(search["reused"] for search in result.neighbors.search.values())
    with pytest.raises(InputError, match="baselines"):
        evaluate(real, generated, tmp_path / "r")
    with pytest.raises(InputError, match="fingerprint"):
        evaluate(real, generated + 1, tmp_path / "r", baselines="all")

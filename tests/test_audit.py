import csv
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import clusters, divergences
from scipy.spatial.distance import cdist
from scipy.stats import false_discovery_control, kstest, norm

from dask_renyi import InputError, evaluate, open_result


def test_planted_faults_get_their_reasons(planted):
    rows = planted["result"].generated
    reasons = rows.reason.values
    assert set(reasons[:40]) == {"far"}
    assert set(reasons[40:80]) == {"collapsed"}
    assert set(reasons[80:110]) == {"copied"}
    assert rows.is_repeat[40:80].all()
    assert rows.is_outlier[110:].sum() <= 10
    assert not rows.is_copy[110:].any()
    assert ((rows.realism > 0) & (rows.realism < 1)).all()
    assert rows.realism[:40].max() < 0.5 < 0.95 < rows.realism[110:].median()
    assert len(np.unique(rows.realism)) == 3000


def test_nearest_rows_are_in_input_order(planted):
    truth, result = cdist(planted["generated"], planted["real"]), planted["result"]
    assert (result.generated.nearest_real == truth.argmin(1)).all()
    np.testing.assert_allclose(result.real.nearest_generated_distance, truth.min(0), rtol=1e-4)


def test_the_lost_class_is_missed_and_named(planted):
    missed, lost = planted["result"].real.is_missed.values, planted["labels"] == 0
    assert missed[lost].mean() > 0.8
    assert missed[~lost].mean() < 0.02
    summary = planted["result"].summary()
    assert max(summary["classes"], key=lambda its: its["missed"])["label"] == 0
    region = max(summary["regions"], key=lambda its: its["missed"])
    assert lost[region["missed_examples"]].tolist() == [True] * 3
    assert sum(its["outliers"] for its in summary["regions"]) == summary["audit"]["outliers"]


def test_flags_follow_benjamini_hochberg(planted):
    rows = planted["result"].generated
    assert (rows.is_outlier == (false_discovery_control(rows.p_value) <= 0.05)).all()


@pytest.mark.parametrize("sizes", [(4000, 4000), (500, 6000), (6000, 500)])
def test_clean_sets_have_uniform_p_values_and_no_flags(sizes, rng):
    result = evaluate(*(clusters(rng, rows)[0] for rows in sizes))
    assert kstest(result.generated.p_value, "uniform").statistic < 0.1
    audit = result.summary()["audit"]
    assert audit["outliers"] + audit["missed"] + audit["reference_outliers"] + audit["copies"] <= 1


@pytest.mark.parametrize("width", [3, 8])
def test_a_clean_reference_in_few_dimensions_has_no_junk(width, rng):
    for draw in (rng.random, rng.standard_normal):
        assert evaluate(*draw((2, 5000, width))).summary()["audit"]["reference_outliers"] == 0


def test_a_handful_of_garbage_is_flagged(rng):
    real, generated = clusters(rng, 1000)[0], clusters(rng, 8000)[0]
    generated[:2] = 20 * rng.standard_normal((2, 24))
    assert np.flatnonzero(evaluate(real, generated).generated.is_outlier).tolist() == [0, 1]


def test_junk_in_the_reference_is_found_and_hides_nothing(rng):
    real, generated = clusters(rng, 4000)[0], clusters(rng, 4000)[0]
    real[:3], generated[:20] = 20 * rng.standard_normal((3, 24)), 6 * rng.standard_normal((20, 24))
    result = evaluate(real, generated)
    assert np.flatnonzero(result.real.is_outlier).tolist() == [0, 1, 2]
    assert result.generated.is_outlier[:20].all()


def test_copies_of_a_training_set(rng):
    real, generated, train = (clusters(rng, 800)[0] for _ in range(3))
    generated[:80] = train[100:180]
    assert evaluate(real, generated).summary()["audit"]["copies"] == 0
    result = evaluate(real, generated, train=np.r_[train, np.tile(train[100], (30, 1))])
    assert np.flatnonzero(result.generated.is_copy).tolist() == list(range(80))
    assert result.generated.nearest_train[:80].values.tolist() == list(range(100, 180))
    assert "10% of the samples are copies" in repr(result).splitlines()[0]


def test_thresholds_change_on_a_finished_store(planted, tmp_path):
    store = shutil.copytree(planted["folder"] / "result.zarr", tmp_path / "result.zarr")
    by_rate = open_result(store).set_threshold(outlier_rate=0.1)
    assert by_rate.summary()["audit"]["outliers"] == pytest.approx(300, abs=1)
    assert by_rate.generated.is_outlier.sum() == by_rate.summary()["audit"]["outliers"]
    by_cut = by_rate.set_threshold(realism_cut=0.9).generated
    assert (by_cut.is_outlier == (by_cut.realism < 0.9)).all()
    assert open_result(store).set_threshold().summary() == planted["result"].summary()


def test_thresholds_change_in_memory(rng):
    result = evaluate(*rng.standard_normal((2, 200, 3)))
    assert result.set_threshold(outlier_rate=0.05).generated.is_outlier.sum() == 10


def test_exports(planted, tmp_path):
    result = planted["result"]
    assert result.export(tmp_path / "all.parquet") == 3000
    table = pd.read_parquet(tmp_path / "all.parquet")
    assert table["id"][0] == "=1+1"
    assert (table["realism"] == result.generated.realism.values).all()
    count = result.export(tmp_path / "flagged.csv", "flagged")
    with open(tmp_path / "flagged.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == count == (result.generated.reason.values != "").sum()
    assert [rows[0]["id"], rows[5]["id"]] == ["'=1+1", "g5"]
    assert result.worst(5)["realism"].tolist() == sorted(table["realism"])[:5]


def test_kept_embeddings(planted, tmp_path):
    result = planted["result"]
    kept = result.generated.reason.values == ""
    assert result.write_kept(tmp_path / "kept.zarr") == kept.sum()
    written = xr.open_zarr(tmp_path / "kept.zarr", consolidated=False)
    assert (written.embeddings.values == planted["generated"][kept]).all()
    assert (written.id.values == result.generated.id.values[kept]).all()
    with pytest.raises(InputError, match="not the ones that were evaluated"):
        result.write_kept(tmp_path / "other.zarr", planted["generated"][::-1])
    assert [path.name for path in tmp_path.iterdir()] == ["kept.zarr"]


def test_the_worst_percent_explains_a_little_junk(rng):
    real, generated = clusters(rng, 10_000)[0], clusters(rng, 10_000)[0]
    generated[:90] = 9 * rng.standard_normal((90, 24))
    side = evaluate(real, generated).precision
    assert side.divergence > 0.04
    assert side.worst_percent_part > 0.7
    assert side.without_worst_percent == pytest.approx(0, abs=0.02)


def test_the_frontier_agrees_with_evaluating_afresh(rng):
    real, generated = clusters(rng, 3000)[0], clusters(rng, 3000)[0]
    generated[:600] += 1.5 * rng.standard_normal((600, 24))
    result = evaluate(real, generated)
    whole = result.frontier.sel(kept=1)
    assert [whole.precision_divergence, whole.recall_divergence] == pytest.approx(
        divergences(result)
    )
    assert (
        result.frontier.precision_divergence.sel(kept=0.8) < 0.05 < 1 < result.precision.divergence
    )
    for share in (0.9, 0.8, 0.5):
        point = result.frontier.sel(kept=share)
        kept = result.generated.realism.values >= float(point.threshold)
        assert kept.mean() == pytest.approx(share, abs=0.001)
        fresh = evaluate(real, generated[kept])
        for name in ("precision", "recall"):
            side = getattr(fresh, name)
            assert point[f"{name}_divergence"] == pytest.approx(
                side.divergence, abs=0.03 + np.diff(side.interval)[0]
            )


def test_curves_match_two_gaussians(rng):
    curves = evaluate(rng.normal(0, 1, 20_000), rng.normal(1, 1, 20_000), alpha=1).curves
    slopes = curves.slope.values
    cut = np.log(slopes) + 0.5
    assert curves.prd_precision.values == pytest.approx(
        norm.cdf(cut - 1) + slopes * norm.sf(cut), abs=0.025
    )
    assert curves.exclusive_real.values == pytest.approx(curves.weight.values**2 / 2, abs=0.03)

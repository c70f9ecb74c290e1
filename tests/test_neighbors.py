import tempfile

import numpy as np
import pytest
import zarr
from helpers import clusters, divergences, recall_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from dask_renyi import evaluate, neighbors, plan
from dask_renyi.pipeline import approximate
from dask_renyi.runtime import resources


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**16),
    sizes=st.tuples(st.integers(17, 2600), st.integers(17, 300)),
    width=st.integers(1, 40),
    chunks=st.tuples(st.integers(100, 3000), st.integers(8, 40)),
    form=st.sampled_from(
        [
            ("f2", 0, 1),
            ("f4", 1e3, 1),
            ("f4", 0, 1e-20),
            ("f4", 0, 1e20),
            ("f8", 1e9, 1),
            ("f8", 0, 1e-80),
            ("i2", 0, 3),
            ("i8", 1e12, 50),
        ]
    ),
    repeated=st.sampled_from([0, 0.1, 0.6]),
    version=st.sampled_from([2, 3]),
)
def test_table_equals_brute_force(seed, sizes, width, chunks, form, repeated, version):
    rng, (dtype, offset, scale) = np.random.default_rng(seed), form
    sets = [(offset + scale * rng.standard_normal((n, width))).astype(dtype) for n in sizes]
    with tempfile.TemporaryDirectory() as folder:
        for number, rows in enumerate(sets):
            rows[rng.random(len(rows)) < repeated] = sets[0][0]
            options = {"zarr_format": version, "config": {"write_empty_chunks": True}}
            zarr.create_array(f"{folder}/{number}", data=rows, chunks=chunks, **options)
        table = neighbors(f"{folder}/0", f"{folder}/1", n_neighbors=1 + seed % 16)
    assert recall_of(table, *sets) == 1


def test_exact_on_a_cluster_equals_threads(client, rng):
    real, generated = clusters(rng, 9000)[0], clusters(rng, 5000)[0]
    table = neighbors(real, generated, client=client)
    assert recall_of(table, real, generated, step=7) == 1
    assert table.generated.load().identical(neighbors(real, generated).generated.load())


def test_cosine_ignores_lengths(rng):
    real, generated = rng.standard_normal((2, 200, 6))
    table = neighbors(real * rng.uniform(0.1, 9, (200, 1)), generated, metric="cosine")
    expected = np.sort(np.sqrt(2 * cdist(generated, real, "cosine")))[:, :16]
    np.testing.assert_allclose(table.generated.real_distance, expected, rtol=1e-5)


def test_a_group_is_never_its_own_neighbor(rng):
    real, generated = rng.standard_normal((2, 300, 3))
    groups = np.arange(300) // 30
    table = neighbors(real, generated, groups=(groups, [str(g) for g in groups]))
    truth = np.where(groups[:, None] == groups, np.inf, cdist(generated, real))
    np.testing.assert_allclose(table.generated.real_distance, np.sort(truth)[:, :16], rtol=1e-5)
    assert (groups[table.generated.generated_index] != groups[:, None]).all()


def shapes(rng):
    real, generated = clusters(rng, 30_000, width=12)[0], clusters(rng, 20_000, width=12)[0]
    repeated = generated.copy()
    repeated[::2] = real[0]
    return {
        "alike": (real, generated),
        "far apart": (real, generated + 30),
        "half repeated": (real, repeated),
        "sorted": (real[np.argsort(real[:, 0])], generated[np.argsort(generated[:, 0])]),
    }


@pytest.mark.parametrize("name", ["alike", "far apart", "half repeated", "sorted"])
def test_approximate_reaches_and_records_its_recall(name, rng):
    real, generated = shapes(rng)[name]
    table = neighbors(real, generated, search="approximate")
    assert table.search["real_to_real"]["method"] == "approximate"
    recorded = min(search["recall"] for search in table.search.values())
    assert recorded >= 0.95
    measured = recall_of(table, real, generated, step=29)
    assert measured >= max(0.945, recorded - 0.015)


def test_approximate_gives_way_to_exact_on_data_without_structure(rng):
    table = neighbors(*rng.standard_normal((2, 6000, 100), "f4"), search="approximate")
    assert {search["method"] for search in table.search.values()} == {"exact"}


@pytest.mark.parametrize("picking", [0, 99])
def test_sharding_does_not_change_the_approximate_table(picking, rng, monkeypatch):
    real, generated = (np.tile(rows, 40) for rows in shapes(rng)["half repeated"])
    whole = neighbors(real, generated, search="approximate")
    monkeypatch.setattr(resources, "task_bytes", lambda *_: 2**24)  # About ten shards a set.
    monkeypatch.setattr(approximate, "MOST_SHARDS_PICKING", picking)
    sharded = neighbors(real, generated, search="approximate")
    for side in ("real", "generated"):
        assert getattr(sharded, side).load().identical(getattr(whole, side).load())


def test_approximate_divergences_agree_with_exact(rng):
    real, generated = rng.standard_normal((2, 15_000, 6), "f4")
    generated[:, 0] += 0.6
    exact, close = (
        evaluate(real, generated, search=s, baselines="density") for s in ("exact", "approximate")
    )
    assert close.neighbors.search["generated_to_real"]["method"] == "approximate"
    for side, value in zip((exact.precision, exact.recall), divergences(close), strict=True):
        assert side.interval[0] < value < side.interval[1]
    assert close.baselines["density"] == pytest.approx(exact.baselines["density"], rel=0.05)


def test_the_plan_for_a_hundred_million_rows_grows_gently(tmp_path):
    def planned(rows):
        paths = [tmp_path / f"{rows}-{side}" for side in "ab"]
        for path in paths:
            zarr.create_array(path, shape=(rows, 768), chunks=(8192, 768), dtype="f4")
        return plan(*paths, workers=256, memory_limit="8GiB")

    small, large = planned(10**7), planned(10**8)
    assert large["worker_bytes_at_most"] == small["worker_bytes_at_most"] < 8 * 2**30
    assert large["tasks"] < 10 * small["tasks"]
    assert large["bytes_moved"] < 25 * small["bytes_moved"]

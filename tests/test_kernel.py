import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core.codegen import get_host_cpu_features
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from dask_renyi.search import cells, nearest, probing, shards
from dask_renyi.search.resident import pairs_within, search_all
from dask_renyi.search.tiles import Points

seeds = st.integers(0, 2**16)


def points(rows, first_owner=0):
    return Points(rows, np.arange(len(rows)), first_owner + np.arange(len(rows)))


def awkward(rng, rows, width):
    values = rng.standard_normal((rows, width))
    kinds = {
        "normal": values,
        "offset": values + 1e4,
        "one large column": values * np.r_[1e3, np.ones(width - 1)],
        "heavy tails": rng.standard_cauchy((rows, width)),
        "tight clusters": 1e-3 * values + 10 * rng.integers(2, size=(rows, 1)),
        "signs": np.sign(values),  # The largest codes, where 16-bit sums would overflow.
        "two patterns": np.sign(values[:, :1]) * (np.arange(width) % 4 < 2) + 0.01 * values,
    }
    return {kind: its.astype("f4") for kind, its in kinds.items()}


KINDS = list(awkward(np.random.default_rng(), 1, 1))


@given(
    seeds, st.integers(1, 30), st.integers(20, 2500), st.integers(1, 500), st.sampled_from(KINDS)
)
def test_scan_equals_brute_force(seed, count, rows, width, kind):
    rng, k = np.random.default_rng(seed), 1 + seed % 20
    queries, targets = (awkward(rng, n, width)[kind] for n in (count, rows))
    keys = nearest.empty(count, k)
    search_all(keys, points(queries, rows), points(targets), k + 1)
    truth = np.sort(cdist(queries.astype(float), targets.astype(float)))[:, :k]
    np.testing.assert_allclose(np.sqrt(nearest.sq_distances_of(keys)), truth, rtol=1e-5)


@given(seeds, st.integers(1, 100), st.sampled_from(KINDS))
def test_no_close_pair_is_missed(seed, width, kind):
    rng = np.random.default_rng(seed)
    queries, targets = (awkward(rng, n, width)[kind] for n in (40, 300))
    truth = cdist(queries.astype(float), targets.astype(float))
    ours, theirs = np.quantile(truth, 0.05, axis=1), np.quantile(truth, 0.1, axis=0)
    listed = np.zeros(truth.shape, bool)
    for asked, found, distance in pairs_within(points(queries, 300), points(targets), ours, theirs):
        listed[asked, found] = True
        np.testing.assert_allclose(distance, truth[asked, found], rtol=1e-5)
    assert listed[truth <= np.maximum(ours[:, None], theirs)].all()


@pytest.mark.parametrize(
    ("name", "needed", "removed"),
    [
        ("avx-vnni", "+avxvnni", ("avx512",)),
        ("avx2", "+avx2", ("avx512", "vnni")),
        ("portable", "", ("avx",)),
    ],
)
def test_other_instruction_sets(name, needed, removed, tmp_path):
    features = get_host_cpu_features().split(",")
    if needed and needed not in features:
        pytest.skip(f"this processor lacks {name}")
    masked = ["-" + f[1:] if any(word in f for word in removed) else f for f in features]
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ",".join(masked)}
    run_kernel_tests(name, "from dask_renyi.search import simd", tmp_path, settings)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "features"), [("avx512-vnni", "+avx512vnni,+avx512bw"), ("avx-vnni", "+avxvnni")]
)
def test_vnni_tiles_on_any_processor(name, features, tmp_path):
    run_kernel_tests(name, f"import vnni; simd = vnni.emulate({features!r})", tmp_path, {})


def run_kernel_tests(name, setup, cache, settings):
    """The instruction set is fixed on import, so this takes a new process."""
    script = (
        f"{setup}; assert simd.INSTRUCTIONS.name == {name!r}\n"
        "import conftest, test_kernel as t\n"
        "t.test_scan_equals_brute_force(); t.test_no_close_pair_is_missed()"
    )
    environment = os.environ | settings | {"NUMBA_CACHE_DIR": str(cache)}
    subprocess.run(
        [sys.executable, "-c", script], env=environment, cwd=os.path.dirname(__file__), check=True
    )


def test_only_the_first_copies_are_needed():
    rows = np.array([[1.0], [0.0], [1.0], [-0.0], [1.0], [0.0], [2.0]])
    assert cells.needed_copies(rows, 2).tolist() == [True, True, True, True, False, False, True]


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=40), st.integers(100, 4000))
def test_shards_fit_and_every_target_is_visited(sizes, most):
    cut = shards.cut(np.array(sizes), most)
    cell = np.repeat(np.arange(len(sizes)), sizes)
    pieces = cut.piece_of(cell, np.arange(len(cell)))
    held = [len(who) for who, _ in cut.split(np.arange(len(cell)), pieces)]
    assert sum(held) == len(cell)
    assert max(held) <= most + 5 * most**0.5
    visitors, visited = cut.visits(np.ones(len(sizes), int), np.arange(len(sizes)))
    assert set(zip(cell, pieces, strict=True)) <= set(zip(visitors, visited, strict=True))


def test_queries_between_cells_probe_more_than_those_within_one(rng):
    targets, queries = rng.random((20_000, 3), "f4"), rng.random((2000, 3), "f4")
    centroids = cells.train(targets, 100, seed=0)
    homes = cells.closest(targets, centroids)[KDTree(targets).query(queries, 16)[1]]
    found, remoteness = probing.candidates(queries, centroids, len(centroids))
    ranks = np.take_along_axis(np.argsort(found), homes, axis=1)
    rule = probing.choose(ranks[:1000], remoteness[:1000], np.ones(1000), least=1)
    counts, _ = rule.probes(queries[1000:], centroids)
    recall = (ranks[1000:] < counts[:, None]).mean()
    assert recall > 0.945
    assert recall > (ranks[1000:] < np.ceil(counts.mean())).mean()

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from helpers import clusters, run
from prometheus_client.parser import text_string_to_metric_families

from dask_renyi import InputError, compare, evaluate
from dask_renyi.runtime import lease


@pytest.fixture(scope="module")
def nights():
    """A weak model, so that every night is saturated."""
    rng = np.random.default_rng(2)
    real, labels = clusters(rng, 2500)

    def night(rows=2500, classes=range(10), junk=0, copies=0, blur=1.5, **options):
        generated = clusters(rng, rows, classes)[0] + blur * rng.standard_normal((rows, 24), "f4")
        generated[:junk] *= 3
        generated[:copies] = real[:copies]
        return evaluate(real, generated, labels={"real": labels}, **options)

    return night, night()


def test_an_unchanged_model_is_no_worse(nights):
    night, old = nights
    assert old.precision.saturated
    for rows in (2500, 2500, 1200, 6000):
        new = night(rows)
        assert not compare(old, new).worse
        assert not compare(new, old).worse
    assert compare(old, old).recall.change == 0


def test_a_lost_class_is_caught_and_placed(nights):
    night, old = nights
    compared = compare(old, night(classes=range(1, 10)))
    assert compared.worse_in == ("recall",)
    assert {region["commonest_label"] for region in compared.regions} == {0}


def test_junk_is_caught_unless_it_is_too_little_to_matter(nights):
    night, old = nights
    new = night(junk=125)
    assert "precision" in compare(old, new).worse_in
    assert not compare(old, new, min_change=0.2).worse
    assert compare(new, old).precision.better


def test_copying_is_not_progress(nights):
    night, old = nights
    assert compare(old, night(copies=250)).worse_in == ("copies",)


def test_unlike_results_are_refused(nights, rng):
    night, old = nights
    with pytest.raises(InputError, match=r"alpha was 2\.0, now 1\.0"):
        compare(old, night(300, alpha=1))
    with pytest.raises(InputError, match="the real set's fingerprint"):
        compare(old, evaluate(clusters(rng, 2500)[0], clusters(rng, 100)[0]))


def test_runs_that_finish_at_once_all_reach_the_history(nights, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "_BEAT_SECONDS", 0.4)
    names, history = [f"run-{number}" for number in range(8)], tmp_path / "history.jsonl"
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(partial(nights[1].append_history, history), names))
    assert sorted(json.loads(line)["name"] for line in history.read_text().splitlines()) == names
    assert list(tmp_path.iterdir()) == [history]


def test_nightly_runs(tmp_path, rng):
    np.save(tmp_path / "real.npy", clusters(rng, 1500)[0])
    label = 'model=a"b\\c\nd'

    def night(name, classes):
        if not (tmp_path / f"{name}.npy").exists():
            np.save(tmp_path / f"{name}.npy", clusters(rng, 1500, classes)[0])
        inputs = (tmp_path / "real.npy", tmp_path / f"{name}.npy")
        return run(
            "nightly",
            *inputs,
            "--folder",
            tmp_path / "runs",
            "--name",
            name,
            "--json",
            "--metric-label",
            label,
        )

    assert night("monday", range(10)).returncode == 0
    for _ in range(2):  # A retry gives the same verdict, and no second entry.
        second = night("tuesday", range(8))
        assert second.returncode == 3
    summary = json.loads(second.stdout)
    assert summary["search"]["real_to_real"]["reused"]
    assert summary["comparison"]["worse_in"] == ["recall"]
    assert len((tmp_path / "runs/history.jsonl").read_text().splitlines()) == 2
    page = (tmp_path / "runs/tuesday.html").read_text()
    assert "Trend" in page
    assert "worse in recall" in page
    families = text_string_to_metric_families((tmp_path / "runs/metrics.prom").read_text())
    samples = {(s.name, s.labels.get("side")): s for family in families for s in family.samples}
    assert samples["dask_renyi_gap", "recall"].value == summary["recall"]["gap"]
    assert samples["dask_renyi_worse", None][1:3] == ({"model": label.removeprefix("model=")}, 1)
    stores = (tmp_path / "runs/monday.zarr", tmp_path / "runs/tuesday.zarr")
    assert run("compare", *stores).returncode == 3
    assert run("compare", *reversed(stores)).returncode == 0

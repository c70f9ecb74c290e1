import json
import os
import shutil

import numpy as np
import pytest
import xarray as xr
import zarr
from helpers import ROOT, clusters, fixed_sets

from dask_renyi import InputError, RunError, compare, evaluate, neighbors, open_result
from dask_renyi.pipeline import exact, flagging, staging
from dask_renyi.runtime import lease, output
from dask_renyi.runtime.location import Location

REAL, GENERATED, OTHER = fixed_sets()


@pytest.fixture
def store(tmp_path):
    evaluate(REAL, GENERATED, tmp_path / "result.zarr")
    return tmp_path / "result.zarr"


def failing(error):
    def fail(*_):
        raise error

    return fail


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def strict(constant):
    raise AssertionError(f"{constant} is not JSON")


@pytest.mark.filterwarnings("error")
def test_xarray_alone_reads_every_group(store):
    for group in (
        "generated",
        "real",
        "frontier",
        "curves",
        "neighbors/real",
        "neighbors/generated",
    ):
        dataset = xr.open_zarr(store, group=group).load()
        assert all(variable.attrs["description"] for variable in dataset.values())
    assert sorted(os.listdir(store)) == [
        "comparison",
        "curves",
        "frontier",
        "generated",
        "neighbors",
        "real",
        "zarr.json",
    ]
    for path in store.rglob("zarr.json"):
        json.loads(path.read_text(), parse_constant=strict)
    record = zarr.open_group(store, mode="r").attrs
    assert (record["format_version"], record["identity"]["settings"]["alpha"]) == (1, 2)


def test_the_stored_format_keeps_opening(tmp_path):
    shutil.unpack_archive(ROOT / "tests/data/format-1.zip", tmp_path / "old.zarr")
    old = open_result(tmp_path / "old.zarr")
    assert old.baselines["frechet"] == pytest.approx(1.459465)
    assert np.log(old.generated.contribution.mean()) == pytest.approx(old.precision.divergence)
    assert old.generated.id.values[7] == "sample-7"
    for path in old.stored.arrays:
        assert old.stored.read(path).size
    old.report(tmp_path / "old.html")
    new = evaluate(REAL, GENERATED, reuse=tmp_path / "old.zarr")
    assert all(search["reused"] for search in new.neighbors.search.values())
    assert not compare(old, new).worse


def test_fingerprints_follow_values_and_order_only(tmp_path):
    def fingerprint(rows):
        return neighbors(rows, GENERATED).stored.record["identity"]["inputs"]["real"]["fingerprint"]

    rows = np.random.default_rng(0).integers(99, size=(5000, 8))
    zarr.create_array(tmp_path / "x", data=rows.astype("f4"), chunks=(333, 3))
    assert fingerprint(rows) == fingerprint(tmp_path / "x")
    assert len({fingerprint(x) for x in (rows, rows[::-1], rows[:, ::-1])}) == 3


def test_the_same_job_changes_nothing_and_another_is_refused(store):
    before = snapshot(store)
    evaluate(REAL, GENERATED, store)
    with pytest.raises(InputError, match=r"alpha was 2\.0, now 3\.0"):
        evaluate(REAL, GENERATED, store, alpha=3)
    with pytest.raises(InputError, match="generated fingerprint"):
        evaluate(REAL, OTHER, store)
    assert snapshot(store) == before


def test_new_settings_cost_no_new_search(store, monkeypatch):
    options = {"alpha": 0.5, "k": 9, "estimator": "neighbor-ratio"}
    expected = evaluate(REAL, GENERATED, **options).precision
    monkeypatch.setattr(exact, "search_span", failing(AssertionError("searched again")))
    assert evaluate(REAL, GENERATED, reuse=store, **options).precision == expected
    assert evaluate(REAL, GENERATED, store, overwrite=True, **options).precision == expected


@pytest.mark.parametrize("search", ["exact", "approximate"])
def test_reuse_takes_the_real_part_and_gives_the_same_answer(search, tmp_path, rng):
    real, monday, tuesday = (clusters(rng, 9000, width=6)[0] for _ in range(3))
    old = neighbors(real, monday, tmp_path / "old", search=search)
    fresh, reused = (evaluate(real, tuesday, search=search, reuse=x) for x in (None, old))
    assert [name for name, its in reused.neighbors.search.items() if its.get("reused")] == [
        "real_to_real"
    ]
    assert reused.generated.load().identical(fresh.generated.load())


def test_reuse_notices_a_changed_reference(store):
    with pytest.warns(UserWarning, match="the real set's fingerprint"):
        result = evaluate(REAL + 1e-3, OTHER, reuse=store)
    assert not any("reused" in search for search in result.neighbors.search.values())


def test_an_interrupted_run_is_unfinished_and_resumes(store, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(flagging, "_flag", failing(KeyboardInterrupt()))
        with pytest.raises(KeyboardInterrupt):
            evaluate(REAL, GENERATED, tmp_path / "cut.zarr", scratch=tmp_path / "scratch")
    with pytest.raises(InputError, match="unfinished"):
        open_result(tmp_path / "cut.zarr")
    monkeypatch.setattr(exact, "search_span", failing(AssertionError("searched again")))
    resumed = evaluate(REAL, GENERATED, tmp_path / "cut.zarr", scratch=tmp_path / "scratch")
    assert resumed.summary() == open_result(store).summary()
    assert not list((tmp_path / "scratch").iterdir())


def test_overwrite_keeps_the_old_result_until_the_new_is_finished(store, monkeypatch):
    old = open_result(store).generated.load()
    with monkeypatch.context() as patch:
        patch.setattr(flagging, "_flag", failing(OSError(28, "No space left on device")))
        with pytest.raises(RunError, match="disk is full"):
            evaluate(REAL, OTHER, store, overwrite=True)
    assert open_result(store).generated.load().identical(old)
    new = evaluate(REAL, OTHER, store, overwrite=True)
    assert new.generated.load().identical(evaluate(REAL, OTHER).generated.load())


def test_others_files_are_never_overwritten(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/thesis.txt").write_text("years of work")
    zarr.create_array(tmp_path / "real.zarr", data=REAL)
    zarr.create_group(tmp_path / "group.zarr")
    before = snapshot(tmp_path)
    for out in (
        "mine",
        "mine/thesis.txt",
        "mine/thesis.txt/r",
        "real.zarr",
        "real.zarr/result",
        "group.zarr",
        ".",
    ):
        with pytest.raises(InputError):
            evaluate(tmp_path / "real.zarr", GENERATED, tmp_path / out, overwrite=True)
    assert snapshot(tmp_path) == before


def test_overwrite_spares_files_that_the_user_put_in_a_store(store):
    (store / "notes").mkdir()
    (store / "notes/README").write_text("mine")
    (store / "LICENSE").write_text("mine")
    evaluate(REAL, OTHER, store, overwrite=True)
    assert (store / "notes/README").read_text() == (store / "LICENSE").read_text() == "mine"


def test_a_lost_or_damaged_result_chunk_is_an_error(store):
    chunk = store / "generated/realism/c/0"
    data = bytearray(chunk.read_bytes())
    data[len(data) // 2] ^= 1
    chunk.write_bytes(data)
    with pytest.raises(InputError, match="checksum"):
        open_result(store).worst()
    (store / "generated/is_copy/c/0").unlink()  # All False, as the fill value is.
    with pytest.raises(InputError, match="generated/is_copy/c/0 is lost"):
        open_result(store)
    assert evaluate(REAL, GENERATED, store, overwrite=True).worst().size


def test_overwrite_mends_a_damaged_table(store):
    (store / "neighbors/real/real_index/c/0/0").write_bytes(b"damaged")
    assert (
        evaluate(REAL, GENERATED, store, overwrite=True).neighbors.real.real_index.values.max()
        == 299
    )


def test_a_later_format_is_refused(store):
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"] |= {"format_version": 99, "written_by": "9.0"}
    (store / "zarr.json").write_text(json.dumps(root))
    for attempt in (lambda: open_result(store), lambda: evaluate(REAL, GENERATED, store)):
        with pytest.raises(InputError, match=r"needs dask-renyi 9\.0"):
            attempt()


def test_an_input_that_changes_ends_the_run(tmp_path, monkeypatch):
    array, original = zarr.create_array(tmp_path / "x.zarr", data=REAL), staging.stage_rows

    def meddle(*arguments):
        array[0] = np.arange(8)
        return original(*arguments)

    monkeypatch.setattr(staging, "stage_rows", meddle)
    with pytest.raises(InputError, match="changed during the run"):
        evaluate(tmp_path / "x.zarr", GENERATED)


def test_a_second_run_is_refused_while_the_first_lives(store, monkeypatch):
    monkeypatch.setattr(lease, "_BEAT_SECONDS", 0.2)
    with output.claim(Location.parse(store), None), pytest.raises(InputError, match="another run"):
        evaluate(REAL, GENERATED, store)
    (store / ".lease").write_text(json.dumps({"run": "killed", "space": ["elsewhere"], "pid": 1}))
    assert evaluate(REAL, GENERATED, store).precision.divergence > 0

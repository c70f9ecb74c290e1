import json
import os
import subprocess
import sys

import numpy as np
import pytest
import zarr
from helpers import fixed_sets, run

from dask_renyi import __version__, evaluate


@pytest.fixture
def inputs(tmp_path):
    for name, rows in zip(("real", "generated"), fixed_sets(), strict=False):
        zarr.create_array(tmp_path / f"{name}.zarr", data=rows)
    return tmp_path / "real.zarr", tmp_path / "generated.zarr"


def test_help_imports_no_heavy_library():
    script = (
        "import sys; from dask_renyi.cli import main\n"
        "for words in (['--help'], ['evaluate', '--help']): main(words, standalone_mode=False)\n"
        "assert not {'numpy', 'dask', 'zarr', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert __version__ in run("--version").stdout


def test_json_is_the_summary_and_nothing_else(inputs, tmp_path):
    extras = (
        "--report",
        tmp_path / "r.html",
        "--history",
        tmp_path / "h.jsonl",
        "--prometheus",
        tmp_path / "m.prom",
    )
    done = run(
        "evaluate",
        *inputs,
        "--out",
        tmp_path / "r.zarr",
        "--json",
        "--baselines",
        "density:k=3",
        *extras,
    )
    assert json.loads(done.stdout) == evaluate(*inputs, baselines={"density": {"k": 3}}).summary()
    assert all(path.stat().st_size for path in extras[1::2])


def test_bad_input_is_one_line_and_status_two(inputs, tmp_path):
    for extra in (
        ("--alpha", "-1"),
        ("--report", inputs[0]),
        ("--history", inputs[0] / "zarr.json"),
    ):
        done = run("evaluate", *inputs, "--out", tmp_path / "r.zarr", *extra)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert not (tmp_path / "r.zarr").exists()


def test_the_command_beats_the_environment_which_beats_the_config(inputs, tmp_path):
    (tmp_path / "c.toml").write_text('alpha = 3\nk = 7\nseed = 4\nids = "ids.txt"\njson = true\n')
    (tmp_path / "ids.txt").write_text("\n".join(f"n{i}" for i in range(200)))
    environment = os.environ | {
        "DASK_RENYI_K": "8",
        "DASK_RENYI_SEED": "5",
        "DASK_RENYI_CONFIG": "c.toml",
    }
    summary = json.loads(
        run("evaluate", *inputs, "--seed", 6, env=environment, cwd=tmp_path).stdout
    )
    assert [summary["settings"][name] for name in ("alpha", "k", "seed")] == [3, 8, 6]
    assert "ids" in summary["inputs"]["generated"]
    (tmp_path / "c.toml").write_text("alfa = 3")
    assert (
        "unknown options: alfa" in run("evaluate", *inputs, "--config", tmp_path / "c.toml").stderr
    )


def test_a_dry_run_writes_nothing(inputs, tmp_path):
    done = run(
        "evaluate",
        *inputs,
        "--out",
        tmp_path / "r.zarr",
        "--dry-run",
        "--workers",
        64,
        "--memory-limit",
        "2GiB",
    )
    assert "64 workers" in done.stdout
    assert not (tmp_path / "r.zarr").exists()


def test_audit_prints_the_worst_as_plain_text(planted, tmp_path):
    store = planted["folder"] / "result.zarr"
    printed = run(
        "audit", store, "--top", 110, "--export", tmp_path / "x.csv", "--select", "flagged"
    ).stdout
    assert "=1+1" in printed
    assert "\x1b" not in printed
    assert "By label" in printed
    assert (tmp_path / "x.csv").exists()
    worst = json.loads(run("audit", store, "--json", "--select", "missed").stdout)["worst"]
    assert {row["label"] for row in worst} == {0}


def test_threshold_report_and_convert(inputs, tmp_path):
    evaluate(*inputs, tmp_path / "r.zarr")
    changed = run("threshold", tmp_path / "r.zarr", "--outlier-rate", 0.05, "--json")
    assert json.loads(changed.stdout)["audit"]["outliers"] == 10
    assert run("audit", tmp_path / "r.zarr", "--write-kept", tmp_path / "kept.zarr").returncode == 0
    assert zarr.open_array(tmp_path / "kept.zarr").shape == (190, 8)
    assert run("report", tmp_path / "r.zarr").stdout.strip() == str(tmp_path / "r.html")
    np.save(tmp_path / "x.npy", np.ones((5, 2), "f2"))
    assert run("convert", tmp_path / "x.npy", tmp_path / "x.zarr").returncode == 0
    assert zarr.open_array(tmp_path / "x.zarr").dtype == "f2"
    assert run("convert", tmp_path / "x.npy", tmp_path / "x.zarr").returncode == 2

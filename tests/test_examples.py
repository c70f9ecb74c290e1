"""The examples, the docs' code, and installed copies of the package all run."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import zarr
from helpers import COMMAND, ROOT, clusters

from dask_renyi import open_result


def example(name, folder, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.check_output(command, cwd=folder, text=True)


def numbers(text):
    return np.array(re.findall(r"-?\d+\.\d+", text), float)


def test_demo(tmp_path):
    assert "The digit missed most is 7" in example("demo.py", tmp_path)


def test_training_loop(tmp_path):
    first, *_, last, before, after = numbers(example("training_loop.py", tmp_path))
    assert last < first
    assert after < before


@pytest.mark.parametrize("rows", ["20000", pytest.param("1000000", marks=pytest.mark.heavy)])
def test_cluster(rows, tmp_path):
    example("cluster.py", tmp_path, "--rows", rows)
    assert open_result(tmp_path / "output/large-result.zarr").recall.divergence == pytest.approx(
        0.25, abs=0.03
    )


@pytest.mark.heavy
def test_images(tmp_path):
    example("fashion_folders.py", tmp_path)
    example("images.py", tmp_path, "output/real", "output/generated", "--size", "42")
    classes = open_result(tmp_path / "output/images.zarr").summary()["classes"]
    assert max(classes, key=lambda its: its["missed"])["label"] == "bag"
    assert (tmp_path / "output/images.html").read_text().count("data:image/jpeg") >= 80


@pytest.mark.heavy
def test_text(tmp_path):
    fortunes = "".join(path.read_text() for path in Path("/usr/share/games/fortunes").glob("*.u8"))
    (tmp_path / "human.txt").write_text(
        "\n".join(" ".join(x.split()[:30]) for x in fortunes.split("\n%\n"))
    )
    printed = example("text.py", tmp_path, "human.txt")
    print(printed)
    _, precision, recall = numbers(printed).reshape(-1, 3).T
    assert precision[0] < precision[-1]
    assert recall[0] > recall[1]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_the_docs_run(page, tmp_path, rng):
    """Python blocks, and shell blocks of our own commands, run in order beside a few inputs."""
    text = page.read_text()
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / link).exists()
    for name in ("real", "generated", "tonight", "train"):
        zarr.create_array(tmp_path / f"{name}.zarr", data=clusters(rng, 300, width=8)[0])
    (tmp_path / "about.csv").write_text(
        "id,label\n" + "".join(f"n{i},c{i % 3}\n" for i in range(300))
    )
    shell = "".join(re.findall(r"```sh\n(dask-renyi .*?)```", text, re.S))
    subprocess.run(
        ["bash", "-ec", f"PATH={Path(COMMAND).parent}:$PATH\n{shell}"], cwd=tmp_path, check=True
    )
    python = "".join(re.findall(r"```python\n(.*?)```", text, re.S))
    subprocess.run([sys.executable, "-c", python], cwd=tmp_path, check=True)


@pytest.mark.heavy
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job(source, tmp_path, rng):
    """The wheel goes to the oldest supported Python on PATH, and the git URL to the newest."""
    uv = Path(sys.executable).with_name("uv")
    versions = [f"3.{minor}" for minor in range(11, 20)]
    found = [its for its in versions if not subprocess.call([uv, "python", "find", its])]
    subprocess.run(
        [uv, "venv", "--seed", "--python", found[0 if source == "wheel" else -1], tmp_path / "env"],
        check=True,
    )
    wanted = f"git+file://{ROOT}"
    if source == "wheel":
        subprocess.run([uv, "build", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
        (wanted,) = tmp_path.glob("*.whl")
    subprocess.run(
        [uv, "pip", "install", "--python", tmp_path / "env/bin/python", wanted], check=True
    )
    for name in ("real", "generated"):
        zarr.create_array(tmp_path / f"{name}.zarr", data=clusters(rng, 500)[0])
    job = [
        "evaluate",
        "real.zarr",
        "generated.zarr",
        "--out",
        "r.zarr",
        "--report",
        "r.html",
        "--baselines",
        "all",
    ]
    subprocess.run([tmp_path / "env/bin/dask-renyi", *job], cwd=tmp_path, check=True)
    assert abs(open_result(tmp_path / "r.zarr").precision.divergence) < 0.1

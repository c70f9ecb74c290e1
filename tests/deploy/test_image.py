import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, fixed_sets

from dask_renyi import evaluate

pytestmark = pytest.mark.deploy
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "dask-renyi-test-services"
TRUSTED = "/etc/ssl/certs/ca-certificates.crt"


def test_the_image_evaluates_as_a_user_who_can_write_only_to_tmp(tmp_path):
    def buildah(*arguments, isolated=()):
        storage = [
            "--root",
            tmp_path / "root",
            "--runroot",
            tmp_path / "run",
            "--storage-driver",
            "vfs",
        ]
        environment = os.environ | {"BUILDAH_ISOLATION": "chroot"}
        return subprocess.check_output(
            [*isolated, "buildah", *storage, *arguments], env=environment, text=True
        ).strip()

    empty = buildah("from", "scratch")
    buildah("add", empty, CACHE / "base.tar", "/")
    buildah("config", "--env", "PATH=/usr/bin:/bin", empty)
    buildah("commit", "--rm", empty, "localhost/base")
    options = ["--from", "localhost/base", "--pull-never", "--volume", f"{TRUSTED}:{TRUSTED}:ro"]
    buildah(
        "build", *options, "--file", ROOT / "deploy/Dockerfile", "--tag", "localhost/ours", ROOT
    )
    container = buildah("from", "--pull-never", "localhost/ours")
    real, generated, _ = fixed_sets()
    np.savez(tmp_path / "sets.npz", real=real, generated=generated)
    buildah("copy", "--chmod", "644", container, tmp_path / "sets.npz", "/sets.npz")

    def inside(*command):
        offline = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
        return buildah("run", container, "--", *command, isolated=offline)

    assert inside("id", "-u") == "10001"
    assert (
        inside(
            "find",
            "/opt",
            "/usr",
            "/etc",
            "-writable",
            "-not",
            "-type",
            "l",
            "-o",
            "-not",
            "-readable",
            "-prune",
            "-false",
        )
        == ""
    )
    sets = ("/sets.npz#real", "/sets.npz#generated")
    printed = inside(
        "dask-renyi",
        "evaluate",
        *sets,
        "--out",
        "r.zarr",
        "--report",
        "r.html",
        "--workers",
        "2",
        "--json",
    )
    assert json.loads(printed)["recall"]["divergence"] == pytest.approx(
        evaluate(real, generated).recall.divergence, abs=0.02
    )
    print(inside("du", "-sh", "/opt/venv"))

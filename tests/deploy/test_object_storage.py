import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import fsspec
import numpy as np
import pytest
import yaml
import zarr
from helpers import COMMAND, ROOT, clusters, run

from dask_renyi import InputError, convert, evaluate, neighbors, open_result

pytestmark = pytest.mark.deploy
SCHEDULER = "tcp://127.0.0.1:8786"


def apart(*command):
    """With a /tmp of its own, so that it shares no folder with any other process."""
    script = 'mount -t tmpfs none /tmp && cd /tmp && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "-", *command]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    log = tmp_path_factory.mktemp("cluster") / "log"
    dask = [sys.executable, "-m", "dask"]
    worker = ["worker", SCHEDULER, "--nthreads", "1", "--no-dashboard"]
    with open(log, "w") as file:
        commands = (["scheduler", "--host", "127.0.0.1"], worker, worker)
        servers = [subprocess.Popen(apart(*dask, *command), stderr=file) for command in commands]
        yield log
        for server in servers:
            server.terminate()


def cron_command():
    built = subprocess.check_output(["kubectl", "kustomize", ROOT / "deploy/kubernetes/example"])
    documents = {document["kind"]: document for document in yaml.safe_load_all(built)}
    settings = documents["ConfigMap"]["data"] | {"SCHEDULER": SCHEDULER}
    pod = documents["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    assert container["args"][0] == "dask-renyi"
    return [
        re.sub(r"\$\((\w+)\)", lambda m: settings[m[1]], x) for x in container["args"][1:]
    ], settings


def test_the_cron_jobs_command_for_two_nights(cluster, rng):
    arguments, settings = cron_command()
    real = clusters(rng, 4000)[0]
    zarr.create_array(settings["REAL"], data=real, chunks=(1000, 24))
    printed = ""
    for name, classes, status in (("monday", range(10), 0), ("tuesday", range(9), 3)):
        generated = clusters(rng, 4000, classes)[0]
        zarr.create_array(settings["GENERATED"], data=generated, overwrite=True)
        environment = os.environ | settings | {"DASK_RENYI_NAME": name}
        done = subprocess.run(
            apart(COMMAND, *arguments), env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        printed += done.stdout + done.stderr
    assert "worse in recall" in printed
    result = open_result(f"{settings['RESULTS']}/tuesday.zarr")
    assert result.neighbors.search["real_to_real"]["reused"]
    assert result.precision == evaluate(real, generated).precision
    s3 = fsspec.filesystem("s3", use_listings_cache=False)
    files = s3.cat(s3.find(settings["RESULTS"]))
    assert {"tuesday.html", "history.jsonl", "metrics.prom"} <= {
        path.split("/")[-1] for path in files
    }
    assert not [path for path in files if "/." in path]
    everything = b"".join(files.values()) + (printed + cluster.read_text()).encode()
    assert os.environ["AWS_SECRET_ACCESS_KEY"].encode() not in everything


def test_approximate_search_with_scratch_on_s3(cluster, rng):
    sets = [clusters(rng, 20_000, width=8)[0] for _ in "ab"]
    options = {"search": "approximate", "scratch": "s3://embeddings/scratch"}
    table = neighbors(*sets, client=SCHEDULER, **options)
    assert table.real.load().identical(neighbors(*sets, search="approximate").real.load())
    assert fsspec.filesystem("s3", use_listings_cache=False).du("embeddings/scratch") == 0


def test_overwrite_convert_and_a_lost_chunk(rng):
    real, generated = rng.standard_normal((2, 300, 4))
    with fsspec.open("s3://embeddings/rows.npy", "wb") as file:
        np.save(file, real)
    convert("s3://embeddings/rows.npy", "s3://embeddings/rows.zarr")
    evaluate("s3://embeddings/rows.zarr", generated, "s3://embeddings/r.zarr")
    new = evaluate(
        "s3://embeddings/rows.npy", generated + 1, "s3://embeddings/r.zarr", overwrite=True
    )
    assert new.generated.load().identical(evaluate(real, generated + 1).generated.load())
    with pytest.raises(InputError, match="never overwritten"):
        evaluate(real, generated, "s3://embeddings/rows.npy", overwrite=True)
    fsspec.filesystem("s3").rm("embeddings/r.zarr/generated/realism/c/0")
    with pytest.raises(InputError, match="is lost"):
        open_result("s3://embeddings/r.zarr")


def test_runs_that_finish_at_once_all_reach_the_history(rng):
    result, names = evaluate(*rng.standard_normal((2, 300, 4))), list("abcdef")
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: result.append_history("s3://embeddings/h.jsonl", name), names))
    lines = fsspec.filesystem("s3").cat("embeddings/h.jsonl").splitlines()
    assert sorted(json.loads(line)["name"] for line in lines) == names


def test_failures_are_named(cluster, tmp_path, rng):
    paths = [f"s3://embeddings/{name}.zarr" for name in "ab"]
    for path in paths:
        zarr.create_array(path, data=clusters(rng, 30_000)[0])
    unshared = run("evaluate", *paths, "--scheduler", SCHEDULER, "--out", tmp_path / "r")
    assert (unshared.returncode, "--scratch" in unshared.stderr) == (2, True)
    denied = run("evaluate", *paths, env=os.environ | {"AWS_SECRET_ACCESS_KEY": "wrong-secret"})
    assert (denied.returncode, denied.stderr.count("\n"), "wrong-secret" in denied.stderr) == (
        2,
        1,
        False,
    )
    assert "PermissionError" in denied.stderr
    arguments = ["evaluate", *paths, "--out", "s3://embeddings/busy.zarr"]
    with subprocess.Popen([COMMAND, *arguments]) as first:
        while not fsspec.filesystem("s3", use_listings_cache=False).exists(
            "embeddings/busy.zarr/.lease"
        ):
            assert first.poll() is None
            time.sleep(0.1)
        assert "another run" in run(*arguments).stderr
    assert first.returncode == 0


def test_a_really_full_disk(tmp_path, rng):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", rng.random((9000, 16)))
    script = 'mount -t tmpfs -o size=$1 none small && shift && exec "$@"'
    (tmp_path / "small").mkdir()
    for size in ("1m", "6m", "14m"):
        command = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            script,
            "-",
            size,
            COMMAND,
            "evaluate",
            "a.npy",
            "b.npy",
        ]
        done = subprocess.run(
            [*command, "--out", "small/r"], cwd=tmp_path, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr.splitlines()[-1][:23]) == (
            1,
            "Error: the disk is full",
        )

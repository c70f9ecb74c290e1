import os
import signal
import socket
import subprocess
import sys
import threading
import time

import fsspec
import numpy as np
import psutil
import pytest
import zarr
from distributed import Client, LocalCluster
from helpers import COMMAND, clusters, run
from threadpoolctl import threadpool_info

from dask_renyi import InputError, evaluate, open_result
from dask_renyi.runtime import resources, task

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    rng, folder = np.random.default_rng(3), tmp_path_factory.mktemp("job")
    sets = clusters(rng, 9000, width=48)[0], clusters(rng, 7000, range(9), width=48)[0]
    paths = [folder / "real.zarr", folder / "generated.zarr"]
    for path, rows, chunk in zip(paths, sets, (700, 7000), strict=True):
        zarr.create_array(path, data=rows, chunks=(chunk, 20))
    return paths, evaluate(*sets).generated.load()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_any_cluster_and_chunking_give_the_same_answer(job, client):
    paths, expected = job
    assert evaluate(*paths, client=client).generated.load().identical(expected)


def test_the_current_client_is_used(job, client):
    with Client(client.scheduler.address) as current:
        before = current.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        evaluate(*np.random.default_rng(0).random((2, 50, 2)))
        assert current.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before + 10


def test_killed_and_added_workers_change_nothing(job, tmp_path):
    paths, expected = job
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        (first,) = client.run(os.getpid).values()

        def meddle():
            wait_until(lambda: list(tmp_path.glob("r/neighbors/*/*_distance/c")))
            os.kill(first, signal.SIGKILL)
            cluster.scale(2)

        meddler = threading.Thread(target=meddle)
        meddler.start()
        result = evaluate(*paths, tmp_path / "r", client=client)
        meddler.join()
        assert first not in client.run(os.getpid).values()
    assert result.generated.load().identical(expected)


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_leaves_nothing_running_and_resumes(signum, job, tmp_path):
    paths, expected = job
    arguments = ["evaluate", *paths, "--out", tmp_path / "r", "--workers", "2"]
    # A shell's background job ignores Ctrl-C, and the command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process = psutil.Popen(
        [COMMAND, *arguments], start_new_session=True, stderr=subprocess.PIPE, text=True
    )
    wait_until(lambda: list(tmp_path.glob("r/neighbors/*/*_distance/c")))
    family = [process, *process.children(recursive=True)]
    listening = [c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"]
    assert set(listening) == {"127.0.0.1"}
    os.killpg(process.pid, signum)
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == (130 if signum == signal.SIGINT else -9)
    assert "Traceback" not in errors
    wait_until(
        lambda: all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in family)
    )
    assert run("audit", tmp_path / "r").returncode == 2
    assert run(*arguments[:-2]).returncode == 0
    assert open_result(tmp_path / "r").generated.load().identical(expected)


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, numpy as np, dask_renyi\n"
        "before = dict(os.environ)\n"
        "print(dask_renyi.neighbors(*np.random.rand(2, 50, 3), workers=1), before == os.environ)\n"
    )
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert done.stdout == "<Neighbors of 50 real and 50 generated rows> True\n"


def test_it_runs_inside_an_event_loop_as_in_a_notebook():
    import asyncio

    async def cell():
        return evaluate(*np.random.default_rng(0).random((2, 50, 2)))

    assert asyncio.run(cell())._repr_html_().startswith("<iframe")


def test_blas_has_one_thread_in_a_task_and_its_own_number_afterwards():
    def counts():
        return {its["num_threads"] for its in threadpool_info() if its["user_api"] == "blas"}

    evaluate(*np.random.default_rng(0).random((2, 50, 2)))
    before = counts()
    assert task.run_here(threading.Event(), lambda: min(counts()), ()) == 1
    assert counts() == before


def test_a_scheduler_that_does_not_answer(job, tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "_CONNECT_SECONDS", 1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no scheduler answers"):
            evaluate(*job[0], tmp_path / "r", client=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert not list(tmp_path.iterdir())


def test_a_cluster_with_no_workers(job):
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        pytest.raises(InputError, match="no workers"),
    ):
        evaluate(*job[0], client=cluster.scheduler_address, timeout=1)


def test_workers_with_another_version(job, client):
    def pretend(version):
        from dask_renyi.runtime import task

        task.__version__ = version

    client.run(pretend, "0.0.1")
    try:
        with pytest.raises(InputError, match=r"a worker has dask-renyi 0\.0\.1"):
            evaluate(*job[0], client=client)
    finally:
        client.run(pretend, task.__version__)


def test_workers_that_cannot_see_the_storage(job, client):
    with pytest.raises(
        InputError, match=r"scratch=.* share"
    ):  # Each process has its own memory://.
        evaluate(*job[0], client=client, scratch="memory://scratch")


def test_workers_that_cannot_see_an_input(client):
    with fsspec.open("memory://only-here.npy", "wb") as file:
        np.save(file, np.eye(60))
    with pytest.raises(InputError, match=r"a worker cannot find memory://only-here\.npy"):
        evaluate("memory://only-here.npy", np.eye(60) + 1, client=client)


def test_slurm_limits_are_respected(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "900")
    assert resources.granted() == (1, 900 * 2**20)


def test_tls_settings_are_honored(job, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=dask"]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    files = {"CA_FILE": certificate}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        files |= {f"{role}__CERT": certificate, f"{role}__KEY": key}
    secure = os.environ | {
        f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(path) for name, path in files.items()
    }
    secure["DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION"] = "true"
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"tls://127.0.0.1:{free.getsockname()[1]}"
    dask = [sys.executable, "-m", "dask"]
    quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [
        ["scheduler", "--host", address],
        ["worker", address, "--host", "127.0.0.1", "--no-nanny"],
    ]
    servers = [
        subprocess.Popen([*dask, *c, *quiet], env=secure, stderr=subprocess.DEVNULL)
        for c in commands
    ]
    try:
        arguments = ("baselines", *job[0], "--baselines", "frechet", "--scheduler", address)
        assert run(*arguments, env=secure).returncode == 0
        assert run(*arguments).returncode == 2
    finally:
        for server in servers:
            server.kill()
            server.wait()

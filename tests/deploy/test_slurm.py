import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, clusters

from dask_renyi import evaluate, open_result

pytestmark = pytest.mark.deploy


def test_the_batch_script(tmp_path, rng):
    sets = [clusters(rng, 5000, range(classes))[0] for classes in (10, 8)]
    for name, rows in zip(("real data.npy", "generated.npy"), sets, strict=True):
        np.save(tmp_path / name, rows)
    environment = os.environ | {
        "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        "DASK_JOBQUEUE__SLURM__SCHEDULER_OPTIONS": "{'host': '127.0.0.1'}",
        "DASK_RENYI_TIMEOUT": "120",
    }
    script = ROOT / "deploy/slurm/evaluate.sbatch"
    command = [
        "sbatch",
        "--wait",
        script,
        "real data.npy",
        "generated.npy",
        "r.zarr",
        "2",
        "--alpha",
        "1",
    ]
    status = subprocess.run(command, cwd=tmp_path, env=environment, timeout=400).returncode
    logs = [path.read_text() for path in sorted(tmp_path.glob("slurm-*.out"))]
    assert status == 0, logs
    assert sum("Registered to:" in log and "tls://" in log for log in logs) == 2
    assert open_result(tmp_path / "r.zarr").precision == evaluate(*sets, alpha=1).precision

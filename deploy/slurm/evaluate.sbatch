#!/usr/bin/env bash
#SBATCH --job-name=dask-renyi
#SBATCH --cpus-per-task=1
#SBATCH --mem=2G
#SBATCH --time=04:00:00
#SBATCH --requeue
#
# sbatch evaluate.sbatch REAL GENERATED OUT.zarr WORKERS [options of dask-renyi evaluate]
#
# Submit it with dask-renyi's environment active, and with paths that every node can see. Set the
# workers' partition, account and network interface in dask-jobqueue's own configuration.
set -euo pipefail
if (($# < 4)); then
    echo "usage: sbatch evaluate.sbatch REAL GENERATED OUT.zarr WORKERS [OPTION...]" >&2
    exit 2
fi

exec python - "$@" <<'PYTHON'
import os
import sys

import dask
from dask_jobqueue import SLURMCluster

from dask_renyi.cli import main

real, generated, out, workers, *options = sys.argv[1:]
os.environ.setdefault("DASK_RENYI_TIMEOUT", "3600")  # Workers wait in the queue too.
for name in ("SLURM_MEM_PER_NODE", "SLURM_CPUS_PER_TASK"):  # This job's, not the workers'.
    os.environ.pop(name, None)
with SLURMCluster(
    cores=1,
    processes=1,
    memory=os.environ.get("WORKER_MEMORY", "4GiB"),
    walltime=os.environ.get("WORKER_TIME", "04:00:00"),
    # Other users share the network, and could otherwise run code as you. The keys are throwaway.
    security=True,
    shared_temp_directory=os.getcwd(),
    scheduler_options={"dashboard_address": "127.0.0.1:0"}
    | dask.config.get("jobqueue.slurm.scheduler-options"),
) as cluster, cluster.get_client():
    cluster.scale(int(workers))
    main(["evaluate", real, generated, "--out", out, *options])
PYTHON

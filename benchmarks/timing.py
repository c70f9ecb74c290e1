"""Timing calls and commands on inputs that are stored as users store them."""

import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import zarr

COMMAND = Path(sys.executable).with_name("dask-renyi")


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def watched(*command):
    """Seconds, the most GiB of its own that any one process held, and what it printed."""
    with tempfile.TemporaryFile() as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([str(word) for word in command], stdout=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                usage = [its.memory_info() for its in (process, *process.children(recursive=True))]
                peak = max(peak, *(its.rss - its.shared for its in usage))
            time.sleep(0.05)
        if process.returncode:
            raise SystemExit(f"failed: {command}")
        output.seek(0)
        return time.perf_counter() - start, peak / 2**30, output.read()


def stored(folder, sets, chunk_rows=8192):
    paths = [f"{folder}/{side}.zarr" for side in ("real", "generated")]
    for path, rows in zip(paths, sets, strict=True):
        chunks = (min(chunk_rows, len(rows)), rows.shape[1])
        zarr.create_array(path, data=rows, chunks=chunks, overwrite=True)
    return paths


def evaluation(paths, *options, out=None):
    """As `watched`, with the summary. Without `out`, the store is thrown away."""
    with tempfile.TemporaryDirectory() as folder:
        options = ("--out", out or f"{folder}/result", "--json", "--no-progress", *options)
        seconds, memory, printed = watched(COMMAND, "evaluate", *paths, *options)
    return seconds, memory, json.loads(printed)

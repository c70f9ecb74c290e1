"""Time and memory, side by side with FAISS and prdc. Run it on an idle machine.

Give files of real embeddings with 40,000 rows or more. Larger sets are drawn around them.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

import faiss
import numpy as np
import psutil
import zarr
from common import Sampler, load, table
from distributed import Client

import dask_renyi
from dask_renyi.search import kernel, nearest, simd, tiles

K = 16
COMMAND = Path(sys.executable).with_name("dask-renyi")
LIMIT = ("--memory-limit", "1.25GiB")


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


def stored(sets, chunk_rows=8192):
    paths = [f"{FOLDER}/{side}.zarr" for side in ("real", "generated")]
    for path, rows in zip(paths, sets, strict=True):
        zarr.create_array(
            path, data=rows, chunks=(min(chunk_rows, len(rows)), rows.shape[1]), overwrite=True
        )
    return paths


def command(paths, *options):
    with tempfile.TemporaryDirectory() as folder:
        seconds, memory, printed = watched(
            COMMAND, "evaluate", *paths, "--out", f"{folder}/r", "--json", "--no-progress", *options
        )
    return seconds, memory, json.loads(printed)


def flat_seconds(sets):
    pairs = product(sets, sets)
    return sum(
        timed(faiss.knn, q[:8000], t, K + (q is t))[0] * len(q) / len(q[:8000]) for q, t in pairs
    )


def tuned_seconds(sets):
    """IVF with fast-scan codes and exact re-ranking, at its best settings. Tuning is free."""
    total = 0
    for targets in sets:
        lists = 2 ** round(np.log2(2 * len(targets) ** 0.5))
        index = faiss.index_factory(
            targets.shape[1], f"IVF{lists},PQ{targets.shape[1] // 2}x4fs,RFlat"
        )
        probing = faiss.extract_index_ivf(index)
        probing.cp.niter = 6
        total += timed(index.train, targets[: 48 * lists])[0] + timed(index.add, targets)[0]
        for queries in sets:
            trial, k, speeds = queries[-1500:], K + (queries is targets), {}
            truth = faiss.knn(trial, targets, k)[1]
            for index.k_factor in (2, 3, 5, 8):
                for probing.nprobe in np.unique(np.geomspace(4, 512, 22).astype(int)).tolist():
                    seconds, (_, found) = timed(index.search, trial, k)
                    if (found[:, None] == truth[:, :, None]).any(2).mean() >= 0.95:
                        speeds[index.k_factor, probing.nprobe] = seconds
                        break
            index.k_factor, probing.nprobe = min(speeds, key=speeds.get)
            total += (
                timed(index.search, queries[:20_000], k)[0] * len(queries) / len(queries[:20_000])
            )
    return total


def kernel_peak():
    """Products a second on one core, from queries whose limit lets nothing through."""
    rows = np.random.default_rng(0).standard_normal((21_280, 384), "f4")
    numbers = np.arange(1280)
    packed = tiles.pack(tiles.Points(rows[:1280], numbers, numbers), np.array([1280]))
    keys = np.full(
        (20_000, K), np.float32(100).view(np.int32).astype(np.int64) << 32 | nearest.ROW_MASK
    )
    arguments = (packed, 0, rows[1280:], np.arange(20_000), np.full(20_000, -1), keys)
    return 20_000 * 1280 * 384 / min(timed(kernel.scan, *arguments)[0] for _ in range(9))


def against_faiss(inputs):
    square = np.ones((4096, 4096), "f4")
    float_peak = 4096**3 / min(timed(np.matmul, square, square)[0] for _ in range(3))
    rows, peak = [], kernel_peak()
    with Client(threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        cores = len(client.nthreads())
        for (name, base), search in product(inputs.items(), ("exact", "approximate")):
            pool = base if search == "exact" else Sampler(base).draw(600_000, RNG)
            sets, options = np.array_split(pool, 2), {"search": search, "progress": False}
            dask_renyi.neighbors(*(its[:6000] for its in sets), **options)  # Compile, and warm up.
            with tempfile.TemporaryDirectory() as folder:
                ours, found = timed(dask_renyi.neighbors, *stored(sets), f"{folder}/r", **options)
            theirs = (flat_seconds if search == "exact" else tuned_seconds)(sets)
            recall = min(its["recall"] for its in found.search.values())
            rate = len(pool) ** 2 * pool.shape[1] / ours
            shares = (
                f"{rate / float_peak:.0%} / {rate / peak / cores:.0%}" if search == "exact" else ""
            )
            rows.append(
                (
                    search,
                    name,
                    f"{len(sets[0]):,}",
                    f"{ours:.1f}",
                    f"{theirs:.1f}",
                    f"{theirs / ours:.1f}×",
                    recall,
                    shares,
                )
            )
    headings = [
        "search",
        "data",
        "rows a side",
        "ours (s)",
        "FAISS (s)",
        "ratio",
        "recall",
        "of float32 / 8-bit peak",
    ]
    peaks = (
        f"peaks of {float_peak / 1e9:.0f} and {peak * cores / 1e9:.0f} billion products a second"
    )
    table(f"Four searches with {simd.INSTRUCTIONS.name}; {peaks}", headings, rows)


def scaling(inputs):
    sampler, rows = Sampler(next(iter(inputs.values()))), []
    for count in (2000, 10_000, 100_000, 1_000_000):
        paths = stored([sampler.draw(count, RNG) for _ in range(2)])
        runs = {
            "default": (),
            "2 workers": ("--workers", 2, *LIMIT),
            "1 worker": ("--workers", 1, *LIMIT),
        }
        if count == 1_000_000:
            runs = {
                "2 workers": runs["2 workers"],
                "2 workers, all baselines": (*runs["2 workers"], "--baselines", "all"),
            }
        for name, options in runs.items():
            seconds, memory, _ = command(paths, *options)
            rows.append((f"{count:,}", name, f"{seconds:.1f}", f"{memory:.2f}"))
    table("The whole command", ["rows a side", "run", "seconds", "largest process (GiB)"], rows)


def shapes(inputs):
    base = next(iter(inputs.values()))
    pool = Sampler(base).draw(1_010_000, RNG)
    real, generated = pool[:120_000], pool[120_000:240_000]

    def widened(width):
        mixing = RNG.standard_normal((base.shape[1], width), "f4")
        return [np.tanh(rows @ mixing / np.linalg.norm(base[0])) for rows in (real, generated)]

    def by_class(rows):
        return rows[np.argsort((rows @ base[:10].T).argmax(1), kind="stable")]

    def halved(noise):
        mass = real[0] + noise * real.std(0) * RNG.standard_normal(generated.shape, "f4")
        return real, np.where(np.arange(len(generated))[:, None] % 2, generated, mass)

    cases = {
        "plain": lambda: stored((real, generated)),
        "1,000,000 against 10,000": lambda: stored((pool[10_000:], pool[:10_000])),
        "10,000 against 1,000,000": lambda: stored((pool[:10_000], pool[10_000:])),
        **{
            f"{width:,} columns": lambda width=width: stored(widened(width))
            for width in (8, 768, 2048)
        },
        "float16": lambda: stored((real.astype("f2"), generated.astype("f2"))),
        "far apart": lambda: stored((real, generated + 5 * real.std())),
        "half one vector": lambda: stored(halved(0)),
        "half in a tight cluster": lambda: stored(halved(0.01)),
        "sorted by class": lambda: stored((by_class(real), by_class(generated))),
        "one chunk": lambda: stored((real, generated), len(real)),
        "chunks of 10 rows": lambda: stored((real, generated), 10),
    }
    rows = []
    for name, make in cases.items():
        seconds, memory, summary = command(make(), "--workers", 2, *LIMIT)
        recall = min(search["recall"] for search in summary["search"].values())
        rows.append(
            (name, f"{seconds:.0f}", f"{memory:.2f}", recall, summary["precision"]["divergence"])
        )
        print(rows[-1], file=sys.stderr)
    table(
        "Hard shapes, 120,000 rows a side unless named",
        ["shape", "seconds", "largest process (GiB)", "recall", "precision divergence"],
        rows,
    )


def against_prdc(inputs):
    base = next(iter(inputs.values()))
    paths = stored((base[:20_000], base[20_000:40_000]))
    script = "import sys, prdc, zarr; prdc.compute_prdc(*map(zarr.load, sys.argv[1:]), 5)"
    four = "kynkaanniemi_precision:k=5,kynkaanniemi_recall:k=5,density,coverage"
    runs = {
        "prdc": watched(sys.executable, "-c", script, *paths),
        "the same four metrics": watched(
            COMMAND, "baselines", *paths, "--baselines", four, "--no-progress"
        ),
        "a default evaluation": command(paths),
    }
    rows = [
        (name, f"{seconds:.1f}", f"{memory:.2f}") for name, (seconds, memory, _) in runs.items()
    ]
    table("20,000 rows a side", ["run", "seconds", "GiB"], rows)


def projection(_):
    paths = [f"{FOLDER}/empty-{side}.zarr" for side in "ab"]
    for path in paths:
        zarr.create_array(path, shape=(10**8, 768), chunks=(8192, 768), dtype="f4")
    print(
        watched(
            COMMAND, "evaluate", *paths, "--dry-run", "--workers", 256, "--memory-limit", "8GiB"
        )[2].decode()
    )


PARTS = {part.__name__: part for part in (against_faiss, against_prdc, scaling, shapes, projection)}
RNG = np.random.default_rng(0)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("embeddings", nargs="+")
    parser.add_argument("--only", choices=PARTS, action="append")
    options = parser.parse_args()
    embeddings = {Path(address).stem: load(address)[0] for address in options.embeddings}
    with tempfile.TemporaryDirectory() as FOLDER:
        for part in options.only or PARTS:
            PARTS[part](embeddings)

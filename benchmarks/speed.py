"""Time and memory, side by side with FAISS and prdc. Run it on an idle machine.

Give files of real embeddings with 40,000 rows or more. Larger sets are drawn around them.
"""

import argparse
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import peers
import zarr
from common import Sampler, load, table
from distributed import Client
from timing import COMMAND, evaluation, stored, timed, watched

import dask_renyi
from dask_renyi.search import simd

LIMIT = ("--memory-limit", "1.25GiB")
TWO_WORKERS = ("--workers", 2, *LIMIT)


def saved(*arguments):
    return stored(FOLDER, *arguments)


def against_faiss(inputs):
    rows, floats, codes = [], peers.float_peak(), peers.kernel_peak()
    with Client(threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        codes *= len(client.nthreads())
        for search, (name, base) in product(("exact", "approximate"), inputs.items()):
            pool = base if search == "exact" else Sampler(base).draw(600_000, RNG)
            sets, options = np.array_split(pool, 2), {"search": search, "progress": False}
            dask_renyi.neighbors(*(its[:6000] for its in sets), **options)  # Compile, and warm up.
            with tempfile.TemporaryDirectory() as folder:
                ours, found = timed(dask_renyi.neighbors, *saved(sets), f"{folder}/r", **options)
            theirs = (peers.flat_seconds if search == "exact" else peers.tuned_seconds)(sets)
            recall = min(its["recall"] for its in found.search.values())
            rate = len(pool) ** 2 * pool.shape[1] / ours
            shares = f"{rate / floats:.0%} / {rate / codes:.0%}" if search == "exact" else ""
            times = (f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}×")
            rows.append((search, name, f"{len(sets[0]):,}", *times, recall, shares))
    headings = ["search", "data", "rows a side", "ours (s)", "FAISS (s)", "ratio", "recall", "peak"]
    peaks = f"peaks of {floats / 1e9:.0f} and {codes / 1e9:.0f} billion products a second"
    table(f"Four searches with {simd.INSTRUCTIONS.name}; {peaks}", headings, rows)


def scaling(inputs):
    sampler, rows, later = Sampler(next(iter(inputs.values()))), [], {}
    for count in (2000, 10_000, 100_000, 1_000_000):
        paths, out = saved([sampler.draw(count, RNG) for _ in range(2)]), f"{FOLDER}/{count}.zarr"
        runs = {"2 workers": TWO_WORKERS}
        if count < 1_000_000:
            runs |= {"1 worker": ("--workers", 1, *LIMIT), "default": ()}
        else:
            runs["2 workers, all baselines"] = (*TWO_WORKERS, "--baselines", "all")
        for name, options in runs.items():
            seconds, memory, _ = evaluation(paths, *options, out=name == "2 workers" and out)
            rows.append((f"{count:,}", name, f"{seconds:.1f}", f"{memory:.2f}"))
        later[f"{count:,}"] = other_commands(paths[0], out)
    table("The whole command", ["rows a side", "run", "seconds", "largest process (GiB)"], rows)
    rows = [(name, *(its[name] for its in later.values())) for name in later["2,000"]]
    table("Seconds / GiB, by rows a side", ["command", *later], rows)


def other_commands(source, result):
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "audit": ("audit", result),
            "audit --export, as CSV": ("audit", result, "--export", f"{folder}/all.csv"),
            "threshold": ("threshold", result, "--outlier-rate", 0.01),
            "compare": ("compare", result, result),
            "report": ("report", result, "--html", f"{folder}/report.html"),
            "convert": ("convert", source, f"{folder}/converted.zarr"),
        }
        found = {name: watched(COMMAND, *words) for name, words in commands.items()}
        size = f"{Path(folder, 'report.html').stat().st_size / 1e6:.1f}"
    figures = {
        name: f"{seconds:.1f} / {memory:.2f}" for name, (seconds, memory, _) in found.items()
    }
    return figures | {"the report's size (MB)": size}


def reuse(inputs):
    base = next(iter(inputs.values()))
    real, old = base[:-20_000], f"{FOLDER}/last-night.zarr"
    evaluation(saved((real, base[-20_000:-10_000])), out=old)
    paths = saved((real, base[-10_000:]))
    runs = {"fresh": (), "--reuse": ("--reuse", old)}
    rows = [(name, f"{evaluation(paths, *options)[0]:.1f}") for name, options in runs.items()]
    table(f"A new night of 10,000 rows against {len(real):,}", ["run", "seconds"], rows)


def approximate_baselines(inputs):
    """The sets are drawn around different halves of the file, so they differ in detail."""
    base = next(iter(inputs.values()))
    real, others = np.array_split(base, 2)
    sets, found = (Sampler(real).draw(100_000, RNG), Sampler(others).draw(100_000, RNG)), {}
    for search in ("exact", "approximate"):
        summary = evaluation(saved(sets), "--search", search, "--baselines", "all")[2]
        sides = product(("precision", "recall"), ("divergence", "gap"))
        found[search] = {f"{side} {name}": summary[side][name] for side, name in sides}
        found[search] |= summary["baselines"]
    noise = {name: its.get("standard_error") for name, its in summary["baseline_details"].items()}
    for side in ("precision", "recall"):
        noise[f"{side} divergence"] = summary[side]["interval"][1] - summary[side]["divergence"]
    rows = [
        (name, *(f"{its[name]:.4g}" for its in found.values()), f"{noise.get(name) or 0:.2g}")
        for name in found["exact"]
    ]
    table("100,000 rows a side", ["figure", *found, "standard error, or half interval"], rows)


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
        "plain": lambda: saved((real, generated)),
        "1,000,000 against 10,000": lambda: saved((pool[10_000:], pool[:10_000])),
        "10,000 against 1,000,000": lambda: saved((pool[:10_000], pool[10_000:])),
        **{
            f"{width:,} columns": lambda width=width: saved(widened(width))
            for width in (8, 768, 2048)
        },
        "float16": lambda: saved((real.astype("f2"), generated.astype("f2"))),
        "far apart": lambda: saved((real, generated + 5 * real.std())),
        "half one vector": lambda: saved(halved(0)),
        "half in a tight cluster": lambda: saved(halved(0.01)),
        "sorted by class": lambda: saved((by_class(real), by_class(generated))),
        "one chunk": lambda: saved((real, generated), len(real)),
        "chunks of 10 rows": lambda: saved((real, generated), 10),
    }
    rows = []
    for name, make in cases.items():
        seconds, memory, summary = evaluation(make(), *TWO_WORKERS)
        recall = min(search["recall"] for search in summary["search"].values())
        rows.append((name, f"{seconds:.0f}", f"{memory:.2f}", recall))
    headings = ["shape", "seconds", "largest process (GiB)", "recall"]
    table("Hard shapes, 120,000 rows a side unless named", headings, rows)


def against_prdc(inputs):
    base = next(iter(inputs.values()))
    paths = saved((base[:20_000], base[20_000:40_000]))
    script = "import sys, prdc, zarr; prdc.compute_prdc(*map(zarr.load, sys.argv[1:]), 5)"
    four = "kynkaanniemi_precision:k=5,kynkaanniemi_recall:k=5,density,coverage"
    runs = {
        "prdc": watched(sys.executable, "-c", script, *paths),
        "the same four metrics": watched(
            COMMAND, "baselines", *paths, "--baselines", four, "--no-progress"
        ),
        "a default evaluation": evaluation(paths),
    }
    rows = [
        (name, f"{seconds:.1f}", f"{memory:.2f}") for name, (seconds, memory, _) in runs.items()
    ]
    table("20,000 rows a side", ["run", "seconds", "GiB"], rows)


def projection(_):
    paths = [f"{FOLDER}/empty-{side}.zarr" for side in "ab"]
    for path in paths:
        zarr.create_array(path, shape=(10**8, 768), chunks=(8192, 768), dtype="f4")
    cluster = ("--workers", 256, "--memory-limit", "8GiB")
    print(watched(COMMAND, "evaluate", *paths, "--dry-run", *cluster)[2].decode())


_ALL = (against_faiss, against_prdc, scaling, shapes, reuse, approximate_baselines, projection)
PARTS = {part.__name__: part for part in _ALL}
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

"""Data, tables and a process pool that the benchmarks share."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import dask_renyi
from dask_renyi.runtime.source import Source

FIGURES = Path(__file__).parent.parent / "docs/figures"


def load(address):
    """Embeddings in any form that the package reads, with their labels if they have any."""
    source = Source(address, "real")
    return source.reader(0, source.count)().astype("f4"), source.notes().get("label")


class Sampler:
    """Any number of rows like `base`, each a random blend within one row's neighborhood."""

    def __init__(self, base):
        table = dask_renyi.neighbors(base, base[:32], n_neighbors=23, progress=False)
        self.base, self.near = base, np.c_[np.arange(len(base)), table.real.real_index.values]

    def draw(self, count, rng, among=None):
        rows = np.empty((count, self.base.shape[1]), "f4")
        for start in range(0, count, 2048):
            size = min(2048, count - start)
            picked = rng.choice(len(self.base) if among is None else among, size)
            around = self.base[self.near[picked]]
            middle = around.mean(1, keepdims=True)
            weights = rng.standard_normal((size, 1, around.shape[1]), "f4") / around.shape[1] ** 0.5
            rows[start : start + size] = (middle + weights @ (around - middle))[:, 0]
        return rows


def evaluate(*sets, **options):
    return dask_renyi.evaluate(*sets, progress=False, **options)


def _claim_a_core(cores):
    os.sched_setaffinity(0, [cores.get()])


def on_every_core(function, cases):
    """Many small evaluations go faster side by side than each on all cores."""
    context = multiprocessing.get_context("spawn")
    cores = context.Queue()
    for core in os.sched_getaffinity(0):
        cores.put(core)
    with ProcessPoolExecutor(
        len(os.sched_getaffinity(0)), context, _claim_a_core, (cores,)
    ) as pool:
        return list(pool.map(function, cases))


def table(title, headings, rows):
    """Print Markdown, ready for the docs."""
    cells = [[f"{x:z.3f}" if isinstance(x, float) else str(x) for x in row] for row in rows]
    lines = (f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *cells))
    print(f"\n{title}\n", *lines, sep="\n", flush=True)


def save(figure, name):
    FIGURES.mkdir(exist_ok=True)
    figure.savefig(FIGURES / name, dpi=90)

"""How often `compare` raises a false alarm, and how often it catches a real loss.

Give a file of embeddings with ten classes as labels. The model draws rows around them.
"""

import argparse
import tempfile
from functools import cache
from itertools import pairwise

import numpy as np
from common import Sampler, evaluate, load, on_every_core, table

from dask_renyi import compare

ROWS, AXES, PAIRS, TRIALS = 10_000, 48, 100, 20


@cache
def model(address):
    rows, labels = load(address)
    rows = rows - rows.mean(0)
    rows = rows @ np.linalg.eigh(rows.T @ rows)[1][:, -AXES:]  # Narrower, to make 141 nights quick.
    return rows[:ROWS], Sampler(rows[ROWS:]), labels[ROWS:]


def night(case):
    address, folder, kind, seed = case
    (real, sampler, labels), rng = model(address), np.random.default_rng([seed, len(kind)])
    among = np.flatnonzero(labels != seed % 10) if kind == "one class lost" else None
    generated = sampler.draw(ROWS, rng, among)
    if kind == "5% junk":
        generated[: ROWS // 20] = real.std(0) * rng.standard_normal((ROWS // 20, AXES))
    evaluate(real, generated, path := f"{folder}/{kind}-{seed}.zarr")
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("embeddings")
    address = parser.parse_args().embeddings
    with tempfile.TemporaryDirectory() as folder:
        same = on_every_core(
            night, [(address, folder, "unchanged", seed) for seed in range(PAIRS + 1)]
        )
        pairs = {"unchanged": list(pairwise(same))}
        for kind in ("one class lost", "5% junk"):
            changed = on_every_core(
                night, [(address, folder, kind, seed) for seed in range(TRIALS)]
            )
            pairs[kind] = list(zip(same, changed, strict=False))
        rows = [
            (
                kind,
                len(its),
                *(
                    sum(compare(*pair, **options).worse for pair in its)
                    for options in ({}, {"min_change": 0})
                ),
            )
            for kind, its in pairs.items()
        ]
    table("Nights called worse", ["new model", "pairs", "by default", "with min_change=0"], rows)

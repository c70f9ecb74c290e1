"""Data with known answers, and brute force to compare with."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

ROOT = Path(__file__).parent.parent
COMMAND = str(Path(sys.executable).with_name("dask-renyi"))
SIDES = ("real", "generated")


def run(*arguments, **options):
    return subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )


def clusters(rng, rows, classes=range(10), width=24):
    """Ten well-separated classes, always the same ones."""
    centers = 3 * np.random.default_rng(99).standard_normal((10, width))
    labels = rng.choice(classes, rows)
    return (centers[labels] + rng.standard_normal((rows, width))).astype("f4"), labels


def fixed_sets():
    """Real, generated and held-out rows on which reference implementations have been run."""
    real, generated, held = (
        np.random.RandomState(seed).standard_normal((rows, 8))
        for seed, rows in enumerate((300, 200, 200))
    )
    return real, 0.3 + 1.1 * generated, held


def gaussian_divergence(shift, own, other, alpha):
    """R_alpha(N(shift, own²) || N(0, other²)) along one axis."""
    if alpha == 1:
        return np.log(other / own) + (own**2 + shift**2) / (2 * other**2) - 0.5
    mixed = alpha * other**2 + (1 - alpha) * own**2
    return (
        np.log(other / own)
        + np.log(other**2 / mixed) / (2 * (alpha - 1))
        + alpha * shift**2 / (2 * mixed)
    )


def divergences(result):
    return np.array([result.precision.divergence, result.recall.divergence])


def recall_of(table, real, generated, step=1):
    """The least share of true neighbors in the four searches, having checked all that is stored."""
    sets, shares = dict(zip(SIDES, (real, generated), strict=True)), []
    for side in SIDES:
        picked = np.arange(0, len(sets[side]), step)
        for other in SIDES:
            stored = getattr(table, side)
            index, distance = (stored[f"{other}_{x}"].values[picked] for x in ("index", "distance"))
            truth = cdist(sets[side][picked].astype(float), sets[other].astype(float))
            if side == other:
                truth[np.arange(len(picked)), picked] = np.inf
            measured = np.take_along_axis(truth, index, axis=1)
            assert index.dtype == np.int64
            assert (np.diff(np.sort(index)) > 0).all()
            assert (np.diff(distance) >= 0).all()
            np.testing.assert_allclose(distance, measured, rtol=1e-5)
            radius = np.partition(truth, index.shape[1] - 1)[:, index.shape[1] - 1, None]
            nearer = (truth < radius * (1 - 1e-5)).sum() - (measured < radius * (1 - 1e-5)).sum()
            shares.append(1 - max(nearer, (measured > radius * (1 + 1e-5)).sum()) / index.size)
    return min(shares)

"""Every estimator against known divergences on real embeddings.

Each row of a file joins the generated set with a chance that depends on the row, and the real set
otherwise. The ratio of the two densities is then the odds of that chance, up to a constant.
"""

import argparse

import numpy as np
from common import evaluate, load, table
from rivals import estimates
from scipy.cluster.vq import vq
from scipy.special import expit

from dask_renyi.settings import ESTIMATORS

ROWS = 20_000


def standard(values):
    return ((values - values.mean()) / values.std()).clip(-2, 2)


def tilts(pool, rng):
    def by_mode(count):
        homes = vq(pool, rng.choice(pool, count, replace=False))[0]
        return rng.permutation(np.linspace(-1.5, 1.5, count))[homes]

    return {
        "none": np.zeros(len(pool)),
        "along a direction": standard(pool @ rng.standard_normal(pool.shape[1])),
        "away from the center": standard(np.linalg.norm(pool - pool.mean(0), axis=1)),
        "10 modes": by_mode(10),
        "200 modes": by_mode(200),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("embeddings", nargs="+")
    for address in parser.parse_args().embeddings:
        rng, rows = np.random.default_rng(0), []
        pool = rng.choice(load(address)[0], ROWS, replace=False)
        for name, log_odds in tilts(pool, rng).items():
            chance = expit(log_odds)
            q, p = chance / chance.sum(), (1 - chance) / (1 - chance).sum()
            is_generated = rng.random(ROWS) < chance
            sets = pool[~is_generated], pool[is_generated]
            found = estimates(evaluate(*sets), *sets, [2])
            values = (np.log(q @ (q / p)), *(found[its, 2][0] for its in ESTIMATORS))
            rows.append((name, *(f"{value:z.2f}" for value in values)))
        table(f"Precision at α = 2 on {address}", ["tilt", "truth", *ESTIMATORS], rows)

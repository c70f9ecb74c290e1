"""All five estimators at several orders, from one search and one score."""

from functools import cache, partial

import numpy as np

from dask_renyi.settings import JUDGED, SIDES, Estimate
from dask_renyi.stats.estimators import BY_NAME, KDE_ROWS, Batch, Facts
from dask_renyi.stats.neighborhood import FOLDS, Neighborhood
from dask_renyi.stats.renyi import fold_sums

_KDE_QUERIES = 5000  # Its error is nearly all bias, so more rows would only cost time.


def estimates(result, real, generated, alphas, names=tuple(BY_NAME), k=5):
    """{(estimator, alpha): [precision, recall]}, by the package's own estimator classes."""
    middle = real.mean(0)
    rows = {side: its - middle for side, its in zip(SIDES, (real, generated), strict=True)}
    folds = {side: (np.arange(len(its)) % FOLDS).astype(np.uint8) for side, its in rows.items()}
    scores = {side: getattr(result, side).score.values for side in SIDES}
    edges = np.unique(np.concatenate(list(scores.values())))
    facts = Facts(
        {side: len(its) for side, its in rows.items()},
        real.shape[1],
        result.summary()["intrinsic_dimension"],
        len(edges),
        lambda side: (rows[side][:KDE_ROWS], folds[side][:KDE_ROWS]),
    )

    @cache
    def near(side):
        stored, ids = getattr(result.neighbors, side), np.arange(len(rows[side]))
        lists = [
            stored[f"{other}_{field}"].values for other in SIDES for field in ("index", "distance")
        ]
        return Neighborhood(np.full(len(ids), side == "generated"), ids, -1 - ids, *lists)

    def batch(side, part=slice(None)):
        bins = np.searchsorted(edges, scores[side])
        return Batch(
            side,
            folds[side][part],
            folds[side][part],
            bins,
            partial(near, side),
            lambda: rows[side][part],
        )

    found, shared = {}, {}
    for name in names:
        for alpha in alphas:
            estimator = BY_NAME[name](Estimate(alpha, k, name), facts)
            if name == "kde":  # Neither its ratios nor the Gaussian's moments depend on alpha.
                if name not in shared:
                    shared[name] = {
                        s: estimator.log_ratios(batch(s, slice(_KDE_QUERIES)), {}) for s in SIDES
                    }
                totals = {
                    s: fold_sums(shared[name][s], folds[s][:_KDE_QUERIES], alpha) for s in SIDES
                }
            elif name == "gaussian" and name in shared:
                totals = shared[name]
            else:
                totals = shared[name] = {side: estimator.sums(batch(side)) for side in SIDES}
            found[name, alpha] = np.array(
                [estimator.divergence(side, totals)[0] for side in JUDGED.values()]
            )
    return found

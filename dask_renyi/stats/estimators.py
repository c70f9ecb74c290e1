"""The five estimators. Each gives sums for a batch of rows, and its figures from their totals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from dask_renyi.errors import InputError
from dask_renyi.settings import GENERATED, OTHER, Estimate
from dask_renyi.stats import gaussians, jackknife, line, renyi
from dask_renyi.stats.neighborhood import FOLDS, Neighborhood

Sums = dict[str, np.ndarray]
Totals = Mapping[str, Sums]  # By side.
_TRUSTED_WIDTH = 10  # The accuracy study shows local estimates failing from about here.
KDE_ROWS = 4000


@dataclass
class Batch:
    """Some rows of one side. What is costly to load comes as a call."""

    side: str
    folds: np.ndarray
    units: np.ndarray  # The part of the sample that the jackknife leaves out together.
    bins: np.ndarray  # On the score line.
    near: Callable[[], Neighborhood]
    coordinates: Callable[[], np.ndarray]


@dataclass
class Facts:
    counts: Mapping[str, int]
    width: int
    dimension: float
    bin_count: int
    # The coordinates and folds of a few rows of a side.
    sample: Callable[[str], tuple[np.ndarray, np.ndarray]]


class Estimator:
    """By default, a mean of per-row terms that need no totals."""

    has_terms = True  # Whether the contributions' mean is the integral.

    def __init__(self, settings: Estimate, facts: Facts) -> None:
        self.alpha, self.k, self.settings, self.facts = settings.alpha, settings.k, settings, facts

    def log_ratios(self, batch: Batch, totals: Totals) -> np.ndarray:
        raise NotImplementedError

    def sums(self, batch: Batch) -> Sums:
        return renyi.fold_sums(self.log_ratios(batch, {}), batch.units, self.alpha)

    def divergence(self, side: str, totals: Totals) -> np.ndarray:
        """The estimate, then its value without each unit in turn."""
        return renyi.from_fold_sums(totals[side], self.alpha)

    def warnings(self, side: str, totals: Totals) -> list[str]:
        return []

    def _sizes(self, side: str) -> tuple[int, int]:
        return self.facts.counts[side], self.facts.counts[OTHER[side]]


def toward(side: str, counts: np.ndarray) -> np.ndarray:
    """Bins in the order that ends at this side's end of the score line."""
    return counts if side == GENERATED else counts[..., ::-1]


class Calibrated(Estimator):
    def sums(self, batch: Batch) -> Sums:
        size = self.facts.bin_count
        counts = np.bincount(batch.units * np.int64(size) + batch.bins, minlength=FOLDS * size)
        return {"counts": counts.reshape(FOLDS, size).astype(np.int32)}

    def _counts(self, side: str, totals: Totals) -> list[np.ndarray]:
        return [toward(side, jackknife.left_out(totals[s]["counts"])) for s in (side, OTHER[side])]

    def divergence(self, side: str, totals: Totals) -> np.ndarray:
        pairs = zip(*self._counts(side, totals), strict=True)
        return np.array([line.divergence(own, other, self.alpha) for own, other in pairs])

    def log_ratios(self, batch: Batch, totals: Totals) -> np.ndarray:
        own, other = (counts[0] for counts in self._counts(batch.side, totals))
        return toward(batch.side, line.log_ratios(own, other, self.alpha))[batch.bins]


def poczos_schneider(
    own: np.ndarray, other: np.ndarray, n: int, m: int, k: int, alpha: float, dimension: float
) -> np.ndarray:
    """Log ratios from the k-th neighbor distances in a row's own set (n rows) and the other."""
    bias = renyi.log_power(k, 1 - alpha) - renyi.log_power(k, alpha - 1)
    own, other = (np.where(x > 0, x, np.nan).astype(float) for x in (own, other))
    return dimension * np.log(other / own) + np.log(m / (n - 1)) + bias


class PoczosSchneider(Estimator):
    @property
    def dimension(self) -> float:
        named = {"ambient": self.facts.width, "intrinsic": self.facts.dimension}
        given = self.settings.dimension
        return named[given] if isinstance(given, str) else given

    def log_ratios(self, batch: Batch, totals: Totals) -> np.ndarray:
        near = batch.near()
        own, other = near.own_distance[:, self.k - 1], near.other_distance[:, self.k - 1]
        sizes = self._sizes(batch.side)
        return poczos_schneider(own, other, *sizes, self.k, self.alpha, self.dimension)

    def divergence(self, side: str, totals: Totals) -> np.ndarray:
        if not totals[side]["count"].any():
            raise InputError(
                f"poczos-schneider has no value: every {side} row has {self.k} or more exact "
                "repeats, so its distances are 0. Use the calibrated estimator"
            )
        return super().divergence(side, totals)

    def warnings(self, side: str, totals: Totals) -> list[str]:
        found = []
        if self.dimension > _TRUSTED_WIDTH:
            found.append(
                f"Póczos–Schneider cannot be trusted in {self.dimension:.3g} dimensions: it raises "
                "the noise in distances to that power. Use the calibrated estimator."
            )
        if unknown := int(totals[side]["unknown"]):
            found.append(f"{unknown} rows are left out, as repeats put their k-th neighbor at 0.")
        if self.k <= 2 * abs(self.alpha - 1):
            found.append("k is at most 2|α − 1|, so the estimate's variance is infinite.")
        return found


class NeighborRatio(Estimator):
    def log_ratios(self, batch: Batch, totals: Totals) -> np.ndarray:
        n, m = self._sizes(batch.side)
        own = (batch.near().pooled()[1][:, : self.k] == (batch.side == GENERATED)).sum(1)
        return renyi.counted_ratio(own, self.k - own + 1, (m + 1) / (n - 1), self.alpha)

    def warnings(self, side: str, totals: Totals) -> list[str]:
        n, m = self._sizes(side)
        ceiling = np.log(self.k * m / n)
        found = []
        if self.facts.dimension > _TRUSTED_WIDTH:
            found.append(
                f"The neighbor ratio reads low here: in about {self.facts.dimension:.0f} "
                "dimensions, neighbors are too far apart to share a ratio."
            )
        if self.divergence(side, totals)[0] > ceiling - 1:
            found.append(f"With k = {self.k} it cannot read much above {ceiling:.2f}; raise k.")
        return found


class Gaussian(Estimator):
    has_terms = False

    def sums(self, batch: Batch) -> Sums:
        rows = batch.coordinates()
        return {
            "moments": np.stack([gaussians.moments(rows[batch.units == u]) for u in range(FOLDS)])
        }

    def divergence(self, side: str, totals: Totals) -> np.ndarray:
        own, other = (jackknife.left_out(totals[s]["moments"]) for s in (side, OTHER[side]))
        fits = (map(gaussians.fit, pair) for pair in zip(own, other, strict=True))
        return np.array([gaussians.divergence(a, b, self.alpha) for a, b in fits])

    def log_ratios(self, batch: Batch, totals: Totals) -> np.ndarray:
        fits = (gaussians.fit(totals[s]["moments"].sum(0)) for s in (batch.side, OTHER[batch.side]))
        rows = batch.coordinates()
        own, other = (gaussians.log_density(rows, fit) for fit in fits)
        return own - other

    def warnings(self, side: str, totals: Totals) -> list[str]:
        own, other = (gaussians.fit(totals[s]["moments"].sum(0)) for s in (side, OTHER[side]))
        if not (gaussians.is_proper(own[1]) and gaussians.is_proper(other[1])):
            return ["A covariance is singular (too few distinct rows), so no Gaussian fits."]
        if np.isinf(gaussians.divergence(own, other, self.alpha)):
            return [f"The Gaussian integral diverges: the {side} set is too wide along some axis."]
        size = len(own[0])
        noise = self.alpha / 4 * size * (size + 3) * sum(1 / rows for rows in self._sizes(side))
        if noise > 0.05:
            return [f"Noise in the fitted Gaussians alone adds about {noise:.2g} to this figure."]
        return ["It sees only means and covariances."]


class Kde(Estimator):
    """Gaussian kernels with Scott's bandwidth, on up to KDE_ROWS rows of the other folds."""

    def log_ratios(self, batch: Batch, totals: Totals) -> np.ndarray:
        samples = [self.facts.sample(side) for side in (batch.side, OTHER[batch.side])]
        pooled = np.concatenate([rows for rows, _ in samples])
        scale = pooled.std(0) * (len(pooled) / 2) ** (-1 / (pooled.shape[1] + 4)) + 1e-30
        queries, densities = batch.coordinates() / scale, np.empty((2, len(batch.folds)))
        for density, (rows, folds) in zip(densities, samples, strict=True):
            for fold in range(FOLDS):
                centers = rows[folds != fold] / scale
                centers = centers if len(centers) else rows / scale
                members = np.flatnonzero(batch.folds == fold)
                for part in np.array_split(members, 1 + len(members) // 512):
                    exponents = queries[part] @ centers.T - 0.5 * (centers**2).sum(1)
                    density[part] = logsumexp(exponents, axis=1) - np.log(len(centers))
        # One kernel's height is added to both, or a row in the tails would decide everything.
        densities += -0.5 * (queries**2).sum(1)
        own, other = np.logaddexp(densities, -np.log(len(pooled) / 2))
        return own - other

    def warnings(self, side: str, totals: Totals) -> list[str]:
        if self.facts.width > _TRUSTED_WIDTH / 2:
            return [f"Kernel densities cannot be trusted in {self.facts.width} dimensions."]
        return ["Kernel smoothing blurs the densities, most of all in their tails."]


BY_NAME: dict[str, type[Estimator]] = {
    "calibrated": Calibrated,
    "poczos-schneider": PoczosSchneider,
    "neighbor-ratio": NeighborRatio,
    "gaussian": Gaussian,
    "kde": Kde,
}

"""Evaluate each checkpoint against one reference, then drop the flagged samples."""

import warnings
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

import dask_renyi

warnings.simplefilter("ignore", ConvergenceWarning)  # Training stops at each checkpoint.
rng = np.random.default_rng(0)
embeddings = PCA(12, random_state=0).fit_transform(load_digits().data)
train, reference = np.array_split(rng.permutation(embeddings), 2)
model = GaussianMixture(
    16, init_params="random", max_iter=6, tol=0, warm_start=True, random_state=0
)

previous = None
for step in range(4):
    samples = model.fit(train).sample(2000)[0]
    # reuse= takes the reference's own neighbors from the checkpoint before.
    result = dask_renyi.evaluate(
        reference, samples, Path("output") / f"step-{step}.zarr", reuse=previous, overwrite=True
    )
    worse = previous is not None and dask_renyi.compare(previous, result).worse
    print(f"step {step}: precision gap {result.precision.gap:.3f}", "(worse)" if worse else "")
    previous = result

flagged = result.set_threshold(outlier_rate=0.2).generated.is_outlier.values
filtered = dask_renyi.evaluate(reference, samples[~flagged], reuse=result)
before, after = result.precision.divergence, filtered.precision.divergence
print(f"without the worst fifth: precision divergence {before:.3f} -> {after:.3f}")

"""Fit a small generator to handwritten digits, with the sevens left out, and evaluate it.

The digits ship with scikit-learn (Alpaydin and Kaynak, UCI Machine Learning Repository).
"""

from pathlib import Path

import numpy as np
import zarr
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

import dask_renyi

output = Path("output")
pixels, digits = load_digits(return_X_y=True)
embeddings = PCA(12, random_state=0).fit_transform(pixels).astype("f4")
train, held_out = np.array_split(np.random.default_rng(0).permutation(len(digits)), 2)

model = GaussianMixture(16, random_state=0).fit(embeddings[train[digits[train] != 7]])
generated = model.sample(2000)[0]

for name, rows in (("real", embeddings[held_out]), ("generated", generated)):
    zarr.create_array(output / f"{name}.zarr", data=rows, overwrite=True)

result = dask_renyi.evaluate(
    output / "real.zarr",
    output / "generated.zarr",
    output / "demo.zarr",
    labels={"real": digits[held_out]},
    workers=2,
    overwrite=True,
)
result.report(output / "demo.html")
print(result)
worst = max(result.summary()["classes"], key=lambda its: its["missed"])
print(f"\nThe digit missed most is {worst['label']}. The report is {output / 'demo.html'}")

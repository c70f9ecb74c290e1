"""What a row's nearest neighbors say about the ratio q/p around it."""

import numpy as np

from dask_renyi.stats.neighborhood import Twins, after

_LEAST_DEPTH = 4


def local_features(twins: Twins, depth: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Features that read the neighbors' labels, and features that are blind to them.

    All rows look equally deep, or the number of a row's twins would show. NaN where one cannot.
    """
    if depth < _LEAST_DEPTH:
        nothing = np.zeros((len(twins.real), 0), np.float32)
        return nothing, nothing
    k = min(k, depth)
    skipped = twins.real + twins.generated
    labels = after(twins.pooled_labels, skipped, depth)
    closer = twins.log_distances(False, depth) - twins.log_distances(True, depth)
    sighted = [part[:, :count].mean(1) for part in (labels, closer) for count in (k, depth)]
    radii = np.log(after(twins.pooled_distance, skipped, depth))[:, [0, k - 1, depth - 1]]
    return np.stack(sighted, axis=1).astype(np.float32), radii

import numpy as np
import pytest
from distributed import Client, LocalCluster
from helpers import clusters
from hypothesis import HealthCheck, settings
from sklearn.datasets import load_digits

from dask_renyi import evaluate

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def client():
    """Two worker processes. Not the default client, so other tests stay on threads."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "2GiB"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def digits():
    """Real images of 64 pixels, shuffled, with their classes."""
    rows, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(rows))
    return rows[order].astype("f4"), labels[order]


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A model that loses class 0, and whose first rows are 40 junk, 40 collapsed and 30 copies."""
    rng, folder = np.random.default_rng(1), tmp_path_factory.mktemp("planted")
    real, real_labels = clusters(rng, 3000)
    generated, labels = clusters(rng, 3000, classes=range(1, 10))
    generated[:40] = 9 * rng.standard_normal((40, 24))
    generated[40:80] = generated[40] + 0.01 * rng.standard_normal((40, 24))
    generated[80:110] = real[:30] + 0.001 * rng.standard_normal((30, 24))
    ids = [
        "=1+1",
        "<script>window.ran=1</script>",
        "\x1b[31mred",
        *(f"g{i}" for i in range(3, 3000)),
    ]
    np.save(folder / "real.npy", real)
    np.save(folder / "generated.npy", generated)
    result = evaluate(
        folder / "real.npy",
        folder / "generated.npy",
        folder / "result.zarr",
        ids=ids,
        labels=(real_labels, labels),
    )
    return {
        "result": result,
        "real": real,
        "generated": generated,
        "labels": real_labels,
        "folder": folder,
    }

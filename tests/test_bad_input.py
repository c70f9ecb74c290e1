"""One clear message, and nothing written."""

import numpy as np
import pytest
import zarr

from dask_renyi import InputError, evaluate

REAL, GENERATED = np.random.default_rng(0).standard_normal((2, 100, 12)) + np.linspace(-3, 3, 12)


def spoiled(row, value):
    rows = GENERATED.copy()
    rows[row] = value
    return rows


def transposed():
    rows = np.random.default_rng(0).standard_normal((2, 400, 40)) + np.linspace(-3, 3, 40)
    return {"real": rows[0].T, "generated": rows[1].T}


CASES = {
    "does not exist": {"real": "no-such-file.zarr"},
    "12 columns but the generated set has 5": {"generated": GENERATED[:, :5]},
    "Is one transposed": {"generated": GENERATED.T},
    "both sets look transposed": transposed(),
    "need two dimensions": {"generated": GENERATED.reshape(100, 3, 4)},
    "too few rows: it has 9": {"generated": GENERATED[:9]},
    "too few rows: it has 0": {"real": REAL[:0]},
    "complex128": {"generated": GENERATED + 1j},
    "generated set has NaN in row 41": {"generated": spoiled(41, np.nan)},
    "real set has an infinite value in row 7": {"real": spoiled(7, -np.inf)},
    "row 3 of the generated set holds a value of size": {"generated": spoiled(3, 9.9e36)},
    "row 5 of the generated set is all zeros": {"generated": spoiled(5, 0), "metric": "cosine"},
    "ends in 10 row": {"generated": spoiled(slice(90, None), 0)},
    "normalized and the other not": {"real": REAL / np.linalg.norm(REAL, axis=1, keepdims=True)},
    "masked": {"real": np.ma.masked_greater(REAL, 4)},
    "1 to 16384 work": {"real": np.broadcast_to(1.0, (30, 20_000))},
    "the limit is 2000000000": {"real": np.broadcast_to(1.0, (3 * 10**9, 12))},
    "alpha must be above 0": {"alpha": 0},
    "got nan": {"alpha": float("nan")},
    "k must be a whole number": {"k": 2.5},
    r"k must be above \|alpha - 1\|": {"k": 2, "alpha": 4, "estimator": "poczos-schneider"},
    "estimator must be one of": {"estimator": "best"},
    "fdr must be": {"fdr": 5},
    "not both": {"outlier_rate": 0.1, "realism_cut": 0.5},
    "a baseline must be": {"baselines": ["fid"]},
    "needs train": {"baselines": "data_copying"},
    "one for each row": {"groups": np.arange(99)},
    "largest group has 100": {"groups": np.zeros(100)},
    r"needs \d+MiB": {"memory_limit": "200MB"},
    r"leave \*": {"scratch": "memory://runs/*"},
    "a size such as": {"memory_limit": "plenty"},
    "credentials in the environment": {"real": "s3://key:hunter2@bucket/real.zarr"},
    r"\[azure\] extra": {"real": "az://container/real.zarr"},
}


@pytest.mark.parametrize("message", CASES)
def test_refused(message, tmp_path):
    arguments = {"real": REAL, "generated": GENERATED, "out": tmp_path / "out.zarr"}
    arguments |= CASES[message]
    with pytest.raises(ValueError, match=message) as error:
        evaluate(**arguments)
    assert isinstance(error.value, InputError)
    assert "hunter2" not in str(error.value)
    assert not list(tmp_path.iterdir())


def test_suspect_inputs_can_be_trusted(tmp_path):
    np.save(tmp_path / "x.npy", spoiled(slice(90, None), 0))
    with pytest.raises(InputError, match="both the real and the generated"):
        evaluate(tmp_path / "x.npy", tmp_path / "x.npy")
    assert evaluate(
        tmp_path / "x.npy", tmp_path / "x.npy", trust_inputs=True
    ).generated.is_copy.all()


def test_noise_on_unit_rows_is_not_a_normalizing_mistake(digits, rng):
    rows = digits[0] / np.linalg.norm(digits[0], axis=1, keepdims=True)
    assert evaluate(rows[:900], rows[900:] + rng.normal(0, 0.2, (897, 64))).precision.saturated


@pytest.mark.parametrize("damage", ["lost", "cut"])
def test_a_damaged_input_chunk_is_never_zeros(damage, tmp_path):
    zarr.create_array(tmp_path / "x.zarr", data=GENERATED, chunks=(25, 12))
    chunk = tmp_path / "x.zarr/c/2/0"
    chunk.unlink() if damage == "lost" else chunk.write_bytes(chunk.read_bytes()[:99])
    with pytest.raises(
        InputError, match={"lost": "c/2/0, from row 50", "cut": "cannot read"}[damage]
    ):
        evaluate(REAL, tmp_path / "x.zarr")


def test_an_unwritten_chunk_inside_a_shard_is_never_zeros(tmp_path):
    array = zarr.create_array(
        tmp_path / "x.zarr", shape=(100, 12), dtype="f8", chunks=(10, 12), shards=(100, 12)
    )
    array[:40], array[50:] = GENERATED[:40], GENERATED[50:]
    with pytest.raises(InputError, match="from row 40"):
        evaluate(REAL, tmp_path / "x.zarr")

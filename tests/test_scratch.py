"""What tasks leave for each other comes back as it was, on any thread."""

import ast
import sys
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from dask_renyi import RunError, evaluate
from dask_renyi.runtime.location import Location

ARRAYS = hnp.arrays(
    st.sampled_from(["?", "i1", "<u8", ">i4", "f4", "f8"]),
    hnp.array_shapes(min_dims=0, min_side=0, max_side=4),
).flatmap(lambda values: st.sampled_from([values, values.T]))


@pytest.fixture(scope="module", params=["local", "remote"])
def file(request, tmp_path_factory):
    local = request.param == "local"
    return Location.parse(tmp_path_factory.mktemp("scratch") if local else "memory://scratch") / "x"


def described(arrays):
    return {name: (its.dtype, its.shape, its.tobytes()) for name, its in arrays.items()}


@given(parcels=st.lists(st.dictionaries(st.text(max_size=3), ARRAYS, max_size=3), max_size=3))
def test_arrays_come_back_as_they_were(file, parcels):
    file.save_parcels(parcels)
    assert [described(file.load_parcel(n)) for n in range(len(parcels))] == [
        described(parcel) for parcel in parcels
    ]
    for arrays in parcels:
        file.save(arrays | {"wanted": np.arange(3)})
        assert described(file.load()) == described(arrays | {"wanted": np.arange(3)})
        assert described(file.load(("want",))) == described({"wanted": np.arange(3)})
        for values in arrays.values():
            file.save_rows(values)
            assert described({"": file.load_rows()}) == described({"": values})


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data[:-1] + b"\x01",
        lambda data: data.replace(b"<i8", b"<f8"),
        lambda data: data.replace(b"<i8", b"|O8"),
    ],
)
def test_damage_is_an_error(file, damage):
    file.save({"counts": np.arange(5)})
    file.write(damage(file.read()))
    with pytest.raises(RunError, match=r"scratch file .* is damaged"):
        file.load()


def test_tasks_never_parse_python(rng, tmp_path, monkeypatch):
    """Before Python 3.11.8, two threads in `ast.parse` fail at random. numba's hold a lock."""
    callers, parse = set(), ast.parse

    def watched(*arguments, **options):
        if threading.current_thread() is not threading.main_thread():
            callers.add(sys._getframe(1).f_globals["__name__"].partition(".")[0])
        return parse(*arguments, **options)

    real, generated = rng.standard_normal((2, 15_000, 2), "f4")
    np.save(tmp_path / "real.npy", real)
    np.savez(tmp_path / "generated.npz", generated)
    monkeypatch.setattr(ast, "parse", watched)
    result = evaluate(
        tmp_path / "real.npy", tmp_path / "generated.npz", search="approximate", baselines="density"
    )
    assert result.neighbors.search["generated_to_real"]["method"] == "approximate"
    assert callers <= {"numba"}

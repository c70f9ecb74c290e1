"""Every form of input gives the rows of the clean array."""

import functools
import http.server
import os
import pickle
import shutil
import threading

import dask.array as da
import h5py
import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.numpy
import xarray as xr
import zarr
from pyarrow import feather

from dask_renyi import InputError, convert, evaluate, neighbors
from dask_renyi.runtime import notes
from dask_renyi.runtime.source import Source

ROWS = (np.random.default_rng(0).integers(-99, 99, (120, 6)) / 8).astype("f4")  # Exact in bfloat16.
IDS = [f"{i:03}" for i in range(120)]
FRAME = pd.DataFrame(ROWS, columns=[f"e{j}" for j in range(6)])
LISTS = pa.table(
    {"id": IDS, "embedding": list(ROWS), "tokens": [[1] * (i % 3) for i in range(120)]}
)
ARRAY = xr.DataArray(ROWS, dims=("sample", "feature"), coords={"sample": IDS, "feature": range(6)})


def read(value):
    source = Source(value, "real")
    source.check_whole()
    return np.concatenate([source.reader(a, b)() for a, b in ((0, 50), (50, source.count))])


def hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("run/features", data=ROWS, chunks=(16, 3))
        file["run/ids"] = IDS


def zipped(path):
    zarr.create_array(path.parent / "inner/rows.zarr", data=ROWS, chunks=(32, 6))
    shutil.make_archive(path.with_suffix(""), "zip", path.parent / "inner")


def shards(path):
    path.mkdir()
    for number, part in enumerate(np.array_split(ROWS, 12), 1):
        np.save(path / f"part-{number}.npy", part)
    (path / "_SUCCESS").touch()


def arrow_stream(path):
    with pa.ipc.new_stream(path, LISTS.schema) as writer:
        writer.write(LISTS)


def npy(rows):
    def write(path):
        with open(path, "wb") as file:
            np.save(file, rows)

    return write


WRITERS = {
    "big-endian.npy": npy(np.asfortranarray(ROWS.astype(">f8"))),
    "Größe #1 [a].NPY": npy(ROWS[:, :, None, None]),
    "packed.npz": lambda p: np.savez_compressed(p, features=ROWS, ids=IDS),
    "v2.zarr": lambda p: zarr.create_array(p, data=ROWS, chunks=(7, 4), zarr_format=2),
    "sharded.zarr": lambda p: zarr.create_array(p, data=ROWS, chunks=(8, 6), shards=(64, 6)),
    "xarray.zarr": lambda p: ARRAY.to_dataset(name="x").to_zarr(p, consolidated=False),
    "scaled.zarr": lambda p: ARRAY.to_dataset(name="x").to_zarr(
        p,
        consolidated=False,
        encoding={"x": {"dtype": "i2", "scale_factor": 0.125, "_FillValue": -999}},
    ),
    "rows.zip": zipped,
    "half.safetensors": lambda p: safetensors.numpy.save_file(
        {"x": ROWS.astype(ml_dtypes.bfloat16)}, p
    ),
    "rows.h5": hdf5,
    "lists.parquet": lambda p: pq.write_table(LISTS, p, row_group_size=35),
    "columns.parquet": lambda p: FRAME.set_axis(np.arange(120) * 3 % 121).to_parquet(p),
    "lists.feather": lambda p: feather.write_feather(LISTS, p),
    "stream.arrow": arrow_stream,
    "shards": shards,
    "pandas.csv": FRAME.to_csv,
    "numbered.csv": pd.DataFrame(ROWS).to_csv,
    "numbered-only.csv": lambda p: pd.DataFrame(ROWS).to_csv(p, index=False),
    "plain.txt": lambda p: np.savetxt(p, ROWS, header="some rows"),
    "bare.csv": lambda p: np.savetxt(p, ROWS, delimiter=","),
    "excel.CSV": lambda p: FRAME.assign(id=IDS).to_csv(
        p, sep=";", decimal=",", encoding="utf-8-sig", index=False
    ),
    "r.tsv": lambda p: FRAME.to_csv(p, sep="\t", index_label=False),
    "gappy.csv": lambda p: p.write_text(
        "Export\n\n" + FRAME.to_csv(index=False).replace("\n", ",\r\n\r\n") + ",,,,,,\n"
    ),
}
WITH_IDS = ("packed.npz", "xarray.zarr", "rows.h5", "lists.parquet", "stream.arrow", "excel.CSV")


@pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")
@pytest.mark.parametrize("name", WRITERS)
def test_files(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert np.array_equal(read(tmp_path / name), ROWS)
    assert convert(tmp_path / name, tmp_path / "out.zarr") == ROWS.shape
    assert np.array_equal(read(tmp_path / "out.zarr"), ROWS)
    if name in WITH_IDS:
        assert Source(tmp_path / "out.zarr", "real").notes()["id"].tolist() == IDS


OBJECTS = {
    "list": ROWS.tolist(),
    "dask": da.from_array(ROWS, chunks=(13, 4)),
    "xarray": ARRAY,
    "chunked xarray": ARRAY.chunk(sample=40),
    "dataset": ARRAY.to_dataset(name="x"),
    "frame": FRAME.assign(label=np.arange(120) % 3),
    "named index": FRAME.set_axis(pd.Index(np.arange(120) * 3 % 121, name="picture")),
    "series": pd.Series(list(ROWS)),
    "arrow": LISTS,
    "zarr in memory": zarr.array(ROWS),
}


@pytest.mark.parametrize("name", OBJECTS)
def test_objects_give_the_same_table(name, client):
    expected = neighbors(ROWS, ROWS[::-1] + 1).real.load()
    for where in (None, client):
        assert np.allclose(
            neighbors(OBJECTS[name], ROWS[::-1] + 1, client=where).real.real_distance,
            expected.real_distance,
        )


def test_workers_read_files_themselves(tmp_path, client):
    for name in ("rows.h5", "lists.parquet", "half.safetensors", "shards", "rows.zip"):
        WRITERS[name](tmp_path / name)
        table = neighbors(tmp_path / name, ROWS, client=client)
        assert (table.generated.real_distance[:, 0] == 0).all()


def test_a_url(tmp_path):
    zarr.create_array(tmp_path / "rows.zarr", data=ROWS, chunks=(50, 6))
    np.save(tmp_path / "rows.npy", ROWS)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            assert np.array_equal(read(f"http://127.0.0.1:{server.server_port}/rows.zarr"), ROWS)
        finally:
            server.shutdown()
    assert np.array_equal(read(f"file://{tmp_path}/rows.npy"), ROWS)


def test_patterns_and_picks(tmp_path):
    shards(tmp_path / "shards")
    assert np.array_equal(read(f"{tmp_path}/shards/part-*.npy"), ROWS)
    group = zarr.create_group(tmp_path / "both.zarr")
    group["real"], group["fake"] = ROWS, ROWS + 1
    with pytest.raises(InputError, match=r"fake \(120, 6\), real \(120, 6\)"):
        read(tmp_path / "both.zarr")
    assert np.array_equal(read(f"{tmp_path}/both.zarr#real"), ROWS)
    assert np.array_equal(read(tmp_path / "both.zarr/real"), ROWS)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("column", [np.arange(120), np.arange(120) * 7 % 121])
def test_an_unnamed_index_is_never_a_feature(header, column, tmp_path):
    pd.concat([pd.Series(column, name="n"), FRAME], axis=1).to_csv(
        tmp_path / "x.csv", header=header, index=False
    )
    picked = "#e0:e5" if header else "#1:6"
    with pytest.raises(InputError, match=f"may be an index.*{picked}"):
        read(tmp_path / "x.csv")
    assert np.array_equal(read(f"{tmp_path}/x.csv{picked}"), ROWS)


@pytest.mark.parametrize(("name", "how"), [("Total", "sum"), ("Average:", "mean"), ("", "sum")])
def test_a_summary_row_is_never_a_sample(name, how, tmp_path):
    pd.concat([FRAME, FRAME.agg([how])]).assign(id=[*range(len(FRAME)), name]).to_csv(
        tmp_path / "x.csv", index=False
    )
    with pytest.raises(InputError, match="last row looks like a total"):
        read(tmp_path / "x.csv")


@pytest.mark.parametrize("name", ["label", "comment"])
def test_blank_cells_in_a_text_column(name, tmp_path):
    FRAME.assign(**{name: ["", *["cat"] * (len(FRAME) - 1)]}).to_csv(tmp_path / "x.csv")
    assert np.array_equal(read(tmp_path / "x.csv"), ROWS)


def test_a_label_named_average_is_no_summary(tmp_path):
    FRAME.assign(label="average").to_csv(tmp_path / "x.csv", index=False)
    assert np.array_equal(read(tmp_path / "x.csv"), ROWS)


def test_text_among_numbers_is_named(tmp_path):
    FRAME.astype(object).replace({float(ROWS[0, 2]): "n/a"}).iloc[::-1].to_csv(
        tmp_path / "x.csv", index=False
    )
    with pytest.raises(InputError, match="holds 'n/a' in column"):
        read(tmp_path / "x.csv")


def test_grouped_digits_are_neither_skipped_nor_misread(tmp_path):
    for form in ("{:,.2f}", "{:,.0f}"):
        FRAME.assign(e6=[form.format(1000 + x) for x in ROWS[:, 0]]).to_csv(tmp_path / "x.csv")
        with pytest.raises(InputError, match=r"1,0\d\d|99\d"):
            read(tmp_path / "x.csv")


def test_columns_in_another_order_are_refused():
    with pytest.raises(InputError, match="another order"):
        neighbors(FRAME, FRAME.iloc[:, ::-1] + 1)


def test_ragged_lists_and_pickles_are_refused(tmp_path):
    pq.write_table(pa.table({"x": [[1.0, 2.0], [3.0], [4.0, 5.0, 6.0]]}), tmp_path / "x.parquet")
    with pytest.raises(InputError, match="differ in length"):
        read(tmp_path / "x.parquet")
    np.save(tmp_path / "x.npy", np.array([{}], object))
    with pytest.raises(InputError, match="objects"):
        read(tmp_path / "x.npy")


def test_a_file_cut_short_is_refused_on_opening(tmp_path):
    np.save(tmp_path / "x.npy", ROWS)
    os.truncate(tmp_path / "x.npy", (tmp_path / "x.npy").stat().st_size - 24)
    with pytest.raises(InputError, match="cut short by 24 bytes"):
        Source(tmp_path / "x.npy", "real")


def test_a_missing_label_leaves_the_others_as_they_are():
    assert notes.plain(np.array([7, np.nan, 8])).tolist() == ["7", "", "8"]


def test_ids_and_labels_reach_the_audit(tmp_path):
    pq.write_table(LISTS.append_column("label", pa.array(["NA", "b"] * 60)), tmp_path / "x.parquet")
    (tmp_path / "ids.txt").write_text("".join(f"real, {i}\n" for i in range(120)))
    pd.DataFrame({"size": 1.5, "label": ["NA"] * 120}).to_csv(tmp_path / "about.csv")
    result = evaluate(
        ROWS + 0.1,
        tmp_path / "x.parquet",
        ids={"real": tmp_path / "ids.txt"},
        labels={"real": tmp_path / "about.csv"},
    )
    assert result.generated.id.values.tolist() == IDS
    assert result.worst(1)["nearest_real_id"][0].startswith("real, ")
    assert [(c["label"], c["real"], c["generated"]) for c in result.summary()["classes"]] == [
        ("NA", 120, 60),
        ("b", 0, 60),
    ]


@pytest.mark.heavy
def test_torch(tmp_path):
    import torch

    tensor = torch.tensor(ROWS, dtype=torch.bfloat16, requires_grad=True)
    torch.save({"features": tensor, "ids": IDS}, tmp_path / "x.pt")
    assert np.array_equal(read(tensor), ROWS)
    assert np.array_equal(read(tmp_path / "x.pt"), ROWS)
    torch.save(
        {"x": tensor, "code": functools.partial(print)}, tmp_path / "code.pt", pickle_module=pickle
    )
    with pytest.raises(InputError, match="could run code"):
        read(tmp_path / "code.pt")


@pytest.mark.heavy
def test_datasets():
    import datasets

    shuffled = datasets.Dataset(LISTS.take(np.arange(120)[::-1])).select(range(119, -1, -1))
    assert np.array_equal(read(shuffled), ROWS)
    assert np.array_equal(read(shuffled["embedding"]), ROWS)
    assert Source(shuffled, "real").notes()["id"].tolist() == IDS

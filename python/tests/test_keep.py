"""What `predict` writes can be joined to its input, or pasted beside it."""

import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from test_sources import random_table

import igmc


@pytest.fixture
def model():
    x = np.linspace(-9, 9, 40)
    fitted = igmc.Regressor(net="linear", members=2).fit({"float": x}, x + np.sin(9 * x))
    fitted.save("model.igmc")
    return fitted


def test_a_kept_column_of_parquet_keeps_its_type_and_its_values(model, command):
    table = pa.table(*random_table(0))
    more = {
        "zoned": pa.array(np.arange(60) + 10**18, pa.timestamp("ns", "Europe/Paris")),
        "small": pa.array(range(60), pa.uint8()),
        "single": pa.array(np.arange(60) / 10, pa.float32()),
        "bytes": pa.array([bytes([255, row]) for row in range(60)]),
        "level": pa.array(["", None, " a"] * 20).dictionary_encode(),
    }
    for name, column in more.items():
        table = table.append_column(name, column)
    pq.write_table(table, "in.parquet", row_group_size=25)
    table, keep = pq.read_table("in.parquet"), "--keep=" + ",".join(table.column_names)
    command("predict", "model.igmc", "in.parquet", keep, "-o", "out.parquet")
    out = pq.read_table("out.parquet").select(table.column_names)
    assert out.schema == table.schema and out.to_pylist() == table.to_pylist()
    ours, theirs = (
        pl.read_parquet(path, columns=["zoned", "code"]) for path in ("out.parquet", "in.parquet")
    )
    assert len(ours.join(theirs, on="zoned")) == 60

    command("predict", "model.igmc", "in.parquet", keep, "--top=5", "--sort=total", "-o", "top.parquet")
    top = pq.read_table("top.parquet")
    assert top.select(table.column_names).to_pylist() == table.take(top["row"].cast(pa.int64())).to_pylist()
    first = json.loads(command("predict", "model.igmc", "in.parquet", keep, "--json").splitlines()[1])
    assert [first[name] for name in more] == ["2001-09-09T01:46:40.000000001Z", 1, 0.1, "0xff01", None]
    assert [first[name] for name in ("code", "flag")] == [table[name][1].as_py() for name in ("code", "flag")]
    assert first["shop"] == str(table["shop"][1].as_py())


def test_a_kept_column_of_text_gets_the_type_that_all_its_cells_allow(model, command):
    rows = 40_000
    frame = pd.DataFrame({"float": 1.5, "id": np.arange(rows) + 2**60, "zip": "00501", "flag": True})
    frame["late"], frame["later"] = ["2"] * (rows - 1) + ["2.5"], ["2.50"] * (rows - 1) + ["none of it"]
    frame.to_csv("in.csv", index=False)
    command("predict", "model.igmc", "in.csv", "--keep=id,zip,flag,late,later", "-o", "out.parquet")
    expected = frame.astype({"late": float}).drop(columns="float")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet", columns=list(expected)), expected)


def test_a_row_with_no_values_has_a_prediction(model, command):
    Path("in.csv").write_text("float,note\n1,a\n,\n3,b\n,\n")
    book = openpyxl.Workbook()
    for row in [["float", "note"], [1, "a"], [], [3, "b"]]:
        book.active.append(row)
    book.save("in.xlsx")
    for path, rows in [("in.csv", 4), ("in.xlsx", 3)]:
        printed = pd.read_csv(io.StringIO(command("predict", "model.igmc", path)))["prediction"]
        assert len(printed) == rows and printed[2] == pytest.approx(3, abs=0.5)
        np.testing.assert_allclose(model.predict(path), printed)

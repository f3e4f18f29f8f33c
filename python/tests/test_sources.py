"""A type means the same in every source: CSV, JSON, Parquet, xlsx, npy, pandas, Polars, Arrow and dicts."""

import datetime as dt
import json
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from test_estimators import SMALL

import igmc

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def random_table(seed, rows=60):
    """A column of every type, with gaps, as Python's objects; and the types in Arrow."""
    rng = np.random.default_rng(seed)

    def whole(low, high):
        return rng.integers(low, high, rows).tolist()

    unit, start = str(rng.choice(["ms", "us", "ns"])), dt.datetime(2020, 1, 1)
    ids = [uuid.UUID(bytes=rng.bytes(16)) for _ in range(3)]
    columns = {
        "float": ([count / 1000 for count in whole(-9000, 9000)], pa.float64()),
        "integer": (whole(-500, 500), pa.int32()),
        "code": ([2**60 + count for count in whole(0, 4)], pa.int64()),
        "price": ([Decimal(count) / 100 for count in whole(-9000, 9000)], pa.decimal256(76, 38)),
        "flag": ([count == 1 for count in whole(0, 2)], pa.bool_()),
        "kind": (rng.choice(["red", 'a "b", c', "café"], rows).tolist(), pa.string()),
        "shop": ([ids[count] for count in whole(0, 3)], pa.uuid()),
        "day": ([start.date() + dt.timedelta(count) for count in whole(-70_000, 900)], pa.date32()),
        "moment": ([start + dt.timedelta(0, count) for count in whole(0, 10**8)], pa.timestamp(unit)),
        "clock": ([(start + dt.timedelta(0, count)).time() for count in whole(0, 86_400)], pa.time64("us")),
        "wait": ([dt.timedelta(0, count / 4) for count in whole(-9000, 900_000)], pa.duration(unit)),
    }
    table = {
        name: [None if rng.random() < 0.1 else cell for cell in cells] for name, (cells, _) in columns.items()
    }
    y = [round(value, 3) for value in rng.normal(size=rows).tolist()]
    return table | {"y": y}, pa.schema(
        {name: kind for name, (_, kind) in columns.items()} | {"y": pa.float64()}
    )


def sources(table, schema):
    """The table as each kind of file, and as each kind of object without its target."""
    arrow = pa.table(table, schema)
    records = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    pq.write_table(arrow, "table.parquet", row_group_size=25)
    Path("parts").mkdir()
    for start in (0, 30):
        pq.write_table(arrow.slice(start, 30), f"parts/part-{start:02}.parquet")
    pd.DataFrame(table, dtype=object).to_csv("table.csv", index=False)
    Path("table.jsonl").write_text("".join(json.dumps(record, default=str) + "\n" for record in records))
    book = openpyxl.Workbook()
    book.active.append(list(table))
    for record in records:
        # A spreadsheet's numbers have 15 digits, so codes are typed as text.
        book.active.append([str(v) if v and key in ("code", "shop") else v for key, v in record.items()])
    book.save("table.xlsx")
    yield from ((path, "y") for path in ["table.csv", "table.jsonl", "table.parquet", "parts", "table.xlsx"])

    inputs = {name: cells for name, cells in table.items() if name != "y"}
    plain = pa.table(inputs | {"shop": [cell and str(cell) for cell in table["shop"]]})
    frames = [
        arrow.drop_columns("y"),
        inputs,
        [{key: value for key, value in record.items() if key != "y"} for record in records],
        plain.to_pandas(integer_object_nulls=True),
        plain.to_pandas(types_mapper=pd.ArrowDtype),
        plain.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}.get),
        pl.from_arrow(plain),
    ]
    yield from ((frame, pd.Series(table["y"], name="y")) for frame in frames)


@pytest.mark.parametrize("seed", range(3))
def test_every_source_gives_the_same_model_and_the_same_predictions(seed):
    forms = list(sources(*random_table(seed)))
    first = igmc.Regressor(**SMALL).fit(*forms[0])
    expected = first.predict(forms[0][0])
    assert first.n_features_in_ == 11 and "left out" not in first.facts_
    for place, (X, y) in enumerate(forms):
        model = igmc.Regressor(**SMALL).fit(X, y)
        assert (place, model.facts_["inputs"]) == (place, first.facts_["inputs"])
        assert (place, model.facts_["data hash"]) == (place, first.facts_["data hash"])
        np.testing.assert_array_equal(model.predict(X), expected, str(place))
        np.testing.assert_array_equal(first.predict(X), expected, str(place))


@pytest.mark.parametrize("seed", range(3))
def test_an_array_of_each_type_gives_the_model_of_its_column(seed):
    table, _ = random_table(seed)
    types = {"float": "f8", "integer": ">i2", "code": "u8", "flag": "?", "kind": "U9", "day": "M8[D]"}
    for name, kind in (types | {"moment": "M8[ns]", "wait": "m8[ms]", "shop": "S36"}).items():
        rows = [row for row, cell in enumerate(table[name]) if cell is not None or kind[0] in "Mm"]
        cells, y = ([table[key][row] for row in rows] for key in (name, "y"))
        array = np.array([str(cell) for cell in cells] if name == "shop" else cells, kind)[:, None]
        np.save("x.npy", array), np.save("y.npy", y)
        fits = [({name: cells}, y), (array, y), (igmc.read("x.npy", "y.npy"), None)]
        hashes = {igmc.Regressor(**SMALL).fit(*data).facts_["data hash"] for data in fits}
        assert len(hashes) == 1, name


def test_decimals_of_any_width_keep_their_values():
    values = [Decimal(text) for text in ["1.5", "-2.5", "100", "19.99", "0"]]
    kinds = [pa.decimal128(5, 2), pa.decimal128(38, 18), pa.decimal256(76, 38)]
    table = pa.table({str(kind): pa.array(values, kind) for kind in kinds})
    for as_integer in (False, True):
        pq.write_table(table, "a.parquet", store_decimal_as_integer=as_integer)
        for column in igmc.read("a.parquet").columns().values():
            assert column.tolist() == [1.5, -2.5, 100, 19.99, 0]
    codes = [10**30 + 1, None, 10**30 + 2]
    pq.write_table(pa.table({"code": pa.array(codes, pa.decimal128(38, 0))}), "a.parquet")
    assert igmc.read("a.parquet").columns()["code"].tolist() == codes


@pytest.mark.parametrize("epoch", [dt.datetime(1899, 12, 30), dt.datetime(1904, 1, 1)])
def test_a_workbook_keeps_old_dates_and_times_past_midnight(epoch):
    days = [
        dt.datetime(1850, 6, 15),
        dt.datetime(1899, 12, 29, 6),
        dt.datetime(1903, 1, 2),
        dt.datetime(1950, 1, 1),
    ]
    book = openpyxl.Workbook()
    book.epoch = epoch
    book.active.append(["born", "closes"])
    for row, (day, hours) in enumerate(zip(days, [24, 0, 23.5, 24.25], strict=True), 2):
        book.active.append([day, hours / 24])
        book.active.cell(row, 2).number_format = "h:mm"
    book.save("a.xlsx")
    columns = igmc.read("a.xlsx").columns()
    assert columns["born"].tolist() == days
    assert ((columns["closes"] - np.datetime64(0, "D")) / np.timedelta64(1, "h")).tolist() == [
        24,
        0,
        23.5,
        24.25,
    ]


def test_a_partitioned_folder_is_one_table():
    table = pa.table({"x": [1.0, 2.0, 3.0], "site": ["a/b c", None, "z"], "year": [2020, 2021, 2020]})
    pq.write_to_dataset(table, "data", partition_cols=["site", "year"])
    Path("data/_SUCCESS").touch()
    found = igmc.read("data").to_pandas().sort_values("x", ignore_index=True)
    pd.testing.assert_frame_equal(found, table.to_pandas().astype({"year": float}))
    pq.write_table(pa.table({"other": [1]}), "data/site=z/year=2020/z.parquet")
    with pytest.raises(ValueError, match="has the columns `other`"):
        igmc.read("data")


def test_durations_are_not_taken_for_numbers_of_an_unknown_unit():
    minutes = np.arange(40.0) % 17
    model = igmc.Regressor(**SMALL).fit({"wait": minutes}, minutes)
    with pytest.raises(ValueError, match="unit of the numbers in training"):
        model.predict({"wait": pd.to_timedelta(minutes, "min")})
    in_days = igmc.Regressor(**SMALL).fit(minutes[:, None], minutes * 60 / 86_400)
    for unit in ("s", "ns"):
        timed = igmc.Regressor(**SMALL).fit(minutes[:, None], pd.to_timedelta(minutes, "min").as_unit(unit))
        assert timed.facts_["data hash"] == in_days.facts_["data hash"]


def test_durations_that_a_workbook_holds_as_plain_days_agree_with_the_rest():
    frame = pd.DataFrame(
        {"wait": pd.to_timedelta(np.arange(60) % 17 * 7, "min"), "y": np.arange(60) % 17 / 3}
    )
    frame.to_excel("a.xlsx", index=False), frame.to_csv("a.csv", index=False), frame.to_parquet("a.parquet")
    for path in ("a.xlsx", "a.parquet"):
        model = igmc.Regressor(**SMALL).fit(path, "y")
        for other in ("a.xlsx", "a.csv", "a.parquet", frame):
            np.testing.assert_allclose(model.predict(other), model.predict(path), rtol=1e-6)

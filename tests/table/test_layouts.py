"""Spaces, comments, units, Parquet's old types and Excel's durations; and which rows are scored."""

from collections import namedtuple
from datetime import datetime, time, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from genmodel.errors import GenmodelError
from genmodel.table import ReadOptions, as_frame, conform, read, writing
from genmodel.table.column import Column
from genmodel.table.reading import stream

NAN = np.nan
KN = {"k": [3, 6, 12], "n": [50.5, 200, 8]}


@pytest.mark.parametrize(
    "content",
    [
        "k n\n3 50.5\n6 200\n12 8\n",
        "   k     n\n   3  50.5 \n   6   200\n  12     8\n",
        "k n\r\n3 50.5 \r\n 6\t200\r\n\r\n12 8",
        "k n\n3 50,5\n6 200,0\n12 8,0\n",
        "k n\n3 50.5\n#48 19.25\n6 200\n# 48 19.25\n# bad\n12 8 # again\n#1 2 3\n",
        "# Run of 3 May, by hand\n# k n\n# [m] [s]\n3 50.5\n6 200\n12 8\n",
        "# k n\n3\t50.5\n6\t200\n12\t8\n",
        "#k n\n3 50.5\n6 200\n12 8\n",
        "# about this\n" * 150 + "k n\n3 50.5\n6 200\n12 8\n",
        "Some runs of May\n\nk   n\n--- -----\n3   50.5\n6   200\n12  8\n",
        "k,n\n#48,19.25\n3,50.5\n# a remark, with, commas\n6,200\n# 1,2\n12,8\n",
        "# Made by Ann, in May\nk,n\n3,50.5\n6,200\n12,8\n",
        "k\tn\n3\t50.5\n#48\t1\n6\t200\n12\t8\n",
        *(
            f"k,n\n{units}\n3,50.5\n6,200\n12,8\n"
            for units in ("-,-", "---,---", "kg,kg", ",%", "-,m/s", "[-],[m]", "m,s\n-,-")
        ),
    ],
    ids=lambda content: content[-60:],
)
def test_measurements(opened, content):
    assert opened(content).frame.to_dict("list") == KN


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("order,n\n#1001,1\n#1002,2\n", {"order": ["#1001", "#1002"], "n": [1, 2]}),
        ("sale n\n#1001 1\n#1002 2\n", {"sale": ["#1001", "#1002"], "n": [1, 2]}),
        ("order,n\n1000,1\n#1001,2\n1002,3\n", {"order": ["1000", "#1001", "1002"], "n": [1, 2, 3]}),
        ("tag,n\nred,1\n#blue,2\ngreen,3\n", {"tag": ["red", "#blue", "green"], "n": [1, 2, 3]}),
        ("k,n\n1,1\n#N/A,2\n3,3\n", {"k": [1, NAN, 3], "n": [1, 2, 3]}),
        ("#,n\n1,5\n2,6\n", {"#": [1, 2], "n": [5, 6]}),
        ("# of rooms,n\n1,5\n2,6\n", {"# of rooms": [1, 2], "n": [5, 6]}),
        ('town n\n"New York" 1\nYork 2\n', {"town": ["New York", "York"], "n": [1, 2]}),
        ("a b c\n1  3\n4 5 6\n7 8 9\n", {"a": [1, 4, 7], "b": [NAN, 5, 8], "c": [3, 6, 9]}),
        ("full name\nAnn Lee\nBob Ray\n", {"full name": ["Ann Lee", "Bob Ray"]}),
        ("net pay\n1 234\n12 050\n", {"net pay": [1234, 12050]}),
        ("age lbs\n25 150\n31 182\n", {"age": [25, 31], "lbs": [150, 182]}),
        ("id x\n1 5\n#2 6\n3 7\n", {"id": [1, 3], "x": [5, 7]}),
        ("day x\n2024-01-02 5\n", {"day": [pd.Timestamp("2024-01-02")], "x": [5]}),
        ("seen at\n2024-01-02 10:00\n", {"seen at": [pd.Timestamp("2024-01-02 10:00")]}),
        ("Annual report\nYear 2024\nwho\tn\nu\t1\nv\t2\nw\t3\n", {"who": list("uvw"), "n": [1, 2, 3]}),
        ("# rooms,$ paid,\n1,5,\n2,6,\n", {"# rooms": [1, 2], "$ paid": [5, 6]}),
        ("who,k,n\n,-,-\nAnn,2,-\nBob,3,4\n", {"who": ["Ann", "Bob"], "k": [2, 3], "n": [NAN, 4]}),
        ("My big list\nhome,n\n12 Main St,1\n3 High St,2\n", {"home": ["12 Main St", "3 High St"], "n": [1, 2]}),
        ("a b,c d\n1,2\n3,4\n", {"a b": [1, 3], "c d": [2, 4]}),
        ("who,k\ntext,kg\nAnn,2\n", {"who": ["Ann"], "k": [2]}),
        ("who,k\nAnn,-\nBob,2\nCy,3\n", {"who": ["Ann", "Bob", "Cy"], "k": [NAN, 2, 3]}),
        ("k,n\n-,-\n1,-\n2,3\n", {"k": [NAN, 1, 2], "n": [NAN, NAN, 3]}),
        ("k,n\nn/a,n/a\n1,2\n2,3\n", {"k": [NAN, 1, 2], "n": [NAN, 2, 3]}),
    ],
)  # fmt: skip
def test_data_that_only_looks_like_layout(opened, content, expected):
    np.testing.assert_equal(opened(content).frame.to_dict("list"), expected)


def test_comments_are_counted_and_keep_the_line_numbers(opened, short_runs):
    rows = "".join(f"{'#' * (i % 10 == 0)}{i}  {i}.5\n" for i in range(1, 301))
    table = opened("k n\n" + rows)
    assert (len(table.frame), table.notes) == (270, ["Skipped 30 comment lines."])
    with pytest.raises(GenmodelError, match="line 302: 'oops'"):
        opened("k n\n" + rows + "1 oops\n2 2\n")


def test_a_short_row_with_an_order_number_is_no_comment(opened):
    with pytest.raises(GenmodelError, match="line 3: the row has 2 cells"):
        opened("order,a,b\n#1,1,1\n#2,2\n#3,3,3\n")


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("Smith and Sons Ltd,,\n", [NAN]),
        ("ACME: North,,\n(unknown),,\nSum,,\n", [NAN] * 3),
        (",,\nCy,5,6\n,,\n", [NAN, 5, NAN]),
        (",,\nJan van der Berg,,\n", [NAN, NAN]),
        ('\n"C\n\ny",5,6\n\n"",,\n\n', [5, NAN]),
        ("\nPrepared by the finance team\n", []),
        (",,\nSource: our records,,\nas of the last audit,,\n", []),
        ("Total,4,6\n", []),
    ],
)
def test_scored_rows_line_up_with_the_file(saved, rest, expected):
    path, columns = saved("name,a,b\nAnn,1,2\nBob,3,4\n" + rest), {"a": Column("number")}
    np.testing.assert_equal(conform(path, columns)["a"].tolist(), [1, 3, *expected])
    assert sum(grid.rows for grid, _ in stream(path, columns, ReadOptions(), [])) == 2 + len(expected)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_any_pattern_of_blanks_lines_up(tmp_path, short_runs, suffix):
    random = np.random.default_rng(10)
    frame = pd.DataFrame(random.normal(size=(300, 2)).round(2), columns=["a", "b"]).mask(random.random((300, 2)) < 0.5)
    frame.iloc[0], frame.iloc[-1] = NAN, 1
    getattr(frame, "to_csv" if suffix == "csv" else "to_excel")(path := tmp_path / f"t.{suffix}", index=False)
    pd.testing.assert_frame_equal(conform(path, dict.fromkeys("ab", Column("number"))), frame, check_column_type=False)


def test_parquet_as_spark_and_impala_write_it(tmp_path):
    ends = [datetime(9999, 12, 31), datetime(1, 1, 2)]
    table = pa.table({"ends": ends, "plan": [b"gold", "süß".encode()], "hash": [b"\xff", b"\xfe"]})
    pq.write_table(table, path := tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    whole = read(path)
    [(_, streamed)] = stream(path, whole.columns, ReadOptions(), [])
    assert whole.columns["ends"].notation == "zoned"
    for frame in (whole.frame, streamed):
        assert (frame["ends"].tolist(), frame["plan"].tolist()) == (ends, ["gold", "süß"])


@pytest.mark.parametrize("style", ["[h]:mm:ss", "h:mm"])
def test_excel_durations_are_days(tmp_path, style):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["n", 1, 2, 3, 4])
        sheet.write_column(
            0, 1, ["wait", time(6), timedelta(hours=36), "n/a", 2], book.add_format({"num_format": style})
        )
    np.testing.assert_equal(read(path).frame["wait"].tolist(), [0.25, 1.5, NAN, 2])
    assert "1 day, 12:00:00" in read(path, ReadOptions(category="wait")).frame["wait"].tolist()


def test_every_kind_of_table_reads_alike(saved):
    frame = pd.DataFrame({"x0": [1.5, NAN], "x1": ["u", "v"]})
    records = frame.to_dict("records")
    for source in (
        saved(frame.to_csv(index=False)),
        pa.Table.from_pandas(frame),
        frame.to_dict("list"),
        {"x0": frame["x0"], "x1": frame["x1"].set_axis([7, 8])},
        records,
        tuple(records),
        [namedtuple("Row", ["x0", "x1"])(**record) for record in records],
        frame.to_records(index=False),
        frame.to_numpy(),
        frame.to_numpy().tolist(),
    ):
        pd.testing.assert_frame_equal(read(source).frame, read(frame).frame)
        pd.testing.assert_frame_equal(read(as_frame(source)).frame, read(frame).frame, check_categorical=False)
    assert read(np.ma.masked_equal([[1.0], [9.0]], 9)).frame["x0"].isna().tolist() == [False, True]


def test_text_is_never_written_as_a_formula():
    live = ["=1+1", " =A1", "\t=A1", "@SUM(A1)", "+A1", "-2+3", "-A1", "-1-cmd|' /C x'!A0", "+SUM(1)", "-1+1\n", "=5"]
    plain = ["-5", "+1.5e-3", "-1.234,50 €", "-$1,200", "-12%", "-5 kg", "-3 °C", "-", "--", "-inf", "a=b", " x", ""]
    plain += ["+44 (0)20 7946-0958", "+1-555-010-9999 x12", "-1 day, 23:00:00", "'=1", None]
    assert writing.inert(pa.array(["skipped", *plain, *live])[1:]).to_pylist() == plain + [f"'{cell}" for cell in live]
    assert writing.header(["=a", "b"]).to_pybytes() == b"'=a,b\n"

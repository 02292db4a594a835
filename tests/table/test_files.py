"""However a table is saved, it reads as the clean file does, or a message names the cause."""

import csv
import gzip
import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genmodel.errors import GenmodelError
from genmodel.table import ReadOptions, read
from genmodel.table.grid import MAX_COLUMNS

HEADER = ["region", "income", "rate", "opened", "owner"]
ROWS = [
    [
        ["NA", "Zürich", "York, UK"][i % 3],
        str(900 + 137 * i),
        f"{i}.25",
        f"2024-01-{i + 1:02}",
        ["no", "yes"][i % 4 == 0],
    ]
    for i in range(30)
]
CLEAN = pd.DataFrame(
    {
        "region": pd.Categorical([row[0] for row in ROWS], pd.Index(["NA", "York, UK", "Zürich"], dtype=object)),
        "income": 900.0 + 137 * np.arange(30),
        "rate": np.arange(30) + 0.25,
        "opened": pd.date_range("2024-01-01", periods=30).as_unit("us"),
        "owner": pd.Categorical([row[4] for row in ROWS], pd.Index(["no", "yes"], dtype=object)),
    }
)


def written(rows=None, header=HEADER, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows([header, *(rows or ROWS)])
    return out.getvalue()


def edited(**edits):
    return [[edits.get(name, str)(cell) for name, cell in zip(HEADER, row)] for row in ROWS]


def with_line(number, line):
    lines = written().splitlines(keepends=True)
    return "".join([*lines[: number - 1], line + "\n", *lines[number - 1 :]])


def german(cell):
    return f"{float(cell):,}".removesuffix(".0").translate(str.maketrans(",.", ".,"))


SAME = {
    "plain": written(),
    "byte-order mark": "\ufeff" + written(),
    "CRLF": written(lineterminator="\r\n"),
    "CR": written(lineterminator="\r"),
    "no last line end": written().rstrip(),
    "gzip": gzip.compress(written().encode()),
    "tabs": written(delimiter="\t"),
    "bars": written(delimiter="|"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "decimal commas": written(edited(rate=german), delimiter=";"),
    "thousands points": written(edited(rate=german, income=german), delimiter=";"),
    "thousands commas": written(edited(income=lambda cell: f"{int(cell):,}")),
    "currency": written(edited(income=lambda cell: f"${int(cell):,}.00")),
    "units": written(edited(rate=lambda cell: f"{cell} kg")),
    "day first": written(edited(opened=lambda cell: f"{cell[8:]}/01/2024")),
    "month first": written(edited(opened=lambda cell: f"1/{int(cell[8:])}/24")),
    "title": "Customers, March 2024\n\n" + written(),
    "title from a sheet": "Customers,,,,\n,,,,\n" + written(),
    "title and semicolons": "Kunden, März\n" + written(edited(rate=german), delimiter=";"),
    "export details": "# Exported: 2024-03-01\nRows:,30\n" + written(),
    "sep line": "sep=;\n" + written(delimiter=";"),
    "group names": "Who,Money,,When,\n" + written(),
    "row of units": with_line(2, ",EUR,%,,"),
    "dashes for units": with_line(2, ",-,-,,"),
    "empty rows": "\n" + with_line(9, ",,,,\n\n   ") + "\n,,,,\n",
    "empty columns": written([["", *row[:2], "", *row[2:]] for row in ROWS], ["", *HEADER[:2], "", *HEADER[2:]]),
    "trailing separators": written().replace("\n", ",\n"),
    "trailing separators on rows": written([[*row, ""] for row in ROWS]),
    "trailing separator on the header": written(header=[*HEADER, ""]),
    "trailing separators here and there": written([row + [""] * (i % 3) for i, row in enumerate(ROWS)]),
    "padded cells": written([[f" {cell}  " for cell in row] for row in ROWS], [f"{name} " for name in HEADER]),
    "spaces before quotes": "\n".join(", ".join(f'"{cell}"' for cell in row) for row in [HEADER, *ROWS]),
    "spellings": written().replace("yes", "YES", 1).replace(",no\n", ",No \n", 2),
    "separate accents": written().replace("ü", "u\u0308", 1),
    "repeated header": with_line(12, ",".join(HEADER)),
    "totals": written() + "Total,86595,442.5,,\n",
    "footnotes": written() + "\nSource: our own records\n(30 rows affected)\n",
}


def assert_clean(frame):
    pd.testing.assert_frame_equal(frame, CLEAN, check_column_type=False, check_exact=True)


@pytest.mark.parametrize("way", SAME)
def test_reads_as_the_clean_file(opened, way):
    assert_clean(opened(SAME[way]).frame)


@pytest.mark.parametrize("way", ["plain", "trailing separators here and there", "empty rows", "footnotes", "totals"])
def test_runs_of_rows_change_nothing(opened, short_runs, way):
    assert_clean(opened(SAME[way]).frame)


def test_what_is_skipped_is_noted(opened):
    assert opened("Report\n" + SAME["totals"]).notes == [
        "Skipped 1 line above the header.",
        "Skipped line 33, below the data: 'Total'.",
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1\n\n3\n\n", {"x": [1, np.nan, 3]}),
        ('x\n1\n""\n', {"x": [1, np.nan]}),
        ("x;y\n1,5;2,5\n3,5;4,5\n", {"x": [1.5, 3.5], "y": [2.5, 4.5]}),
        ("a, cm;b, kg\n1,5;2,5\n", {"a, cm": [1.5], "b, kg": [2.5]}),
        ("0,1,y\n5,6,7\n8,9,1\n", {"0": [5, 8], "1": [6, 9], "y": [7, 1]}),
        ("2019,2020\n5,6\n8,9\n", {"2019": [5, 8], "2020": [6, 9]}),
        ("Sales\n\nshop,2019,2020\na,5,6\nb,8,9\n", {"shop": ["a", "b"], "2019": [5, 8], "2020": [6, 9]}),
        ("shop,2019\na,n/a\nb,8\nc,1\n", {"shop": list("abc"), "2019": [np.nan, 8, 1]}),
        ("Author,Ann\n\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("Year:,2024\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("Title\na,b\nu,v\nw,z\n", {"a": ["u", "w"], "b": ["v", "z"]}),
        (",x\n0,u\n1,v\n", {"column 1": [0, 1], "x": ["u", "v"]}),
        ("tags,y\na;b,1\nc;d,2\n", {"tags": ["a;b", "c;d"], "y": [1, 2]}),
        ('"two\nlines",y\n"a\nb",1\n', {"two lines": ["a\nb"], "y": [1]}),
        ('size,y\n5" nail,1\n#DIV/0!,2\n', {"size": ['5" nail', "#DIV/0!"], "y": [1, 2]}),
        ("kind,y\nTotal,1\nPart,2\nTotal,3\n", {"kind": ["Total", "Part", "Total"], "y": [1, 2, 3]}),
        ("fill,y\nzero,1\nmedian,2\nmean,1\n", {"fill": ["zero", "median", "mean"], "y": [1, 2, 1]}),
        ("loss,y\nNone so far,1\nPartial,2\nTotal,2\n", {"loss": ["None so far", "Partial", "Total"], "y": [1, 2, 2]}),
        ("shop,y\na,1\nb,2\nTotal,3\n", {"shop": ["a", "b"], "y": [1, 2]}),
        ("name,y\nAnn,1\nJan van der Berg,\n", {"name": ["Ann", "Jan van der Berg"], "y": [1, np.nan]}),
        ("a,b,c\n1,,\n2,,\n3,,\n", {"a": [1, 2, 3], "b": [np.nan] * 3, "c": [np.nan] * 3}),
        ("a,b,c\nu,,\nv,,\nw,1,2\n", {"a": list("uvw"), "b": [np.nan, np.nan, 1], "c": [np.nan, np.nan, 2]}),
    ],
)  # fmt: skip
def test_small_layouts(opened, content, expected):
    np.testing.assert_equal(opened(content).frame.to_dict("list"), expected)


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (written().encode("cp1252"), r"line 3: .*not UTF-8.*--encoding", {"encoding": "cp1252"}),
        (written().encode("utf-16"), r"line 1: .*--encoding", {"encoding": "utf-16"}),
        (written().encode("utf-16-le"), r"--encoding", {"encoding": "utf-16-le"}),
    ],
    ids=["cp1252", "utf-16", "utf-16-le"],
)
def test_no_encoding_is_guessed(opened, content, message, options):
    with pytest.raises(GenmodelError, match=message):
        opened(content)
    assert_clean(opened(content, **options).frame)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n", "has no rows"),
        ("a,b", "has no rows"),
        ("a,b\n,\n", "has no rows"),
        (with_line(7, "NA,1,2"), r"line 7: the row has 3 cells, the header 5.*--pad-rows"),
        (written() + "NA", r"line 32: the row has 1 cell,"),
        (with_line(7, "York, UK,1,2,2024-01-01,no"), r"line 7: the row has 6 cells.*quotes"),
        ("a;b;c\n1;2;3\n4;5\n6;7;8\n", r"line 3: the row has 2 cells"),
        ("a,b\n1,2,3\n4,5,6\n", r"line 2: the row has 3 cells, the header 2"),
        ('a,b\n1,u\n2,"v\n3,w\n', r"line 3: a quote is never closed"),
        ('a,b\n1,u\n2,"v\n3,w', r"line 3: a quote is never closed"),
        ("a,b,a\n1,2,3\n", r"columns 1 and 3 .* both named 'a'.*--drop"),
        (gzip.compress(written().encode())[:-20], "cannot read"),
        (b"PAR1 and no more", "cannot read"),
        (b"PK\x03\x04 and no more", "as a workbook"),
        (",".join(f"c{j}" for j in range(MAX_COLUMNS + 1)) + "\n", "the limit is 20,000"),
    ],
    ids=lambda value: repr(value)[-25:],
)
def test_refusals_name_the_cause(opened, content, message):
    with pytest.raises(GenmodelError, match=message):
        opened(content)


def test_line_numbers_hold_across_runs(opened, short_runs):
    lines = ["a,b", *(f"{i},{i}" + "," * (i % 7 == 0) for i in range(400)), "", "1,oops", "2,2"]
    with pytest.raises(GenmodelError, match="column 'b', line 403: 'oops'"):
        opened("\n".join(lines))


def test_options_settle_the_layout(opened, saved):
    assert opened("a,b\n1\n2,3\n", pad_rows=True).frame["b"].isna().tolist() == [True, False]
    assert list(opened("p,q\na,b\nu,v\n", header_row=2).columns) == ["a", "b"]
    assert list(opened("a:b\n1:2\n", delimiter=":").columns) == ["a", "b"]
    assert list(read(saved("a,b,a\n1,2,3\n"), drop=["a"]).columns) == ["b"]


def test_unknown_files_and_columns(saved, tmp_path):
    with pytest.raises(GenmodelError, match=r"cannot read .*absent\.csv: No such file"):
        read(tmp_path / "absent.csv")
    with pytest.raises(GenmodelError, match="cannot read"):
        read(tmp_path)
    with pytest.raises(GenmodelError, match="no column 'incme': did you mean 'income'"):
        read(saved(written()), drop=["incme"])
    assert list(read(saved(written()), only=["rate"], optional=["Owner", "absent"]).columns) == ["rate", "Owner"]
    assert read(saved(written())).find("INCOME") == "income"


def test_standard_input_may_be_gzipped(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAME["gzip"])))
    assert_clean(read("-").frame)


def test_a_refusal_early_in_a_long_file_ends_the_process(saved):
    path = saved("a,b\n1\n" + "1,2\n" * 3_000_000)
    code = f"from genmodel.table import read; read({os.fspath(path)!r})"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "line 2: the row has 1 cell" in done.stderr.splitlines()[-1]


def test_parquet_frames_and_arrow_tables(tmp_path):
    loose = CLEAN.astype({"region": str, "income": "Int64"}).set_axis(np.arange(30)[::-1] ** 2)
    loose["opened"] = loose["opened"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    loose.to_parquet(tmp_path / "t.parquet")
    for source in (tmp_path / "t.parquet", loose, pa.Table.from_pandas(loose, preserve_index=False)):
        assert_clean(read(source).frame)


def test_arrays_are_named_and_not_copied():
    array = np.arange(6, dtype=np.float32).reshape(3, 2)
    frame = read(array).frame
    assert list(frame) == ["x0", "x1"]
    assert np.shares_memory(frame["x1"].to_numpy(), array)


def test_workbooks(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Notes": ["See the next sheet"]}).to_excel(book, sheet_name="About", index=False)
        CLEAN.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"].write_row(0, 1, ["Customers"])
        book.sheets["Data"].write_row(33, 1, ["Total", CLEAN["income"].sum()])
        book.sheets["Data"].write_string(4, 2, "1,037")
    table = read(path)
    assert_clean(table.frame)
    assert "'Data'" in table.notes[0]
    assert list(read(path, ReadOptions(sheet="About")).columns) == ["Notes"]
    with pytest.raises(GenmodelError, match="no sheet 'x': it has 'About', 'Data'"):
        read(path, ReadOptions(sheet="x"))


def test_a_merged_label_stands_for_each_of_its_rows(tmp_path):
    frame = pd.DataFrame({"region": ["east", "east", "west"], "shop": list("abc"), "y": [1, 2, 3]})
    frame.set_index(["region", "shop"]).to_excel(tmp_path / "t.xlsx", merge_cells=True)
    assert read(tmp_path / "t.xlsx").frame["region"].tolist() == ["east", "east", "west"]


def test_like_sheets_are_not_chosen_between(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        for year in ("2023", "2024"):
            CLEAN.to_excel(book, sheet_name=year, index=False)
    with pytest.raises(GenmodelError, match=r"'2023', '2024'.*--sheet"):
        read(path)


def test_lists_in_a_cell_do_not_decide_the_delimiter(tmp_path):
    (path := tmp_path / "t.csv").write_text("age,likes,spend\n31,tea;jam;figs;oats,4.5\n47,jam;rye;tea;cod;ham,2\n")
    assert read(path).frame["spend"].tolist() == [4.5, 2]


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.text("ab ,;\t|\"'\n", max_size=5)), min_size=1
    ),
    st.sampled_from(",;\t"),
)
def test_any_cells_survive_a_csv_writer(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(written([[x, f"<{word}>", 0.5] for x, word in rows], ["x", "word", "z"], delimiter=delimiter))
    frame = read(path).frame
    assert list(zip(frame["x"], frame["word"])) == [(x, f"<{word}>") for x, word in rows]

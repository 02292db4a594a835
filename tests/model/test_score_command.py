import csv
import gzip
import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from genmodel import Formula, Model
from genmodel.cli import main
from genmodel.monitor import summarize
from genmodel.record.model import Calibration
from genmodel.table import delimited, sources


@pytest.fixture
def score(tmp_path, monkeypatch):
    """Run the command on a model, or a formula's text, and a file's content."""
    monkeypatch.chdir(tmp_path)

    def run(model, content, *options, file="t.csv"):
        (Model.from_formula(model) if isinstance(model, str) else model).save("m.json")
        if content is not None and file != "-":
            (tmp_path / file).write_bytes(content.encode())
        return CliRunner().invoke(main, ["score", "m.json", file, *options], input=content, catch_exceptions=False)

    return run


@pytest.fixture
def short_runs(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 512)
    monkeypatch.setattr(delimited, "RUN", 256)
    monkeypatch.setattr(sources, "RUN_CELLS", 100)


def rows(result):
    assert result.exit_code == 0, result.stderr
    return list(csv.reader(io.StringIO(result.stdout_bytes.decode(), newline="")))


def test_other_cells_pass_through_unchanged(score):
    cells = ["007", " padded ", "NA", "-5", "1e5", 'say "hi"', "two\r\nlines", "12345678901234567890", "é;ü", ""]
    out = io.StringIO()
    csv.writer(out, delimiter=";").writerows([["note", "x", "note"], *([cell, "0,10", "1.50"] for cell in cells)])
    assert rows(score("x + 0.2", "\ufeff" + out.getvalue())) == [
        ["note", "x", "note", "score"],
        *([cell, "0,10", "1.50", "0.30000000000000004"] for cell in cells),
    ]


def test_a_binary_model_adds_probability_and_reasons(score, model):
    result = score(model, "income,loan amount,home,opened\n20,2000,own,02/01/2021\n", "--reasons", "2", file="-")
    header, row = rows(result)
    assert header[4:10] == ["score", "probability", "reason_1", "effect_1", "reason_2", "effect_2"]
    expected = -1.5 + 12 - 0.25 * np.log(2)
    assert list(map(float, row[4:6])) == pytest.approx([expected, 1 / (1 + np.exp(-expected))])
    assert {row[6], row[8]} == {"income", "loan amount"}
    assert "typical training row" in result.stderr


def test_a_reason_is_never_a_spreadsheet_formula(score):
    model = replace(
        Model.from_formula("`=x`"), training=summarize(pd.DataFrame({"=x": [0.0]}), [Formula.parse("`=x`")])
    )
    header, row = rows(score(model, "=x\n1\n", "--reasons", "1"))
    assert (header[0], row) == ("'=x", ["1", "1", "'=x", "1", "'=x"])


def test_picking_and_naming(score, model):
    content = "income,loan amount,score\n100,1000,old\n"
    assert "already has a column 'score': give another --score-name" in score(model, content, "--pick", "3").stderr
    header, row = rows(score(model, content, "--pick", "3", "--score-name", "new"))
    assert (header[2:5], row[2:4]) == (["score", "new", "new_probability"], ["old", "10"])
    assert rows(score(model, content, "--pick", "baseline", "--score-name", "new"))[1][3] == "-1"


def test_a_calibrated_amount_is_added(score):
    model = replace(Model.from_formula("x"), calibration=Calibration(1, 2))
    assert rows(score(model, "x\n3\n")) == [["x", "score", "prediction"], ["3", "3", "7"]]


def test_a_file_of_no_rows_gives_its_header(score, model):
    assert rows(score(model, "income,loan amount,home,opened\n"))[0][4:6] == ["score", "probability"]


@pytest.mark.parametrize("file", ["t.csv", "t.parquet"])
def test_a_streamed_file_scores_as_a_whole_one(score, model, short_runs, file):
    frame = pd.DataFrame({"income": np.arange(600) / 3, "loan amount": 500, "home": ["own", "rent", "boat"] * 200})
    frame["opened"] = pd.date_range("2021-01-01", periods=600)
    getattr(frame, f"to_{file[2:]}")(file, index=False)
    result = score(model, None, file=file)
    with pytest.warns(UserWarning, match="new category"):
        assert [float(row[4]) for row in rows(result)[1:]] == model.score(frame).tolist()
    assert result.stderr.count("Warning") == result.stderr.count("new category in 200 rows") == 1


def test_blank_scores_are_empty_cells(score):
    result = score("log(x)", "x,y\n1,a\n-1,b\n")
    assert rows(result)[1:] == [["1", "a", "0"], ["-1", "b", ""]]
    assert "1 of 2" in result.stderr


@pytest.mark.parametrize("out", ["-", "out.csv"])
def test_a_late_error_leaves_no_half_file(score, short_runs, tmp_path, out):
    (tmp_path / "out.csv").write_text("earlier")
    result = score("x", "x,y\n" + "1,2\n" * 2000 + "oops,2\n", "--out", out)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "column 'x', line 2002: 'oops'" in result.stderr
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.json", "out.csv", "t.csv"]


@pytest.mark.parametrize(
    ("out", "message"),
    [("./t.csv", "already uses"), ("link.csv", "already uses"), ("m.json", "already uses"), ("o.xlsx", "writes CSV")],
)
def test_outputs_that_would_do_harm_are_refused(score, tmp_path, out, message):
    (tmp_path / "link.csv").symlink_to("t.csv")
    result = score("x", "x\n1\n", "--out", out)
    assert result.exit_code == 1
    assert message in result.stderr
    assert (tmp_path / "t.csv").read_text() == "x\n1\n"


def test_gzipped_output(score, tmp_path):
    score("x", "x\n1\n", "--out", "out.csv.gz")
    assert gzip.decompress((tmp_path / "out.csv.gz").read_bytes()) == b"x,score\n1,1\n"

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import genmodel
from experiments.speed import scale
from genmodel.cli import main
from genmodel.workflow import method

FIT = "fit", "table.csv", "--target", "target", "--effort", "0.02", "--style", "additive"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parquet = scale.write_table(tmp_path, 1600, 6)
    pd.read_parquet(parquet).to_csv("table.csv", index=False)
    parquet.unlink()


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_fit_prints_the_model_that_it_saves_and_overwrites_none():
    Path("model.json").write_text("an earlier model")
    done = run(*FIT, "--explain", "--report", "report.html", "--cost", "1", "--value", "3")
    assert done.exit_code == 0
    assert Path("model.json").read_text() == "an earlier model"
    assert "model-2.json" in done.stderr
    summary, formula, *_ = done.stdout.split("\n\n")
    assert summary.startswith("table.csv: 1,600 rows. Event: target = 1")
    assert genmodel.Formula.parse(formula) == genmodel.load("model-2.json").formula
    for part in ("Held out, 480 rows", "Verdict: ", "Deciles", "Best depth", "Importance", "Likelihood-ratio test"):
        assert part in done.stdout
    assert "<svg" in Path("report.html").read_text(encoding="utf-8")


def test_json_is_one_strict_object():
    done = run(*FIT, "--json", "--out", "m.json", "--pick", "baseline", "--cost", "9", "--value", "1")
    content = json.loads(done.stdout, parse_constant=pytest.fail)
    assert content["formula"] == str(genmodel.load("m.json").baseline.formula) == str(genmodel.load("m.json").formula)
    assert content["verdict"] in ("better", "no clear difference", "worse")
    assert (content["payoff"]["depth"], content["payoff"]["cutoff"]) == (0, None)


def test_compare_explains_a_typed_formula():
    phat = str(Path(__file__).parents[2] / "data" / "phat.csv")
    arguments = "compare", phat, "--target", "MALE", "--drop", "FAT", "--formula", "sin(AGE) - PERCENT_FAT"
    content = json.loads(run(*arguments, "--json").stdout)
    assert content["verdict"] == "too little data"
    aucs = [content["comparison"][name]["auc"] for name in ("formula", "logistic regression")]
    assert aucs == pytest.approx([1, 54 / 56])
    assert [row["column"] for row in content["importance"]] == ["PERCENT_FAT", "AGE"]
    assert "0.2563759" in run(*arguments).stdout
    assert not list(Path().glob("*.json"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", "absent.csv", "--target", "target"), "absent.csv"),
        (("fit", "table.csv", "--target", "tagret"), "tagret"),
        (("fit", "empty.csv", "--target", "target"), "empty.csv"),
        ((*FIT, "--out", "absent/m.json"), "does not exist"),
        ((*FIT, "--report", "absent/r.html"), "does not exist"),
        ((*FIT, "--out", "table.csv"), "already uses"),
        ((*FIT, "--max-nodes", "0"), "max_nodes"),
        (("compare", "table.csv", "--target", "target", "--formula", "x0 + x99"), "x99"),
    ],
)
def test_bad_input_gets_one_line_before_any_search(monkeypatch, arguments, message):
    monkeypatch.delattr(method, "search")
    Path("empty.csv").write_text("x,target\n")
    done = run(*arguments)
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr


def test_names_and_levels_stay_text():
    frame = pd.read_csv("table.csv")
    frame["region"] = "[/bold]\x1b]0;" + frame["region"]
    frame.rename(columns={"x3": "[red]x3"}).to_csv("table.csv", index=False)
    done = CliRunner().invoke(main, [*FIT, "--explain"], color=True)
    assert "`[red]x3`" in done.stdout
    assert "[/bold]" in done.stdout
    assert "\x1b" not in done.output


def test_a_terminal_gets_a_progress_bar():
    reader, writer = pty.openpty()
    command = [sys.executable, "-m", "genmodel", *FIT, "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=writer, env=os.environ | {"TERM": "xterm"}
    ) as process:
        shown = b""
        os.close(writer)
        while b"Saved" not in shown:
            shown += os.read(reader, 4096)
        assert "verdict" in json.load(process.stdout)
    os.close(reader)
    assert b"0:00:0" in shown


def test_help_imports_nothing_heavy():
    code = "import sys, genmodel.cli as c; c.main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "genmodel.cli.fit" in loaded
    assert not {"numpy", "pandas", "sklearn", "deap"} & set(loaded)


def test_the_scale_experiment_measures_a_fit():
    _, peak, content = scale.measure_fit(Path("table.csv"), 0.02)
    assert peak > 0
    assert content["judged_rows"] == 480

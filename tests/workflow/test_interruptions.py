"""Ctrl-C raises in the library, and costs the command nothing. Nor does a closed stream."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import genmodel
from genmodel.cli import main
from genmodel.report import document
from genmodel.workflow import comparison, job, method

FIT = ["fit", "t.csv", "--target", "y", "--style", "additive", "--effort", "0.02", "--n-jobs", "1", "--out", "m.json"]


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(np.random.default_rng(10).normal(size=(300, 3)), columns=["a", "b", "y"]).eval("y = y + 2 * a")
    frame.to_csv("t.csv", index=False)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield frame
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


def press_before(monkeypatch, owner, name, call=1, presses=1):
    calls, original = [], getattr(owner, name)

    def pressing(*arguments, **keywords):
        calls.append(None)
        for _ in range(presses * (len(calls) == call)):
            signal.raise_signal(signal.SIGINT)
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, name, pressing)


def test_library_calls_raise(frame):
    settings = {"evolution": genmodel.Evolution(callback=lambda _: signal.raise_signal(signal.SIGINT)), "n_jobs": 1}
    with pytest.raises(KeyboardInterrupt):
        genmodel.fit(frame, "y", **settings)
    with pytest.raises(KeyboardInterrupt):
        genmodel.FormulaRegressor(**settings).fit(frame[["a", "b"]], frame["y"])


@pytest.mark.parametrize(
    ("owner", "name", "call", "said"),
    [
        (method, "search", 1, "The search was interrupted"),
        (comparison, "_with_baselines", 1, "before it could be judged"),
        (method, "search", 3, "after 1 of its 5 folds"),
        (job, "Figures", 1, "Cross-validated"),
    ],
)
def test_the_command_judges_and_saves_what_it_has(monkeypatch, owner, name, call, said):
    press_before(monkeypatch, owner, name, call)
    done = CliRunner().invoke(main, FIT, catch_exceptions=False)
    assert done.exit_code == 0
    assert said in done.output
    assert str(genmodel.load("m.json").formula) in done.stdout


def test_a_second_press_saves_the_model_unjudged(monkeypatch):
    press_before(monkeypatch, comparison, "_with_baselines", presses=2)
    done = CliRunner().invoke(main, FIT, catch_exceptions=False)
    assert (done.exit_code, done.stdout) == (130, "")
    assert "a" in genmodel.load("m.json").formula.columns


def test_both_files_are_written_before_anything_is_printed(monkeypatch):
    def closed(*_, **__):
        raise BrokenPipeError

    monkeypatch.setattr("genmodel.cli.delivery.remark", closed)
    monkeypatch.setattr("click.echo", closed)
    monkeypatch.setattr(document, "page", lambda _: "<!doctype html>")
    CliRunner().invoke(main, ["compare", *FIT[1:4], "--formula", "0 - a", "--out", "m.json", "--report", "r.html"])
    assert Path("m.json").exists()
    assert Path("r.html").exists()


def test_a_closed_stderr_stops_nothing():
    read, write = os.pipe()
    os.close(read)
    code = "from genmodel.cli.streams import remark; remark('one'); remark('two'); print('done')"
    done = subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=write, text=True, check=True)
    os.close(write)
    assert done.stdout == "done\n"

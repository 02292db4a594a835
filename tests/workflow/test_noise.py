"""A table of noise gives a constant, which every command must take."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import genmodel
from genmodel.cli import main


@pytest.mark.parametrize("binary", [False, True])
def test_a_constant_is_reported_scored_and_checked(binary, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1600, 2)).round(2), columns=["a", "y"])
    (frame.assign(y=(frame.y > 0) * 1) if binary else frame).to_csv("t.csv", index=False)
    for command in (
        "fit t.csv --target y --effort 0.05 --n-jobs 1 --out m.json --report r.html --explain",
        "score m.json t.csv --out s.csv",
        "check m.json t.csv",
    ):
        done = CliRunner().invoke(main, command.split(), catch_exceptions=False)
        assert done.exit_code == 0, done.output
    assert not genmodel.load("m.json").formula.columns
    assert "</html>" in Path("r.html").read_text(encoding="utf-8")
    assert pd.read_csv("s.csv")["score"].nunique() == 1

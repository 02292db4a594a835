import io
import warnings

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from described_models import model_of

from genmodel import GenmodelWarning
from genmodel.cli import main

ROW = {"x": 5.0, "=z": 0.5, "day": np.datetime64("2024-02-01")}


@pytest.fixture(scope="module")
def model():
    frame = pd.DataFrame({"x": [*np.linspace(0, 10, 90), *[-999] * 10], "=z": np.linspace(0, 1, 100), "y": range(100)})
    clauses = "x: blank or -999 is 5, held to -40..50; day: days since 2024-01-01, blank is 0"
    return model_of(f"x + `=z` + day where {clauses}", frame.assign(day=pd.date_range("2024-01-01", periods=100)))


def scored(model, tmp_path, text, *options):
    model.save(tmp_path / "m.json")
    (tmp_path / "t.csv").write_text(text)
    done = CliRunner().invoke(main, ["score", str(tmp_path / "m.json"), str(tmp_path / "t.csv"), *options])
    return pd.read_csv(io.StringIO(done.stdout), keep_default_na=False), done.stderr


def test_score_names_the_columns_on_each_row(model, tmp_path):
    text = "x,=z,day\n10,0,2024-04-09\n10.5,0,2024-04-10\n-999,2,\n,1,2024-01-01\n-1,-1,2023-12-31\ninf,0,\n"
    rows, notes = scored(model, tmp_path, text)
    assert rows.outside_range.tolist() == ["", "x; day", "'=z", "", "x; =z; day", ""]
    assert "3 of 6 rows have a value outside" in notes


def test_the_column_comes_last_and_gives_way_to_one_of_the_file(model, tmp_path):
    rows, _ = scored(model, tmp_path, "x,=z,day,outside_range\n11,0,,mine\n", "--reasons=1")
    assert rows.iloc[0, [3, -1]].to_dict() == {"outside_range": "mine", "outside_range_2": "x"}
    assert list(rows.columns[4:-1]) == ["score", "reason_1", "effect_1"]


@pytest.mark.parametrize(
    "form", [dict, lambda row: pd.DataFrame([row] * 3), lambda row: pd.DataFrame([row]).astype(str)]
)
def test_only_values_far_outside_are_warned_of(model, form):
    with warnings.catch_warnings(action="error", category=GenmodelWarning):
        for x in (14, -4, -999, np.nan):
            model.predict(form(ROW | {"x": x}))
    with pytest.warns(GenmodelWarning, match=r"far outside.*'x' in \d rows? \(fitted on 0 to 10\)$") as caught:
        model.predict(form(ROW | {"x": 16}))
    assert caught[0].filename == __file__
    with pytest.warns(GenmodelWarning, match=r"'day' .*2024-01-01 to 2024-04-09"):
        model.score(form(ROW | {"day": np.datetime64("2025-01-01")}))

import sqlite3
import warnings
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import genmodel
from genmodel import Formula, GenmodelError, GenmodelWarning, Model
from genmodel.record.model import Calibration
from genmodel.table import conform
from genmodel.table.column import Column

ROW = {"income": 100, "loan amount": 1000.0, "home": "own", "opened": pd.Timestamp("2021-01-01")}


def test_every_form_of_a_row_scores_alike(model):
    frame = pd.DataFrame([ROW])
    forms = [
        ROW,
        [ROW],
        frame,
        frame.iloc[0],
        frame.astype(str),
        frame.convert_dtypes(),
        frame[frame.columns[::-1]].rename(columns=str.upper),
        conform(frame, model.columns),
        {name: [cell] for name, cell in ROW.items()},
        {**ROW, "loan amount": "1,000", "home": " OWN", "opened": "1 Jan 2021"},
    ]
    with warnings.catch_warnings(action="error"):
        assert [model.score(form).tolist() for form in forms] == [[-1.5 + 0.12 * 1000 / 100]] * len(forms)


@pytest.mark.parametrize("rows", [1, 50, 500])
@pytest.mark.filterwarnings("ignore:values far outside")
def test_columns_taken_as_given_score_as_those_that_are_read(model, rows):
    random = np.random.default_rng(rows)
    frame = pd.DataFrame(
        {
            "income": random.choice([np.nan, np.inf, 50, 900], rows).astype(np.float32),
            "loan amount": random.integers(3000, size=rows),
            "home": random.choice(["own", "Rent ", ""], rows),
            "opened": pd.Timestamp("2021-01-01") + pd.to_timedelta(random.random(rows) * 999, "D").round("s"),
        }
    )
    expected = model.formula(conform(frame, model.used))
    for form in (frame, frame.astype({"home": "category"}), {name: frame[name].to_numpy() for name in frame}):
        np.testing.assert_array_equal(model.score(form), expected)


def test_columns_are_found_by_name():
    model = Model.from_formula("a - b")
    assert model.score(pd.DataFrame({"b": [1], "a": [5]})) == [4]
    with pytest.raises(GenmodelError, match="no column 'a'"):
        model.score(pd.DataFrame({"b": [1]}))
    with pytest.raises(GenmodelError, match="no column 'a'"):
        Model.from_formula("a - A").score({"A": 1})
    with pytest.raises(GenmodelError, match="both named 'a'"):
        model.score(pd.DataFrame([[1, 2, 3]], columns=["a", "a", "b"]))
    assert Model.from_formula("x0 - x1").score(np.array([[5, 1]])) == [4]
    assert Model.from_formula("2").score(pd.DataFrame({"b": [1, 1]})).tolist() == [2, 2]


def test_every_kind_of_blank_has_one_score(tmp_path):
    model = Model.from_formula("x + 10 * missing(x) where x: blank is 2.5")
    (tmp_path / "t.csv").write_text("x,y\n,1\n")
    with closing(sqlite3.connect(":memory:")) as database:
        stored = pd.read_sql("select null as x union all select ''", database)
    scores = [
        *model.score({"x": np.nan}),
        *model.score({"x": None}),
        *model.score(stored),
        *model.score(tmp_path / "t.csv"),
    ]
    assert scores == [12.5] * 5


@pytest.mark.parametrize("dtype", [str, "category"])
def test_new_categories_are_counted(model, dtype):
    frame = pd.DataFrame({**ROW, "home": pd.Series(["own", "Z", "z ", None], dtype=dtype)})
    with pytest.warns(GenmodelWarning, match="column 'home' has a new category in 2 rows"):
        assert model.score(frame) == pytest.approx([-0.3] * 4)


def test_a_declared_blank_is_no_amount_in_a_column_of_numbers():
    model = Model(Formula.parse("x where x: blank is 5"), {"x": Column("number", blanks=("-999",))})
    assert [*model.score({"x": -999}), *model.score(pd.DataFrame({"x": [-999.0, 1]}))] == [5, 5, 1]


def test_blank_scores_are_counted():
    with pytest.warns(GenmodelWarning, match="2 of 3 scores are blank"):
        np.testing.assert_array_equal(Model.from_formula("sqrt(x)").score({"x": [4, -4, None]}), [2, np.nan, np.nan])


def test_calibration(model):
    assert model.pick(3).probability(ROW) == pytest.approx(1 / (1 + np.exp(2 - 0.125 * 10)))
    assert model.calibrate(np.array([-1e4, 0, 1e4])).tolist() == [0, 0.5, 1]
    amount = Model(Formula.parse("income"), model.columns, calibration=Calibration(1, 2))
    assert amount.predict(ROW) == [201]
    with pytest.raises(GenmodelError, match="no probability"):
        amount.probability(ROW)


def test_picking(model):
    assert model.pick("10").formula == model.front[0].formula
    assert model.pick(3).pick(1000) == model
    assert list(model.pick("baseline").used) == ["income", "loan amount"]
    with pytest.raises(GenmodelError, match="its sizes are 3, "):
        model.pick(2)
    with pytest.raises(GenmodelError, match="pick a size"):
        model.pick("best")


def test_awkward_names_are_fitted_printed_and_scored(tmp_path):
    names = ["N", "S", "E", "I", "lambda", "max", "rate %", "rate_%", "2nd loan", "select", 'it\'s "x"', "größe"]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, len(names))).round(2), columns=names)
    frame.assign(y=frame @ np.arange(1, len(names) + 1)).to_csv(path := tmp_path / "t.csv", index=False)
    genmodel.fit(path, target="y", effort=0.05, style="additive", n_jobs=1).model.save(tmp_path / "m.json")
    model = genmodel.load(tmp_path / "m.json")
    assert set(model.columns) == set(names)
    np.testing.assert_array_equal(Formula.parse(str(model))(frame), model.predict(path))

"""Each export, run in its engine, against the right values or against the evaluator."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from experiments.exports.agreement import awkward_rows, compare, random_formulas
from genmodel import Formula
from genmodel.formula.printing import level_text, name_text
from genmodel.model import Model
from genmodel.record.model import Calibration
from genmodel.table.column import Column

NAN = math.nan


def agree(found, expected, message=""):
    assert_allclose(found, expected, rtol=1e-9, atol=1e-9, err_msg=message)


def test_random_formulas_agree_on_awkward_rows(engine):
    formulas, frame = (
        random_formulas(78 if engine.name in ("sqlite", "postgres", "python", "sas") else 26),
        awkward_rows(50),
    )
    excused = 0
    for formula, scores in zip(formulas, engine.scores(formulas, frame)):
        wrong, fragile = compare(formula, frame, scores, engine.name)
        assert not len(wrong), f"{formula}\n{frame.iloc[wrong].assign(got=np.array(scores)[wrong])}"
        excused += fragile
    assert excused < 0.02 * len(formulas) * len(frame)


def test_known_values(engine):
    frame = pd.DataFrame(
        {
            **{name: [value] * 3 for name, value in {"a": 1, "b": 2, "c": 4, "big": 100000, "five": 5}.items()},
            "minus": -4.0,
            "zero": 0,
            "frac": [-2.7, 2.7, 0.25],
            "edge": [math.nextafter(0.1, 0), 0.1, math.nextafter(0.1, 1)],
            "x": [1.0, 10.0, 1000.0],
            "gap": [NAN, 0.0, 2.0],
            "typed": pd.Series([None, "", " 3 "], dtype=object),
            "kind": pd.Series(["A", "Z", None], dtype=object),
            "code": [1.0, 2.0, NAN],
            "flag": [True, False, True],
            "marked": [-999, 1, 2],
            "day": pd.Series(["2020-01-03", "", "2019-12-31 18:00:00"], dtype=object),
        }
    )
    cases = {
        "a - (b - c)": 3,
        "a / (b * c)": 0.125,
        "(five - -3) + (5 - -3)": 16,
        "big * big + 100000 * 100000": 2e10,
        "-b^2 + (-b)^2 * 10 - --a": 35,
        "int(frac) + int(-2.7)": [-4, 0, -2],
        "max(0, (frac > 0.5) - frac)": [2.7, 0, 0],
        "sqrt(minus)": NAN,
        "log(minus)": NAN,
        "ssqrt(minus) + slog(minus)": -2 - math.log(5),
        "a / zero + 1 / 0 + zero / zero + zero^zero": 4,
        "gap / zero": [NAN, 1, 1],
        "gap^0 / 3": [NAN, 1 / 3, 1 / 3],
        "max(gap, 1) + (gap < 1)": [NAN, 2, 2],
        "exp(exp(x))": [math.exp(math.e), NAN, NAN],
        "exp(-x) * exp(-x) * 0.001": [math.exp(-2) / 1000, math.exp(-20) / 1000, 0],
        "log1p(x * 1e-15) * 1e15": [1, 10, 1000],
        "typed + 10 * missing(typed) where typed: blank is 2.5": [12.5, 12.5, 3],
        "missing(gap) + 2 * missing(kind)": [1, 0, 2],
        '(kind = "a") + 2 * (kind = "B") where kind: blank is "b"': [1, 0, 2],
        'code = "1"': [1, 0, NAN],
        "day where day: days since 2020-01-01, blank is 7": [2, 7, -0.25],
        "log(gap) where score: blank is 9, held to 1..5": [5, 5, 1],
        "1 / (" + " + ".join(f"{i} * x" for i in range(1, 101)) + ")": [1 / 5050, 1 / 50500, 1 / 5050000],
        " + ".join(f"{i}e304 * x" for i in range(1, 9)): [36e304, 36e305, NAN],
        "frac * gap where score: at least 1": [NAN, 1, 1],
        "x + 10 * (x is 10) where x: blank or 10 or 98 is 2, at most 9": [1, 12, 9],
        "x" + " + 1" * 300: [301, 310, 1300],
        "1 + (" * 300 + "x" + ")" * 300: [301, 310, 1300],
        Formula.parse("a / (" * 30 + "x" + ")" * 30): [1, 10, 1000],
    }
    if engine.name != "libreoffice":  # which compares 15 digits
        cases["edge > 0.1"] = [0, 0, 1]
    models = [
        *cases,
        Model(Formula.parse('flag = "True"'), {"flag": Column("category", ("False", "True"))}),
        Model(Formula.parse("marked where marked: blank is 5"), {"marked": Column("number", blanks=("-999", "?"))}),
    ]
    for model, scores, expected in zip(models, engine.scores(models, frame), [*cases.values(), [1, 0, 1], [5, 1, 2]]):
        agree(scores, np.broadcast_to(expected, 3), str(model)[:200])


NAMES = [
    *(
        "N",
        "S",
        "E",
        "I",
        "lambda",
        "max",
        "rate %",
        "rate_%",
        "2nd loan",
        "select",
        'it\'s "x"',
        "größe",
        "Age",
        "age",
    ),
    *("a*/b", "x;y", "&macro", "=1+1", "back`tick", "a]b", "{0}", "${x}", "new\nline", "dir\\", "a.b", "gm_step", "t"),
    *("_N_", "NAN", "math", "row", "score", "long " * 20 + "1", "long " * 20 + "2"),
]
LEVELS = [
    *("it's", 'say "hi"', "*/", "a;b", "&x %y", "=1+1", "é", "É", "e", "ß", "ss", "İ", "i", "dir\\", "a\\'b", "{0}"),
    *("a b", "a  b", "new\nline", "tab\t", "tab", "??/", "a*", "%s", "${x}", "-- no", "😀", "😁", "sum(x)", "x" * 300),
]


def test_names_and_levels_stay_text_and_stay_distinct(engine):
    frame = pd.DataFrame({name: np.arange(len(LEVELS)) + 1.5**j for j, name in enumerate(NAMES)})
    frame["level"] = pd.Series([f" {level} " for level in LEVELS], dtype=object)
    texts = [
        " + ".join(f"{j + 1} * {name_text(name)}" for j, name in enumerate(NAMES)),
        " + ".join(f"{j + 1} * (level = {level_text(level)})" for j, level in enumerate(LEVELS)),
        f"level in ({', '.join(map(level_text, LEVELS[::2]))})",
    ]
    expected = [Formula.parse(texts[0])(frame), np.arange(len(LEVELS)) + 1, 1 - np.arange(len(LEVELS)) % 2]
    columns = {name: Column("number") for name in NAMES} | {"level": Column("category")}
    agree(engine.scores([Model(Formula.parse(text), columns) for text in texts], frame), expected)


@pytest.mark.parametrize(
    "engine", ["sqlite", "duckdb", "postgres", "mysql", "mariadb", "zetasql", "python"], indirect=True
)
def test_an_absent_column_is_an_error_that_names_it(engine):
    frame = pd.DataFrame({"b": [1], "amount": [5]})
    assert engine.scores(["amount - b"], frame) == [[4]]
    with pytest.raises(Exception, match="amount"):
        engine(["amount - b where amount: blank is 0"], frame[["b"]])


@pytest.mark.parametrize(
    "engine", ["sqlite", "duckdb", "postgres", "mysql", "mariadb", "zetasql", "python"], indirect=True
)
def test_a_time_with_a_zone_is_taken_in_utc(engine):
    frame = pd.DataFrame({"day": ["2020-01-02T06:00:00+06:00", "2020-01-02T12:00:00Z", "2020-01-02"]}, dtype=object)
    assert engine.scores(["day where day: days since 2020-01-01"], frame) == [[1, 1.5, 1]]


def test_probability_and_prediction(engine):
    frame = pd.DataFrame({"x": [-1e300, -2, 0, 3, 1e300, NAN]})
    typed = Model.from_formula("2 * x")
    models = [
        replace(typed, event="bad"),
        replace(typed, event="bad", calibration=Calibration(0.5, -1e10)),
        replace(typed, calibration=Calibration(7, 3)),
    ]
    for model, added in zip(models, engine(models, frame)):
        assert list(added) == ["score", "probability" if model.binary else "prediction"]
        agree(added.iloc[:, 1], model.calibrate(model.formula.evaluate(frame)))


def test_terms_are_new_columns(engine):
    formula = Formula.parse('3 + 2 * x / y - 4 * (kind = "yes") + sqrt(x) where x: blank is 1, held to -5..5')
    frame = awkward_rows(20)
    [added] = engine([formula], frame, terms=True)
    assert list(added) == ["term_1", "term_2", "term_3"]
    agree(added.to_numpy().T, [term.evaluate(frame) for term in formula.terms])


@pytest.mark.parametrize("engine", ["sas", "python", "c"], indirect=True)
def test_one_assignment_a_line_scores_the_same(engine):
    formula, frame = Formula.parse("int(x) * int(0.1407257 * y) / y - int(x)"), awkward_rows(30)
    agree(engine([formula], frame, steps=True)[0]["score"], formula.evaluate(frame))


def test_a_primitive_of_your_own(engine, own_primitives):
    formulas, frame = (
        [Formula.parse("softplus(x) + first(n, y)"), Formula.parse("2 * inverse(x) - 1")],
        awkward_rows(40),
    )
    frame = frame[~(frame["x"].abs() < 1e-100) | (frame["x"] == 0)].reset_index(drop=True)
    agree(engine.scores(formulas, frame), [formula.evaluate(frame) for formula in formulas])

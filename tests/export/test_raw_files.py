"""Load a training file as the engine itself would, run the export, and get the values of `score`."""

import ctypes
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import genmodel
from experiments.exports.agreement import differ
from experiments.exports.common import File, renamed
from experiments.exports.raw_files import FORMATTED, PLAIN, raw_file
from genmodel import Formula, Model, table
from genmodel.export import export
from genmodel.table.column import Column

NAN = np.nan
TEXT_TOO = ("sqlite", "duckdb", "postgres", "mysql", "mariadb", "zetasql", "spark")  # may hold every column as text


def saved(folder, kinds, seed):
    file, model = raw_file(folder / "raw.csv", kinds, 40, seed)
    model.save(folder / "model.json")
    return file, genmodel.load(folder / "model.json")


def wrong_terms(engine, model, file):
    """For a failure's message: the terms that differ, with a row of each."""
    frame, [found] = table.conform(file.path, model.columns), engine([model], file, terms=True)
    return {
        term.expression: (file.text()[term.columns[0]][row], values[row])
        for term, values in zip(model.formula.terms, found.to_numpy().T)
        for row in np.flatnonzero(differ(values, term.evaluate(frame)))[:1]
    }


def test_every_kind_of_column(engine, tmp_path):
    lost = ["agent"] if engine.name == "libreoffice" else []  # whose loader makes 7 of both 007 and 7
    file, model = saved(tmp_path, {name: kind for name, kind in PLAIN.items() if name not in lost}, seed=10)
    for loaded in [file, File(file.path)] if engine.name in TEXT_TOO else [file]:
        [scores] = engine.scores([model], loaded)
        assert not differ(np.array(scores), model.score(file.path)).any(), wrong_terms(engine, model, loaded)


@pytest.mark.parametrize("engine", [*TEXT_TOO[:-1], "python"], indirect=True)
def test_formatted_text_is_read_as_the_training_cells_were(engine, tmp_path):
    file, model = saved(tmp_path, FORMATTED, seed=11)
    assert {column.kind for column in model.columns.values()} == {"number", "date"}
    [scores] = engine.scores([model], file)
    assert not differ(np.array(scores), model.score(file.path)).any(), wrong_terms(engine, model, file)


def test_text_that_cannot_be_read_never_takes_the_fill(engine):
    if engine.name == "c":
        pytest.skip("its parameters are numbers")
    columns = {"x": Column("number"), "e": Column("number", notation="comma"), "d": Column("date")}
    columns["w"] = Column("number", notation="duration")
    clauses = "x: blank is 5; e: blank is 5; d: days since 2020-01-01, blank is 5; w: blank is 5"
    model = Model(Formula.parse(f"x + e + d + w where {clauses}"), columns)
    odd = [("x", "$1,200"), ("x", "tbd"), ("x", "1,5"), ("e", "1,234.5"), ("w", "soon"), ("w", "86400000000000")]
    odd += [("d", cell) for cell in ("31/01/2024", "01/02/24", "Jan 3", "2020-01-03 10:00:00 XM")]
    frame = pd.DataFrame([dict.fromkeys(columns, "NA") | dict([cell]) for cell in [("x", "1"), *odd]], dtype=object)
    if engine.name != "python":
        assert_allclose(engine.scores([model], frame)[0], [16] + [NAN] * len(odd))
        return
    exec(export(model, "python"), found := {})  # noqa: S102
    assert found["score"](frame.iloc[0]) == 16
    for _, row in frame.iloc[1:].iterrows():
        with pytest.raises(ValueError, match=r"could not convert|not a number of days|isoformat"):
            found["score"](row)


def test_a_model_without_notations_matches_what_a_loader_makes_of_its_levels(engine):
    """Such are the models of format 1. Levels that were apart there stay apart."""
    columns = {"f": Column("category", ("no", "yes")), "c": Column("category", ("7", "8")), "b": Column("number")}
    columns["two"] = Column("category", ("7", "7.0", "x"))
    model = Model(Formula.parse('(f = "yes") + 2 * (c = "7") + 4 * b + 8 * (two = "7")'), columns)
    frame = pd.DataFrame(
        {"f": [True, False, False], "c": [7.0, 8, 8], "b": [False, True, True], "two": ["7", "7.0", "x"]}
    )
    assert engine.scores([model], frame) == [[11, 4, 4]]


@pytest.mark.parametrize("name", ["log", "double", "isnan", "gm_fill", "NAN", "abs", "y1", "value", "lambda", "risk"])
def test_any_score_name_gives_a_function_that_works(name, require, tmp_path):
    require("c")
    model = replace(Model.from_formula("log(x) where x: blank is 1"), event="bad")
    source, python = (model.export(to, score_name=name) for to in ("c", "python"))
    command = ["cc", "-Wall", "-Werror", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "m.so", "-lm"]
    subprocess.run(command, input=source.encode(), check=True)
    function = getattr(ctypes.CDLL(tmp_path / "m.so"), renamed(source).get(f"{name} (added)", name))
    function.restype = ctypes.c_double
    assert function(ctypes.c_double(np.e)) == 1
    exec(python, found := {})  # noqa: S102
    assert found[renamed(python).get(f"{name} (added)", name)]({"x": np.e}) == 1
    assert found[f"{name}_probability"]({"x": 1}) == 0.5


def test_an_export_says_what_types_it_expects():
    columns = {"w": Column("number", notation="duration"), "d": Column("date", date_order="dmy")}
    query = Model(Formula.parse("w + missing(d)"), columns).export("sql")
    assert "durations (as numbers, in days): 'w'" in query
    assert "dates (as text, the year or the day first): 'd'" in query

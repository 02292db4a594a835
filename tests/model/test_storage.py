import copy
import json
import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import genmodel
from genmodel import GenmodelError, Model
from genmodel.formula import Clause
from genmodel.record import storage, summaries
from genmodel.table.column import Column


@pytest.mark.parametrize("number", range(1, storage.FORMAT + 1))
@pytest.mark.filterwarnings("ignore:values far outside")
def test_every_format_loads_and_scores_as_it_did(fixtures, number):
    model, rows = genmodel.load(fixtures / f"format-{number}.json"), fixtures / "format-1.csv"
    expected = pd.read_csv(rows)
    np.testing.assert_allclose(model.score(rows), expected["expected"], rtol=1e-14)
    np.testing.assert_allclose(model.pick(3).score(rows), expected["expected small"], rtol=1e-14)
    np.testing.assert_allclose(model.pick("baseline").score(rows), expected["expected baseline"], rtol=1e-14)


def test_a_model_shows_as_its_formula(model):
    assert repr(model) == f"<Model of status = bad, {model.formula.size} nodes>\n{model.formula}"


def test_saving_pickling_and_copying_keep_everything(model, tmp_path):
    model.save(tmp_path / "m.json")
    assert genmodel.load(tmp_path / "m.json") == pickle.loads(pickle.dumps(model)) == copy.deepcopy(model) == model


@settings(max_examples=50)
@given(st.text(min_size=1), st.text())
def test_any_name_and_level_survive(name, level):
    formula = genmodel.Formula(genmodel.formula.tree.member(name, [level]))
    model = Model(formula, {name: Column("category", (level,))}, target=name, event=level)
    assert Model(**vars(storage.loads(model.to_json().encode()))) == model


def test_a_failed_save_leaves_the_first(model, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    model.save(path := tmp_path / "m.json")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        model.pick(3).save(path)
    with pytest.raises(GenmodelError, match="'seed'"):
        replace(model, seed="one").save(path)
    assert genmodel.load(path) == model
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 3}, "format '3'.*upgrade"),
        ({"format": True}, "not a model"),
        ({"formula": 3}, "'formula'"),
        ({"formula": "__import__('os')"}, "unknown function"),
        ({"formula": "age"}, "'age', which the model does not describe"),
        ({"formula": "home + 1"}, "'home' as a number, but it is a category"),
        ({"formula": "opened"}, "'opened' as a number, but it is a date"),
        ({"calibration": {"intercept": float("nan"), "slope": 1}}, "'calibration.intercept'"),
        ({"calibration": {"intercept": 0, "slope": 10**400}}, "'calibration.slope'"),
        ({"columns": {"income": {"kind": "money"}}}, "'columns.income.kind'"),
        ({"front": [{}]}, "'front.0.formula'"),
        ({"baseline": {}}, "'baseline.formula'"),
        ({"training": {"columns": {"income": []}}}, "'training.columns.income'"),
        ({"training": {"scores": {"a": {"blank": 0, "typical": 1, "rows": 9}}}}, "'training.scores.a.edges'"),
        ({"front": [None] * (storage.MAX_FRONT + 1)}, "the limit is 1,000"),
        ({"formula": " " * storage.MAX_TEXT}, "the limit is 2,000,000"),
        ({"target": " " * storage.MAX_BYTES}, "limit of 20,000,000 bytes"),
    ],
)
def test_a_damaged_model_is_refused(model, changes, message):
    with pytest.raises(GenmodelError, match=message):
        storage.loads(json.dumps(json.loads(model.to_json()) | changes))


@pytest.mark.parametrize(
    "content", [b"", b"a,b\n1,2\n", b'{"format": 1', b"[" * 100_000, b"[]", pickle.dumps(1)], ids=len
)
def test_other_files_are_refused(tmp_path, content):
    (path := tmp_path / "m.json").write_bytes(content)
    with pytest.raises(GenmodelError, match=r"m\.json: .*not a model"):
        genmodel.load(path)


def test_nesting_has_a_limit():
    deep = storage.loads(Model.from_formula("(" * 300 + "x" + " + 1)" * 300).to_json())
    assert deep.formula({"x": 0}) == [300]
    with pytest.raises(GenmodelError, match="the limit is"):
        Model.from_formula("(" * 100_000 + "x" + " + 1)" * 100_000)


def test_the_key_of_summaries_never_changes():
    """Saved models hold keys, so this value must stay, whatever becomes of printing or of the fields of a clause."""
    text = """2 * (a / d: at least 0) + (a is -9) + missing(a) + (k in ("x", "y"))
        where a: blank or -9 is 0, held to 0..1; d: days since 2020-01-01; k: blank is "x\""""
    formula = genmodel.Formula.parse(text)
    assert summaries.key(formula) == "72df179e7808"
    whole_numbers = formula.clauses | {genmodel.formula.tree.column("a"): Clause(None, 0, (0, 1), (-9,))}
    assert summaries.key(genmodel.Formula(formula.tree, whole_numbers)) == "72df179e7808"
    assert summaries.key(genmodel.Formula.parse(text.replace("0..1", "0..2"))) != "72df179e7808"


def test_a_new_process_scores_without_the_heavy_libraries(fixtures):
    code = """if True:
        import sys, genmodel
        print(genmodel.load(sys.argv[1]).score(sys.argv[2])[0])
        print(*{"deap", "genmodel.evolve", "sklearn", "scipy", "sympy", "matplotlib"} & set(sys.modules))"""
    paths = [fixtures / "format-1.json", fixtures / "format-1.csv"]
    done = subprocess.run([sys.executable, "-c", code, *paths], capture_output=True, text=True, check=True)
    assert list(map(float, done.stdout.split())) == [pytest.approx(-0.3)]


@pytest.mark.parametrize("number", range(1, storage.FORMAT + 1))
def test_a_stored_model_still_finds_its_training_summaries(fixtures, number):
    model = genmodel.load(fixtures / f"format-{number}.json")
    formulas = [model.formula, *(version.formula for version in model.front), model.baseline.formula]
    assert {summaries.key(formula) for formula in formulas} <= model.training["scores"].keys()

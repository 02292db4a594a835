import json
import pickle

import numpy as np
import pytest
import sympy

from genmodel import Formula, GenmodelError, Model, Primitive, register
from genmodel.formula import PRIMITIVES, custom
from genmodel.formula.primitives import BUILT_IN
from genmodel.record import storage

SOFTPLUS = Primitive("softplus", 1, lambda a: np.logaddexp(0, a), spellings={"formula": "log1p(exp(a))"})
GAP = Primitive("gap", 2, lambda a, b: np.logaddexp(0, a - b), spellings={"formula": "softplus(a - b)"})
TWICE = Primitive("twice", 1, lambda a: 2 * a)
ROWS = {"x": [0.0, 3.0, None], "y": [1.0, -2.0, 1.0]}


def forget():
    """Leave the table as a new process has it."""
    for name in PRIMITIVES.keys() - BUILT_IN:
        del PRIMITIVES[name]


@pytest.fixture(autouse=True)
def registered():
    before = dict(PRIMITIVES)
    for primitive in SOFTPLUS, GAP, TWICE:
        register(primitive)
    yield
    forget()
    PRIMITIVES.update(before)


@pytest.mark.parametrize(("write", "read"), [(Model.to_json, storage.loads), (pickle.dumps, pickle.loads)])
def test_a_definition_travels_as_data_and_stays_out_of_the_table(write, read):
    model = Model.from_formula("2 * gap(x, y) + softplus(1)")
    written, scores, sql = write(model), model.formula.evaluate(ROWS), model.export("sql")
    assert read(written).formula == model.formula
    forget()
    loaded = Model(**vars(read(written)))
    np.testing.assert_allclose(loaded.formula.evaluate(ROWS), scores)
    assert PRIMITIVES.keys() == BUILT_IN
    assert (str(loaded), loaded.export("sql")) == (str(model), sql)
    assert r"\text{gap}" in loaded.export("latex")
    assert loaded.formula.to_sympy(bare=True).has(sympy.exp)
    assert storage.loads(loaded.to_json()).formula == pickle.loads(pickle.dumps(loaded.formula)) == loaded.formula


def test_a_model_keeps_its_own_meaning_of_a_name_that_is_taken():
    saved = Model.from_formula("softplus(x)").to_json()
    register(Primitive("softplus", 1, lambda a: -a, spellings={"formula": "-a"}))
    assert storage.loads(saved).formula({"x": 0}) == pytest.approx([np.log(2)])
    assert Formula.parse("softplus(x)")({"x": 3}) == [-3]


def test_a_primitive_without_a_formula_must_be_registered_or_carried():
    model = Model.from_formula("twice(x)")
    saved, pickled = model.to_json(), pickle.dumps((custom.Carried(["+", "twice"]), model))
    forget()
    with pytest.raises(GenmodelError, match=r"unknown function twice.*register"):
        storage.loads(saved)
    assert pickle.loads(pickled)[1].score({"x": 4}) == storage.loads(saved).formula({"x": 4}) == [8]


@pytest.mark.parametrize(
    ("name", "formula", "message"),
    [
        ("softplus", "softplus(a)", "built-in primitives"),
        ("softplus", "b + a", "only its arguments"),
        ("softplus", "missing(a)", "only its arguments"),
        ("softplus", "a" + " + a" * custom.MAX_NODES, "at most"),
        ("softplus", "print(a)", "definition of 'softplus': unknown function"),
        ("log", "a", "cannot be named"),
    ],
    ids=range(6),
)
def test_a_bad_definition_is_refused(name, formula, message):
    document = json.loads(Model.from_formula("softplus(x)").to_json())
    with pytest.raises(GenmodelError, match=message):
        storage.loads(json.dumps(document | {"primitives": {name: {"arity": 1, "formula": formula}}}))


def test_a_primitive_that_no_export_can_spell_is_named():
    register(Primitive("wrapped", 1, lambda a: 2 * a, spellings={"formula": "twice(a)"}))
    register(Primitive("in_sql", 1, np.log10, spellings={"sql": "LOG10({0})"}))
    assert custom.export_note(["+", "gap", "in_sql"]) is None
    assert "spell twice, wrapped," in custom.export_note(["+", "twice", "gap", "wrapped"])

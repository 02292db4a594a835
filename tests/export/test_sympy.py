import numpy as np
import pandas as pd
import sympy

from experiments.exports.agreement import compare, random_formulas
from genmodel import Formula
from genmodel.export import export
from genmodel.formula.symbolic import NAMES, Text
from genmodel.formula.tree import steps

a, b = sympy.symbols("a b", real=True)


def evaluate(expression, frame):
    symbols = list(expression.free_symbols)
    function = sympy.lambdify(symbols, expression, "numpy", dummify=True)
    with np.errstate(all="ignore"):
        return np.broadcast_to(function(*(frame[symbol.name].to_numpy() for symbol in symbols)), len(frame))


def test_random_formulas_agree_wherever_every_step_is_defined():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice([0, 0.1, 0.5, -0.3, 1, 2, -2.7], 30) for name in ("x", "y", "n")})
    frame["kind"] = pd.Series(rng.choice(["YES", "no", "new"], 30), dtype=object)
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 3, 30), "D")
    checked = 0
    for formula in random_formulas(52):
        parts = [part for part in steps(formula.tree) if part.args]
        unfilled = {node: clause for node, clause in formula.clauses.items() if not node.args}
        rows = frame[(np.abs(Formula(formula.tree, unfilled).values(frame, parts)) < 1e100).all(axis=0)]
        if len(rows):
            for expression in formula.to_sympy(), sympy.sympify(export(formula, "sympy"), locals=dict(NAMES)):
                assert not len(compare(formula, rows, evaluate(expression, rows), "sympy")[0]), formula
            checked += len(rows)
    assert checked > 800


def test_fills_caps_and_guards_are_in_unless_bare():
    formula = Formula.parse('a / b + missing(a) + (k = "u") where a: blank is 3, held to 0..5; k: blank is "u"')
    frame = pd.DataFrame({"a": [np.nan, 9, 1], "b": [2, 2, 0], "k": pd.Series([None, " U", "v"], dtype=object)})
    assert evaluate(formula.to_sympy(), frame).tolist() == [3.5, 3.5, 1]
    assert formula.to_sympy().subs({a: 9, b: 2, sympy.Symbol("k", real=True): Text("U")}) == sympy.Rational(7, 2)
    assert Formula.parse("a / b where a: blank is 3, held to 0..5").to_sympy(bare=True) == a / b


def test_codes_and_open_ranges():
    formula = Formula.parse("a + 10 * (a is 98) where a: blank or 96 or 98 is 1, at most 13; score: at least 0")
    frame = pd.DataFrame({"a": [np.nan, 96, 98, 50, -5]})
    for expression in formula.to_sympy(), sympy.sympify(export(formula, "sympy"), locals=dict(NAMES)):
        assert evaluate(expression, frame).tolist() == [1, 1, 11, 13, 0]
        assert [float(expression.subs(a, value)) for value in (96, 98, 2)] == [1, 11, 2]


def test_names_that_sympy_has_uses_for_are_plain_symbols():
    names = ["N", "S", "E", "I", "gamma", "lambda", "rate %", "it's"]
    formula = Formula.parse(" + ".join(f"`{name}`" for name in names))
    expected = sum(sympy.Symbol(name, real=True) for name in names)
    assert formula.to_sympy() == sympy.sympify(export(formula, "sympy")) == expected


def test_a_clause_inside_a_sum_and_a_tower_of_powers():
    assert Formula.parse("a + b - 1 + a where a + b: held to 0..2").to_sympy().subs({a: 5, b: 1}) == 6
    assert Formula.parse("9^9^9 * a").to_sympy().free_symbols == {a}

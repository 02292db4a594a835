"""Text that people type or edit: `atan`, `erf` and `log10`, and clauses that are left over."""

import math

import numpy as np
import pandas as pd
import pytest

import genmodel
from genmodel import Formula
from genmodel.formula import custom
from genmodel.formula.primitives import UNRESERVED

X = np.concatenate([np.linspace(-7, 7, 57), [1e-9, -1e300, np.nan]])


@pytest.mark.parametrize("name", UNRESERVED)
def test_each_function_scores_as_pythons_and_needs_no_definition(name):
    formula, frame = Formula.parse(f"{name}(x)"), pd.DataFrame({"x": X})
    expected = [getattr(math, name)(x) if x > 0 or name != "log10" else math.nan for x in X]
    np.testing.assert_allclose(formula.evaluate(frame), expected, rtol=1e-14)
    symbolic = formula.to_sympy(bare=True)
    assert float(symbolic.subs(*symbolic.free_symbols, 2)) == pytest.approx(getattr(math, name)(2))
    assert not custom.definitions(formula.tree)


def test_a_column_may_have_such_a_name_and_prints_as_it_always_did():
    formula = Formula.parse("2 * erf + erf(log10)")
    assert str(formula) == "2 * erf + erf(log10)" and formula.columns == ("erf", "log10")


def test_a_users_own_function_of_that_name_wins():
    saved = Formula.parse("erf(x)", {"erf": custom.Definition(1, "3 * a")})
    assert saved({"x": 2}) == 6
    genmodel.register(genmodel.Primitive("atan", 2, np.arctan2))
    assert Formula.parse("atan(y, x)")({"y": 1, "x": -1}) == pytest.approx(0.75 * math.pi)


def test_a_clause_on_a_deleted_term_is_dropped():
    edited = Formula.parse("2 * a where a: blank is 1; b: blank is 2; a / b: held to 0..1")
    assert edited == Formula.parse("2 * a where a: blank is 1")

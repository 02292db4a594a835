"""A tree's derivatives in its parameters, against differences."""

import numpy as np
import pandas as pd
import pytest

from genmodel import Formula
from genmodel.formula import parsing
from genmodel.formula.parametric import Parametric
from genmodel.formula.tree import column, parameter, substituted

FRAME = pd.DataFrame({"x": np.random.default_rng(0).uniform(0.1, 2, 30)})
THETA = np.array([0.7, 1.3])


def curve_of(text):
    tree, clauses = parsing.parse(text)
    leaves = {column("a"): parameter(0), column("b"): parameter(1)}
    return Parametric(substituted(tree, leaves), {substituted(s, leaves): c for s, c in clauses.items()}, FRAME)


@pytest.mark.parametrize(
    "text",
    [
        "a * x / (b + x) + a^2",
        "x^a * exp(-b * x) - sin(a * x) * sin(a * x)",
        "atan(a * x) + erf(x - b) * log10(a + x)",
        "max(x - a, 0) * b + abs(x - b)",
        "b * (a * x: held to 0.3..1) + (log(x - a): blank is 0)",
    ],
)
def test_values_equal_the_formulas_and_derivatives_equal_differences(text):
    def slow(theta):
        return Formula.parse(text)(FRAME.assign(a=theta[0], b=theta[1]))

    curve = curve_of(text)
    with np.errstate(all="ignore"):
        batch = curve(np.column_stack([2 * THETA, THETA])[:, :, None])
        np.testing.assert_allclose([batch[1], curve(THETA)], [slow(THETA)] * 2, rtol=1e-14)
        differences = [(slow(THETA + step) - slow(THETA - step)) / 2e-7 for step in 1e-7 * np.eye(2)]
        np.testing.assert_allclose(curve.jacobian(2), differences, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    ("text", "linear", "thresholds"),
    [("a + b * log(x)", True, []), ("a * b * x", False, []), ("a / (b + x)", False, []), ("a * (x > b)", False, [1])],
)
def test_it_knows_linear_parameters_and_thresholds(text, linear, thresholds):
    curve = curve_of(text)
    assert (curve.is_linear_in([0, 1]), curve.is_linear_in([0]), curve.thresholds()) == (linear, True, thresholds)

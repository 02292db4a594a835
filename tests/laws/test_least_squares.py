"""The solver on a sum of terms, against `curve_fit` on the same curve."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

from genmodel import Formula
from genmodel.evolve.fit.constants import SumModel
from genmodel.evolve.fit.least_squares import covariance, minimize
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.sample import Sample
from genmodel.table.rows import Rows

X = np.linspace(0.1, 5, 40)


def saturation(x, level, top, half):
    return level + top * x / (x + half)


def model_of(target, term):
    sample = Sample(Data(Rows(pd.DataFrame({"x": X}), target, False), 0), len(X), np.float64)
    return SumModel(sample, [Formula.parse(term).tree])


def test_estimates_and_their_covariance_equal_scipys():
    target = saturation(X, 3, 200, 0.4) + np.random.default_rng(0).normal(0, 2, len(X))
    expected, spread = curve_fit(saturation, X, target, [3, 200, 0.4], xtol=1e-14, ftol=1e-14)
    model = model_of(target, "x / (x + 1.5)")
    theta = minimize(model, model.parameters(np.array([0.0, 100.0])), 100)
    assert theta == pytest.approx(expected, rel=1e-5)
    residual = model.residual(theta)
    np.testing.assert_allclose(covariance(model.jacobian(), residual @ residual / (len(X) - 3)), spread, rtol=1e-3)


def test_an_undefined_start_is_left_as_it_is():
    model = model_of(saturation(X, 3, 200, 0.4), "log(x - 1.5)")
    start = model.parameters(np.array([0.0, 100.0]))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(minimize(model, start, 100), start)


def test_it_stops_soon_after_the_goal_is_reached():
    model = model_of(saturation(X, 3, 200, 0.4), "x / (x + 1.5)")
    start = model.parameters(np.array([0.0, 100.0]))
    early, late = (np.sum(model.residual(minimize(model, start, 100, goal=goal)) ** 2) for goal in (100, 0))
    assert late < 1e-20 and 1e-6 < early < 100

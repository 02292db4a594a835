"""The Levenberg-Marquardt solver, against SciPy's."""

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
    theta, residual, converged = minimize(model, model.parameters(np.array([0.0, 100.0])), 100)
    assert converged and theta == pytest.approx(expected, rel=1e-5)
    np.testing.assert_array_equal(model.residual(theta), residual)
    np.testing.assert_allclose(covariance(model.jacobian(), residual @ residual / (len(X) - 3)), spread, rtol=1e-3)


@pytest.mark.parametrize(("term", "steps"), [("x / (x + 1.5)", 1), ("log(x - 1.5)", 100)])
def test_too_few_steps_or_an_undefined_start_do_not_converge(term, steps):
    model = model_of(saturation(X, 3, 200, 0.4), term)
    with np.errstate(all="ignore"):
        assert not minimize(model, model.parameters(np.array([0.0, 100.0])), steps).converged

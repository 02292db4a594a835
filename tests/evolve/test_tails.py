"""Amounts with wild tails."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares

from genmodel.evolve import Options, search
from genmodel.evolve.fit import tails
from genmodel.evolve.fit.likelihood import Likelihood, Poisson
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.sample import Sample
from genmodel.formula.tree import column
from genmodel.table.rows import Rows

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(1500, 3)), columns=list("abc"))
SKEWED = np.exp(0.5 * FRAME.a + RNG.normal(0, 1.8, 1500)).to_numpy()
WILD, TAME = RNG.standard_t(1.2, 1500), RNG.normal(size=1500)


def robust(kind, target):
    return kind(Sample(Data(Rows(FRAME, target, False), 0), len(target), np.float64), robust=True)


def evolve(target):
    return search(Rows(FRAME, np.asarray(target), False), Options(effort=0.3, style="free")).formula


@given(st.integers(0, 1000), st.floats(1e-100, 1e100), st.integers(50, 400))
def test_the_limit_is_the_widest_at_which_no_row_stands_out(seed, unit, rows):
    target = np.append(np.random.default_rng(seed).standard_t(2, rows), 1e4)
    gaps = np.abs(target - np.median(target))
    sharers = min(1.4 * np.sqrt(rows + 1), 0.3 * np.count_nonzero(gaps))
    widest = max(gap for gap in gaps if np.sum(np.minimum(gaps, gap) ** 2) >= sharers * gap**2)
    low, high = tails.bounds(unit * target)
    assert (high - low) / 2 == pytest.approx(unit * widest)


@pytest.mark.parametrize("target", [RNG.normal(size=2000), RNG.gamma(2, size=2000), np.arange(2000) < 20, np.ones(9)])
def test_tame_tails_have_no_limit(target):
    assert tails.bounds(target.astype(float)) is None


def test_weights_equal_scipys_under_hubers_loss():
    likelihood = robust(Likelihood, (FRAME.a - 2 * FRAME.b + WILD).to_numpy())
    fit = Fit(likelihood, [column("a"), column("b")])
    peer = least_squares(
        lambda beta: beta @ fit.basis - likelihood.y, [0, 0, 0], loss="huber", f_scale=likelihood.limit
    )
    np.testing.assert_allclose(fit.beta, peer.x, atol=2e-3)
    assert fit.training_loss == pytest.approx(peer.cost, rel=1e-5)


@pytest.mark.parametrize("kind", [Likelihood, Poisson])
def test_the_residual_is_the_slope_of_the_loss(kind):
    likelihood, eta = robust(kind, SKEWED), FRAME.b.to_numpy()
    slope = (likelihood.losses(eta + 1e-6) - likelihood.losses(eta - 1e-6)) / 2e-6
    assert slope.min() == pytest.approx(-likelihood.limit)
    np.testing.assert_allclose(likelihood.moments(eta)[0], -slope, atol=1e-5)


@pytest.mark.parametrize("exponential", [False, True])
def test_a_sure_trend_in_the_tails_is_put_back(exponential):
    eta = np.linspace(-1, 1, 5000)
    mean = np.exp if exponential else np.positive
    restored = tails.restored(eta, mean(0.3 + 1.2 * eta) - mean(eta), None, exponential)
    assert restored == pytest.approx((0.3, 1.2), abs=0.01)


@pytest.mark.parametrize("sign", [1, -1])
def test_predictions_keep_the_mean_of_a_wild_target(sign):
    formula = evolve(sign * SKEWED)
    assert "a" in formula.columns
    assert formula(FRAME).mean() == pytest.approx(sign * SKEWED.mean(), rel=0.03)


def test_tails_that_the_columns_explain_are_fitted_in_full():
    truth = FRAME.a + 300 * (FRAME.b > 2.2)
    formula = search(Rows(FRAME, np.asarray(truth + TAME), False), Options(effort=0.3)).formula
    np.testing.assert_allclose(formula(FRAME), truth, atol=1)

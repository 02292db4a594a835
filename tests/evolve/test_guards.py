"""What a finished formula does between and beyond its training rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from genmodel import Formula
from genmodel.baselines import linear
from genmodel.baselines.boosted import Boosted
from genmodel.evolve import Options, search
from genmodel.evolve.finish.poles import is_regular
from genmodel.evolve.finish.rounding import finished
from genmodel.evolve.fit.likelihood import Likelihood
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.space.admissible import Admissibility
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula.tree import column
from genmodel.table.rows import Rows

RNG = np.random.default_rng(10)
FRAME = pd.DataFrame(RNG.uniform(1, 5, (600, 2)), columns=["a", "b"])
FRAME["day"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.arange(600), "D")
A, B, NOISE = FRAME.a.to_numpy(), FRAME.b.to_numpy(), RNG.normal(size=600)


def fitted(target, *terms, frame=FRAME):
    data = Data(Rows(frame, target, False), 0)
    fit = Fit(Likelihood(Sample(data, 600, np.float64)), [Formula.parse(term).tree for term in terms])
    with np.errstate(all="ignore"):
        formula = finished(fit, Grammar(data, Options()))
    assert Formula.parse(str(formula)) == formula
    return formula


def at(formula, a=3, b=3, day=0):
    return formula(pd.DataFrame({"a": [a], "b": [b], "day": [FRAME.day[0] + pd.Timedelta(days=day)]}))[0]


def test_a_measured_curve_carries_on_but_not_without_bound():
    formula = fitted(A * B**2 + 0.05 * NOISE, "a * b^2")
    assert (at(formula, b=12), at(formula, a=0.2)) == pytest.approx((432, 1.8), rel=0.02)
    assert at(formula, b=1e9) < 11 * 125 and at(formula, a=-1e9) > -1


def test_an_effect_in_noisy_rows_keeps_its_caps():
    formula = fitted(A + B + NOISE, "a", "b")
    assert at(formula, a=1e9) == at(formula, a=5) > at(formula, a=4)


def test_a_clear_effect_carries_on_from_an_even_column_but_not_from_a_tail():
    assert at(fitted(A + 0.22 * NOISE, "a"), a=8) == pytest.approx(8, abs=0.2)
    bell = np.random.default_rng(11).normal(size=600)
    assert at(fitted(bell + 0.22 * NOISE, "a", frame=FRAME.assign(a=bell)), a=8) == pytest.approx(bell.max(), abs=0.2)


def test_an_effect_that_levels_off_keeps_its_cap_on_that_side():
    formula = fitted(np.minimum(A, 4) + 0.01 * NOISE, "a")
    assert at(formula, a=9) == at(formula, a=5) and at(formula, a=0) < at(formula, a=1) - 0.5


def test_wider_caps_stop_short_of_a_pole():
    formula = fitted(1 / (6 - A) + 0.001 * NOISE, "1 / (6 - a)")
    assert all(0 < at(formula, a=a) < 10 for a in (5.5, 6, 6.001, 100))


def test_a_noisy_trend_in_dates_carries_on():
    assert at(fitted(0.004 * np.arange(600) + NOISE, "day"), day=1200) == pytest.approx(4.8, abs=0.6)


@pytest.mark.parametrize(
    "fit",
    [
        lambda rows: search(rows, Options(effort=0.1, style="free")).formula,
        lambda rows: search(rows, Options(effort=0.1, style="plain")).formula,
        lambda rows: linear.regress(rows).formula,
        lambda rows: Boosted(rows, list(rows.frame), 0).score,
    ],
)
def test_a_declared_trend_is_one_straight_line_with_no_cap(fit):
    rows = Rows(FRAME, np.sqrt(np.arange(600)) * A / 3 - 20 + NOISE, False)
    score = fit(replace(rows, trend="day"))
    rises = np.diff([[at(score, a=a, day=day) for day in (0, 20_000, 40_000)] for a in (1, 5)])
    assert rises == pytest.approx(np.full((2, 2), 660), rel=0.15) and np.ptp(rises) < 1e-6


def test_only_an_amount_that_piles_up_at_zero_gets_a_floor():
    assert at(fitted(np.maximum(A + B - 5 + NOISE, 0), "a", "b"), a=1, b=1) == 0
    summer = fitted(5 * (A - B) + 22 + 0.1 * NOISE, "a", "b")
    assert at(summer, a=1, b=8) == pytest.approx(-13, abs=0.2)


CURVE = Data(Rows(pd.DataFrame({"x": np.linspace(-3, 2, 37)}), np.arange(37.0), False), 0)
SPIKES = ["1 / (x - 0.3)", "log(abs(x - 0.3))", "abs(x - 0.3)^0.1", "1 / ((x - 0.27)^2 + 0.0001)"]


@pytest.mark.parametrize("text", [*SPIKES, "x / x + x", "1 / sqrt(abs((x + 1.94) * x))"])
def test_poles_and_spikes_between_the_rows_are_found(text):
    assert not is_regular(Formula.parse(text), CURVE)


@pytest.mark.parametrize(
    "text", ["x / (x + 4)", "1 / (x^2 + 0.1)", "sqrt(abs(x))", "log(x + 3.1)", "x / (1 + x + x^2)"]
)
def test_smooth_curves_are_regular(text):
    assert is_regular(Formula.parse(text), CURVE)


def test_the_free_search_takes_no_spike():
    admissible = Admissibility(Sample(CURVE, 37))
    with np.errstate(all="ignore"):
        assert not any(admissible.allows(Formula.parse(text).tree) for text in SPIKES)
        assert admissible.allows(Formula.parse("1 / (x^2 + 0.1)").tree) and admissible.allows(column("x"))

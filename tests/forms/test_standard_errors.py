"""Standard errors and intervals, against statsmodels and against simulation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special

from experiments.forms import coverage
from genmodel import Formula, uncertainty
from genmodel.evolve import Options
from genmodel.forms import Form, fit
from genmodel.table.rows import Rows
from genmodel.uncertainty import fitted

RNG = np.random.default_rng(10)
COUNT = 300
FRAME = pd.DataFrame({"x": RNG.normal(size=COUNT), "z": RNG.uniform(0, 2, COUNT)})
DESIGN, ETA = sm.add_constant(FRAME), (0.3 + 0.8 * FRAME["x"] - 0.5 * FRAME["z"]).to_numpy()
AMOUNT, EVENT = (
    ETA + RNG.normal(size=COUNT) * (1 + FRAME["z"].to_numpy()),
    1.0 * (RNG.random(COUNT) < special.expit(ETA)),
)
COUNTS, SIZES = 1.0 * RNG.poisson(np.exp(ETA)), RNG.gamma(3, np.exp(ETA))
WEIGHTS, GROUPS, PEOPLE = RNG.uniform(0.2, 1.8, COUNT), RNG.integers(0, 25, COUNT), RNG.integers(1, 5, COUNT)
CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": GROUPS}, "use_t": True}
BINOMIAL, GAMMA = sm.families.Binomial(), sm.families.Gamma(sm.families.links.Log())

CASES = {
    "linear": (Rows(FRAME, AMOUNT, False), lambda: sm.OLS(AMOUNT, DESIGN).fit()),
    "weighted": (
        Rows(FRAME, AMOUNT, False, WEIGHTS),
        lambda: sm.WLS(AMOUNT, DESIGN, WEIGHTS).fit(cov_type="HC1", use_t=True),
    ),
    "grouped": (Rows(FRAME, AMOUNT, False, WEIGHTS, GROUPS), lambda: sm.WLS(AMOUNT, DESIGN, WEIGHTS).fit(**CLUSTERED)),
    "counted": (
        Rows(FRAME, AMOUNT, False, 1.0 * PEOPLE, weight_kind="count"),
        lambda: sm.OLS(AMOUNT.repeat(PEOPLE), DESIGN.to_numpy().repeat(PEOPLE, axis=0)).fit(),
    ),
    "logistic": (Rows(FRAME, EVENT, True), lambda: sm.Logit(EVENT, DESIGN).fit(disp=0)),
    "logistic, weighted": (
        Rows(FRAME, EVENT, True, WEIGHTS),
        lambda: sm.GLM(EVENT, DESIGN, BINOMIAL, var_weights=WEIGHTS).fit(cov_type="HC1"),
    ),
    "logistic, grouped": (
        Rows(FRAME, EVENT, True, None, GROUPS),
        lambda: sm.GLM(EVENT, DESIGN, BINOMIAL).fit(**CLUSTERED),
    ),
    "poisson, offset": (
        Rows(FRAME.assign(o=WEIGHTS / 10), COUNTS, False, family="poisson", offset="o"),
        lambda: sm.GLM(COUNTS, DESIGN, sm.families.Poisson(), offset=WEIGHTS / 10).fit(),
    ),
    "gamma": (
        Rows(FRAME, SIZES, False, family="gamma"),
        lambda: sm.GLM(SIZES, DESIGN, GAMMA).fit(use_t=True, tol=1e-13),
    ),
}


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("case", CASES)
def test_weights_errors_and_intervals_equal_statsmodels(case):
    rows, reference = CASES[case]
    expected, text = reference(), "exp(a + b * x + c * z)" if rows.family else "a + b * x + c * z"
    table = np.column_stack([expected.params, expected.bse, expected.conf_int()])
    result = fit(Form(text, ["a", "b", "c"]), rows)
    for found in (result.constants, uncertainty.constants(result.formula, rows, discovered=False)):
        np.testing.assert_allclose(found[["value", "standard_error"]], table[:, :2], rtol=1e-5, atol=1e-6)
        widths = (found["high"] - found["low"]) / (table[:, 3] - table[:, 2])
        assert widths.between(1 - 1e-5, 1.1 if "obust" in found.attrs["method"] else 1 + 1e-5).all()


def test_a_forms_intervals_cover_as_often_as_they_say():
    assert 0.9 <= coverage.of_form("saturation", 150, seed=10).min() <= 0.99


def test_a_discovered_term_is_widened_toward_zero_the_more_the_weaker_it_is():
    rows = Rows(FRAME, 3 * FRAME["x"].to_numpy() + 0.2 * FRAME["z"].to_numpy() + RNG.normal(size=COUNT), False)
    formula = fit(Form("a + b * x + c * z", ["a", "b", "c"]), rows).formula
    plain, wide = (uncertainty.constants(formula, rows, discovered) for discovered in (False, True))
    ratios = (wide["value"] - wide["low"]) / (plain["value"] - plain["low"])
    assert 1 <= ratios["x"] < 1.15 and ratios["z"] > 1.3
    assert (wide["standard_error"] >= plain["standard_error"] * (1 - 1e-9)).all()


def test_each_fitted_number_is_listed_on_its_line_but_not_those_of_a_shape():
    formula = Formula.parse("1 + 2 * max(x - 0.5, 0) + 3 * (z > 1.2) + 0.5 * (3 * z)^2 where x: held to -2..2")
    table = uncertainty.constants(formula, Rows(FRAME, formula(FRAME) + 0.3 * RNG.normal(size=COUNT), False))
    assert table["line"].to_dict() == {
        "intercept": "",
        "max(x - 0.5, 0)": "x",
        "0.5 in max(x - 0.5, 0)": "x",
        "z > 1.2": "z",
        "1.2 in z > 1.2": "z",
        "(3 * z)^2": "z",
    }
    assert table["value"].between(table["low"], table["high"]).all()
    assert (table["high"] - table["low"]).between(1e-3, 1).all()


@pytest.mark.parametrize("term", ["(z > 1.2)", "min(z, 1.2)", "max(z - 1.2, 0)", "max(1.2 - z, 0)"])
def test_a_threshold_or_a_bend_that_the_rows_do_not_bound_stays_within_its_column(term):
    row = uncertainty.constants(Formula.parse(f"0.01 + 0.001 * {term}"), Rows(FRAME, AMOUNT - ETA, False)).iloc[-1]
    assert (row["low"], row["high"]) == pytest.approx((FRAME["z"].min(), FRAME["z"].max()))


def test_a_neutral_blanks_weight_is_not_listed():
    rows = Rows(FRAME.assign(x=FRAME["x"].mask(WEIGHTS < 0.5)), AMOUNT, False)
    formula = Formula.parse("0.1 + 0.8 * x + 0.01 * missing(x) where x: blank is 0")
    assert uncertainty.constants(formula, rows, neutral_blanks=True).index.tolist() == ["intercept", "x"]


def test_a_raw_score_has_the_errors_of_its_calibrated_twin():
    rows = Rows(FRAME, EVENT, True)
    twin = uncertainty.constants(Formula.parse("0.2 + 0.8 * x"), rows)
    raw = uncertainty.constants(Formula.parse("0.1 + 0.4 * x"), rows, calibration=(0, 2))
    np.testing.assert_allclose(2 * raw["standard_error"], twin["standard_error"])


@pytest.mark.parametrize("grouped", [False, True])
def test_a_sample_of_a_large_table_gives_the_whole_tables_errors(grouped, monkeypatch):
    rng, formula = np.random.default_rng(11), Formula.parse("-3 + 0.5 * x")
    frame = pd.DataFrame({"x": rng.normal(size=40_000)})
    rows = Rows(frame, 1.0 * (rng.random(len(frame)) < special.expit(formula(frame))), True)
    rows = replace(rows, groups=np.arange(len(rows)) // 4) if grouped else rows
    whole = uncertainty.constants(formula, rows, discovered=False)
    monkeypatch.setattr(fitted, "_ROWS", (8000, 8000))
    sampled = uncertainty.constants(formula, rows, discovered=False)
    np.testing.assert_allclose(sampled["standard_error"], whole["standard_error"], rtol=0.1)


def test_stability_tells_a_real_line_from_one_of_noise():
    rows = Rows(FRAME, 2 * FRAME["x"].to_numpy() + np.random.default_rng(12).normal(size=COUNT), False)
    shares = uncertainty.stability(Formula.parse("2 * x + 0.1 * z"), rows, Options(seed=10), resamples=6)
    assert shares["x"] == 1 and shares["z"] <= 0.5

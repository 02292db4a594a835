"""Fitting the named constants of a given form."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special
from scipy.optimize import curve_fit

from experiments.forms import nist
from genmodel import Formula, GenmodelError
from genmodel.evolve import Options
from genmodel.forms import Form, fit
from genmodel.table.rows import Rows

RNG = np.random.default_rng(10)
COUNT = 200
FRAME = pd.DataFrame(
    {
        "conc": RNG.uniform(0.02, 1.1, COUNT),
        "ph": RNG.uniform(5, 9, COUNT),
        "lab": pd.Categorical(RNG.choice(list("pqr"), COUNT)),
    }
)
CONC, PH, LAB = FRAME["conc"].to_numpy(), FRAME["ph"].to_numpy(), FRAME["lab"].cat.codes.to_numpy()
NOISE, CHANCE = RNG.normal(size=COUNT), RNG.random(COUNT)
SATURATION, RATE = "Vm * conc / (K + conc)", 200 * CONC / (0.1 + CONC)


def fitted(text, params, target, frame=FRAME, **roles):
    rows = Rows(frame, np.asarray(target, float), target.dtype == bool, **roles)
    return fit(Form(text, params), rows, Options(style="additive", seed=10))


def values(result):
    return result.constants["value"].to_dict()


@pytest.mark.parametrize("params", [["Vm", "K"], ["Vm=100", "K"], {"Vm": 1, "K": (50, 0, None)}])
def test_constants_and_errors_equal_scipys_with_or_without_starts(params):
    target = RATE + 5 * NOISE
    expected, spread = curve_fit(lambda x, top, half: top * x / (half + x), CONC, target, [200, 0.1], ftol=1e-14)
    result = fitted(SATURATION, params, target)
    np.testing.assert_allclose(result.constants["value"], expected, rtol=1e-6)
    np.testing.assert_allclose(result.constants["standard_error"], np.sqrt(spread.diagonal()), rtol=1e-4)
    assert not result.problems and result.chi2_per_dof is None


def test_the_result_is_an_ordinary_formula_that_extrapolates_and_fills():
    result = fitted(SATURATION, ["Vm", "K"], RATE + NOISE)
    top, half = result.constants["value"]
    far, blank = Formula.parse(str(result.formula))({"conc": [1000.0, None]})
    assert far == top * 1000 / (half + 1000) and blank == pytest.approx(np.median(RATE), rel=0.01)


@pytest.mark.parametrize("name", ["BoxBOD", "MGH17", "Eckerle4"])
def test_hard_reference_problems_are_solved_from_the_far_start_and_from_none(name, shared):
    reference = next(each for each in nist.references(shared / "nist") if each.name == name)
    found = reference.from_start().constants
    assert nist.digits(found["value"], reference.values) > 4
    assert nist.digits(found["standard_error"], reference.errors) > 2
    assert reference.is_reached_unaided(10)


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("a * sin(w * ph + 1)", {"a": 2, "w": 37}),
        ("a * exp(-((ph - m) / s)^2)", {"a": 1e6, "m": 8.2, "s": 0.1}),
        ("a * atan(conc / s) + b * log10(ph)", {"a": 3e-9, "s": 0.2, "b": -1e-9}),
    ],
)
def test_its_own_starts_find_waves_peaks_and_any_scale(text, truth):
    target = Formula.parse(text)(FRAME.assign(**truth))
    assert values(fitted(text, list(truth), target)) == pytest.approx(truth, rel=1e-6)


def test_a_threshold_is_found_and_has_an_interval():
    row = fitted("a + h * (ph > t)", ["a", "h", "t"], 3 * (PH > 7.5) + NOISE).constants.loc["t"]
    assert 7.2 < row["low"] < 7.5 < row["high"] < 7.8


def test_a_binding_bound_holds_and_takes_away_that_constants_error():
    result = fitted(SATURATION, ["Vm:..150", "K"], RATE + NOISE)
    assert values(result)["Vm"] == 150 and "'Vm' ended on its bound" in result.notes[0]
    assert values(result)["K"] == pytest.approx(values(fitted("150 * conc / (K + conc)", "K", RATE + NOISE))["K"])
    assert result.constants["standard_error"].isna().tolist() == [True, False]


def test_a_constant_varies_by_a_category_and_a_new_level_gets_the_mean():
    target = np.exp(-(((PH - 5.5 - 1.5 * LAB) / 0.3) ** 2))
    result = fitted("exp(-((ph - m) / w)^2)", ["m@lab", "w"], target)
    assert values(result) == pytest.approx({"m[p]": 5.5, "m[q]": 7, "m[r]": 8.5, "w": 0.3})
    scores = Formula.parse(str(result.formula))({"ph": [8.5, 7, 7], "lab": ["r", "new", None]})
    assert scores == pytest.approx([1, 1, 1])


def test_a_constant_for_each_group_keeps_an_error_under_clustering():
    plain, grouped = (fitted("a + b * conc", ["a@lab", "b"], CONC + NOISE, groups=groups) for groups in (None, LAB))
    assert (grouped.constants["standard_error"] >= plain.constants["standard_error"]).iloc[:3].all()


def test_blank_and_undefined_rows_do_not_bias_the_constants():
    holed = FRAME.assign(conc=np.where(CHANCE < 0.2, np.nan, CONC), ph=np.where(CHANCE > 0.9, 0, PH))
    result = fitted(SATURATION + " + b * log(ph)", ["Vm", "K", "b"], RATE + np.log(PH), holed)
    assert values(result) == pytest.approx({"Vm": 200, "K": 0.1, "b": 1})
    assert "'conc' is blank" in result.notes[0] and "'log(ph)' is undefined" in result.notes[1]


def test_dates_are_days_since_the_forms_own_origin():
    frame = pd.DataFrame({"day": pd.Timestamp("2024-01-11") + pd.to_timedelta(np.arange(20), "D")})
    result = fitted("a + b * day where day: days since 2024-01-01", ["a", "b"], 2.0 * np.arange(20), frame)
    assert values(result) == pytest.approx({"a": -20, "b": 2})


@pytest.mark.parametrize(
    ("text", "target", "doubtful", "words"),
    [
        ("a * b * conc + c", CONC + NOISE, ["a", "b"], "not identified"),
        ('a + b * conc + c * (lab = "p")', (CHANCE < 0.5) | (LAB == 0), ["c"], "did not converge"),
        ("a + b * conc + c * ph", CONC > 0.5, ["a", "b", "c"], "did not converge"),
    ],
)
def test_constants_that_the_rows_cannot_determine_are_named_and_get_no_errors(text, target, doubtful, words):
    result = fitted(text, ["a", "b", "c"], target)
    assert words in result.problems[0] and ", ".join(map(repr, doubtful)) in result.problems[0]
    assert result.constants.index[result.constants["standard_error"].isna()].tolist() == doubtful


def test_a_constant_with_no_finite_best_value_gets_no_error():
    result = fitted(SATURATION, ["Vm", "K:0.."], CONC + CONC**2)
    assert result.problems and result.constants["standard_error"].isna().all()


def test_as_many_constants_as_rows_leave_no_errors():
    result = fitted("a + b * conc", ["a", "b"], NOISE[:2], FRAME[:2])
    assert "none is left" in result.problems[0] and result.constants["low"].isna().all()


def test_a_form_that_can_only_be_a_probability_is_fitted_as_one():
    events = special.expit(3 * CONC - 1) > CHANCE
    odds = fitted("a + b * conc", ["a", "b"], events)
    for text in ("1 / (1 + exp(-(a + b * conc)))", "(1 + tanh((a + b * conc) / 2)) / 2"):
        result = fitted(text, ["a", "b"], events)
        assert values(result) == pytest.approx(values(odds), rel=1e-5) and "probability" in result.notes[0]
        np.testing.assert_allclose(result.formula(FRAME), odds.formula(FRAME), atol=1e-5)


@pytest.mark.parametrize(
    ("text", "target"),
    [
        (SATURATION + " + ?(ph, lab)", RATE + 8 * (PH - 7) + 10 * (LAB == 1)),
        (SATURATION + " * ?(ph, lab)", RATE * (1 + 0.05 * PH)),
    ],
)
def test_an_open_part_is_evolved_and_leaves_the_named_constants_identified(text, target):
    result = fitted(text, ["Vm", "K"], target + NOISE)
    assert values(result)["Vm"] == pytest.approx(200, rel=0.02) and values(result)["K"] == pytest.approx(0.1, rel=0.05)
    assert np.std(result.formula(FRAME) - target) < 0.5
    assert not result.problems and result.constants["standard_error"].notna().all()
    assert not any(clause.held for clause in result.formula.clauses.values())


def test_an_earlier_fit_starts_the_next_even_if_a_level_is_gone():
    form, rows = Form(SATURATION, ["Vm@lab", "K"]), Rows(FRAME, RATE + NOISE, False)
    some = rows.take(np.flatnonzero(LAB > 0))
    assert values(fit(form, some, start=fit(form, rows))) == pytest.approx(values(fit(form, some)))


def test_parameters_have_one_spelling_that_reads_back():
    form = Form("a * x + `b c` + d", {"a@site id": (1, 0, None), "b c": None, "d:-1.5..2": -1})
    assert form.params == ("a@`site id`=1:0..", "`b c`", "d=-1:-1.5..2")
    assert Form(form.text, form.params) == form == pickle.loads(pickle.dumps(form))
    assert (form.columns, form.categories) == (("x", "site id"), ("site id",))


@pytest.mark.parametrize(
    ("text", "params", "words"),
    [
        ("Vm * cnoc", ["Vm"], "'cnoc', which is neither a column nor a parameter: did you mean 'conc'"),
        ("rate = a * conc", ["a"], "right-hand side alone"),
        ("ph * conc", ["ph"], "both a parameter and a column"),
        ("a * conc", ["a", "b"], "'b' is not in the form"),
        ("a * conc", ["a", "a=1"], "given twice"),
        ("a * conc", ["a=one"], "must be numbers"),
        ("a * conc", ["a=5:0..1"], "within its bounds"),
        ("a * conc", ["a:1..1"], "must be below"),
        ("a * conc", ["a:1"], "cannot read the parameter"),
        ("a * conc", {"a": (0, 1)}, "takes a start"),
        ("a * conc", ["a@site"], "'site', which is neither"),
        ("a * lab", ["a"], "is a category"),
        ('a * (lab = "z")', ["a"], "its levels are"),
        ("a + ?(a)", ["a"], "needs a column"),
        ("log(-exp(a) * conc)", ["a"], "no values of 'a'"),
        ("a * log(-conc)", ["a"], "no row is left"),
    ],
)
def test_bad_input_names_its_cause(text, params, words):
    with pytest.raises(GenmodelError, match=words):
        fitted(text, params, RATE)


def test_stated_errors_give_chi_squared_and_absolute_errors_unless_the_scatter_denies_them():
    sigma = 1 + 5 * CONC
    rows = Rows(FRAME, RATE + sigma * NOISE, False, sigma**-2, sigma=True)
    _, spread = curve_fit(lambda x, top, half: top * x / (half + x), CONC, rows.target, [200, 0.1], sigma, True)
    result, understated = (fit(Form(SATURATION, ["Vm", "K"]), replace(rows, weights=k / sigma**2)) for k in (1, 100))
    chi_squared = np.sum(((rows.target - result.formula(FRAME)) / sigma) ** 2) / (COUNT - 2)
    assert (result.chi2_per_dof, understated.chi2_per_dof) == pytest.approx((chi_squared, 100 * chi_squared))
    errors = np.sqrt(spread.diagonal())
    np.testing.assert_allclose(result.constants["standard_error"], errors, rtol=1e-4)
    np.testing.assert_allclose(understated.constants["standard_error"], errors * chi_squared**0.5, rtol=1e-4)

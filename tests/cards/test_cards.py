import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import genmodel
from experiments.accuracy import interactions
from genmodel import Evolution, Formula, FormulaClassifier, FormulaRegressor, measure
from genmodel.formula.lines import lines_of, style_of

QUICK = {"effort": 0.15, "n_jobs": 1}


def loans(count=2000, seed=0):
    rng = np.random.default_rng(seed)
    price = rng.lognormal(7, 0.5, count).round()
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, count),
            "income": rng.gamma(4, 35, count).round(),
            "price": price,
            "amount": (price * rng.uniform(0.2, 1, count)).round(),
            "job": rng.choice(["clerk", "cook", "nurse", "pilot", "vet"], count, p=[0.4, 0.15, 0.15, 0.15, 0.15]),
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1400, count), "D"),
        }
    )
    return frame, rng.normal(size=count)


X, NOISE = loans()


def card(target, style="plain", frame=X, **options):
    return FormulaRegressor(style=style, **QUICK | options).fit(frame, target).formula_


def terms(formula):
    return {term.expression for term in formula.terms}


def test_each_planted_effect_gets_its_own_line():
    frame = X.assign(income=X.income.mask(X.index % 10 == 0))
    truth = (3 * (X.age > 61) - 0.04 * np.minimum(X.income, 150)).where(frame.income.notna(), 3 * (X.age > 61) + 1)
    formula = card(truth + 2 * X.job.isin(["cook", "vet"]) + 0.1 * NOISE, frame=frame)
    assert terms(formula) == {"age > 61", "min(income, 150)", "missing(income)", 'job in ("cook", "vet")'}
    assert [line.columns for line in lines_of(formula.tree)] == [("income",), ("age",), ("job",)]


@pytest.mark.parametrize(
    ("effect", "term"),
    [
        (4 * X.amount / X.price, "amount / price"),
        (3 * (X.job == "pilot") * (X.age <= 30), '(job = "pilot") * (age <= 30)'),
    ],
    ids=["ratio", "interaction"],
)
def test_a_compound_line_is_found_where_the_style_allows_it(effect, term):
    target = effect + 0.01 * X.income + 0.2 * NOISE
    assert terms(card(target)) == {term, "income"}
    assert style_of(card(target, "additive").tree) == "additive"


def test_evolution_reaches_a_variable_of_three_columns():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.lognormal(0, 0.5, (2000, 5)), columns=list("abcde"))
    target = 3 * np.minimum(frame.a * frame.b / frame.c, 1.2) + 0.3 * NOISE
    assert card(target, frame=frame).terms[0].expression == "min(a * b / c, 1.2)"


def test_a_season_is_a_wave_of_one_year():
    days = (X.opened - X.opened.min()).dt.days
    (wave,) = card(np.sin(2 * np.pi * days / 365.25 + 1) + 0.5 * NOISE, frame=X[["opened"]]).terms
    later = pd.DataFrame({"opened": X.opened.min() + pd.to_timedelta([100, 465.25, 830.5], "D")})
    assert wave.tree.op == "sin"
    assert np.ptp(wave(later)) < 0.1


def test_effects_that_add_up_on_a_skewed_amount_are_not_put_under_exp():
    target = X.price**2 / 1e5 + 0.3 * X.age + NOISE + 5
    formula = card(target)
    assert (formula.tree.op, style_of(formula.tree)) == ("+", "additive")


def test_noise_gives_a_constant():
    assert card(NOISE).columns == ()


def test_three_columns_are_found_among_hundreds():
    frame = pd.DataFrame(np.random.default_rng(2).normal(size=(500, 400))).add_prefix("x")
    assert set(card(frame.x7 + frame.x70 - frame.x399 + NOISE[:500], frame=frame).columns) == {"x7", "x70", "x399"}


@pytest.mark.parametrize(
    ("truth", "style"),
    [
        (lambda a, b, c: a + np.maximum(b, 0), "additive"),
        (lambda a, b, c: a + 2 * (b > 0) * (c > 0), "plain"),
        (lambda a, b, c: 2 * np.tanh(2 * (a + 2 * b - c)), "free"),
    ],
)
def test_auto_takes_the_simplest_style_that_is_not_clearly_beaten(truth, style):
    frame = pd.DataFrame(np.random.default_rng(3).normal(size=(1200, 3)).round(2), columns=list("abc"))
    fitted = FormulaRegressor(effort=0.4, n_jobs=1).fit(frame, (truth(*frame.T.values) + 0.6 * NOISE[:1200]).round(1))
    assert fitted.style_ == style
    assert {"additive", style} <= {style_of(formula.tree) for formula in fitted.front_.formula}


def test_the_output_says_what_each_style_would_give():
    result = genmodel.fit(X.assign(y=3 * (X.job == "clerk") * (X.age <= 45) + NOISE), "y", **QUICK)
    assert result.style == "plain"
    assert all(f"{word} 0." in result.styles for word in ("additive", "plain", "free"))
    assert "Style: plain" in str(result)


@pytest.mark.parametrize("style", ["additive", "plain", "auto"])
def test_a_monotone_column_holds_against_the_rows(style):
    target = np.abs(X.age - 40) / 10 + (X.age > 60) * (X.job == "vet") * -3 + 0.3 * NOISE
    formula = card(target, style, increasing=["age"])
    scores = np.array([formula(X[:50].assign(age=age)) for age in range(0, 120, 2)])
    assert np.diff(scores, axis=0).min() >= 0
    assert (scores[-1] > scores[0]).all()


@pytest.mark.parametrize(("limit", "within"), [({"max_nodes": 14}, 14), ({"max_terms": 2}, 20), ({"max_nodes": 3}, 1)])
def test_a_cap_keeps_the_strongest_lines(limit, within):
    formula = card(0.05 * X.income + np.sin(X.age / 12) + 0.5 * (X.job == "vet") + 0.3 * NOISE, **limit)
    assert formula.size <= within
    assert formula.columns[:1] == ("income",) * (within > 1)
    assert len(formula.terms) <= limit.get("max_terms", 9)


def test_a_card_keeps_to_the_primitives():
    formula = card(np.minimum(X.income, 150) / 30 + X.amount / X.price + 0.2 * NOISE, primitives=["+", "*", "log"])
    assert "log(income)" in terms(formula)
    assert not any(word in formula.expression for word in ("min", "max", "/", ">", "sqrt"))


def test_the_hooks_act_on_a_card():
    seen, mutated = [], []

    def customize(toolbox):
        toolbox.register("mutate", lambda one: mutated.append(one) or (one,))

    evolution = Evolution(generations=3, customize=customize, callback=lambda now: seen.append(len(now.population)))
    card(X.amount / X.price + 0.1 * NOISE, evolution=evolution)
    assert seen == [16] * 3
    assert len(mutated) > 20


def test_a_planted_interaction_is_found_on_real_columns_and_none_is_invented():
    shells = pd.read_csv("data/abalone.csv")
    for interacting in (False, True):
        frame, target, pair = interactions.planted(shells, 100, interacting)
        found = interactions.found(frame, target, 0, style="plain", effort=0.15)
        assert pair in found if interacting else not found


@settings(max_examples=12)
@given(st.integers(0, 2**16), st.sampled_from([6, 40, 400]), st.booleans())
def test_any_table_gives_a_card_that_prints_as_it_scores(seed, count, binary):
    rng = np.random.default_rng(seed)
    frame, noise = loans(count, seed)
    frame = frame.assign(
        tiny=frame.amount * 1e-15,
        stamp=1.7e9 + frame.age,
        twin=frame.income,
        rare=1.0 * (np.arange(count) == 3),
        claims=rng.pareto(0.7, count) * (rng.random(count) < 0.3),
    ).mask(rng.random((count, 11)) < rng.choice([0, 0.1, 0.7], 11))
    ranks = frame.select_dtypes("number").rank(pct=True).fillna(0.5).to_numpy()
    a, b, c = ranks[:, rng.choice(ranks.shape[1], 3)].T
    target = np.sin(5 * a) + 3 * b * (c > 0.5) + rng.choice([0, 0.5]) * noise + 1e-6 * np.arange(count)
    target = target > np.median(target) if binary else np.exp(rng.choice([0.1, 1.5]) * target)
    formula = (FormulaClassifier if binary else FormulaRegressor)(style="plain", **QUICK).fit(frame, target).formula_
    assert style_of(formula.tree) != "free"
    typed = genmodel.table.read(frame).frame
    assert np.isfinite(scores := formula(typed)).all()
    assert np.array_equal(Formula.parse(str(formula))(typed), scores)
    assert count < 400 or measure.gini(target, scores) > 0.3

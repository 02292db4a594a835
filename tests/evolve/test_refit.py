"""Estimating a formula's constants again, and editing its terms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

from genmodel.errors import GenmodelError, GenmodelWarning
from genmodel.evolve import Options
from genmodel.evolve.refit import Constant, refit, side_by_side
from genmodel.formula import Formula, sums
from genmodel.formula.lines import style_of
from genmodel.formula.tree import column
from genmodel.table.rows import Rows

CARD = """2 + 0.3 * max(a - 3.33, 0) - 4 * missing(a) + 0.7 * (b > 4.44) + 1.5 * (kind in ("x", "y"))"""


def table(truth="1 + a", noise=0.3, count=600):
    rng = np.random.default_rng(10)
    frame = pd.DataFrame({name: rng.uniform(1, 9, count) for name in ("a", "b", "two words")})
    frame["kind"] = pd.Categorical(rng.choice(list("xyz"), count))
    return Rows(frame, Formula.parse(truth)(frame) + rng.normal(0, noise, count), False)


def texts(formula):
    return [term.expression for term in formula.terms]


@pytest.mark.parametrize("kind", ["linear", "logistic", "poisson"])
def test_weights_are_those_of_a_regression_on_the_terms(kind):
    text, rng = '0.3 * max(a - 3.33, 0) - 0.7 * (b > 4.44) + 0.5 * (kind in ("x", "y"))', np.random.default_rng(11)
    rows = table(text)
    old, peer = Formula.parse(text), LinearRegression()
    if kind == "logistic":
        rows = replace(rows, target=1.0 * (rows.target > rng.logistic(size=len(rows))), binary=True)
        peer = LogisticRegression(alpha=0)
    if kind == "poisson":
        rows = replace(rows, target=1.0 * rng.poisson(np.exp(rows.target)))
        old, peer = Formula.parse(f"exp({text})"), PoissonRegressor(alpha=0)
    peer.fit(np.column_stack([term(rows.frame) for term in old.terms]), rows.target)
    new = refit(old, rows)
    assert texts(new) == texts(old) and sums.split(new.tree).exponential == (kind == "poisson")
    assert [weight for weight, _ in sums.split(new.tree).terms] == pytest.approx(peer.coef_.ravel(), rel=0.05)


def test_inner_constants_move_only_where_they_are_identified():
    rows = table("2 + 9 * exp(-a / 2.5) + 0.5 * b", noise=0.02)
    old = Formula.parse("5 * exp(-a / 7) + b + log(`two words` + 30)")
    table_of = {(row.term, row.name): row for row in side_by_side(old, refit(old, rows))}
    assert table_of["exp(-a / 7)", "constant 1"].new == pytest.approx(2.5, rel=0.01)
    assert table_of["b", "weight"] == Constant("b", "weight", 1, pytest.approx(0.5, rel=0.01))
    assert [name for term, name in table_of if term.startswith("log")] == ["weight"]


def test_a_law_gets_an_intercept_only_if_the_rows_call_for_one():
    old = Formula.parse("2 * a * b")
    assert sums.split(refit(old, table("3 * a * b")).tree).intercept == 0
    assert sums.split(refit(old, table("3 * a * b + 1")).tree).intercept == pytest.approx(1, abs=0.1)


def test_a_name_stands_for_tests_of_levels_or_for_steps():
    new = refit(Formula.parse('(kind in ("x", "y"))'), table(), Options(steps=True), added=["kind", "a"])
    assert style_of(new.tree) == "additive"
    assert [term.tree.op for term in new.terms] == ["in", "in", ">", ">", ">", ">"]


def test_a_law_is_recovered_exactly_and_still_extrapolates():
    new = refit(Formula.parse("a^1.4 / b"), table("6.674 * a^1.5 / b", noise=0))
    assert new({"a": [100.0], "b": [2.0]}) == pytest.approx(3337, rel=1e-6)


@pytest.mark.parametrize(
    ("without", "gone"),
    [("a", [0, 1]), ("max(a - 3.33, 0)", [0]), ("+ 0.7 * (b > 4.44)", [2]), ('kind in ("y", "x")', [3])],
)
def test_terms_are_taken_out(without, gone):
    rows, old = table(), Formula.parse(CARD)
    rows.frame.loc[:40, "a"] = np.nan
    assert texts(refit(old, rows, without=[without])) == [t for i, t in enumerate(texts(old)) if i not in gone]


def test_a_new_column_gets_its_fill_and_cap():
    rows, old = table("a + `two words`", noise=3), Formula.parse("a")
    new = refit(old, rows, added=["two words", "kind"])
    clause = new.clauses[column("two words")]
    assert clause.fill == pytest.approx(5, abs=0.3) and clause.held == pytest.approx((1, 9), abs=0.1)
    assert [row.old for row in side_by_side(old, new) if row.name == "weight"] == [1, None, None, None]


def test_a_column_keeps_its_cap_where_a_term_needs_it():
    rows = table("2 * log(a)")
    old = refit(Formula.parse("b"), rows, added=["log(a)"])
    rows.frame.loc[0, "a"] = -1.0
    assert np.isfinite(refit(old, rows)(rows.frame)).all()


def test_a_term_that_the_rows_cannot_estimate_keeps_its_weight():
    with pytest.warns(GenmodelWarning, match=r"missing\(a\) is the same on every row, so it keeps its weight"):
        new = refit(Formula.parse(CARD), table())
    assert "- 4 * missing(a)" in new.expression


def test_dates_and_fills_keep_their_meaning():
    rows = table()
    rows.frame["day"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(len(rows)), "D")
    rows = replace(rows, target=rows.target + 3 * (rows.frame.day > "2021-12-01").to_numpy())
    clauses = refit(Formula.parse("day + a"), rows).clauses
    clauses = {
        column("day"): replace(clauses[column("day")], origin=pd.Timestamp("2020-01-01").date(), fill=400.0),
        column("a"): replace(clauses[column("a")], fill=2.0),
    }
    new = refit(Formula(Formula.parse("a + (day > 700)").tree, clauses), rows)
    assert new.clauses[column("a")].fill == 2
    assert np.std(new(rows.frame) - rows.target) == pytest.approx(0.3, abs=0.03)


def test_neutral_blanks_do_not_inflate_a_rare_step():
    rows = table("a - 6", noise=1.5)
    rows.frame.loc[:200, "a"] = np.nan
    rows = replace(rows, target=1.0 * ((rows.target > 0) | rows.frame.a.isna().to_numpy()), binary=True)
    new = refit(Formula.parse("(a > 5) + (a > 8.9)"), rows, Options(neutral_blanks=True))
    assert max(abs(weight) for weight, _ in sums.split(new.tree).terms) < 8
    assert np.mean(1 / (1 + np.exp(-new(rows.frame)))) == pytest.approx(rows.target.mean(), abs=0.02)


def test_a_monotone_column_holds():
    with pytest.warns(GenmodelWarning, match="against a monotone column"):
        assert texts(refit(Formula.parse("a + b"), table(), Options(decreasing="a"))) == ["b"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"without": ["log(a)"]}, r"no term or column 'log\(a\)'. Its terms are: a; b > 4"),
        ({"added": ["age"]}, "'age', which is not a usable column"),
        ({"added": ["log(b - 5)"]}, r"log\(b - 5\) is undefined on \d+ rows"),
        ({"added": ["b > 50"]}, "the same on every row"),
    ],
)
def test_bad_edits_are_explained(edit, message):
    with pytest.raises(GenmodelError, match=message):
        refit(Formula.parse("a + (b > 4)"), table(), **edit)

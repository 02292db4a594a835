"""Locks, bans, starts, steps, neutral blanks, ordered categories and offsets, through the search."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from genmodel.errors import GenmodelError
from genmodel.evolve import Evolution, Options, search
from genmodel.evolve.refit import refit
from genmodel.formula import Formula, sums
from genmodel.formula.lines import form_of, lines_of, style_of
from genmodel.formula.tree import MEMBER, columns_of, walk
from genmodel.table.rows import Rows

GRADES = tuple("FEDCBA")
BRIEF = {"effort": 0.03, "n_jobs": 1}
STYLES = {
    "additive": {"style": "additive"},
    "plain": {"style": "plain"},
    "auto": BRIEF,
    "free": {"style": "free", **BRIEF},
    "tree": {"objective": "gini", "max_terms": 1, "evolution": Evolution(population=40, generations=3)},
}


def table(count=500, blanks=False):
    rng = np.random.default_rng(10)
    frame = pd.DataFrame({name: rng.uniform(1, 9, count).round(2) for name in ("a", "b", "c", "noise")})
    frame["grade"] = pd.Categorical(rng.choice(GRADES, count))
    effects = frame.grade.map(dict(zip(GRADES, (0, 1.5, 0.5, 3, 3, 4)))).astype(float)
    target = 3 * np.log(frame.a) + 0.25 * (frame.b - 5) * (frame.c - 5) + frame.b + effects + rng.normal(0, 1.3, count)
    if blanks:
        for name in ("a", "grade"):
            gone = rng.random(count) < 0.2
            frame.loc[gone, name], target = np.nan, target + 4 * gone
    return Rows(frame, target.to_numpy(), False)


def texts(formula):
    return [term.expression for term in formula.terms]


def squares(formula, rows):
    return np.mean((formula(rows.frame) - rows.target) ** 2)


@pytest.mark.parametrize("style", STYLES)
def test_every_formula_has_the_locked_terms_and_none_that_is_banned(style):
    lock, ban = ["0.3 * max(noise - 4.321, 0)"], ["b:c", "log(a)", "grade"]
    outcome = search(table(), Options(lock=lock, ban=ban, **STYLES[style]))
    assert outcome.formula in outcome.front and len(outcome.formula.columns) > 1
    for formula in outcome.front:
        assert "max(noise - 4.321, 0)" in formula.expression
        assert "grade" not in formula.columns and "log(a)" not in formula.expression
        assert not any({"b", "c"} <= set(term.columns) for term in formula.terms)


def test_a_card_is_built_around_locked_terms():
    lock = ["sqrt(a)", 'grade = "E"', "b / noise"]
    outcome = search(table(), Options(style="plain", lock=lock, ban=['grade = "A"']))
    assert set(lock) <= set(texts(outcome.formula)) and style_of(outcome.formula.tree) == outcome.style == "plain"
    assert '"A"' not in outcome.formula.expression and '"F"' in outcome.formula.expression
    assert any(set(term.columns) == {"b", "c"} for term in outcome.formula.terms)


def test_a_banned_flag_does_not_return_as_a_spike_at_the_fill():
    rows = table(1500, blanks=True)
    formula = search(rows, Options(style="additive", ban="missing(a)")).formula
    curve = formula(rows.frame.iloc[[0] * 50].assign(a=np.linspace(1, 9, 50)))
    assert "missing(a)" not in texts(formula) and np.diff(curve).min() >= 0


def test_an_exact_law_does_not_override_a_ban():
    rows = table(200)
    rows = replace(rows, frame=rows.frame[["a", "b"]], target=(rows.frame.a * rows.frame.b).to_numpy())
    assert texts(search(rows, Options(effort=0.1, n_jobs=1)).formula) == ["a * b"]
    for formula in search(rows, Options(ban="a * b", **BRIEF)).front:
        assert all(len(term.columns) == 1 for term in formula.terms)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lock": "age"}, "'age', which is not a usable column"),
        ({"ban": "a:age"}, "names 'age', which is not among the predictors"),
        ({"lock": "log(a)", "ban": "a"}, "both locked and banned"),
        ({"lock": "log(a - 5)"}, "is undefined on"),
        ({"lock": "a > 50"}, "the same on every row"),
        ({"lock": "a +"}, "neither a column nor a term"),
        ({"lock": "a", "decreasing": "a"}, "would run against a monotone column"),
        ({"lock": "a * b * c", "max_nodes": 7}, "raise max_nodes"),
        ({"lock": "log(a)", "steps": True}, "every term is a test"),
        ({"steps": True, "style": "free"}, "use the style additive or plain"),
        ({"increasing": "grade"}, "declared as ordered"),
    ],
)
def test_impossible_requests_are_explained(options, message):
    with pytest.raises(GenmodelError, match=message):
        search(table(150), Options(**{"style": "additive"} | options))


@pytest.mark.parametrize("style", ["additive", "auto", "free"])
def test_a_start_is_improved_on_and_its_changes_are_told(style):
    rows, start = table(), Formula.parse("1 + 2 * log(a) + 0.1 * noise + 3 * (c > 7.77)")
    outcome = search(rows, Options(start=start, ban="c", **STYLES[style]))
    assert squares(outcome.formula, rows) < squares(refit(start, rows), rows)
    assert "Removed c > 7.77, which is banned." in outcome.changes
    assert any(change.startswith("Added") and "grade" in change for change in outcome.changes)
    assert "noise" in texts(outcome.formula) or any("noise" in change for change in outcome.changes)
    if style != "free":
        assert style_of(outcome.formula.tree) != "free" and {"log(a)", "noise"} <= set(texts(outcome.formula))


def test_a_start_that_cannot_be_beaten_comes_back_refitted():
    rows = table()
    start = search(rows, Options(style="plain")).formula
    for options in ({"style": "plain"}, {"evolution": Evolution(generations=1)}):
        outcome = search(rows, Options(start=start, **options))
        assert squares(outcome.formula, rows) <= squares(refit(start, rows), rows)
        assert outcome.style == "plain" and outcome.changes


def test_a_start_s_poor_line_gives_way():
    outcome = search(table(), Options(style="additive", start="1 / b"))
    assert "Removed 1 / b." in outcome.changes and "b" in outcome.formula.columns


def test_steps_make_a_card_of_tests_that_keeps_its_monotone_columns():
    rows = table(1500)
    outcome = search(rows, Options(steps=True, increasing=["a", "noise"], **BRIEF))
    for formula in outcome.front:
        assert style_of(formula.tree) != "free"
        for term in formula.terms:
            factors = term.tree.args if term.tree.op == "*" else [term.tree]
            assert all(factor.op in (">", "<=", MEMBER) for factor in factors)
    (line,) = (line for line in lines_of(outcome.formula.tree) if line.columns == ("a",))
    assert 3 < len(line.terms) <= 7 and all(w > 0 and form_of(t, line.variable) == "step" for w, t in line.terms)


@pytest.mark.parametrize("steps", [False, True])
def test_a_neutral_blank_scores_as_its_line_s_average(steps):
    rows = table(blanks=True)
    options = Options(style="plain", neutral_blanks=True, steps=steps)
    found = search(rows, options).formula
    for formula in (found, refit(found, rows, options)):
        assert formula(rows.frame).mean() == pytest.approx(rows.target.mean(), abs=0.05)
        assert steps or "missing(a)" not in texts(formula)
        for name in ("a", "b", "grade"):
            answered = rows.frame[rows.frame[name].notna()]
            withheld = answered.assign(**{name: answered[name].where(np.zeros(len(answered), bool))})
            assert formula(withheld).mean() == pytest.approx(formula(answered).mean(), abs=0.01)


@pytest.mark.parametrize("style", STYLES)
def test_an_ordered_category_groups_neighbours_and_can_be_monotone(style):
    rows = replace(table(), ordered={"grade": GRADES})
    outcome = search(rows, Options(increasing="grade", **STYLES[style]))
    assert "grade" in outcome.formula.columns
    for formula in outcome.front:
        scores = [formula(rows.frame.assign(grade=grade)) for grade in GRADES]
        assert np.diff(scores, axis=0).min() >= -1e-12
        for levels in (node.value[1] for node in walk(formula.tree) if node.op == MEMBER):
            assert np.ptp(list(map(GRADES.index, levels))) == len(levels) - 1
    assert style not in ("additive", "plain") or style_of(outcome.formula.tree) != "free"


def test_an_ordered_category_may_go_up_and_down():
    rows = replace(table(2000), ordered={"grade": GRADES})
    formula = search(rows, Options(style="plain")).formula
    effects = [formula(rows.frame[:1].assign(grade=grade))[0] for grade in GRADES]
    assert np.subtract(effects, effects[0]) == pytest.approx([0, 1.5, 0.5, 3, 3, 4], abs=0.3)
    assert style_of(formula.tree) == "plain"


@pytest.mark.parametrize(("family", "style"), [("poisson", "auto"), ("tweedie", "additive"), ("gamma", "free")])
def test_a_family_keeps_its_link_and_offset_and_balances_the_totals(family, style):
    rows, rng = table(), np.random.default_rng(11)
    frame = rows.frame.assign(base=rng.normal(0, 0.5, len(rows)))
    mean = (frame.a + frame.b) * np.exp(frame.base)  # effects that add up, and so tempt a change of link
    target = rng.gamma(5, mean / 5) if family == "gamma" else rng.poisson(mean).astype(float)
    rows = Rows(frame, target, False, family=family, power=1.5 if family == "tweedie" else None, offset="base")
    outcome = search(rows, Options(**STYLES[style]))
    assert style != "additive" or all(len(columns_of(subject)) == 1 for subject in outcome.formula.clauses)
    for formula in (*outcome.front, refit(outcome.formula, rows, without=["a"])):
        total = sums.split(formula.tree)
        assert total.exponential and [w for w, term in total.terms if "base" in columns_of(term)] == [1]
        assert formula(frame).sum() == pytest.approx(target.sum(), rel=1e-4)


def test_an_offset_in_log_odds():
    rows, rng = table(2000), np.random.default_rng(12)
    frame = rows.frame[["a"]].assign(base=rows.frame.a - 5 + rng.normal(0, 1, len(rows)))
    target = rng.random(len(rows)) < 1 / (1 + np.exp(-frame.base + 0.5 * frame.a - 2))
    formula = search(Rows(frame, target.to_numpy(float), True, offset="base"), Options(**BRIEF)).formula
    assert formula(frame.assign(base=frame.base + 100)) == pytest.approx(formula(frame) + 100)
    assert np.polyfit(frame.a, formula(frame) - frame.base, 1)[0] == pytest.approx(-0.5, abs=0.08)

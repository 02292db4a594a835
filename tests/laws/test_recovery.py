import pickle
from random import Random

import numpy as np
import pandas as pd
import pytest

from experiments.accuracy.suite import load, tables
from genmodel import Formula, FormulaRegressor
from genmodel.errors import GenmodelWarning
from genmodel.evolve import Evolution, Options, search
from genmodel.evolve.laws.exact import exact_formula, exact_sum
from genmodel.evolve.laws.signs import law_columns
from genmodel.evolve.laws.strategy import LawSearch
from genmodel.evolve.loop import Run
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import PRIMITIVES
from genmodel.formula.tree import walk
from genmodel.table.rows import Rows


def uniform(rows=1000, seed=0, **ranges):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: rng.uniform(*ends, rows) for name, ends in ranges.items()})


def abc(rows=1000):
    return uniform(rows, a=(1, 5), b=(1, 5), c=(6, 9))


def evolve(frame, target, weights=None, effort=4, **options):
    target = Formula.parse(target).evaluate(frame) if isinstance(target, str) else np.asarray(target, float)
    return search(Rows(frame, np.asarray(target, float), False, weights), Options(effort=effort, n_jobs=1, **options))


def law_stage(frame, target, effort):
    options = Options(effort=effort)
    with np.errstate(all="ignore"):
        data = Data(Rows(frame, np.asarray(target, float), False), 0)
        variation = Variation(Grammar(data, options), Sample(data, 1000), Random(0))
        return Run(data, options, None, 0).stage("laws", lambda: LawSearch(variation, options, list(frame)))


@pytest.mark.parametrize(
    "law",
    [
        "a * b / c^2",
        "a * b / (4 * pi * c)",
        "0.023 * a^0.8 * b^0.4",
        "b / sqrt(1 - a^2 / c^2)",
        "c * (a^2 + b^2) / 2",
        "sqrt((a - b)^2 + c^2)",
        "c * exp(-a / (2.7 * b))",
        "c * sin(3 * a * b)",
        "a * log(b / c)",
        "asin(a / c)",
        "12.5 * a / (a + 3.2)",
        "(a * b + c^2) / (a + c)",
        "1 + 2 * sin(1.3 * c * a + 0.4)",
    ],
)
def test_a_law_is_found_bare_and_no_longer_than_its_author_wrote_it(law):
    outcome, truth = evolve(abc(), law), Formula.parse(law)
    assert outcome.stopped == "exact" and not outcome.formula.clauses
    assert outcome.formula.size <= truth.size and outcome.front[-1] == outcome.formula
    far = uniform(50, a=(20, 30), b=(20, 30), c=(100, 200))
    np.testing.assert_allclose(outcome.formula.evaluate(far), truth.evaluate(far), rtol=1e-9)


def test_the_estimator_prints_the_law_and_extrapolates():
    frame = abc()
    model = FormulaRegressor(random_state=0).fit(frame, frame.a * frame.b / frame.c**2)
    assert model.formula_.expression == "a * b / c^2"
    with pytest.warns(GenmodelWarning, match="far outside"):
        assert model.predict(pd.DataFrame({"a": [1e6], "b": [3.0], "c": [0.5]})) == pytest.approx(1.2e7)


def test_a_line_far_from_the_origin():
    frame = pd.DataFrame({"x": np.arange(100.0, 121)})
    assert evolve(frame, "3 * x + 1000").formula == Formula.parse("3 * x + 1000")


def test_far_off_weights():
    assert evolve(uniform(a=(0, 1e-5), b=(0, 1)), "130000 * a + b").formula == Formula.parse("130000 * a + b")


def test_far_off_columns():
    law = "6.674e-11 * m * M / r^2"
    assert evolve(uniform(m=(1e22, 1e24), M=(1e29, 1e31), r=(1e10, 1e12)), law).formula == Formula.parse(law)


def test_columns_with_both_signs_and_zeros():
    frame = uniform(a=(-4, 4), b=(-4, 4), c=(-0.5, 1.5)).round()
    assert evolve(frame, "a^2 * b - 3 * c").formula == Formula.parse("a^2 * b - 3 * c")


def test_eight_rows():
    frame = pd.DataFrame({"a": [0.387, 0.723, 1, 1.524, 5.203, 9.537, 19.19, 30.07]})
    assert evolve(frame, "a^1.5").formula == Formula.parse("a^1.5")


@pytest.mark.parametrize("rounding", [lambda v: np.round(v, 3), lambda v: v.astype(np.float32)])
def test_rounded_cells(rounding):
    frame, law = abc(), Formula.parse("a * c / (1 + b)")
    outcome = evolve(rounding(frame), rounding(law.evaluate(frame)))
    assert (outcome.formula, outcome.stopped) == (law, "exact")


def test_a_noisy_law_extrapolates_and_scores_every_row():
    frame = abc(500)
    target = frame.a * np.sqrt(frame.b) / frame.c
    outcome = evolve(frame, target + 0.01 * target.std() * np.random.default_rng(1).normal(size=500), effort=0.1)
    assert outcome.formula.expression == "a * sqrt(b) / c" and outcome.stopped != "exact"
    far, undefined = outcome.formula.evaluate(pd.DataFrame({"a": [80, np.nan], "b": [25, -1.0], "c": [2.0, 1.0]}))
    assert far == 200 and np.isfinite(undefined)


def test_a_noisy_straight_line_is_capped_as_any_sum():
    frame = abc(300)
    laws = law_stage(frame, 3 * frame.a + np.random.default_rng(1).normal(0, 0.1, 300), effort=0.1)
    assert laws.law and laws.best().evaluate(frame[:1].assign(a=1e9))[0] < 100


def test_inverse_variance_weights_say_how_the_noise_grows():
    frame = pd.DataFrame({"T": np.linspace(300, 600, 19)})
    truth = 1e9 * np.exp(-9000 / frame["T"].to_numpy())
    rate = truth * np.random.default_rng(10).normal(1, 0.03, 19)
    np.testing.assert_allclose(evolve(frame, rate, 1 / rate**2, effort=1).formula.evaluate(frame), truth, rtol=0.06)


@pytest.mark.parametrize("noise", [0, 0.001])
def test_codes_do_not_bend_a_law(noise):
    frame = abc(400)
    target = frame.a * frame.b**2 * np.random.default_rng(1).normal(1, noise, 400)
    frame.loc[:24, "a"] = -999
    laws = law_stage(frame, target, effort=0.1)
    assert (laws.best().expression, laws.law.exact) == ("a * b^2", False)
    assert (laws.best().evaluate(frame) > 0).all()


def test_a_code_with_an_effect_of_its_own_gets_a_flag():
    frame = uniform(400, price=(10, 199), count=(1, 20))
    frame.loc[:19, "price"] = 999
    target = 3 * frame["count"] + frame.price.where(frame.price < 999, 0)
    np.testing.assert_allclose(evolve(frame, target, effort=0.3).formula.evaluate(frame), target, rtol=1e-6)


def test_a_far_value_that_obeys_the_law_is_an_amount():
    frame = abc(400)
    frame.loc[:24, "a"] = 9999
    assert evolve(frame, "a * b^2").formula == Formula.parse("a * b^2")


@pytest.mark.parametrize("noise", [0, 0.001])
def test_only_an_exact_law_may_have_a_pole_between_the_rows(noise):
    frame = pd.DataFrame({"x": np.append(np.linspace(-3, -1, 20), np.linspace(1, 3, 20))})
    law = law_stage(frame, (1 + 2 / frame.x) * np.random.default_rng(1).normal(1, noise, 40), effort=0.5).best()
    assert (np.abs(law.evaluate(pd.DataFrame({"x": [-1e-9, 1e-9]}))).max() > 1e3) == (not noise)


def test_three_columns_among_forty():
    frame = uniform(**{f"x{i}": (1, 3) for i in range(40)})
    assert evolve(frame, "x3 * x17 / x31").formula == Formula.parse("x3 * x17 / x31")


def random_formula(rng, depth):
    if not depth or rng.random() < 0.15:
        return rng.choice(["a", "b", "a", "b", "2", "0.5", "250", "(-1)"])
    first, second = random_formula(rng, depth - 1), random_formula(rng, depth - 1)
    unary = [f"{name}({first})" for name in ("abs", "sqrt", "exp", "log", "cos", "tanh")]
    binary = [f"({first} {op} {second})" for op in "+-**//"]
    return rng.choice([*unary, *binary, f"({first})^({rng.choice([2, -1, 1.3])})"])


@pytest.mark.parametrize("seed", range(12))
def test_a_table_from_a_random_formula_fits(seed):
    rng, target = np.random.default_rng(seed), np.zeros(1)
    while len(np.unique(target)) < 8:
        count = rng.choice([12, 60])
        kinds = [rng.uniform(1, 5, count), rng.uniform(-50, 50, count), rng.integers(-3, 9, count) * 1.0]
        kinds.append(10 ** (rng.uniform(-2, 2, count) + rng.integers(-20, 20)))
        frame = pd.DataFrame(dict(zip("ab", rng.permutation(kinds))))
        target = Formula.parse(random_formula(rng, 3)).evaluate(frame)
        frame, target = frame[np.isfinite(target)], target[np.isfinite(target)]
    outcome = evolve(frame, target, effort=0.2)
    scores = outcome.formula.evaluate(frame)
    assert np.isfinite(scores).all()
    if outcome.stopped == "exact":
        np.testing.assert_allclose(scores, target, rtol=1e-6, atol=1e-6 * np.abs(target).max())


def test_one_row_that_breaks_the_law_keeps_it_from_being_exact():
    frame = abc(30_000)
    target = np.array(frame.a * frame.b)
    target[12_345] += 1
    laws = law_stage(frame, target, effort=0.01)
    assert {*laws.best().columns} == {"a", "b"} and not laws.verifier.leader.exact


def test_rows_without_weight_do_not_count():
    frame = abc()
    weights = np.where(frame.c > 8, 0, frame.b)
    assert evolve(frame, np.where(frame.c > 8, 7, frame.a / frame.b), weights).formula == Formula.parse("a / b")


def test_blanks_get_a_fill_and_nothing_else_does():
    frame = abc()
    target = frame.a * frame.b
    frame.loc[:19, "a"] = np.nan
    formula = evolve(frame, target).formula
    assert formula.expression == "a * b" and np.isfinite(formula.evaluate(frame)).all()
    assert [(leaf.value, clause.held) for leaf, clause in formula.clauses.items()] == [("a", None)]


def test_a_law_that_the_population_finds_is_bare_too():
    frame = uniform(300, a=(-2, 2), b=(-2, 2))
    frame["kind"] = pd.Categorical(np.resize(["x", "y", "z"], len(frame)))
    outcome = evolve(frame, '2 * max(a, 0.3) + 3 * b + 0.5 * (kind = "y")', effort=0.6)
    assert outcome.stopped == "exact" and not outcome.formula.clauses
    assert outcome.formula.evaluate(pd.DataFrame({"a": [100.0], "b": [-10.0], "kind": ["y"]})) == pytest.approx(170.5)


def test_a_bound_that_never_binds_is_not_part_of_a_law():
    frame = abc()
    data = Data(Rows(frame, np.array(frame.a * frame.b + frame.c), False), 0)
    terms = [Formula.parse(text).tree for text in ("max(a * b, a)", "c + 0.01 * a", "a")]
    assert exact_sum(data, terms, PRIMITIVES) == Formula.parse("c + a * b").tree
    assert exact_sum(data, terms[:2], PRIMITIVES) == Formula.parse("c + a * b").tree  # the 0.01 is tuned away
    assert exact_sum(data, terms[::2], PRIMITIVES) is None


@pytest.mark.parametrize(
    ("law", "rounded"),
    [
        ("2.345 * max(a, 2.718) + b", "0.01 + 2.3 * max(a, 2.7) + 1.01 * b + 0.001 * c"),
        ("exp(0.125 * a + 0.25 * max(b, 2))", "exp(0.01 + 0.12 * a + 0.26 * max(b, 2.1))"),
    ],
)
def test_a_finished_formula_is_recognised_as_exact(law, rounded):
    frame, law = abc(200), Formula.parse(law)
    grammar = Grammar(Data(Rows(frame, law.evaluate(frame), False), 0), Options())
    found = exact_formula(Formula.parse(rounded), grammar, Options())
    np.testing.assert_allclose(found.evaluate(frame * 9), law.evaluate(frame * 9), rtol=1e-8)
    assert exact_formula(Formula.parse(rounded), grammar, Options(max_nodes=5)) is None
    assert exact_formula(Formula.parse("a + b"), grammar, Options()) is None


def test_a_wave_on_a_grid_is_not_taken_for_its_alias():
    law = "1 + 2 * sin(1.3 * t + 0.4)"
    assert evolve(pd.DataFrame({"t": np.linspace(0, 10, 101)}), law).formula == Formula.parse(law)


def test_a_column_repeated_in_another_unit():
    frame = abc().assign(twice=lambda frame: 2 * frame.b)
    assert evolve(frame, "a * b^2").formula == Formula.parse("a * b^2")


def test_the_options_are_kept():
    frame, law = abc(200), "a * exp(b / 3) + c"
    assert evolve(frame, law, effort=0.2, max_nodes=6).formula.size <= 6
    assert evolve(frame, "a + 2 * b^2 + 3 / c", effort=0.1, max_terms=1).stopped != "exact"
    formula = evolve(frame, "a^2 * b", primitives=["+", "*"]).formula
    assert formula.expression == "a * a * b"
    formula = evolve(frame, "asin(a / c)", effort=0.2, primitives=["+", "*", "/"]).formula
    assert "asin" not in {node.op for node in walk(formula.tree)}


def test_a_law_against_a_monotone_constraint_is_not_taken():
    formula = evolve(abc(200), "a / b", effort=0.1, increasing=["b"]).formula
    assert (np.diff(formula.evaluate(pd.DataFrame({"a": 3.0, "b": np.linspace(0, 8, 30), "c": 7.0}))) >= 0).all()


def test_a_search_resumed_from_a_checkpoint_finds_the_same_law(tmp_path):
    frame, law, path = abc(), "c * (exp(a / b) - 1)", tmp_path / "state"
    halted = evolve(frame, law, evolution=Evolution(checkpoint=path, callback=lambda view: view.number == 0))
    resumed, whole = evolve(frame, law, evolution=Evolution(checkpoint=path)), evolve(frame, law)
    assert halted.stopped == "callback" and resumed.stopped == "exact"
    assert pickle.loads(pickle.dumps(resumed.formula)) == whole.formula == Formula.parse(law)
    assert len(resumed.logbook) == len(whole.logbook)


@pytest.mark.parametrize("signal", [0, 0.3])
def test_a_noisy_table_shows_no_sign_of_a_law(signal):
    frame = abc()
    target = signal * frame.a * frame.b + np.random.default_rng(5).normal(size=1000)
    assert law_columns(Data(Rows(frame, target.to_numpy(), False), 0)) == []


@pytest.mark.parametrize("name", ["airfoil", "concrete", "diamonds", "kin8nm"])
def test_the_smoothest_real_tables_show_no_sign_of_a_law(shared, name):
    rows = load(tables(shared / "suite", [name])[name])
    with np.errstate(all="ignore"):
        assert law_columns(Data(Rows(rows.frame, rows.target, False), 10)) == []

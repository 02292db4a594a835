"""The normal form, the directed mutations and the planning of moves, each against a slow, obvious version."""

from random import Random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genmodel import Formula
from genmodel.evolve import Options
from genmodel.evolve.fit.likelihood import Likelihood, Logistic
from genmodel.evolve.fit.weights import Fit, gains
from genmodel.evolve.propose.blends import blends
from genmodel.evolve.propose.edits import edited
from genmodel.evolve.propose.rewrites import cuts
from genmodel.evolve.propose.thresholds import as_step, sharpened
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.propose.waves import waves
from genmodel.evolve.select.stepwise import Aim, Plan
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.normal import plain
from genmodel.evolve.space.reading_cost import clutter
from genmodel.evolve.space.sample import Sample
from genmodel.formula.tree import call, column, columns_of, constant
from genmodel.table.rows import Rows

FRAME = pd.DataFrame(np.random.default_rng(0).uniform(0.5, 3, (2000, 5)), columns=list("abcde"))
NOISE = np.random.default_rng(1).normal(0, 0.05, 2000)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def tree(text):
    return Formula.parse(text).tree


def fitted(target, *terms, kind=Likelihood):
    values = Formula.parse(target).evaluate(FRAME) + NOISE if isinstance(target, str) else target
    sample = Sample(Data(Rows(FRAME, values, kind is Logistic), 0), 2000)
    return Fit(kind(sample), [*map(tree, terms)]), Variation(Grammar(sample.data, Options()), sample, Random(0))


def _grown(inner):
    unary = st.builds(call, st.sampled_from(["neg", "abs", "sqrt", "log", "log1p", "exp", "tanh"]), inner)
    binary = st.builds(call, st.sampled_from(["+", "-", "*", "/", "min", "max", ">"]), inner, inner)
    return unary | binary | st.builds(call, st.just("^"), inner, st.sampled_from([2, 3, 0.5, -1]))


LEAVES = st.sampled_from([*map(column, "abc"), *map(constant, [1, -0.7, 1.3, 2.1])])


@settings(max_examples=500)
@given(st.recursive(LEAVES, _grown, max_leaves=8))
def test_the_normal_form_is_the_term_up_to_scale_and_shift(term):
    rows = Sample(Data(Rows(FRAME, NOISE, False), 0), 200, np.float64)
    before, after = rows.matrix([term, plain(term)])
    sound = np.isfinite(before) & (np.abs(before) < 1e6)
    if sound.sum() > 20 and before[sound].std() > 1e-6 and not _divides_by_zero(rows, term):
        assert abs(np.corrcoef(before[sound], after[sound])[0, 1]) == pytest.approx(1)


def _divides_by_zero(rows, term):
    """`x / 0` is 1 whatever the scale; no such term is taken into a formula."""
    here = term.op == "/" and np.any(np.abs(rows(term.args[1])) < 1e-9)
    return here or any(_divides_by_zero(rows, arg) for arg in term.args)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(a / 56) * (b + 3) > 2", "a * (b + 3) > 112"),
        ("min(3 - 2 * a, 1)", "max(a, 1)"),
        ("log(4 * a + 4)", "log1p(a)"),
        ("2 * c + 5 * b + 2 * a - 5 * d", "a + c + 2.5 * (b - d)"),
        ("(2 * a + 6) * b / (4 * b * c)", "(a + 3) / c"),
        ("3 * a + 6 / b", "a + 2 / b"),
    ],
)
def test_no_constant_is_spent_twice(text, expected):
    assert plain(tree(text)) == tree(expected) == plain(tree(expected))


@pytest.mark.parametrize(
    ("target", "term"),
    [
        ("min(a, 2) * (b + 2 * c)", "a * (b + 2 * c)"),
        ("a^1.6 * (b + 2 * c)", "a * (b + 2 * c)"),
        ("(a + 1) * log(b + 2 * c)", "a * log(b + 3 * c)"),
    ],
)
def test_a_few_rounds_of_edits_mend_most_of_what_a_term_lacks(target, term):
    fit, variation = fitted(target, term)
    children = [plain(child) for _ in range(10) for child in edited(fit, 1, variation, 1)]
    small = [one for one in children if one.size <= tree(term).size + 2 and np.isfinite(variation.sample(one)).all()]
    losses = [Fit(fit.likelihood, [child]).loss for child in small]
    least = fitted(target, target)[0].loss
    assert min(losses) - least < (fit.loss - least) / 3


def test_cuts_are_smaller_and_a_curve_gives_way_to_its_line():
    fit, _ = fitted("a", "a")
    term = plain(tree("(a + 10 * tanh(0.1 * b)) * min(c, 2)"))
    smaller = cuts(fit.likelihood.sample, term)
    assert all(cut.size < term.size for cut in smaller) and tree("min(c, 2)") in smaller
    straight = [cut for cut in smaller if "tanh" not in repr(cut) and len(columns_of(cut)) == 3]
    values = fit.likelihood.sample.matrix([term, *straight])
    assert np.corrcoef(values)[0, 1:].max() > 0.9999


@pytest.mark.parametrize("inner", ["a - 2 * b + c", "log(a * b / c)"])
def test_a_blend_finds_the_direction_in_which_the_residual_curves(inner):
    wanted = Formula.parse(inner).evaluate(FRAME)
    fit, variation = fitted((wanted - wanted.mean()) ** 2 + NOISE, *"abcde")
    found = [blend for _ in range(4) for blend in blends(fit, variation, [*map(column, "abcde")], 0)]
    ranks = pd.DataFrame(fit.likelihood.sample.matrix(found).T).corrwith(pd.Series(wanted), method="spearman")
    assert ranks.abs().max() > 0.97


def test_one_wrong_row_among_certain_ones_promises_no_more_than_it_costs():
    events = (FRAME.a + 4 * NOISE > 1.7).to_numpy(float)
    events[row := int(FRAME.a.argmin())] = 1
    fit, _ = fitted(events, "a", kind=Logistic)
    spike = call(">", float(FRAME.a[row]) + 1e-5, column("a"))
    promised = gains(fit.inverse, fit.beta, fit.products([spike])).saved[0, 0] / 2
    assert 0.5 < promised / fit.likelihood.losses(fit.eta)[row] < 1.2


def plan(fit, trees, aim):
    nodes = np.array([1, *(one.size + 3 for one in (*fit.terms, *trees))])
    return Plan(fit, trees, np.column_stack([np.full(len(nodes), 5), nodes, nodes]), np.zeros(len(nodes)), aim)


def test_a_plan_takes_what_pays_and_drops_what_does_not():
    fit, _ = fitted("a * b + c", "a", "b", "d")
    steps = plan(fit, [*map(tree, ["a * b", "c", "e"])], Aim(0, (0, 0), 100, 100, 100)).steps
    assert set(steps[-1].terms) == {tree("a * b"), tree("c")}


def test_over_the_cap_the_node_penalty_rises_just_enough_to_shed_the_weakest_term():
    fit, _ = fitted("a + 0.5 * b + 0.02 * c", "a", "b", "c")
    (step,) = plan(fit, [], Aim(0.1, (0, np.inf), 12, 12, 100)).steps
    lost = (Fit(fit.likelihood, step.terms).training_loss - fit.training_loss) / fit.dispersion
    assert step.terms == (tree("a"), tree("b")) and step.penalty == pytest.approx((lost - 5) / 4, rel=0.02)


@pytest.mark.parametrize(
    ("clear", "cluttered"),
    [
        ("min(a, 2)", "a > 2"),
        ("log(a) * (b > 2)", "log(a + (b > 2))"),
        ("a * b / c", "a * b * d / c"),
        ("log(min(a, 2))", "sqrt(log(min(a, 2)))"),
    ],
)
def test_clutter(clear, cluttered):
    assert clutter(tree(clear)) < clutter(tree(cluttered))


@settings(max_examples=15)
@given(st.floats(1.2, 2.3), st.sampled_from([-0.3, -0.1, 0.1, 0.3]))
def test_a_threshold_moves_to_the_best_of_all_places(true, error):
    fit, _ = fitted(f"a + c * (b > {true})", "a", f"c * (b > {true + error})")
    rest = fit.likelihood.y - fit.eta + fit.weights[1] * fit.likelihood.sample(fit.terms[1])
    best = min(FRAME.b, key=lambda b: np.sum((rest - fit.weights[1] * FRAME.c.values * (FRAME.b.values > b)) ** 2))
    (moved,) = sharpened(fit, fit.terms[1], 2)
    np.testing.assert_array_equal(Formula(moved).evaluate(FRAME), FRAME.c * (FRAME.b > best))


def test_a_threshold_that_is_right_stays_and_a_new_one_is_placed():
    fit, _ = fitted("a + (b > 1.7) + 3 * (c > 2.96)", "a", "b > 1.7")
    assert sharpened(fit, fit.terms[1], 2) == []
    assert sharpened(fit, tree("c > 2.9"), 0) == [tree("c > 2.96")]


def test_a_threshold_is_not_put_at_an_overflow():
    fit, _ = fitted("a + 3 * (b > 2.218)", "a")  # where exp(40 * b) passes what float32 can hold
    (moved,) = sharpened(fit, tree("exp(40 * b) > 1e35"), 0)
    assert 1e38 < moved.args[1].value < np.inf


@pytest.mark.parametrize(
    ("curve", "steps"), [("tanh(40 - 20 * a)", ["a > 2"]), ("abs(a - 1.75)", []), ("a * b + c", [])]
)
def test_a_steep_curve_suggests_its_step(curve, steps):
    assert as_step(fitted("a")[0].likelihood.sample, tree(curve)) == [*map(tree, steps)]


@settings(max_examples=15)
@given(st.floats(6, 28), st.floats(-3, 3))
def test_a_wave_is_found_with_its_rate_and_phase(rate, phase):
    truth = f"sin({rate} * c + {phase:.3f})"
    (wave,) = waves(fitted(f"a + {truth}", "a")[0], [*map(column, "abcde")], 1)
    assert np.corrcoef(Formula(wave).evaluate(FRAME), Formula.parse(truth).evaluate(FRAME))[0, 1] > 0.97

"""The search's fast paths against slow, obvious versions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_formulas import ROWS, formulas
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

from genmodel import Formula
from genmodel.evolve import Options
from genmodel.evolve.finish.wording import short_thresholds
from genmodel.evolve.fit import constants
from genmodel.evolve.fit.likelihood import Likelihood, Logistic, Poisson
from genmodel.evolve.fit.weights import Fit, gains
from genmodel.evolve.propose.screen import Screen
from genmodel.evolve.space.admissible import Admissibility
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.normal import plain
from genmodel.evolve.space.sample import Sample
from genmodel.formula.digits import outward, shortest
from genmodel.formula.simplify import simplify, tidied
from genmodel.table.rows import Rows

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.uniform(0.5, 3, (400, 3)), columns=list("abc")).assign(
    n=RNG.integers(0, 12, 400).astype(float), g=pd.Categorical(RNG.choice(list("pqrs"), 400))
)
AMOUNT = (FRAME.a * FRAME.b + RNG.gamma(2, 0.5, 400)).to_numpy()
WEIGHTS = RNG.uniform(0.5, 2, 400)


def trees(*texts):
    return [Formula.parse(text).tree for text in texts]


def sample(target=AMOUNT, weights=None, dtype=np.float64):
    return Sample(Data(Rows(FRAME, target, False, weights), 0), 400, dtype)


@settings(max_examples=100)
@given(formulas())
def test_cached_values_equal_the_formula(formula):
    frame = ROWS.assign(max=pd.Categorical(["a", "a", 'it\'s "x"', None, "größe", None, "Z", "b"]))
    data = Data(Rows(frame, np.arange(8.0), False), 0)
    expected = Formula(formula.tree, data.clauses(formula.tree)).evaluate(frame)
    rows = Sample(data, 8, np.float64)
    with np.errstate(all="ignore"):
        for values in rows.matrix([formula.tree] * 2):
            np.testing.assert_allclose(values[np.isfinite(expected)], expected[np.isfinite(expected)])


@pytest.mark.parametrize(
    ("kind", "target", "peer"),
    [
        (Likelihood, AMOUNT, LinearRegression()),
        (Logistic, (AMOUNT > 4) * 1.0, LogisticRegression(alpha=0, tol=1e-8, max_iter=1000)),
        (Poisson, AMOUNT, PoissonRegressor(alpha=0, tol=1e-8)),
    ],
)
def test_weights_equal_scikit_learns(kind, target, peer):
    rows, terms = sample(target, WEIGHTS), trees("a", "log(b)", 'g = "p"')
    likelihood = kind(rows)
    peer.fit(rows.matrix(terms).T, target, sample_weight=WEIGHTS)
    np.testing.assert_allclose(likelihood.unit * Fit(likelihood, terms).weights, np.ravel(peer.coef_), atol=0.02)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gains_equal_refitting(dtype):
    likelihood = Likelihood(sample(weights=WEIGHTS, dtype=dtype))
    terms, candidates = trees("a", "b", "c * n"), trees("a * b", "sqrt(a)", "min(n, 4) + b")

    def squares(terms):
        return 2 * likelihood.losses(Fit(likelihood, terms).eta).sum()

    fit = Fit(likelihood, terms)
    saved, _, pairs = gains(fit.inverse, fit.beta, fit.products(candidates))
    for new, row, pair in zip(candidates, saved, pairs):
        rests = [[term for j, term in enumerate(terms, 1) if j not in out] for out in ([], [1], [2], [3], pair)]
        np.testing.assert_allclose(row, [squares(terms) - squares([*rest, new]) for rest in rests], atol=0.02)


def test_the_loss_is_that_of_leaving_each_row_out():
    likelihood, terms = Likelihood(sample()), trees("a", "b^3")
    x, y = np.column_stack([np.ones(400), *likelihood.sample.matrix(terms)]), likelihood.y
    errors = [y[i] - x[i] @ np.linalg.lstsq(np.delete(x, i, 0), np.delete(y, i))[0] for i in range(400)]
    assert Fit(likelihood, terms).loss == pytest.approx(np.sum(np.square(errors)) / 2)


@pytest.mark.parametrize(
    "text",
    [
        "sin(2.5 * a) / (b + 0.3) - cos(0.7 * c)",
        "log(a + 1.5)^1.3 * tanh(0.4 * b) * exp(-0.2 * c)",
        "min(a, 1.7) * max(b, 2.2) + abs(c - 1.1) + (n > 3)",
        "sqrt(a + 0.1) + log1p(0.3 * b) + asin(0.2 * c) + slog(a - 1.2) + ssqrt(b - 4.4) - 1.5^c",
    ],
)
def test_derivatives_equal_differences(text):
    rows, (tree,) = sample(), trees(text)
    values = np.array(constants.tunable(tree))
    for step, slope in zip(1e-7 * np.eye(len(values)), constants.derivatives(rows, tree), strict=True):
        moved = constants.replaced(tree, iter(values + step))
        np.testing.assert_allclose((rows(moved) - rows(tree)) / 1e-7, slope, atol=1e-4)


def test_the_screen_scores_a_find_as_regression_does():
    sensitivity = (FRAME.a - FRAME.a.mean()).to_numpy()
    rows = sample(
        sensitivity * (FRAME.n > 7).to_numpy() + np.random.default_rng(1).normal(0, 0.3, 400), dtype=np.float32
    )
    fit = Fit(Likelihood(rows), trees("a"))
    with np.errstate(all="ignore"):
        screen = Screen(rows, Grammar(rows.data, Options()))
        (find,) = screen(fit, np.float32([sensitivity]), screen.sources, np.float32([4]), np.float32([0]), 20, 1)
    assert find.shape == trees("n > 7")[0]
    slope = np.linalg.lstsq(np.column_stack([sensitivity * rows(find.shape), sensitivity]), fit.residual)[0][0]
    assert find.slope == pytest.approx(slope, rel=1e-3)


def test_duplicates_are_one_term():
    assert len({plain(simplify(tree)) for tree in trees("a + b", "b + a", "2 * (a + b)", "3 * a + 3 * b - 1")}) == 1
    assert len({plain(simplify(tree)) for tree in trees("a * b", "b * a", "-(2 * b) * a / 5")}) == 1


@pytest.mark.parametrize(
    "text", ["a / n", "log(a - b)", "sin(0.3 * a)", "cos(37 * n)", 'sqrt(g = "p")', "(a + 330) * b", "min(n, 0.01)"]
)
def test_misleading_terms_are_kept_out(text):
    admissible = Admissibility(sample())
    with np.errstate(all="ignore"):
        assert not admissible.allows(trees(text)[0])
    assert all(map(admissible.allows, trees("a / (n + 1)", "cos(0.52 * n)", "(a + 1) * min(n, 2)", 'a * (g = "p")')))


@given(st.floats(-1e200, 1e200), st.floats(0, 1))
def test_short_numbers_stay_in_their_range(value, share):
    low, high = value - share * abs(value), value + share * abs(value)
    assert low <= shortest(value, low, high) <= high
    assert outward(low, high)[0] <= low <= high <= outward(low, high)[1]


def test_short_numbers():
    assert [shortest(2.7312, 2.7312 - leeway, 2.7312 + leeway) for leeway in (0.5, 0.05, 0.005, 0)] == [
        3,
        2.7,
        2.73,
        2.7312,
    ]


@settings(max_examples=200)
@given(formulas())
def test_tidying_keeps_the_value(formula):
    tidy, bare = Formula(tidied(formula.tree)), Formula(formula.tree).evaluate(ROWS)
    assert tidy.size <= formula.size
    np.testing.assert_allclose(tidy.evaluate(ROWS)[np.isfinite(bare)], bare[np.isfinite(bare)], rtol=1e-7, atol=1e-7)


def test_terms_are_worded_for_their_reader():
    written = trees("-2 * a + 214", "1 - a + 2", "sqrt(a)^0.6", "1 - -2 * a", "a + b - 1")
    assert list(map(tidied, written)) == trees("214 - 2 * a", "3 - a", "a^0.3", "1 + 2 * a", "a + b - 1")
    rows, (long,) = sample(), trees("n - 0.20000123 * (a > 1.50000321) > 6.43219")
    short = short_thresholds(rows, long)
    assert len(Formula(short).expression) < 28
    np.testing.assert_array_equal(rows(short), rows(long))

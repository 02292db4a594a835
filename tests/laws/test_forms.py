import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from deap import gp
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from genmodel import Formula
from genmodel.evolve.laws.candidate import Converter, Draft
from genmodel.evolve.laws.fitting import Problem
from genmodel.evolve.laws.form import Columns, CompiledForm, Factor, monomial, released
from genmodel.evolve.laws.functions import FUNCTIONS
from genmodel.evolve.laws.library import Library, Screen
from genmodel.evolve.laws.measurements import Measurements, Precision
from genmodel.evolve.laws.mutation import mutants
from genmodel.evolve.laws.numbers import nearest_scale
from genmodel.evolve.laws.snapping import snapped
from genmodel.evolve.laws.waves import WaveFinder
from genmodel.evolve.laws.workspace import Workspace
from genmodel.evolve.laws.writing import Writer, algebra_of
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.genes import tree_of
from genmodel.evolve.space.normal import plain
from genmodel.formula import PRIMITIVES
from genmodel.formula.algebra import parsed
from genmodel.formula.printing import show
from genmodel.formula.tree import column
from genmodel.table.rows import Rows

X = np.random.default_rng(0).uniform([[0.5], [0.5], [-1]], [[1.5], [1.2], [1]], (3, 200))
COLUMNS, TABLE = Columns(X), pd.DataFrame(dict(zip("abc", X)))
CONVERTER = Converter(Measurements(Data(Rows(TABLE, X[0], False), 0), "abc"))

monomials = st.builds(
    lambda a, b, c, scale: monomial(np.array([a, b, c], float), scale),
    st.sampled_from([0, 1, -1, 2, 0.5]),
    st.sampled_from([0, 1, -2]),
    st.sampled_from([0, 0, 1, 2]),
    st.sampled_from([0.2, -0.3, 1, -1, 0.123, math.pi / 8]),
)


def with_factor(terms):
    factors = st.builds(Factor, st.sampled_from(sorted(FUNCTIONS)), st.lists(terms, min_size=1, max_size=3).map(tuple))
    return st.builds(
        lambda term, factor, power, odd: term.times(factor, 1 if factor.op == "exp" else power, odd),
        *(terms, factors, st.sampled_from([1, -1, 2, 0.5]), st.booleans()),
    )


forms = st.lists(st.recursive(monomials, with_factor, max_leaves=5), min_size=1, max_size=3).map(tuple)


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def tame(compiled):
    """Away from the poles and the edges of the domains, where two ways to compute a value may differ."""
    values = compiled.now()
    for term, inner in zip(compiled.terms, compiled.inner):
        for factor, (argument, value, _) in zip(term.factors, inner):
            assume(np.abs(value).min() > 1e-4 and np.abs(argument).max() < (0.99 if factor.op == "asin" else 20))
            assume(np.abs(argument).min() > 1e-4)
    return values


def written(form, tolerance=1e-12):
    return Writer([column(name) for name in "abc"], tolerance, PRIMITIVES)(algebra_of(form, COLUMNS))


@settings(max_examples=80, suppress_health_check=list(HealthCheck))
@given(forms)
def test_the_jacobian_is_that_of_small_steps(form):
    compiled = CompiledForm(released(form), COLUMNS)
    tame(compiled)
    rows = compiled.jacobian(np.ones(COLUMNS.count))
    for row, step in zip(rows, 1e-8 * np.eye(len(rows))):
        slope = (
            compiled(compiled.moved(compiled.theta, step)) - compiled(compiled.moved(compiled.theta, -step))
        ) / 2e-8
        np.testing.assert_allclose(row, slope, rtol=1e-3, atol=1e-4 * np.abs(rows).max())


@settings(max_examples=80, suppress_health_check=list(HealthCheck))
@given(forms)
def test_writing_a_form_keeps_its_values(form):
    values = tame(CompiledForm(form, COLUMNS))
    np.testing.assert_allclose(Formula(written(form)).evaluate(TABLE), values, rtol=1e-6, atol=1e-8)


@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(forms)
def test_a_candidates_genes_spell_its_form_and_read_back_as_it(form):
    values = tame(CompiledForm(form, COLUMNS))
    genes = list(CONVERTER.candidate(Draft(form)))
    np.testing.assert_allclose(Formula(tree_of(genes)).evaluate(TABLE), values, rtol=1e-6, atol=1e-8)
    read = CONVERTER.form(tree_of(genes))
    np.testing.assert_allclose(CompiledForm(read, COLUMNS).now() if read else 0, values, rtol=1e-6, atol=1e-8)


def test_a_candidate_forgets_its_form_when_its_genes_change():
    parent = CONVERTER.candidate(Draft((monomial(np.array([2.0, -1, 0]), 3),)))
    child = copy.deepcopy(parent)
    assert child.memory is parent.memory and pickle.loads(pickle.dumps(child)).memory.form[0].values[0] == 3
    child[child.searchSubtree(len(child) - 1)] = [gp.Terminal(4.0, False, object)]
    assert child.memory is None and parent.memory
    assert CONVERTER.form(child.tree)[0].values.tolist() == [3, 2, 4, 0]
    assert CONVERTER.form(Formula.parse("max(a, 1) * b").tree) == ()


@pytest.mark.parametrize(
    ("terms", "text"),
    [
        ([((1, -2, 0), 3 / (4 * math.pi))], "3 * a / (4 * pi * b^2)"),
        ([((0.5, -0.5, 0), 2 * math.pi)], "2 * pi * sqrt(a / b)"),
        ([((1, 0, 0), 1 / 8.314)], "a / 8.314"),
        ([((0, -1, 0), math.log(2))], "log(2) / b"),
        ([((2, 0, 1), 1), ((1, 1, 1), -2), ((0, 2, 1), 1)], "c * (a - b)^2"),
    ],
)
def test_a_law_is_written_as_a_textbook_would(terms, text):
    assert show(written(tuple(monomial(np.array(powers, float), scale) for powers, scale in terms))) == text


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_functions_value_and_slope_are_those_of_its_spelling(name):
    function, c = FUNCTIONS[name], 0.9 * X[2]
    values, above = (Formula(function.spell(column("c"))).evaluate({"c": c + step}) for step in (0, 1e-8))
    np.testing.assert_allclose(function.value(c), values)
    np.testing.assert_allclose(function.slope(values, c), (above - values) / 1e-8, rtol=1e-4, atol=1e-6)
    assert function.positive == (function.value(9 * c) > 0).all()


def test_nested_absolute_values_are_read_as_one():
    (term,) = CONVERTER.form(Formula.parse("sqrt(abs(abs(abs(c))))").tree)
    np.testing.assert_allclose(CompiledForm((term,), COLUMNS).now(), np.sqrt(np.abs(X[2])))


def test_a_form_that_is_zero_on_every_row_can_be_mutated():
    workspace = Workspace(Measurements(Data(Rows(TABLE, X[0], False), 0), "abc"), 100, PRIMITIVES)
    term = monomial(np.array([1.0, 0, 0]))
    assert mutants(workspace, workspace.problem.fit((term, term.scaled(-1)), 0), (term,))


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(forms)
def test_the_normal_form_of_a_term_agrees_with_the_algebra_but_for_scale_and_shift(form):
    assume(np.ptp(tame(CompiledForm(form, COLUMNS))) > 1e-3)
    tree, leaves = CONVERTER.candidate(Draft(form)).tree, [column(name) for name in "abc"]
    canonical = Writer(leaves, 0, PRIMITIVES).sum(parsed(tree, leaves))
    fast, slow = (Formula(one).evaluate(TABLE) for one in (plain(tree), canonical))
    assert abs(np.corrcoef(fast, slow)[0, 1]) == pytest.approx(1, abs=1e-9)


def test_the_screen_agrees_with_least_squares():
    rng = np.random.default_rng(1)
    rows, features, (sensitivity, residual) = (
        rng.normal(size=(3, 60)),
        rng.normal(size=(5, 60)),
        rng.normal(size=(2, 60)),
    )
    before = np.linalg.lstsq(rows.T, residual)[1][0]
    fits = [np.linalg.lstsq(np.vstack([rows, feature * sensitivity]).T, residual) for feature in features]
    savings, weights = Screen(rows, residual)(features, sensitivity)
    np.testing.assert_allclose(savings, [before - fit[1][0] for fit in fits])
    np.testing.assert_allclose(weights, [fit[0][-1] for fit in fits])


def test_the_periodogram_finds_the_argument_and_its_rate():
    peak = WaveFinder(Library(COLUMNS, frozenset(FUNCTIONS))).peaks(np.cos(25 * X[0] / X[1]), 1)[0]
    assert peak.angle.powers.tolist() == [1, -1, 0] and peak.angle.values[0] == pytest.approx(25, rel=0.02)


@pytest.mark.parametrize(("power", "expected"), [(2, 2), (1.87, pytest.approx(1.87, abs=0.01))])
def test_only_what_the_noise_allows_is_snapped(power, expected):
    y = X[0] ** power / X[1] * (1 + 0.01 * np.random.default_rng(2).normal(size=200))
    problem = Problem(X, y)
    fitted = snapped(problem, problem.fit(released((monomial(np.zeros(3)),)), 30), 12)
    assert fitted.form[0].values.tolist() == [1, expected, -1, 0]


def test_only_a_precise_estimate_is_taken_for_a_multiple_of_pi():
    assert nearest_scale(6.28, 0.005)[0] == 2 * math.pi
    assert nearest_scale(6.28, 0.2)[0] == 6


def test_the_precision_of_a_column():
    values, at = X[0] * 10, np.array([7.0, 12.0])
    np.testing.assert_allclose(Precision(values.round(2), 0.01)(at), [0.01, 0.01])
    np.testing.assert_allclose(Precision(np.array([float(f"{v:.4g}") for v in values]), 0.01)(at), [0.001, 0.01])
    assert not Precision(values.round(), 0.01)(at).any()

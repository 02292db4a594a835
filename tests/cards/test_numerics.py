"""The cards' fast paths, each against a slow and obvious version."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genmodel.evolve.cards.groups import segmentations
from genmodel.evolve.cards.lines import Backfitting
from genmodel.evolve.cards.shapes import Shapes
from genmodel.evolve.cards.teacher import VARIANCES, Teacher, blocks_of, centred
from genmodel.evolve.cards.variables import NumberVariable
from genmodel.evolve.fit.likelihood import Likelihood
from genmodel.evolve.options import Options
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula.tree import column, missing
from genmodel.table.rows import Rows

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"a": RNG.gamma(2, 3, 600).round(2), "b": RNG.normal(size=600)})
FRAME["b"] += FRAME.a / 5
TARGET = np.minimum(FRAME.a, 6).to_numpy() + FRAME.b.to_numpy() + RNG.normal(size=600)
FRAME.loc[::9, "a"] = np.nan
DATA = Data(Rows(FRAME, TARGET, False), 0)
SAMPLE = Sample(DATA, 600)
A, B = NumberVariable(SAMPLE, column("a"), [missing("a")]), NumberVariable(SAMPLE, column("b"))


@pytest.fixture(autouse=True)
def quiet_arithmetic():
    with np.errstate(all="ignore"):
        yield


def test_bends_steps_and_flags_are_exact_from_their_values_at_the_points():
    shapes = Shapes(A, Grammar(DATA, Options()))
    exact = [0, *shapes.bends, *shapes.flags]
    assert len(exact) > 60
    wanted = SAMPLE.matrix([shapes.shapes[j].tree for j in exact])
    np.testing.assert_allclose(A.rows(shapes.tables[exact]), wanted, atol=1e-4)


def test_the_points_gram_matrix_is_that_of_the_rows():
    mass, basis = RNG.random(600), A.basis.toarray()
    np.testing.assert_allclose(A.gram(mass), basis.T @ (basis * mass[:, None]), atol=1e-9)


def test_a_lines_gain_is_what_least_squares_loses_without_it():
    teacher = Teacher(Likelihood(SAMPLE), [*blocks_of(A, 6), *blocks_of(B, 6)], np.empty(0))
    backfitting = Backfitting(teacher, {v: Shapes(v, Grammar(DATA, Options())) for v in (A, B)})
    backfitting.fit(1.0)
    root, last = np.sqrt(backfitting.mass), backfitting.order[-1]

    def loss(variables):
        rows = np.vstack([np.ones(600), *(v.rows(backfitting.lines[v].tables) for v in variables)])
        return np.linalg.lstsq((rows * root).T, backfitting.target / root)[1][0] / 2

    assert backfitting.lines[last].gain == pytest.approx(loss(backfitting.order[:-1]) - loss([A, B]), rel=1e-4)


def test_the_evidence_for_a_feature_is_the_ratio_of_marginal_likelihoods():
    likelihood = Likelihood(SAMPLE)
    teacher = Teacher(likelihood, blocks_of(A, 6), np.empty(0))
    feature = centred(np.sign(FRAME.b.to_numpy() - FRAME.b.median())[None]).astype(float)
    priors = np.append(1e6, np.repeat(teacher.variances, [len(block.rows) for block in teacher.blocks]))
    known = teacher.dispersion * np.eye(600) + (teacher.design.T * priors) @ teacher.design

    def log_marginal(covariance):
        return -(likelihood.y @ np.linalg.solve(covariance, likelihood.y) + np.linalg.slogdet(covariance)[1]) / 2

    best = max(log_marginal(known + v / teacher.mass.sum() * feature.T @ feature) for v in VARIANCES[7:14])
    assert teacher.evidence_for(feature) == pytest.approx(best - log_marginal(known), rel=0.01)


@given(st.lists(st.tuples(st.integers(-20, 20), st.integers(1, 9)), min_size=1, max_size=7))
def test_no_other_grouping_of_neighbours_leaves_less_error(levels):
    values, weights = np.array(levels, float).T

    def error(starts):
        runs = zip(np.split(values, starts[1:]), np.split(weights, starts[1:]))
        return sum(w @ (v - np.average(v, weights=w)) ** 2 for v, w in runs)

    for count, starts in enumerate(segmentations(values, weights, 4)):
        others = [[0, *cuts] for cuts in itertools.combinations(range(1, len(values)), count)]
        assert error(starts) == pytest.approx(min(map(error, others)), abs=1e-9)

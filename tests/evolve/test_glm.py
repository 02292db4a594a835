"""The one GLM solver against scikit-learn, and the search's fast path against it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import PoissonRegressor

from genmodel import glm
from genmodel.evolve.fit.likelihood import Likelihood, Logistic, Poisson
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.sample import Sample
from genmodel.table.rows import Rows

RNG = np.random.default_rng(10)
X, WEIGHTS = RNG.normal(size=(3, 500)), RNG.uniform(0.5, 1.5, 500)
MATRIX = np.vstack([np.ones(500), X])
COUNTS = 1.0 * RNG.poisson(np.exp(X[0] - 0.5 * X[1]))


def test_poisson_with_a_prior_for_each_weight_equals_scikit_learns():
    precisions = np.array([1, 40, 900])
    beta = glm.fit(MATRIX, glm.Deviance(glm.POISSON, COUNTS, WEIGHTS), glm.Ridge(precisions)).beta
    peer = PoissonRegressor(alpha=1 / WEIGHTS.sum(), solver="newton-cholesky", tol=1e-10)
    peer.fit(X.T / np.sqrt(precisions), COUNTS, WEIGHTS)
    assert beta == pytest.approx([peer.intercept_, *(peer.coef_ / np.sqrt(precisions))], abs=1e-5)


def test_an_offset_takes_its_part_of_the_weight():
    plain, offset = (glm.fit(MATRIX, glm.Deviance(glm.POISSON, COUNTS, WEIGHTS, part)).beta for part in (0.0, X[0]))
    assert plain - offset == pytest.approx([0, 1, 0, 0], abs=1e-4)


def test_halving_recovers_from_a_start_that_is_far_off():
    loss = glm.Deviance(glm.LOGISTIC, 1.0 * (COUNTS > 0), WEIGHTS)
    assert glm.fit(MATRIX, loss, start=np.array([8.0, -9, 9, 9])).beta == pytest.approx(
        glm.fit(MATRIX, loss).beta, abs=1e-3
    )


@pytest.mark.parametrize("kind", [Likelihood, Logistic, Poisson])
@pytest.mark.parametrize(("dtype", "nats"), [(np.float64, 0.003), (np.float32, 1)])
def test_the_searchs_weights_are_the_solvers(kind, dtype, nats):
    target = 1.0 * (COUNTS > 0) if kind is Logistic else COUNTS
    data = Data(Rows(pd.DataFrame(X.T, columns=list("abc")), target, kind is Logistic, WEIGHTS), 0)
    likelihood = kind(Sample(data, 500, dtype))
    fit = Fit(likelihood, data.leaves)
    best = glm.fit(MATRIX, glm.Deviance(kind.family, likelihood.y.astype(float), likelihood.weights.astype(float)))
    assert (fit.training_loss - best.loss) / fit.dispersion == pytest.approx(0, abs=nats)

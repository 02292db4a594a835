"""Choosing the strength of a ridge or lasso penalty by cross-validation.

One pass over the rows gives each fold's quadratic model of the loss. Every strength is then tried on those small
matrices alone.
"""

import math
import warnings
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
lazy from sklearn import config_context
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.linear_model import lasso_path

from genmodel import glm, measure
from genmodel.glm import Quadratic, Ridge

WIDE = 500  # terms; with more, each factorisation is dear, and one fold chooses the penalty


@dataclass(frozen=True)
class Lasso:
    strength: float

    def __call__(self, beta: np.ndarray) -> float:
        return float(self.strength * np.abs(beta[1:]).sum())

    def minimum(self, loss: Quadratic, start: np.ndarray) -> np.ndarray:
        matrix, response = loss.root
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            warnings.simplefilter("ignore", ConvergenceWarning)  # what is left lies between collinear columns
            slopes = lasso_path(
                matrix,
                response,
                alphas=[self.strength / len(response)],
                coef_init=start[1:].copy(),
                precompute=False,
                copy_X=False,
                check_input=False,
                max_iter=200,
            )[1][:, 0]
        return np.append((loss.pull[0] - loss.hessian[0, 1:] @ slopes) / loss.hessian[0, 0], slopes)


def _strengths(kind: type[Ridge] | type[Lasso], loss: Quadratic) -> np.ndarray:
    """From the strongest to the weakest."""
    if kind is Ridge:
        return loss.hessian[0, 0] * np.logspace(2, -6, 17)
    emptying = np.abs(loss.pull - loss.hessian[0] * loss.pull[0] / loss.hessian[0, 0]).max()
    return emptying * np.logspace(0, -4, 17)


class Choice(NamedTuple):
    """A penalty, with its loss on the folds left out and the coefficients that were fitted without each."""

    penalty: glm.Penalty
    loss: float
    betas: list[np.ndarray]


class OutOfFold(NamedTuple):
    gini: float
    loss: float  # as a share of the intercept's alone


class Problem:
    """A loss and its terms. `matrix` has a row for each term, the first all ones; `edges` bound the folds."""

    def __init__(self, matrix: np.ndarray, deviance: glm.Deviance, edges: np.ndarray | None = None) -> None:
        self.matrix, self.deviance, self.target, self.weights = matrix, deviance, deviance.target, deviance.weights
        self.linear = deviance.family is glm.NORMAL  # the quadratic model of the loss is exact
        self.edges = np.array([0, len(self.target)]) if edges is None else edges
        if len(matrix) > WIDE:
            self.edges = np.unique(self.edges[[0, 1, -1]])
        intercept = glm.fit(matrix[:1], deviance).beta[0] if np.ndim(deviance.offset) else deviance.start
        self.null = np.append(intercept, np.zeros(len(matrix) - 1))
        self._latest: tuple[np.ndarray, list[Quadratic]] | None = None

    def loss(self, beta: np.ndarray) -> float:
        """Half the deviance."""
        return float(self.deviance.losses(beta @ self.matrix).sum())

    def whole(self, beta: np.ndarray) -> Quadratic:
        first, *rest = self._folds(beta)
        return sum(rest, first)

    def fit(self, penalty: glm.Penalty, start: np.ndarray | None = None, tolerance: float = 1e-5) -> np.ndarray:
        beta = self.null if start is None else start
        if self.linear:
            return penalty.minimum(self.whole(beta), beta)
        tolerance = max(tolerance, 1e-2) if len(beta) > WIDE else tolerance
        return glm.fit(self.matrix, self.deviance, penalty, beta, tolerance, self.whole).beta

    def choose(self, kind: type[Ridge] | type[Lasso], start: np.ndarray, shares: Any = 1.0) -> Choice:
        """The strength that does best on the folds left out, the loss being modelled about `start`.

        A ridge's `shares` are each term's multiple of that strength.
        """
        whole, folds = self.whole(start), self._folds(start)
        if len(folds) < 2 or len(start) == 1:
            return Choice(Ridge(1.0), math.inf, [])
        folds = folds[:1] if len(start) > WIDE else folds
        others = [whole - fold for fold in folds]
        betas, path = [self.null] * len(folds), []
        for strength in _strengths(kind, whole).tolist():
            eased = kind(strength * others[0].hessian[0, 0] / whole.hessian[0, 0] * shares)
            betas = [eased.minimum(loss, beta) for loss, beta in zip(others, betas)]
            path.append(Choice(kind(strength * shares), sum(fold(beta) for fold, beta in zip(folds, betas)), betas))
            # The weak end of the path is the dear one on a wide table, and is not visited once the loss is climbing.
            if len(path) > 3 and path[-1].loss > path[-2].loss > path[-3].loss and len(start) > 100:
                break
        return min(path, key=lambda choice: choice.loss)

    def out_of_fold(self, choice: Choice) -> OutOfFold:
        """How each row's sum does under the coefficients that were fitted without it."""
        if not choice.betas:
            return OutOfFold(0.0, 1.0)
        edges = self.edges[: len(choice.betas) + 1]
        sums, rows = np.full(len(self.target), self.null[0]), slice(edges[-1])
        null = self.deviance.losses(sums)[rows].sum()
        for beta, (first, last) in zip(choice.betas, pairwise(edges.tolist())):
            sums[first:last] = beta @ self.matrix[:, first:last]
        with np.errstate(all="ignore"):
            loss = np.nan_to_num(self.deviance.losses(sums)[rows].sum() / null, nan=math.inf)
        # A fold's intercept is low if the high targets were left out of it, and would rank the folds backwards.
        scores = (sums + self.deviance.offset)[rows] - np.repeat([beta[0] for beta in choice.betas], np.diff(edges))
        return OutOfFold(float(np.nan_to_num(measure.gini(self.target[rows], scores, self.weights[rows]))), float(loss))

    def _folds(self, beta: np.ndarray) -> list[Quadratic]:
        if self._latest is None or not (self.linear or np.array_equal(beta, self._latest[0])):
            eta = beta @ self.matrix
            residual, curvature = self.deviance.derivatives(eta)
            working, folds = residual + curvature * eta, [slice(*ends) for ends in pairwise(self.edges.tolist())]
            self._latest = beta, [Quadratic.of(self.matrix[:, fold], curvature[fold], working[fold]) for fold in folds]
        return self._latest[1]

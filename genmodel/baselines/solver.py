"""Least squares and logistic regression, plain or penalised, worked on Gram matrices.

One pass over the rows gives each fold's quadratic model of the loss. Every strength of a penalty is then
cross-validated on those small matrices alone.
"""

import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import linalg

from genmodel.measure import logistic

_BLOCK = 4096  # rows
_STEPS = 30
WIDE = 500  # terms; with more, each factorisation is dear, and one fold chooses the penalty


@dataclass(frozen=True)
class Quadratic:
    """The loss `beta' hessian beta / 2 - pull' beta`, where `beta[0]` is the intercept."""

    hessian: np.ndarray
    pull: np.ndarray

    def __call__(self, beta: np.ndarray) -> float:
        return float(beta @ (self.hessian @ beta / 2 - self.pull))

    def __sub__(self, other: Quadratic) -> Quadratic:
        return Quadratic(self.hessian - other.hessian, self.pull - other.pull)

    @cached_property
    def root(self) -> tuple[np.ndarray, np.ndarray]:
        """A square least-squares problem in the slopes alone that has this loss, the intercept being at its best."""
        upper = linalg.cholesky(_stiffened(self.hessian, 1e-9 * self.hessian[0, 0]), check_finite=False)
        response = linalg.solve_triangular(upper, self.pull, trans="T", check_finite=False)
        return np.asfortranarray(upper[1:, 1:]), response[1:]


@dataclass(frozen=True)
class Ridge:
    strength: float

    def __call__(self, beta: np.ndarray) -> float:
        return float(self.strength * beta[1:] @ beta[1:] / 2)

    def minimum(self, loss: Quadratic, start: np.ndarray) -> np.ndarray:
        # The floor keeps the matrix definite when the classes are separable or the columns collinear.
        stiff = _stiffened(loss.hessian, max(self.strength, 1e-12 * loss.hessian.diagonal().max()))
        return linalg.cho_solve(linalg.cho_factor(stiff.T, overwrite_a=True, check_finite=False), loss.pull)

    @classmethod
    def path(cls, loss: Quadratic) -> list[Ridge]:
        return [cls(loss.hessian[0, 0] * share) for share in np.logspace(2, -6, 17)]


@dataclass(frozen=True)
class Lasso:
    strength: float

    def __call__(self, beta: np.ndarray) -> float:
        return float(self.strength * np.abs(beta[1:]).sum())

    def minimum(self, loss: Quadratic, start: np.ndarray) -> np.ndarray:
        from sklearn import config_context
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import lasso_path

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

    @classmethod
    def path(cls, loss: Quadratic) -> list[Lasso]:
        emptying = np.abs(loss.pull - loss.hessian[0] * loss.pull[0] / loss.hessian[0, 0]).max()
        return [cls(emptying * share) for share in np.logspace(0, -4, 17)]


class Problem:
    """A target and its terms. `matrix` has a row for each term, the first all ones; `edges` bound the folds."""

    def __init__(
        self, matrix: np.ndarray, target: np.ndarray, weights: np.ndarray, binary: bool, edges: np.ndarray | None = None
    ) -> None:
        self.matrix, self.target, self.weights, self.binary = matrix, target, weights, binary
        self.edges = np.array([0, len(target)]) if edges is None else edges
        if len(matrix) > WIDE:
            self.edges = np.unique(self.edges[[0, 1, -1]])
        mean = np.average(target, weights=weights)
        self.null = np.zeros(len(matrix))
        self.null[0] = np.log(mean / (1 - mean)) if binary else mean
        self._latest: tuple[np.ndarray, list[Quadratic]] | None = None

    def loss(self, beta: np.ndarray) -> float:
        """Half the deviance."""
        link = beta @ self.matrix
        if self.binary:
            return float(self.weights @ (np.log1p(np.exp(-np.abs(link))) + np.maximum(link, 0) - self.target * link))
        return float(self.weights @ (self.target - link) ** 2 / 2)

    def residuals(self, beta: np.ndarray) -> np.ndarray:
        link = beta @ self.matrix
        return self.target - (logistic(link) if self.binary else link)

    def whole(self, beta: np.ndarray) -> Quadratic:
        first, *rest = self._folds(beta)
        return Quadratic(sum((q.hessian for q in rest), first.hessian), sum((q.pull for q in rest), first.pull))

    def fit(self, penalty: Ridge | Lasso, start: np.ndarray | None = None) -> np.ndarray:
        """Newton's method, halving a step that an outlier makes too long."""
        beta = self.null if start is None else start
        if not self.binary:
            return penalty.minimum(self.whole(beta), beta)
        loss, tolerance = self.loss(beta) + penalty(beta), 1e-2 if len(beta) > WIDE else 1e-5
        for _ in range(_STEPS):
            step = penalty.minimum(self.whole(beta), beta) - beta
            for length in 0.5 ** np.arange(_STEPS):
                trial = beta + length * step
                if (gain := loss - self.loss(trial) - penalty(trial)) >= 0:
                    beta, loss = trial, loss - gain
                    break
            if not gain > tolerance * loss + 1e-6:
                break
        return beta

    def cross_validated(self, kind: type[Ridge] | type[Lasso], start: np.ndarray) -> np.ndarray:
        """The fit at the strength that does best on the folds left out, the loss being modelled about `start`."""
        whole, folds = self.whole(start), self._folds(start)
        if len(folds) < 2 or len(start) == 1:
            return self.fit(Ridge(1.0))
        folds = folds[:1] if len(start) > WIDE else folds
        others = [whole - fold for fold in folds]
        betas, path, losses = [self.null] * len(folds), kind.path(whole), []
        for penalty in path:
            eased = kind(penalty.strength * others[0].hessian[0, 0] / whole.hessian[0, 0])
            betas = [eased.minimum(loss, beta) for loss, beta in zip(others, betas)]
            losses.append(sum(fold(beta) for fold, beta in zip(folds, betas)))
            # The weak end of the path is the dear one on a wide table, and is not visited once the loss is climbing.
            if len(losses) > 3 and losses[-1] > losses[-2] > losses[-3] and len(start) > 100:
                break
        return self.fit(path[int(np.argmin(losses))], start)

    def _folds(self, beta: np.ndarray) -> list[Quadratic]:
        if self._latest is None or (self.binary and not np.array_equal(beta, self._latest[0])):
            self._latest = beta, [self._quadratic(beta, start, stop) for start, stop in pairwise(self.edges.tolist())]
        return self._latest[1]

    def _quadratic(self, beta: np.ndarray, start: int, stop: int) -> Quadratic:
        hessian, pull = np.zeros((len(beta), len(beta))), np.zeros(len(beta))
        for first in range(start, stop, _BLOCK):
            rows = slice(first, min(first + _BLOCK, stop))
            block, curvature, working = self.matrix[:, rows], self.weights[rows], self.target[rows]
            if self.binary:
                link = beta @ block
                chance = logistic(link)
                variance = np.maximum(chance * (1 - chance), 1e-10)
                curvature, working = curvature * variance, variance * link + working - chance
            scaled = block * np.sqrt(curvature)
            hessian += scaled @ scaled.T
            pull += block @ (self.weights[rows] * working)
        return Quadratic(hessian, pull)


def _stiffened(hessian: np.ndarray, amount: float) -> np.ndarray:
    stiff = hessian.copy()
    stiff.flat[len(stiff) + 1 :: len(stiff) + 1] += amount
    return stiff

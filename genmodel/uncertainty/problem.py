"""The deviance of a tree with parameters, and its minimum."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from genmodel import glm
from genmodel.evolve.fit import least_squares
from genmodel.formula.parametric import Parametric
from genmodel.formula.tree import Node, call

type Bounds = tuple[np.ndarray, np.ndarray]


def linear_predictor(score: Node, family: glm.Family) -> Node:
    """A score is log-odds or a mean. Under a log link, the likelihood takes the logarithm of the mean."""
    if not family.exponential:
        return score
    return score.args[0] if score.op == "exp" else call("log", score)


@dataclass(frozen=True, eq=False)
class Problem:
    """Callers hold `np.errstate`."""

    curve: Parametric  # the linear predictor, `eta`
    family: glm.Family
    target: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> Problem:
        return replace(self, curve=self.curve.take(rows), target=self.target[rows], weights=self.weights[rows])

    @cached_property
    def likelihood(self) -> glm.Deviance:
        return glm.Deviance(self.family, self.target, self.weights)

    @cached_property
    def rounding(self) -> float:
        """The deviance that rounding error alone can leave, or hide."""
        if self.family is glm.NORMAL:
            return 1e-28 * float(self.weights @ self.target**2)
        return 1e-14 * float(self.weights @ (1 + self.target) ** (2 - self.family.power))

    def eta(self, theta: np.ndarray) -> np.ndarray:
        """All NaN if a step overflows or leaves its domain, where a formula with no fill would give a blank."""
        signs: list[tuple[str, int]] = []
        with np.errstate(all="call", under="ignore", call=lambda *sign: signs.append(sign)):
            values = self.curve(theta)
        if signs and not self.curve.fills:
            values = np.nan
        return values if np.ndim(values) else np.full(len(self.target), values)

    def deviance_of(self, eta: np.ndarray) -> np.ndarray:
        """For one row of values, or for each of many. Infinite where it is undefined."""
        deviance = 2 * self.likelihood.losses(eta).sum(axis=-1)
        return np.where(np.isfinite(deviance), np.maximum(deviance, 0), np.inf)

    def deviance(self, theta: np.ndarray) -> float:
        return float(self.deviance_of(self.eta(theta)))

    def minimum(
        self, start: np.ndarray, evaluations: int, bounds: Bounds | None = None, tolerance: float = 1e-13
    ) -> np.ndarray:
        squares = _Residuals(self) if self.family is glm.NORMAL else _Scoring(self)
        return least_squares.minimize(squares, start, evaluations, tolerance, bounds=bounds)


class _Residuals:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.roots = problem, np.sqrt(problem.weights)

    def residual(self, theta: np.ndarray) -> np.ndarray:
        self.size = len(theta)
        return (self.problem.target - self.problem.eta(theta)) * self.roots

    def jacobian(self) -> np.ndarray:
        return self.problem.curve.jacobian(self.size) * self.roots


class _Scoring:
    """A small least-squares problem with the deviance's value, gradient and expected Hessian.

    Its Gauss-Newton steps are those of Fisher scoring, so one solver serves every family.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def residual(self, theta: np.ndarray) -> np.ndarray:
        self.eta, self.size = self.problem.eta(theta), len(theta)
        self.root = math.sqrt(self.problem.deviance_of(self.eta) + self.problem.rounding)
        return np.append(self.root, np.zeros(len(theta)))

    def jacobian(self) -> np.ndarray:
        rows = np.nan_to_num(self.problem.curve.jacobian(self.size), copy=False, posinf=0, neginf=0)
        gradient, curvature = self.problem.likelihood.derivatives(self.eta)
        first, hessian = rows @ gradient / self.root, (rows * curvature) @ rows.T
        norms = np.sqrt(hessian.diagonal())
        scales = np.where(norms > 0, norms, 1)
        sizes, vectors = np.linalg.eigh(np.nan_to_num((hessian - np.outer(first, first)) / np.outer(scales, scales)))
        return np.column_stack([first, norms[:, None] * vectors * np.sqrt(np.maximum(sizes, 0))])

"""Generalised linear models, by Newton's method with step halving.

A design `matrix` has a row for each term, the first all ones. `eta` is the linear predictor, `beta @ matrix`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg

_BLOCK = 4096  # rows
_STEPS = 30
_LEAST_VARIANCE = 1e-10


class Family(NamedTuple):
    """A distribution with its link: the identity, the logit, or the logarithm."""

    link: Callable[[float], float]
    mean: Callable[[np.ndarray], np.ndarray]  # of `eta`
    variance: Callable[[np.ndarray], np.ndarray] | None  # of the mean, up to the dispersion. None: constant
    loss: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of the target and `eta`: the negative log-likelihood
    least_loss: Callable[[np.ndarray], np.ndarray] | None = None  # of the target, if a perfect fit's loss is not 0
    power: float = 0.0  # with a log link, the variance goes as this power of the mean: from 1 to 2

    @property
    def exponential(self) -> bool:
        return self.power > 0

    def half_deviance(self, target: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Each row's loss beyond that of a perfect fit."""
        return self.loss(target, eta) - (self.least_loss(target) if self.least_loss else 0.0)

    def moments(self, target: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Each row's negative gradient in `eta`, and its expected curvature (None: all 1)."""
        mean = self.mean(eta)
        if self.power <= 1:  # the link is the canonical one
            return target - mean, self.variance(mean) if self.variance else None
        slope = np.exp((1 - self.power) * eta)
        return (target - mean) * slope, mean * slope


NORMAL = Family(link=float, mean=np.asarray, variance=None, loss=lambda y, eta: np.square(y - eta) / 2)
LOGISTIC = Family(
    link=lambda mean: math.log((mean + 1e-9) / (1 - mean + 1e-9)),
    mean=lambda eta: 1 / (1 + np.exp(-eta)),
    variance=lambda mean: mean - mean * mean,
    loss=lambda y, eta: np.log(1 + np.exp(-np.abs(eta))) + (np.maximum(eta, 0) - y * eta),
)
POISSON = Family(
    link=lambda mean: math.log(mean + 1e-30),
    mean=np.exp,
    variance=np.asarray,
    loss=lambda y, eta: np.exp(eta) - y * eta,
    least_loss=lambda y: y - y * np.log(y + (y == 0)),
    power=1.0,
)
GAMMA = POISSON._replace(
    variance=np.square, loss=lambda y, eta: y * np.exp(-eta) + eta, least_loss=lambda y: 1 + np.log(y), power=2.0
)


@lru_cache(maxsize=64)
def tweedie(power: float) -> Family:
    """A Poisson number of gamma amounts, with a log link. The power runs from 1, Poisson, to 2, gamma."""
    if power in (1, 2):
        return POISSON if power == 1 else GAMMA
    falling, rising = 1 - power, 2 - power
    return POISSON._replace(
        variance=lambda mean: mean**power,
        loss=lambda y, eta: np.exp(rising * eta) / rising - y * np.exp(falling * eta) / falling,
        least_loss=lambda y: -(y**rising) / (falling * rising),
        power=power,
    )


class Loss(Protocol):
    """What is minimised, row by row, with the rows' weights applied."""

    @property
    def start(self) -> float:
        """The intercept of a model with no terms."""

    def losses(self, eta: np.ndarray) -> np.ndarray: ...

    def derivatives(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The negative gradient of each row's loss, and its curvature."""


@dataclass(frozen=True, eq=False)
class Deviance:
    """Half the deviance of a target under a family."""

    family: Family
    target: np.ndarray
    weights: np.ndarray
    offset: np.ndarray | float = 0.0

    @property
    def start(self) -> float:
        shift = np.average(self.offset, weights=self.weights) if np.ndim(self.offset) else self.offset
        return self.family.link(np.average(self.target, weights=self.weights)) - float(shift)

    def losses(self, eta: np.ndarray) -> np.ndarray:
        return self.weights * (self.family.loss(self.target, eta + self.offset) - self._least)

    def derivatives(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(over="ignore"):
            residual, variance = self.family.moments(self.target, eta + self.offset)
        curvature = 1.0 if variance is None else np.maximum(variance, _LEAST_VARIANCE)
        return self.weights * residual, self.weights * curvature

    @cached_property
    def _least(self) -> np.ndarray | float:
        return self.family.least_loss(self.target) if self.family.least_loss else 0.0


@dataclass(frozen=True)
class Quadratic:
    """The loss `beta' hessian beta / 2 - pull' beta`."""

    hessian: np.ndarray
    pull: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, curvature: np.ndarray, working: np.ndarray) -> Quadratic:
        """Newton's model of a loss. `working` is each row's negative gradient plus its curvature times `eta`."""
        hessian = np.zeros((len(matrix), len(matrix)))
        for first in range(0, len(working), _BLOCK):
            scaled = matrix[:, first : first + _BLOCK] * np.sqrt(curvature[first : first + _BLOCK])
            hessian += scaled @ scaled.T
        return cls(hessian, (matrix @ working).astype(float))

    @classmethod
    def about(cls, matrix: np.ndarray, loss: Loss, eta: np.ndarray) -> Quadratic:
        residual, curvature = loss.derivatives(eta)
        return cls.of(matrix, curvature, residual + curvature * eta)

    def __call__(self, beta: np.ndarray) -> float:
        return float(beta @ (self.hessian @ beta / 2 - self.pull))

    def __add__(self, other: Quadratic) -> Quadratic:
        return Quadratic(self.hessian + other.hessian, self.pull + other.pull)

    def __sub__(self, other: Quadratic) -> Quadratic:
        return Quadratic(self.hessian - other.hessian, self.pull - other.pull)

    def stiffened(self, precision: np.ndarray | float) -> np.ndarray:
        """The Hessian, with `precision` added to the diagonal for all but the intercept."""
        stiff = self.hessian.copy()
        stiff.flat[len(stiff) + 1 :: len(stiff) + 1] += precision
        return stiff

    @cached_property
    def root(self) -> tuple[np.ndarray, np.ndarray]:
        """A square least-squares problem in the slopes alone that has this loss, the intercept being at its best."""
        upper = linalg.cholesky(self.stiffened(1e-9 * self.hessian[0, 0]), check_finite=False)
        response = linalg.solve_triangular(upper, self.pull, trans="T", check_finite=False)
        return np.asfortranarray(upper[1:, 1:]), response[1:]


class Penalty(Protocol):
    def __call__(self, beta: np.ndarray) -> float: ...

    def minimum(self, loss: Quadratic, start: np.ndarray) -> np.ndarray:
        """The coefficients with the least loss and penalty."""


@dataclass(frozen=True)
class Ridge:
    """Normal priors about 0 on all but the intercept: one precision, or one for each slope."""

    strength: np.ndarray | float = 0.0

    def __call__(self, beta: np.ndarray) -> float:
        return float(self.strength * beta[1:] @ beta[1:] / 2)

    def minimum(self, loss: Quadratic, start: np.ndarray) -> np.ndarray:
        # The floor keeps the matrix definite when the classes are separable or the columns collinear.
        stiff = loss.stiffened(np.maximum(self.strength, 1e-12 * loss.hessian.diagonal().max()))
        return linalg.cho_solve(linalg.cho_factor(stiff.T, overwrite_a=True, check_finite=False), loss.pull)


class Point(NamedTuple):
    beta: np.ndarray
    eta: np.ndarray
    loss: float  # with the penalty


def newton(
    point: Point,
    evaluate: Callable[[np.ndarray], Point],
    step: Callable[[Point], np.ndarray | None],
    tolerance: float | None = None,
    halvings: int = 20,
) -> Point:
    """Step until `step` gives None, or a step gains under `tolerance` of the loss. One outlier makes halving a must."""
    for _ in range(_STEPS):
        if (move := step(point)) is None:
            break
        trials = (evaluate(point.beta + move / 2**count) for count in range(halvings))
        if not (better := next((trial for trial in trials if trial.loss < point.loss), None)):
            break
        point, gain = better, point.loss - better.loss
        if tolerance is not None and not gain > tolerance * abs(point.loss) + 1e-6:
            break
    return point


def fit(
    matrix: np.ndarray,
    loss: Loss,
    penalty: Penalty = Ridge(),
    start: np.ndarray | None = None,
    tolerance: float = 1e-5,
    model: Callable[[np.ndarray], Quadratic] | None = None,
) -> Point:
    """The coefficients with the least loss and penalty. It stops at a step that gains under `tolerance` of that.

    `model` gives the loss's quadratic model about some coefficients, for a caller that keeps those.
    """

    def evaluate(beta: np.ndarray) -> Point:
        eta = beta.astype(matrix.dtype) @ matrix
        with np.errstate(over="ignore", invalid="ignore"):
            return Point(beta, eta, float(loss.losses(eta).sum(dtype=float)) + penalty(beta))

    def step(point: Point) -> np.ndarray:
        quadratic = model(point.beta) if model else Quadratic.about(matrix, loss, point.eta)
        return penalty.minimum(quadratic, point.beta) - point.beta

    first = evaluate(np.append(loss.start, np.zeros(len(matrix) - 1)) if start is None else start)
    return newton(first, evaluate, step, tolerance)


def standardize(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Centre and scale in place, giving the mean and the standard deviation; 1 for that if the values are constant."""
    low, high = values.min(), values.max()
    reach = max(-low, high) or 1.0  # dividing by it first keeps squares from overflowing
    values /= reach
    centre = weights @ values / weights.sum() if low < high else values[0]
    values -= centre
    spread = np.sqrt(weights @ values**2 / weights.sum()) or 1 / reach
    values /= spread
    return float(centre * reach), float(spread * reach)

"""Fitting a form's parameters by Levenberg-Marquardt steps, and its description length."""

import math
from typing import NamedTuple

import numpy as np

from genmodel.evolve.fit.least_squares import minimize
from genmodel.evolve.laws.form import Columns, CompiledForm, Form, walk
from genmodel.evolve.laws.numbers import EXPONENT_COSTS, identified

FLOOR = 1e-12  # a relative error below this is the arithmetic's own
EXACT = 1e-9  # and one below this is an exact fit
_TERM_COST = 1.5
_FUNCTION_COST = 3.0
_TRIES = 2  # evaluations for each step
_STRIDE = 1.0  # a draft has parameters that make up for each other, and an undamped first step would be wild


class Fitted(NamedTuple):
    form: Form
    loss: float  # the negative log-likelihood
    error: float  # the typical residual, relative to the target
    knee: int


class Problem:
    """Rows to fit. Residuals are taken in `asinh(y / knee)`: absolute below the knee and relative above it.

    The knee is chosen by likelihood for each fit, so that noise of either kind is weighed as it should be.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None, precise: bool = False) -> None:
        """If `precise`, the weights are inverse variances, and so they say how the noise grows."""
        self.columns, self.y, self.count = Columns(x), y, len(y)
        self.typical = float(np.median(np.abs(y[y != 0])))
        self.knees = np.append(self.typical * np.array([0.03, 0.3, 3]), 30 * np.abs(y).max())[:, None]
        root, noise_floor = np.ones(len(y)) if weights is None else np.sqrt(weights), 0.1 * self.typical
        if precise and weights is not None:
            # By the delta method, any knee then gives the same likelihood. The one with the evenest weights is taken.
            knees = np.geomspace(0.3 * np.abs(y[y != 0]).min(), self.knees[-1, 0], 20)[:, None]
            self.knees[:] = noise_floor = knees[np.log(root * np.hypot(y, knees)).std(axis=1).argmin(), 0]
            root = root * np.hypot(y, noise_floor) / self.typical
        self.root_weights = root / np.sqrt(np.mean(root**2))
        self.log_weights = self.root_weights * np.abs(y) / np.hypot(y, noise_floor)  # for a regression of log|y|
        self.targets = np.arcsinh(y / self.knees)
        stretch = np.hypot(y, self.knees)
        self._stretch = np.log(stretch / self.typical) @ self.root_weights**2
        self._unit = np.sqrt(np.mean((y / stretch) ** 2, axis=1))
        self.work = 0.0

    def judged(self, form: Form, values: np.ndarray) -> Fitted:
        residuals = (self.targets - np.arcsinh(values / self.knees)) * self.root_weights
        errors = np.maximum(np.sqrt(np.vecdot(residuals, residuals) / self.count), FLOOR * self._unit)
        losses = self.count * np.log(errors) + self._stretch
        if not np.isfinite(losses).all():
            return Fitted(form, math.inf, math.inf, 1)
        knee = int(losses.argmin())
        return Fitted(form, float(losses[knee]), float(errors[knee] / self._unit[knee]), knee)

    def residual(self, values: np.ndarray, knee: int) -> np.ndarray:
        return (self.targets[knee] - np.arcsinh(values / self.knees[knee, 0])) * self.root_weights

    def slope(self, values: np.ndarray, knee: int) -> np.ndarray:
        """Of the fitted side of `residual`."""
        scale = self.knees[knee, 0]
        return self.root_weights / (scale * np.sqrt(1 + (values / scale) ** 2))

    def floor(self, knee: int) -> float:
        """The least sum of squares that means anything."""
        return self.count * float(FLOOR * self._unit[knee]) ** 2

    def fit(self, form: Form, steps: int, knee: int | None = None) -> Fitted:
        """Without a `knee`, that which suits the form as it stands is taken."""
        compiled = CompiledForm(form, self.columns)
        self.work += 35 + 4 * compiled.cost
        if knee is None or not (steps and compiled.free.any()):
            fitted = self.judged(compiled.form_at(compiled.theta), compiled.now())
            if not (steps and compiled.free.any()):
                return fitted
            knee = fitted.knee
        model = _FormModel(self, compiled, knee)
        tolerance, goal = 0.05 / self.count, 1e-4 * self.floor(knee)
        found = minimize(model, model.start, _TRIES * steps + 1, tolerance, goal=goal, stride=_STRIDE)
        theta = compiled.moved(compiled.theta, found - model.start)
        return self.judged(compiled.form_at(theta), model.values if (theta == model.theta).all() else compiled(theta))

    def length(self, fitted: Fitted) -> float:
        """The nats that it takes to state the form and then the target. A more precise number costs more."""
        real = 4.0 + math.log(math.sqrt(self.count) / min(fitted.error, 1.0)) * 0.7
        total, choice = fitted.loss, math.log(self.columns.width) / 2
        for term in walk(fitted.form):
            simple = None if term.free[0] else identified(abs(term.values[0]))
            total += _TERM_COST + (simple[1] if simple else real)
            total += sum(_FUNCTION_COST for factor in term.factors if factor.op != "sum")
            for power in term.values[1:].tolist():
                total += EXPONENT_COSTS.get(power, real + 2) + choice if power else 0
        return total


class _FormModel:
    """A form on a problem's rows, as a `least_squares.Model` in its free parameters, that counts its work."""

    def __init__(self, problem: Problem, compiled: CompiledForm, knee: int) -> None:
        self.problem, self.compiled, self.knee = problem, compiled, knee
        self.start, self._first = compiled.theta[compiled.free], True

    def residual(self, free: np.ndarray) -> np.ndarray:
        self.problem.work += 25 + self.compiled.cost
        self.theta = self.compiled.moved(self.compiled.theta, free - self.start)
        self.values = self.compiled(self.theta)
        return self.problem.residual(self.values, self.knee)

    def jacobian(self) -> np.ndarray:
        compiled = self.compiled
        rows = compiled.jacobian(self.problem.slope(self.values, self.knee), recentre=self._first)
        self.problem.work += 20 + compiled.cost + rows.size / 500
        self._first = False
        return rows * compiled.stretch[compiled.free, None]

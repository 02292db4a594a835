"""Nonlinear least squares by Levenberg-Marquardt: the damped step, the loop around it, and the estimates' covariance.

The search fits thousands of small models a second, most for only a few steps, and SciPy's solvers take longer to set
up than such a fit does. A Jacobian here has a row for each parameter.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import optimize

_TRIES = 6  # of one step, each with more damping


class Model(Protocol):
    def residual(self, theta: np.ndarray) -> np.ndarray:
        """The target less the model at these parameters, times the roots of any weights."""

    def jacobian(self) -> np.ndarray:
        """Of the weighted model in its free parameters, where `residual` was last called."""

    def moved(self, theta: np.ndarray, step: np.ndarray) -> np.ndarray:
        """`theta + step`, unless some parameters are fixed, bounded or measured from a centre."""


class Solution(NamedTuple):
    theta: np.ndarray
    residual: np.ndarray
    converged: bool  # False if the steps ran out, or the model or its derivatives are not finite


def damped(gram: np.ndarray, damping: Any, floor: Any = 1e-200) -> np.ndarray:
    """The Gauss-Newton matrix with Marquardt's scaled ridge. `damping` and `floor` may differ by parameter."""
    return gram + np.diag(damping * np.abs(gram.diagonal()) + floor)


def step(gram: np.ndarray, gradient: np.ndarray, damping: Any, floor: Any = 1e-200) -> np.ndarray:
    """`gram` is `J @ J.T`, and `gradient` is `J @ residual`."""
    return np.linalg.solve(damped(gram, damping, floor), gradient)


def minimize(model: Model, theta: np.ndarray, steps: int, tolerance: float = 1e-12, goal: float = 0.0) -> Solution:
    """Stops when a step saves less than the share `tolerance` of the sum of squares, or brings it below `goal`."""
    residual, damping = model.residual(theta), 1e-4
    loss = float(residual @ residual)
    for _ in range(steps if math.isfinite(loss) else 0):
        rows = model.jacobian()
        gram, gradient, before = rows @ rows.T, rows @ residual, loss
        if not np.isfinite(gram).all():
            break
        for _ in range(_TRIES):
            try:
                trial = model.moved(theta, step(gram, gradient, damping))
            except np.linalg.LinAlgError:  # singular to rounding error, which more damping cures
                damping = max(damping * 12, 1e-9)
                continue
            misses = model.residual(trial)
            if (new := float(misses @ misses)) < loss:
                theta, residual, loss = trial, misses, new
                damping = max(damping / (30 if new < before / 2 else 6), 1e-15)
                break
            damping = max(damping * 12, 1e-9)
        if loss < goal or before - loss <= tolerance * loss:
            return Solution(theta, residual, True)
    return Solution(theta, residual, False)


type Function = Callable[[np.ndarray], np.ndarray]
_UNDEFINED = 1e150  # stands for each residual where the model is not finite, so that the step is refused


def solve(
    residual: Function,
    jacobian: Function,
    start: np.ndarray,
    evaluations: int,
    tolerance: float = 1e-15,
    bounds: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """The parameters with the least sum of squares. It stops at a step that saves under the share `tolerance` of it.

    `residual` is the target less the model, and `jacobian` is the model's. It is called only at the parameters that
    `residual` last had.
    """
    last, misses, rows = start.tobytes(), residual(start), None
    if not (len(start) and math.isfinite(misses @ misses)):
        return start
    padding = max(len(start) - len(misses), 0)  # MINPACK wants no fewer residuals than parameters

    def excess(theta: np.ndarray) -> np.ndarray:
        nonlocal last, misses, rows
        if (key := theta.tobytes()) != last:
            last, misses, rows = key, residual(theta.copy()), None
        values = -misses if math.isfinite(misses @ misses) else np.full(len(misses), _UNDEFINED)
        return np.pad(values, (0, padding)) if padding else values

    def slopes(theta: np.ndarray) -> np.ndarray:
        nonlocal rows
        if theta.tobytes() != last:
            excess(theta)
        if rows is None:
            rows = jacobian(theta)
            if not math.isfinite(rows.sum()):
                rows = np.nan_to_num(rows, posinf=0, neginf=0)
        return np.pad(rows, ((0, 0), (0, padding))) if padding else rows

    if bounds is None:
        limits = {"ftol": tolerance, "xtol": 1e-15, "maxfev": evaluations}
        return optimize.leastsq(excess, start.copy(), Dfun=slopes, col_deriv=True, full_output=True, **limits)[0]
    limits = {"ftol": tolerance, "xtol": 1e-15, "gtol": None, "max_nfev": evaluations}
    found = optimize.least_squares(excess, start, lambda theta: slopes(theta).T.copy(), bounds, x_scale="jac", **limits)
    return found.x


def covariance(jacobian: np.ndarray, variance: float) -> np.ndarray:
    """Of the estimates, given the residuals' variance. It is huge for parameters that can make up for each other."""
    norms = np.sqrt(np.vecdot(jacobian, jacobian)) + 1e-150
    rows = jacobian / norms[:, None]
    return np.linalg.inv(damped(rows @ rows.T, 0, 1e-13)) * variance / np.outer(norms, norms)

"""Nonlinear least squares by Levenberg-Marquardt: the damped step, the loop around it, and the estimates' covariance.

The search fits thousands of small models a second, most for only a few steps, and SciPy's solvers take longer to set
up than such a fit does. A Jacobian here has a row for each parameter.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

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


def covariance(jacobian: np.ndarray, variance: float) -> np.ndarray:
    """Of the estimates, given the residuals' variance. It is huge for parameters that can make up for each other."""
    norms = np.sqrt(np.vecdot(jacobian, jacobian)) + 1e-150
    rows = jacobian / norms[:, None]
    return np.linalg.inv(damped(rows @ rows.T, 0, 1e-13)) * variance / np.outer(norms, norms)

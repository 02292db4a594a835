"""Nonlinear least squares: SciPy's Levenberg-Marquardt solver, one damped step, and the estimates' covariance.

A Jacobian here has a row for each parameter.
"""

import math
from typing import Any, Protocol

import numpy as np
from scipy import optimize

_UNDEFINED = 1e150  # stands for each residual where the model is not finite, so that the step is refused


class Model(Protocol):
    def residual(self, theta: np.ndarray) -> np.ndarray:
        """The target less the model at these parameters, times the roots of any weights."""

    def jacobian(self) -> np.ndarray:
        """Of the weighted model, where `residual` was last called."""


def damped(gram: np.ndarray, damping: Any, floor: Any = 1e-200) -> np.ndarray:
    """The Gauss-Newton matrix with Marquardt's scaled ridge. `damping` and `floor` may differ by parameter."""
    return gram + np.diag(damping * np.abs(gram.diagonal()) + floor)


def step(gram: np.ndarray, gradient: np.ndarray, damping: Any, floor: Any = 1e-200) -> np.ndarray:
    """`gram` is `J @ J.T`, and `gradient` is `J @ residual`."""
    return np.linalg.solve(damped(gram, damping, floor), gradient)


def minimize(
    model: Model,
    start: np.ndarray,
    evaluations: int,
    tolerance: float = 1e-15,
    *,
    goal: float = 0.0,
    stride: float = 100.0,
    bounds: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Stops when a step saves less than the share `tolerance` of the sum of squares, or brings it below `goal`.

    The first step is at most `stride` times the parameters' size. With `bounds`, SciPy's reflective method is used.
    """
    calls = _Calls(model, start, goal)
    if not (len(start) and goal < calls.squares < math.inf):
        return start
    limits: dict[str, Any] = {"ftol": tolerance, "xtol": 1e-15}
    if bounds is None:
        limits |= {"maxfev": evaluations, "factor": stride, "full_output": True}
        return optimize.leastsq(calls.excess, start.copy(), Dfun=calls.jacobian, col_deriv=True, **limits)[0]
    limits |= {"gtol": 1e-15, "max_nfev": evaluations, "x_scale": "jac"}
    return optimize.least_squares(calls.excess, start, lambda at: calls.jacobian(at).T.copy(), bounds, **limits).x


class _Calls:
    """A model as MINPACK needs it: finite, with no fewer residuals than parameters, and computed once at a point."""

    def __init__(self, model: Model, start: np.ndarray, goal: float) -> None:
        self.model, self.goal = model, goal
        self._move(start)

    def _move(self, theta: np.ndarray) -> None:
        residual = self.model.residual(theta.copy())
        self._at, self.squares = theta.tobytes(), float(residual @ residual)
        self._rows: np.ndarray | None = None
        self._excess = -residual
        if not self.goal <= self.squares < math.inf:
            self._excess[:] = 0 if self.squares < self.goal else _UNDEFINED

    def excess(self, theta: np.ndarray) -> np.ndarray:
        if theta.tobytes() != self._at:
            self._move(theta)
        return _padded(self._excess.copy(), len(theta))

    def jacobian(self, theta: np.ndarray) -> np.ndarray:
        if theta.tobytes() != self._at:
            self._move(theta)
        if self._rows is None:
            rows = self.model.jacobian()
            self._rows = rows if math.isfinite(rows.sum()) else np.nan_to_num(rows, posinf=0, neginf=0)
        return _padded(self._rows, len(theta))


def _padded(values: np.ndarray, least: int) -> np.ndarray:
    lacking = least - values.shape[-1]
    return np.concatenate([values, np.zeros((*values.shape[:-1], lacking))], axis=-1) if lacking > 0 else values


def covariance(jacobian: np.ndarray, variance: float) -> np.ndarray:
    """Of the estimates, given the residuals' variance. It is huge for parameters that can make up for each other."""
    norms = np.sqrt(np.vecdot(jacobian, jacobian)) + 1e-150
    rows = jacobian / norms[:, None]
    return np.linalg.inv(damped(rows @ rows.T, 0, 1e-13)) * variance / np.outer(norms, norms)

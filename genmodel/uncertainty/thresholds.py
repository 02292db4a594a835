"""Intervals for thresholds, which have no derivative, from the deviance on each side of them."""

import numpy as np
from scipy import special

from genmodel.uncertainty.errors import LEVEL
from genmodel.uncertainty.problem import Problem

# The likelihood ratio of a threshold has the distribution function (1 - exp(-x / 2))^2, not chi-squared's.
_CRITICAL = -2 * np.log(1 - np.sqrt(LEVEL))
_HOPELESS = 6  # times the critical value: the deviance is not followed further
_DISTANCES = np.geomspace(2e-4, 1, 30)  # as shares of the way to the end of its span


def profile(problem: Problem, theta: np.ndarray, number: int, place: int, most: float) -> list[dict[float, float]]:
    """The rise in the deviance at ever further values below a parameter, and above it, until it exceeds `most`.

    `number` is the parameter's in the tree, and `place` its index in `theta`.
    """
    least, trial, sides = problem.deviance(theta), theta.copy(), []
    for end in problem.curve.span(number):
        rises = {}
        for value in (theta[place] + (end - theta[place]) * _DISTANCES).tolist():
            trial[place] = value
            rises[value] = float(problem.deviance_of(problem.curve(trial, number))) - least
            if rises[value] > most:
                break
        sides.append(rises)
    return sides


def interval(problem: Problem, theta: np.ndarray, number: int, place: int, dispersion: float) -> list[float]:
    """A standard error, and an interval's ends. One that the rows do not bound is as wide as their range."""
    limit, ends = _CRITICAL * dispersion + problem.rounding, []
    for rises in profile(problem, theta, number, place, _HOPELESS * limit):
        values = list(rises)
        last = max((i for i, value in enumerate(values) if rises[value] <= limit), default=-1)
        ends.append(values[min(last + 1, len(values) - 1)])
    return [(ends[1] - ends[0]) / (2 * special.ndtri((1 + LEVEL) / 2)), *ends]

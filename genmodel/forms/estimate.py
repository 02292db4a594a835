"""From starts to estimates, and whether those can be trusted."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from genmodel import glm
from genmodel.forms.starts import linear_parameters, own_starts, projected
from genmodel.uncertainty import thresholds
from genmodel.uncertainty.errors import Linearised
from genmodel.uncertainty.problem import Bounds, Problem

_EVALUATIONS = 1_500
_MOST_CELLS = 3e8  # rows times parameters times evaluations, in one descent
_SETTLED = 1e-4  # of the dispersion, that one more step may promise: a hundredth of a standard error
_SETTLED_AT_A_KINK = 1.0  # where the least deviance may lie at a corner, and the gradient is not 0
_DRIFT = 0.2  # in the linear predictor, from one more step that saves no deviance
_BETTER = 1e-7
_THRESHOLD_ROUNDS = 12


class Estimate:
    """Where a descent ended. `numbers` gives the tree's parameter for each entry of `theta`."""

    def __init__(self, problem: Problem, theta: np.ndarray, bounds: Bounds, numbers: np.ndarray) -> None:
        self.problem, self.theta, self.bounds, self.numbers = problem, theta, bounds, numbers
        self.deviance = problem.deviance(theta)
        self.steps = np.isin(numbers, problem.curve.thresholds())
        self.at_bound = (theta <= bounds[0]) | (theta >= bounds[1])

    @cached_property
    def linearised(self) -> Linearised:
        return Linearised(self.problem, self.theta, ~self.steps & ~self.at_bound)

    @property
    def unidentified(self) -> np.ndarray:
        return self._spread(self.linearised.unidentified)

    @cached_property
    def unsettled(self) -> np.ndarray:
        """The parameters that were still moving when the descent stopped."""
        fit, problem = self.linearised, self.problem
        moves = np.abs(fit.step) * np.abs(fit.rows).max(axis=1, initial=0)
        if problem.family is not glm.NORMAL and np.abs(fit.step @ fit.rows).max() > _DRIFT and fit.gain < 1e-3:
            return self._spread(moves > _DRIFT / 100)  # as when a column separates the events from the rest
        share = _SETTLED_AT_A_KINK if problem.curve.inside("min", "max", "abs") else _SETTLED
        unit = self.deviance / max(len(problem.target) - fit.rank, 1)
        if fit.gain <= share * unit + 100 * problem.rounding:
            return np.zeros(len(self.theta), bool)
        return self._spread(np.ones(len(moves), bool))

    @property
    def is_sound(self) -> bool:
        return self.deviance < math.inf and not (self.unsettled.any() or self.unidentified.any())

    def beats(self, other: Estimate) -> bool:
        margin = _BETTER * self.deviance + self.problem.rounding
        if abs(other.deviance - self.deviance) <= margin < math.inf:
            return self.is_sound and not other.is_sound
        return self.deviance < other.deviance

    def _spread(self, of_free: np.ndarray) -> np.ndarray:
        whole = np.zeros(len(self.theta), bool)
        whole[self.linearised.free] = of_free
        return whole


def estimated(problem: Problem, given: np.ndarray, bounds: Bounds, seed: int) -> Estimate:
    """The descent from the `given` start if that is sound, and otherwise the best that other starts give.

    `given` has NaN where there is no start.
    """
    numbers = np.arange(len(given))
    best = Estimate(problem, given, bounds, numbers)
    for starts in _starts(problem, given, bounds, seed):
        for start in starts:
            if (estimate := descended(problem, start, bounds, numbers)).beats(best):
                best = estimate
        if best.is_sound and not best.steps.any():
            break
    return with_plain_signs(best, given) if best.deviance < math.inf else best


def _starts(problem: Problem, given: np.ndarray, bounds: Bounds, seed: int) -> Iterator[Sequence[np.ndarray]]:
    """Rounds of starts, each less like the given one."""
    unknown = np.isnan(given)
    if not unknown.any():
        yield [given]
    linear = linear_parameters(problem, len(given))
    if not np.delete(unknown, linear).any():
        batch = np.nan_to_num(given)[:, None]
        if linear and projected(problem, batch, linear, bounds)[0] < math.inf:
            yield [batch[:, 0]]
            if len(linear) == len(given):
                return
    elif not unknown.all():
        yield own_starts(problem, given, bounds, seed)
    yield own_starts(problem, np.full(len(given), np.nan), bounds, seed, like=given)


def descended(problem: Problem, start: np.ndarray, bounds: Bounds, numbers: np.ndarray) -> Estimate:
    estimate = Estimate(problem, _minimum(problem, start, bounds), bounds, numbers)
    for _ in range(_THRESHOLD_ROUNDS if estimate.steps.any() and estimate.deviance < math.inf else 0):
        theta = estimate.theta.copy()
        for place in np.flatnonzero(estimate.steps).tolist():
            below, above = thresholds.profile(problem, theta, numbers[place], place, math.inf)
            rises = {theta[place]: 0.0} | below | above
            theta[place] = min((v for v in rises if bounds[0][place] <= v <= bounds[1][place]), key=rises.__getitem__)
        if not (moved := Estimate(problem, _minimum(problem, theta, bounds), bounds, numbers)).beats(estimate):
            break
        estimate = moved
    return estimate


def _minimum(problem: Problem, start: np.ndarray, bounds: Bounds) -> np.ndarray:
    """Levenberg-Marquardt is tried first, being much the quicker: most bounds do not bind."""
    evaluations = int(np.clip(_MOST_CELLS / max(len(problem.target) * len(start), 1), 60, _EVALUATIONS))
    theta = problem.minimum(start, evaluations)
    if np.all((bounds[0] <= theta) & (theta <= bounds[1])):
        return theta
    theta = problem.minimum(start, evaluations, bounds)
    # That method stays strictly inside the bounds. A parameter that does as well on one is put there.
    least = problem.deviance(theta) * (1 + 1e-9) + problem.rounding
    for place in np.flatnonzero(np.isfinite(np.array(bounds)).any(axis=0)).tolist():
        trial = theta.copy()
        trial[place] = min(bounds[0][place], bounds[1][place], key=lambda end: abs(end - theta[place]))
        if problem.deviance(trial) <= least:
            theta = trial
    return theta


def with_plain_signs(estimate: Estimate, given: np.ndarray) -> Estimate:
    """Where a sign makes no difference, as a width's does not, it is that of the start, or else positive."""
    wrong = np.flatnonzero(estimate.theta * np.where(given < 0, -1, 1) < 0).tolist()
    pairs = [[i, j] for i in wrong for j in wrong if i < j] if len(wrong) <= 6 else []
    theta, (low, high) = estimate.theta, estimate.bounds
    for places in [*([i] for i in wrong), *pairs]:
        trial = theta.copy()
        trial[places] = -estimate.theta[places]
        same = math.isclose(estimate.problem.deviance(trial), estimate.deviance, rel_tol=1e-12)
        if same and np.all((low <= trial) & (trial <= high)):
            theta = trial
    return estimate if theta is estimate.theta else Estimate(estimate.problem, theta, estimate.bounds, estimate.numbers)

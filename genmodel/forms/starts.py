"""Starting values from the rows alone.

Parameters that enter linearly are solved for (variable projection). The others are drawn in batches on the scales
that the columns suggest. The best draws are descended from, and the best fit so far is redrawn in part.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from genmodel import glm
from genmodel.uncertainty.problem import Bounds, Problem

_ROWS, _EVENTS = 600, 60
_DRAWS, _NEAR = 120, 30
_HARMONICS = 300  # frequencies that are tried for a parameter under a sine
_EVALUATIONS = 80  # of one descent
_SAME = 1e-5  # descents whose deviances are this close have found one minimum
_KEPT = 3


class Descent(NamedTuple):
    deviance: float
    theta: np.ndarray


def own_starts(
    problem: Problem, given: np.ndarray, bounds: Bounds, seed: int, like: np.ndarray | None = None
) -> list[np.ndarray]:
    """A few, the best first. `given` has NaN for each parameter that is to be drawn.

    Of equal fits, as when two terms change places, that is kept whose parameters are in the order of those in `like`.
    """
    rng = np.random.default_rng(seed)
    if len(problem.target) > _ROWS:
        problem = problem.take(_sample(problem, rng))
    found = sorted(_Search(problem, given, bounds, rng, project=True).descents(), key=lambda each: each.deviance)
    if not found:  # a weight that least squares gives may be out of its bounds' reach, or overflow
        found = sorted(_Search(problem, given, bounds, rng, project=False).descents(), key=lambda each: each.deviance)
    kept: list[np.ndarray] = []
    while found and len(kept) < _KEPT:
        ties = [each.theta for each in found if _ties(problem, each.deviance, found[0].deviance)]
        kept.append(min(ties, key=lambda theta: (_disorder(theta, like), _awkwardness(problem, theta))))
        found = found[len(ties) :]
    return kept


def linear_parameters(problem: Problem, size: int) -> list[int]:
    """As many as can be solved for at once."""
    linear: list[int] = []
    for number in range(size):
        if problem.curve.is_linear_in([*linear, number]):
            linear.append(number)
    return linear


def projected(problem: Problem, batch: np.ndarray, linear: Sequence[int], bounds: Bounds) -> np.ndarray:
    """Set the `linear` parameters of each column of `batch` to their best, and give the columns' deviances."""
    curve, shape = problem.curve, (batch.shape[1], len(problem.target))
    if linear:
        batch[linear] = 0
        rest = curve(batch[:, :, None])
        slopes, roots = curve.derivatives(linear), np.sqrt(problem.weights)
        basis = np.stack([np.broadcast_to(slopes[number] * roots, shape) for number in linear], axis=1)
        norms = np.abs(basis).max(axis=2, keepdims=True) + 1e-300
        basis = np.nan_to_num(basis / norms, copy=False)
        gram = basis @ basis.mT
        gram += np.eye(len(linear)) * (1e-13 * gram.max(axis=(1, 2), keepdims=True) + 1e-100)
        pull = basis @ np.broadcast_to((_working_target(problem) - rest) * roots, shape)[:, :, None]
        weights = (np.linalg.solve(gram, pull) / norms)[:, :, 0].T
        batch[linear] = weights.clip(bounds[0][linear, None], bounds[1][linear, None])
    return problem.deviance_of(np.broadcast_to(curve(batch[:, :, None]), shape))


def _working_target(problem: Problem) -> np.ndarray:
    """What least squares should fit for a first guess at the linear predictor."""
    target, family = problem.target, problem.family
    if family is glm.NORMAL:
        return target
    mean = np.average(target, weights=problem.weights)
    if family.exponential:
        return np.log(target + mean / 4 * (target.min() <= 0))
    return family.link(mean) + (target - mean) / max(mean - mean * mean, 0.1)


class _Search:
    def __init__(
        self, problem: Problem, given: np.ndarray, bounds: Bounds, rng: np.random.Generator, project: bool
    ) -> None:
        self.problem, self.given, self.bounds, self.rng = problem, given, bounds, rng
        self.linear = linear_parameters(problem, len(given)) if project else []
        self.drawn = [i for i in np.flatnonzero(np.isnan(given)).tolist() if i not in self.linear]
        self.limits = bounds if np.isfinite(np.array(bounds)).any() else None
        self.waves, self.steps = problem.curve.inside("sin", "cos"), problem.curve.thresholds()
        self.columns = [values for values in problem.curve.parts.values() if np.ptp(values)] or [np.arange(2.0)]

    def descents(self) -> Iterator[Descent]:
        """Fresh ones and partial redraws of the best take turns, until enough fresh ones agree."""
        best, agreed, count = Descent(math.inf, self.given), 0, len(self.drawn)
        for attempt in range(8 + 10 * count if count else 1):
            fresh = attempt % 2 == 0 or best.deviance == math.inf
            if not fresh and count < 2:
                continue
            numbers = self.drawn if fresh else self.rng.permutation(self.drawn)[: self.rng.integers(1, 4)].tolist()
            theta = self._redrawn(self.given if fresh else best.theta, numbers, keep=False)
            if attempt % 4 < 2 or self.waves or self.steps:
                for number in [*self.rng.permutation(numbers).tolist(), *self.waves.intersection(numbers)]:
                    theta = self._redrawn(theta, [number], keep=True)
            if not np.isfinite(theta).all():
                continue
            theta = self.problem.minimum(theta, _EVALUATIONS, self.limits, 1e-10)
            if (deviance := self.problem.deviance(theta)) == math.inf:
                continue
            yield (descent := Descent(deviance, theta))
            if _ties(self.problem, max(deviance, best.deviance), min(deviance, best.deviance)):
                agreed += fresh
            elif deviance < best.deviance:
                agreed = int(fresh)
            best = min(best, descent, key=lambda each: each.deviance)
            if agreed > count + 1:
                return

    def _redrawn(self, theta: np.ndarray, numbers: Sequence[int], keep: bool) -> np.ndarray:
        """The best of a batch in which these parameters are drawn anew. If `keep`, `theta` is in the batch."""
        scanned = self._scan(numbers[0], theta[numbers[0]]) if keep else np.empty(0)
        batch = np.repeat(theta[:, None], _DRAWS + len(scanned) if numbers else 1, axis=1)
        for number in numbers:
            values = np.append(self._draws(), scanned)
            batch[number, keep:] = self._within(values, self.bounds[0][number], self.bounds[1][number])[keep:]
        return batch[:, projected(self.problem, batch, self.linear, self.bounds).argmin()]

    def _draws(self) -> np.ndarray:
        """Positions along a column, widths, rates, plain numbers, and numbers of any size."""
        rng, columns = self.rng, self.columns

        def sized(low: float, high: float) -> np.ndarray:
            return 10 ** rng.uniform(low, high, _DRAWS)

        which = rng.integers(len(columns), size=_DRAWS)
        lows, spreads, sizes = np.array([(x.min(), np.ptp(x), np.abs(x).max()) for x in columns])[which].T
        kinds = [
            spreads * sized(-2.3, 0.5),
            sized(-1, 2) / spreads,
            sized(-1, 1.5) / sizes,
            sized(-1, 1),
            sized(-1.5, 1.5) * sizes ** rng.choice([-3, -2, 2], _DRAWS),
            sized(-1, 1) * np.abs(_working_target(self.problem)).max(),
            sized(-8, 8),
        ]
        signs = rng.choice([1, 1, -1], _DRAWS)
        positions = (lows + spreads * rng.random(_DRAWS)) * rng.choice([1, 1, 1, 1, -1], _DRAWS)
        kind = rng.choice([0, 1, 2, 3, 3, 4, 5, 6, 7, 7], _DRAWS)
        return np.choose(kind, [*(signs * values for values in kinds), positions])

    def _scan(self, number: int, current: float) -> np.ndarray:
        """Values near the current one; and a fine grid, where there are too many local minima for random draws."""
        rng, values = self.rng, self.columns[self.rng.integers(len(self.columns))]
        near = current * (1 + rng.choice([-1, 1], _NEAR) * 10 ** rng.uniform(-2.5, -0.3, _NEAR))
        if number in self.steps:
            distinct = np.unique(values)
            return np.append(near, (distinct[1:] + distinct[:-1]) / 2)
        if number not in self.waves:
            return near
        cycles = (np.arange(min(len(values) * 3 // 2, _HARMONICS)) + 1 - rng.random()) / 3 / np.ptp(values)
        return np.concatenate([near, cycles, 1 / cycles, 2 * np.pi * cycles, 1 / (2 * np.pi * cycles)])

    def _within(self, values: np.ndarray, low: float, high: float) -> np.ndarray:
        if math.isfinite(high - low):
            inside = self.rng.uniform(low, high, len(values))
        else:
            inside = low + np.abs(values) if math.isfinite(low) else high - np.abs(values)
        return np.where((low <= values) & (values <= high), values, inside)


def _ties(problem: Problem, deviance: float, least: float) -> bool:
    return deviance <= least * (1 + _SAME) + problem.rounding


def _disorder(theta: np.ndarray, like: np.ndarray | None) -> int:
    return 0 if like is None else int(np.sum(np.subtract.outer(theta, theta) * np.subtract.outer(like, like) < 0))


def _awkwardness(problem: Problem, theta: np.ndarray) -> float:
    """The fit's sensitivity to the parameters' digits, greater for a wave's alias or a phase many turns out."""
    problem.eta(theta)
    return float(np.nansum(np.abs(theta) * np.linalg.norm(problem.curve.jacobian(len(theta)), axis=1)))


def _sample(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    """Some rows, and more of them if few have an event or an amount."""
    count, share = len(problem.target), np.count_nonzero(problem.target) / len(problem.target)
    rarer = min(share, 1 - share) if problem.family is glm.LOGISTIC else share
    return rng.choice(count, min(max(_ROWS, int(_EVENTS / max(rarer, 0.01))), count), replace=False)

"""A penalised additive model: a spline for each number, and an effect for each level, blank and code.

It is what a binned scorecard or a GAM would reach, and so the fair rival of a formula.
"""

import heapq
import math
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from sklearn.preprocessing import SplineTransformer

from genmodel import glm
from genmodel.baselines.design import Terms, standardize_flag
from genmodel.baselines.folds import Folds
from genmodel.baselines.solver import OutOfFold, Ridge
from genmodel.formula import Formula
from genmodel.formula.evaluation import Program
from genmodel.formula.tree import COLUMN, column
from genmodel.table import families, offsets, pilot
from genmodel.table.rows import Rows

_CURVED = 25  # numbers that get a spline; the weaker ones get a straight line
_BINS = 6  # by which a wide table's numbers are screened for curves
_TERMS = 250  # straight lines and flags
_PRODUCTS = 600_000_000  # for the Gram matrix; past this, rows are sampled
_FEWEST_ROWS, _MOST_ROWS = 8_000, 100_000
_POINTS = 128  # of a number, between which its curve is interpolated
_HEAP = 0.05  # of the rows: no one value takes up more of a spline's axis
_WILD = 5  # standard deviations, at which the straight line of a number with a spline levels off
_STIFFNESS = (0.3, 10.0)  # the penalty on a bend, as a multiple of that on a straight line
_BLOCK = 20_000  # rows scored at a time


class Curves(NamedTuple):
    """Functions of one number, by their values at some points: a straight line, and then the bends."""

    points: np.ndarray
    table: np.ndarray

    def at(self, values: np.ndarray) -> np.ndarray:
        places = np.interp(values, self.points, np.arange(len(self.points), dtype=float))
        below = places.astype(np.intp)
        slopes = np.diff(self.table, append=self.table[:, -1:])
        return self.table.take(below, axis=1) + slopes.take(below, axis=1) * (places - below)


class Additive:
    """Fitted on `names`, the strongest first. It has no formula, so no level's name is ever written out."""

    def __init__(self, rows: Rows, names: Iterable[str], seed: int = 0, rival: Formula | None = None) -> None:
        given = families.settled(rows)
        self._family, self._offset = given.distribution, offsets.formula(given)
        rows = offsets.absorbed(given)
        names = _curved_first(rows, [name for name in names if name != given.offset], seed)
        chosen = Terms(rows, names[:_TERMS], _TERMS, rival)
        numbers = [name for name in chosen.names if column(name) in chosen.terms and name != rows.trend]
        bends = round(np.interp(math.log(len(rows) * chosen.evidence.worth), np.log([30, 300, 3000]), [2, 5, 8]))
        curved = set(numbers[:_CURVED])
        width = 1 + len(chosen.terms) + bends * len(curved)
        folds = Folds(rows, chosen.evidence, int(np.clip(_PRODUCTS // width**2, _FEWEST_ROWS, _MOST_ROWS)), seed)
        self.notes = []
        if len(folds.sampled) < len(rows):
            self.notes.append(f"The additive baseline was fitted on a sample of {len(folds.sampled):,} rows.")
        if len(chosen.names) < len(names):
            self.notes.append(f"The additive baseline was given the {len(chosen.names):,} strongest columns.")

        self._program = Program(chosen.terms, chosen.clauses)
        self._curves: dict[int, Curves] = {}
        blocks, lines = [np.ones((1, len(folds.rows)))], {}
        for i, (term, values) in enumerate(zip(chosen.terms, self._program(folds.rows.frame))):
            if term.op == COLUMN and term.value in curved and (curves := _curves(values, bends)):
                self._curves[i] = curves
                blocks.append(curves.at(values))
            else:
                lines[i] = (glm.standardize if term.op == COLUMN else standardize_flag)(values, folds.weights)
                blocks.append(values[None])
        bent = np.concatenate([np.arange(len(block)) > 0 for block in blocks])[1:]
        beta, self.out_of_fold = _fitted(folds, np.concatenate(blocks), bent)

        (intercept,), *parts = np.split(beta, np.cumsum([len(block) for block in blocks[:-1]], dtype=int))
        self._slopes = np.zeros(len(parts))
        for i, (centre, scale) in lines.items():
            self._slopes[i] = parts[i][0] / scale
            intercept -= centre * self._slopes[i]
        self._curves = {i: Curves(points, parts[i] @ table) for i, (points, table) in self._curves.items()}
        self._intercept = intercept + folds.level
        self.size = 4 * len(beta) - 3  # as a sum of so many weighted terms would have

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        """Log-odds, or amounts."""
        sums = np.full(len(frame), self._intercept) + (self._offset.evaluate(frame) if self._offset else 0)
        for first in range(0, len(frame), _BLOCK):
            terms = self._program(frame.iloc[first : first + _BLOCK])
            curves = sum(np.interp(terms[i], *curve) for i, curve in self._curves.items())
            sums[first : first + _BLOCK] += self._slopes @ terms + curves
        return np.exp(sums) if self._family.exponential else sums


def _curved_first(rows: Rows, names: list[str], seed: int) -> list[str]:
    """Where not every number can have a spline, those whose bins differ most come first: a U has no Gini."""
    numbers = [name for name in names if rows.frame[name].dtype.kind == "f"]
    if len(numbers) <= _CURVED:
        return names
    rows = rows.sample(pilot.ROWS, seed)
    weights = rows.relative_weights
    errors = weights * (rows.target - np.average(rows.target, weights=weights))

    def explained(name: str) -> float:
        values = rows.frame[name].to_numpy()
        some = np.sort(values[pilot.spaced(len(values), 256)])
        bins = np.searchsorted(some[np.arange(1, _BINS) * len(some) // _BINS], values)
        return float(np.sum(np.bincount(bins, errors) ** 2 / (np.bincount(bins, weights) + 1)))

    return list(dict.fromkeys([*heapq.nlargest(_CURVED // 2, numbers, key=explained), *names]))


def _fitted(folds: Folds, matrix: np.ndarray, bent: np.ndarray) -> tuple[np.ndarray, OutOfFold]:
    """The coefficients under the penalties that do best out of fold, and how well that is."""
    problem = folds.problem(matrix)
    start = problem.null
    if not problem.linear:  # the loss is modelled poorly about the intercept alone, and well about a rough fit
        start = problem.fit(Ridge(0.02 * problem.whole(start).hessian[0, 0]), tolerance=2e-2)
    choices = [problem.choose(Ridge, start, np.where(bent, stiffness, 1.0)) for stiffness in _STIFFNESS]
    best = min(choices, key=lambda choice: choice.loss)
    return problem.fit(best.penalty, start, tolerance=2e-3), problem.out_of_fold(best)


def _curves(values: np.ndarray, bends: int) -> Curves | None:
    """A number's straight line, and a spline of its rank. None for a number with only two values."""
    points, counts = np.unique(values, return_counts=True)
    if len(points) < 3:
        return None
    spans = np.minimum(counts, max(_HEAP * len(values), 1))
    ranks = np.cumsum(spans) - spans / 2
    ranks = (ranks - ranks[0]) / (ranks[-1] - ranks[0])
    straight = points.copy()
    for _ in range(3):
        glm.standardize(straight, counts)
        straight.clip(-_WILD, _WILD, out=straight)
    grid, spline = _spline(bends)
    table = np.array([np.interp(ranks, grid, function) for function in spline[: len(points) - 1]])
    table -= (table @ counts / len(values))[:, None]
    heaps = np.flatnonzero(counts > spans)
    kept = np.concatenate([np.searchsorted(ranks, np.linspace(0, 1, _POINTS)), heaps - 1, heaps, heaps + 1])
    kept = np.unique(kept.clip(0, len(points) - 1))
    return Curves(points[kept], np.vstack([straight[kept], table[:, kept]]))


@cache
def _spline(count: int) -> tuple[np.ndarray, np.ndarray]:
    """A grid from 0 to 1, and `count` functions on it, the smoothest first.

    They are B-splines, turned and scaled so that a ridge penalty on their weights is a penalty on roughness.
    """
    grid = np.linspace(0, 1, 1001)
    basis = SplineTransformer(n_knots=count, degree=2).fit_transform(grid[:, None])
    steps = np.diff(np.eye(count + 1), axis=0)
    roughness, axes = np.linalg.eigh(steps.T @ steps)
    functions = (basis @ axes[:, 1:] / np.sqrt(roughness[1:])).T
    return grid, functions / functions[0].std()

"""Standard errors and intervals for the constants of a formula that is already fitted."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

from genmodel import glm
from genmodel.errors import GenmodelError
from genmodel.formula import Formula
from genmodel.formula.parametric import Parametric
from genmodel.formula.tree import MISSING, PARAMETER, call, constant, walk
from genmodel.table.rows import Rows
from genmodel.uncertainty import selection, thresholds
from genmodel.uncertainty.errors import Linearised, Sampling, errors_of, table
from genmodel.uncertainty.naming import Freed, names_of
from genmodel.uncertainty.problem import Problem, linear_predictor

_MOST_CELLS = 2_000_000  # rows times constants; a larger table is sampled
_ROWS = (5_000, 50_000)
_REDUNDANT = 1e-9  # the share of a derivative's square that those before it leave unexplained


def constants(
    formula: Formula,
    rows: Rows,
    discovered: bool = True,
    calibration: tuple[float, float] | None = None,
    neutral_blanks: bool = False,
) -> pd.DataFrame:
    """The intercept, each term's weight, and the fitted numbers inside the terms, with errors and 95% intervals.

    If `discovered`, these rows chose the terms, and the intervals allow for that. A `calibration` is the intercept and
    slope that turn a raw score into a prediction. Under `neutral_blanks`, a blank's weight is computed, not fitted.
    """
    freed = Freed(formula, rows.offset)
    theta = np.array([each.value for each in freed.constants])
    with np.errstate(all="ignore"):
        problem, sampling = _problem(freed, rows, calibration)
        steps = problem.curve.thresholds()
        free = np.ones(len(theta), bool)
        free[steps] = False
        free[freed.linear :] &= _distinct(problem, theta)[freed.linear :]
        fit = Linearised(problem, theta, free)
        errors = errors_of(fit, sampling, len(steps), cautious=discovered)
        spread, method = errors.spread(free), errors.method
        if discovered:
            # A card's constants are shrunk and rounded. An interval holds them, and the plain estimate's interval.
            shift = np.zeros(len(theta))
            if np.all(sampling.expansion == 1) and not neutral_blanks:
                shift[free] = np.clip(fit.step, -3 * errors.standard, 3 * errors.standard)
            weights = {i: each.weight for i, each in enumerate(freed.constants) if each.weight is not None}
            spread = selection.widened(spread, theta + shift, weights, rows.frame.shape[1])
            low, high = np.minimum(shift + spread[1], -spread[0]), np.maximum(shift + spread[2], spread[0])
            spread = np.array([spread[0] * np.nan_to_num((high - low) / (spread[2] - spread[1]), nan=1), low, high])
            method += " They are widened because the same rows chose the terms, most for a term that barely passed."
        spread[1:] += theta
        for place, (low, high) in _knots(problem.curve):
            spread[1:, place] = spread[1:, place].clip(min(low, theta[place]), max(high, theta[place]))
        for place in steps if errors.freedom else ():
            spread[:, place] = thresholds.interval(problem, theta, place, place, errors.dispersion)
    free[steps] = True
    flags = np.array([each.term is not None and each.term.op == MISSING for each in freed.constants])
    if neutral_blanks and flags.any():
        free &= ~flags
        method += " The weight of a blank is not listed: it is computed from its line's average, not fitted."
    order = sorted(np.flatnonzero(free).tolist(), key=lambda i: (freed.constants[i].weight or 0, i))
    lines = [each.line for each in freed.constants]
    return table(names_of(freed.constants), theta, spread, lines, method).iloc[order]


def _problem(freed: Freed, rows: Rows, calibration: tuple[float, float] | None) -> tuple[Problem, Sampling]:
    """On a sample of the rows that have a score, weighted to stand for them all."""
    tree, family = freed.tree, rows.distribution
    if calibration:
        tree = call("+", calibration[0], call("*", calibration[1], tree))
        family = glm.LOGISTIC if rows.binary else glm.NORMAL
    elif freed.exponential and rows.family is None and not (rows.binary or rows.sigma) and rows.target.min() >= 0:
        family = glm.POISSON  # the quasi-likelihood by which the search fits `exp(sum)`
    chances = _chances(rows, int(np.clip(_MOST_CELLS / len(freed.constants), *_ROWS)))
    index = np.flatnonzero(np.random.default_rng(0).random(len(rows))[rows.units] < chances)
    index = index[np.isfinite(freed.formula.evaluate(rows.frame.take(index)))]
    if not len(index):
        raise GenmodelError("the formula has no score on any of these rows, so its constants have no errors")
    some, expansion = rows.take(index), 1 / chances[index]
    weights = expansion if some.weights is None else expansion * some.weights
    # The clause on `exp(sum)` itself is lost under a log link. It only holds the score to its training range.
    curve = Parametric(linear_predictor(tree, family), freed.clauses, some.frame)
    return Problem(curve, family, some.target, weights), replace(Sampling.of(some), expansion=expansion)


def _knots(curve: Parametric) -> Iterator[tuple[int, tuple[float, float]]]:
    """Each parameter that places a bend, as in `min(x, 5)` or `max(x - 5, 0)`, with the range in which it does."""
    for node in walk(curve.tree):
        pair, sign = node.args if node.op in ("min", "max") else (), 1
        if node.op == "abs" or (pair and pair[1] == constant(0)):
            inner = node.args[0]
            pair, sign = inner.args if inner.op in ("+", "-") else (), -1 if inner.op == "+" else 1
        for own, other in permutations(pair, 2):
            if own.op == PARAMETER and other in curve.parts:
                values = sign * curve.parts[other]
                yield own.value, (values.min(), values.max())


def _chances(rows: Rows, most: int) -> np.ndarray:
    """Of each row's being in a sample of about `most`. Groups stay whole, and rare events are kept."""
    if len(rows) <= most:
        return np.ones(len(rows))
    if rows.groups is not None:
        return np.full(len(rows), min(max(most / len(rows), 200 / rows.unit_count), 1))
    strata = (rows.target != 0).astype(np.intp)
    counts = np.bincount(strata)
    return np.minimum(most / np.count_nonzero(counts) / counts, 1)[strata]


def _distinct(problem: Problem, theta: np.ndarray) -> np.ndarray:
    """Which parameters do something that those before them cannot, unlike the 2 in `3 * (2 * x)`."""
    problem.eta(theta)
    rows = np.nan_to_num(problem.curve.jacobian(len(theta)), copy=False, posinf=0, neginf=0)
    rows /= np.abs(rows).max(axis=1, keepdims=True) + 1e-300
    gram = rows @ rows.T
    own, distinct = gram.diagonal().copy(), np.zeros(len(theta), bool)
    for i in range(len(theta)):
        if gram[i, i] > _REDUNDANT * own[i]:
            distinct[i] = True
            gram -= np.outer(gram[i], gram[i] / gram[i, i])
    return distinct

"""How many independent observations a row is worth, given its weight and its group.

A weight may count people, state a precision, or only correct a sample. Unless the rows say which (`weight_kind`,
`exposed`, `sigma`), the residuals of a small pilot GLM decide.
"""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from genmodel import glm
from genmodel.table import pilot
from genmodel.table.predictors import Predictors
from genmodel.table.rows import Rows

_CLEAR = 2.0  # nats
_COMPARED_COLUMNS = 10  # that show how alike the rows of a group are


@dataclass(frozen=True, eq=False)
class Evidence:
    kind: Literal["count", "precision", "relative"] | None = None  # None: the rows weigh the same
    worth: float = 1.0  # independent observations for each row, on average
    weights: np.ndarray | None = None  # for a likelihood, in any unit
    shift: float = 0.0  # in the log-odds, by which `weights` differ from the rows' own
    log_weights: np.ndarray | None = None  # for the target's logarithm, if the rows' own state its whole variance
    rates: bool = False  # the weights are exposures: a Poisson model suits the target better than least squares
    people: np.ndarray | None = None  # of a count: the independent observations in each row
    copies: np.ndarray | None = None  # in a group: the rows that leave with each one when it is left out


def evidence(rows: Rows, predictors: Predictors | None = None) -> Evidence:
    if rows.weights is None and rows.groups is None:
        return Evidence()
    predictors = predictors or Predictors(rows)
    with np.errstate(all="ignore"):
        found = Evidence() if rows.weights is None else _of_weights(rows, np.asarray(rows.weights, float), predictors)
        if rows.groups is None:
            return found
        copies = _design_effects(rows, predictors)
    return replace(found, worth=found.worth / float(copies.mean()), copies=copies)


def cells(rows: Rows) -> np.ndarray:
    """Each row's pattern of predictors, numbered in order of appearance."""
    if not rows.frame.shape[1]:
        return np.zeros(len(rows), np.intp)
    return pd.factorize(pd.util.hash_pandas_object(rows.frame, index=False))[0]


def split(rows: Rows, found: Evidence, count: int, seed: int) -> tuple[Rows, np.ndarray]:
    """Rows, and the fold of each. Counted rows are split: each person is dealt to a fold, and weighs as before."""
    if found.people is None or rows.weights is None or (found.copies is not None and found.copies.mean() > 1.5):
        return rows, rows.folds(count, seed)
    people = np.maximum(np.rint(found.people), 1).astype(np.int64)
    shares = np.random.default_rng(seed).multinomial(people, np.full(count, 1 / count)) / people[:, None]
    row, fold = np.nonzero(shares)
    return replace(rows.take(row), weights=rows.weights[row] * shares[row, fold], groups=None), fold


def _of_weights(rows: Rows, weights: np.ndarray, predictors: Predictors) -> Evidence:
    uneven = weights if np.ptp(weights) else None
    if not np.ptp(rows.target):
        return Evidence(weights=uneven)
    if rows.exposed and not rows.binary:
        return Evidence("precision", 1.0, uneven, rates=rows.target.min() >= 0)
    if rows.weight_kind != "relative" and not rows.sigma and (scale := _weight_of_a_person(rows, weights, predictors)):
        return Evidence("count", float(weights.mean() / scale), uneven, people=weights / scale)
    if uneven is None:
        return Evidence()
    if rows.binary:
        # Weighting oversampled events down would throw away most of what they show. Sampling by outcome moves only the
        # intercept of the log-odds, so a likelihood takes the two outcomes at equal mean weight and moves it back.
        outcomes, shift = rows.target.astype(np.intp), 0.0
        means = np.bincount(outcomes, weights) / np.bincount(outcomes)
        if means.max() > 2 * means.min():
            weights, shift = weights / means[outcomes], math.log(means[0] / means[1])
        return Evidence("relative", _worth(weights, 0), weights, shift)
    matrix = pilot.matrix(predictors, some := pilot.spaced(len(rows)))
    target, relative = rows.target[some] / np.abs(rows.target).max(), weights[some] / weights[some].mean()
    power = 1.0 if rows.weight_kind == "count" or rows.sigma else _variance_power(matrix, target, relative)
    if not power:
        return Evidence("relative", _worth(weights, 0), weights)
    found = Evidence("precision", _worth(weights, power), weights)
    if rows.target.min() < 0 or rows.family is not None:
        return found
    linear, poisson, logarithmic = _misfits(matrix, target, relative)
    stated = power == 1 and rows.target.min() > 0 and rows.weight_kind != "count"
    if stated and logarithmic < (linear if rows.sigma else poisson) - _CLEAR / len(some):
        return replace(found, log_weights=(np.sqrt(weights / weights.mean()) * rows.target / rows.target.max()) ** 2)
    return replace(found, rates=poisson < linear and not rows.sigma)


def _worth(weights: np.ndarray, power: float) -> float:
    """Of a row, where its variance goes as `weight ** -power`. With a power of 0, this is Kish's factor."""
    weights = weights / weights.mean()
    return float(np.mean(weights ** (1 - power)) / np.mean(weights ** (2 - power)))


def _weight_of_a_person(rows: Rows, weights: np.ndarray, predictors: Predictors) -> float | None:
    """If the weights are counts: 1, or the overdispersion of the cells' means if they scatter more than counts do."""
    declared = rows.weight_kind == "count"
    if declared and rows.binary:
        return 1.0
    if not declared and weights.mean() < 1.5:
        return None
    cell = cells(rows)
    totals, (_, first) = np.bincount(cell, weights), np.unique(cell, return_index=True)
    mixed = np.bincount(cell, rows.target != rows.target[first][cell]) > 0
    if totals[mixed].sum() < totals.sum() / 2:  # a table of counts has a row for each outcome of a cell
        return None
    if declared:
        return 1.0
    target = rows.target if rows.binary else rows.target / np.abs(rows.target).max()
    means = np.bincount(cell, weights * target) / totals
    within = 1.0 if rows.binary else weights @ (target - means[cell]) ** 2 / totals[mixed].sum()
    some = pilot.spaced(len(first))
    deviance = glm.Deviance(glm.LOGISTIC if rows.binary else glm.NORMAL, means[some], totals[some] / within)
    pearson, freedom = _lack_of_fit(pilot.main_effects(predictors, first[some]), deviance)

    outcomes, distinct = pd.factorize(target)
    once = len(np.unique(cell * len(distinct) + outcomes)) == len(rows)
    tabulated = once and len(rows) >= len(first) * max(len(distinct) / 2, 1.5) and len(first) > 1
    if freedom < 1:  # one category: nothing is left to show the dispersion
        return 1.0 if tabulated and (weights == np.rint(weights)).all() else None
    if not tabulated:  # as in a survey, whose cells may agree by luck: the dispersion's upper 99% limit is taken
        scale = pearson / special.chdtri(freedom, 0.99)
    else:
        scale = 1.0 if pearson < special.chdtri(freedom, 0.01) else pearson / freedom
    return max(scale, 1.0) if weights.mean() > max(scale, 1.0) * (1 if tabulated else 1.4) else None


def _lack_of_fit(straight: list[np.ndarray], deviance: glm.Deviance) -> tuple[float, int]:
    """Pearson's statistic and its degrees of freedom, for the best of a few nested models."""
    count = len(deviance.target)
    curved = [values**power for values in straight for power in range(2, min(len(np.unique(values)), 5))]
    pairs = [a * b for a, b in itertools.islice(itertools.combinations(straight, 2), pilot.TERMS)]
    results: list[tuple[float, int]] = []
    for extra in ([], curved, pairs, curved + pairs):
        matrix = pilot.with_intercept(straight + extra, count)
        freedom = count - int(np.linalg.matrix_rank(matrix))
        if freedom >= (max(3, count / 5) if results else 1):
            residual, curvature = deviance.derivatives(glm.fit(matrix, deviance, glm.Ridge(1e-3)).eta)
            results.append((float(residual @ (residual / curvature)), freedom))
    return min(results, key=lambda result: result[0] / result[1], default=(0.0, 0))


def _variance_power(matrix: np.ndarray, target: np.ndarray, weights: np.ndarray) -> float:
    """How fast the variance falls with the weight: from 0, unless it clearly does, to 1 for inverse variances."""
    scaled = matrix * np.sqrt(weights)
    left, sizes, _ = np.linalg.svd(scaled.T, full_matrices=False)
    left = left[:, sizes > 1e-10 * sizes[0]]
    response = target * np.sqrt(weights)
    # A heavy row pulls the fit to itself, so its residual is taken as if it were left out.
    errors = (response - left @ (left.T @ response)) / np.sqrt(weights) / np.maximum(1 - np.vecdot(left, left), 1e-6)
    x, y = np.log(weights), np.log(errors**2 + 1e-300)
    x, y = x - x.mean(), y - y.mean()
    power = -(x @ y) / (x @ x)
    error = math.sqrt(np.sum((y + power * x) ** 2) / max(len(x) - 2, 1) / (x @ x))
    return 0.0 if not power > 2 * error else 1.0 if power + max(2 * error, 0.3) > 1 else float(power)


def _misfits(matrix: np.ndarray, target: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """The normal negative log-likelihoods, a row, of three pilot models of a target that is never negative.

    They are least squares; Poisson, whose variance is `mean / weight`; and a log link with a variance of `1 / weight`.
    """

    def fitted(family: glm.Family, response: np.ndarray, prior: np.ndarray) -> np.ndarray:
        return glm.fit(matrix, glm.Deviance(family, response, prior), glm.Ridge(1e-3)).eta

    def misfit(mean: np.ndarray, variance: np.ndarray) -> float:
        return float(np.log(np.mean((target - mean) ** 2 / variance)) + np.log(variance).mean()) / 2

    target = target / np.average(target, weights=weights)
    rates, logarithmic = np.exp(fitted(glm.POISSON, target, weights)), math.inf
    if target.min() > 0:
        logarithmic = misfit(np.exp(fitted(glm.NORMAL, np.log(target), weights * target**2)), 1 / weights)
    return misfit(fitted(glm.NORMAL, target, weights), 1 / weights), misfit(rates, rates / weights), logarithmic


def _design_effects(rows: Rows, predictors: Predictors) -> np.ndarray:
    """Moulton's factor for each row's group: its size, if its rows are copies, and 1 if they are unrelated."""
    units, sizes = rows.units, np.bincount(rows.units)
    columns = itertools.chain(
        (number.take(slice(None)) for number in predictors.numbers.values() if np.ptp(number.reach)),
        (1.0 * (category.codes == category.counts.argmax()) for category in predictors.categories.values()),
    )
    alike = [_within(values, units, sizes) for values in itertools.islice(filter(np.ptp, columns), _COMPARED_COLUMNS)]
    return 1 + (sizes[units] - 1) * _within(rows.target, units, sizes) * (np.mean(alike) if alike else 1)


def _within(values: np.ndarray, units: np.ndarray, sizes: np.ndarray) -> float:
    """The intraclass correlation: how alike two rows of one group are."""
    centred = values - values.mean()
    centred /= np.abs(centred).max() or 1
    if not (len(sizes) < len(values) and (spread := centred @ centred)):
        return 0.0
    inside = (spread - np.sum(np.bincount(units, centred) ** 2 / sizes)) / (len(values) - len(sizes))
    return float(np.clip(1 - inside / (spread / (len(values) - 1)), 0, 1))

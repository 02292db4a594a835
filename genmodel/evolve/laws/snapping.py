"""Rounding fitted numbers to simple ones, as far as their standard errors and the description length allow."""

import math
from collections.abc import Iterator

import numpy as np

from genmodel.evolve.fit.least_squares import covariance
from genmodel.evolve.laws.fitting import Fitted, Problem
from genmodel.evolve.laws.form import CompiledForm, Form, pruned
from genmodel.evolve.laws.numbers import EXPONENTS, nearest_scale


def snapped(problem: Problem, fitted: Fitted, tries: int) -> Fitted:
    """Exponents first, then scales. Many are fixed at once, and fewer where the refitted form proves worse."""
    length = problem.length(fitted)
    for scales in (False, True):
        refused: set[int] = set()
        left = tries
        while left > 0 and math.isfinite(length) and (path := list(_path(problem, fitted, scales, refused))):
            count = len(path)
            while count and left > 0:
                left -= 1
                form = pruned(path[count - 1][1])
                trial = problem.fit(form, 8, fitted.knee) if form else None
                if trial and (shorter := problem.length(trial)) < length + 1:
                    if sum(map(len, (term.values for term in form))) != sum(len(term.values) for term in fitted.form):
                        refused.clear()
                    fitted, length = trial, shorter
                    break
                count = count // 2 if count > 2 else count - 1
            else:
                refused.add(path[0][0])
    return fitted


def _path(problem: Problem, fitted: Fitted, scales: bool, refused: set[int]) -> Iterator[tuple[int, Form]]:
    """Fix the surest parameter, let the others make up for it by the linearised fit, and so on."""
    compiled = CompiledForm(fitted.form, problem.columns)
    theta, places = compiled.theta, np.flatnonzero(compiled.free)
    values = compiled(theta)
    rows = compiled.jacobian(problem.slope(values, fitted.knee), centred=not scales)
    problem.work += 150 + 6 * compiled.cost
    if not len(places) or not np.isfinite(rows).all():
        return
    residual = problem.residual(values, fitted.knee)
    variance = max(residual @ residual, problem.floor(fitted.knee)) / max(problem.count - len(places), 1)
    norms = np.sqrt(np.vecdot(rows, rows))
    try:
        spread = covariance(rows, variance)
    except np.linalg.LinAlgError:
        return
    is_scale = np.isin(places, compiled.starts)
    step, free = np.zeros(len(places)), compiled.free.copy()
    waiting = np.array([place not in refused for place in places.tolist()])
    fixed: dict[int, float] = {}
    while waiting.any():
        now, errors = theta[places] + step, np.sqrt(np.abs(spread.diagonal())) + 1e-300
        # An exponent's choices, each with the cost of naming it and of the distance to it.
        distances = np.minimum(np.abs(now[:, None] - EXPONENTS.values) / errors[:, None], 1e6)
        costs = EXPONENTS.costs + distances**2 / 2
        goals, gains = EXPONENTS.values[costs.argmin(axis=1)], 9 + np.log1p(1 / errors) / 2 - costs.min(axis=1)
        # Of equally cheap choices, those that move least are the least likely to be wrong.
        order = gains - 10 * np.minimum(np.abs(goals - now), 1)
        for j in np.flatnonzero(is_scale & waiting).tolist():
            goals[int(j)], gains[j] = 0, -1
            if scales and abs(now[j]) > 2 * errors[j]:
                goals[int(j)], cost = nearest_scale(now[j], errors[j])
                order[j] = gains[j] = math.log(abs(now[j]) / errors[j]) + 1.5 - cost
            elif errors[j] > abs(now[j]) / 3 and fitted.error < 1e-6:
                order[j] = gains[j] = 30 if abs(now[j]) * norms[j] < 30 * math.sqrt(variance) else -1
        order[~waiting | ~(gains > 0) | (~is_scale & scales)] = -np.inf
        if order[j := int(order.argmax())] == -np.inf:
            return
        if spread[j, j] > 0:
            regression = spread[:, j] / spread[j, j]
            step += regression * (goals[int(j)] - now[j])
            spread -= np.outer(regression, spread[j])
        waiting[j], free[places[j]], fixed[int(places[j])] = False, False, goals[int(j)]
        moved = compiled.moved(theta, step)
        moved[list(fixed)] = list(fixed.values())
        problem.work += 90
        yield int(places[j]), compiled.form_at(moved, free.copy())

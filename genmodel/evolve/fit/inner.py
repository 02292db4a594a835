"""Estimating the constants inside given terms: those that are smooth, and that the rows identify."""

from collections.abc import Collection, Sequence

import numpy as np

from genmodel.evolve.fit import constants, least_squares
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.space.grammar import Grammar
from genmodel.formula import Node
from genmodel.formula.intervals import bounds
from genmodel.formula.shapes import ANYTHING
from genmodel.formula.tree import CONSTANT

_KINKS = ("min", "max", "abs")
_STEPS = 100
_ENOUGH = 1e-4  # nats
_PRECISE = 0.25  # the greatest standard error of an identified constant, as a share of its value
_MISPLACED = 4  # standard errors from its best value, at which a constant is moved whatever its precision


def with_best_constants(fit: Fit, movable: Collection[Node], grammar: Grammar) -> Fit:
    """By Levenberg-Marquardt steps with the weights projected out. Knots and thresholds stay where they are."""
    smooth = [is_smooth and term in movable for term in fit.terms for is_smooth in _smooth(fit, term)]
    if not any(smooth):
        return fit
    free, damping = _identified(fit, np.flatnonzero(smooth).tolist()), 1e-3
    for _ in range(_STEPS if free else 0):
        tangent, weights = _tangent(fit)
        step = np.zeros(len(weights))
        step[free] = least_squares.step(tangent.gram[free][:, free], tangent.gradient[free], damping)
        if not step @ tangent.gradient > 2 * _ENOUGH * fit.dispersion:
            break
        moves = iter(np.divide(step, weights, where=step != 0, out=step).tolist())
        trial = _tried(
            fit, [constants.replaced(t, (v + next(moves) for v in constants.tunable(t))) for t in fit.terms], grammar
        )
        if trial and trial.training_loss < fit.training_loss:
            fit, damping = trial, damping / 10
        else:
            damping *= 10
    return fit


def _smooth(fit: Fit, term: Node) -> list[bool]:
    """For each of `constants.tunable`, whether no kink lies between it and the root."""
    places = constants.places(fit.likelihood.sample, term, every=False)
    kinks = [path for path, node, _ in places if node.op in _KINKS]
    return [not any(path[: len(kink)] == kink for kink in kinks) for path, node, _ in places if node.op == CONSTANT]


def _tangent(fit: Fit) -> tuple[constants.Tangent, np.ndarray]:
    """In all the constants, each times the weight of its term."""
    rows = [constants.derivatives(fit.likelihood.sample, term) for term in fit.terms]
    finite = [np.nan_to_num(row, posinf=0, neginf=0) for own in rows for row in own]
    return constants.Tangent(fit, finite), np.repeat(fit.weights, [len(own) for own in rows])


def _identified(fit: Fit, candidates: Sequence[int]) -> list[int]:
    """Each is judged beside the weights and the constants already taken."""
    tangent, weights = _tangent(fit)
    values = [value for term in fit.terms for value in constants.tunable(term)]
    gram, gradient, free = tangent.gram, tangent.gradient, list[int]()
    for i in candidates if tangent.finite else ():
        lean = np.linalg.solve(gram[free][:, free], gram[free, i])
        room, pull = gram[i, i] - lean @ gram[free, i], gradient[i] - lean @ gradient[free]
        if room > 1e4 * tangent.floor[i] and weights[i]:
            error = np.sqrt(fit.dispersion / room)
            if error < _PRECISE * abs(weights[i] * values[i]) or abs(pull) / room > _MISPLACED * error:
                free.append(i)
    return free


def _tried(fit: Fit, terms: Sequence[Node], grammar: Grammar) -> Fit | None:
    """None if a term has gained a pole or lost its direction."""
    clauses = grammar.data.clauses(*terms)
    if any(bounds(new, clauses)[new] == ANYTHING != bounds(old, clauses)[old] for old, new in zip(fit.terms, terms)):
        return None
    try:
        trial = Fit(fit.likelihood, terms, fit.shrinkage, fit.eta)
    except np.linalg.LinAlgError:
        return None
    return trial if grammar.is_monotone(terms, trial.weights) else None

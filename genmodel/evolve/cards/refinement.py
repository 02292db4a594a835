"""Lines are chosen among round knots and scales. Where the rows can tell, these then move to their best place."""

from collections.abc import Sequence

import numpy as np

from genmodel.evolve.fit.constants import tuned
from genmodel.evolve.fit.weights import Fit, gains
from genmodel.evolve.propose.thresholds import sharpened
from genmodel.evolve.space.admissible import Admissibility
from genmodel.evolve.space.grammar import Grammar
from genmodel.formula import Node
from genmodel.formula.simplify import build
from genmodel.formula.tree import CONSTANT, constant, skeleton

_MOVES = 12


def refined(fit: Fit, movable: Sequence[Node], grammar: Grammar, least: float) -> dict[Node, Node]:
    """What each term becomes. A move must gain `least` nats, and leave a term of the same kind."""
    places = [j for j, term in enumerate(fit.terms) if term in movable and term.constants]
    before = fit.terms
    for _ in range(_MOVES):
        moves = [(j, new) for j in places for new in _moved(fit, j) if new != fit.terms[j]]
        if not moves:
            break
        saved = gains(fit.inverse, fit.beta, fit.products([new for _, new in moves])).saved
        saved = saved[np.arange(len(moves)), [j + 1 for j, _ in moves]] / (2 * fit.dispersion)
        places = list(dict.fromkeys(j for (j, _), gain in zip(moves, saved) if gain > least / 2))
        if not saved.max() > least:
            break
        j, new = moves[int(saved.argmax())]
        try:
            trial = Fit(fit.likelihood, [*fit.terms[:j], new, *fit.terms[j + 1 :]], fit.shrinkage, fit.eta)
        except np.linalg.LinAlgError:  # the move has made two terms alike
            trial = fit
        if trial.loss < fit.loss and grammar.is_monotone(trial.terms, trial.weights):
            fit = trial
        else:
            places.remove(j)
    return dict(zip(before, fit.terms))


def _moved(fit: Fit, j: int) -> list[Node]:
    term = fit.terms[j]
    trees = sharpened(fit, term, j + 1)
    if term.op != "*":  # the centre of an interaction's factor is not its own to move
        trees += map(_centred, tuned(fit, term, j + 1))
    admissible = Admissibility(fit.likelihood.sample)
    return [tree for tree in trees if skeleton(tree) == skeleton(term) and admissible.allows(tree)]


def _centred(term: Node) -> Node:
    """`max(x - a, b)` as `max(x - (a + b), 0)`, which differs from it by a constant."""
    if term.op != "max" or term.args[1].op != CONSTANT:
        return term
    return Node("max", (build("-", *term.args), constant(0)))

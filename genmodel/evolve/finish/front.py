"""The front of size against accuracy: smaller formulas that the search passed through, or that pruning gives."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from genmodel.evolve.budget import Clock
from genmodel.evolve.finish.rounding import finished, refitted
from genmodel.evolve.fit import objectives
from genmodel.evolve.fit.likelihood import Likelihood
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.options import Options
from genmodel.evolve.select import stepwise
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Formula, Node

_VERSIONS = 7
_FITTED_ROWS = 10_000
_MEASURED_ROWS = 100_000


def smaller_versions(
    best: Fit,
    passed: Mapping[tuple[Node, ...], float],
    likelihood: Callable[[Sample], Likelihood],
    final: Likelihood,
    grammar: Grammar,
    clock: Clock,
) -> list[Formula]:
    """As many as the clock allows, from pruning `best` and from the terms that a search `passed`, with their loss.

    Their caps come from `final`'s rows; their weights may come from fewer.
    """
    versions = []
    if not clock.overdue():
        few = (
            final if final.sample.count <= _FITTED_ROWS else likelihood(Sample(grammar.data, _FITTED_ROWS, np.float64))
        )
        for terms in _candidates(best, passed, grammar):
            if not clock.overdue():
                versions.append(finished(refitted(best, few, grammar, terms), grammar, final.sample))
    return [version for version in versions if grammar.obeys(version.tree)]


def _candidates(best: Fit, passed: Mapping[tuple[Node, ...], float], grammar: Grammar) -> list[tuple[Node, ...]]:
    """The best terms known at each of some sizes, evenly spread in the square root of size."""

    def size(terms: tuple[Node, ...]) -> int:
        return 1 + best.likelihood.exponential + sum(map(grammar.term_size, terms))

    losses = dict(stepwise.pruned(best, [grammar.term_size(term) for term in best.terms], grammar.locked)) | dict(
        passed
    )
    caps = np.linspace(math.sqrt(7), math.sqrt(size(best.terms)), _VERSIONS + 1)[:-1] ** 2 + 0.5
    sizes = {terms: size(terms) for terms in losses if terms}
    within = [[terms for terms in sizes if sizes[terms] <= cap] for cap in caps]
    return list(dict.fromkeys(min(some, key=losses.__getitem__) for some in within if some))


def ranked(best: Formula, versions: list[Formula], options: Options, data: Data) -> tuple[Formula, list[Formula]]:
    """The formula to give, and the front, on which each formula ranks the training rows better than the last.

    The likelihood chose `best`; a smaller one takes its place only if it does better on a rank objective that the user
    named.
    """
    formulas = [*sorted((one for one in versions if one.size < best.size), key=lambda one: one.size), best]
    if len(formulas) == 1:
        return best, formulas
    named = options.objective not in ("likelihood", "mse")
    sample = Sample(data, _MEASURED_ROWS, balanced=False)
    rows = data.frame.iloc[sample.rows]
    scores = np.array([formula.evaluate(rows) for formula in formulas])
    if data.offsets is not None:
        scores += data.offsets[sample.rows]

    def measured(by: Options) -> np.ndarray:
        return np.nan_to_num(objectives.judge(by, sample)(scores.copy()), nan=-np.inf)

    values, chosen = measured(options if named else Options("gini")), len(formulas) - 1
    if named:  # the larger a formula, the better its likelihood
        tie = objectives.LIFT_TIE if options.objective == "lift" else 0.0
        chosen = int(np.flatnonzero(values >= values.max() - tie)[-1])
        if tie:
            values = measured(Options("gini"))
    front: list[Formula] = []
    reached = -math.inf
    for formula, value in zip(formulas[:chosen], values):
        if reached < value < values[chosen] and (not front or formula.size > front[-1].size):
            front.append(formula)
            reached = value
    return formulas[chosen], [*front, formulas[chosen]]

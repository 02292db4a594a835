"""From the search's trees to the formula that is printed: float64 weights, short constants, fills and caps."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from genmodel.evolve.finish.guards import cap, extended, guards
from genmodel.evolve.finish.wording import short_thresholds, to_digits
from genmodel.evolve.fit import constants
from genmodel.evolve.fit.likelihood import Likelihood
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Clause, Formula, Node, sums
from genmodel.formula.digits import shortest
from genmodel.formula.simplify import simplify, tidied
from genmodel.formula.tree import constant


def refitted(fit: Fit, final: Likelihood, grammar: Grammar, terms: Sequence[Node] | None = None) -> Fit:
    """A fit's terms on other rows, less any that those rows leave undefined, collinear or the wrong way round."""
    terms = [term for term in (fit.terms if terms is None else terms) if _varies(final.sample(term))]
    eta = fit.eta.astype(float) if len(fit.eta) == final.sample.count else None
    while True:
        try:
            new = Fit(final, terms, fit.shrinkage, eta)
        except np.linalg.LinAlgError:
            if not terms:
                raise
            terms.pop()
            continue
        kept = [term for term, weight in zip(terms, new.weights) if grammar.is_monotone([term], [weight])]
        if len(kept) == len(terms):
            return new
        terms = kept


def _varies(values: np.ndarray) -> bool:
    return bool(2e-6 * abs(values.mean()) < values.std() < np.inf)


def finished(fit: Fit, grammar: Grammar, extent: Sample | None = None) -> Formula:
    """Round the terms' constants, refit, round the weights, and hold each part to what it is on `extent`'s rows."""
    extent = extent or fit.likelihood.sample
    likelihood, data = fit.likelihood, grammar.data
    allowance = 2 * fit.dispersion * (0.005 + 2e-6 * likelihood.sample.count)  # what one rounding may cost
    fit = _with_short_constants(fit, grammar, allowance)
    intercept, weights = _short_weights(fit, allowance)
    terms = [(weights[j], fit.terms[j]) for j in _reading_order(fit, grammar) if weights[j]]
    clauses: dict[Node, Clause] = {}
    score = np.full(extent.count, intercept)
    for weight, term in terms:
        score += weight * extent(term)
        clauses |= guards(extent, term)
    if likelihood.exponential and not terms:
        mean = math.exp(intercept)
        return Formula(constant(shortest(mean, 0.999 * mean, 1.001 * mean)))
    if data.shift:
        intercept = round(intercept + _to_true_rate(score, extent), 3)
    total = sums.Sum(
        intercept, tuple((weight, data.spelled_out(term)) for weight, term in terms), likelihood.exponential
    )
    tree = sums.join(total, clauses)
    if terms and not data.binary and tree not in clauses:
        clauses |= cap(tree, np.exp(score) if likelihood.exponential else score, clauses)
    return extended(Formula(tree, clauses), data)


def _to_true_rate(score: np.ndarray, sample: Sample) -> float:
    """The shift in log-odds that makes the mean probability the weighted rate of events."""
    assert sample.weights is not None
    weights, shift = sample.weights * np.exp(-sample.shift * sample.target), 0.0
    for _ in range(8):
        chance = 1 / (1 + np.exp(-score - shift))
        shift += float(np.clip(weights @ (sample.target - chance) / (weights @ (chance - chance**2) + 1e-300), -1, 1))
    return shift


def _with_short_constants(fit: Fit, grammar: Grammar, allowance: float) -> Fit:
    sample = fit.likelihood.sample
    rows = [constants.derivatives(sample, term) for term in fit.terms]
    stiffness = (
        constants.Tangent(fit, [row for own in rows for row in own]).gram.diagonal() if any(rows) else np.empty(0)
    )
    stiffness = stiffness * np.repeat(fit.weights, [len(own) for own in rows]) ** 2
    leeways = np.sqrt(allowance / np.abs(stiffness))
    limit = fit.training_loss + allowance * (len(stiffness) + 2) + fit.dispersion / 2
    # The leeways take the loss for a parabola, which at a kink it is not; so the result is checked.
    for share in (1, 0.1, 0.01):
        spans = iter((share * leeways).tolist())
        terms = [_rounded(term, spans, 0.2 * share) for term in fit.terms]
        terms = [_worded(short_thresholds(sample, term, share == 1)) for term in terms]
        try:
            short = Fit(fit.likelihood, terms, fit.shrinkage, fit.eta)
        except np.linalg.LinAlgError:
            continue
        if grammar.is_monotone(terms, short.weights) and (share == 0.01 or short.training_loss < limit):
            return short
    return fit


def _worded(term: Node) -> Node:
    """Adding two short constants can leave a tail of binary digits, which is cut off again."""
    return to_digits(tidied(term), 14)


def _rounded(term: Node, leeways: Iterator[float], most: float) -> Node:
    values = constants.tunable(term)
    if not values:
        return term
    spans = [min(leeway if leeway >= 0 else 0.0, most * abs(value)) for value, leeway in zip(values, leeways)]
    short = iter([shortest(value, value - span, value + span) for value, span in zip(values, spans)])
    return simplify(constants.replaced(term, short))


def _short_weights(fit: Fit, allowance: float) -> tuple[float, list[float]]:
    """Round one weight after another, each time letting those that are still free make up for it."""
    change = np.diag(np.append(1, 1 / fit.scale))
    change[0, 1:] = -fit.mean / fit.scale
    origin, unit = fit.likelihood.score_scale(fit.eta)
    values = unit * (change @ fit.beta)
    values[0] += origin
    spread = change @ fit.inverse @ change.T  # the unit is applied last: its square may overflow
    for j in reversed(range(len(values))):
        leeway = unit * math.sqrt(allowance * max(spread[j, j], 0))
        leeway = min(leeway, 0.03 * abs(values[j])) if j else leeway
        short = shortest(values[j], values[j] - leeway, values[j] + leeway)
        if spread[j, j] > 0:
            lean = spread[:j, j] / spread[j, j]
            values[:j] += lean * (short - values[j])
            spread[:j, :j] -= np.outer(lean, spread[j, :j])
        values[j] = short
    values[1:][values[1:] * fit.beta[1:] < 0] = 0  # making up for others must not turn a monotone term around
    return float(values[0]), values[1:].tolist()


def _reading_order(fit: Fit, grammar: Grammar) -> Sequence[int]:
    """Terms on the same columns stand together. The largest joint effect comes first."""
    lines: dict[frozenset[str], list[int]] = {}
    for j, term in enumerate(fit.terms):
        lines.setdefault(grammar.facts(term).columns, []).append(j)
    beta, basis = fit.beta[1:], fit.basis[1:, :: fit.basis.shape[1] // 20_000 + 1]
    return [j for line in sorted(lines.values(), key=lambda line: -np.var(beta[line] @ basis[line])) for j in line]

"""From the search's trees to the formula that is printed: float64 weights, short constants, fills and caps."""

import math
from collections.abc import Container, Iterator, Sequence

import numpy as np

from genmodel.evolve.finish import blanks
from genmodel.evolve.finish.blanks import Weighted
from genmodel.evolve.finish.guards import cap, extended, guards
from genmodel.evolve.finish.wording import short_thresholds, to_digits
from genmodel.evolve.fit import constants
from genmodel.evolve.fit.likelihood import Likelihood
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.space.estimable import varies
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Clause, Formula, Node, sums
from genmodel.formula.digits import shortest
from genmodel.formula.lines import style_of
from genmodel.formula.simplify import simplify, tidied
from genmodel.formula.tree import MISSING, constant

_CALLED_FOR = 3  # standard errors


def refitted(fit: Fit, final: Likelihood, grammar: Grammar, terms: Sequence[Node] | None = None) -> Fit:
    """A fit's terms on other rows, less any that those rows leave undefined, collinear or the wrong way round.

    The locked terms are among them, and are the last to go.
    """
    terms = fit.terms if terms is None else terms
    terms = [term for term in (*(t for t in grammar.locked if t not in terms), *terms) if varies(final.sample(term))]
    eta = fit.eta.astype(float) if len(fit.eta) == final.sample.count else None
    while True:
        try:
            new = Fit(final, terms, fit.shrinkage, eta)
        except np.linalg.LinAlgError:
            if not terms:
                raise
            terms.remove(([term for term in terms if term not in grammar.locked] or terms)[-1])
            continue
        if not (wrong := [t for t, weight in zip(terms, new.weights) if not grammar.is_monotone([t], [weight])]):
            return new
        free, columns = [t for t in terms if t not in grammar.locked], grammar.facts(wrong[0]).columns
        rivals = [term for term in free if not columns.isdisjoint(grammar.facts(term).columns)]
        gone = [term for term in wrong if term in free] or rivals[-1:] or wrong
        terms = [term for term in terms if term not in gone]


def finished(fit: Fit, grammar: Grammar, extent: Sample | None = None) -> Formula:
    """Round the terms' constants, refit, round the weights, and hold each part to what it is on `extent`'s rows."""
    return assembled(*rounded(fit, grammar), fit.likelihood, grammar, extent)


def rounded(fit: Fit, grammar: Grammar, through_origin: bool = False) -> tuple[float, Weighted]:
    """The intercept, and the weighted terms in reading order. The user's own terms keep their constants.

    `through_origin` leaves out an intercept that the rows do not call for.
    """
    allowance = 2 * fit.dispersion * (0.005 + 2e-6 * fit.likelihood.sample.count)  # what one rounding may cost
    fit = _with_short_constants(fit, grammar, allowance)
    if grammar.neutral_blanks:
        fit, mean = blanks.rescaled(
            refitted(fit, fit.likelihood, grammar, blanks.flagged(fit.terms, fit.likelihood.sample))
        )
    intercept, weights = _short_weights(fit, allowance, grammar.given, through_origin)
    terms = [(weights[j], fit.terms[j]) for j in _reading_order(fit, grammar) if weights[j]]
    if grammar.neutral_blanks:
        imputed, slack = blanks.Imputed(fit.likelihood.sample), 1e-3 * fit.likelihood.unit
        terms = [(weight, term) for weight, term in terms if term.op != MISSING]
        intercept = mean - sum(weight * float(imputed(term).mean()) for weight, term in terms)
        intercept = shortest(intercept, intercept - slack, intercept + slack)
    return intercept, terms


def assembled(
    intercept: float, terms: Weighted, likelihood: Likelihood, grammar: Grammar, extent: Sample | None = None
) -> Formula:
    """The formula, with its clauses."""
    extent, data = extent or likelihood.sample, grammar.data
    if likelihood.exponential and not terms:
        mean = math.exp(intercept)
        return Formula(constant(shortest(mean, 0.999 * mean, 1.001 * mean)))
    terms = _with_disjoint_groups(terms, grammar)
    scored = blanks.Imputed(extent) if grammar.neutral_blanks else extent
    clauses: dict[Node, Clause] = {}
    score = np.full(extent.count, intercept)
    for weight, term in terms:
        score += weight * scored(term)
        clauses |= guards(extent, term, grammar.written(term))
    if grammar.neutral_blanks:
        terms, fills = blanks.neutral(terms, extent)
        clauses |= fills
    if data.shift:
        offsets = 0.0 if data.offsets is None else data.offsets[extent.rows]
        intercept = round(intercept + _to_true_rate(score + offsets, extent), 3)
    total = sums.Sum(
        intercept, tuple((weight, grammar.written(term)) for weight, term in terms), likelihood.exponential
    )
    tree = sums.join(total, clauses)
    # A look-up table's points must simply add up, and a tariff's relativities multiply.
    is_table = grammar.steps or (likelihood.exponential and data.family is not None and style_of(tree) != "free")
    if terms and not data.binary and tree not in clauses and not is_table:
        clauses |= cap(tree, np.exp(score) if likelihood.exponential else score, clauses)
    return extended(Formula(tree, clauses), data)


def _with_disjoint_groups(terms: Weighted, grammar: Grammar) -> Weighted:
    """An ordered category's cuts, as groups of neighbouring levels, unless a lock holds one as it is written."""
    for name, order in grammar.orders.items():
        own = [entry for entry in terms if order.owns(entry[1])]
        if not own or (name not in grammar.trends and any(map(order.owns, grammar.locked))):
            continue
        groups, place = order.as_groups(own), terms.index(own[0])
        if sum(grammar.term_size(test) for _, test in groups) <= sum(grammar.term_size(test) for _, test in own):
            terms = [*terms[:place], *groups, *(entry for entry in terms[place:] if entry not in own)]
    return terms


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
        terms = [old if grammar.holds_given(old) else new for old, new in zip(fit.terms, terms)]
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


def _short_weights(
    fit: Fit, allowance: float, kept: Container[Node], through_origin: bool
) -> tuple[float, list[float]]:
    """Round one weight after another, each time letting those that are still free make up for it."""
    change = np.diag(np.append(1, 1 / fit.scale))
    change[0, 1:] = -fit.mean / fit.scale
    origin, unit = fit.likelihood.score_scale(fit.eta)
    values = unit * (change @ fit.beta)
    values[0] += origin
    spread = change @ fit.inverse @ change.T  # the unit is applied last: its square may overflow
    if through_origin and abs(values[0]) < _CALLED_FOR * unit * math.sqrt(fit.dispersion * spread[0, 0]):
        lean = spread[0] / spread[0, 0]
        values, spread = values - lean * values[0], spread - np.outer(lean, spread[0])
        spread[0] = spread[:, 0] = 0
    exact = values.copy()
    for j in reversed(range(len(values))):
        if j and fit.terms[j - 1] in kept and values[j] * exact[j] <= 0:
            values[j] = 0.1 * exact[j]  # as near to 0 as making up for others may take a term that has to stay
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

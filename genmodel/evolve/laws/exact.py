"""Sums of terms that turn out exact, such as those with a threshold or a category, which no form can hold."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from genmodel.evolve.finish.wording import short_thresholds
from genmodel.evolve.fit import constants, least_squares
from genmodel.evolve.laws.law import Law, formula_of, is_allowed, law_primitives
from genmodel.evolve.laws.writing import Writer
from genmodel.evolve.options import Options
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.normal import plain
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Formula, Node, sums
from genmodel.formula.algebra import parsed
from genmodel.formula.digits import shortest
from genmodel.formula.simplify import simplify
from genmodel.formula.tree import column, fold

_ROWS = 2000
_ROUNDS = 2  # of dropping idle terms and fitting the rest
_EXACT = 1e-10  # of the target's spread


def exact_formula(found: Formula | Sequence[Node], grammar: Grammar, options: Options) -> Formula | None:
    """The bare law that a finished formula, or a sum of the search's terms, turns out to be once it is refitted."""
    data = grammar.data
    if isinstance(found, Formula):
        total = sums.split(whole := data.adopted(found.tree))
        found = [whole] if total.exponential else [term for _, term in total.terms]
    tree = exact_sum(data, [plain(term) for term in found], law_primitives(grammar, options))
    allowed = tree and is_allowed(tree, grammar, options)
    return formula_of(exact_law(tree, data), grammar) if tree and allowed else None


def exact_law(tree: Node, data: Data) -> Law:
    """For a tree that `exact_sum` gave, which holds with its columns' codes filled."""
    coded = any(clause.codes for clause in data.clauses(tree).values())
    return Law(tree, 0, white=True, exact=True, needs_codes=coded)


def exact_sum(data: Data, terms: Sequence[Node], primitives: Collection[str]) -> Node | None:
    """The sum of those terms that are needed, if in float64 it gives every row's target to rounding error."""
    sample = Sample(data, _ROWS, np.float64)
    if sample.count < 2 * sum(1 + term.constants for term in terms) + 4:
        return None
    for _ in range(_ROUNDS):
        terms = _contributing(sample, terms)
        model = constants.SumModel(sample, terms)
        start = model.parameters(_solved(sample, terms))
        terms = model.terms_at(least_squares.minimize(model, start, 24, tolerance=1e-3, stride=1))
    terms = _contributing(sample, terms)
    terms = [simplify(fold(_shortened(term), partial(_needed, sample))) for term in terms]
    slack = _EXACT * float(sample.target.std() + 1e-3 * np.abs(sample.target).max())
    for some in (terms, [short_thresholds(sample, term) for term in terms])[::-1]:
        weights = _solved(sample, some).tolist()
        weighted = tuple((_short(weight), data.spelled_out(term)) for weight, term in zip(weights[1:], some))
        tree = sums.join(sums.Sum(shortest(weights[0], weights[0] - slack, weights[0] + slack), weighted))
        if _fits(data, tree, sample.rows, slack) and _fits(data, tree, slice(None), slack):
            leaves = [column(name) for name in data.numbers]
            short = Writer(leaves, _EXACT, primitives)(parsed(tree, leaves))
            return short if short.size <= tree.size + 2 and _fits(data, short, slice(None), slack) else tree
    return None


def _needed(sample: Sample, node: Node, args: list[Node]) -> Node:
    """An operation that changes no row, such as a bound that never binds, would only mislead beyond the rows."""
    whole = Node(node.op, tuple(args), node.value)
    slack = _EXACT * np.abs(sample(whole)).max()
    return next((arg for arg in args if np.abs(sample(arg) - sample(whole)).max() <= slack), whole)


def _fits(data: Data, tree: Node, rows: np.ndarray | slice, slack: float) -> bool:
    values = Formula(tree, data.clauses(tree)).evaluate(data.frame.iloc[rows])
    return bool(np.abs(values - data.target[rows]).max() < 100 * slack)


def _contributing(sample: Sample, terms: Sequence[Node]) -> list[Node]:
    pairs = zip(terms, _solved(sample, terms)[1:])
    return [term for term, weight in pairs if abs(weight) * sample(term).std() > 1e-8 * sample.target.std()]


def _solved(sample: Sample, terms: Sequence[Node]) -> np.ndarray:
    """Linear least squares: the intercept, then a weight for each term."""
    design = np.nan_to_num(sample.stacked([1, *map(sample, terms)]), posinf=0, neginf=0)
    norms = np.abs(design).max(axis=1) + 1e-300
    return np.linalg.lstsq(design.T / norms, sample.target)[0] / norms


def _short(value: float) -> float:
    return shortest(value, value - _EXACT * abs(value), value + _EXACT * abs(value))


def _shortened(term: Node) -> Node:
    return constants.replaced(term, map(_short, constants.tunable(term)))

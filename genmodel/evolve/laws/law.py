"""A law that has been found: whether the options allow it, and its formula."""

from typing import NamedTuple

import numpy as np

from genmodel.evolve.finish.guards import extended, guarded_law, guards
from genmodel.evolve.options import Options
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.normal import plain
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Clause, Formula, Node, sums
from genmodel.formula.digits import shortest
from genmodel.formula.intervals import bounds
from genmodel.formula.shapes import ANYTHING
from genmodel.formula.tree import steps

_GUARDED_ROWS = 500_000


class Law(NamedTuple):
    tree: Node  # in the user's units
    unexplained: float  # share of the target's variance
    white: bool  # its residual is white noise; if not, it is only a step towards a law
    exact: bool  # to rounding error, on every row
    simple: bool = False  # exact with few parts, so that no shorter equal is likely to turn up
    needs_codes: bool = False  # exact only with its columns' codes replaced by their fills


def law_primitives(grammar: Grammar, options: Options) -> frozenset[str]:
    """A law may use `asin` too, unless the user chose the primitives."""
    return frozenset(grammar.ops) | ({"asin"} if options.primitives is None else set())


def is_allowed(tree: Node, grammar: Grammar, options: Options) -> bool:
    primitives = law_primitives(grammar, options)
    return (
        tree.size <= options.node_cap
        and 0 < len(sums.split(tree).terms) <= (options.max_terms or options.node_cap)
        and all(node.op in primitives for node in steps(tree) if node.args)
        and grammar.obeys(tree)
        and (not grammar.trends or grammar.sign(grammar.data.adopted(tree)) in (0, 1))
    )


def formula_of(law: Law, grammar: Grammar) -> Formula:
    """A law has no caps, so that it extrapolates. One that is not exact gets fills, so that every row has a score.

    A weighted sum of columns that is not exact is any linear model, and is capped as one. So is a step towards a law.
    """
    data, tree = grammar.data, law.tree
    if law.exact and not grammar.trends:
        return guarded_law(tree, data, exact=not law.needs_codes)
    sample, own = Sample(data, _GUARDED_ROWS, np.float64), data.adopted(tree)
    whole = guards(sample, own).get(data.spelled_out(own)) if tree.args else None
    if grammar.trends or not law.white or _is_linear(tree):
        return extended(Formula(tree, data.clauses(tree) | ({tree: whole} if whole else {})), data)
    clauses = dict(guarded_law(tree, data, exact=False).clauses)
    if tree.args and bounds(tree, clauses)[tree] == ANYTHING:  # it is undefined somewhere
        middle = float(np.median(data.target))
        clauses[tree] = Clause(fill=shortest(middle, middle - 1e-3 * abs(middle), middle + 1e-3 * abs(middle)))
    return Formula(tree, clauses)


def _is_linear(tree: Node) -> bool:
    total = sums.split(plain(tree))
    return not total.exponential and not any(plain(term).args for _, term in total.terms)

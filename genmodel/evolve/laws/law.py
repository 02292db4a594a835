"""A law that has been found: whether the options allow it, and its formula."""

from typing import NamedTuple

import numpy as np

from genmodel.evolve.finish.rounding import guards
from genmodel.evolve.options import Options
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Clause, Formula, Node, sums
from genmodel.formula.tree import steps

_GUARDED_ROWS = 500_000


class Law(NamedTuple):
    tree: Node  # in the user's units
    unexplained: float  # share of the target's variance
    white: bool  # its residual is white noise; if not, it is only a step towards a law
    exact: bool  # to rounding error, on every row
    simple: bool = False  # exact with few parts, so that no shorter equal is likely to turn up


def law_primitives(grammar: Grammar, options: Options) -> frozenset[str]:
    """A law may use `asin` too, unless the user chose the primitives."""
    return frozenset(grammar.ops) | ({"asin"} if options.primitives is None else set())


def is_allowed(tree: Node, grammar: Grammar, options: Options) -> bool:
    primitives = law_primitives(grammar, options)
    return (
        tree.size <= options.node_cap
        and 0 < len(sums.split(tree).terms) <= (options.max_terms or options.node_cap)
        and all(node.op in primitives for node in steps(tree) if node.args)
        and (not grammar.trends or grammar.sign(grammar.data.adopted(tree)) in (0, 1))
    )


def formula_of(law: Law, grammar: Grammar) -> Formula:
    """An exact law is bare, unless it must stay monotone; any other is held to the training range."""
    data = grammar.data
    clauses = data.clauses(law.tree)
    if law.exact and not grammar.trends:
        filled = {leaf: data.frame[leaf.value].hasnans for leaf in clauses}
        kept = {leaf: Clause(own.origin, own.fill if filled[leaf] else None) for leaf, own in clauses.items()}
        return Formula(law.tree, {leaf: own for leaf, own in kept.items() if own != Clause()})
    tree = data.adopted(law.tree)
    whole = guards(Sample(data, _GUARDED_ROWS, np.float64), tree).get(data.spelled_out(tree))
    return Formula(law.tree, clauses | ({law.tree: whole} if whole and law.tree.args else {}))

"""A law as a formula, and its place among the sums of terms."""

import numpy as np

from genmodel.evolve.finish.rounding import guards
from genmodel.evolve.laws.examiner import Law
from genmodel.evolve.laws.fitting import Problem
from genmodel.evolve.laws.writing import digits_in
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Clause, Formula

_ROWS = 20_000
_NODE_PRICE = 1.5  # nats, for each node and each digit


def guarded(law: Law, grammar: Grammar) -> Formula:
    """An exact law is bare, unless it must stay monotone; any other is held to the training range."""
    data = grammar.data
    clauses = data.clauses(law.tree)
    if law.exact and not grammar.trends:
        filled = {leaf: data.frame[leaf.value].hasnans for leaf in clauses}
        kept = {leaf: Clause(own.origin, own.fill if filled[leaf] else None) for leaf, own in clauses.items()}
        return Formula(law.tree, {leaf: own for leaf, own in kept.items() if own != Clause()})
    tree = data.adopted(law.tree)
    whole = guards(Sample(data, 25 * _ROWS, np.float64), tree).get(data.spelled_out(tree))
    return Formula(law.tree, clauses | ({law.tree: whole} if whole and law.tree.args else {}))


def with_law(evolved: list[Formula], law: Law, grammar: Grammar) -> list[Formula]:
    """If the law is the better account of the rows, it and the smaller formulas; else the front as it was."""
    formula, sample = guarded(law, grammar), Sample(grammar.data, _ROWS, np.float64)
    rows = grammar.data.frame.iloc[sample.rows]
    problem = Problem(sample.target[None], sample.target, sample.weights)

    def standing(one: Formula) -> tuple[float, float]:
        values = one.evaluate(rows)
        misses = (values - sample.target) / problem.typical * problem.root_weights
        length = problem.judged((), values).misfit + _NODE_PRICE * (one.size + digits_in(one.tree))
        return length, float(misses @ misses)

    (length, squares), (rival, rival_squares) = standing(formula), standing(evolved[-1])
    # The larger formula may owe a little of its fit to the noise.
    if not (law.exact or (length < rival and squares < rival_squares * (1.05 + evolved[-1].size / sample.count))):
        return evolved
    return [*(one for one in evolved if one.size < formula.size and standing(one)[1] > squares), formula]

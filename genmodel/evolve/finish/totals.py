"""The last step for every formula: the offset's term, and on a log link an intercept that balances the totals."""

import math
from dataclasses import replace

import numpy as np

from genmodel.formula import Formula, sums
from genmodel.formula.digits import outward, shortest
from genmodel.formula.tree import CONSTANT, call, constant
from genmodel.table import offsets
from genmodel.table.rows import Rows

_IMBALANCE = 2e-5  # the share of the total that a short intercept may miss by


def completed(formula: Formula, rows: Rows) -> Formula:
    """A formula that was fitted without the offset, for the rows as they were given."""
    whole = offsets.restored(formula, rows)
    if not rows.distribution.exponential or formula.tree.op not in ("exp", CONSTANT):
        return whole
    actual, predicted = (
        np.average(values, weights=rows.weights) for values in (rows.target, whole.evaluate(rows.frame))
    )
    if not 0 < actual / predicted < math.inf or abs(actual / predicted - 1) <= _IMBALANCE:
        return whole
    return offsets.restored(_scaled(formula, actual / predicted), rows)


def _scaled(formula: Formula, factor: float) -> Formula:
    if formula.tree.op == CONSTANT:
        mean = formula.tree.value * factor
        return Formula(constant(shortest(mean, mean * (1 - _IMBALANCE), mean * (1 + _IMBALANCE))))
    total = sums.split(call("+", formula.tree.args[0], 0))
    intercept = total.intercept + math.log(factor)
    intercept = shortest(intercept, intercept - _IMBALANCE, intercept + _IMBALANCE)
    clauses = dict(formula.clauses)
    tree = sums.join(sums.Sum(intercept, total.terms, exponential=True), clauses)
    if own := clauses.get(formula.tree):
        clauses[tree] = replace(own, held=own.held and outward(own.held[0] * factor, own.held[1] * factor))
    return Formula(tree, clauses)

"""A formula's clauses: caps on its parts, wider ones where an effect carries on, and a floor under an amount."""

import math
from dataclasses import replace

import numpy as np

from genmodel.evolve.finish.extrapolation import extrapolating
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Clause, Formula, Node
from genmodel.formula.digits import outward, shortest
from genmodel.formula.intervals import bounds
from genmodel.formula.shapes import ANYTHING

_SLACK = 0.25  # a term that can pass its training range by no more than this share of it needs no cap


def guards(sample: Sample, tree: Node, written: Node | None = None) -> dict[Node, Clause]:
    """The clauses that keep a tree finite, and within its training range, on any row; it may be `written` otherwise."""
    whole = written or sample.data.spelled_out(tree)
    clauses = sample.data.clauses(whole)
    return clauses | (cap(whole, sample(tree), clauses) if whole.args else {})


def cap(tree: Node, values: np.ndarray, clauses: dict[Node, Clause]) -> dict[Node, Clause]:
    """A clause that holds a tree to its training values, if the columns' own caps do not."""
    values = values[np.isfinite(values)]
    low, high = outward(*(float(f"{end:.14g}") for end in (values.min(), values.max())))  # less any binary tail
    reach = bounds(tree, clauses)[tree]
    if reach == ANYTHING:
        middle, slack = float(np.median(values)), 1e-3 * (high - low)
        return {tree: Clause(None, shortest(middle, max(middle - slack, low), min(middle + slack, high)), (low, high))}
    slack = _SLACK * (high - low)
    return {tree: Clause(held=(low, high))} if reach[0] < low - slack or reach[1] > high + slack else {}


def extended(formula: Formula, data: Data) -> Formula:
    """The last step for a fitted sum of any style: effects that carry on are let out, and an amount gets its floor."""
    if not formula.columns:
        return formula
    with np.errstate(all="ignore"):
        formula = extrapolating(formula, data)
    tree, clauses = formula.tree, formula.clauses
    if data.binary or tree.op == "exp" or not piles_up_at_zero(data.target) or bounds(tree, clauses)[tree][0] >= 0:
        return formula
    own = clauses.get(tree, Clause())
    low, high = own.held or (0.0, math.inf)
    fill = max(own.fill, 0.0) if isinstance(own.fill, float) else None
    return Formula(tree, {**clauses, tree: replace(own, fill=fill, held=(max(low, 0.0), max(high, 0.0)))})


def piles_up_at_zero(target: np.ndarray) -> bool:
    """Whether 0 is a limit of an amount. Temperatures that happen to be above it thin out before they reach it."""
    if target.min() < 0:
        return False
    zeros, top = np.count_nonzero(target == 0), np.quantile(target[:: len(target) // 100_000 + 1], 0.95)
    return bool(
        zeros >= max(3, 0.02 * len(target)) or np.count_nonzero(target < top / 10) >= max(5, 0.15 * len(target))
    )


def guarded_law(tree: Node, data: Data, exact: bool) -> Formula:
    """A law, in the user's units, with no caps and no floor.

    An exact one has shown that the detected codes are amounts, and has fills only where the training rows needed them.
    """
    clauses = {}
    for leaf, clause in data.clauses(tree).items():
        if exact:
            codes = tuple(code for code in clause.codes if code in data.declared_codes.get(leaf.value, ()))
            blanks = (data.numbers.get(leaf.value) or data.categories[leaf.value]).blanks
            clause = Clause(clause.origin, clause.fill if codes or blanks else None, None, codes)
        if (clause := replace(clause, held=None)) != Clause():
            clauses[leaf] = clause
    return Formula(tree, clauses)

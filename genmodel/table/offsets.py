"""An offset is taken out of the rows before a fit, and put into the formula after it."""

import math
from dataclasses import replace

import numpy as np

from genmodel.formula import Clause, Formula, Node, sums
from genmodel.formula.tree import CONSTANT, call, column, constant
from genmodel.table.rows import Rows


def absorbed(rows: Rows) -> Rows:
    """Rows with no offset, on which any sum has the deviance that it has on these with the offset.

    An event's log-odds allow no such change, so a binary target keeps its offset.
    """
    if rows.offset is None or rows.binary:
        return rows
    family, bare = rows.distribution, replace(rows, frame=rows.frame.drop(columns=rows.offset), offset=None)
    if not family.exponential:
        return replace(bare, target=rows.target - rows.offsets)
    factors: np.ndarray = np.exp(np.asarray(rows.offsets))
    bare = replace(bare, target=rows.target / factors)
    if family.power == 2:
        return bare
    weights = factors ** (2 - family.power) * (1 if rows.weights is None else rows.weights)
    return replace(bare, weights=weights, exposed=True)


def clause(rows: Rows) -> Clause:
    """An offset has no cap. A blank one is taken for the median, as in any other column."""
    return Clause(fill=float(f"{np.median(rows.offsets):.4g}"))


def formula(rows: Rows) -> Formula | None:
    """The offset alone, to be read from other rows."""
    return None if rows.offset is None else Formula(column(rows.offset), {column(rows.offset): clause(rows)})


def restored(formula: Formula, rows: Rows) -> Formula:
    """A formula that was fitted on the `absorbed` rows, with the offset as the last term of its sum."""
    if rows.offset is None:
        return formula
    tree, offset = formula.tree, column(rows.offset)
    clauses = {**formula.clauses, offset: clause(rows)}
    if not rows.distribution.exponential:
        return Formula(call("+", tree, offset), clauses)
    if tree.op == CONSTANT and tree.value > 0:
        return Formula(call("exp", call("+", _log(tree.value), offset)), clauses)
    if tree.op != "exp":
        return Formula(call("*", tree, call("exp", offset)), clauses)
    if own := clauses.pop(tree, None):  # the score's fill and cap become those of the sum before the offset
        fill = _log(own.fill) if isinstance(own.fill, float) and own.fill > 0 else None
        clauses[tree.args[0]] = Clause(fill=fill, held=own.held and (_log(own.held[0]), _log(own.held[1])))
    return Formula(call("exp", call("+", tree.args[0], offset)), clauses)


def _log(value: float) -> float:
    return float(f"{math.log(value):.6g}") if value > 0 else -math.inf


def removed(formula: Formula, rows: Rows) -> Formula:
    """The formula without the offset's term, if it has one."""
    if rows.offset is None:
        return formula
    tree, offset = formula.tree, column(rows.offset)
    if tree.op == "*" and tree.args[1] == call("exp", offset):
        return Formula(tree.args[0], formula.clauses)
    if tree.op == "exp":
        return Formula(call("exp", _without(tree.args[0], offset)), formula.clauses)
    return Formula(_without(tree, offset), formula.clauses)


def _without(tree: Node, offset: Node) -> Node:
    parts = [(sign, part) for sign, part in sums.summands(tree) if (sign, part) != (1, offset)]
    rest = parts.pop(0)[1] if parts and parts[0][0] > 0 else constant(0)
    for sign, part in parts:
        rest = call("+" if sign > 0 else "-", rest, part)
    return rest

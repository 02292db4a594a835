"""What can be proved about a tree from the ranges of its columns: its bounds, and its direction in a column."""

import itertools

import numpy as np

from genmodel.formula.clause import Clause, Clauses
from genmodel.formula.primitives import PRIMITIVES
from genmodel.formula.shapes import ANYTHING, Interval, hull
from genmodel.formula.tree import CODE, COLUMN, CONSTANT, MEMBER, MISSING, Node, column, steps

_NO_CLAUSE = Clause()


def bounds(tree: Node, clauses: Clauses) -> dict[Node, Interval]:
    """An interval for every subtree, after its own clause. `ANYTHING` where it may be blank or is not bounded."""
    known: dict[Node, Interval] = {}
    with np.errstate(all="ignore"):
        for node in steps(tree):
            clause = clauses.get(node, _NO_CLAUSE)
            if node.op == MEMBER:
                filled = clauses.get(column(node.value[0]), _NO_CLAUSE).fill is not None
                interval = (0.0, 1.0) if filled else ANYTHING
            else:
                interval = node_bounds(node, [known[arg] for arg in node.args])
            if clause.held and (interval != ANYTHING or clause.fill is not None):
                low, high = clause.held
                interval = min(max(interval[0], low), high), min(max(interval[1], low), high)
            known[node] = interval
    return known


def node_bounds(node: Node, args: list[Interval]) -> Interval:
    """One node's interval, before any clause, from those of its arguments."""
    if node.op == CONSTANT:
        return node.value, node.value
    if node.op in (MISSING, MEMBER, CODE):
        return 0.0, 1.0
    if node.op == COLUMN or ANYTHING in args:
        return ANYTHING
    primitive = PRIMITIVES[node.op]
    if primitive.bounds:
        return primitive.bounds(*args)
    if isinstance(primitive.direction, tuple) and all(primitive.direction):
        corners = np.array(list(itertools.product(*args)), dtype=float)
        return hull(*primitive.function(*corners.T).tolist())
    return ANYTHING


def direction(tree: Node, name: str, clauses: Clauses) -> int | None:
    """1 if the tree provably never falls as the column rises, -1 if it never rises, 0 if it ignores it, else None."""
    with np.errstate(all="ignore"):
        return _trends(bounds(tree, clauses), name, clauses)[tree]


def _trends(known: dict[Node, Interval], name: str, clauses: Clauses) -> dict[Node, int | None]:
    trend: dict[Node, int | None] = {}
    for node in known:
        moving = [(i, trend[arg]) for i, arg in enumerate(node.args) if trend[arg] != 0]
        if not moving:
            # Blanks and codes are not amounts, so they have no place in the column's order.
            trend[node] = 0 if node.column != name or node.op in (MISSING, CODE) else 1 if node.op == COLUMN else None
            continue
        rule = PRIMITIVES[node.op].direction or (0,) * len(node.args)
        signs = rule(*(known[arg] for arg in node.args)) if callable(rule) else rule
        ways = {signs[i] * (way or 0) for i, way in moving}
        # A fill is a jump, wherever the node turns blank.
        filled = clauses.get(node, _NO_CLAUSE).fill is not None
        jumps = filled and node_bounds(node, [known[arg] for arg in node.args]) == ANYTHING
        trend[node] = ways.pop() if ways in ({1}, {-1}) and not jumps else None
    return trend

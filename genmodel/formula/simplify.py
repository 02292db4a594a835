"""Rewrites that keep a tree's value, to rounding error, and its blanks, and never make it larger."""

import math

import numpy as np

from genmodel.formula.clause import Clause, Clauses
from genmodel.formula.primitives import PRIMITIVES
from genmodel.formula.sums import summands
from genmodel.formula.tree import CONSTANT, Node, call, constant, fold


def simplify_formula(tree: Node, clauses: Clauses) -> tuple[Node, dict[Node, Clause]]:
    """A subtree with a clause of its own is set aside as a leaf, so that no rewrite reaches into it."""

    def hide(node: Node, args: list[Node]) -> Node:
        if node in clauses and node != tree:
            return Node("kept", (), node)
        return build(node.op, *args) if args else node

    def restore(node: Node, args: list[Node]) -> Node:
        return node.value if node.op == "kept" else Node(node.op, tuple(args), node.value)

    simple = fold(fold(tree, hide), restore)
    if tree not in clauses or simple == tree:
        return simple, dict(clauses)
    # The score's own clause can move only to a node that has none.
    return (
        (simple, {**clauses, simple: clauses[tree]}) if simple.args and simple not in clauses else (tree, {**clauses})
    )


def simplify(tree: Node) -> Node:
    return fold(tree, lambda node, args: build(node.op, *args) if args else node)


def build(op: str, *args: Node) -> Node:
    """`op(*args)` in its simplest form, given arguments in theirs. Constants end a sum and lead a product."""
    a, b = args[0], args[-1]
    if a.op == CONSTANT == b.op and all(arg.op == CONSTANT for arg in args):
        with np.errstate(all="ignore"):
            value = float(PRIMITIVES[op].function(*(np.float64(arg.value) for arg in args)))
        return constant(value) if math.isfinite(value) else Node(op, args)
    if op in ("+", "-"):
        settled = a.op != CONSTANT and not (a.op in ("+", "-") and a.args[1].op == CONSTANT)
        if settled and (0 < b.value < math.inf if b.op == CONSTANT else b.op not in ("+", "-", "*", "neg")):
            return Node(op, args)  # the commonest case: no shift to move, no sign to turn
        return _sum(a, 1 if op == "+" else -1, b)
    if op == "*":
        return _product(a, b) if a.op in ("*", CONSTANT) or b.op in ("*", CONSTANT) else Node(op, args)
    if op in ("min", "max"):
        return _extreme(op, *((b, a) if a.op == CONSTANT else (a, b)))
    if op in ("/", "^") and b.op == CONSTANT and b.value == 1:
        return a
    if op == "neg":
        return a.args[0] if a.op == "neg" else Node(op, args)
    if op == "abs" and a.op == "neg":
        return build(op, a.args[0])
    if op in ("abs", "int") and a.op == op:
        return a
    return Node(op, args)


def tidied(tree: Node) -> Node:
    """In the order for reading: `214 - 2 * a` for `-2 * a + 214`, `3 - a` for `1 - a + 2`.

    Also `a^0.3` for `sqrt(a)^0.6`. The result is not in the form that `build` takes, whose sums end in their constant.
    """

    def tidy(node: Node, args: list[Node]) -> Node:
        node = Node(node.op, tuple(args), node.value)
        if node.op == "^" and args[0].op == "sqrt" and args[1].op == CONSTANT:
            return call("^", args[0].args[0], args[1].value / 2)
        if node.op not in ("+", "-"):
            return node
        rest, shift = shift_of(node)
        parts = [_positive(*part) for part in summands(rest)]
        sign, first = parts[0]
        if first.op == CONSTANT:
            total, parts = constant(sign * first.value + shift), parts[1:]
        elif sign < 0 < shift:
            total = constant(shift)
        else:
            total, parts = (
                summands(rest)[0][1],
                parts[1:] + [(1 if shift > 0 else -1, constant(abs(shift)))] * bool(shift),
            )
        for sign, part in parts:
            total = call("+" if sign > 0 else "-", total, part)
        return total

    return fold(tree, tidy)


def _positive(sign: int, part: Node) -> tuple[int, Node]:
    rest, scale = (part.args[0], -1.0) if part.op == "neg" else scale_of(part)
    return (-sign, scaled(rest, -scale)) if scale < 0 else (sign, part)


def shift_of(tree: Node) -> tuple[Node, float]:
    """`tree` as `rest + shift`."""
    if tree.op in ("+", "-") and tree.args[1].op == CONSTANT:
        return tree.args[0], tree.args[1].value * (1 if tree.op == "+" else -1)
    return tree, 0.0


def scale_of(tree: Node) -> tuple[Node, float]:
    """`tree` as `scale * rest`. A ratio keeps its constant, as `x / 0` is 1 whatever the scale."""
    if tree.op != "*":
        return tree, 1.0
    a, b = tree.args
    if a.op == CONSTANT:
        return b, a.value
    rest, scale = scale_of(a) if a.constants and a.size < 200 else (a, 1.0)
    return (tree, 1.0) if rest is a else (Node("*", (rest, b)), scale)


def scaled(tree: Node, scale: float) -> Node:
    if scale == 1:
        return tree
    if tree.op == "*" and tree.size < 200:
        return Node("*", (scaled(tree.args[0], scale), tree.args[1]))
    return Node("*", (constant(scale), tree))


def shifted(tree: Node, shift: float) -> Node:
    return Node("+" if shift > 0 else "-", (tree, constant(abs(shift)))) if shift else tree


def _sum(a: Node, sign: int, b: Node) -> Node:
    if a.op == CONSTANT and sign < 0:
        b, shift = shift_of(b)
        return (
            Node("-", (constant(a.value - shift), b))
            if math.isfinite(a.value - shift)
            else Node("-", (a, shifted(b, shift)))
        )
    if a.op == CONSTANT:
        a, b = b, a
    tree, shift = shift_of(a)
    for way, part in summands(b):
        way *= sign
        if part.op == CONSTANT:
            shift += way * part.value
            continue
        way, part = _positive(way, part)
        tree = Node("+" if way > 0 else "-", (tree, part))
    return shifted(tree, shift) if math.isfinite(shift) else Node("+" if sign > 0 else "-", (a, b))


def _product(a: Node, b: Node) -> Node:
    first, second = (b, a) if b.op == CONSTANT else (a, b)
    tree, scale = scale_of(second)
    if first.op == CONSTANT:
        scale *= first.value
    else:
        rest, other = scale_of(first)
        tree = Node("*", (tree, rest) if tree.op == "*" and rest.op != "*" else (rest, tree))
        scale *= other
    if scale == 0 or not math.isfinite(scale):
        return Node("*", (a, b))
    return Node("neg", (tree,)) if scale == -1 else scaled(tree, scale)


def _extreme(op: str, a: Node, b: Node) -> Node:
    if a.size == b.size and a == b:
        return a
    if a.op == op and b.op == CONSTANT and a.args[1].op == CONSTANT:
        return Node(op, (a.args[0], constant((min if op == "min" else max)(a.args[1].value, b.value))))
    return Node(op, (a, b))

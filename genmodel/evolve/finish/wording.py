"""The last rewrites of a tree, for its reader: fewer signs and constants, and short constants inside comparisons."""

import numpy as np

from genmodel.evolve.space.sample import Sample
from genmodel.formula import Node
from genmodel.formula.digits import shortest
from genmodel.formula.simplify import scale_of, scaled, shift_of
from genmodel.formula.sums import summands
from genmodel.formula.tree import CONSTANT, call, constant, fold, walk


def tidied(tree: Node) -> Node:
    """`214 - 2 * a` for `-2 * a + 214`, `3 - a` for `1 - a + 2`, and `a^0.3` for `sqrt(a)^0.6`."""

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
            total, parts = summands(rest)[0][1], parts[1:] + [(int(np.sign(shift)), constant(abs(shift)))] * bool(shift)
        for sign, part in parts:
            total = call("+" if sign > 0 else "-", total, part)
        return total

    return fold(tree, tidy)


def _positive(sign: int, part: Node) -> tuple[int, Node]:
    rest, scale = (part.args[0], -1.0) if part.op == "neg" else scale_of(part)
    return (-sign, scaled(rest, -scale)) if scale < 0 else (sign, part)


def short_thresholds(sample: Sample, tree: Node, loosely: bool = True) -> Node:
    """Give each comparison the shortest constants that split the rows alike; `loosely`, all but a few of them."""

    def shorten(node: Node, args: list[Node]) -> Node:
        node = Node(node.op, tuple(args), node.value)
        if node.op != ">" or not node.constants or args[0].op == CONSTANT:
            return node
        # The search drew the line in float32, where a value a hair above the constant may have equalled it.
        above = sample(args[0]).astype(np.float32) > np.float32(sample(args[1]))
        count = int(above.sum())
        few = min(count, sample.count - count) // 200 * loosely
        for digits in (2, 3, 4, 6):
            left, right = (to_digits(arg, digits) for arg in args)
            if right.op == CONSTANT and 0 < count < sample.count:
                low, high = np.sort(sample(left))[[-count - few - 1, few - count]]
                right = constant(shortest(min(max(args[1].value, low), high), low, max(low, np.nextafter(high, low))))
            short = Node(">", (left, right))
            if np.count_nonzero(sample(short) != above) <= 2 * few:
                return short
        return short

    return fold(tree, shorten) if any(node.op == ">" for node in walk(tree)) else tree


def to_digits(tree: Node, digits: int) -> Node:
    def cut(node: Node, args: list[Node]) -> Node:
        return (
            constant(float(f"{node.value:.{digits}g}"))
            if node.op == CONSTANT
            else Node(node.op, tuple(args), node.value)
        )

    return fold(tree, cut)

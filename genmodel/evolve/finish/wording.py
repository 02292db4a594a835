"""Short constants inside comparisons, for the reader."""

import numpy as np

from genmodel.evolve.space.sample import Sample
from genmodel.formula import Node
from genmodel.formula.digits import shortest
from genmodel.formula.tree import CONSTANT, constant, fold, walk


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

"""Terms that fit but would mislead their reader, or could fail on a new row, are not taken into a formula."""

import math

import numpy as np

from genmodel.evolve.space.sample import Sample
from genmodel.formula import Node
from genmodel.formula.intervals import node_bounds
from genmodel.formula.primitives import BUILT_IN, COMPARISON, PRIMITIVES
from genmodel.formula.shapes import ANYTHING, Interval
from genmodel.formula.simplify import shift_of
from genmodel.formula.tree import CODE, COLUMN, CONSTANT, MEMBER, MISSING, call, columns_of, walk

MOST_CYCLES = 12
SPIKE = 0.25  # of a curve's range on the rows: a tip that stands out further is a spike
_FAINT = 1.5  # a shifted factor whose greatest size is less than this times its least


class Admissibility:
    def __init__(self, sample: Sample, steps: bool = True) -> None:
        """`steps`: whether a threshold can be written as one."""
        self.sample, self.steps = sample, steps
        self._reach: dict[Node, Interval | None] = {}

    def allows(self, term: Node) -> bool:
        if len(self._reach) > 20_000:
            self._reach.clear()
        return self._interval(term) is not None

    def _interval(self, tree: Node) -> Interval | None:
        """What the tree can be over its columns' whole ranges, or None if it is not allowed."""
        if tree.op == CONSTANT:
            return tree.value, tree.value
        if tree not in self._reach:
            self._reach[tree] = self._measure(tree)
        return self._reach[tree]

    def _measure(self, tree: Node) -> Interval | None:
        if tree.op == COLUMN:
            return self.sample.data.numbers[tree.value].reach
        args = [interval for interval in map(self._interval, tree.args) if interval]
        if len(args) < len(tree.args) or (tree.args and self._is_odd(tree)):
            return None
        if tree.op in ("*", "/") and any(map(_is_faint, tree.args, args, strict=False)):
            return None
        reach = node_bounds(tree, args)
        if reach != ANYTHING:
            return None if self._is_spike(tree, reach) else reach
        # A pole or a domain error lurks between the rows. Of a user's own primitive, only the rows can tell.
        return None if tree.op in BUILT_IN else (float(self.sample(tree).min()), float(self.sample(tree).max()))

    def _is_odd(self, tree: Node) -> bool:
        op, args = tree.op, tree.args
        flags = list(map(is_test, args))
        if any(flags) and op not in ("+", "-", "*"):  # on 0 and 1, any function is a sum or a product in disguise
            return not (op in ("min", "max") and all(flags)) and not (op == "/" and flags == [True, False])
        if op in ("min", "max") and args[1].op == CONSTANT and self.steps:  # a cap that leaves two values is a step
            values = self.sample(tree)
            return not np.any((values > values.min()) & (values < values.max()))
        if op in ("sin", "cos"):
            # A wave must turn in the body of the data, or it is a cap; and not so often that it is a lookup table.
            low, high = np.sort(self.sample(args[0])[:: self.sample.count // 200 + 1])[[1, -2]].tolist()
            return not (2 < high - low < 2 * math.pi * MOST_CYCLES and self._is_slow(args[0]))
        return False

    def _is_spike(self, tree: Node, reach: Interval) -> bool:
        """Whether a steep function of something like `abs(x - 3)` has a tip between the rows, far from all of them."""
        steep = tree.op in ("/", "log", "sqrt") or (
            tree.op == "^" and tree.args[1].op == CONSTANT and tree.args[1].value < 1
        )
        inner = tree.args[tree.op == "/"] if steep else None
        if inner is None or len(columns_of(inner)) != 1 or not any(node.op in ("abs", "^") for node in walk(inner)):
            return False
        if tree.op == "/":
            tree = call("/", 1, inner)
            reach = node_bounds(tree, [(1.0, 1.0), self._interval(inner) or ANYTHING])
        values = self.sample(tree)
        tip = (
            values.max() - reach[1]
            if tree.op == "/" or (tree.op == "^" and tree.args[1].value < 0)
            else reach[0] - values.min()
        )
        return bool(-tip > SPIKE * np.ptp(values))

    def _is_slow(self, phase: Node) -> bool:
        """Whether neighbouring values lie close on the wave; whole numbers far apart merely hash."""
        gaps = np.diff(np.unique(self.sample(phase)[:2000]))
        return bool(len(gaps) and np.median(gaps) < 0.95)


def _is_faint(factor: Node, reach: Interval) -> bool:
    """A factor that its constant dwarfs, as in `(a + 3300) * b`, is a way to hide a sum inside a product."""
    low, high = sorted(map(abs, reach))
    return reach[0] * reach[1] > 0 and high < _FAINT * low and bool(shift_of(factor)[1])


def is_test(tree: Node) -> bool:
    return PRIMITIVES[tree.op].precedence == COMPARISON if tree.args else tree.op in (MEMBER, MISSING, CODE)

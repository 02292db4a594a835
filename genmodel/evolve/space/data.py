"""The training table as the search sees it: its predictors, the leaves, the evidence, and samples of the rows."""

import math
import re
from collections.abc import Iterable
from functools import cached_property, lru_cache

import numpy as np

from genmodel.formula import Node
from genmodel.formula.simplify import shifted
from genmodel.formula.tree import call, coded, column, fold, member, missing
from genmodel.table import families, offsets
from genmodel.table.evidence import evidence
from genmodel.table.predictors import Predictors
from genmodel.table.rows import Rows

_LEAF_LEVELS = 32  # a category's commonest levels are leaves; the screen reaches the others
_EVENT_SHARE = 0.3  # a sample of rows is filled up to this share with the rarer class
_LIKE_SCALES = 5  # the most by which the ranges of like columns differ
_CODE_ROWS = 3  # that a code needs for a flag: without one, it is taken for the median


class Data(Predictors):
    def __init__(self, rows: Rows, seed: int) -> None:
        if rows.weights is not None and not (used := rows.weights > 0).all():
            rows = rows.take(np.flatnonzero(used))
        rows = offsets.absorbed(families.settled(rows))
        super().__init__(rows)
        self.family = None if rows.family is None else rows.distribution
        self.ordered = rows.ordered
        self.stated = rows.family is not None or rows.sigma  # the loss is the user's, and is not to be chosen
        self.offsets = None if rows.offset is None else np.asarray(rows.offsets)  # only a binary target keeps them
        self.frame, self.target, self.binary = rows.frame, np.asarray(rows.target, float), rows.binary
        self.seed, self.count, self.declared_codes = seed, len(rows), rows.codes
        self.weights = None if rows.weights is None or np.ptp(rows.weights) == 0 else np.asarray(rows.weights, float)
        self.trend = rows.trend if rows.trend in self.numbers else None  # may only be a term of its own
        self.weighting = found = evidence(rows, self)
        self.evidence, self.even, self.shift = found.worth, found.weights, found.shift
        # The independent observations in each row, where that is not 1: more in a count, a fraction in a copy.
        self.observations = None if found.people is None else np.maximum(found.people, 1)
        if found.copies is not None:
            self.observations = (1 if self.observations is None else self.observations) / found.copies
        self.per_row = 1.0 if self.observations is None else float(self.observations.mean())
        # The rows that a level or a flag needs to be of use.
        self.least = math.ceil(min(10, max(1, self.count * self.per_row // 20)) / self.per_row)
        self.leaves = list(self._leaves())

    def _leaves(self) -> Iterable[Node]:
        for name, number in self.numbers.items():
            if number.reach[0] < number.reach[1]:
                yield column(name)
            if name == self.trend:
                continue
            if number.blanks >= self.least:
                yield missing(name)
            for code, count in zip(number.clause.codes, number.coded):
                if min(self.least, _CODE_ROWS) <= count < self.count:
                    yield coded(name, code)
        for name, category in self.categories.items():
            order = category.commonest(_LEAF_LEVELS)
            for code in order[1:] if len(order) <= 2 and not category.blanks else order:
                if category.counts[code] >= self.least:
                    yield member(name, [category.levels[code]])
            if category.blanks >= self.least:
                yield missing(name)

    def alike(self, first: str, second: str) -> bool:
        """Whether two columns are of one kind: two dates, or a word shared by their names and one scale."""
        a, b = self.numbers.get(first), self.numbers.get(second)
        if a and b and (a.clause.origin or b.clause.origin):
            return bool(a.clause.origin and b.clause.origin)
        if _words(first).isdisjoint(_words(second)):
            return False
        if a and b:
            small, large = sorted((number.reach[1] - number.reach[0]) * number.unit for number in (a, b))
            return large <= _LIKE_SCALES * small
        return not (a or b) and self.categories[first].index.keys() == self.categories[second].index.keys()

    def rows(self, count: int, balanced: bool = True) -> tuple[np.ndarray | slice, float]:
        """A sample, and how far it shifts the log-odds: the rarer class carries most of what there is to learn."""
        if count >= self.count:
            return slice(None), 0.0
        rng = np.random.default_rng([self.seed, count])
        if not (self.binary and balanced):
            return np.sort(rng.choice(self.count, count, replace=False, shuffle=False)), 0.0
        rare = int(self.target.mean() < 0.5)
        few, many = np.flatnonzero(self.target == rare), np.flatnonzero(self.target != rare)
        taken = min(len(few), int(count * max(_EVENT_SHARE, len(few) / self.count)))
        chosen = [rng.choice(part, size, replace=False) for part, size in ((few, taken), (many, count - taken))]
        shift = math.log(taken / len(few) * len(many) / (count - taken))
        return np.sort(np.concatenate(chosen)), shift if rare else -shift

    @cached_property
    def stand_ins(self) -> dict[Node, Node]:
        """What a leaf stands for, where that is not the column as it is."""
        moved = {name: number for name, number in self.numbers.items() if number.offset or number.unit != 1}
        trees = {name: shifted(column(name), -number.offset) for name, number in moved.items()}
        return {column(n): tree if moved[n].unit == 1 else call("/", tree, moved[n].unit) for n, tree in trees.items()}

    def spelled_out(self, tree: Node) -> Node:
        """A tree of the search, in the user's units."""
        if not self.stand_ins:
            return tree
        return fold(tree, lambda node, args: Node(node.op, tuple(args)) if args else self.stand_ins.get(node, node))

    def adopted(self, tree: Node) -> Node:
        """A tree in the user's units, as the search must write it."""

        def convert(node: Node, args: list[Node]) -> Node:
            if node not in self.stand_ins:
                return Node(node.op, tuple(args), node.value)
            number = self.numbers[node.value]
            return shifted(node if number.unit == 1 else call("*", number.unit, node), number.offset)

        return fold(tree, convert)


@lru_cache(maxsize=4096)
def _words(name: str) -> set[str]:
    """`billAmt1` has `bill` and `amt`. One or two letters, as in `x1`, say nothing of what a column holds."""
    return {word.lower() for word in re.findall(r"[A-Z]{3,}(?![a-z])|[^\W\d_][^\W\d_A-Z]{2,}", name)}

"""The training table as the search sees it: each column's clause, the leaves, and samples of the rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from genmodel.evolve.space.digits import outward, shortest
from genmodel.formula import Clause, Node, cells
from genmodel.formula.simplify import shifted
from genmodel.formula.tree import COLUMN, MEMBER, call, column, fold, member, missing, walk
from genmodel.table.rows import Rows

_MEDIAN_ROWS = 200_000
_LEAF_LEVELS = 32  # a category's commonest levels are leaves; the screen reaches the others
_EVENT_SHARE = 0.3  # a sample of rows is filled up to this share with the rarer class


@dataclass(frozen=True)
class Number:
    """A number or date column. The search sees `(value - offset) / unit`, which float32 can hold."""

    cells: np.ndarray
    clause: Clause
    blanks: int
    offset: float
    unit: float

    @property
    def reach(self) -> tuple[float, float]:
        low, high = self.clause.held or (0.0, 0.0)
        return (low - self.offset) / self.unit, (high - self.offset) / self.unit

    def take(self, rows: np.ndarray | slice) -> np.ndarray:
        values = self.cells[rows].astype(float)
        if self.blanks:
            values[~np.isfinite(values)] = self.clause.fill
        return (values - self.offset) / self.unit if self.offset or self.unit != 1 else values


@dataclass(frozen=True)
class Category:
    codes: np.ndarray  # -1 for a blank
    levels: list[str]
    counts: np.ndarray
    clause: Clause

    @cached_property
    def index(self) -> dict[str, int]:
        return {cells.level_key(level): code for code, level in enumerate(self.levels)}


class Data:
    def __init__(self, rows: Rows, seed: int) -> None:
        if rows.weights is not None and not (used := rows.weights > 0).all():
            rows = rows.take(np.flatnonzero(used))
        frame, target, weights, binary, groups = rows.frame, rows.target, rows.weights, rows.binary, rows.groups
        self.target, self.binary, self.seed, self.count = np.asarray(target, float), binary, seed, len(target)
        self.weights = None if weights is None or np.ptp(weights) == 0 else np.asarray(weights, float)
        self.least = min(10, max(1, self.count // 20))  # rows that a level or a flag needs to be of use
        self.numbers: dict[str, Number] = {}
        self.categories: dict[str, Category] = {}
        self.frame = frame
        self._read(frame)
        self.leaves = list(self._leaves())
        # Weighting oversampled events down would throw away most of what they show. Sampling by outcome moves only the
        # intercept of the log-odds, so the likelihood takes the two outcomes at equal mean weight and moves it back.
        self.even, self.shift = self.weights, 0.0
        if binary and self.weights is not None and np.ptp(self.target):
            outcomes = self.target.astype(np.intp)
            means = np.bincount(outcomes, self.weights) / np.bincount(outcomes)
            if means.max() > 2 * means.min():
                self.even, self.shift = self.weights / means[outcomes], math.log(means[0] / means[1])
        self.evidence = self._evidence(groups)

    def _read(self, frame: pd.DataFrame) -> None:
        columns = dict(frame.items())
        firsts = [first for values in columns.values() if values.dtype.kind == "M" and pd.notna(first := values.min())]
        origin = min(firsts).date() if firsts else None  # one origin, so that the gap between two dates is `a - b`
        for name, values in columns.items():
            if isinstance(values.dtype, pd.CategoricalDtype):
                if category := _category(values):
                    self.categories[name] = category
            elif values.dtype.kind != "M":
                if number := _number(values.to_numpy(), Clause()):
                    self.numbers[name] = number
            elif origin and (number := _number(cells.days(values, name, origin), Clause(origin))):
                self.numbers[name] = number

    def _leaves(self) -> Iterable[Node]:
        for name, number in self.numbers.items():
            if number.reach[0] < number.reach[1]:
                yield column(name)
            if number.blanks >= self.least:
                yield missing(name)
        for name, category in self.categories.items():
            order = np.argsort(-category.counts, kind="stable")[: min(_LEAF_LEVELS, np.count_nonzero(category.counts))]
            blanks = self.count - category.counts.sum()
            for code in order[1:] if len(order) <= 2 and not blanks else order:
                if category.counts[code] >= self.least:
                    yield member(name, [category.levels[code]])
            if blanks >= self.least:
                yield missing(name)

    def _evidence(self, groups: np.ndarray | None) -> float:
        """What a row is worth beside an independent one of equal weight: Kish's and Moulton's factors."""
        worth = 1.0 if self.even is None else self.even.mean() ** 2 / np.mean(self.even**2)
        if groups is not None:
            codes = pd.factorize(groups)[0]
            sizes = np.bincount(codes)
            alike = [_within(number.take(slice(None)), codes, sizes) for number in list(self.numbers.values())[:10]]
            crowd = sizes @ sizes / self.count
            worth /= 1 + (crowd - 1) * _within(self.target, codes, sizes) * (np.mean(alike) if alike else 1)
        return float(worth)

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

    def clauses(self, tree: Node) -> dict[Node, Clause]:
        """The fills, caps and date conversions of the columns whose values a tree reads."""
        return {
            column(name): (self.numbers[name] if node.op == COLUMN else self.categories[name]).clause
            for node in walk(tree)
            if node.op in (COLUMN, MEMBER) and (name := node.column) is not None
        }


def _number(values: np.ndarray, clause: Clause) -> Number | None:
    finite = np.isfinite(values)
    filled = values if finite.all() else values[finite]
    if not len(filled):
        return None
    low, high = float(filled.min()), float(filled.max())
    some = filled[:: len(filled) // _MEDIAN_ROWS + 1]
    median, spread = float(np.partition(some, len(some) // 2)[len(some) // 2]), high - low
    held = outward(low, high)
    slack = 1e-3 * min(spread, abs(median))
    fill = shortest(median, max(median - slack, low), min(median + slack, high))
    offset = shortest(low, low - spread / 2, low) if abs(median) > 2000 * spread > 0 else 0.0
    reach = max(abs(high - offset), abs(low - offset))
    unit = 1.0 if 1e-8 < reach < 1e12 or not reach else float(f"1e{math.floor(math.log10(reach))}")
    return Number(values, Clause(clause.origin, fill, held), len(values) - len(filled), offset, unit)


def _category(values: pd.Series) -> Category | None:
    codes, levels = values.array.codes, [str(level) for level in values.array.categories.tolist()]
    counts = np.bincount(codes.astype(np.intp) + 1, minlength=len(levels) + 1)
    if counts[0] == len(codes):
        return None
    # Blanks that were seen are a group of their own; one that was not is taken for the commonest level.
    return Category(codes, levels, counts[1:], Clause(fill="" if counts[0] else levels[int(counts[1:].argmax())]))


def _within(values: np.ndarray, codes: np.ndarray, sizes: np.ndarray) -> float:
    """The intraclass correlation: how alike two rows of one group are."""
    centred = values - values.mean()
    pairs, spread = sizes @ (sizes - 1), centred @ centred
    if not pairs or not spread:
        return 0.0
    return float(np.clip((np.sum(np.bincount(codes, centred) ** 2) - spread) / pairs / (spread / len(values)), 0, 1))

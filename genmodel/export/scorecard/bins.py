"""A function of one number, cut into disjoint ranges on each of which it is constant or follows one rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from genmodel.export.scorecard.scale import Term
from genmodel.formula import Clause, Node, sums
from genmodel.formula.clause import Clauses
from genmodel.formula.evaluation import Program
from genmodel.formula.intervals import bounds
from genmodel.formula.lines import form_of, values_at
from genmodel.formula.tree import CODE, CONSTANT, MISSING, call, column

type Part = tuple[int, Node]  # a weighted term as the formula has it, with its sign
_GRID, _HALVINGS = 2001, 80
_CURVED = ("smooth", "wave")


@dataclass(frozen=True)
class Bin:
    """From `low` to `high`, the function is `value + slope * (x - anchor)` and its `curves`."""

    low: float
    high: float
    value: float
    slope: float = 0.0
    curves: tuple[tuple[float, Node], ...] = ()
    has_low: bool = False
    has_high: bool = False

    @property
    def constant(self) -> bool:
        return not (self.slope or self.curves)

    @property
    def anchor(self) -> float:
        return next(filter(math.isfinite, (self.low, self.high, 0.0)))


class Curve:
    """`variable` is a column, or an expression that is looked up as one. It and its terms may have `clauses`."""

    def __init__(self, parts: Sequence[Part], variable: Node, clauses: Clauses) -> None:
        self.variable, self.clause = variable, replace(clauses.get(variable, Clause()), origin=None)
        self._x = variable if not variable.args else column("x")
        self._parts = [(sign, _replaced(part, variable, self._x)) for sign, part in parts]
        self._terms = [(sign * weight, term) for sign, part in self._parts for weight, term in [sums.unweighted(part)]]
        self._forms = [form_of(term, self._x) for _, term in self._terms]
        own = {term: clauses.get(_replaced(term, self._x, variable)) for _, term in self._terms if term != self._x}
        self._own = {term: clause for term, clause in own.items() if clause}
        self._reach = bounds(variable, clauses)[variable]

    @property
    def has_bins(self) -> bool:
        """Whether it is known where each term meets its own cap or fill."""
        smooth = [term for (_, term), form in zip(self._terms, self._forms) if form in _CURVED and term in self._own]
        return all(self._own[term].fill is None and math.isfinite(self._reach[1] - self._reach[0]) for term in smooth)

    def at(self, cell: float) -> float:
        """The value for a cell, which may be a blank or a code."""
        return self._sum(self._parts, cell, self.clause)

    def bins(self) -> list[Bin]:
        """They cover every number that is not a code."""
        edges = [-math.inf, *self._knots(), math.inf]
        found: list[Bin] = []
        for after in (self._between(low, high) for low, high in pairwise(edges)):
            if not found:
                found.append(after)
                continue
            before, knot = found.pop(), after.low
            value = self._of_amounts(knot)
            joins_before, joins_after = (_same(self._value(each, knot), value) for each in (before, after))
            if joins_before and joins_after and (before.slope, before.curves) == (after.slope, after.curves):
                whole = replace(before, high=after.high)
                found.append(replace(whole, value=before.value + before.slope * (whole.anchor - before.anchor)))
            elif joins_before and (before.constant or not (joins_after and after.constant)):
                found += replace(before, has_high=True), after
            elif joins_after:
                found += before, replace(after, has_low=True)
            else:
                found += before, Bin(knot, knot, value, has_low=True, has_high=True), after
        return found

    def terms(self, piece: Bin) -> list[Term]:
        """The terms of a bin's rule, in the variable's own name."""
        anchor, span = piece.anchor, piece.high - piece.low
        moved = call("-" if anchor > 0 else "+", self.variable, abs(anchor)) if anchor else self.variable
        found = [(piece.slope, moved, span)] if piece.slope else []
        for weight, term in piece.curves:
            with np.errstate(all="ignore"):
                reach = np.abs(values_at(term, self._x, np.linspace(piece.low, piece.high, _GRID))).max()
            bounded = math.isfinite(reach) and not _has_pole(term, self._x, piece)
            found.append((weight, _replaced(term, self._x, self.variable), 1.1 * reach if bounded else math.inf))
        return found

    def _knots(self) -> list[float]:
        low, high = self.clause.held or (-math.inf, math.inf)
        knots = {low, high}
        for (_, term), form in zip(self._terms, self._forms):
            for cap in filter(math.isfinite, self._own.get(term, Clause()).held or ()):
                if form in _CURVED:
                    knots.update(self._crossings(term, cap))
                elif form in ("straight", "bend"):
                    knots.add(_root(term.args[0] if form == "bend" else term, self._x, cap))
            if term.op in ("min", "max", ">", ">=", "<", "<=", "="):
                knots.add(_root(term.args[0], self._x, term.args[1].value))
            elif term.op == "/":  # where `x / 0` is 1
                knots.add(_root(term.args[1], self._x, 0.0))
        return sorted(knot for knot in knots if math.isfinite(knot) and low <= knot <= high)

    def _crossings(self, term: Node, level: float) -> list[float]:
        """Where a smooth term passes a level, to the last digit."""

        def above(points: np.ndarray) -> np.ndarray:
            with np.errstate(all="ignore"):
                return values_at(term, self._x, points) > level

        grid = np.linspace(*self._reach, _GRID)
        places = np.flatnonzero(np.diff(above(grid)))
        low, high = grid[places], grid[places + 1]
        for _ in range(_HALVINGS):
            middle = low / 2 + high / 2
            before = above(middle) == above(low)
            low, high = np.where(before, middle, low), np.where(before, high, middle)
        return [float(f"{each:.13g}") for each in low]

    def _between(self, low: float, high: float) -> Bin:
        piece = Bin(low, high, 0.0)
        step = abs(piece.anchor) + 1
        probe = low / 2 + high / 2 if math.isfinite(high - low) else piece.anchor + (-step if high < math.inf else step)
        if (start := max(low, self._reach[0])) < (end := min(high, self._reach[1])) and math.isfinite(end - start):
            probe = start / 2 + end / 2  # where a smooth term is sure to have a value
        if self.clause.held and not self.clause.held[0] < probe < self.clause.held[1]:
            return replace(piece, value=self._of_amounts(probe))
        slopes, curves = [], []
        for (weight, term), form in zip(self._terms, self._forms):
            least, most = self._own.get(term, Clause()).held or (-math.inf, math.inf)
            if (bare := self._of(term, probe)) < least or bare > most:
                continue
            if form in _CURVED:
                curves.append((weight, term))
            elif form == "straight":
                slopes.append(weight * _slope(term, self._x))
            elif form == "bend" and (self._of(term.args[0], probe) > term.args[1].value) == (term.op == "max"):
                slopes.append(weight * _slope(term.args[0], self._x))
        slope = float(f"{math.fsum(slopes):.14g}") if not _same(math.fsum(slopes), 0, sum(map(abs, slopes))) else 0.0
        value = self._of_amounts(probe, [term for _, term in curves]) - slope * (probe - piece.anchor)
        return replace(piece, value=value, slope=slope, curves=tuple(curves))

    def _value(self, piece: Bin, x: float) -> float:
        curves = sum(weight * self._of(term, x) for weight, term in piece.curves)
        return piece.value + piece.slope * (x - piece.anchor) + curves

    def _of_amounts(self, x: float, without: Sequence[Node] = ()) -> float:
        """The value for a number that is not taken for a code, less some terms."""
        parts = [
            part
            for part, (_, term) in zip(self._parts, self._terms)
            if term.op not in (MISSING, CODE) and term not in without
        ]
        return self._sum(parts, x, Clause(held=self.clause.held))

    def _of(self, tree: Node, x: float) -> float:
        """A term or a part of one, with no cap."""
        return float(Program([tree], {})({self._x.value: np.array([x])})[0, 0])

    def _sum(self, parts: Sequence[Part], x: float, clause: Clause) -> float:
        values = Program([part for _, part in parts], {self._x: clause, **self._own})({self._x.value: np.array([x])})[
            :, 0
        ]
        return float(np.dot([sign for sign, _ in parts], values))


def _same(a: float, b: float, size: float = 0.0) -> bool:
    return math.isclose(a, b, rel_tol=1e-11, abs_tol=1e-12 * size or 1e-13) or (math.isnan(a) and math.isnan(b))


def _replaced(tree: Node, old: Node, new: Node) -> Node:
    if tree == old:
        return new
    return Node(tree.op, tuple(_replaced(arg, old, new) for arg in tree.args), tree.value)


def _slope(straight: Node, x: Node) -> float:
    if straight.op == CONSTANT or straight == x:
        return float(straight == x)
    if straight.op == "neg":
        return -_slope(straight.args[0], x)
    a, b = straight.args
    if straight.op in ("+", "-"):
        return _slope(a, x) + (1 if straight.op == "+" else -1) * _slope(b, x)
    if straight.op == "/":
        return _slope(a, x) / b.value if b.value else 0.0
    return a.value * _slope(b, x) if a.op == CONSTANT else b.value * _slope(a, x)


def _root(straight: Node, x: Node, level: float) -> float:
    """Where a straight function reaches a level; NaN if it does not."""
    if straight == x:
        return level
    if not (slope := _slope(straight, x)):
        return math.nan
    return float(f"{(level - values_at(straight, x, np.zeros(1))[0]) / slope:.15g}") + 0.0


def _has_pole(term: Node, x: Node, piece: Bin) -> bool:
    """Whether a term may grow without limit towards some point of a bin, which a grid would miss."""
    if term.op == "/" or (term.op == "^" and term.args[1].value < 0) or term.op in ("log", "log1p"):
        inner = term.args[term.op == "/"]
        return piece.low <= _root(inner, x, -1.0 if term.op == "log1p" else 0.0) <= piece.high
    return False

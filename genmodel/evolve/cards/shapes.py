"""A number's line: one smooth shape, or a straight line with up to three bends or steps; and its flags."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from genmodel.evolve.cards.quadratic import Line, PointLoss, Quadratic
from genmodel.evolve.cards.variables import NumberVariable
from genmodel.evolve.space.grammar import Grammar
from genmodel.formula import Node
from genmodel.formula.digits import shortest
from genmodel.formula.intervals import bounds
from genmodel.formula.lines import MOST_BENDS, MOST_STEPS, values_at
from genmodel.formula.simplify import shift_of, shifted
from genmodel.formula.tree import call, column, walk

# What a line costs its reader, in plain terms, besides its shapes' own costs.
_TURN = 1.2  # times the square of its changes of direction
_SWING = 3.0  # times its terms' standard deviations over the score's: large terms that cancel are hard to read
_BINS_APART = 3  # the least between two knots
_LEAST_SHARE = 0.003  # of the rows, on each side of a bend or a step
_YEAR = 365.25
_CYCLES = np.arange(3, 12, 0.125)  # over a column's range: with fewer, a wave is only a way to write bumps


class Shape(NamedTuple):
    tree: Node
    cost: float  # to its reader, in plain terms
    rising: int = 1  # 1 if it never falls as the variable rises, -1 if it never rises, else 0


class Shapes:
    """The terms that one variable's line is chosen from. The first is the straight line."""

    def __init__(self, variable: NumberVariable, grammar: Grammar) -> None:
        self.most = MOST_STEPS if grammar.steps else 2 if variable.is_derived else MOST_BENDS + 1  # terms in a curve
        self.most_bends = MOST_STEPS if grammar.steps else MOST_BENDS
        self.variable, self.grammar, x = variable, grammar, variable.tree
        data = grammar.data
        whole = data.spelled_out(x)
        self.low = bounds(whole, data.clauses(whole))[whole][0] if x.args else data.numbers[x.value].reach[0]
        # The sign that a rising term's weight must have, for the sake of monotone columns.
        self.sign = grammar.sign(x) or 0
        below = variable.counts[: len(variable.edges)].cumsum()
        least = max(data.least, _LEAST_SHARE * len(variable.bins))
        self.knots = variable.edges[(below >= least) & (variable.counts[: variable.ordinary].sum() - below >= least)]
        # In a wild tail, the slope would be the small difference of a straight line's weight and the hinges'.
        self.hinges = "max" in grammar.ops and not variable.has_wild_tail and not grammar.bars(call("max", x, 0))
        kinds = [[Shape(x, 1)], self._smooth(), self._bends(), self._flags()]
        if grammar.steps:  # the straight line keeps its place, at a cost that nothing can pay
            steps = [Shape(call(">", x, knot), 1) for knot in self.knots.tolist()]
            kinds = [[Shape(x, math.inf)], [], steps, [Shape(flag, 0.8) for flag in variable.flags]]
        self.is_trend = x == column(data.trend or "") and not grammar.steps
        allowed = [[shape for shape in kind if shape.tree is x or self._allows(shape)] for kind in kinds]
        self.shapes = [shape for kind in allowed for shape in kind]
        self.tables = np.array([self._table(shape.tree) for shape in self.shapes])
        self.costs = np.array([shape.cost for shape in self.shapes])
        self.signs = self.sign * np.array([shape.rising for shape in self.shapes])
        ends = np.cumsum([len(kind) for kind in allowed])
        _, self.smooth, self.bends, self.flags = np.split(np.arange(len(self.shapes)), ends[:-1])
        self.signs[self.flags] = 0
        # Two bends close together would only make a spike, or a ramp where a step will do.
        places = np.searchsorted(variable.edges, [_knot(self.shapes[j].tree, x) for j in self.bends])
        self._close = np.zeros((len(self.shapes), len(self.bends)), bool)
        self._close[self.bends] = np.abs(places - places[:, None]) < (_BINS_APART if variable.ordinary > 30 else 1)

    def _allows(self, shape: Shape) -> bool:
        ops = {">" if node.op == "=" else node.op for node in walk(shape.tree) if node.args} - {"-", "+"}
        own = {node.op for node in walk(self.variable.tree)}
        if self.is_trend or self._is_barred(shape.tree):
            return False
        return ops - own <= self.grammar.ops.keys() and bool(shape.rising or not self.sign)

    def _is_barred(self, term: Node) -> bool:
        """A banned flag leaves the card only later. Without it, the line would pick its rows out by their fill."""
        return term not in self.variable.flags and self.grammar.bars(term)

    def _smooth(self) -> Iterator[Shape]:
        x, variable, low = self.variable.tree, self.variable, self.low
        if variable.ordinary < 4:
            return
        some = [] if variable.is_derived else self.knots[:: len(self.knots) // 12 + 1].tolist()
        for centre in some[1:-1]:
            yield Shape(call("^", shifted(x, -centre), 2), 1.8, 0)
        if low > 0:
            yield from (Shape(call("log", x), 1.2), Shape(call("/", 1, x), 1.5, -1))
        elif low == 0 and variable.high > 5:
            yield Shape(call("log1p", x), 1.2)
        if low >= 0:
            yield from (Shape(call("sqrt", x), 1.3), Shape(call("^", x, 2), 1.5), Shape(call("^", x, 3), 2.2))
            yield from (Shape(call("^", x, power), 2.6) for power in (0.25, 0.75, 1.5))
            for scale in dict.fromkeys(_round(variable.high / 2 ** (k / 2)) for k in range(24)):
                if scale > max(low, variable.means[1]) / 2:
                    yield Shape(call("exp", call("/", call("neg", x), scale)), 2.6, -1)
                    yield Shape(call("/", x, call("+", x, scale)), 2.6, 0 if self.sign else 1)
                    yield Shape(call("log", call("+", x, scale)), 2.4)
        spread = some[-1] - some[0] if some else 0
        for centre in some[1:-1] if variable.ordinary > 8 else ():
            for width in (_round(spread / 3), _round(spread / 8)):
                standard = call("/", shifted(x, -centre), width)
                yield Shape(call("exp", call("neg", call("^", standard, 2))), 4.8, 0)
                yield Shape(call("tanh", standard), 4.8)

    def _bends(self) -> Iterator[Shape]:
        x = self.variable.tree
        for knot in self.knots.tolist() if self.variable.ordinary > 2 else ():
            if self.variable.points[0] < knot - 1e-6 * abs(knot):
                yield Shape(call("min", x, knot), 1.5)
                if self.hinges:
                    yield Shape(call("max", shifted(x, -knot), 0), 1.5)
            if knot or self.sign or not self.variable.heaps_at_zero:
                yield Shape(call(">", x, knot), 2.9 if self.variable.ordinary > 12 else 1.5)

    def _flags(self) -> Iterator[Shape]:
        if self.variable.heaps_at_zero and not self.variable.is_derived:
            yield Shape(call("=", self.variable.tree, 0), 1.2, 0)
        yield from (Shape(flag, 0.8) for flag in self.variable.flags)

    def _table(self, tree: Node) -> np.ndarray:
        variable = self.variable
        if tree in variable.flags:
            return variable.flag_tables[variable.flags.index(tree)]
        return values_at(tree, variable.tree, variable.points.astype(np.float32) if tree.op == ">" else variable.points)

    def best(self, loss: PointLoss, penalty: float) -> Line:
        """The line whose gain most exceeds `penalty` times its cost."""
        return max(self.lines(loss, penalty), key=lambda line: line.gain - penalty * line.cost)

    def lines(self, loss: PointLoss, penalty: float, beside: Sequence[Node] = ()) -> list[Line]:
        """The best line of each kind. None repeats a term that it will stand `beside`."""
        quadratic, flags = loss.of(self.tables), self.flags.tolist()
        flags = [j for i, j in enumerate(flags) if quadratic.additions(flags[:i])[0][j] > 0]
        merit = self._merits(quadratic, penalty)
        single = np.append(self.smooth, 0)
        curves = [[], [0], [int(single[merit(flags)[single].argmax()])]]
        curves += self._piecewise(quadratic, merit, flags, penalty)
        lines = [self._line(quadratic, curve, flags, penalty, loss.whole) for curve in curves]
        if not self.grammar.steps and (wave := self._wave(loss, flags, penalty)):
            lines.append(wave)
        return [line for line in lines if not any(term in beside or self._is_barred(term) for term in line.terms)]

    def _merits(self, quadratic: Quadratic, penalty: float) -> Callable[[list[int]], np.ndarray]:
        def merits(chosen: list[int]) -> np.ndarray:
            gains, weights = quadratic.additions(chosen)
            return np.where((weights * self.signs < 0) | (weights == 0), -np.inf, gains - penalty * self.costs)

        return merits

    def _piecewise(
        self, quadratic: Quadratic, merit: Callable[[list[int]], np.ndarray], flags: list[int], penalty: float
    ) -> Iterator[list[int]]:
        """The best terms of each count, by forward selection, each term in turn then giving way to a better."""
        chosen: list[int] = []

        def best_beside(others: list[int]) -> tuple[int, float]:
            offered = self.bends[~self._close[others].any(axis=0) & (sum(map(bool, others)) < self.most_bends)]
            offered = np.append(0, offered)
            merits = merit(flags + others)[offered]
            return int(offered[merits.argmax()]), float(merits.max())

        while len(self.bends) and len(chosen) < self.most:
            new, worth = best_beside(chosen)
            if not worth > -1.3 * penalty:
                return
            chosen.append(new)
            for _ in range(4 if len(chosen) > 1 else 0):
                before = set(chosen)
                for _ in range(len(chosen)):
                    new, worth = best_beside(chosen[1:])
                    chosen = [*chosen[1:], new if worth > -np.inf else chosen[0]]
                if set(chosen) == before:
                    break
            yield sorted(chosen)

    def _line(self, quadratic: Quadratic, curve: list[int], flags: list[int], penalty: float, whole: float) -> Line:
        """With those of the flags that pay."""
        chosen = curve + flags
        weights, gain = quadratic.solved(chosen)
        for flag in flags:
            without = [j for j in chosen if j != flag]
            if gain - (solved := quadratic.solved(without))[1] < penalty * self.costs[flag]:
                chosen, (weights, gain) = without, solved
        if (weights * self.signs[chosen] < 0).any():
            gain = -np.inf
        steps = np.diff((weights[: len(curve)] @ self.tables[curve])[: 2 * self.variable.ordinary])
        turns = np.count_nonzero(np.diff(np.sign(steps[np.abs(steps) > 0.02 * np.abs(steps).max(initial=0)])))
        opposed = 0 not in curve and len(set(np.sign(weights[: len(curve)]))) > 1
        if self.variable.is_derived and (turns or opposed):
            gain = -np.inf  # a derived variable is hard enough to read if its effect runs one way
        cost = float(self.costs[chosen].sum()) + _TURN * turns**2
        cost += _SWING * float(np.abs(weights) @ np.sqrt(quadratic.alone[chosen] / whole))
        ops = [self.shapes[j].tree.op if j else "max" for j in curve]
        if "max" in ops and "min" in ops[ops.index("max") :] and not self.sign and self.hinges:
            # Terms whose slopes overlap are written as a straight line and its changes of slope.
            chosen = [0, *(j + (op == "min") for j, op in zip(curve, ops) if j), *chosen[len(curve) :]]
        return Line(tuple(self.shapes[j].tree for j in chosen), self.tables[chosen], gain, cost)

    def _wave(self, loss: PointLoss, flags: list[int], penalty: float) -> Line | None:
        """A cycle that comes three times or more, or is a year or a full turn long; beside a trend if need be."""
        variable, x = self.variable, self.variable.tree
        if x.args or self.sign or self.is_trend or "sin" not in self.grammar.ops or variable.ordinary < 20:
            return None
        span = variable.high - variable.low
        dated = self.grammar.data.numbers[x.value].clause.origin is not None
        known = [_YEAR] * (dated and _YEAR < span < 12 * _YEAR)
        known += [turn for turn in (2 * math.pi, 360) if abs(span / turn - 1) < 0.02]
        rates = 2 * np.pi / np.array([*known, *span / _CYCLES[variable.ordinary / 3 > _CYCLES]])
        waves = np.exp(1j * np.outer(rates, variable.points))
        quadratic = loss.of(np.vstack([self.tables[[0, *flags]], waves.imag, waves.real]))
        given = list(range(1 + len(flags)))
        gains = quadratic.additions(given)[0][len(given) :].reshape(2, -1).sum(axis=0)
        gains[: len(known)] *= 1.3
        best = int(gains.argmax())
        sine, cosine = quadratic.solved([*given, len(given) + best, len(given) + len(rates) + best])[0][-2:]
        tree = call("sin", shifted(call("*", rates[best], x), math.atan2(cosine, sine)))
        tables = np.vstack([self.tables[[0, *flags]], self._table(tree)])
        terms, quadratic = [x, *(self.shapes[j].tree for j in flags), tree], loss.of(tables)
        chosen = list(range(len(terms)))
        if quadratic.additions(chosen[1:])[0][0] < penalty:
            chosen = chosen[1:]
        gain = quadratic.solved(chosen)[1]
        # A cycle leaves little of the column's effect over. A wave that only follows some bumps leaves much.
        whole = loss.pull @ np.linalg.solve(loss.gram + np.diag(1e-6 * loss.mass + 1e-300), loss.pull) / 2
        if gain < 0.8 * (whole - 0.1 * len(variable.points)):
            return None
        return Line(tuple(terms[j] for j in chosen), tables[chosen], gain, len(chosen) + 6)


def _knot(bend: Node, variable: Node) -> float:
    if bend.op != "max":
        return bend.args[1].value
    return 0.0 if bend.args[0] == variable else -shift_of(bend.args[0])[1]


def _round(value: float) -> float:
    return shortest(value, 0.85 * value, 1.15 * value)

"""Interactions: two columns, each as a test or as a shape with at most one bend; or a slope for each group."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genmodel.evolve.cards.groups import Groups
from genmodel.evolve.cards.quadratic import PointLoss
from genmodel.evolve.cards.teacher import Teacher, centred
from genmodel.evolve.cards.variables import CategoryVariable, NumberVariable, Variable
from genmodel.evolve.fit.weights import standardize
from genmodel.evolve.space.admissible import is_test
from genmodel.evolve.space.grammar import Grammar
from genmodel.formula import Node
from genmodel.formula.lines import values_at
from genmodel.formula.simplify import shifted
from genmodel.formula.tree import call, member, walk

_FEW = 45  # factors of a column. Of more, every fourth is tried at first: a knot has three
_LEAST_SHARE = 0.02  # of the rows, on each side of a knot
_OPPOSITE = {">": "<=", "<=": ">"}
_SCREENED_LEVELS = 6
_KNOT_NATS = 1.5  # what a factor must earn for having a knot to choose
_GROUP_NATS = 6.0  # and each further group of levels for its own slope


class Interaction(NamedTuple):
    terms: tuple[Node, ...]
    factors: tuple[Node, ...]  # whose own effects it gets no credit for


class _Factors(NamedTuple):
    trees: list[Node]
    tables: np.ndarray  # a value for each bin
    costs: np.ndarray  # nats


class Interactions:
    def __init__(self, variables: Sequence[Variable], grammar: Grammar) -> None:
        self.variables, self.grammar = variables, grammar
        self.factors: dict[Variable, _Factors] = {
            v: self._shapes(v) for v in variables if isinstance(v, NumberVariable)
        }
        features = [_coarse(variable)[:, variable.bins] for variable in variables]
        self._starts = np.cumsum([0, *map(len, features[:-1])])
        self._features = centred(np.vstack(features))
        standardize(self._features)
        np.nan_to_num(self._features, copy=False).clip(-4, 4, out=self._features)

    def promising(self, teacher: Teacher) -> list[tuple[Variable, Variable]]:
        """All pairs, by how well products of their coarse features follow the residual."""
        features = self._features
        squares = features * features
        scores = ((features * teacher.pull.astype(np.float32)) @ features.T) ** 2
        scores /= (squares * np.maximum(teacher.mass, teacher.pull**2).astype(np.float32)) @ squares.T + 1e-30
        for axis in (0, 1):
            scores = np.add.reduceat(np.maximum(scores - 1, 0), self._starts, axis)
        first, second = np.triu_indices(len(scores), 1)
        order = np.argsort(-scores[first, second], kind="stable")
        return [(self.variables[i], self.variables[j]) for i, j in zip(first[order], second[order])]

    def best(self, teacher: Teacher, first: Variable, second: Variable) -> Interaction | None:
        """The product that gains most over any sum of the two columns' own effects, in a table of their bins."""
        if isinstance(second, CategoryVariable):
            first, second = second, first
        shape = len(first.counts), len(second.counts)
        cells = first.bins * shape[1] + second.bins
        mass, pull = (np.bincount(cells, v, math.prod(shape)).reshape(shape) for v in (teacher.mass, teacher.pull))
        margins = np.block([[np.diag(mass.sum(axis=1)), mass], [mass.T, np.diag(mass.sum(axis=0))]])
        inverse = np.linalg.inv(margins + 1e-7 * mass.sum() * np.eye(len(margins)))
        own = inverse @ np.append(pull.sum(axis=1), pull.sum(axis=0))
        pull = pull - mass * (own[: shape[0], None] + own[shape[0] :])
        a = self._allowed(self.factors.get(first) or _tests(first, mass, pull, self.grammar))
        b = self._allowed(self.factors.get(second) or _tests(second, mass.T, pull.T, self.grammar))
        if not (a.trees and b.trees):
            return None

        def best_of(rows: np.ndarray, columns: np.ndarray) -> tuple[int, int, float]:
            left, right = a.tables[rows], b.tables[columns]
            along = [left[:, None] * (right @ mass.T), right * (left @ mass)[:, None]]
            flat = np.concatenate(along, axis=2).reshape(-1, len(inverse))
            square = left**2 @ mass @ right.T**2
            room = square - np.vecdot(flat @ inverse, flat).reshape(square.shape)
            gains = np.where(room > 1e-4 * square, (left @ pull @ right.T) ** 2 / (2 * room), 0)
            i, j = np.unravel_index((gains - a.costs[rows, None] - b.costs[columns]).argmax(), gains.shape)
            return int(rows[i]), int(columns[j]), float(gains[i, j])

        # Every pair of a few knots, then all the knots of each factor in turn.
        every_a, every_b = np.arange(len(a.trees)), np.arange(len(b.trees))
        i, j, _ = best_of(every_a[:: 1 + 3 * (len(every_a) > _FEW)], every_b[:: 1 + 3 * (len(every_b) > _FEW)])
        for _ in range(2):
            i, j, _ = best_of(every_a, np.array([j]))
            i, j, gain = best_of(np.array([i]), every_b)
        if (
            isinstance(first, CategoryVariable)
            and isinstance(second, NumberVariable)
            and first.name not in self.grammar.orders
        ):
            slopes = _slopes(Groups(first, self.grammar), mass, pull, b.tables[j])
            if len(slopes) > 1:
                return Interaction(tuple(call("*", test, b.trees[j]) for test in slopes), (*slopes, b.trees[j]))
        return Interaction((call("*", a.trees[i], b.trees[j]),), (a.trees[i], b.trees[j])) if gain else None

    def oriented(self, interaction: Interaction, teacher: Teacher, pair: Sequence[Variable]) -> Interaction:
        """With each comparison the way round that leaves the other column's own line the least to make up for."""
        if len(interaction.terms) > 1:
            return interaction
        factors, sample, root = list(interaction.factors), teacher.likelihood.sample, np.sqrt(teacher.mass)
        a, b = sample.matrix(factors)
        bent = [v.tree for v in pair for f in factors if f.op in (*_OPPOSITE, "max") and v.tree in walk(f)]
        design = np.vstack([a, b, a * b, np.ones(len(a)), sample.matrix(bent)]) * root
        effects = (teacher.effect(pair[0]) + teacher.effect(pair[1])) * root + teacher.pull / root
        *own, weight = np.linalg.lstsq(design.T, effects)[0][:3]
        ways = [(0, 1) if factor.op in _OPPOSITE else (0,) for factor in factors]
        spreads = a.std(), b.std()
        turns = min(
            itertools.product(*ways),
            key=lambda turn: sum(abs(own[k] + turn[1 - k] * weight) * spreads[k] for k in (0, 1)),
        )
        factors = [Node(_OPPOSITE[f.op], f.args) if turn else f for f, turn in zip(factors, turns)]
        return Interaction((call("*", *factors),), tuple(factors))

    def _shapes(self, variable: NumberVariable) -> _Factors:
        x, counts = variable.tree, variable.counts[: variable.ordinary]
        shares = counts.cumsum()[:-1] / len(variable.bins)
        least = max(_LEAST_SHARE, self.grammar.data.least / len(variable.bins))
        usable = np.flatnonzero((shares >= least) & (counts.sum() / len(variable.bins) - shares >= least))
        costs: dict[Node, float] = {}
        if variable.ordinary == 2 and variable.low == 0:
            costs[x] = 0
        elif len(usable) > 1:
            middle = variable.edges[usable[np.abs(shares[usable] - 0.5).argmin()]]
            costs[shifted(x, -middle)] = 0
            if variable.high > 10 * variable.low > 0 and self.grammar.data.numbers[x.value].reach[0] > 0:
                costs[call("log", call("/", x, middle))] = 0.5
        for knot, share in zip(variable.edges[usable].tolist(), shares[usable]):
            costs[call(">" if share > 0.5 else "<=", x, knot)] = _KNOT_NATS
            if variable.ordinary > 2 and knot > variable.low:
                costs |= {call("max", bent, 0): _KNOT_NATS for bent in (shifted(x, -knot), call("-", knot, x))}
        trees = [tree for tree in costs if self._allows(tree)]
        shapes = [values_at(tree, x, variable.means.astype(np.float32)) for tree in trees]
        tables = np.array([*shapes, *variable.flag_tables[:, ::2]], float).reshape(-1, len(variable.counts))
        return _Factors(
            [*trees, *variable.flags], tables, np.array([*map(costs.get, trees), *[0] * len(variable.flags)])
        )

    def _allowed(self, factors: _Factors) -> _Factors:
        grammar = self.grammar
        kept = [i for i, t in enumerate(factors.trees) if not grammar.bars(t) and (is_test(t) or not grammar.steps)]
        return _Factors([factors.trees[i] for i in kept], factors.tables[kept], factors.costs[kept])

    def _allows(self, tree: Node) -> bool:
        return {">" if node.op == "<=" else node.op for node in walk(tree) if node.args} - {
            "+",
            "-",
        } <= self.grammar.ops.keys()


def _coarse(variable: Variable) -> np.ndarray:
    """A few functions of the variable, by bin, that between them show where it interacts."""
    if isinstance(variable, NumberVariable):
        ranks = variable.ranks.reshape(-1, 2).mean(axis=1)
        tables = np.cos(np.pi * np.outer(np.arange(1, min(max(variable.ordinary, 2), 4)), ranks))
        return np.vstack([np.pad(tables, [(0, 0), (0, len(variable.flags))]), variable.flag_tables[:, ::2]])
    common = np.argsort(-variable.counts, kind="stable")[: min(np.count_nonzero(variable.counts), _SCREENED_LEVELS)]
    return np.eye(len(variable.counts))[common[1:] if len(common) == 2 else common]


def _tests(variable: Variable, mass: np.ndarray, pull: np.ndarray, grammar: Grammar) -> _Factors:
    """Groups of levels that lean the same way in a table against another column."""
    assert isinstance(variable, CategoryVariable)
    count, totals = len(variable.levels), mass.sum(axis=1) + 1e-9 * mass.sum()
    if ordered := grammar.orders.get(variable.name):
        cuts = ordered.cuts()
        tables = np.array([np.isin(np.arange(count + 2), list(ordered.places(cut))) for cut in cuts], float)
        return _Factors(cuts, tables.reshape(-1, count + 2), np.ones(len(cuts)))
    leanings = np.linalg.svd(pull / np.sqrt(np.outer(totals, mass.sum(axis=0) + 1e-9 * mass.sum())))[0][:, 0]
    order = np.argsort((leanings / np.sqrt(totals))[:count], kind="stable").tolist()
    groups = {(i,) for i in order[:3] + order[-3:] + list(range(min(count, _SCREENED_LEVELS)))}
    groups |= {tuple(sorted(way[:size])) for way in (order, order[::-1]) for size in range(2, min(count // 2, 8) + 1)}
    tests = {member(variable.name, sorted(variable.levels[i] for i in group)): group for group in sorted(groups)}
    tests |= {variable.blank: (count,)} if variable.blank else {}
    tables = np.array([np.isin(np.arange(count + 2), group) for group in tests.values()], float)
    return _Factors(list(tests), tables, np.array([len(group) - 1.0 for group in tests.values()]))


def _slopes(groups: Groups, mass: np.ndarray, pull: np.ndarray, factor: np.ndarray) -> tuple[Node, ...]:
    """The groups of levels that each call for their own slope in a factor."""
    spread = mass @ factor**2 - (mass @ factor) ** 2 / (mass.sum(axis=1) + 1e-300)
    spread = np.maximum(spread, 0) + 1e-9 * (mass @ factor**2).sum()
    loss = PointLoss(np.diag(spread) - np.outer(spread, spread) / spread.sum(), pull @ factor, spread)
    line = groups.best(loss, _GROUP_NATS + 0.03 * (loss.pull**2 / spread).sum())
    return line.terms

"""A category's line: up to eight disjoint groups of levels. The largest is not named."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression

from genmodel.evolve.cards.quadratic import Line, PointLoss
from genmodel.evolve.cards.variables import CategoryVariable
from genmodel.evolve.space.grammar import Grammar
from genmodel.formula import Node
from genmodel.formula.cells import level_key
from genmodel.formula.lines import MOST_GROUPS
from genmodel.formula.tree import MEMBER, member

_LEVEL = 0.15  # what naming one more level costs a reader, in plain terms


class Groups:
    def __init__(self, variable: CategoryVariable, grammar: Grammar) -> None:
        self.variable, self.grammar, self.order = variable, grammar, grammar.orders.get(variable.name)
        self.blank = variable.blank if variable.blank and not grammar.bars(variable.blank) else None
        self.banned = {key for name, key in grammar.bans.levels if name == variable.name}

    def best(self, loss: PointLoss, penalty: float) -> Line:
        """The line whose gain most exceeds `penalty` times its cost."""
        return max(self.lines(loss, penalty), key=lambda line: line.gain - penalty * line.cost)

    def lines(self, loss: PointLoss, penalty: float, beside: Sequence[Node] = ()) -> list[Line]:
        """The best line of each number of groups. None names a level of a term that it will stand `beside`."""
        mass = loss.mass
        effects = np.linalg.solve(loss.gram + np.diag(1e-3 * mass + 1e-9 * mass.sum()), loss.pull)
        taken = self.banned | {level_key(level) for term in beside if term.op == MEMBER for level in term.value[1]}
        free = np.array([level_key(level) not in taken for level in self.variable.levels], bool)
        if self.order:
            lines = self._runs(loss, effects, penalty)
            lines = [line for line in lines if not line.tables[:, : len(free)][:, ~free].any()]
        else:
            lines = self._groups(loss, effects, free, penalty)
        return [self._line(loss, [], penalty), *lines]

    def _runs(self, loss: PointLoss, effects: np.ndarray, penalty: float) -> list[Line]:
        """Ordered levels group with their neighbours. Each term is a cut, on the far side from the largest group."""
        count, sign = len(self.variable.levels), self.grammar.trends.get(self.variable.name, 0)
        seen = np.flatnonzero(loss.mass[:count] > 0)
        effects, mass, lines = effects[seen], loss.mass[seen], []
        if sign:
            effects = isotonic_regression(effects, weights=mass, increasing=sign > 0).x
        for starts in segmentations(effects, mass, MOST_GROUPS)[1:]:
            base = seen[starts[int(np.add.reduceat(mass, starts).argmax())]]
            if np.add.reduceat(self.variable.counts[seen], starts).min() < self.grammar.data.least:
                continue
            cuts = [np.arange(edge, count) if edge > base else np.arange(edge) for edge in seen[starts[1:]]]
            line = self._line(loss, cuts, penalty)
            weights = loss.of(line.tables).solved(range(len(line.terms)))[0]
            if self.grammar.is_monotone(line.terms, weights):
                lines.append(line._replace(cost=float(len(line.terms))))
        return lines

    def _groups(self, loss: PointLoss, effects: np.ndarray, free: np.ndarray, penalty: float) -> list[Line]:
        mass, order, lines = loss.mass, np.argsort(effects[: len(free)], kind="stable"), []
        order = order[(mass[order] > 0) & (free[order] | bool(self.banned))]
        for starts in segmentations(effects[order], mass[order], MOST_GROUPS)[1:]:
            groups = np.split(order, starts[1:])
            levels = [mass[group] @ effects[group] / mass[group].sum() for group in groups]
            # Rare and new levels join the group that is not named, so it should be large, and like the rare ones.
            fitness = [
                _LEVEL * len(group)
                + 2 * mass[group].sum() / mass.sum()
                + 1e6 * mass[group][~free[group]].sum() / mass.sum()  # a banned level cannot be named
                - mass[-1] * (level - effects[-1]) ** 2 / (2 * penalty)
                for group, level in zip(groups, levels)
            ]
            base = levels[int(np.argmax(fitness))]
            named = []
            for group, level in zip(groups, levels):
                gains = mass[group] * ((effects[group] - base) ** 2 - (effects[group] - level) ** 2) / 2
                if level != base and len(group := group[(gains > _LEVEL * penalty) & free[group]]):
                    named.append(group)
            lines.append(self._line(loss, named[::-1], penalty))
        return lines

    def _line(self, loss: PointLoss, groups: list[np.ndarray], penalty: float) -> Line:
        variable, count = self.variable, len(self.variable.levels)
        named = [[variable.levels[i] for i in group] for group in groups]
        terms: list[Node] = [member(variable.name, levels if self.order else sorted(levels)) for levels in named]
        tables = np.zeros((len(groups) + 1, count + 2))
        for table, group in zip(tables, [*groups, np.array([count])]):
            table[group] = 1
        quadratic, chosen = loss.of(tables), list(range(len(groups)))
        if self.blank and quadratic.additions(chosen)[0][-1] > penalty:
            terms, chosen = [*terms, self.blank], [*chosen, len(groups)]
        cost = len(terms) + _LEVEL * sum(len(group) - 1 for group in groups)
        return Line(tuple(terms), tables[chosen], quadratic.solved(chosen)[1], cost)


def segmentations(values: np.ndarray, weights: np.ndarray, most: int) -> list[list[int]]:
    """For each count up to `most`, where the runs start that leave the least weighted squared error (Fisher, 1958)."""
    mass, total = (np.append(0, np.cumsum(each)) for each in (weights, weights * values))
    inside = mass - mass[:, None]
    gains = np.where(inside > 0, (total - total[:, None]) ** 2 / inside, -np.inf)  # of a run from row to column
    best, backs, found = gains[0], [], [[0]]
    for _ in range(min(most, len(values)) - 1):
        joined = best[:, None] + gains
        best = joined.max(axis=0)
        backs.append(joined.argmax(axis=0))
        starts = [len(values)]
        for back in reversed(backs):
            starts.append(int(back[starts[-1]]))
        found.append([0, *starts[:0:-1]])
    return found

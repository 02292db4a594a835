"""A category's line: up to eight disjoint groups of levels. The largest is not named."""

import numpy as np

from genmodel.evolve.cards.quadratic import Line, PointLoss
from genmodel.evolve.cards.variables import CategoryVariable
from genmodel.formula import Node
from genmodel.formula.lines import MOST_GROUPS
from genmodel.formula.tree import member

_LEVEL = 0.15  # what naming one more level costs a reader, in plain terms


class Groups:
    def __init__(self, variable: CategoryVariable) -> None:
        self.variable = variable

    def best(self, loss: PointLoss, penalty: float) -> Line:
        """The line whose gain most exceeds `penalty` times its cost."""
        count, mass = len(self.variable.levels), loss.mass
        effects = np.linalg.solve(loss.gram + np.diag(1e-3 * mass + 1e-9 * mass.sum()), loss.pull)
        order = np.argsort(effects[:count], kind="stable")
        order = order[mass[order] > 0]
        lines = [self._line(loss, [], penalty)]
        for starts in segmentations(effects[order], mass[order], MOST_GROUPS)[1:]:
            groups = np.split(order, starts[1:])
            levels = [mass[group] @ effects[group] / mass[group].sum() for group in groups]
            # Rare and new levels join the group that is not named, so it should be large, and like the rare ones.
            fitness = [
                _LEVEL * len(group)
                + 2 * mass[group].sum() / mass.sum()
                - mass[-1] * (level - effects[-1]) ** 2 / (2 * penalty)
                for group, level in zip(groups, levels)
            ]
            base = levels[int(np.argmax(fitness))]
            named = []
            for group, level in zip(groups, levels):
                gains = mass[group] * ((effects[group] - base) ** 2 - (effects[group] - level) ** 2) / 2
                if level != base and len(group := group[gains > _LEVEL * penalty]):
                    named.append(group)
            lines.append(self._line(loss, named[::-1], penalty))
        return max(lines, key=lambda line: line.gain - penalty * line.cost)

    def _line(self, loss: PointLoss, groups: list[np.ndarray], penalty: float) -> Line:
        variable, count = self.variable, len(self.variable.levels)
        terms: list[Node] = [member(variable.name, sorted(variable.levels[i] for i in group)) for group in groups]
        tables = np.zeros((len(groups) + 1, count + 2))
        for table, group in zip(tables, [*groups, np.array([count])]):
            table[group] = 1
        quadratic, chosen = loss.of(tables), list(range(len(groups)))
        if variable.blank and quadratic.additions(chosen)[0][-1] > penalty:
            terms, chosen = [*terms, variable.blank], [*chosen, len(groups)]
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

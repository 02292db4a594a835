"""Which columns a finished formula follows beyond their training range.

The outer rows decide. The weights are fitted again without them, and they are predicted with the column held to the
range of the other rows, and with it free. A column that does much better free gets wider caps. They stay finite, so
that one wild input still has a bounded effect.
"""

from dataclasses import replace

import numpy as np

from genmodel import glm
from genmodel.evolve.space.data import Data
from genmodel.formula import Clause, Formula, Node, sums
from genmodel.formula.digits import shortest
from genmodel.formula.intervals import bounds, direction
from genmodel.formula.shapes import ANYTHING
from genmodel.formula.tree import COLUMN, column, columns_of, constant

_ROWS = 2_000
_PROBES = 200  # rows on which the widened formula is tried
_OUTER = 0.2  # the share of the rows, on each side
_LEAD = 3.0  # times the free column's loss on the outer rows, that the held one's must be
_SURE = 3.0  # nats, which are enough for a column of times
_UNEXPLAINED = 0.3  # of the variance: beyond it, no column can have that lead
_MEASURED = 0.02  # of the variance, left unexplained by a measured curve
_SIMPLE_NODES = 6
_THIN_TAIL = 0.27  # of a column's range: outer rows that spread over more are a tail
_WIDENINGS = (4, 2, 1, 0.5, 0.25)  # times the training range
_MOST_RISE = 10  # times the scores' training range
_YEARS = (1800, 2200)


def extrapolating(formula: Formula, data: Data) -> Formula:
    """With wider caps for the columns whose effect carries on, and none for `Data.trend`."""
    names = [name for name in formula.columns if formula.clauses.get(column(name), Clause()).held]
    if names := [name for name in names if name != data.trend]:
        rows = _Rows(formula, data)
        ends = [(name, side) for name in names for side in (0, 1) if rows.carries_on(name, side)]
        for name, side in ends:
            formula = rows.widened(formula, name, side)
    return without_trend_caps(formula, data)


def without_trend_caps(formula: Formula, data: Data) -> Formula:
    if data.trend not in formula.columns:
        return formula
    free = {
        subject: replace(clause, held=None) if data.trend in columns_of(subject) else clause
        for subject, clause in formula.clauses.items()
    }
    return Formula(formula.tree, {subject: clause for subject, clause in free.items() if clause != Clause()})


class _Rows:
    """Some training rows, with dates as days, and a formula's fit to them."""

    def __init__(self, formula: Formula, data: Data) -> None:
        self.data, self.rows = data, data.rows(_ROWS, balanced=False)[0]
        self.target = data.target[self.rows]
        weights = np.ones(len(self.target)) if data.weights is None else data.weights[self.rows]
        self.weights = weights / weights.mean()
        self.cells = {
            name: data.numbers[name].cells[self.rows] if name in data.numbers else data.frame[name].iloc[self.rows]
            for name in formula.columns
        }
        self.formula, self.total = _undated(formula), sums.split(formula.tree)
        self.scores = self.formula.evaluate(self.cells)
        self.family = (
            glm.LOGISTIC if data.binary else (data.family or glm.POISSON) if self.total.exponential else glm.NORMAL
        )
        self.unit = 1.0 if data.binary else float(np.abs(self.target).max()) or 1.0
        misses, gaps = self.target - self.scores, self.target - np.average(self.target, weights=self.weights)
        squares = [self.weights @ (values / self.unit) ** 2 for values in (misses, gaps)]
        self.unexplained = 1.0 if data.binary else squares[0] / squares[1]

    def carries_on(self, name: str, side: int) -> bool:
        number = self.data.numbers[name]
        # The terms' shapes were chosen with the outer rows in view, so an intricate one passes the test too easily.
        own = [term for _, term in self.total.terms if name in columns_of(term)]
        simple = sum(term.size for term in own) <= _SIMPLE_NODES
        if not (self._is_time(name) or self.unexplained < (_UNEXPLAINED if simple else _MEASURED)):
            return False
        values = number.amounts(self.rows)
        if len(distinct := np.unique(values[np.isfinite(values)])) < 4:
            return False
        edge = np.nanquantile(values, 1 - _OUTER if side else _OUTER, method="nearest").clip(distinct[1], distinct[-2])
        outer = values > edge if side else values < edge
        # In noisy rows, a column that thins out towards its end has shown its natural range; an index ends abruptly.
        abrupt = abs(distinct[-side] - edge) <= _THIN_TAIL * np.ptp(distinct)
        if not (abrupt or self._is_sure(name)):
            return False
        free = self._terms(self.cells)
        held = self._terms(self.cells | {name: np.where(outer, edge, self.cells[name])})
        for own, other in zip(free[1:], held[1:]):
            centre, spread = glm.standardize(own, self.weights)
            other[:] = (other - centre) / spread
        inner = glm.Deviance(self.family, self.target[~outer] / self.unit, self.weights[~outer])
        point = glm.fit(free[:, ~outer], inner, glm.Ridge(1e-6))
        test = glm.Deviance(self.family, self.target[outer] / self.unit, self.weights[outer])
        carried, stopped = (test.losses(point.beta @ terms[:, outer]).sum() for terms in (free, held))
        dispersion = 1.0 if self.data.binary else 2 * point.loss / max(int(np.sum(~outer)) - len(free), 1)
        sure = (stopped - carried) * self.data.evidence > _SURE * dispersion
        return bool(sure and (self._is_time(name) or stopped > _LEAD * carried))

    def widened(self, formula: Formula, name: str, side: int) -> Formula:
        """With one end of a column's cap as far out as the formula stays finite, moderate, and on its way."""
        leaf, (low, high) = column(name), self.data.numbers[name].clause.held or (0.0, 0.0)
        for times in _WIDENINGS if self._is_sure(name) else _WIDENINGS[2:]:
            reach = times * (high - low)
            end = high + reach if side else low - reach
            # A column that has one sign keeps it, and may have a pole at 0.
            edge = high if side else low
            for stop in (0.0, edge / 10, edge / 2) if end * edge <= 0 and low * high >= 0 else (end,):
                slack = 0.05 * min(abs(stop - edge), abs(stop))
                stop = shortest(stop, stop - slack, stop + slack)
                held = list(formula.clauses[leaf].held or ())
                held[side] = stop
                if stop != edge and (wider := self._with_cap(formula, name, (held[0], held[1]), edge, stop)):
                    return wider
        return formula

    def _with_cap(
        self, formula: Formula, name: str, held: tuple[float, float], edge: float, end: float
    ) -> Formula | None:
        tree, leaf = formula.tree, column(name)
        clauses = dict(formula.clauses) | {leaf: replace(formula.clauses[leaf], held=held)}
        if bounds(tree, clauses)[tree] == ANYTHING or any(
            direction(tree, other, formula.clauses) not in (None, direction(tree, other, clauses))
            for other in formula.columns
        ):
            return None
        capped = [subject for subject in clauses if subject.op != COLUMN and name in columns_of(subject)]
        bare = _undated(Formula(tree, {subject: clauses[subject] for subject in clauses if subject not in capped}))
        path = np.linspace(edge, end, 9)
        some = np.tile(np.arange(0, len(self.target), len(self.target) // _PROBES + 1), len(path))
        probes = {other: cells.take(some) for other, cells in self.cells.items()}
        values = bare.values(probes | {name: path.repeat(len(some) // len(path))}, [tree, *capped])
        room = _MOST_RISE * np.ptp(self.scores)
        if not self.scores.min() - room <= values[0].min() <= values[0].max() <= self.scores.max() + room:
            return None
        rises = np.diff(values[0].reshape(len(path), -1).mean(axis=1))
        if min(rises.max(), -rises.min()) > 0.01 * np.ptp(self.scores) and not self._is_time(name):
            return None
        for subject, own in zip(capped, values[1:]):
            if old := clauses[subject].held:
                low, high, slack = float(own.min()), float(own.max()), 0.05 * float(np.ptp(own))
                low = min(old[0], shortest(low, low - min(slack, abs(low) / 2), low))
                clauses[subject] = replace(
                    clauses[subject], held=(low, max(old[1], shortest(high, high, high + slack)))
                )
        return Formula(tree, clauses)

    def _terms(self, cells: dict[str, np.ndarray]) -> np.ndarray:
        terms: list[Node] = [term for _, term in self.total.terms]
        return self.formula.values(cells, [constant(1), *terms])

    def _is_sure(self, name: str) -> bool:
        return self.unexplained < _MEASURED or self._is_time(name)

    def _is_time(self, name: str) -> bool:
        number = self.data.numbers[name]
        low, high = number.clause.held or (0.0, 0.0)
        if not _YEARS[0] <= low <= high <= _YEARS[1]:
            return number.clause.origin is not None
        return number.clause.origin is not None or not np.any(number.amounts(self.rows) % 1 > 0)


def _undated(formula: Formula) -> Formula:
    """The formula for dates that are given as days."""
    return Formula(formula.tree, {subject: replace(clause, origin=None) for subject, clause in formula.clauses.items()})

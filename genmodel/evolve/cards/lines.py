"""Choosing a card's lines by backfitting: each in turn is chosen anew, with the weights of all the others refitted."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from scipy import sparse

from genmodel.evolve.cards.quadratic import Line, PointLoss
from genmodel.evolve.cards.teacher import Teacher
from genmodel.evolve.cards.variables import Variable
from genmodel.formula import Node
from genmodel.formula.lines import MOST_LINES

# Lines are fitted to the teacher plus this share of its residuals. That leaves little noise to chase, yet shows a
# sharp step that the teacher's smooth curves blur.
RESIDUAL_SHARE = 0.35
_LEAST_CURVATURE = 0.1  # of a row, as a share of the mean: a row that the teacher is sure of must not be ignored
_SWEEPS = 3


class Chooser(Protocol):
    def best(self, loss: PointLoss, penalty: float) -> Line: ...


class FixedTerms(Variable):
    """An interaction's terms, which are taken as they are or not at all. Each is a point."""

    def __init__(self, terms: Sequence[Node], rows: np.ndarray) -> None:
        self.terms, self.tree, self._rows = tuple(terms), terms[0], rows.astype(float)
        self.basis = sparse.csr_array(np.vstack([self._rows, 1 - self._rows.sum(axis=0)]).T)

    def gram(self, mass: np.ndarray) -> np.ndarray:
        rows = self.basis.toarray().T
        return (rows * mass) @ rows.T

    def best(self, loss: PointLoss, penalty: float) -> Line:
        tables = np.eye(len(self.terms) + 1)[:-1]
        inner = loss.gram[:-1, :-1]
        gain = loss.pull[:-1] @ np.linalg.lstsq(inner, loss.pull[:-1])[0] / 2
        cost = 2.0 + len(self.terms)
        return Line(self.terms, tables, gain, cost) if gain > penalty * cost else Line((), tables[:0])


class Backfitting:
    """The lines that come closest to a teacher. Until a variable has its line, the teacher's effect stands in."""

    def __init__(self, teacher: Teacher, choosers: Mapping[Variable, Chooser]) -> None:
        self.choosers, self.lines = dict(choosers), dict[Variable, Line]()
        weights = teacher.likelihood.weights
        share = np.ones(len(teacher.mass)) if weights is None else weights
        self.mass = np.maximum(teacher.mass, _LEAST_CURVATURE * teacher.mass.mean() * share)
        self.target = self.mass * (teacher.eta - teacher.eta.mean()) + RESIDUAL_SHARE * teacher.pull
        self.whole = float(self.mass @ (teacher.eta - np.average(teacher.eta, weights=self.mass)) ** 2) + 10
        effects = {variable: teacher.effect(variable).astype(float) for variable in choosers}
        self.order = sorted(effects, key=lambda variable: self.mass @ effects[variable] ** 2)  # the weakest first
        rows = np.array([np.ones(len(self.mass)), *(effects[variable] for variable in self.order)])
        # A feature is known by a serial number, under which its products with each variable's points are kept.
        self.features = list(zip(range(len(rows)), [None, *self.order]))
        self.rows = dict(enumerate(rows))
        self.gram, self.pull, self._serial = (rows * self.mass) @ rows.T, rows @ self.target, len(rows)
        self._alone: dict[Variable, PointLoss] = {}
        self._products: dict[Variable, dict[int, np.ndarray]] = {variable: {} for variable in choosers}

    def fit(self, penalty: float) -> list[Node]:
        """The terms of the lines that earn `penalty` nats for each plain term's worth of reading."""
        for _ in range(_SWEEPS):
            changed = [self._choose(variable, penalty) for variable in self.order]
            lines = sorted((v for v in self.order if self.lines[v].terms), key=lambda v: -self.lines[v].gain)
            for variable in lines[MOST_LINES:]:
                self._remove(variable)
                self.lines[variable] = Line((), np.empty((0, 0)))
            self.order = [v for v in self.order if v not in lines[MOST_LINES:]]
            if len(lines) >= MOST_LINES:
                self.order = [v for v in self.order if self.lines[v].terms]
            if not any(changed):
                break
        return [term for line in self.lines.values() for term in line.terms]

    def _choose(self, variable: Variable, penalty: float) -> bool:
        old, serials = self.lines.get(variable), self._remove(variable)
        if variable not in self._alone:
            basis = variable.basis.T
            self._alone[variable] = PointLoss(variable.gram(self.mass), basis @ self.target, basis @ self.mass)
        alone, cross = self._alone[variable], self._cross(variable)
        stiff = self.gram + np.diag(1e-10 * self.gram.diagonal() + 1e-300)
        lean = np.linalg.solve(stiff, cross.T).T
        loss = PointLoss(alone.gram - lean @ cross.T, alone.pull - lean @ self.pull, alone.mass, self.whole)
        line = self.lines[variable] = self.choosers[variable].best(loss, penalty)
        if changed := old is None or old.terms != line.terms:
            for serial in serials:
                del self.rows[serial]
            serials = list(range(self._serial, self._serial + len(line.terms)))
            self._serial += len(serials)
        tables = line.tables - (line.tables @ alone.mass / alone.mass.sum())[:, None]
        if changed:
            self.rows |= zip(serials, variable.rows(tables))
        self.features += [(serial, variable) for serial in serials]
        border = tables @ cross
        self.gram = np.block([[self.gram, border.T], [border, tables @ alone.gram @ tables.T]])
        self.pull = np.append(self.pull, tables @ alone.pull)
        return changed

    def _remove(self, variable: Variable) -> list[int]:
        kept = np.array([owner is not variable for _, owner in self.features])
        serials = [serial for serial, owner in self.features if owner is variable]
        self.features = [feature for feature in self.features if feature[1] is not variable]
        self.gram, self.pull = self.gram[kept][:, kept], self.pull[kept]
        return serials

    def _cross(self, variable: Variable) -> np.ndarray:
        """The weighted products of the variable's points with all the features."""
        known, basis = self._products[variable], variable.basis.T
        for serial, _ in self.features:
            if serial not in known:
                known[serial] = basis @ (self.rows[serial] * self.mass)
        return np.array([known[serial] for serial, _ in self.features]).T

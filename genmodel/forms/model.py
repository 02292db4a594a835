"""A tree with parameters on a table's rows: its estimates, and the formula that they give."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from genmodel.errors import GenmodelError, listed
from genmodel.forms.estimate import Estimate, descended, estimated, with_plain_signs
from genmodel.forms.form import Parameter
from genmodel.forms.setting import Levels
from genmodel.forms.starts import own_starts
from genmodel.formula import Clause, Formula, Node
from genmodel.formula.clause import Clauses
from genmodel.formula.parametric import Parametric, Place
from genmodel.formula.tree import CONSTANT, column, constant, fold, parameter, substituted
from genmodel.table.rows import Rows
from genmodel.uncertainty.problem import Problem, linear_predictor

_MOST_RESTARTS = 16  # levels whose constants get starts of their own


class FormModel:
    """Parameter `i` of the tree is `parameters[i]`. In `theta` it has one entry, or one for each level."""

    def __init__(self, tree: Node, clauses: Clauses, parameters: Sequence[Parameter], rows: Rows) -> None:
        self.tree, self.clauses, self.parameters, self.rows = tree, clauses, parameters, rows
        curve = Parametric(linear_predictor(tree, rows.distribution), clauses, rows.frame)
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        self.pooled = self.problem = Problem(curve, rows.distribution, rows.target, weights)
        self.levels = {i: Levels.of(rows.frame[each.by]) for i, each in enumerate(parameters) if each.by is not None}
        self.names: list[str] = []
        numbers: list[int] = []
        places: dict[int, Place] = {}
        for i, each in enumerate(parameters):
            levels = self.levels.get(i)
            places[i] = len(numbers) + levels.codes if levels else len(numbers)
            self.names += [f"{each.name}[{label or 'blank'}]" for label in levels.labels] if levels else [each.name]
            numbers += [i] * (len(self.names) - len(numbers))
        self.numbers = np.array(numbers, dtype=np.intp)
        self._limits = np.array([each.low for each in parameters]), np.array([each.high for each in parameters])
        self.bounds = self._limits[0][self.numbers], self._limits[1][self.numbers]
        if self.levels:
            self.problem = Problem(curve.with_places(places), rows.distribution, rows.target, weights)

    def estimate(self, seed: int, earlier: Mapping[str, float] = frozendict()) -> Estimate:
        """From `earlier` values by name, if that is sound."""
        known = [earlier[name] for name in self.names if name in earlier]
        if len(known) == len(self.names) and (best := self.descended(np.array(known))).is_sound:
            return best
        if (best := self.best(seed)).deviance == math.inf:
            raise GenmodelError(
                f"no values of {listed([each.name for each in self.parameters])} were found at which the form is "
                f"{'above 0' if self.rows.distribution.exponential else 'defined'} on every row: give starts, as in "
                "--param NAME=START, or look for a logarithm, root or power of a number that can be 0 or negative"
            )
        return best

    def best(self, seed: int) -> Estimate:
        """Constants that vary by level start from their pooled fit."""
        given = np.array([math.nan if each.start is None else each.start for each in self.parameters])
        best = estimated(self.pooled, given, self._limits, seed)
        return self._by_level(best.theta, given, seed) if self.levels and best.deviance < math.inf else best

    def descended(self, start: np.ndarray) -> Estimate:
        return descended(self.problem, start, self.bounds, self.numbers)

    def _by_level(self, pooled: np.ndarray, given: np.ndarray, seed: int) -> Estimate:
        """A level far from the rest, as with a peak of its own, may not be reached from the pooled fit."""
        best = self.descended(pooled[self.numbers])
        levels = next(iter(self.levels.values()))
        own = [i for i, each in self.levels.items() if each.name == levels.name]
        if self.pooled.curve.is_linear_in(own):
            return best
        firsts, tried = np.searchsorted(self.numbers, own), np.zeros(len(levels.labels), bool)

        def alone(code: int, start: np.ndarray) -> np.ndarray:
            problem = self.pooled.take(np.flatnonzero(levels.codes == code))
            return next(iter(own_starts(problem, start, self._limits, seed, like=pooled)), pooled)

        if len(tried) <= _MOST_RESTARTS:
            apart = np.array([alone(code, given) for code in range(len(tried))])
            theta = np.sort(apart, axis=0)[len(apart) // 2, self.numbers]
            theta[np.isin(self.numbers, own)] = apart[:, own].T.ravel()
            best = estimate if (estimate := self.descended(theta)).beats(best) else best
        for attempt in range(_MOST_RESTARTS):
            losses = self.problem.likelihood.losses(self.problem.eta(best.theta))
            misfits = np.bincount(levels.codes, losses) / np.bincount(levels.codes)
            doubtful = (
                (best.unsettled | best.unidentified)[np.isin(self.numbers, own)].reshape(len(own), -1).any(axis=0)
            )
            suspect = ~tried & (doubtful | (misfits > 2 * misfits.min()) | (attempt == 0))
            if not suspect.any():
                break
            tried[code := int(np.where(suspect, misfits, -1).argmax())] = True
            shared, theta = np.bincount(self.numbers, best.theta) / np.bincount(self.numbers), best.theta.copy()
            shared[own] = np.nan
            theta[firsts + code] = alone(code, shared)[own]
            if (estimate := self.descended(theta)).beats(best):
                if estimate.deviance < 0.9 * best.deviance:  # the shared constants have moved, so all may try again
                    tried = np.arange(len(tried)) == code
                best = estimate
        return with_plain_signs(best, given[self.numbers])

    def formula(self, theta: np.ndarray) -> Formula:
        numbers: dict[Node, Node] = {}
        for i in range(len(self.parameters)):
            own = theta[self.numbers == i].tolist()
            numbers[parameter(i)] = self.levels[i].tree(own) if i in self.levels else constant(own[0])
        clauses = {_written(subject, numbers): clause for subject, clause in self.clauses.items()}
        for levels in self.levels.values():
            clauses[column(levels.name)] = Clause(fill="")
        return Formula(_written(self.tree, numbers), clauses)


def _written(tree: Node, numbers: Mapping[Node, Node]) -> Node:
    """The tree with its numbers in, and `a + -2 * x` turned to `a - 2 * x`. It scores the same, bit for bit."""

    def tidied(node: Node, args: list[Node]) -> Node:
        if node.op == "neg" and args[0].op == CONSTANT:
            return constant(-args[0].value)
        if node.op == "+" and args[1] == constant(0):
            return args[0]
        if node.op in ("+", "-") and (positive := _negated(args[1])):
            return Node("-" if node.op == "+" else "+", (args[0], positive))
        return Node(node.op, tuple(args), node.value)

    return fold(substituted(tree, numbers), tidied)


def _negated(tree: Node) -> Node | None:
    """Minus a product that begins with a negative number."""
    if tree.op == CONSTANT:
        return constant(-tree.value) if tree.value < 0 else None
    first = tree.op == "*" and _negated(tree.args[0])
    return Node("*", (first, tree.args[1])) if first else None

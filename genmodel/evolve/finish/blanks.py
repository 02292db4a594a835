"""Neutral blanks: a blank scores as its line's average over the training rows that have a value.

A continuous line reaches its average at some value, which becomes the column's fill. A line of tests does not, so it
gets a `missing` term whose weight is computed, not fitted.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq

from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.space.admissible import is_test
from genmodel.evolve.space.estimable import inestimable
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Clause, Node, sums
from genmodel.formula.cells import level_key
from genmodel.formula.digits import shortest
from genmodel.formula.tree import COLUMN, MEMBER, MISSING, column, columns_of, constant, fold, missing, walk

type Weighted = list[tuple[float, Node]]

_LEAST_FACTOR = 0.1  # a line is not turned round, as it may be monotone or locked
_TOLERANCE = 1e-3  # of a line's standard deviation


class Imputed(Sample):
    """A term of one column takes its average wherever that column is blank."""

    def __init__(self, sample: Sample) -> None:
        vars(self).update(vars(sample))
        self._plain = sample

    def __call__(self, tree: Node) -> Any:
        values, names = self._plain(tree), columns_of(tree)
        if len(names) > 1 or not 0 < (blank := self._plain(missing(names[0])) > 0).sum() < self.count:
            return values
        return np.where(blank, np.average(values, weights=_answered(self._plain, names[0])), values)


def flagged(terms: Sequence[Node], sample: Sample) -> list[Node]:
    """With a flag for each column's blanks, so that its line is fitted to the rows that have a value."""
    own = [term for term in terms if term.op != MISSING]
    flags = list(dict.fromkeys(missing(name) for term in own for name in columns_of(term)))
    useless = inestimable([*own, *flags], sample)
    return [*own, *(flag for flag in flags if flag not in useless)]


def rescaled(fit: Fit) -> tuple[Fit, float]:
    """A `flagged` fit with each line scaled to suit neutral blanks, and the mean score that it then has.

    The weights within a line are not fitted again: a rare step could grow without limit, to move the line's average.
    """
    places: dict[frozenset[str], list[int]] = {}
    for j, term in enumerate(fit.terms):
        if term.op != MISSING:
            places.setdefault(frozenset(columns_of(term)), []).append(j)
    lines = [sums.join(sums.Sum(0, tuple((fit.weights[j], fit.terms[j]) for j in own))) for own in places.values()]
    likelihood = copy(fit.likelihood)
    likelihood.sample = Imputed(likelihood.sample)
    by_line, scaled = Fit(likelihood, lines, fit.shrinkage, fit.eta), copy(fit)
    scaled.beta = fit.beta.copy()
    for own, factor in zip(places.values(), by_line.weights):
        scaled.beta[1:][own] *= max(factor, _LEAST_FACTOR)
    origin, unit = likelihood.score_scale(by_line.eta)
    return scaled, origin + unit * float(by_line.beta[0])


def neutral(terms: Weighted, sample: Sample) -> tuple[Weighted, dict[Node, Clause]]:
    """The terms with any flags that they need, and the clauses of the columns whose fill has moved."""
    flagged, clauses = list(terms), {}
    for name in dict.fromkeys(name for _, term in terms for name in columns_of(term)):
        own = [(weight, term) for weight, term in terms if name in columns_of(term)]
        line = _Line(own, name, sample)
        if abs(gap := line.gap(line.fill)) <= line.tolerance:
            continue
        if (fill := line.neutral_fill()) is not None:
            clauses[column(name)] = replace(sample.data.numbers[name].clause, fill=fill)
        else:
            last = [entry for entry in own if columns_of(entry[1]) == (name,)] or own
            weight = shortest(gap, gap - line.tolerance, gap + line.tolerance)
            flagged.insert(flagged.index(last[-1]) + 1, (weight, missing(name)))
    return flagged, clauses


class _Line:
    """All the terms that read one column."""

    def __init__(self, terms: Sequence[tuple[float, Node]], name: str, sample: Sample) -> None:
        self.terms, self.name, self.sample, self.weights = terms, name, sample, _answered(sample, name)
        self.number = sample.data.numbers.get(name)
        self.fill = (self.number or sample.data.categories[name]).clause.fill
        values = sum(weight * sample(term) for weight, term in terms)
        self.mean = float(np.average(values, weights=self.weights))
        self.tolerance = _TOLERANCE * float(np.sqrt(np.average((values - self.mean) ** 2, weights=self.weights)))

    def gap(self, fill: Any) -> float:
        """How far below the average the rows would score if the column were blank and took this fill."""

        def blanked(node: Node, args: list[Node]) -> Node:
            if node.column != self.name:
                return Node(node.op, tuple(args), node.value)
            if node.op == COLUMN and self.number:
                return constant((fill - self.number.offset) / self.number.unit)
            return constant(
                level_key(fill) in map(level_key, node.value[1]) if node.op == MEMBER else node.op == MISSING
            )

        values = sum(weight * self.sample(fold(term, blanked)) for weight, term in self.terms)
        return self.mean - float(np.average(values, weights=self.weights) if np.ndim(values) else values)

    def neutral_fill(self) -> float | None:
        """The nearest to the usual fill that leaves no gap. None for tests, and where codes share the fill."""
        tests = (node for _, term in self.terms for node in walk(term) if is_test(node))
        if not self.number or self.number.clause.codes or any(self.name in columns_of(test) for test in tests):
            return None
        assert isinstance(self.fill, float) and self.number.clause.held
        side = np.sign(self.gap(self.fill))
        for share in np.geomspace(0.01, 1, 12):
            for end in (self.fill + share * (end - self.fill) for end in self.number.clause.held):
                if side * self.gap(end) < 0:
                    root = brentq(self.gap, self.fill, end, xtol=1e-9 * abs(end - self.fill))
                    shorter = (float(f"{root:.{digits}g}") for digits in range(2, 16))
                    return next((fill for fill in shorter if abs(self.gap(fill)) <= self.tolerance), None)
        return None


def _answered(sample: Sample, name: str) -> np.ndarray:
    """The weight of each row that has a value, and 0 for the others."""
    weights = np.exp(-sample.shift * sample.target) if sample.shift else np.ones(sample.count)
    return weights * (1 - sample(missing(name))) * (1 if sample.weights is None else sample.weights)

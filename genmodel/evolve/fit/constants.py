"""Tuning the constants inside terms, by single Levenberg-Marquardt steps with the weights projected out, or in full."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from genmodel.evolve.fit import least_squares
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.space.sample import Sample
from genmodel.formula import PRIMITIVES, Node
from genmodel.formula.primitives import COMPARISON
from genmodel.formula.tree import CONSTANT, Path, constant


def slopes(sample: Sample, tree: Node) -> tuple[Any, ...]:
    """The derivative of a node in each of its arguments, row by row."""
    args = list(map(sample, tree.args))
    return PRIMITIVES[tree.op].derivatives(sample(tree), args, 1e-3)


def chained(outer: Any, inner: Any) -> Any:
    """The chain rule, sparing the passes that would multiply by 1."""
    return outer if type(inner) is int and inner == 1 else inner if type(outer) is int and outer == 1 else outer * inner


def is_smooth(tree: Node, i: int) -> bool:
    """Whether argument `i` can move by small steps. A whole exponent stays: its base may be negative."""
    if tree.op == "^" and i == 1:
        return not (tree.args[1].op == CONSTANT and tree.args[1].value.is_integer())
    return PRIMITIVES[tree.op].precedence != COMPARISON and tree.op != "int"


class Place(NamedTuple):
    path: Path
    node: Node
    sensitivity: Any  # the change in the whole tree for a unit change in this node


def places(sample: Sample, tree: Node, every: bool = True) -> list[Place]:
    """The nodes that can move by small steps, from left to right. Unless `every`, only those that hold a constant."""
    found, stack = [], [Place((), tree, 1)]
    while stack:
        found.append(place := stack.pop())
        path, node, sensitivity = place
        if wanted := [i for i, arg in enumerate(node.args) if (every or arg.constants) and is_smooth(node, i)]:
            local = slopes(sample, node)
            stack += [Place((*path, i), node.args[i], chained(sensitivity, local[i])) for i in reversed(wanted)]
    return found


def derivatives(sample: Sample, tree: Node) -> list[Any]:
    """The tree's derivative in each of its tunable constants, from left to right."""
    return [sensitivity for _, node, sensitivity in places(sample, tree, every=False) if node.op == CONSTANT]


def tunable(tree: Node) -> list[float]:
    """The constants that `derivatives` and `replaced` speak of."""
    if tree.op == CONSTANT:
        return [tree.value]
    return [value for i, arg in enumerate(tree.args) if arg.constants and is_smooth(tree, i) for value in tunable(arg)]


def replaced(tree: Node, values: Iterator[float]) -> Node:
    """The tree with the next of `values` for each tunable constant."""
    if tree.op == CONSTANT:
        return constant(next(values))
    args = [replaced(arg, values) if arg.constants and is_smooth(tree, i) else arg for i, arg in enumerate(tree.args)]
    return Node(tree.op, tuple(args), tree.value)


def moved(tree: Node, steps: Iterator[float]) -> Node:
    return replaced(tree, iter([value + step for value, step in zip(tunable(tree), steps)]))


class Tangent:
    """The least-squares problem in some extra rows, once the formula's own weights are projected out."""

    def __init__(self, fit: Fit, rows: Sequence[Any], without: int = 0) -> None:
        """`without` is a term (from 1) that leaves the formula."""
        sample = fit.likelihood.sample
        sample.work += 70 + len(rows) * (15 + sample.count * (len(fit.basis) + len(rows) + 40) / 20_000)
        block = sample.stacked(rows, centred=True)
        cross = (block @ fit.weighted.T).astype(float)
        own = (block @ (block if fit.curvature is None else block * fit.curvature).T).astype(float)
        share = cross @ fit.inverse
        self.gram, self.gradient = own - share @ cross.T, block @ fit.residual - share @ fit.slack
        if without:
            part, alone = share[:, without], fit.inverse[without, without]
            self.gram += np.outer(part, part) / alone
            self.gradient += part * fit.beta[without] / alone
        self.floor = own.diagonal() * (1000 * float(np.finfo(sample.dtype).eps)) + 1e-300
        self.finite = bool(np.isfinite(self.gram).all() and np.isfinite(self.gradient).all())


def tuned(fit: Fit, tree: Node, without: int) -> list[Node]:
    """A candidate after a full and a short step in its own constants, as it would stand in place of a term."""
    sample = fit.likelihood.sample
    if not (rows := derivatives(sample, tree)):
        return []
    tangent = Tangent(fit, [sample(tree), *rows], without)
    gram, gradient = tangent.gram, tangent.gradient
    if not (tangent.finite and gram[0, 0] > 0 and gradient[0]):
        return []
    weight, slope = gradient[0] / gram[0, 0], gram[1:, 0] / gram[0, 0]
    gram, gradient = gram[1:, 1:] - np.outer(slope, gram[0, 1:]), (gradient[1:] - slope * gradient[0]) / weight
    step = least_squares.step(gram, gradient, 1e-3, tangent.floor[1:])
    return [moved(tree, iter((share * step).tolist())) for share in (1, 0.35)]


def polished(fit: Fit, damping: float, worthwhile: float) -> Iterator[list[Node]]:
    """The terms after one step in all their constants, then after ever more damped ones."""
    sample = fit.likelihood.sample
    rows = [derivatives(sample, term) for term in fit.terms]
    if not any(rows):
        return
    weights = np.repeat(fit.weights, [len(own) for own in rows])
    tangent = Tangent(fit, [row for own in rows for row in own])
    for factor in (1, 10, 100) if tangent.finite and weights.all() else ():
        step = least_squares.step(tangent.gram, tangent.gradient, damping * factor, tangent.floor)
        if step @ tangent.gradient < 2 * worthwhile * fit.dispersion:
            return
        steps = iter((step / weights).tolist())
        yield [moved(term, steps) if own else term for term, own in zip(fit.terms, rows)]


class SumModel:
    """`intercept + Σ weight * term` as a `least_squares.Model`: the intercept, the weights, then the constants."""

    def __init__(self, sample: Sample, terms: Sequence[Node]) -> None:
        self.sample, self.terms = sample, terms

    def parameters(self, weights: np.ndarray) -> np.ndarray:
        """`weights` begins with the intercept."""
        return np.append(weights, [value for term in self.terms for value in tunable(term)])

    def terms_at(self, theta: np.ndarray) -> list[Node]:
        values = iter(theta[1 + len(self.terms) :].tolist())
        return [replaced(term, values) for term in self.terms]

    def residual(self, theta: np.ndarray) -> np.ndarray:
        self._weights, self._terms = theta[: 1 + len(self.terms)], self.terms_at(theta)
        self._basis = self.sample.stacked([1, *map(self.sample, self._terms)])
        return self.sample.target - self._weights @ self._basis

    def jacobian(self) -> np.ndarray:
        pairs = zip(self._weights[1:], self._terms)
        rows = self.sample.stacked([weight * row for weight, term in pairs for row in derivatives(self.sample, term)])
        return np.vstack([self._basis, np.nan_to_num(rows, posinf=0, neginf=0)])

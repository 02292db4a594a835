"""Mutation in bulk: many small edits of one term, each tried at all its nodes at once, its constants moved to suit.

An edit changes the sum by about the change in its node times the sum's derivative there. That needs no new tree, so it
costs a tenth of what judging a child does, and only the most promising become children.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from genmodel.evolve.fit.constants import Place, moved, places
from genmodel.evolve.fit.least_squares import damped
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.propose.variation import Variation, graft
from genmodel.formula import PRIMITIVES, Node
from genmodel.formula.tree import COLUMN, CONSTANT, call

_PLACES = 10
_EDITS = 20
_CHILDREN = 5
_DAMPING = 0.003  # keeps the constants' steps within reach of the straight-line estimate
_FEW = 256  # rows on which a new node is scaled to match the old


class _Edit(NamedTuple):
    """`shape(f, b, k, s, x)` spells the new node with `f(op, *args)`, on arrays and on trees alike.

    `b` is the old node, `k` a value that it takes, `s` about its spread, and `x` a column.
    """

    frequency: int
    nodes: int
    op: str
    shape: Callable[..., Any]
    keeps_units: bool = False


_TABLE = (
    _Edit(6, 2, "min", lambda f, b, k, s, x: f("min", b, k), True),
    _Edit(6, 2, "max", lambda f, b, k, s, x: f("max", b, k), True),
    _Edit(1, 2, "+", lambda f, b, k, s, x: f("+", b, x), True),
    _Edit(1, 2, "-", lambda f, b, k, s, x: f("-", b, x), True),
    _Edit(4, 2, "*", lambda f, b, k, s, x: f("*", b, x)),
    _Edit(4, 2, "/", lambda f, b, k, s, x: f("/", b, x)),
    _Edit(2, 3, "abs", lambda f, b, k, s, x: f("abs", f("-", b, k))),
    _Edit(1, 2, "^", lambda f, b, k, s, x: f("^", b, 2)),
    _Edit(1, 4, "^", lambda f, b, k, s, x: f("^", f("-", b, k), 2)),
    _Edit(1, 2, "/", lambda f, b, k, s, x: f("/", 1, f("+", b, s))),
    _Edit(1, 3, "log", lambda f, b, k, s, x: f("log", f("+", b, s))),
    _Edit(2, 5, "tanh", lambda f, b, k, s, x: f("tanh", f("/", f("-", b, k), s))),
    _Edit(1, 3, "tanh", lambda f, b, k, s, x: f("tanh", f("/", b, s))),
    *(
        _Edit(1, 1, op, lambda f, b, k, s, x, op=op: f(op, b))
        for op in ("sqrt", "sqrt", "log", "log1p", "tanh", "sin", "cos")
    ),
)


class _Trial(NamedTuple):
    """One edit at every place."""

    cross: np.ndarray  # the change that it makes in the sum, times each row of the `_Refit`
    norm: np.ndarray  # and times itself
    nodes: np.ndarray
    branch: Callable[[int, Node], Node]  # the new node, from the place's number and its old node


class _Refit:
    """One Levenberg-Marquardt step after an edit, in all the weights and the term's own constants."""

    def __init__(self, fit: Fit, term: int, slopes: Sequence[Any]) -> None:
        own = fit.likelihood.sample.stacked(slopes, centred=True)
        self.root = np.float32(1) if fit.curvature is None else np.sqrt(fit.curvature)
        rows = np.vstack([fit.basis, own, fit.working]) * self.root
        gram = (rows @ rows.T).astype(float)
        damping = np.append(np.full(len(fit.basis), 1e-5), np.full(len(own), _DAMPING))
        self.inverse = np.linalg.inv(damped(gram[:-1, :-1], damping, 1e-30))
        self.gradient, self.against = gram[:-1, -1], np.ascontiguousarray(rows.T)
        self.fit, self.term = fit, term

    def products(self, change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (change @ self.against).astype(float), np.vecdot(change, change).astype(float)

    def best_amount(self, cross: np.ndarray, norm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of a change that may be made in any amount; and whether the refit alone would make it."""
        share = cross[:, :-1] @ self.inverse
        new = norm - np.vecdot(share, cross[:, :-1])
        return (cross[:, -1] - share @ self.gradient) / (new + _DAMPING * norm), new < 3 * _DAMPING * norm

    def outcomes(self, cross: np.ndarray, norm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nats that each change gains, and the steps in the term's constants that go with it."""
        fit, left = self.fit, self.gradient - cross[..., :-1]
        steps = left @ self.inverse
        saved = 2 * cross[..., -1] - norm + np.vecdot(steps, left) - self.gradient @ self.inverse @ self.gradient
        weight = fit.weights[self.term - 1] * (1 + steps[..., self.term] / fit.beta[self.term]).clip(0.5, 2)
        return saved / (2 * fit.dispersion), steps[..., len(fit.basis) :] / weight[..., None]


class _Trials:
    def __init__(self, refit: _Refit, chosen: Sequence[Place], variation: Variation) -> None:
        self.refit, self.variation, self.sample = refit, variation, variation.sample
        self.values = self.sample.matrix([place.node for place in chosen])
        self.sensitivities = self.sample.stacked([place.sensitivity for place in chosen])
        self.sensitivities *= refit.root * np.float32(refit.fit.weights[refit.term - 1])
        stride = self.sample.count // _FEW + 1
        self.some = slice(variation.rng.randrange(stride), None, stride)
        self.few, weights = (
            self.values[:, self.some].astype(float),
            self.sensitivities[:, self.some].astype(float) ** 2 + 1e-60,
        )
        self.weights = weights / weights.sum(axis=1, keepdims=True)
        self.mean = np.vecdot(self.weights, self.few)
        self.shift, self.scale = refit.products(self.sensitivities), refit.products(self.sensitivities * self.values)
        # Where another constant can take up a node's shift or scale, matching the old node costs nothing.
        self.free_shift, self.free_scale = refit.best_amount(*self.shift)[1], refit.best_amount(*self.scale)[1]

    def amounts(self) -> Iterator[_Trial]:
        """The best shift, scale and power of each node."""
        yield self._in_best_amount(self.shift, np.where(self.free_shift, np.inf, 2), lambda j, b, t: call("+", b, t))
        yield self._in_best_amount(
            self.scale, np.where(self.free_scale, np.inf, 2), lambda j, b, t: call("*", 1 + t, b)
        )
        if "^" in self.variation.grammar.ops:
            logs = np.log(self.values / self.mean.astype(np.float32)[:, None] + np.float32(1e-20))
            yield self._in_best_amount(
                self.refit.products(self.sensitivities * self.values * logs),
                4 - 2 * self.free_scale,
                lambda j, b, t: call("*", np.abs(self.mean[j]) ** -t, call("^", b, 1 + t)),
                (-0.8, 1),
            )

    def _in_best_amount(
        self,
        products: tuple[np.ndarray, np.ndarray],
        nodes: np.ndarray,
        branch: Callable[[int, Node, float], Node],
        limits: tuple[float, float] = (-math.inf, math.inf),
    ) -> _Trial:
        (cross, norm), amount = products, self.refit.best_amount(*products)[0].clip(*limits)
        return _Trial(cross * amount[:, None], norm * amount**2, nodes, lambda j, b: branch(j, b, amount[j]))

    def shapes(self) -> Iterator[_Trial]:
        """Edits drawn from the table. Knots are drawn more often from the tails than the rows are."""
        variation, rng = self.variation, self.variation.rng
        columns = [node for node in (variation.piece() for _ in range(_EDITS)) if node.op == COLUMN]
        allowed = [edit for edit in _TABLE if edit.op in variation.grammar.ops]
        if not (columns and allowed):
            return
        ordered, last = np.sort(self.few, axis=1).astype(np.float32), self.few.shape[1] - 1
        spread = (ordered[:, last * 9 // 10] - ordered[:, last // 10])[:, None]
        for edit in rng.choices(allowed, [edit.frequency for edit in allowed], k=_EDITS):
            knot = ordered[:, [int(last * (0.5 + 0.495 * math.cos(math.pi * rng.random())))]]
            yield self._shaped(edit, knot, spread * np.float32(2 ** rng.uniform(-2.5, 1)), variation.pick(columns))

    def _shaped(self, edit: _Edit, knot: np.ndarray, width: np.ndarray, other: Node) -> _Trial:
        change = edit.shape(_apply, self.values, knot, width, self.sample(other))
        new = change[:, self.some].astype(float)
        old_level, new_level = self.mean * self.free_shift, np.vecdot(new, self.weights) * self.free_shift
        new -= new_level[:, None]
        rescaled = self.free_scale | (not edit.keeps_units)
        scale = np.vecdot(new * self.weights, self.few - old_level[:, None]) / np.vecdot(new * self.weights, new)
        scale = np.where(rescaled, scale, 1)
        shift = old_level - scale * new_level
        change *= scale.astype(np.float32)[:, None]
        change += shift.astype(np.float32)[:, None]
        change -= self.values
        change *= self.sensitivities

        def branch(j: int, node: Node) -> Node:
            return call("+", call("*", scale[j], edit.shape(call, node, knot[j, 0], width[j, 0], other)), shift[j])

        return _Trial(*self.refit.products(change), edit.nodes + 2 * (rescaled & ~self.free_scale), branch)


def _apply(op: str, *args: Any) -> Any:
    return np.divide(*args) if op == "/" else PRIMITIVES[op].function(*args)  # unguarded, so that a pole shows


def edited(fit: Fit, term: int, variation: Variation, node_price: float) -> list[Node]:
    """The edits of a term (from 1) that gain most per node. `node_price` is what any change costs besides, in nodes."""
    sample, tree = fit.likelihood.sample, fit.terms[term - 1]
    every = places(sample, tree)
    chosen = [place for place in every if place.node.op != CONSTANT]
    chosen = variation.rng.sample(chosen, min(len(chosen), _PLACES))
    sample.work += 400 + (_EDITS + 6) * (65 + len(chosen) * sample.count * (len(fit.basis) + 35) / 22_000)
    try:
        refit = _Refit(fit, term, [place.sensitivity for place in every if place.node.op == CONSTANT])
    except np.linalg.LinAlgError:
        return []
    drawn = _Trials(refit, chosen, variation)
    trials = [*drawn.amounts(), *drawn.shapes()]
    gain, steps = refit.outcomes(
        np.array([trial.cross for trial in trials]), np.array([trial.norm for trial in trials])
    )
    merit = np.nan_to_num(gain / (np.array([trial.nodes for trial in trials]) + node_price), posinf=0)
    picked: list[tuple[int, int]] = []
    for flat in np.argsort(-merit, axis=None, kind="stable")[: 5 * _CHILDREN].tolist():
        i, j = divmod(flat, len(chosen))
        again = any(abs(gain[i, j] - gain[other]) < 1e-3 * gain[i, j] for other in picked)  # by way of another node
        if merit[i, j] > 0 and not again and sum(j == place for _, place in picked) < 2:
            picked.append((i, j))
    children = []
    for i, j in picked[:_CHILDREN]:
        whole = node = moved(tree, iter(steps[i, j].tolist()))
        for way in chosen[j].path:
            node = node.args[way]
        children.append(graft(whole, chosen[j].path, trials[i].branch(j, node)))
    return children

"""Which of the fittest trees to take into the formula, and which terms to let go: decided on their Gram matrix."""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from genmodel.evolve.fit.weights import Fit, Products, eliminated, gains, standardize
from genmodel.formula import Node

_MARGIN = 0.1  # nats that a move must clear
_MOVES = 6  # trees that one plan takes in
_MOST_REJECTED = 8
_SPARE = 6  # nodes freed beyond the need that count in a move's favour


class Aim(NamedTuple):
    """The penalty may move within `penalties`, as far as it must to take the formula across a line at `nodes`."""

    penalty: float
    penalties: tuple[float, float]
    nodes: int
    most_nodes: int
    most_terms: int


class Step(NamedTuple):
    terms: tuple[Node, ...]
    penalty: float  # at which all the moves so far pay


class _Move(NamedTuple):
    after: list[int]
    new: int | None
    gain: float
    price: float
    nodes: float
    penalty: float


def changes(pair: np.ndarray, held: np.ndarray, new: np.ndarray) -> np.ndarray:
    """What each of the moves of `gains` adds to a total, of which the intercept and the terms have `held`."""
    change = np.empty((len(new), len(held) + 1))
    change[:, :-1] = new[:, None] - held
    change[:, 0], change[:, -1] = new, new - held[pair].sum(axis=1)
    return change


class Plan:
    """A greedy run of additions, swaps and drops: its `steps`, and the trees `rejected` on the true loss.

    `costs` and `signs` are for the intercept, the terms and the trees. A cost is a price, what a unit of penalty adds
    to that, and nodes. A term whose price is minus infinity is never dropped.
    """

    def __init__(self, fit: Fit, trees: Sequence[Node], costs: np.ndarray, signs: np.ndarray, aim: Aim) -> None:
        self.fit, self.costs, self.signs, self.aim = fit, costs.T, signs, aim
        self._multiply(trees)
        every = [None, *fit.terms, *trees]
        self.active, self.waiting = list(range(len(fit.basis))), list(range(len(fit.basis), len(every)))
        self.rising = self.costs[2, self.active].sum() <= aim.nodes
        self.steps: list[Step] = []
        self.rejected: list[Node] = []
        penalty, taken, losses = aim.penalty, 0, fit.likelihood.losses(fit.eta)
        # While the formula sheds nodes, the penalty that one move needs must not make a run of others look cheap.
        while len(self.rejected) < _MOST_REJECTED and (move := self._best(min(penalty, aim.penalty), taken < _MOVES)):
            tried = self._losses(move.after)
            if move.new is not None:
                self.waiting.remove(move.new)
                real, sure = fit.likelihood.gained(losses, tried, fit.dispersion)
                if not (real > move.gain - 1 - abs(move.gain) / 2 and (sure > move.price or move.nodes < 0)):
                    self.rejected.append(trees[move.new - len(fit.basis)])
                    continue
                taken += 1
            self.active, losses, penalty = move.after, tried, (min if self.rising else max)(penalty, move.penalty)
            self.steps.append(Step(tuple(every[item] for item in move.after[1:]), penalty))  # type: ignore[misc]

    def _multiply(self, trees: Sequence[Node]) -> None:
        fit, sample, size = self.fit, self.fit.likelihood.sample, len(self.fit.basis)
        sample.work += 100 + len(trees) * sample.count * (size + len(trees) + 50) / 25_000
        rows = sample.matrix(trees)
        standardize(rows)
        self.rows = np.vstack([fit.basis, rows])
        self.gram = gram = np.empty((len(self.rows),) * 2)
        gram[:size, :size] = fit.gram
        gram[size:] = (rows if fit.curvature is None else rows * fit.curvature) @ self.rows.T
        gram[:size, size:] = gram[size:, :size].T
        gram[size:, size:] += fit.ridge[-1] * np.eye(len(trees))
        self.pull = np.append(fit.slack, rows @ fit.residual) + gram[:, :size] @ fit.beta

    def _gains(self, may_take: bool) -> tuple[np.ndarray, np.ndarray]:
        """As `gains` gives them, in nats, with a last row for taking no tree in."""
        active, waiting = self.active, self.waiting
        inverse = np.linalg.inv(self.gram[active][:, active])
        beta, cross = inverse @ self.pull[active], self.gram[waiting][:, active]
        products = Products(cross, self.gram.diagonal()[waiting], self.pull[waiting] - cross @ beta)
        saved, weight, pair = gains(inverse, beta, products)
        saved[(weight * self.signs[waiting][:, None] < 0) | (not may_take)] = -np.inf
        if len(active) > self.aim.most_terms:
            saved[:, 0] = -np.inf
        dropped = np.where(beta * self.signs[active] < 0, np.inf, -(beta**2) / inverse.diagonal())
        saved = np.vstack([saved, [-np.inf, *dropped[1:], -np.inf]])
        return saved / (2 * self.fit.dispersion), np.vstack([pair, [0, 0]])

    def _best(self, penalty: float, may_take: bool) -> _Move | None:
        """The move that pays best at this penalty; if none pays, the first that would as the penalty moves."""
        self.fit.likelihood.sample.work += 260
        aim, active, waiting = self.aim, self.active, self.waiting
        gain, pair = self._gains(may_take)
        price, penalized, grown = (changes(pair, own[active], np.append(own[waiting], 0)) for own in self.costs)
        nodes = self.costs[2, active].sum()
        worth = np.where((grown > max(aim.most_nodes - nodes, 0)) | (price == np.inf), -np.inf, gain - price - _MARGIN)
        if not (merit := worth - penalty * penalized).max() > 0:
            if self.rising != (nodes <= aim.nodes):
                return None
            way = 1 if self.rising else -1
            credit = penalized if self.rising else np.minimum(-penalized, nodes - aim.nodes + _SPARE)
            merit = np.where((way * grown > 0) & (credit > 0.5), worth / credit, -np.inf)
            penalty = way * float(merit.max())
            if not (np.isfinite(penalty) and aim.penalties[0] <= penalty <= aim.penalties[1]):
                return None
        i, j = map(int, np.unravel_index(merit.argmax(), merit.shape))
        out = pair[i].tolist() if j == len(active) else [j] if j else []
        after = [item for place, item in enumerate(active) if place not in out] + waiting[i : i + 1]
        return _Move(after, waiting[i] if i < len(waiting) else None, gain[i, j], price[i, j], grown[i, j], penalty)

    def _losses(self, items: list[int]) -> np.ndarray:
        """Each row's true loss: the Gram matrix knows only a parabola."""
        self.fit.likelihood.sample.work += 50 + self.rows.shape[1] * (len(self.rows) + 60) / 10_000
        weights = np.zeros(len(self.rows), self.rows.dtype)
        weights[items] = np.linalg.solve(self.gram[items][:, items], self.pull[items])
        return self.fit.likelihood.losses(weights @ self.rows)


def pruned(fit: Fit, nodes: Sequence[int], kept: Container[Node] = ()) -> Iterator[tuple[tuple[Node, ...], float]]:
    """Ever fewer of the terms, dropping the one that earns least per node, each with an estimate of its loss."""
    inverse, beta, loss, terms, sizes = fit.inverse, fit.beta, fit.loss, list(fit.terms), list(nodes)
    while len(terms) > 1 and not all(staying := [term in kept for term in terms]):
        earned = (beta**2 / inverse.diagonal() / 2)[1:]
        j = int(np.where(staying, np.inf, earned / sizes).argmin())
        del terms[j], sizes[j]
        beta, inverse = eliminated(beta, inverse, j + 1)
        loss += float(earned[j])
        yield tuple(terms), loss

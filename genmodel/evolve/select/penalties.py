"""What a term must earn, in nats, so that structure is bought only when the data pays for it."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from genmodel.evolve.fit.weights import Fit, gains
from genmodel.evolve.options import Options
from genmodel.evolve.space.grammar import LARGEST_TREE, Grammar
from genmodel.evolve.space.reading_cost import addends, clutter, shared_weights
from genmodel.formula import Node

_TERM_NODES = 3  # a term's weight, its product and its sign
_LARGEST_TERM = 21  # unless `max_terms` or the formula to start from calls for more
_SHARED_WEIGHT = 4  # nodes, for unlike parts of a factor under one weight: twice what a weight of their own takes
_FEW_LEAVES = 12  # up to this many, picking a plain column is not charged for


class Pricing:
    def __init__(self, grammar: Grammar, empty: Fit, options: Options, given: Sequence[Node]) -> None:
        self.grammar, self._frame = grammar, 1 + empty.likelihood.exponential  # the intercept, and `exp`
        room = options.node_cap - self._frame - _TERM_NODES
        wanted = max(_LARGEST_TERM, room // (options.max_terms or options.node_cap), *map(grammar.size, given))
        self._largest = min(room, wanted, LARGEST_TREE)
        self._splits = options.max_terms is None  # where terms are few, one may have to hold a sum
        leaves = grammar.data.leaves
        choice = math.log(len(leaves) + 1)
        # Where many leaves carry some signal, another is likely to; where few do, the best of the rest is luck.
        sparse = math.exp(-_signal_share(empty, leaves) / 0.06)
        self.picking = 1.9 * sparse * max(0.0, choice - math.log(_FEW_LEAVES))
        self.term = 1 + self.picking
        self._read = max(0.6 * choice, self.term)  # each column after a term's first
        self._structure = 1.0
        self.weight = 1.0  # what leaving a row out will show a weight to cost
        if empty.likelihood.soft_targets:  # a teacher has no noise to chase, so prices only keep the formula plain
            self.term, self._structure, self.weight = 0.1 + 0.2 * self.picking, 0.03, 0.0

    def split(self, terms: Iterable[Node]) -> list[Node]:
        """The terms, with each sum of unlike parts as those parts."""
        parts = (addends(term) if self._is_mixed(term) else [term] for term in terms)
        return list(dict.fromkeys(part for some in parts for part in some))

    def _is_mixed(self, term: Node) -> bool:
        return (
            self._splits
            and term.op in ("+", "-")
            and term not in self.grammar.locked
            and not self.grammar.are_alike(addends(term))
        )

    def nodes(self, terms: Iterable[Node]) -> int:
        return self._frame + sum(map(self.grammar.term_size, terms))

    def __call__(self, term: Node, penalty: float) -> float:
        """A term's price, with a penalty on each of its nodes."""
        price, penalized, _ = self.parts(term)
        return price + penalty * penalized

    def parts(self, term: Node) -> tuple[float, float, int]:
        """A term's price, what a unit of penalty adds to it, and its nodes."""
        price, reads, size, _ = self.grammar.facts(term)
        if term in self.grammar.locked:
            return self.term, size + _TERM_NODES, size + _TERM_NODES
        if not reads or size > self._largest:
            return math.inf, 1, size
        if self._is_mixed(term):
            return math.inf, 1, size
        if term.args:
            price += (reads - 0.5) * self._read
        mess = clutter(term)
        for parts in shared_weights(term):
            mess += _SHARED_WEIGHT * (not self.grammar.are_alike(parts))
        # Prices grow with the node penalty, or on a large table `sin` would cost no more than `min`.
        penalized = 0.02 * price + mess + size + _TERM_NODES
        return self.term + (price + mess) * self._structure, penalized, size + _TERM_NODES

    def of(self, terms: Iterable[Node], penalty: float) -> float:
        return sum(self(term, penalty) for term in terms)


def _signal_share(empty: Fit, leaves: list[Node]) -> float:
    """A cautious estimate of the share of leaves that bear on the target at all."""
    if not leaves:
        return 0.0
    saved = gains(empty.inverse, empty.beta, empty.products(leaves)).saved[:, 0]
    chance = 0.0455  # of a score beyond two standard errors
    excess = np.mean(saved > 4 * empty.dispersion) - chance - 2 * math.sqrt(chance / len(leaves))
    return max(0.0, float(excess))

"""Holding the size cap and leaving local optima: the penalty on nodes, and what may not return to the formula yet."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from random import Random

from genmodel.evolve.select.stepwise import Aim
from genmodel.formula import Node
from genmodel.formula.tree import skeleton

_OVERSHOOT = 1.15  # how far the formula may pass its cap on the way
_PATIENCE = 15  # generations without progress before a formula with room to spare is shaken
_PATIENCE_AT_CAP = 120  # there, crossing the cap stirs it enough, and a shake loses more than it finds
_TABU = 8  # generations for which a term that was let go stays out; twice as many each time


class SizeControl:
    """Under the cap, the penalty falls until something is worth buying; over it, it rises until something must go.

    So the formula keeps crossing the cap, trading its weakest nodes for the population's best.
    """

    def __init__(self, penalty: float, max_nodes: int, max_terms: int) -> None:
        self.node_penalty, self.max_nodes, self.max_terms = penalty, max_nodes, max_terms
        self.binding = 0.0  # the penalty that last pushed the formula back under its cap, smoothed
        self.opening = True  # the formula has not yet reached its cap
        self.settling = False  # the last generations fill the cap exactly
        self.stalls = 0  # since the last new best
        self.age = 0
        self._barred: dict[Hashable, int] = {}
        self._exits: Counter[Hashable] = Counter()
        self._over, self._mark, self._idle = 0, math.inf, 0

    def aim(self, nodes: int, least: float, rng: Random) -> Aim:
        """For the next plan of a formula of so many nodes. It has one generation to find cheap cuts."""
        penalty, cap = self.node_penalty, self.max_nodes
        if nodes > cap:
            return Aim(penalty, (0, math.inf if self._over > 1 else 2 * penalty + 0.3), cap, cap, self.max_terms)
        most = cap if self.settling else int(cap * _OVERSHOOT) + 4
        lowest = penalty if self.opening else max(0.7 * penalty, least)
        return Aim(penalty, (lowest, penalty), rng.randint(cap, max(cap, most - 6)), most, self.max_terms)

    def follow(self, penalty: float) -> None:
        """Take up the penalty of a plan that was made. One dear cut does not set the price of all."""
        self.node_penalty = min(penalty, 1.5 * self.node_penalty + 0.2)

    def bar(self, before: Sequence[Node], after: Sequence[Node]) -> None:
        gone = {*map(skeleton, before)} - {*map(skeleton, after)}
        self._barred |= {shape: self.age + _TABU * 2 ** self._exits[shape] for shape in gone}
        self._exits.update(gone)

    def bars(self, tree: Node) -> bool:
        return bool(self._barred) and not self.settling and skeleton(tree) in self._barred

    def stalled(self, nodes: int, moved: bool, total: float, least: float) -> bool:
        """End a generation. `total` is the formula's loss and prices in nats; `least`, the lowest penalty."""
        self.age += 1
        self._barred = {shape: until for shape, until in self._barred.items() if until > self.age}
        excess = max(nodes - self.max_nodes, 0)
        if self._over and not excess:
            self.binding = (self.binding + self.node_penalty) / 2 if self.binding else self.node_penalty
        self._over = self._over + 1 if excess else 0
        if excess:
            self.node_penalty, self.opening = self.node_penalty * (1 if moved else 1.4), False
        else:
            self.node_penalty = max(
                self.node_penalty * (0.4 if self.opening or self.settling else 1 if moved else 0.75), least
            )
        total += excess * self.node_penalty
        if total < self._mark - 0.5 or self.settling or (self.opening and self.node_penalty > least + 0.1):
            self._mark, self._idle = total, 0
        elif self._idle < (_PATIENCE if self.opening else _PATIENCE_AT_CAP):
            self._idle += 1 if moved or self.node_penalty > least + 0.05 else 3  # no cheaper move is coming
        else:
            self.stalls += 1
            self.restart()
            return True
        return False

    def restart(self) -> None:
        self._mark, self._idle = math.inf, 0

"""Tests of an ordered category's levels.

The search works with cuts, tests of all the levels above or below a boundary: dropping one merges two neighbouring
groups, and the sign of its weight makes the effect monotone. A finished formula has disjoint groups instead.
"""

import itertools
import math
from collections.abc import Iterable, Sequence

from genmodel.evolve.space.data import Data
from genmodel.formula import Node
from genmodel.formula.cells import level_key
from genmodel.formula.tree import MEMBER, member


class Order:
    """A boundary has the number of the level just above it."""

    def __init__(self, name: str, levels: Sequence[str]) -> None:
        self.name, self.levels = name, tuple(levels)
        self._places = {level_key(level): place for place, level in enumerate(levels)}

    def owns(self, term: Node) -> bool:
        return term.op == MEMBER and term.value[0] == self.name

    def places(self, test: Node) -> set[int]:
        return {self._places[key] for key in map(level_key, test.value[1]) if key in self._places}

    def boundaries(self, tests: Iterable[Node]) -> list[int]:
        """Where any of the tests changes its answer from one level to the next."""
        named = list(map(self.places, tests))
        return [i for i in range(1, len(self.levels)) if any((i in own) != (i - 1 in own) for own in named)]

    def is_run(self, test: Node) -> bool:
        places = self.places(test)
        return bool(places) and max(places) - min(places) < len(places)

    def direction(self, test: Node) -> int | None:
        """1 for a test of all the levels above a boundary, -1 for one of all below, else None."""
        return (-1 if 0 in self.places(test) else 1) if len(self.boundaries([test])) == 1 else None

    def cut(self, boundary: int, base: int | None = None) -> Node:
        """The test of the side that lacks the level `base`; without one, of the side with fewer levels."""
        base = (len(self.levels) - 1) // 2 if base is None else base
        return member(self.name, self.levels[boundary:] if boundary > base else self.levels[:boundary])

    def cuts(self) -> list[Node]:
        return [self.cut(boundary) for boundary in range(1, len(self.levels))]

    def as_cuts(self, tests: Sequence[Node]) -> list[Node]:
        """Cuts that part the levels as these tests do."""
        unnamed = set(range(len(self.levels))).difference(*map(self.places, tests))
        return [self.cut(boundary, min(unnamed, default=0)) for boundary in self.boundaries(tests)]

    def as_groups(self, weighted: Sequence[tuple[float, Node]]) -> list[tuple[float, Node]]:
        """The same sum of tests, with each level named once, from the lowest up."""
        named = [(weight, self.places(test)) for weight, test in weighted]
        edges = [0, *self.boundaries(test for _, test in weighted), len(self.levels)]
        groups = [
            (math.fsum(weight for weight, places in named if low in places), member(self.name, self.levels[low:high]))
            for low, high in itertools.pairwise(edges)
        ]
        return [(float(f"{weight:.12g}"), test) for weight, test in groups if weight]


def orders_of(data: Data) -> dict[str, Order]:
    return {
        name: Order(name, [category.levels[code] for code in category.order])
        for name, category in data.categories.items()
        if category.order is not None
    }

"""The values of many children, each of which is judged once."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np

from genmodel.evolve.space.data import Data
from genmodel.evolve.space.sample import Sample
from genmodel.formula import PRIMITIVES, Node
from genmodel.formula.tree import COLUMN, CONSTANT

_CACHE_BYTES = 48_000_000
_MOST_TREES = 8_000
_MOST_SEEN = 200_000


class OffspringSample(Sample):
    """Caches a subtree only when it is wanted again.

    What is new in a child is seldom used twice. Left uncached, it is computed in memory that the processor has at hand,
    and does not push out the branches that the whole population shares.
    """

    def __init__(self, data: Data, count: int, balanced: bool) -> None:
        super().__init__(data, count, balanced=balanced)
        self._room = min(max(_CACHE_BYTES // (4 * self.count), 16), _MOST_TREES)
        # By digest, since hashing a node is a Python call. Least recently used first.
        self._kept: OrderedDict[int, tuple[Node, Any]] = OrderedDict()
        self._seen: set[int] = set()
        self._columns: dict[str, np.ndarray] = {}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_kept": OrderedDict(), "_seen": set(), "_columns": {}}

    def matrix(self, trees: Sequence[Node]) -> np.ndarray:
        if len(self._seen) > _MOST_SEEN:
            self._seen.clear()
        return super().matrix(trees)

    def values(self, tree: Node) -> Any:
        op, args, digest = tree.op, tree.args, tree.digest
        if not args:
            if op == CONSTANT:
                return self.dtype(tree.value)
            if op == COLUMN:
                if (value := self._columns.get(tree.value)) is None:
                    value = self._columns[tree.value] = super().__call__(tree)
                return value
        if (kept := self._kept.get(digest)) and (kept[0] is tree or kept[0] == tree):
            self._kept.move_to_end(digest)
            return kept[1]
        if len(args) == 2 and not (op == "-" and args[0].op == COLUMN == args[1].op):
            value = PRIMITIVES[op].function(self.values(args[0]), self.values(args[1]))
        elif len(args) == 1:
            value = PRIMITIVES[op].function(self.values(args[0]))
        else:
            value = self._compute(tree)
        if digest in self._seen:
            self._kept[digest] = tree, value
            if len(self._kept) > self._room:
                self._kept.popitem(last=False)
        else:
            self._seen.add(digest)
        return value

    __call__ = values  # the recursion goes by name, which is quicker

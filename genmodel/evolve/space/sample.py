"""Some rows of the training table, and the value of any tree on them. Subtrees are cached."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from genmodel.evolve.space.data import Data
from genmodel.formula import PRIMITIVES, Node, cells
from genmodel.formula.tree import CODE, COLUMN, CONSTANT, MEMBER

_CACHE_BYTES = 48_000_000
_MOST_TREES = 8_000
_MOST_SEEN = 200_000


class Sample:
    """Caches a subtree only when it is wanted again.

    What is new in a child is seldom used twice. Left uncached, it is computed in memory that the processor has at hand,
    and does not push out the branches that the whole population shares.
    """

    def __init__(self, data: Data, count: int, dtype: type = np.float32, balanced: bool = True) -> None:
        self.data, self.dtype = data, dtype
        self.rows, self.shift = data.rows(count, balanced)
        self.target = data.target[self.rows]
        self.count = len(self.target)
        self.weights = None if data.weights is None else data.weights[self.rows]
        self.work = 0.0  # see `Budget`
        self._room = min(max(_CACHE_BYTES // (self.count * np.dtype(dtype).itemsize), 16), _MOST_TREES)
        self._columns: dict[str, np.ndarray] = {}
        self._codes: dict[str, np.ndarray] = {}
        # By digest, since hashing a node is a Python call. Least recently used first.
        self._kept: OrderedDict[int, tuple[Node, Any]] = OrderedDict()
        self._seen: set[int] = set()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_columns": {}, "_codes": {}, "_kept": OrderedDict(), "_seen": set()}

    def values(self, tree: Node) -> Any:
        """The tree's values. Callers must not change them, and hold `np.errstate`."""
        op, args, digest = tree.op, tree.args, tree.digest
        if op == CONSTANT:
            return self.dtype(tree.value)
        if op == COLUMN:
            if (value := self._columns.get(tree.value)) is None:
                value = self.data.numbers[tree.value].take(self.rows).astype(self.dtype, copy=False)
                self._columns[tree.value] = value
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
        elif len(self._seen) < _MOST_SEEN:
            self._seen.add(digest)
        else:
            self._seen.clear()
        return value

    __call__ = values  # the recursion goes by name, which is quicker

    def matrix(self, trees: Sequence[Node]) -> np.ndarray:
        """A fresh array with a row for each tree."""
        return self._filled(len(trees), map(self, trees))

    def stacked(self, rows: Sequence[Any], centred: bool = False) -> np.ndarray:
        """A fresh array of rows, any of which may be one number. Rough centring is enough to spare float32's digits."""
        out = self._filled(len(rows), rows)
        if centred:
            out -= out[:, :: self.count // 64 + 1].mean(axis=1, keepdims=True)
        return out

    def _filled(self, count: int, rows: Iterable[Any]) -> np.ndarray:
        """Each row is copied as it is made, while the processor still has it at hand."""
        out: np.ndarray = np.empty((count, self.count), self.dtype)
        for i, row in enumerate(rows):
            out[i] = row
        return out

    def codes(self, name: str) -> np.ndarray:
        if name not in self._codes:
            self._codes[name] = self.data.categories[name].codes[self.rows].astype(np.intp)
        return self._codes[name]

    def _compute(self, tree: Node) -> Any:
        args = tree.args
        if not args:
            return self._flag(tree)
        if tree.op == "-" and args[0].op == COLUMN == args[1].op:
            a, b = (self.data.numbers[arg.value] for arg in args)
            if a.clause.origin or abs(float(a.clause.fill or 0)) > 1e6:  # float32 would lose a gap between timestamps
                return (a.take(self.rows) - b.take(self.rows)).astype(self.dtype)
        return PRIMITIVES[tree.op].function(*map(self, args))

    def _flag(self, leaf: Node) -> np.ndarray:
        name = leaf.value[0] if leaf.op in (MEMBER, CODE) else leaf.value
        if leaf.op == CODE:
            return (self.data.numbers[name].cells[self.rows].astype(float) == leaf.value[1]).astype(self.dtype)
        if name in self.data.numbers:
            return (~np.isfinite(self.data.numbers[name].cells[self.rows])).astype(self.dtype)
        category = self.data.categories[name]
        answers: np.ndarray = np.zeros(len(category.levels) + 1, self.dtype)
        if leaf.op == MEMBER:
            answers[[category.index[key] for key in map(cells.level_key, leaf.value[1]) if key in category.index]] = 1
        else:
            answers[-1] = 1
        return answers.take(self.codes(name))

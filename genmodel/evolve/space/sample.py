"""Some rows of the training table, and the value of any tree on them. Subtrees are cached."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from genmodel.evolve.space.data import Data
from genmodel.formula import PRIMITIVES, Node, cells
from genmodel.formula.tree import CODE, COLUMN, CONSTANT, MEMBER

_CACHE_BYTES = 12_000_000  # for each half of the cache


class Sample:
    def __init__(self, data: Data, count: int, dtype: type = np.float32, balanced: bool = True) -> None:
        self.data, self.dtype = data, dtype
        self.rows, self.shift = data.rows(count, balanced)
        self.target = data.target[self.rows]
        self.count = len(self.target)
        self.weights = None if data.weights is None else data.weights[self.rows]
        self.work = 0.0  # see `Budget`
        self._capacity = min(max(_CACHE_BYTES // (self.count * np.dtype(dtype).itemsize), 8), 3000)
        self._leaves: dict[Node, np.ndarray] = {}
        self._codes: dict[str, np.ndarray] = {}
        # When the young half is full it becomes the old, so what is in use stays at the cost of one lookup.
        self._young: dict[Node, Any] = {}
        self._old: dict[Node, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {name: {} for name in ("_leaves", "_codes", "_young", "_old")}

    def __call__(self, tree: Node) -> Any:
        """The tree's values. Callers must not change them, and hold `np.errstate`."""
        if tree.op == CONSTANT:
            return self.dtype(tree.value)
        if tree.op == COLUMN:
            if (value := self._leaves.get(tree)) is None:
                value = self._leaves[tree] = (
                    self.data.numbers[tree.value].take(self.rows).astype(self.dtype, copy=False)
                )
            return value
        if (value := self._young.get(tree)) is None:
            if (value := self._old.get(tree)) is None:
                value = self._compute(tree)
            if len(self._young) >= self._capacity:
                self._young, self._old = {}, self._young
            self._young[tree] = value
        return value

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

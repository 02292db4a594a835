"""A tree on some rows, as a function of its parameters: its values and its derivatives."""

import copy
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from genmodel.formula.clause import Clauses
from genmodel.formula.evaluation import Program
from genmodel.formula.primitives import COMPARISON, PRIMITIVES
from genmodel.formula.tree import CONSTANT, PARAMETER, Node, fold, steps

type Place = int | np.ndarray  # of a parameter in `theta`: one for all the rows, or one for each row
_NO_PARAMETERS: frozenset[int] = frozenset()


class Parametric:
    """The parts that hold no parameter are computed once. Callers hold `np.errstate`."""

    def __init__(self, tree: Node, clauses: Clauses, table: Any) -> None:
        """Parameter `i` is at `theta[i]`, until `with_places` says otherwise."""
        self.tree, self.count = tree, len(table)
        self._holds: dict[Node, frozenset[int]] = {}
        for node in steps(tree):
            own = frozenset([node.value]) if node.op == PARAMETER else _NO_PARAMETERS
            self._holds[node] = own.union(*(self._holds[arg] for arg in node.args))
        needed = {tree, *(arg for node, held in self._holds.items() if held for arg in node.args)}
        nodes = [node for node in self._holds if node in needed]
        slots = {node: i for i, node in enumerate(nodes)}
        read = [node for node in nodes if not self._holds[node] and node.op != CONSTANT]
        self.parts = dict(zip(read, Program(read, clauses)(table)))
        self._nodes, self._held = nodes, [self._holds[node] for node in nodes]
        self._leaves = {node.value: slots[node] for node in nodes if node.op == PARAMETER}
        self._steps = [
            (slots[node], PRIMITIVES[node.op], [slots[arg] for arg in node.args], clauses.get(node))
            for node in nodes
            if node.args and self._holds[node]
        ]
        self.fills = any(clause and clause.fill is not None for *_, clause in self._steps)
        self.places: Mapping[int, Place] = {number: number for number in self._leaves}
        self._reset()

    def _reset(self) -> None:
        self._values: list[Any] = [np.float64(n.value) if n.op == CONSTANT else self.parts.get(n) for n in self._nodes]
        self._uncapped: dict[int, Any] = {}

    def with_places(self, places: Mapping[int, Place]) -> Parametric:
        other = copy.copy(self)
        other.places = {**self.places, **places}
        other._reset()
        return other

    def take(self, rows: np.ndarray) -> Parametric:
        other = self.with_places({i: at[rows] for i, at in self.places.items() if isinstance(at, np.ndarray)})
        other.count, other.parts = len(rows), {node: values[rows] for node, values in self.parts.items()}
        other._reset()
        return other

    def __call__(self, theta: np.ndarray, changed: int | None = None) -> Any:
        """A `theta` of shape (parameters, k, 1) gives k rows of values. `changed` is all that moved since last time."""
        values = self._values
        for number, slot in self._leaves.items():
            values[slot] = theta[self.places[number]]
        for slot, primitive, args, clause in self._steps:
            if changed is not None and changed not in self._held[slot]:
                continue
            value = primitive.function(*[values[i] for i in args])
            if clause:
                self._uncapped[slot] = value
                value = value if clause.fill is None else np.where(np.isfinite(value), value, clause.fill)
                value = np.clip(value, *clause.held) if clause.held else value
            values[slot] = value
        return values[-1]

    def derivatives(self, wanted: Collection[int] | None = None) -> dict[int, Any]:
        """Of the last values, in each parameter or in the `wanted` ones, by the chain rule from the root down."""
        values = self._values
        outer: list[Any] = [None] * (len(values) - 1) + [1.0]
        followed = self._held if wanted is None else [not held.isdisjoint(wanted) for held in self._held]
        for slot, primitive, args, clause in reversed(self._steps):
            if (above := outer[slot]) is None:
                continue
            outer[slot] = None
            for i, slope in zip(args, primitive.derivatives(values[slot], [values[i] for i in args], 1e-7)):
                if followed[i]:
                    own = above if type(slope) is int and slope == 1 else above * slope
                    own = np.where(self._uncapped[slot] == values[slot], own, 0.0) if clause else own
                    outer[i] = own if outer[i] is None else outer[i] + own
        return {number: outer[slot] for number, slot in self._leaves.items() if outer[slot] is not None}

    def jacobian(self, size: int) -> np.ndarray:
        """Of the last values: a row for each of the `size` entries of `theta`."""
        rows = np.zeros((size, self.count))
        for number, row in self.derivatives().items():
            if isinstance(place := self.places[number], np.ndarray):
                rows[place, np.arange(self.count)] = row
            else:
                rows[place] = row
        return rows

    def inside(self, *ops: str) -> set[int]:
        """The parameters that stand somewhere under one of these operators."""
        return {number for node, held in self._holds.items() if node.op in ops for number in held}

    def thresholds(self) -> list[int]:
        """The parameters that stand only in comparisons or under `int`, and so have no derivative."""
        smooth = {len(self._nodes) - 1}
        for slot, primitive, args, _ in reversed(self._steps):
            if slot in smooth and primitive.precedence != COMPARISON and primitive.name != "int":
                smooth.update(args)
        return [number for number, slot in self._leaves.items() if slot not in smooth]

    def span(self, number: int) -> tuple[float, float]:
        """Where a threshold can matter, by the last values: within what it is compared with, or else about itself."""
        slot = self._leaves[number]
        primitive, args = next((primitive, args) for _, primitive, args, _ in self._steps if slot in args)
        beside, own = self._values[args[args[0] == slot and len(args) > 1]], self._values[slot]
        if primitive.precedence == COMPARISON:
            return min(np.min(beside), np.min(own)), max(np.max(beside), np.max(own))
        reach = max(np.abs(beside).max(), np.abs(own).max()) or 1.0
        return np.min(own) - reach, np.max(own) + reach

    def is_linear_in(self, numbers: Collection[int]) -> bool:
        """Whether the tree is a weighted sum with these parameters as its weights, whatever the others are."""

        def degree(node: Node, below: list[int]) -> int:
            if node.op in ("+", "-", "neg"):
                return max(below)
            if node.op == "*" or (node.op == "/" and not below[1]):
                return sum(below)
            return 2 if any(below) else int(node.op == PARAMETER and node.value in numbers)

        return fold(self.tree, degree) < 2

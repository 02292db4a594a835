"""One walk from a tree to its written form. A notation says how each part is spelled; the brackets are placed here."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import groupby
from typing import ClassVar

from genmodel.formula.primitives import ATOM, COMPARISON, NEGATION, POWER, PRIMITIVES, PRODUCT, SUM, Primitive
from genmodel.formula.sums import summands
from genmodel.formula.tree import CODE, COLUMN, CONSTANT, MISSING, Node, columns_of, fold

type Piece = tuple[str, int]  # text, and how tightly it binds
type Line = list[tuple[int, Node]]  # parts of a sum, each with its sign


def lines(tree: Node) -> list[Line]:
    """A sum's parts in order, with neighbours that read the same set of columns on one line."""
    return [list(line) for _, line in groupby(summands(tree), lambda part: set(columns_of(part[1])))]


class Notation(ABC):
    """A way to write formulas: text, LaTeX or HTML."""

    minus = "-"
    brackets = "(", ")"
    # Operators whose layout sets arguments apart, as a fraction bar does: how tightly each argument must bind to do
    # without brackets, and how tightly the result binds.
    laid_out: ClassVar[dict[str, tuple[tuple[int, ...], int]]] = {}

    @abstractmethod
    def constant(self, value: float) -> Piece: ...

    @abstractmethod
    def column(self, name: str) -> str: ...

    @abstractmethod
    def membership(self, column: str, levels: Sequence[str]) -> str: ...

    @abstractmethod
    def operation(self, primitive: Primitive, args: list[str]) -> str:
        """An operator or a function, given its arguments with the brackets that they need."""

    def missing(self, column: str) -> str:
        return f"missing({column})"

    def code(self, column: str, value: str) -> str:
        return f"{column} is {value}"

    def test(self, text: str) -> Piece:
        """A comparison, or a test of a category or for a code."""
        return text, COMPARISON

    def expression(self, tree: Node) -> str:
        """A tree on one line."""
        return " ".join(self.signed([summands(tree)])[0])

    def signed(self, grouped: list[Line]) -> list[list[str]]:
        """Each part of a sum, line by line. All but the very first start with their sign and a space."""
        alone = len(grouped) == len(grouped[0]) == 1

        def written(sign: int, part: Node, first: bool) -> str:
            text = self._bracketed(fold(part, self._piece), 0 if alone else SUM if first else PRODUCT)
            return text if first else f"{'+' if sign > 0 else self.minus} {text}"

        return [[written(*part, i == j == 0) for j, part in enumerate(line)] for i, line in enumerate(grouped)]

    def _bracketed(self, piece: Piece, needed: int) -> str:
        return piece[0] if piece[1] >= needed else piece[0].join(self.brackets)

    def _piece(self, node: Node, args: list[Piece]) -> Piece:
        if not args:
            return self._leaf(node)
        primitive = PRIMITIVES[node.op]
        needed, binding = self.laid_out.get(node.op) or (_needed(primitive), primitive.precedence)
        text = self.operation(primitive, [self._bracketed(*pair) for pair in zip(args, needed)])
        return self.test(text) if binding == COMPARISON else (text, binding)

    def _leaf(self, node: Node) -> Piece:
        if node.op == CONSTANT:
            return self.constant(node.value)
        if node.op in (COLUMN, MISSING):
            column = self.column(node.value)
            return column if node.op == COLUMN else self.missing(column), ATOM
        column, value = self.column(node.value[0]), node.value[1]
        tested = self.code(column, self.constant(value)[0]) if node.op == CODE else self.membership(column, value)
        return self.test(tested)


def _needed(primitive: Primitive) -> tuple[int, ...]:
    """How tightly each argument must bind to do without brackets."""
    binding = primitive.precedence
    if binding == ATOM:
        return (0,) * primitive.arity
    if binding == NEGATION:
        return (POWER,)
    if binding == POWER:
        return ATOM, NEGATION
    return binding + (binding == COMPARISON), binding + 1  # comparisons do not chain


def wrapped(parts: Sequence[str], sizes: Sequence[int], most: int) -> list[str]:
    """The parts of one line, joined into as few rows as keep each row's size within `most`."""
    rows: list[list[str]] = []
    used = 0
    for part, size in zip(parts, sizes):
        if not rows or used + size > most:
            rows.append([])
            used = 0
        rows[-1].append(part)
        used += size
    return [" ".join(row) for row in rows]

"""The formula: a tree and its clauses. Its text is the whole of it."""

import math
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
lazy import sympy

from genmodel.errors import GenmodelError, GenmodelWarning
from genmodel.formula import custom, parsing, printing, sums
from genmodel.formula.clause import Clause, Clauses
from genmodel.formula.evaluation import Program
from genmodel.formula.tree import CODE, COLUMN, MEMBER, MISSING, Node, column, columns_of, steps
lazy from genmodel.formula.latex import document as latex_document
lazy from genmodel.formula.simplify import simplify_formula
lazy from genmodel.formula.symbolic import to_sympy


class Formula:
    """An immutable expression over a table's columns, with its fills, caps and date conversions."""

    def __init__(self, tree: Node, clauses: Clauses | None = None) -> None:
        """Clauses whose subject the tree does not use are left out."""
        if tree.size > parsing.MAX_NODES:
            raise GenmodelError(f"the formula has {tree.size:,} nodes; the limit is {parsing.MAX_NODES:,}")
        nodes = steps(tree)
        categories = {node.column for node in nodes if node.op == MEMBER}
        if both := [node.column for node in nodes if node.op in (COLUMN, CODE) and node.column in categories]:
            raise GenmodelError(f"the formula uses column {both[0]!r} both as a number and as a category")
        subjects = [*map(column, columns_of(tree)), *(node for node in nodes if node.op != COLUMN)]
        kept = {subject: clauses[subject] for subject in subjects if subject in clauses} if clauses else {}
        for subject, clause in kept.items():
            _check(subject, clause, subject.op == COLUMN and subject.value in categories)
        for node in nodes:
            if node.op == CODE and kept.get(column(node.value[0]), Clause()).origin:
                raise GenmodelError(f"the formula tests column {node.column!r} for a code, but it holds dates")
        self._tree, self._clauses = tree, frozendict(kept)

    @classmethod
    def parse(cls, text: str, definitions: Mapping[str, custom.Definition] = frozendict()) -> Formula:
        """`definitions` are of functions that need not be registered. A clause on no part of it is left out."""
        return cls(*parsing.parse(text, custom.operators(definitions)))

    @property
    def tree(self) -> Node:
        return self._tree

    @property
    def clauses(self) -> Clauses:
        return self._clauses

    @property
    def size(self) -> int:
        """Nodes in the tree; clauses are not counted."""
        return self._tree.size

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return columns_of(self._tree)

    @cached_property
    def expression(self) -> str:
        """The text on one line, without its clauses."""
        return printing.show(self._tree)

    @cached_property
    def terms(self) -> tuple[Formula, ...]:
        """The terms of the sum, without their weights, each a formula of its own."""
        return tuple(self.part(term) for _, term in sums.split(self._tree).terms)

    def part(self, tree: Node) -> Formula:
        """A subtree, or any other tree, under this formula's clauses."""
        read = {node.column for node in steps(tree) if node.op not in (MISSING, CODE)}  # these see the raw cell
        clauses = self._clauses.items()
        return Formula(tree, {subject: c for subject, c in clauses if subject.op != COLUMN or subject.value in read})

    def __call__(self, table: Any) -> np.ndarray:
        """The score of each row of a DataFrame, or of a mapping from names to columns. Blanks are warned of."""
        scores = self.evaluate(table)
        if blank := int(np.isnan(scores).sum()):
            message = f"{blank:,} of {len(scores):,} scores are blank, from a blank cell, a domain error or an overflow"
            warnings.warn(message, GenmodelWarning, stacklevel=2)
        return scores

    def evaluate(self, table: Any) -> np.ndarray:
        """The scores, with no warning."""
        return self._program(table)[0]

    def values(self, table: Any, trees: Sequence[Node]) -> np.ndarray:
        """Several trees under this formula's clauses, in one pass: a row of values for each."""
        return Program(trees, self._clauses)(table)

    def simplify(self) -> Formula:
        """An equal formula, to rounding error, that is no larger."""
        return Formula(*simplify_formula(self._tree, self._clauses))

    def to_sympy(self, bare: bool = False) -> sympy.Expr:
        """A SymPy expression; if `bare`, without fills, caps and guards."""
        return to_sympy(self._tree, self._clauses, bare)

    @cached_property
    def _program(self) -> Program:
        return Program([self._tree], self._clauses)

    @cached_property
    def _text(self) -> str:
        return printing.document(self._tree, self._clauses)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Formula.parse({self._text!r})"

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {latex_document(self._tree, self._clauses)}$"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self._tree == other._tree and self._clauses == other._clauses

    def __hash__(self) -> int:
        return hash(self._tree)

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula.parse, (self._text, custom.definitions(self._tree))


def _check(subject: Node, clause: Clause, category: bool) -> None:
    problem = None
    if category and (clause.origin or clause.held or clause.codes or not isinstance(clause.fill, str)):
        problem = "a category takes only a fill, a level in double quotes"
    elif not category and isinstance(clause.fill, str):
        problem = "only a column that is tested for levels can be filled with one"
    elif clause.origin and subject.op != COLUMN:
        problem = "only a column can hold dates"
    elif clause.codes and (subject.op != COLUMN or clause.origin or clause.fill is None):
        problem = "only a column of numbers that has a fill can have codes"
    elif clause.held and not any(map(math.isfinite, clause.held)):
        problem = "a range needs a finite bound"
    elif clause.held and clause.held[0] > clause.held[1]:
        problem = "the lower bound is above the upper"
    if problem:
        raise GenmodelError(f"in the clause on {printing.show(subject)}: {problem}")

"""Which numbers of a finished formula were fitted, and what each is called."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from genmodel.formula import PRIMITIVES, Formula, Node, printing, sums
from genmodel.formula.clause import Clause
from genmodel.formula.lines import lines_of
from genmodel.formula.primitives import COMPARISON
from genmodel.formula.tree import CONSTANT, call, column, columns_of, constant, fold, parameter, substituted


class Constant(NamedTuple):
    value: float
    term: Node | None = None  # that it belongs to, with its parameters. None for the intercept
    weight: int | None = None  # the number of that term's weight, which for a weight is its own
    line: str = ""


def names_of(constants: Sequence[Constant]) -> list[str]:
    """A weight is called by its term, and a number inside a term as in `30 in max(age - 30, 0)`."""
    numbers = {parameter(i): constant(each.value) for i, each in enumerate(constants)}
    names, seen = [], Counter[str]()
    for i, (value, term, weight, _) in enumerate(constants):
        name = "intercept" if term is None else printing.show(substituted(term, numbers))
        name = name if term is None or weight == i else f"{printing.number(value)} in {name}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def line_name(columns: tuple[str, ...]) -> str:
    return ", ".join(columns)


class Freed:
    """A formula as `intercept + Σ weight * term`, with a parameter for each fitted number.

    The intercept and the weights come first.
    """

    def __init__(self, formula: Formula, offset: str | None = None) -> None:
        self.formula, self.clauses = formula, dict[Node, Clause](formula.clauses)
        self.constants: list[Constant] = []
        total = sums.split(formula.tree)
        lines = {term: line_name(line.columns) for line in lines_of(formula.tree) for _, term in line.terms}
        terms = [(weight, term) for weight, term in total.terms if offset is None or term != column(offset)]
        has_intercept = total.intercept or len(terms) != 1  # one law with no intercept says that there is none
        parts = [self._new(total.intercept)] if has_intercept else []
        weights = [self._new(weight) for weight, _ in terms]
        self.linear, self.exponential = len(self.constants), total.exponential
        for weight, (_, term) in zip(weights, terms):
            first = len(self.constants)
            freed = fold(term, self._freed)
            for i in (weight.value, *range(first, len(self.constants))):
                self.constants[i] = Constant(self.constants[i].value, freed, weight.value, lines[term])
            parts.append(call("*", weight, freed))
        if offset is not None and len(terms) < len(total.terms):
            parts.append(column(offset))
        self.tree = parts[0]
        for part in parts[1:]:
            self.tree = call("+", self.tree, part)
        if total.exponential:
            self._keep_clause(formula.tree.args[0], self.tree)
            self.tree = call("exp", self.tree)
        self._keep_clause(formula.tree, self.tree)

    def _new(self, value: float) -> Node:
        self.constants.append(Constant(value))
        return parameter(len(self.constants) - 1)

    def _keep_clause(self, old: Node, new: Node) -> None:
        if old.args and old in self.formula.clauses:
            self.clauses[new] = self.formula.clauses[old]

    def _freed(self, node: Node, args: list[Node]) -> Node:
        for i, arg in enumerate(node.args):
            if arg.op == CONSTANT and _is_fitted(node, i):
                args[i] = self._new(arg.value)
        self._keep_clause(node, new := Node(node.op, tuple(args), node.value))
        return new


def _is_fitted(node: Node, i: int) -> bool:
    """Not a number that belongs to the shape, as those in `max(x, 0)`, `1 - x`, `x^2` and `x = 3` do."""
    value = node.args[i].value
    if node.op in ("=", "!=") or not columns_of(node):
        return False
    if node.op == "^" and i == 1:
        return not (2 * value).is_integer()
    if PRIMITIVES[node.op].precedence == COMPARISON or node.op in ("min", "max"):
        return value != 0
    bend = node.op in ("+", "-") and i == 1 and not node.args[0].args
    return value != 0 and (abs(value) != 1 or bend) and abs(value) not in (math.pi, 2 * math.pi)

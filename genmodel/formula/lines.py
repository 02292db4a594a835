"""A formula as its reader takes it, a line for each set of columns; and whether those lines make a card."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from genmodel.formula import sums
from genmodel.formula.cells import level_key
from genmodel.formula.primitives import PRIMITIVES
from genmodel.formula.tree import CODE, COLUMN, CONSTANT, MEMBER, MISSING, Node, column, columns_of, walk

MOST_LINES = 30
MOST_COMPOUNDS = 6  # interactions and derived variables
MOST_BENDS = 3  # or steps, in a line
MOST_STEPS = 7  # in a line of nothing else
MOST_GROUPS = 8  # of a category's levels, with the one that is not named

type Kind = Literal["number", "category", "interaction", "derived", "free"]
type Form = Literal["straight", "bend", "step", "smooth", "wave", "flag", "free"]


class Line(NamedTuple):
    kind: Kind
    columns: tuple[str, ...]
    terms: tuple[tuple[float, Node], ...]  # each with its weight
    variable: Node | None = None  # that a number's or a derived variable's line is a function of


def lines_of(tree: Node) -> list[Line]:
    """In order of first appearance."""
    grouped: dict[frozenset[str], list[tuple[float, Node]]] = {}
    for weight, term in sums.split(tree).terms:
        grouped.setdefault(frozenset(columns_of(term)), []).append((weight, term))
    return [_line(tuple(terms)) for terms in grouped.values()]


def style_of(tree: Node) -> str:
    """The simplest style that allows this tree."""
    kinds = [line.kind for line in lines_of(tree)]
    compounds = kinds.count("interaction") + kinds.count("derived")
    if "free" in kinds or len(kinds) > MOST_LINES or compounds > MOST_COMPOUNDS:
        return "free"
    return "plain" if compounds else "additive"


def _line(weighted: tuple[tuple[float, Node], ...]) -> Line:
    terms = [term for _, term in weighted]
    names = columns_of(terms[0])
    if len(names) == 1 and any(term.op == MEMBER for term in terms):
        return Line("category" if _are_groups(terms) else "free", names, weighted)
    variable = column(names[0]) if len(names) == 1 else next(filter(_is_derived, walk(terms[0])), None)
    if variable and len(columns_of(variable)) == len(names) and _is_curve([form_of(t, variable) for t in terms]):
        return Line("derived" if variable.args else "number", names, weighted, variable)
    return Line("interaction" if len(names) == 2 and _is_interaction(terms) else "free", names, weighted)


def _are_groups(tests: Sequence[Node]) -> bool:
    groups = [test.value[1] for test in tests if test.op == MEMBER]
    levels = [level_key(level) for group in groups for level in group]
    plain = all(test.op in (MEMBER, MISSING) for test in tests)
    return plain and len(groups) < MOST_GROUPS and len(set(levels)) == len(levels)


def _is_derived(tree: Node) -> bool:
    ops = [node.op for node in walk(tree)]
    once = 2 <= ops.count(COLUMN) == len(columns_of(tree)) <= 3
    return once and (set(ops) <= {COLUMN, "*", "/"} or set(ops) <= {COLUMN, "+", "-"})


def _is_curve(forms: Sequence[Form]) -> bool:
    forms = [form for form in forms if form != "flag"]
    if forms.count("straight") > 1:
        return False
    if set(forms) == {"step"}:
        return len(forms) <= MOST_STEPS
    curved = [form for form in forms if form != "straight"]
    return forms == ["smooth"] or curved == ["wave"] or (set(curved) <= {"bend", "step"} and len(curved) <= MOST_BENDS)


def _is_interaction(terms: Sequence[Node]) -> bool:
    if not all(term.op == "*" and all(map(_is_factor, term.args)) for term in terms):
        return False
    tests, slopes = zip(*(term.args for term in terms))
    return len(terms) == 1 or (len(set(slopes)) == 1 and _are_groups(tests))


def _is_factor(tree: Node) -> bool:
    names = columns_of(tree)
    return len(names) == 1 and (tree.op == MEMBER or form_of(tree, column(names[0])) not in ("wave", "free"))


def form_of(term: Node, variable: Node) -> Form:
    """What kind of function of one variable a term is."""

    def straight(tree: Node) -> bool:
        if tree == variable:
            return True
        varying = [arg for arg in tree.args if arg.op != CONSTANT]
        affine = tree.op in ("+", "-", "*", "neg") or (tree.op == "/" and tree.args[1].op == CONSTANT)
        return affine and len(varying) == 1 and straight(varying[0])

    def power(tree: Node) -> bool:
        return tree.op == "^" and straight(tree.args[0]) and tree.args[1].op == CONSTANT

    if term.op in (MISSING, CODE):
        return "flag"
    if straight(term):
        return "straight"
    if term.args and all(straight(arg) or arg.op == CONSTANT for arg in term.args):
        if term.op == "/" or power(term) or term.op in ("log", "log1p", "sqrt", "exp", "tanh"):
            return "smooth"
        if term.op in ("sin", "cos"):
            return "wave"
        if term.args[-1].op == CONSTANT and term.op in ("min", "max", ">", ">=", "<", "<=", "="):
            return "bend" if term.op in ("min", "max") else "flag" if term.op == "=" else "step"
    peak = term.op == "exp" and term.args[0].op == "neg" and power(term.args[0].args[0])
    return "smooth" if peak else "free"


def values_at(tree: Node, variable: Node, points: np.ndarray) -> Any:
    """A function of one variable, at some of its values."""
    if tree == variable:
        return points
    if tree.op == CONSTANT:
        return tree.value
    return PRIMITIVES[tree.op].function(*(values_at(arg, variable, points) for arg in tree.args))

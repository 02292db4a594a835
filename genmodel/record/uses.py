"""How a formula uses its columns."""

from math import inf
from typing import Literal

from genmodel.formula import Clause, Formula, sums
from genmodel.formula.tree import CODE, COLUMN, MEMBER, column, columns_of, steps


def quantities(formula: Formula) -> dict[str, Literal["number", "date"]]:
    """The columns whose values a formula computes with, and the kind that each must be."""
    clauses = formula.clauses
    return {
        node.value if node.op == COLUMN else node.value[0]: "date"
        if node in clauses and clauses[node].origin
        else "number"
        for node in steps(formula.tree)
        if node.op in (COLUMN, CODE)
    }


def codes_of(*formulas: Formula) -> dict[str, tuple[float, ...]]:
    """By column, the values that the formulas test for as codes, or fill."""
    found: dict[str, set[float]] = {}
    for formula in formulas:
        tests = [node.value for node in steps(formula.tree) if node.op == CODE]
        filled = [(subject.value, code) for subject, clause in formula.clauses.items() for code in clause.codes]
        for name, code in tests + filled:
            found.setdefault(name, set()).add(code)
    return {name: tuple(sorted(codes)) for name, codes in found.items()}


def levels_of(*formulas: Formula) -> dict[str, list[str]]:
    """By column, the levels that the formulas test for, or fill blanks with."""
    found: dict[str, list[str]] = {}
    for formula in formulas:
        for node in steps(formula.tree):
            if node.op == MEMBER:
                found.setdefault(node.value[0], []).extend(node.value[1])
        for subject, clause in formula.clauses.items():
            if isinstance(clause.fill, str):
                found[subject.value].append(clause.fill)
    return found


def trends(formula: Formula, time: str | None) -> list[str]:
    """The columns of times that the formula follows into the future: in terms of their own, and with no upper cap."""
    shared = {
        name for _, term in sums.split(formula.tree).terms if len(names := columns_of(term)) > 1 for name in names
    }
    clauses = {name: formula.clauses.get(column(name), Clause()) for name in quantities(formula) if name not in shared}
    return [
        name for name, each in clauses.items() if (each.origin or name == time) and (each.held or (0, inf))[1] == inf
    ]

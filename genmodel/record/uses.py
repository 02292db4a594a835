"""How a formula uses its columns."""

from collections.abc import Mapping
from datetime import date
from math import inf
from typing import Any, Literal

from genmodel.formula import Clause, Formula, sums
from genmodel.formula.tree import CODE, COLUMN, MEMBER, column, columns_of, steps

_EPOCH = date(1970, 1, 1)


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


def trends(formula: Formula, time: str | None, summaries: Mapping[str, Any]) -> dict[str, float]:
    """The columns of times that the formula follows into the future, each with the last value that it follows.

    Such a column has terms of its own, and no cap near its last training value. Dates are days since 1970.
    """
    terms = [columns_of(term) for _, term in sums.split(formula.tree).terms]
    shared = {name for names in terms if len(names) > 1 for name in names}
    found = {}
    for name in quantities(formula):
        clause, summary = formula.clauses.get(column(name), Clause()), summaries[name]
        if (
            name in shared
            or not (clause.origin or name == time)
            or summary["typical"] is None
            or "range" not in summary
        ):
            continue
        cap = (clause.held[1] if clause.held else inf) + ((clause.origin - _EPOCH).days if clause.origin else 0)
        low, high = summary["range"]
        if cap > high + (high - low) / 2:
            found[name] = cap
    return found

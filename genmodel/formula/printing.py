"""Trees and clauses to text. Parsing the text gives the same tree back."""

import math
from collections.abc import Sequence

from genmodel.formula import rendering
from genmodel.formula.clause import Clause, Clauses
from genmodel.formula.primitives import ATOM, KEYWORDS, NEGATION, POWER, PRIMITIVES, Primitive
from genmodel.formula.rendering import Piece
from genmodel.formula.tree import Node

_ONE_LINE = 72  # characters: a longer sum is set out in lines
_WIDEST = 100  # characters: a longer line is continued, indented
_MARGIN = "\n        "


def number(value: float) -> str:
    """The shortest text that reads back as this very double."""
    return repr(float(value)).removesuffix(".0").replace("e+", "e").replace("e-0", "e-")


def name_text(name: str) -> str:
    if name.isascii() and name.isidentifier() and name not in KEYWORDS and name not in PRIMITIVES:
        return name
    return "`" + name.replace("`", "``") + "`"


def level_text(level: str) -> str:
    return '"' + level.replace('"', '""') + '"'


class _Text(rendering.Notation):
    def constant(self, value: float) -> Piece:
        return "pi" if value == math.pi else number(value), NEGATION if value < 0 else ATOM

    def column(self, name: str) -> str:
        return name_text(name)

    def membership(self, column: str, levels: Sequence[str]) -> str:
        listed = ", ".join(map(level_text, levels))
        return f"{column} = {listed}" if len(levels) == 1 else f"{column} in ({listed})"

    def code(self, column: str, value: str) -> str:
        return super().code(column, number(math.pi) if value == "pi" else value)  # a code is read as a plain number

    def operation(self, primitive: Primitive, args: list[str]) -> str:
        if primitive.precedence == ATOM:
            return f"{primitive.name}({', '.join(args)})"
        if primitive.precedence == NEGATION:
            return f"-{args[0]}"
        return ("^" if primitive.precedence == POWER else f" {primitive.name} ").join(args)


_TEXT = _Text()


def show(tree: Node) -> str:
    """An expression on one line."""
    return _TEXT.expression(tree)


def document(tree: Node, clauses: Clauses) -> str:
    """A whole formula: a long sum is set out in `rendering.lines`, and the clauses follow, one to a line."""
    text = show(tree)
    if len(text) > _ONE_LINE:
        exponential = tree.op == "exp"
        lines = _TEXT.signed(rendering.lines(tree.args[0] if exponential else tree))
        rows = (rendering.wrapped(line, [len(part) + 1 for part in line], _WIDEST) for line in lines)
        text = _MARGIN.join(map(f"{_MARGIN}  ".join, rows))
        text = f"exp({text})" if exponential else text
    if not clauses:
        return text if "\n" not in text else f"score = {text}"
    return f"score = {text}\nwhere   " + f";{_MARGIN}".join(map(": ".join, footer(tree, clauses)))


def footer(tree: Node, clauses: Clauses) -> list[tuple[str, str]]:
    """Each clause's subject, and what it says."""
    return [
        ("score" if subject == tree and tree.args else show(subject), clause_text(clause))
        for subject, clause in clauses.items()
    ]


def clause_text(clause: Clause) -> str:
    parts = []
    if clause.origin is not None:
        parts.append(f"days since {clause.origin.isoformat()}")
    if clause.fill is not None:
        filled = " or ".join(["blank", *map(number, clause.codes)])
        parts.append(f"{filled} is {level_text(clause.fill) if isinstance(clause.fill, str) else number(clause.fill)}")
    if clause.held is not None:
        parts.append(_range_text(*clause.held))
    return ", ".join(parts)


def _range_text(low: float, high: float) -> str:
    if high == math.inf:
        return f"at least {number(low)}"
    return f"at most {number(high)}" if low == -math.inf else f"held to {number(low)}..{number(high)}"

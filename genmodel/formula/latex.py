"""Trees and clauses as typeset maths, for TeX with amsmath and for MathJax alike."""

import math
import re
from collections.abc import Sequence
from typing import ClassVar

from genmodel.formula import intervals, printing, rendering, shapes, sums
from genmodel.formula.clause import Clauses
from genmodel.formula.primitives import ATOM, POWER, PRODUCT, SUM, Primitive
from genmodel.formula.rendering import Piece
from genmodel.formula.tree import Node

_ONE_LINE = 24  # nodes
# TeX and MathJax escape differently within \text, so these characters are set outside it, as symbols.
_SYMBOLS = {
    **{char: "\\" + char for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "<>|"},
    "\\": r"{\backslash}",
    "^": r"{\hat{\ }}",
    "~": r"{\sim}",
}


def text(words: str) -> str:
    pieces = re.split(f"([{re.escape(''.join(_SYMBOLS))}])", "".join(c if c.isprintable() else " " for c in words))
    return "".join(_SYMBOLS[piece] if i % 2 else rf"\text{{{piece}}}" for i, piece in enumerate(pieces) if piece)


def number(value: float) -> str:
    digits, _, power = printing.number(value).partition("e")
    return r"\pi" if value == math.pi else rf"{digits} \times 10^{{{power}}}" if power else digits


class _Latex(rendering.Notation):
    brackets = r"\left(", r"\right)"
    laid_out: ClassVar = {
        "/": ((0, 0), POWER),
        "^": ((ATOM, 0), POWER),
        "*": ((PRODUCT, PRODUCT), PRODUCT),
        "neg": ((PRODUCT,), SUM),
    }

    def constant(self, value: float) -> Piece:
        written = number(value)
        return written, SUM if value < 0 else PRODUCT if "times" in written else ATOM

    def column(self, name: str) -> str:
        return text(name)

    def missing(self, column: str) -> str:
        return r"\mathrm{missing}" + column.join(self.brackets)

    def membership(self, column: str, levels: Sequence[str]) -> str:
        listed = ", ".join(text(level) or r"\emptyset" for level in levels)
        return f"{column} = {listed}" if len(levels) == 1 else rf"{column} \in \{{{listed}\}}"

    def code(self, column: str, value: str) -> str:
        return f"{column}{text(' is ')}{{{value}}}"

    def test(self, text: str) -> Piece:
        return rf"\left[{text}\right]", ATOM

    def operation(self, primitive: Primitive, args: list[str]) -> str:
        if (template := primitive.spellings.get("latex")) is None:
            return text(primitive.name) + ", ".join(args).join(self.brackets)
        return re.sub(r"\{(\d+)\}", lambda slot: args[int(slot[1])], template)


_LATEX = _Latex()


def document(tree: Node, clauses: Clauses, name: str = "score") -> str:
    """A whole formula, to go in a maths environment."""
    return aligned([*equation(name, tree), *footer(tree, clauses)])


def aligned(rows: list[str]) -> str:
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def equation(name: str, tree: Node) -> list[str]:
    """The rows of `name = tree`. A long sum is set out in `rendering.lines`."""
    head = f"{text(name)} &= "
    if tree.size <= _ONE_LINE:
        return [head + _LATEX.expression(tree)]
    exponential = sums.split(tree).exponential
    lines = rendering.lines(tree.args[0] if exponential else tree)
    first, *rest = (
        row
        for line, parts in zip(lines, _LATEX.signed(lines))
        for row in rendering.wrapped(parts, [part.size + 1 for _, part in line], _ONE_LINE)
    )
    rows = [head + (r"\exp\big(" if exponential else "") + first, *(rf"&\quad {row}" for row in rest)]
    return [*rows[:-1], rows[-1] + (r"\big)" if exponential else "")]


def footer(tree: Node, clauses: Clauses, named: bool = True) -> list[str]:
    """A row for each clause, and for the rule on division if it can apply. If `named`, the tree is called "score"."""
    said = [
        (text("score") if named and subject == tree and tree.args else _LATEX.expression(subject))
        + text(f": {printing.clause_text(clause)}")
        for subject, clause in clauses.items()
    ]
    known = intervals.bounds(tree, clauses)
    if any(node.op == "/" and shapes.spans_zero(known[node.args[1]]) for node in known):
        said.append(text("a division by 0 gives 1"))
    return [rf"{'' if i else text('where')} &\quad {row}" for i, row in enumerate(said)]

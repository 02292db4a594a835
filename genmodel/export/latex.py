"""Typeset maths, for TeX with amsmath and for MathJax alike."""

import math
import re
from typing import TYPE_CHECKING

from genmodel.formula import Clause, Formula, Node, intervals, printing, shapes, spelling, sums
from genmodel.formula.clause import Clauses
from genmodel.formula.primitives import ATOM, COMPARISON, NEGATION, POWER, PRIMITIVES, PRODUCT, SUM
from genmodel.formula.printing import Piece
from genmodel.formula.tree import COLUMN, CONSTANT, MEMBER, MISSING, fold, steps

if TYPE_CHECKING:
    from genmodel.export.request import Request

_ONE_LINE = 24  # nodes
# TeX and MathJax escape differently within \text, so these characters are set outside it, as symbols.
_SYMBOLS = {
    **{char: "\\" + char for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "<>|"},
    "\\": r"{\backslash}",
    "^": r"{\hat{\ }}",
    "~": r"{\sim}",
}


def latex(formula: Formula, name: str = "score") -> str:
    """The formula and its clauses, to go in a maths environment."""
    shown, listed = printing.annotated(formula.tree, formula.clauses)
    return _aligned([*_equation(name, shown), *_clauses(formula, listed)])


def write(request: Request) -> str:
    formula = request.model.formula
    for node in steps(formula.tree):
        if node.args and not {"latex", "formula"} & set(PRIMITIVES[node.op].spellings):
            raise spelling.unspelled(node.op, "latex")
    outputs, listed = request.outputs, formula.clauses
    if not request.terms:
        shown, listed = printing.annotated(formula.tree, listed)
        outputs = dict.fromkeys(outputs, shown)
    lines = [line for name, tree in outputs.items() for line in _equation(name, tree)]
    if request.calibrated:
        calibration = request.model.calibration
        line = _text(request.score_name)
        if (calibration.intercept, calibration.slope) != (0, 1):
            sign = "-" if calibration.slope < 0 else "+"
            line = rf"{_number(calibration.intercept)} {sign} {_number(abs(calibration.slope))} \cdot {line}"
        if request.model.binary:
            line = rf"\frac{{1}}{{1 + \exp\left(-\left({line}\right)\right)}}"
        lines.append(f"{_text(request.calibrated)} &= {line}")
    return _aligned([*lines, *_clauses(formula, listed, request.terms)]) + "\n"


def _aligned(lines: list[str]) -> str:
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _equation(name: str, tree: Node) -> list[str]:
    head = f"{_text(name)} &= "
    if tree.size <= _ONE_LINE:
        return [head + _show(tree)]
    wrapped = sums.split(tree).exponential
    (_, first), *rest = sums.summands(tree.args[0] if wrapped else tree)
    lines = [head + (r"\exp\big(" if wrapped else "") + _show(first)]
    lines += [rf"&\quad {'+' if sign > 0 else '-'} {_bracket(fold(part, _piece), PRODUCT)}" for sign, part in rest]
    return [*lines[:-1], lines[-1] + (r"\big)" if wrapped else "")]


def _clauses(formula: Formula, listed: Clauses, terms: bool = False) -> list[str]:
    said = [_subject(subject, formula, terms) + _clause(clause) for subject, clause in listed.items()]
    known = intervals.bounds(formula.tree, formula.clauses)
    if any(node.op == "/" and shapes.spans_zero(known[node.args[1]]) for node in known):
        said.append(_text("a division by 0 gives 1"))
    return [rf"{'' if i else _text('where')} &\quad {line}" for i, line in enumerate(said)]


def _subject(subject: Node, formula: Formula, terms: bool) -> str:
    return _text("score") if subject == formula.tree and subject.args and not terms else _show(subject)


def _clause(clause: Clause) -> str:
    return _text(f": {printing.clause_text(clause)}")


def _show(tree: Node) -> str:
    return fold(tree, _piece)[0]


def _text(text: str) -> str:
    pieces = re.split(f"([{re.escape(''.join(_SYMBOLS))}])", "".join(c if c.isprintable() else " " for c in text))
    return "".join(_SYMBOLS[piece] if i % 2 else rf"\text{{{piece}}}" for i, piece in enumerate(pieces) if piece)


def _number(value: float) -> str:
    digits, _, power = printing.number(value).partition("e")
    return r"\pi" if value == math.pi else rf"{digits} \times 10^{{{power}}}" if power else digits


def _bracket(piece: Piece, needed: int) -> str:
    return piece[0] if piece[1] >= needed else rf"\left({piece[0]}\right)"


def _piece(node: Node, args: list[Piece]) -> Piece:
    if node.op == CONSTANT:
        text = _number(node.value)
        return text, SUM if node.value < 0 else PRODUCT if "times" in text else ATOM
    if node.op == COLUMN:
        return _text(node.value), ATOM
    if node.op == MISSING:
        return rf"\mathrm{{missing}}\left({_text(node.value)}\right)", ATOM
    if node.op == MEMBER:
        name, levels = node.value
        listed = ", ".join(_text(level) or r"\emptyset" for level in levels)
        test = f"= {listed}" if len(levels) == 1 else rf"\in \{{{listed}\}}"
        return rf"\left[{_text(name)} {test}\right]", ATOM
    if node.op == printing.NOTED:
        return rf"\left({args[0][0]}{_clause(node.value)}\right)", ATOM

    primitive = PRIMITIVES[node.op]
    if (template := primitive.spellings.get("latex")) is None:
        template = _text(node.op) + r"\left(" + ", ".join(f"{{{i}}}" for i in range(len(args))) + r"\right)"
    binding = POWER if node.op == "/" else primitive.precedence
    needed = {SUM: (SUM, PRODUCT), PRODUCT: (PRODUCT, PRODUCT), NEGATION: (PRODUCT,)}
    needs = (ATOM, 0) if node.op == "^" else needed.get(binding, (0,) * len(args))
    text = re.sub(r"\{(\d+)\}", lambda slot: _bracket(args[int(slot[1])], needs[int(slot[1])]), template)
    if binding == COMPARISON:
        return rf"\left[{text}\right]", ATOM
    return text, SUM if binding == NEGATION else binding

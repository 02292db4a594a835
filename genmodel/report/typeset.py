"""A formula typeset in HTML. Unlike MathML, it wraps, so a long term is never cut off on paper."""

import math
from collections.abc import Sequence
from typing import ClassVar

from markupsafe import Markup, escape

from genmodel.explain.outline import SIGNS
from genmodel.formula import Node, Primitive, printing, rendering, sums
from genmodel.formula.primitives import ATOM, NEGATION, POWER, PRODUCT
from genmodel.formula.rendering import Piece

_MOST_LEVELS = 8
_FORMS = {
    "/": '<span class="fraction"><span>{}</span><span>{}</span></span>',
    "^": "{}<sup>{}</sup>",
    "sqrt": '√<span class="radicand">{}</span>',
    "abs": "|{}|",
    "neg": "−{}",
}


class _Html(rendering.Notation):
    """Every name and level is escaped as it enters, so the pieces are safe markup."""

    minus = "−"
    laid_out: ClassVar = {"/": ((0, 0), POWER), "^": ((ATOM, 0), POWER), "sqrt": ((0,), POWER)}

    def constant(self, value: float) -> Piece:
        digits, _, exponent = printing.number(value).replace("-", "−").partition("e")
        if exponent:
            return f"{digits}×10<sup>{exponent}</sup>", PRODUCT
        return "π" if value == math.pi else digits, NEGATION if value < 0 else ATOM

    def column(self, name: str) -> str:
        return f"<var>{escape(name)}</var>"

    def membership(self, column: str, levels: Sequence[str]) -> str:
        listed = ", ".join(f"“{escape(level)}”" for level in levels[:_MOST_LEVELS])
        listed += f" and {len(levels) - _MOST_LEVELS:,} more" if len(levels) > _MOST_LEVELS else ""
        return f"{column} = {listed}" if len(levels) == 1 else f"{column} ∈ {{{listed}}}"

    def operation(self, primitive: Primitive, args: list[str]) -> str:
        name = primitive.name
        if name in _FORMS:
            return _FORMS[name].format(*args)
        if primitive.precedence == ATOM:
            return f"{escape(name)}({', '.join(args)})"
        return f" {escape(SIGNS.get(name, name))}&nbsp;".join(args)


def lines(tree: Node) -> list[tuple[str, Markup]]:
    """The leading sign and the markup of each of the `rendering.lines` of a sum, or of the sum inside `exp`."""
    grouped = rendering.lines(tree.args[0] if sums.split(tree).exponential else tree)
    written = []
    for place, (first, *rest) in enumerate(_Html().signed(grouped)):
        sign, first = (first[0], first[2:]) if place else ("", first)
        # A long line then wraps between its terms.
        written.append((sign, Markup(" ".join([first, *(f'<span class="term">{term}</span>' for term in rest)]))))
    return written

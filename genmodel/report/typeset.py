"""A formula typeset in HTML. Unlike MathML, it wraps, so a long term is never cut off on paper."""

from markupsafe import Markup

from genmodel.explain.outline import SIGNS
from genmodel.formula import PRIMITIVES, Node, printing, sums
from genmodel.formula.primitives import ATOM, COMPARISON, NEGATION, POWER, PRODUCT, SUM
from genmodel.formula.tree import COLUMN, CONSTANT, MEMBER, MISSING, fold

_MOST_LEVELS = 8
# Forms that set their arguments apart by layout, with how tightly the result binds.
_LAID_OUT = {
    "/": (Markup('<span class="fraction"><span>{}</span><span>{}</span></span>'), POWER),
    "sqrt": (Markup('√<span class="radicand">{}</span>'), POWER),
    "abs": (Markup("|{}|"), ATOM),
}

Piece = tuple[Markup, int]  # markup, and how tightly it binds


def lines(tree: Node) -> list[tuple[str, Markup]]:
    """A sign and the markup of each part of a sum, or of the sum inside `exp`."""
    (_, first), *rest = sums.summands(tree.args[0] if sums.split(tree).exponential else tree)
    head = _bracket(fold(first, _piece), SUM if rest else 0)
    return [("", head), *(("+" if sign > 0 else "−", _bracket(fold(part, _piece), PRODUCT)) for sign, part in rest)]


def _bracket(piece: Piece, needed: int) -> Markup:
    return piece[0] if piece[1] >= needed else Markup("({})").format(piece[0])


def _leaf(node: Node) -> Piece:
    if node.op == CONSTANT:
        digits, _, exponent = printing.show(node).replace("-", "−").replace("pi", "π").partition("e")
        if exponent:
            return Markup("{}×10<sup>{}</sup>").format(digits, exponent), PRODUCT
        return Markup("{}").format(digits), NEGATION if node.value < 0 else ATOM
    name = Markup("<var>{}</var>").format(node.column)
    if node.op in (COLUMN, MISSING):
        return name if node.op == COLUMN else Markup("missing({})").format(name), ATOM
    assert node.op == MEMBER
    levels = node.value[1]
    listed = ", ".join(f"“{level}”" for level in levels[:_MOST_LEVELS])
    listed += f" and {len(levels) - _MOST_LEVELS:,} more" if len(levels) > _MOST_LEVELS else ""
    return Markup("{} = {}" if len(levels) == 1 else "{} ∈ {{{}}}").format(name, listed), COMPARISON


def _piece(node: Node, args: list[Piece]) -> Piece:
    if not args:
        return _leaf(node)
    if node.op == printing.NOTED:
        return Markup('({}<span class="cap">: {}</span>)').format(args[0][0], printing.clause_text(node.value)), ATOM
    bare, precedence = [markup for markup, _ in args], PRIMITIVES[node.op].precedence
    if node.op in _LAID_OUT:
        form, precedence = _LAID_OUT[node.op]
        return form.format(*bare), precedence
    if precedence == ATOM:
        return Markup("{}({})").format(node.op, Markup(", ").join(bare)), ATOM
    if precedence == POWER:
        return Markup("{}<sup>{}</sup>").format(_bracket(args[0], ATOM), bare[1]), POWER
    if precedence == NEGATION:
        return "−" + _bracket(args[0], POWER), NEGATION
    left, right = _bracket(args[0], precedence + (precedence == COMPARISON)), _bracket(args[1], precedence + 1)
    return Markup("{} {}&nbsp;{}").format(left, SIGNS.get(node.op, node.op), right), precedence

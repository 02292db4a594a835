"""A formula's tree, arranged for drawing, and drawn in text."""

from collections.abc import Iterator
from dataclasses import dataclass

from genmodel.formula import PRIMITIVES, Formula, Node, printing, sums
from genmodel.formula.tree import CONSTANT

SIGNS = {"-": "−", "neg": "−", "*": "×", "/": "÷", ">=": "≥", "<=": "≤", "!=": "≠"}
_DEEPEST, _WIDEST = 10, 60  # past these, a subtree is one box of text, and the rest of a sum is counted


@dataclass(frozen=True)
class Box:
    label: str
    children: tuple[Box, ...] = ()
    constant: bool = False


def boxes(node: Node, depth: int = 0) -> Box:
    """A chain of sums, or a weighted product, becomes one box, and a constant operand goes in its operator's box."""
    if node.op == CONSTANT:
        return Box(printing.show(node).replace("-", "−"), constant=True)
    if not node.args or depth == _DEEPEST:
        return Box(printing.show(node))
    parts = sums.summands(node)
    if len(parts) > 2:
        more = [Box(f"{len(parts) - _WIDEST:,} more", constant=True)] if len(parts) > _WIDEST else []
        return Box("sum", (*(_signed(sign, part, depth + 1) for sign, part in parts[:_WIDEST]), *more))
    factors = _factors(node)
    if len(factors) > 2 and factors[0].op == CONSTANT:
        return Box(f"{boxes(factors[0]).label} ×", tuple(boxes(factor, depth + 1) for factor in factors[1:]))
    children = tuple(boxes(arg, depth + 1) for arg in node.args)
    sign = SIGNS.get(node.op, PRIMITIVES[node.op].name)
    if len(children) == 2 and children[0].constant != children[1].constant:
        first, second = (child.label if child.constant else "·" for child in children)
        label = f"{sign}({first}, {second})" if sign.isidentifier() else f"{first} {sign} {second}".strip("· ")
        return Box(label, tuple(child for child in children if not child.constant))
    return Box(sign, children)


def drawing(formula: Formula) -> str:
    """The tree as text. An operator's arguments run from top to bottom; fills and caps are not drawn."""
    return "\n".join(_lines(boxes(formula.tree)))


def _lines(box: Box) -> Iterator[str]:
    if len(box.children) == 1:
        first, *rest = _lines(box.children[0])
        yield f"{box.label} ── {first}"
        yield from (" " * (len(box.label) + 4) + line for line in rest)
        return
    yield box.label
    for place, child in enumerate(box.children, 1):
        first, *rest = _lines(child)
        elbow, indent = ("└─ ", "   ") if place == len(box.children) else ("├─ ", "│  ")
        yield elbow + first
        yield from (indent + line for line in rest)


def _factors(node: Node) -> list[Node]:
    factors = []
    while node.op == "*":
        node, last = node.args
        factors.append(last)
    return [node, *reversed(factors)]


def _signed(sign: int, part: Node, depth: int) -> Box:
    box = boxes(part, depth)
    if sign > 0:
        return box
    weighted = bool(box.children) and box.label.endswith(" ×")
    if (box.constant or weighted) and not box.label.startswith("−"):
        return Box(f"−{box.label}", box.children, box.constant)
    return Box("−1 ×", (box,))

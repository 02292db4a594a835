"""The normal form of a term: every scale and shift is pushed outwards, where it merges with another or falls away.

So no constant is spent twice, and trees that differ only in their order or their units are one tree. Every child of
the search passes through it, so it works on the trees themselves: a round trip through `formula.algebra`, which it is
tested against, is ten times slower and has no rules for thresholds.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

from genmodel.formula import Node
from genmodel.formula.simplify import build, scaled, shifted
from genmodel.formula.tree import CONSTANT, constant

Affine = tuple[float, Node, float]  # scale * core + shift; a constant has no scale
_ONE = constant(1)
_OPPOSITE = {"min": "max", "max": "min"}


def plain(term: Node) -> Node:
    """A term without the scale and shift that its weight and the intercept supply."""
    try:
        return _affine(term)[1] if term.args else term
    except ArithmeticError, ValueError:  # its constants overflow, or leave a function's domain
        return _ONE


@lru_cache(maxsize=20_000)
def _affine(tree: Node) -> Affine:
    op = tree.op
    if not tree.args:
        return (0, _ONE, tree.value) if op == CONSTANT else (1, tree, 0)
    args = [_affine(arg) for arg in tree.args]
    if op in ("+", "-"):
        scale, core, shift = _sum(args[0], args[1], 1 if op == "+" else -1)
    elif op in ("*", "/"):
        scale, core, shift = _product(args[0], args[1], op == "/")
    elif args[0][0] or args[-1][0]:
        scale, core, shift = _function(op, args)
    else:
        value = build(op, *map(_whole, args))
        return (0, _ONE, value.value) if value.op == CONSTANT else (1, value, 0)
    return scale, tree if core == tree else core, shift  # caches find the old object by identity


def _whole(affine: Affine) -> Node:
    scale, core, shift = affine
    if not scale:
        return constant(shift)
    if scale < 0 and shift:
        return Node("-", (constant(shift), _times(core, -scale)))
    return shifted(Node("neg", (core,)) if scale == -1 else _times(core, scale), shift)


def _unit(affine: Affine) -> Node:
    """The whole, divided by the size of its scale."""
    scale, core, shift = affine
    return _whole((math.copysign(1, scale), core, shift / abs(scale)))


def _times(core: Node, scale: float) -> Node:
    if _is_reciprocal(core):
        return Node("/", (_times(core.args[0], scale), core.args[1]))
    return constant(scale) if core.op == CONSTANT else scaled(core, scale)


def _is_reciprocal(core: Node) -> bool:
    """Such a core takes a scale at no cost in nodes."""
    return core.op == "/" and (core.args[0].op == CONSTANT or _is_reciprocal(core.args[0]))


def _sum(a: Affine, b: Affine, sign: int) -> Affine:
    shift = a[2] + sign * b[2]
    if not (a[0] and b[0]):
        return (a[0], a[1], shift) if a[0] else (sign * b[0], b[1], shift)
    weights: dict[Node, float] = {}
    _collect(a[1], a[0], weights)
    _collect(b[1], sign * b[0], weights)
    groups: dict[float, list[Node]] = {}  # the parts that share a weight, but for its sign
    for part in sorted(weights, key=_order):
        if size := abs(weights[part]):
            groups.setdefault(next((own for own in groups if abs(own - size) < 1e-12 * size), size), []).append(part)
    if not groups:
        return 0, _ONE, shift
    first = max(groups, key=lambda size: sum(not _is_reciprocal(part) for part in groups[size]))
    unit, total = weights[groups[first][0]], _bracket(groups.pop(first), weights)
    for parts in groups.values():
        ratio = weights[parts[0]] / unit
        total = Node("+" if ratio > 0 else "-", (total, _times(_bracket(parts, weights), abs(ratio))))
    return unit, total, shift


def _collect(core: Node, weight: float, weights: dict[Node, float]) -> None:
    if core.op in ("+", "-"):
        scale, part, _ = _affine(core.args[1])
        _collect(core.args[0], weight, weights)
        _collect(part, weight * (scale if core.op == "+" else -scale), weights)
    else:
        weights[core] = weights.get(core, 0) + weight


def _bracket(parts: Sequence[Node], weights: dict[Node, float]) -> Node:
    total, rising = parts[0], weights[parts[0]] > 0
    for part in parts[1:]:
        total = Node("+" if (weights[part] > 0) == rising else "-", (total, part))
    return total


def _product(a: Affine, b: Affine, divides: bool) -> Affine:
    if not b[0]:
        times = (1 / b[2]) if divides else b[2]
        return a[0] * times, a[1], a[2] * times
    if not (a[0] or divides):
        return b[0] * a[2], b[1], b[2] * a[2]
    over: list[Node] = []
    under: list[Node] = []
    if a[0]:
        _factors(shifted(a[1], a[2] / a[0]), over, under)
    _factors(shifted(b[1], b[2] / b[0]), *((under, over) if divides else (over, under)))
    scale = (a[0] or a[2]) * (1 / b[0] if divides else b[0])
    for factor in [factor for factor in under if factor in over]:
        if factor in over:
            over.remove(factor)
            under.remove(factor)
    if len(over) + len(under) < 2 and not under:
        own, core, shift = _affine(over[0] if over else _ONE)
        return scale * own, core, scale * shift
    core, *others = sorted(over, key=_order) or [_ONE]
    for factor in others:
        core = Node("*", (core, factor))
    for factor in sorted(under, key=_order):
        core = Node("/", (core, factor))
    return scale, core, 0


def _factors(core: Node, over: list[Node], under: list[Node]) -> None:
    if core.op in ("*", "/"):
        _factors(core.args[0], over, under)
        (over if core.op == "*" else under).append(core.args[1])
    elif core.op != CONSTANT:
        over.append(core)


def _function(op: str, args: list[Affine]) -> Affine:
    if op in _OPPOSITE and (not args[0][0] or (args[1][0] and _order(args[1][1]) < _order(args[0][1]))):
        args.reverse()
    (scale, core, shift), (other_scale, other, value) = args[0], args[-1]
    if op == "neg":
        return -scale, core, -shift
    if scale and (op in _OPPOSITE or (op == ">" and (scale > 0 or not other_scale))):
        bound = _whole((other_scale / scale, other, (value - shift) / scale))
        if op == ">":
            return (1, Node(op, (core, bound)), 0) if scale > 0 else (-1, Node(op, (core, bound)), 1)
        return scale, build(op if scale > 0 else _OPPOSITE[op], core, bound), shift
    if op == "abs" or (op == "^" and not other_scale and value == 2):
        inner = shifted(core, shift / scale)
        return (abs(scale), build(op, inner), 0) if op == "abs" else (scale * scale, Node(op, (inner, constant(2))), 0)
    if op == "^" and not other_scale:
        return abs(scale) ** value, Node(op, (_unit(args[0]), constant(value))), 0
    if op == "sqrt":
        return math.sqrt(abs(scale)), Node(op, (_unit(args[0]),)), 0
    if op == "log1p" and (shift or scale != 1):
        op, args = "log", [(scale, core, shift + 1)]
    if op == "log":
        inner = _unit(args[0])
        plus_one = inner.op == "+" and inner.args[1] == _ONE
        return 1, Node("log1p", inner.args[:1]) if plus_one else Node(op, (inner,)), math.log(abs(scale))
    if op == "exp" and abs(shift) < 20:
        return math.exp(shift), Node(op, (_whole((scale, core, 0)),)), 0
    return 1, Node(op, tuple(map(_whole, args))), 0


def _order(tree: Node) -> tuple[str, int]:
    """Puts the parts of a sum or a product in one order, whatever their constants."""
    leaf = tree
    while leaf.args:
        leaf = leaf.args[leaf.args[0].op == CONSTANT and len(leaf.args) > 1]
    return leaf.column or "", tree.size

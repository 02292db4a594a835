"""Trees in a canonical form: sums of products of powers, with like terms merged and constants folded.

Two trees with one canonical form are equal wherever both are defined. They may differ in their blanks, and where they
divide by zero: `simplify` has the rewrites that keep those too.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from genmodel.formula.primitives import PRIMITIVES
from genmodel.formula.tree import CONSTANT, Node, call

_PARSED = "parsed"  # a leaf whose value is a `Sum`
_ODD, _EVEN = ("sin", "tanh", "asin"), ("cos", "abs")


class Base(NamedTuple):
    """A function of a sum, or the column at `place`."""

    op: str
    terms: Sum = ()
    place: int = -1
    positive: bool = False  # is known of a column; any power of it is then defined


class Product(NamedTuple):
    powers: tuple[tuple[Base, float], ...]
    scale: float


Sum = tuple[Product, ...]


def parsed(tree: Node, leaves: list[Node]) -> Sum:
    """A tree as algebra. Each column, and each part that algebra has no rules for, is appended to `leaves`."""
    if tree.op == CONSTANT:
        return total([Product((), tree.value)])
    if tree.op == _PARSED:
        return tree.value
    if tree.op in ("+", "-", "neg"):
        *first, last = (parsed(arg, leaves) for arg in tree.args)
        return total([*chain(*first), *scaled(last, 1 if tree.op == "+" else -1)])
    if tree.op in ("*", "/") or (tree.op == "^" and tree.args[1].op == CONSTANT):
        powers = {"*": (1, 1), "/": (1, -1)}.get(tree.op) or (tree.args[1].value,)
        return total([product(1, [(Base("sum", parsed(arg, leaves)), p) for arg, p in zip(tree.args, powers)])])
    if tree.op == "sqrt":
        return parsed(call("^", tree.args[0], 0.5), leaves)
    if tree.op in ("exp", "log", *_ODD, *_EVEN):
        return total([product(1, [(Base(tree.op, parsed(tree.args[0], leaves)), 1)])])
    if tree not in leaves:
        leaves.append(tree)
    return (single(Base("column", (), leaves.index(tree))),)


def as_leaf(terms: Sum) -> Node:
    """Stands for a sum inside a tree that is to be `parsed`."""
    return Node(_PARSED, (), terms)


def single(base: Base) -> Product:
    return Product(((base, 1.0),), 1.0)


def scaled(terms: Sum, scale: float) -> Sum:
    return tuple(Product(powers, own * scale) for powers, own in terms)


def times(a: Product, b: Product, power: float = 1) -> Product:
    return product(a.scale * raised(b.scale, power), [*a.powers, *((base, own * power) for base, own in b.powers)])


def raised(value: float, power: float) -> float:
    return float(np.float64(value) ** power)  # overflow gives infinity, not an exception


def has_roots(term: Product) -> bool:
    """Whether a fractional power may be taken of each part."""
    return term.scale > 0 and all(base.positive or base.op == "exp" or power % 1 for base, power in term.powers)


def product(scale: float, powers: Iterable[tuple[Base, float]]) -> Product:
    """In a canonical form: like bases are merged, and what is constant goes into the scale."""
    merged: dict[Base, float] = {}
    exponent: list[Product] = []
    waiting = list(powers)
    while waiting:
        base, power = waiting.pop()
        op, terms = base.op, total(base.terms)
        if not power:
            continue
        if op == "exp":
            for term in scaled(terms, power):
                if [(inner.op, own) for inner, own in term.powers] == [("log", 1)]:
                    waiting.append((Base("sum", term.powers[0][0].terms), term.scale))
                else:
                    exponent.append(term)
        elif op != "column" and not any(term.powers for term in terms):
            value = np.float64(sum(term.scale for term in terms))
            scale *= raised(value if op == "sum" else PRIMITIVES[op].function(value), power)
        elif op == "sum" and len(terms) == 1 and (power % 1 == 0 or has_roots(terms[0])):
            scale *= raised(terms[0].scale, power)
            waiting += [(inner, own * power) for inner, own in terms[0].powers]
        else:
            if op in ("sin", "cos") and power % 1 == 0 and not terms[0].powers:
                # The phase is brought within an eighth of a turn; each quarter turn leads from sin to cos to -sin.
                turns = round(terms[0].scale / (math.pi / 2))
                rest = terms[0].scale - turns * math.pi / 2
                terms, turns = (Product((), rest),) * (abs(rest) > 1e-11) + terms[1:], turns + (op == "cos")
                op = "cos" if turns % 2 else "sin"
                base, scale = base._replace(op=op), scale * (-1 if turns % 4 > 1 and power % 2 else 1)
            if op in _ODD + _EVEN and all(term.scale < 0 for term in terms) and (op in _EVEN or power % 1 == 0):
                terms, scale = scaled(terms, -1), scale * (-1 if op in _ODD and power % 2 else 1)
            base = base._replace(terms=terms)
            merged[base] = merged.get(base, 0) + power
    scale *= float(np.exp(sum(term.scale for term in exponent if not term.powers)))
    if varying := total(term for term in exponent if term.powers):
        merged[Base("exp", varying)] = 1
    kept = [(base, float(fraction(power) or power)) for base, power in merged.items()]
    return Product(tuple(sorted(((b, p) for b, p in kept if abs(p) > 1e-13), key=_reading_order)), scale)


def _reading_order(entry: tuple[Base, float]) -> tuple[bool, bool, Base]:
    return entry[0].op != "column", entry[0].op != "sum", entry[0]


def total(terms: Iterable[Product]) -> Sum:
    """Like terms are merged, and a sum inside a sum is opened."""
    scales: dict[tuple[tuple[Base, float], ...], list[float]] = {}
    for term in terms:
        bracket = len(term.powers) == 1 and term.powers[0][0].op == "sum" and term.powers[0][1] == 1
        for powers, scale in scaled(term.powers[0][0].terms, term.scale) if bracket else (term,):
            scales.setdefault(powers, []).append(scale)
    kept = (Product(powers, sum(own)) for powers, own in scales.items() if abs(sum(own)) > 1e-11 * max(map(abs, own)))
    return tuple(sorted(kept))


def expanded(terms: Sum) -> Sum:
    """With the brackets multiplied out that are to the power 1 or 2."""
    out = []
    for term in terms:
        opened = [(base, power) for base, power in term.powers if base.op == "sum" and power in (1, 2)]
        parts = [Product(tuple(entry for entry in term.powers if entry not in opened), term.scale)]
        for base, power in opened:
            for _ in range(int(power)):
                parts = [times(a, b) for a in parts for b in expanded(base.terms)]
        out += parts
    return total(out)


@lru_cache(1000)
def fraction(exponent: float) -> Fraction | None:
    """The simple fraction that an exponent is, to rounding error."""
    simple = Fraction(exponent).limit_denominator(12) if math.isfinite(exponent) else None
    return simple if simple is not None and abs(simple - exponent) < 1e-11 else None

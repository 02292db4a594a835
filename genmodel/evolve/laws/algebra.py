"""A fitted form as plain algebra, and the rewrites that lead to its shortest equal."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, combinations, permutations
from typing import NamedTuple

import numpy as np

from genmodel.evolve.laws.form import FUNCTIONS, Columns, CompiledForm, Form
from genmodel.evolve.laws.numbers import fraction
from genmodel.formula.tree import CONSTANT, Node, call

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


def algebra(form: Form, columns: Columns) -> Sum:
    """A base that is negative on some rows gets the sign or the `abs` that its parity asks for."""
    compiled = CompiledForm(form, columns)
    compiled.now()

    def convert(site: int) -> Product:
        term = compiled.terms[site]
        bases = [(Base("column", (), i, not columns.signed[i]), x) for i, x in enumerate(columns.x)]
        for (op, _), (_, sites), (argument, value, _) in zip(term.factors, compiled.links[site], compiled.inner[site]):
            inner = tuple(map(convert, sites))
            if op == "log" and (argument < 0).any():
                inner = _scaled(inner, -1) if (argument < 0).all() else (_of(Base("abs", inner)),)
            bases.append((_function(op, inner), value))
        scale, powers = float(term.values[0]), []
        for (base, values), power, odd in zip(bases, term.values[1:].tolist(), term.odd[1:].tolist()):
            if power > 0 and np.isin(values, (0, 1)).all():  # every power of a flag is the flag
                powers.append((base, 1.0))
            elif not power or (values >= 0).all() or power % 2 == odd:
                powers.append((base, power))
            elif (values <= 0).all():
                scale *= -1 if odd else 1
                powers.append((Base("sum", (Product(((base, 1),), -1),)), power))
            else:
                powers += [(base, float(odd)), (Base("abs", (_of(base),)), power - odd)]
        return product(scale, powers)

    return total(map(convert, compiled.roots))


def parsed(tree: Node, leaves: list[Node]) -> Sum:
    """A tree as algebra. Each column, and each part that algebra has no rules for, is appended to `leaves`."""
    if tree.op == CONSTANT:
        return total([Product((), tree.value)])
    if tree.op in ("+", "-", "neg"):
        *first, last = (parsed(arg, leaves) for arg in tree.args)
        return total([*chain(*first), *_scaled(last, 1 if tree.op == "+" else -1)])
    if tree.op in ("*", "/") or (tree.op == "^" and tree.args[1].op == CONSTANT):
        powers = {"*": (1, 1), "/": (1, -1)}.get(tree.op) or (tree.args[1].value,)
        return total([product(1, [(Base("sum", parsed(arg, leaves)), p) for arg, p in zip(tree.args, powers)])])
    if tree.op == "sqrt":
        return parsed(call("^", tree.args[0], 0.5), leaves)
    if tree.op in FUNCTIONS or tree.op == "abs":
        return total([product(1, [(Base(tree.op, parsed(tree.args[0], leaves)), 1)])])
    if tree not in leaves:
        leaves.append(tree)
    return (_of(Base("column", (), leaves.index(tree))),)


def _function(op: str, inner: Sum) -> Base:
    """Those that are fitted as one function but written with `exp` are sums from here on."""
    rising, falling = (_of(Base("exp", _scaled(inner, sign))) for sign in (1, -1))
    partner = {"expm1": Product((), -1), "logistic": Product((), 1), "2cosh": falling}.get(op)
    return (
        Base("sum", (product(1, rising.powers), product(partner.scale, partner.powers))) if partner else Base(op, inner)
    )


def _of(base: Base) -> Product:
    return Product(((base, 1.0),), 1.0)


def _scaled(terms: Sum, scale: float) -> Sum:
    return tuple(Product(powers, own * scale) for powers, own in terms)


def times(a: Product, b: Product, power: float = 1) -> Product:
    return product(a.scale * _raised(b.scale, power), [*a.powers, *((base, own * power) for base, own in b.powers)])


def _raised(value: float, power: float) -> float:
    return float(np.float64(value) ** power)  # overflow gives infinity, not an exception


def _has_roots(term: Product) -> bool:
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
            for term in _scaled(terms, power):
                if [(inner.op, own) for inner, own in term.powers] == [("log", 1)]:
                    waiting.append((Base("sum", term.powers[0][0].terms), term.scale))
                else:
                    exponent.append(term)
        elif op != "column" and not any(term.powers for term in terms):
            scale *= _raised((abs if op == "abs" else FUNCTIONS[op].value)(sum(term.scale for term in terms)), power)
        elif op == "sum" and len(terms) == 1 and (power % 1 == 0 or _has_roots(terms[0])):
            scale *= _raised(terms[0].scale, power)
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
                terms, scale = _scaled(terms, -1), scale * (-1 if op in _ODD and power % 2 else 1)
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
        for powers, scale in _scaled(term.powers[0][0].terms, term.scale) if bracket else (term,):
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


def _squares_completed(terms: Sum) -> Sum:
    """`a^2 - 2 * a * b + b^2` is `(a - b)^2`."""
    by_powers = {term.powers: term for term in terms}
    for a, b in combinations(terms, 2):
        ratio = times(b, a, -1)
        if ratio.scale > 0 and all(power % 2 == 0 for _, power in ratio.powers):
            root = Product(tuple((base, power / 2) for base, power in ratio.powers), math.sqrt(ratio.scale))
            middle = times(a, root)
            if (cross := by_powers.get(middle.powers)) and math.isclose(abs(cross.scale), 2 * abs(middle.scale)):
                bracket = Base("sum", (Product((), 1), Product(root.powers, cross.scale / a.scale / 2)))
                rest = [term for term in terms if term not in (a, b, cross)]
                return _squares_completed(total([*rest, product(a.scale, [*a.powers, (bracket, 2)])]))
    return terms


class Shortener:
    """A greedy search among equal ways to write a sum, by what `cost` says of each."""

    def __init__(self, cost: Callable[[Product], float]) -> None:
        self.cost = cost
        self._known: dict[Product, Product] = {}

    def __call__(self, terms: Sum) -> Product:
        ways = [terms]
        if len(opened := expanded(terms)) <= 20:
            ways += [opened, _squares_completed(opened)]
        short = self._shortest(ways)
        return min(short, self._shortest([terms, *_divided(short)]), key=self.cost)

    def _shortest(self, ways: list[Sum]) -> Product:
        return min((self._product(product(1, [(Base("sum", way), 1)])) for way in dict.fromkeys(ways)), key=self.cost)

    def _product(self, term: Product) -> Product:
        if term not in self._known:
            powers = [(base._replace(terms=self._inside(base)) if base.terms else base, p) for base, p in term.powers]
            short = product(term.scale, powers)
            for _ in range(4):
                shorter = min([short, *_regauged(short), *_rejoined(short), _cleared(short)], key=self.cost)
                if shorter is short:
                    break
                short = shorter
            self._known[term] = short
        return self._known[term]

    def _inside(self, base: Base) -> Sum:
        if base.op != "sum":
            return (self(base.terms),)
        ways = [base.terms]
        if len(opened := expanded(base.terms)) <= 20:
            ways.append(_squares_completed(opened))
        sums = [total(map(self._product, way)) for way in dict.fromkeys(ways)]
        return min(sums, key=lambda terms: self.cost(_of(Base("sum", terms))))


def _rest(term: Product, *bases: Base) -> Product:
    return Product(tuple(entry for entry in term.powers if entry[0] not in bases), term.scale)


def _rejoined(term: Product) -> Iterator[Product]:
    """With two brackets multiplied into one, or with a logarithm's argument upside down."""
    for (a, power), (b, other) in combinations(term.powers, 2):
        if a.op == b.op == "sum" and power == other and len(a.terms) * len(b.terms) <= 12:
            joined = Base("sum", tuple(times(left, right) for left in a.terms for right in b.terms))
            yield times(_rest(term, a, b), _of(joined), power)
    for base, power in term.powers:
        if base.op == "log" and len(base.terms) == 1 and power % 1 == 0:
            turned = Base("log", (times(Product((), 1), base.terms[0], -1),))
            yield times(_rest(term, base), Product(((turned, 1),), -1), power)


def _divided(term: Product) -> Iterator[Sum]:
    """A ratio of two brackets as a quotient and a remainder that has fewer terms."""
    for (top, up), (bottom, down) in permutations(term.powers, 2):
        if top.op == bottom.op == "sum" and (up, down) == (1, -1) and len(top.terms) <= 4:
            for quotient in (times(a, b, -1) for a in top.terms for b in bottom.terms):
                left = total([*top.terms, *_scaled(tuple(times(quotient, b) for b in bottom.terms), -1)])
                if len(left) < len(top.terms):
                    yield times(_rest(term, top, bottom), quotient), times(_rest(term, top), _of(Base("sum", left)))


def _regauged(term: Product) -> Iterator[Product]:
    """Each way to move a factor into or out of one of the term's brackets."""
    for base, power in term.powers:
        if base.op == "sum":
            rest = _rest(term, base)
            for gauge in dict.fromkeys(_gauges(base.terms, rest, power)):
                if (power % 1 == 0 or _has_roots(gauge)) and 0 < abs(gauge.scale) < math.inf:
                    yield _taken_out(term, base, power, gauge)


def _taken_out(term: Product, base: Base, power: float, gauge: Product) -> Product:
    bracket = Base("sum", tuple(times(part, gauge, -1) for part in base.terms))
    return times(times(_rest(term, base), gauge, power), _of(bracket), power)


def _cleared(term: Product) -> Product:
    """With the fractions cleared from all brackets at once, which may pay where clearing one alone does not."""
    for base, power in term.powers:
        if base.op == "sum" and power % 1 == 0 and (base, power) in term.powers:
            lowest = tuple((inner, span[0]) for inner, span in _spans(base.terms).items() if span[0])
            term = _taken_out(term, base, power, Product(lowest, 1))
    return term


def _spans(terms: Sum) -> dict[Base, list[float]]:
    """Each base's powers in the terms, in rising order."""
    tables = [dict(term.powers) for term in terms]
    return {base: sorted(table.get(base, 0) for table in tables) for base in dict.fromkeys(chain(*tables))}


def _gauges(terms: Sum, rest: Product, power: float) -> Iterator[Product]:
    spans = _spans(terms)
    lowest = tuple((base, span[0]) for base, span in spans.items() if span[0])
    shared = tuple((base, min(span, key=abs)) for base, span in spans.items() if span[0] * span[-1] > 0)
    outside = tuple((base, -own / power) for base, own in rest.powers if base.op == "column")
    for powers in ((), shared, lowest, outside, *(term.powers for term in terms[:3])):
        yield Product(powers, 1)
    for scale in (-1, _raised(abs(rest.scale), -1 / power), *(term.scale for term in terms[:3])):
        yield from (Product(powers, scale) for powers in ((), shared, lowest))
    yield from terms[:3]

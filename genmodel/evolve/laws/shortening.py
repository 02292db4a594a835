"""The shortest way to write a sum: a greedy search over expanding, factoring, completing squares and dividing."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, combinations, permutations

from genmodel.formula.algebra import (
    Base,
    Product,
    Sum,
    expanded,
    has_roots,
    product,
    raised,
    scaled,
    single,
    times,
    total,
)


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
                shorter = min([short, *_refactored(short), *_rejoined(short), _cleared(short)], key=self.cost)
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
        return min(sums, key=lambda terms: self.cost(single(Base("sum", terms))))


def _rest(term: Product, *bases: Base) -> Product:
    return Product(tuple(entry for entry in term.powers if entry[0] not in bases), term.scale)


def _rejoined(term: Product) -> Iterator[Product]:
    """With two brackets multiplied into one, or with a logarithm's argument upside down."""
    for (a, power), (b, other) in combinations(term.powers, 2):
        if a.op == b.op == "sum" and power == other and len(a.terms) * len(b.terms) <= 12:
            joined = Base("sum", tuple(times(left, right) for left in a.terms for right in b.terms))
            yield times(_rest(term, a, b), single(joined), power)
    for base, power in term.powers:
        if base.op == "log" and len(base.terms) == 1 and power % 1 == 0:
            turned = Base("log", (times(Product((), 1), base.terms[0], -1),))
            yield times(_rest(term, base), Product(((turned, 1),), -1), power)


def _divided(term: Product) -> Iterator[Sum]:
    """A ratio of two brackets as a quotient and a remainder that has fewer terms."""
    for (top, up), (bottom, down) in permutations(term.powers, 2):
        if top.op == bottom.op == "sum" and (up, down) == (1, -1) and len(top.terms) <= 4:
            for quotient in (times(a, b, -1) for a in top.terms for b in bottom.terms):
                left = total([*top.terms, *scaled(tuple(times(quotient, b) for b in bottom.terms), -1)])
                if len(left) < len(top.terms):
                    yield times(_rest(term, top, bottom), quotient), times(_rest(term, top), single(Base("sum", left)))


def _refactored(term: Product) -> Iterator[Product]:
    """Each way to move a factor into or out of one of the term's brackets."""
    for base, power in term.powers:
        if base.op == "sum":
            rest = _rest(term, base)
            for factor in dict.fromkeys(_common_factors(base.terms, rest, power)):
                if (power % 1 == 0 or has_roots(factor)) and 0 < abs(factor.scale) < math.inf:
                    yield _taken_out(term, base, power, factor)


def _taken_out(term: Product, base: Base, power: float, factor: Product) -> Product:
    bracket = Base("sum", tuple(times(part, factor, -1) for part in base.terms))
    return times(times(_rest(term, base), factor, power), single(bracket), power)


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


def _common_factors(terms: Sum, rest: Product, power: float) -> Iterator[Product]:
    spans = _spans(terms)
    lowest = tuple((base, span[0]) for base, span in spans.items() if span[0])
    shared = tuple((base, min(span, key=abs)) for base, span in spans.items() if span[0] * span[-1] > 0)
    outside = tuple((base, -own / power) for base, own in rest.powers if base.op == "column")
    for powers in ((), shared, lowest, outside, *(term.powers for term in terms[:3])):
        yield Product(powers, 1)
    for scale in (-1, raised(abs(rest.scale), -1 / power), *(term.scale for term in terms[:3])):
        yield from (Product(powers, scale) for powers in ((), shared, lowest))
    yield from terms[:3]

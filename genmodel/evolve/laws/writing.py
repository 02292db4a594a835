"""From a form, by way of algebra, to the tree that a physicist would write: one fraction bar, one root, and pi."""

import math
from collections.abc import Collection, Sequence
from functools import reduce

import numpy as np

from genmodel.evolve.laws.form import Columns, CompiledForm, Form
from genmodel.evolve.laws.functions import FUNCTIONS
from genmodel.evolve.laws.numbers import identified
from genmodel.evolve.laws.shortening import Shortener
from genmodel.formula import PRIMITIVES, Node
from genmodel.formula.algebra import Base, Product, Sum, as_leaf, fraction, parsed, product, scaled, single, total
from genmodel.formula.digits import shortest
from genmodel.formula.tree import CONSTANT, call, constant, walk

_PI = constant(math.pi)
Sides = tuple[list[Node], list[Node]]  # the factors above the bar, and those below


def algebra_of(form: Form, columns: Columns) -> Sum:
    """A base that is negative on some rows gets the sign or the `abs` that its parity asks for."""
    compiled = CompiledForm(form, columns)
    compiled.now()

    def convert(site: int) -> Product:
        term = compiled.terms[site]
        bases = [(Base("column", (), i, not columns.signed[i]), x) for i, x in enumerate(columns.x)]
        for (op, _), (_, sites), (argument, value, _) in zip(
            term.factors, compiled.factors_at[site], compiled.inner[site]
        ):
            inner = tuple(map(convert, sites))
            if op == "log" and (argument < 0).any():
                inner = scaled(inner, -1) if (argument < 0).all() else (single(Base("abs", inner)),)
            composite = op not in PRIMITIVES
            base = Base("sum", parsed(FUNCTIONS[op].spell(as_leaf(inner)), [])) if composite else Base(op, inner)
            bases.append((base, value))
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
                powers += [(base, float(odd)), (Base("abs", (single(base),)), power - odd)]
        return product(scale, powers)

    return total(map(convert, compiled.roots))


class Writer:
    """Writes with the given trees for columns, and with numbers that are right to a relative `tolerance`."""

    def __init__(self, leaves: Sequence[Node], tolerance: float, primitives: Collection[str]) -> None:
        self.leaves, self.tolerance, self.primitives = leaves, tolerance, primitives
        self._bases: dict[Base, Node] = {}

    def __call__(self, terms: Sum) -> Node:
        return self.sum((Shortener(self._cost)(terms),))

    def _cost(self, term: Product) -> float:
        """Nodes; more for a factor that is not taken out; a little for each digit, sign, reciprocal and column."""
        if not math.isfinite(term.scale):
            return math.inf
        tree = self.sum((term,))
        nodes = list(walk(tree))
        numbers = [node.value for node in nodes if node.op == CONSTANT and node != _PI]
        digits = sum(_digits(value) + (abs(value) < 0.1) + (abs(value) < 1) for value in numbers)
        signs = sum(value < 0 for value in numbers) + sum(node.op == "neg" for node in nodes)
        reciprocals = sum(node.op == "/" and node.args[0].op == CONSTANT for node in nodes)
        scales = [
            abs(node.args[0].value) for node in nodes if node.op in ("*", "/", "-") and node.args[0].op == CONSTANT
        ]
        scales += [node.args[1].value for node in nodes if node.op in ("+", "-") and node.args[1].op == CONSTANT]
        repeats = sum(size != 1 for size in scales) - len(set(scales) - {1})
        return (
            tree.size
            + 0.3 * digits
            + 2.5 * repeats
            + 0.6 * (signs + reciprocals + sum(bool(node.column) for node in nodes))
        )

    def sum(self, terms: Sum) -> Node:
        """What is added comes before what is taken away, short before long, and a constant other than 1 last."""
        ordered = sorted(
            terms, key=lambda term: (term.scale < 0, len(term.powers) or 99 * (abs(term.scale - 1) > 1e-9))
        )
        tree = self._product(ordered[0]) if ordered else constant(0)
        for powers, scale in ordered[1:]:
            tree = call("+" if scale > 0 else "-", tree, self._product(Product(powers, abs(scale))))
        return tree

    def _product(self, term: Product) -> Node:
        (above, below), roots = self._number(abs(term.scale), bool(term.powers))
        grouped: dict[float, Sides] = {0.5: roots}
        functions: Sides = ([], [])
        for base, power in term.powers:
            tree, size = self._base(base), self._exponent(abs(power))
            if size == 0.5 or (base.positive and (size % 1 or size > 3)):
                grouped.setdefault(size, ([], []))[power < 0].append(tree)
            else:
                (functions if base.terms else (above, below))[power < 0].append(self._power(tree, size))
        for size, (top, bottom) in grouped.items():
            if top or bottom:
                side, tree = above if top else below, self._power(_ratio(top or bottom, top and bottom), size)
                side.insert(0 if _is_number(tree) else len(side), tree)
        above += functions[0]
        if term.scale < 0:
            above[:1] = self._negated(above[0] if above else constant(1))
        return _ratio(above, below + functions[1])

    def _negated(self, tree: Node) -> list[Node]:
        if tree.op == CONSTANT and tree != _PI:
            return [constant(-tree.value)]
        return [call("neg", tree)] if "neg" in self.primitives else [constant(-1), tree]

    def _base(self, base: Base) -> Node:
        if base not in self._bases:
            self._bases[base] = self._function(base) if base.terms else self.leaves[base.place]
        return self._bases[base]

    def _function(self, base: Base) -> Node:
        if base.op == "exp" and len(base.terms) == 1 and "^" in self.primitives:
            powers, scale = base.terms[0]
            for log in (inner for inner, power in powers if inner.op == "log" and power == 1):
                exponent = Product(tuple(entry for entry in powers if entry[0] != log), scale)
                return call("^", self.sum(log.terms), self.sum((exponent,)))
        inner = self.sum(base.terms)
        return inner if base.op == "sum" else call(base.op, inner)

    def _exponent(self, size: float) -> float:
        return size if fraction(size) else self._short(size)

    def _power(self, tree: Node, size: float) -> Node:
        if size == 1:
            return tree
        if size == 0.5 and "sqrt" in self.primitives:
            return call("sqrt", tree)
        if "^" not in self.primitives and size % 1 == 0 and size <= 8:
            return _ratio([tree] * int(size), [])
        simple = fraction(size)
        endless = simple is not None and simple.denominator % 3 == 0 and "/" in self.primitives
        return call("^", tree, call("/", simple.numerator, simple.denominator) if simple and endless else size)

    def _short(self, size: float) -> float:
        return shortest(size, size * (1 - self.tolerance), size * (1 + self.tolerance))

    def _number(self, size: float, in_product: bool) -> tuple[Sides, Sides]:
        """A scale's factors: those outside the root and those under it."""
        nothing: Sides = ([], [])
        short = self._short(size)
        found = identified(size, min(self.tolerance, 1e-10)) if "/" in self.primitives else None
        if found and (found[0].pi or found[0].root or _digits(short) > 2 or (in_product and found[0].top == 1)):
            top, bottom, pi, root = found[0]
            sides: Sides = ([constant(top)] if top > 1 else [], [constant(bottom)] if bottom > 1 else [])
            if pi:
                sides[pi < 0].append(self._power(_PI, abs(pi)))
            return (nothing, sides) if root else (sides, nothing)
        if _digits(short) > 6 and {"log", "/"} <= set(self.primitives):  # half-lives, and logarithms to base 2 or 10
            for base, side in ((2, 0), (2, 1), (10, 0), (10, 1)):
                rest = self._short(size * math.log(base) ** (1 if side else -1))
                if _digits(rest) < _digits(short) - 5:
                    sides = ([] if rest == 1 else [constant(rest)], [])
                    sides[side].append(call("log", base))
                    return sides, nothing
        if (
            in_product
            and size
            and "/" in self.primitives
            and _digits(inverse := self._short(1 / size)) + 2 < _digits(short)
        ):
            return ([], [constant(inverse)]), nothing
        return ([] if short == 1 else [constant(short)], []), nothing


def digits_in(tree: Node) -> int:
    return sum(_digits(node.value) for node in walk(tree) if node.op == CONSTANT and node != _PI)


def _digits(value: float) -> int:
    return len(f"{abs(value):.14e}".partition("e")[0].rstrip("0")) - 1


def _is_number(tree: Node) -> bool:
    return not any(node.column for node in walk(tree))


def _ratio(above: list[Node], below: list[Node]) -> Node:
    top, bottom = (reduce(lambda a, b: call("*", a, b), side or [constant(1)]) for side in (above, below))
    return call("/", top, bottom) if below else top

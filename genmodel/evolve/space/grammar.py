"""Which trees are allowed, and what each costs."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from genmodel.errors import GenmodelError
from genmodel.evolve.options import Options
from genmodel.evolve.space.data import Data
from genmodel.formula import PRIMITIVES, Formula, Node
from genmodel.formula.intervals import bounds, direction
from genmodel.formula.shapes import ANYTHING
from genmodel.formula.simplify import simplify
from genmodel.formula.tree import CODE, COLUMN, CONSTANT, MEMBER, columns_of, walk

DEFAULT_PRIMITIVES = (
    *("+", "-", "*", "/", "^", "neg", "min", "max", ">", "abs", "sqrt", "log", "log1p", "slog", "exp"),
    *("sin", "cos", "tanh", "int"),
)
LARGEST_TREE = 250  # nodes, whatever `max_nodes` allows: the search recurses on trees
_CONSTANT_PRICE = 1.2
_LEVEL_PRICE = 0.7
_NO_COLUMNS: frozenset[str] = frozenset()


class Facts(NamedTuple):
    price: float  # of its operators, constants and extra levels; infinite for a tree that is not allowed
    reads: int  # how often it reads a column
    size: int  # as the user will see it
    columns: frozenset[str]


class Grammar:
    def __init__(self, data: Data, options: Options) -> None:
        names: Sequence[str] = DEFAULT_PRIMITIVES if options.primitives is None else options.primitives
        if unknown := [name for name in names if name not in PRIMITIVES]:
            raise GenmodelError(f"unknown primitive {unknown[0]!r}: choose from {' '.join(PRIMITIVES)}")
        self.data = data
        self.start = None if options.start is None else _start(data, options)
        self.ops = dict.fromkeys(
            [*names, *(node.op for node in walk(self.start) if node.args)] if self.start else names
        )
        self.by_arity: dict[int, list[str]] = {}
        for name in self.ops:
            self.by_arity.setdefault(PRIMITIVES[name].arity, []).append(name)
        self.trends = dict.fromkeys(options.increasing, 1) | dict.fromkeys(options.decreasing, -1)
        if wrong := [name for name in self.trends if name in data.categories]:
            raise GenmodelError(f"column {wrong[0]!r} is a category, so it cannot be increasing or decreasing")
        self._facts: dict[Node, Facts] = {}
        self._signs: dict[Node, int | None] = {}

    def facts(self, tree: Node) -> Facts:
        if (facts := self._facts.get(tree)) is None:
            if len(self._facts) > 20_000:
                self._facts.clear()
            facts = self._facts[tree] = self._measure(tree)
        return facts

    def _measure(self, tree: Node) -> Facts:
        if tree.op == CONSTANT:
            return Facts(_CONSTANT_PRICE if math.isfinite(tree.value) else math.inf, 0, 1, _NO_COLUMNS)
        if not tree.args:
            price = self._group_price(*tree.value) if tree.op == MEMBER else 0.0
            return Facts(price, 1, self.data.stand_ins.get(tree, tree).size, frozenset(columns_of(tree)))
        op = tree.op
        price = PRIMITIVES[op].price if op in self.ops else math.inf
        reads, size, columns = 0, 1, _NO_COLUMNS
        for arg in tree.args:
            its_price, its_reads, its_size, its_columns = self.facts(arg)
            price += its_price
            reads += its_reads
            size += its_size
            if not its_columns <= columns:
                columns = columns | its_columns if columns else its_columns
            if arg.op == op and op not in "+-*/":  # min(min(a, b), c) and log(log(x)) read badly
                price = math.inf
        return Facts(math.inf if self.data.trend in columns else price, reads, size, columns)

    def _group_price(self, name: str, levels: Sequence[str]) -> float:
        """The more levels there are to pick from, the more of a group's gain is luck."""
        choices = len(self.data.categories[name].levels)
        return _LEVEL_PRICE * (len(levels) - 1) + len(levels) * max(0.0, math.log(choices / 16))

    def are_alike(self, parts: Sequence[Node]) -> bool:
        """Whether the parts of a sum may share a weight: they read one column, or like ones in the same way."""
        first, *others = parts
        own = self.facts(first).columns
        return all(
            len(own) == len(its := self.facts(part).columns) == 1
            and (its == own or (part.op == first.op and self.data.alike(*own, *its)))
            for part in others
        )

    def allows(self, tree: Node) -> bool:
        return self.facts(tree).price < math.inf

    def size(self, tree: Node) -> int:
        return self.facts(tree).size

    def term_size(self, term: Node) -> int:
        """With its weight, their product and its sign."""
        return self.size(term) + 3

    def is_monotone(self, terms: Sequence[Node], weights: Iterable[float]) -> bool:
        return all(sign is not None and sign * weight >= 0 for sign, weight in zip(map(self.sign, terms), weights))

    def sign(self, tree: Node) -> int | None:
        """The sign that the tree's weight must have to keep the constrained columns monotone. 0: any; None: none."""
        if not self.trends or self.trends.keys().isdisjoint(self.facts(tree).columns):
            return 0
        if tree not in self._signs:
            if len(self._signs) > 20_000:
                self._signs.clear()
            whole = self.data.spelled_out(tree)
            clauses = self.data.clauses(whole)
            ways = {(direction(whole, name, clauses), trend) for name, trend in self.trends.items()}
            signs = {None if way is None else way * trend for way, trend in ways} - {0}
            proved = len(signs) <= 1 and bounds(whole, clauses)[whole] != ANYTHING
            self._signs[tree] = (signs.pop() if signs else 0) if proved else None
        return self._signs[tree]


def _start(data: Data, options: Options) -> Node:
    formula = options.start if isinstance(options.start, Formula) else Formula.parse(options.start)
    if formula.size > options.node_cap:
        raise GenmodelError(f"the formula to start from has {formula.size} nodes: raise max_nodes ({options.node_cap})")
    for node in walk(formula.tree):
        usable = (node.op != MEMBER and node.column in data.numbers) or (
            node.op not in (COLUMN, CODE) and node.column in data.categories
        )
        if node.column is not None and not usable:
            kind = {COLUMN: " of numbers", MEMBER: " of categories"}.get(node.op, "")
            raise GenmodelError(f"the formula to start from uses {node.column!r}, which is not a usable column{kind}")
    return simplify(data.adopted(formula.tree))

"""Which trees are allowed, and what each costs."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from genmodel.errors import GenmodelError
from genmodel.evolve.options import Options
from genmodel.evolve.space import steering
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.order import orders_of
from genmodel.formula import PRIMITIVES, Clause, Node, sums
from genmodel.formula.intervals import bounds, direction
from genmodel.formula.primitives import is_primitive
from genmodel.formula.shapes import ANYTHING
from genmodel.formula.simplify import simplify
from genmodel.formula.tree import CONSTANT, MEMBER, MISSING, call, column, columns_of, fold, walk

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
        """`options.start` is a `Formula` by now, and the `data` lack the columns that are banned."""
        names: Sequence[str] = DEFAULT_PRIMITIVES if options.primitives is None else options.primitives
        if unknown := [name for name in names if not is_primitive(name)]:
            raise GenmodelError(f"unknown primitive {unknown[0]!r}: choose from {' '.join(PRIMITIVES)}")
        self.data = data
        self.steps, self.neutral_blanks, self.is_one_tree = options.steps, options.neutral_blanks, options.is_one_tree
        self.start = None if options.start is None else simplify(data.adopted(options.start.tree))
        self.ops = dict.fromkeys(
            [*names, *(node.op for node in walk(self.start) if node.args)] if self.start else names
        )
        self.ops |= dict.fromkeys([">"] * options.steps)
        self.by_arity: dict[int, list[str]] = {}
        for name in self.ops:
            self.by_arity.setdefault(PRIMITIVES[name].arity, []).append(name)
        self.trends = dict.fromkeys(options.increasing, 1) | dict.fromkeys(options.decreasing, -1)
        self.orders = orders_of(data)
        if wrong := [name for name in self.trends if name in data.categories and name not in self.orders]:
            raise GenmodelError(
                f"column {wrong[0]!r} is a category, so it cannot be increasing or decreasing "
                "unless its levels are declared as ordered"
            )
        self.cuts = [cut for order in self.orders.values() for cut in order.cuts()]
        self.bans = steering.Bans(options.ban, list(data.frame))
        # A blank can be given its own line's average, but not that of a term with another column.
        kinds = (data.numbers, data.categories) if options.neutral_blanks else ()
        self._solitary = {name for kind in kinds for name in kind if kind[name].blanks}
        locked = self.as_cuts(steering.given_terms(options.lock, data, options, locked=True))
        started = steering.terms_of(_sum_in(options.start.tree)) if options.start and not self.is_one_tree else []
        # The user's terms as the search writes them, each with the user's own way of writing it.
        self.given = {data.adopted(term): term for term in steering.distinct([*locked, *self.as_cuts(started)])}
        self.locked = tuple(self.given)[: len(locked)]
        # The link of the start, which its terms have their meaning on.
        self.exponential = sums.split(options.start.tree).exponential if started else None
        self._facts: dict[Node, Facts] = {}
        self._signs: dict[Node, int | None] = {}

    def as_cuts(self, terms: Sequence[Node]) -> list[Node]:
        """With the groups of each monotone category as cuts, the signs of whose weights keep it so."""
        for order in (self.orders[name] for name in self.trends if name in self.orders):
            if own := list(filter(order.owns, terms)):
                place = terms.index(own[0])
                terms = [*terms[:place], *order.as_cuts(own), *(term for term in terms[place:] if term not in own)]
        return list(terms)

    def written(self, term: Node) -> Node:
        """A term of the search as a formula has it."""
        if term not in self.given and term.args and self.holds_given(term):
            return Node(term.op, tuple(map(self.written, term.args)))
        return self.given.get(term) or self.data.spelled_out(term)

    def holds_given(self, term: Node) -> bool:
        """Whether a term is the user's, or is a single tree with a locked part. Its constants are then not rounded."""
        return term in self.given or (self.is_one_tree and any(part in walk(term) for part in self.locked))

    def bars(self, term: Node) -> bool:
        """Whether the user's options keep a term out."""
        if not (self.bans or self._solitary):
            return False
        columns = columns_of(term)
        return self.bans.cover(term) or (len(columns) > 1 and not self._solitary.isdisjoint(columns))

    def obeys(self, tree: Node) -> bool:
        """Whether a whole formula, in the user's units, has all the locked terms and none that is banned."""
        if not (self.locked or self.bans):
            return True
        terms = steering.terms_of(_sum_in(tree))
        if self.neutral_blanks:  # its flags only undo the effect of a fill
            terms = [term for term in terms if term.op != MISSING]
        return not any(map(self.bans.cover, terms)) and not self.lacking(
            list(walk(tree)) + terms if self.is_one_tree else terms
        )

    def lacking(self, terms: Sequence[Node]) -> list[Node]:
        """The locked terms that are not among these. Of a monotone category's, only the boundaries count."""
        present = set(map(steering.identity, terms))

        def is_present(term: Node) -> bool:
            if term.op == MEMBER and term.value[0] in self.trends:
                order = self.orders[term.value[0]]
                return set(order.boundaries([term])) <= set(order.boundaries(filter(order.owns, terms)))
            return steering.identity(term) in present

        return [self.given[term] for term in self.locked if not is_present(self.given[term])]

    def facts(self, tree: Node) -> Facts:
        if (facts := self._facts.get(tree)) is None:
            if len(self._facts) > 20_000:
                self._facts.clear()
            facts = self._measure(tree)
            if tree in self.locked:
                facts = facts._replace(price=0.0)
            elif (
                self.bans and not (self.is_one_tree and tree.op in ("+", "-")) and self.bans.match(tree, facts.columns)
            ):
                facts = facts._replace(price=math.inf)
            self._facts[tree] = facts
        return facts

    def _measure(self, tree: Node) -> Facts:
        if tree.op == CONSTANT:
            return Facts(_CONSTANT_PRICE if math.isfinite(tree.value) else math.inf, 0, 1, _NO_COLUMNS)
        if not tree.args:
            price = self._group_price(tree) if tree.op == MEMBER else 0.0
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

    def _group_price(self, test: Node) -> float:
        """The more levels there are to pick from, the more of a group's gain is luck."""
        name, levels = test.value
        if name in self.orders:  # only its ends are picked
            return _LEVEL_PRICE * (len(levels) > 1) if self.orders[name].is_run(test) else math.inf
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
            if monotone := [name for name in self.trends if name in self.orders]:
                whole = fold(whole, self._as_number)
                clauses |= dict.fromkeys(map(column, monotone), Clause(fill=0.0, held=(0.0, 1.0)))
            ways = {(direction(whole, name, clauses), trend) for name, trend in self.trends.items()}
            signs = {None if way is None else way * trend for way, trend in ways} - {0}
            proved = len(signs) <= 1 and bounds(whole, clauses)[whole] != ANYTHING
            self._signs[tree] = (signs.pop() if signs else 0) if proved else None
        return self._signs[tree]

    def _as_number(self, node: Node, args: list[Node]) -> Node:
        """A cut of a monotone category as a comparison, whose direction interval arithmetic knows."""
        if node.op == MEMBER and node.value[0] in self.trends and (way := self.orders[node.value[0]].direction(node)):
            return call(">" if way > 0 else "<", column(node.value[0]), 0.5)
        return Node(node.op, tuple(args), node.value)


def _sum_in(tree: Node) -> Node:
    return tree.args[0] if sums.split(tree).exponential else tree

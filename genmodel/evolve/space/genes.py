"""DEAP's trees and ours. An individual is a `gp.PrimitiveTree` that remembers the immutable tree it spells."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

from deap import base, gp

from genmodel.errors import GenmodelError
from genmodel.formula import PRIMITIVES, Node
from genmodel.formula.primitives import is_primitive
from genmodel.formula.printing import show
from genmodel.formula.tree import CONSTANT, column, constant

# DEAP writes every primitive as a call, so the operators go by the names of Python's `operator` module.
_CALLED = {"+": "add", "-": "sub", "*": "mul", "/": "div", "^": "pow", ">": "gt", ">=": "ge", "<": "lt", "<=": "le"}
_CALLED |= {"=": "eq", "!=": "ne"}
_OPERATORS = {name: op for op, name in _CALLED.items()}


class Leaf(gp.Terminal):
    """A terminal for a column, a blank flag or a category test."""

    __slots__ = ("node",)

    def __init__(self, node: Node) -> None:
        super().__init__(show(node), True, object)
        self.node = node

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Leaf) and self.node == other.node

    def __reduce__(self) -> tuple[Any, ...]:
        return Leaf, (self.node,)


class Fitness(base.Fitness):
    weights = (1.0,)

    __init__ = object.__init__  # DEAP's checks its weights each time, and an individual is born every few microseconds


class Individual(gp.PrimitiveTree):
    """Made from a tree, it spells DEAP's list when the list is first used. Most children die without that."""

    __slots__ = ("_spelled", "_tree", "fitness")

    def __init__(self, content: Node | Iterable[Any] = ()) -> None:
        self.fitness = Fitness()
        if isinstance(content, Node):
            self._tree: Node | None = content
            self._spelled = False
        else:
            self._tree, self._spelled = None, True
            self.extend(content)

    @property
    def tree(self) -> Node:
        if self._tree is None:
            self._tree = tree_of(self)
        return self._tree

    def __deepcopy__(self, memo: Any = None) -> Individual:
        twin = Individual(self if self._spelled else self.tree)
        twin._tree, twin.fitness.wvalues = self._tree, self.fitness.wvalues
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return Individual, (self.tree,), (None, {"fitness": self.fitness})

    def __radd__(self, other: Any) -> Any:
        len(self)  # once it is spelled, the other list's own `+` or `+=` can read it
        return NotImplemented


def _spelling(method: Callable[..., Any], changes: bool) -> Callable[..., Any]:
    def spelled(self: Individual, *args: Any, **keywords: Any) -> Any:
        for one in (self, *args):
            if isinstance(one, Individual) and not one._spelled:
                list.extend(one, genes(one.tree))
                one._spelled = True
        if changes:
            self._tree = None
        return method(self, *args, **keywords)

    return spelled


_READS = "__len__ __iter__ __reversed__ __getitem__ __contains__ __repr__ __add__ __mul__ __rmul__ copy count index"
_COMPARES = "__eq__ __ne__ __lt__ __le__ __gt__ __ge__"
_CHANGES = "__setitem__ __delitem__ __iadd__ __imul__ append clear extend insert pop remove reverse sort"
for _name in f"{_READS} {_COMPARES} {_CHANGES}".split():
    setattr(Individual, _name, _spelling(getattr(gp.PrimitiveTree, _name), _name in _CHANGES.split()))


@cache
def _primitive(op: str, arity: int) -> gp.Primitive:
    return gp.Primitive(_CALLED.get(op, op), [object] * arity, object)


@lru_cache(maxsize=20_000)
def _terminal(op: str, value: Any) -> gp.Terminal:
    return gp.Terminal(value, False, object) if op == CONSTANT else Leaf(Node(op, (), value))


def genes(tree: Node) -> list[Any]:
    """A tree as DEAP's list of primitives and terminals, in prefix order."""
    out, stack = [], [tree]
    while stack:
        node = stack.pop()
        if args := node.args:
            out.append(_primitive(node.op, len(args)))
            stack += args[::-1]
        else:
            out.append(_terminal(node.op, node.value))
    return out


def tree_of(sequence: Sequence[Any]) -> Node:
    """The tree that DEAP's list spells. A symbolic terminal is a column; any other, a constant."""
    stack: list[Node] = []
    for gene in reversed(sequence):
        if isinstance(gene, Leaf):
            stack.append(gene.node)
        elif not gene.arity:
            stack.append(column(gene.value) if isinstance(gene.value, str) else constant(gene.value))
        else:
            op = _OPERATORS.get(gene.name, gene.name)
            if not is_primitive(op) or PRIMITIVES[op].arity != gene.arity:
                raise GenmodelError(f"unknown primitive {gene.name}: genmodel.register it first")
            stack.append(Node(op, tuple([stack.pop() for _ in range(gene.arity)])))
    return stack[0]


def primitive_set(leaves: Iterable[Node], ops: Iterable[str]) -> gp.PrimitiveSet:
    """What DEAP's own generators and mutations draw from."""
    pset = gp.PrimitiveSet("formula", 0)
    for op in ops:
        pset.addPrimitive(PRIMITIVES[op].function, PRIMITIVES[op].arity, name=_CALLED.get(op, op))
    for leaf in leaves:
        pset.terminals[object].append(_terminal(leaf.op, leaf.value))
        pset.terms_count += 1
    return pset

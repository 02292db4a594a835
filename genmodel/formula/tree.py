"""Immutable expression trees. Nothing here recurses, so a long sum is as safe as a short one."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

type Path = tuple[int, ...]  # from the root to a node: which argument to take at each step

# The five kinds of leaf. Every other node's `op` is a name in the primitive table.
CONSTANT = "constant"  # value: a float
COLUMN = "column"  # value: the column's name
MISSING = "missing"  # value: the column's name
MEMBER = "in"  # value: the column's name and a tuple of levels
CODE = "is"  # value: the column's name and a number. 1 where the raw cell equals it; 0 elsewhere, blanks included
# Two more, in a tree whose constants are still to be fitted. A `Formula` holds neither.
PARAMETER = "?constant"  # value: its number
OPEN = "?"  # value: a tuple of the columns that the part may use


class Node:
    """An operator with its arguments, or a leaf with its value. Equal trees are equal and hash alike."""

    __slots__ = ("args", "constants", "digest", "op", "size", "value")

    size: int
    constants: int
    digest: int  # its hash

    def __init__(self, op: str, args: tuple[Node, ...] = (), value: Any = None) -> None:
        self.op, self.args, self.value = op, args, value
        if len(args) == 2:  # the search makes millions of these, so they are spared the loop
            a, b = args
            self.size = a.size + b.size + 1
            self.constants = a.constants + b.constants
            self.digest = hash((op, a.digest, b.digest))
            return
        size = 2 if op == MISSING else 2 + len(value[1]) if op == MEMBER else 3 if op == CODE else 1
        digest, constants = hash((op, value)), 1 if op == CONSTANT else 0
        for arg in args:
            size += arg.size
            constants += arg.constants
            digest = hash((digest, arg.digest))
        self.size, self.constants, self.digest = size, constants, digest

    def __hash__(self) -> int:
        return self.digest

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Node) or self.digest != other.digest:
            return False
        pairs = [(self, other)]
        for a, b in pairs:
            if a.op != b.op or a.value != b.value:
                return False
            for i, arg in enumerate(a.args):
                if arg is not b.args[i]:
                    pairs.append((arg, b.args[i]))
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return Node, (self.op, self.args, self.value)  # the hash differs between processes

    def __repr__(self) -> str:
        return fold(self, lambda node, args: f"{node.op}({', '.join(args) if args else repr(node.value)})")

    @property
    def column(self) -> str | None:
        """The column that this leaf reads."""
        return self.value if self.op in (COLUMN, MISSING) else self.value[0] if self.op in (MEMBER, CODE) else None


def constant(value: float) -> Node:
    return Node(CONSTANT, (), float(value) + 0.0)


def column(name: str) -> Node:
    return Node(COLUMN, (), name)


def missing(name: str) -> Node:
    return Node(MISSING, (), name)


def member(name: str, levels: Iterable[str]) -> Node:
    return Node(MEMBER, (), (name, tuple(levels)))


def coded(name: str, value: float) -> Node:
    return Node(CODE, (), (name, float(value) + 0.0))


def parameter(number: int) -> Node:
    return Node(PARAMETER, (), number)


def call(op: str, *args: Node | float) -> Node:
    return Node(op, tuple([arg if isinstance(arg, Node) else constant(arg) for arg in args]))


def walk(tree: Node) -> Iterator[Node]:
    """Every node, in prefix order."""
    stack = [tree]
    while stack:
        node = stack.pop()
        yield node
        stack += node.args[::-1]


def steps(*trees: Node) -> list[Node]:
    """Each distinct subtree once, after its arguments: the order of a straight-line program."""
    done: dict[Node, None] = {}
    stack = [(tree, False) for tree in reversed(trees)]
    while stack:
        node, ready = stack.pop()
        if ready:
            done[node] = None
        elif node not in done:
            stack.append((node, True))
            stack += [(arg, False) for arg in reversed(node.args)]
    return list(done)


def fold[T](tree: Node, combine: Callable[[Node, list[T]], T]) -> T:
    """Reduce a tree from the leaves up: `combine` gets each node and the results for its arguments."""
    results: list[T] = []
    for node in reversed(list(walk(tree))):
        results.append(combine(node, [results.pop() for _ in node.args]))
    return results[0]


def substituted(tree: Node, replacements: Mapping[Node, Node]) -> Node:
    """The tree with some of its leaves replaced."""
    return fold(tree, lambda node, args: Node(node.op, tuple(args)) if args else replacements.get(node, node))


def columns_of(tree: Node) -> tuple[str, ...]:
    """The columns that a tree reads, in order of appearance."""
    return tuple(dict.fromkeys(name for node in walk(tree) if (name := node.column) is not None))


def skeleton(tree: Node) -> Hashable:
    """A tree's shape, whatever its constants."""
    return (tree.op, *map(skeleton, tree.args)) if tree.args else None if tree.op == CONSTANT else (tree.op, tree.value)

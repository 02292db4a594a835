"""Selection, crossover and mutation, with DEAP's signatures. All draw from one generator of the search's own."""

import math
from collections.abc import Sequence
from random import Random

import numpy as np

from genmodel.evolve.space.genes import Individual
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import PRIMITIVES, Node
from genmodel.formula.simplify import build
from genmodel.formula.tree import CONSTANT, MEMBER, Path, constant, member

_ONE, _TWO = constant(1), constant(2)
# The everyday operators are drawn more often than the rest, which include the user's own.
_ODDS = {"*": 6, "/": 4, "+": 2, "-": 2, "min": 3, "max": 3, "log": 3, "sqrt": 2, "tanh": 2, "^": 2, "neg": 0}


def graft(tree: Node, path: Path, branch: Node) -> Node:
    """`tree` with `branch` at the end of `path`, simplified on the way up."""
    if not path:
        return branch
    above = [tree]
    for i in path[:-1]:
        above.append(tree := tree.args[i])
    for i in reversed(path):
        tree = above.pop()
        if len(args := tree.args) == 2:
            branch = build(tree.op, args[0], branch) if i else build(tree.op, branch, args[1])
        else:
            branch = build(tree.op, *args[:i], branch, *args[i + 1 :])
    return branch


class Variation:
    def __init__(self, grammar: Grammar, sample: Sample, rng: Random) -> None:
        self.grammar, self.sample, self.rng = grammar, sample, rng
        self.leaves = [*grammar.data.leaves, *(cut for cut in grammar.cuts if cut not in grammar.data.leaves)]
        self.stock: Sequence[Node] = ()  # proven trees, whose branches are worth using again
        self._ops = [op for op in grammar.ops for _ in range(_ODDS.get(op, 1))]

    def select(self, population: Sequence[Individual], k: int, tournsize: int = 3) -> list[Individual]:
        """Tournament selection."""
        fitness = np.array([one.fitness.wvalues[0] for one in population])
        draws = np.fromiter(iter(self.rng.random, None), float, k * tournsize)
        entrants = (draws * len(population)).astype(np.intp).reshape(tournsize, k)
        return [population[i] for i in entrants[fitness[entrants].argmax(axis=0), np.arange(k)].tolist()]

    def mate(self, first: Individual, second: Individual) -> tuple[Individual, Individual]:
        """Swap two branches, roots included, or join a branch of each parent under a new operator."""
        a, b = first.tree, second.tree
        (here, mine), (there, yours) = self.place(a), self.place(b)
        if self.rng.random() < 0.5:
            return Individual(graft(a, here, yours)), Individual(graft(b, there, mine))
        return Individual(self._joined(a, b)), Individual(graft(b, there, self._joined(yours, mine)))

    def mutate(self, parent: Individual) -> tuple[Individual]:
        """Change one node: nudge it, cut it out, replace it, or grow something on it."""
        path, node = self.place(parent.tree)
        u = self.rng.random()
        if node.op == CONSTANT:
            new = self._nudged(parent.tree, path, node) if u < 0.85 else self.piece()
        elif node.op == MEMBER and u < 0.4:
            new = self._regrouped(node)
        elif node.args and u < 0.25:
            new = self.pick([arg for arg in node.args if arg.op != CONSTANT] or node.args)
        elif node.args and u < 0.4:
            new = build(self.pick(self.grammar.by_arity.get(len(node.args), [node.op])), *node.args)
        elif u > 0.95 and path:
            new = self.value_of(node)
        elif u > 0.92 and path:
            return (Individual(node),)
        else:
            new = self.piece() if u > 0.8 else self.grown(node)
        return (Individual(graft(parent.tree, path, new)),)

    def pick(self, choices: Sequence):  # type: ignore[no-untyped-def]
        return choices[int(self.rng.random() * len(choices))]

    def place(self, tree: Node) -> tuple[Path, Node]:
        """A random node, and the way to it."""
        path, index = [], int(self.rng.random() * tree.size)
        while index and (args := tree.args):
            i, index, tree = 0, index - 1, args[0]
            while index >= tree.size:
                index -= tree.size
                i += 1
                tree = args[i]
            path.append(i)
        return tuple(path), tree

    def piece(self) -> Node:
        """A leaf, or a branch of a proven tree."""
        if self.stock and self.rng.random() < 0.55:
            branch = self.place(self.pick(self.stock))[1]
            if branch.op != CONSTANT:
                return branch
        return self.pick(self.leaves)

    def value_of(self, tree: Node) -> Node:
        """A constant at which the tree stands on some row."""
        values = self.sample(tree)
        value = float(self.pick(values) if values.ndim else values)
        return constant(float(f"{value:.3g}" if abs(value) < 1000 else f"{value:.5g}") if math.isfinite(value) else 1)

    def grown(self, tree: Node) -> Node:
        """The tree under a new operator, whose constants suit the tree's values."""
        if not self._ops:
            return self.piece()
        op, u = self.pick(self._ops), self.rng.random()
        arity = PRIMITIVES[op].arity
        if op in ("min", "max", ">") and u < 0.7:
            return build(op, tree, self.value_of(tree))
        if op == "^":
            power = self.pick((2, 2, 2, 3, -1, -2, 0.3, 0.7, 1.5, -0.5))
            return build(op, self._centred(tree), _TWO) if u < 0.4 else build(op, tree, constant(power))
        if op == "abs":
            return build(op, self._centred(tree))
        if op in ("tanh", "sin", "cos", "exp", "int", "slog") and u < 0.75 and "*" in self.grammar.ops:
            spread = abs(self.value_of(tree).value - self.value_of(tree).value) or 1.0
            rate = constant(float(f"{self.pick((1, -1) if op == 'exp' else (1, 2)) / spread:.2g}"))
            inner = self._centred(tree) if u < 0.35 and op != "exp" else tree
            return build(op, inner if u < 0.1 else build("*", rate, inner))
        if op == "log" and u < 0.4:
            return build(op, self._centred(tree, "+"))
        if arity != 2:
            return build(op, tree, *(self.piece() for _ in range(arity - 1)))
        if u > 0.88:
            return build(op, *((_ONE, tree) if op == "/" else (tree, self.value_of(tree))))
        other = self.piece()
        if op in ("*", "/") and u < 0.35:
            other = self._centred(other, "+" if op == "/" or u < 0.1 else "-")
        return self._combined(op, tree, other)

    def _centred(self, tree: Node, op: str = "-") -> Node:
        return build(op, tree, self.value_of(tree)) if op in self.grammar.ops else tree

    def _joined(self, a: Node, b: Node) -> Node:
        ops = [op for op in ("*", "*", "/", "+", "-", "min", "max") if op in self.grammar.ops]
        return self._combined(self.pick(ops), a, b) if ops else b

    def _combined(self, op: str, a: Node, b: Node) -> Node:
        if op not in "*/" and self.rng.random() < 0.4 and "*" in self.grammar.ops:  # bring two units together
            ratio = self.value_of(a).value / (self.value_of(b).value or math.inf)
            b = build("*", constant(float(f"{ratio:.2g}") or 1), b)
        return build(op, a, b) if self.rng.random() < 0.6 else build(op, b, a)

    def _nudged(self, tree: Node, path: Path, node: Node) -> Node:
        for i in path[:-1]:
            tree = tree.args[i]
        if path and tree.op in ("min", "max", ">") and path[-1] == 1:
            # A threshold moves to a nearby value of what it is held against.
            values = np.atleast_1d(self.sample(tree.args[0]))
            start = int(self.rng.random() * len(values))
            gaps = values[start : start + self.pick((3, 12, 60))] - node.value
            gap = float(gaps[np.abs(np.where(gaps == 0, np.inf, gaps)).argmin()])
            return constant(node.value + gap) if math.isfinite(gap) else node
        factor = math.exp(self.rng.gauss(0, self.pick((0.05, 0.2, 0.7))))
        return constant(float(f"{node.value * factor:.4g}") if self.rng.random() < 0.9 else round(node.value))

    def _regrouped(self, test: Node) -> Node:
        name, levels = test.value
        level = self.pick(
            self.grammar.data.categories[name].levels if len(levels) < 2 or self.rng.random() < 0.6 else levels
        )
        return member(name, sorted({*levels} ^ {level}) or levels)

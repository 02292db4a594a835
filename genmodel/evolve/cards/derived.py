"""Derived variables: a ratio or product of two or three columns, or a plain sum or difference of like ones."""

import itertools
from collections.abc import Iterator, Sequence
from functools import reduce
from random import Random
from typing import NamedTuple

import numpy as np

from genmodel.evolve.cards.teacher import Teacher
from genmodel.evolve.cards.variables import NumberVariable
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Node
from genmodel.formula.tree import COLUMN, call, column

_BINS = 12
_OPERATORS = {False: {1: "*", -1: "/"}, True: {1: "+", -1: "-"}}


class Recipe(NamedTuple):
    """Columns, each with a sign: its exponent in a product or, if `summed`, its weight in a sum."""

    summed: bool
    parts: tuple[tuple[str, int], ...]

    @property
    def tree(self) -> Node:
        (first, _), *rest = sorted(self.parts, key=lambda part: -part[1])
        return reduce(
            lambda tree, part: call(_OPERATORS[self.summed][part[1]], tree, column(part[0])), rest, column(first)
        )

    @property
    def turned(self) -> Recipe:
        return Recipe(self.summed, tuple((name, -sign) for name, sign in self.parts))


def recipe_of(tree: Node) -> Recipe | None:
    summed = tree.op in ("+", "-")

    def parts(node: Node, sign: int) -> list[tuple[str, int]]:
        if node.op not in _OPERATORS[summed].values():
            return [(node.value if node.op == COLUMN else "", sign)]
        return parts(node.args[0], sign) + parts(node.args[1], -sign if node.op in ("-", "/") else sign)

    found = parts(tree, 1)
    return Recipe(summed, tuple(sorted(found))) if 2 <= len(dict(found)) == len(found) <= 3 else None


class Derivations:
    """The variables that some numbers can give, and a quick estimate of what each would add to the teacher."""

    def __init__(self, variables: Sequence[NumberVariable], sample: Sample, grammar: Grammar) -> None:
        self.sample, self.grammar, self.numbers = sample, grammar, sample.data.numbers
        self.variables = {v.tree.value: v for v in variables}
        self._logs: dict[str, np.ndarray] = {}
        self._few = slice(None, None, sample.count // 1000 + 1)
        self._written: dict[Recipe, Recipe | None] = {}

    def pairs(self) -> Iterator[Node]:
        for names, summed, sign in itertools.product(itertools.combinations(self.variables, 2), (False, True), (1, -1)):
            if tree := self.written(Recipe(summed, tuple(sorted(zip(names, (1, sign)))))):
                yield tree

    def extensions(self, tree: Node) -> Iterator[Node]:
        """A variable of two columns with each third."""
        recipe = recipe_of(tree)
        for part in itertools.product(self.variables, (1, -1)) if recipe and len(recipe.parts) == 2 else ():
            if recipe and part[0] not in dict(recipe.parts):
                yield from filter(None, [self.written(Recipe(recipe.summed, tuple(sorted([*recipe.parts, part]))))])

    def inverse(self, tree: Node) -> Node | None:
        """A ratio upside down, if a card can hold that."""
        recipe = recipe_of(tree)
        return recipe.turned.tree if recipe and not recipe.summed and self._allows(recipe.turned) else None

    def written(self, recipe: Recipe | None) -> Node | None:
        """A recipe as a card would write it, the right way up; None if a card cannot hold it."""
        if recipe is None or not all(name in self.variables for name, _ in recipe.parts):
            return None
        if recipe not in self._written:
            ways = list(filter(self._allows, (recipe, recipe.turned)))
            best = min(ways, key=self._awkwardness) if len(ways) > 1 else ways[0] if ways else None
            self._written |= dict.fromkeys((recipe, recipe.turned), best)
        return found.tree if (found := self._written[recipe]) else None

    def _allows(self, recipe: Recipe) -> bool:
        signs = [sign for _, sign in recipe.parts]
        ops = {_OPERATORS[recipe.summed][sign] for sign in sorted(signs)[:-1]}
        if 1 not in signs or not ops <= self.grammar.ops.keys() or self.grammar.sign(recipe.tree) is None:
            return False
        if self.grammar.bars(recipe.tree):
            return False
        numbers = [self.numbers[name] for name, _ in recipe.parts]
        if not recipe.summed:
            plain = not any(number.offset or number.clause.origin for number in numbers)
            return plain and all(n.reach[0] > 0 or (n.reach[0] == 0 < sign) for n, sign in zip(numbers, signs))
        if numbers[0].clause.origin and sorted(signs) != [-1, 1]:
            return False
        pairs = itertools.combinations((name for name, _ in recipe.parts), 2)
        return len({number.unit for number in numbers}) == 1 and all(itertools.starmap(self.sample.data.alike, pairs))

    def _awkwardness(self, recipe: Recipe) -> float:
        """A difference reads best if it is mostly positive, and a ratio if it has no long tail."""
        values = self.sample(recipe.tree)[self._few].astype(float)
        return float(-values.mean() if recipe.summed else values.std() / (values.mean() + 1e-300))

    def promise(self, tree: Node, teacher: Teacher, effects: dict[str, np.ndarray]) -> float:
        """The nats of a step function of the variable: beside its columns' `effects`, or in their place."""
        recipe = recipe_of(tree)
        assert recipe
        values = (
            self.sample(tree)
            if recipe.summed
            else reduce(np.add, (sign * self._log(name) for name, sign in recipe.parts))
        )
        low, high = np.quantile(values[self._few], (0.03, 0.97))
        if not high > low:
            return 0.0
        bins = ((values - low) * np.float32((_BINS - 2) / (high - low)) + 1).clip(0, _BINS - 1).astype(np.intp)
        own = reduce(np.add, (effects[name] for name, _ in recipe.parts))
        weighted = teacher.mass * own
        mass, pull, fitted = (np.bincount(bins, each, _BINS) for each in (teacher.mass, teacher.pull, weighted))
        mass += 1e-9 * mass.sum()
        return float(max(pull**2 @ (1 / mass), (pull + fitted) ** 2 @ (1 / mass) - weighted @ own)) / 2

    def _log(self, name: str) -> np.ndarray:
        if name not in self._logs:
            values = self.sample(column(name))
            self._logs[name] = np.log(np.maximum(values, values[values > 0].min(initial=np.inf) / 2))
        return self._logs[name]

    def varied(self, tree: Node, partner: Node | None, rng: Random) -> Node | None:
        """With one column more, less or exchanged. A `partner` supplies the new column, with its sign."""
        recipe, other = recipe_of(tree), recipe_of(partner) if partner else None
        if not (recipe and self.variables):
            return None
        new = rng.choice(other.parts) if other else (rng.choice(list(self.variables)), rng.choice((1, -1)))
        parts = dict(rng.sample(recipe.parts, 2 if rng.random() < 0.7 else 1)) | dict([new])
        return self.written(Recipe(recipe.summed, tuple(sorted(parts.items())))) if len(parts) > 1 else None

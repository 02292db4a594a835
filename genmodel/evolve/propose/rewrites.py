"""Mutations that make the formula smaller: cutting a branch out of a term, and merging two terms into one."""

import itertools
from collections.abc import Hashable, Iterator

import numpy as np

from genmodel.evolve.fit.constants import tuned
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.propose.thresholds import as_step, sharpened
from genmodel.evolve.propose.variation import Variation, graft
from genmodel.evolve.space.normal import plain
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Node
from genmodel.formula.simplify import build
from genmodel.formula.sums import summands
from genmodel.formula.tree import CONSTANT, MEMBER, Path, call, constant, member, skeleton

_ONE = constant(1)
_REST = 12  # generations before a term is cut again: meanwhile its best cuts live in the population
_TUNED = 4  # of a term's cuts. Moving its other constants often makes a cut several times cheaper
_MERGES = 10


class Pruner:
    def __init__(self, variation: Variation) -> None:
        self.variation = variation
        self._due: dict[Hashable, int] = {}
        self._calls = 0

    def __call__(self, fit: Fit, count: int) -> list[Node]:
        """Smaller versions of up to `count` of the terms, and of some pairs of them."""
        rng, sample, trees = self.variation.rng, fit.likelihood.sample, []
        self._calls += 1
        due = [j for j, term in enumerate(fit.terms) if self._due.get(skeleton(term), 0) <= self._calls]
        for j in rng.sample(due, min(len(due), count)):
            self._due[skeleton(term := fit.terms[j])] = self._calls + _REST
            smaller = cuts(sample, term)
            trees += smaller + parts(term) + as_step(sample, term)
            for cut in rng.sample(smaller, min(len(smaller), _TUNED)):
                trees += tuned(fit, cut, j + 1)[:1] + sharpened(fit, cut, j + 1)
        if count > 1 or self._calls % 5 == 0:
            merged = list(merges(fit, [self.variation.grammar.facts(term).columns for term in fit.terms]))
            trees += rng.sample(merged, min(len(merged), _MERGES))
        return trees


def cuts(sample: Sample, term: Node) -> list[Node]:
    """The term with each branch in turn held at its mean, or with one operator or level left out."""
    places: list[tuple[Path, Node]] = [((), term)]
    trees: list[Node] = []
    for path, node in places:
        places += [((*path, i), arg) for i, arg in enumerate(node.args) if arg.op != CONSTANT]
        for branches in _simpler(sample, node):
            smaller = (tree for branch in branches if (tree := plain(graft(term, path, branch))).size < term.size)
            trees += itertools.islice(smaller, 1)
    sample.work += 60 * len(places) + 60 * len(trees)
    return [tree for tree in dict.fromkeys(trees) if tree.op != CONSTANT]


def _simpler(sample: Sample, node: Node) -> Iterator[list[Node]]:
    """Each way to simplify a node, as stand-ins for it from the most faithful to the smallest."""

    def some(tree: Node) -> np.ndarray:
        return np.atleast_1d(sample(tree))[:: sample.count // 256 + 1].astype(float)

    values, inner = some(node), [arg for arg in node.args if arg.op != CONSTANT]
    yield [constant(mean := values.mean())]
    if node.op in ("+", "-", "min", "max") or (node.op == "*" and len(inner) == 1):
        yield from ([arg] for arg in inner)
    elif len(inner) == 1 and len(own := some(inner[0])) == len(values):  # a curve gives way to the line through it
        centred = own - own.mean()
        slope = centred @ values / (centred @ centred)
        line = call("+", call("*", slope, inner[0]), mean - slope * own.mean())
        yield [line, call("*", own @ values / (own @ own), inner[0]), inner[0]]
    if node.op == "^" and node.args[1].op == CONSTANT and 0 < (power := node.args[1].value) < 0.8:
        yield [call("*", mean ** (1 - 0.5 / power), call("sqrt", node.args[0]))]
    if node.op == MEMBER and len(levels := node.value[1]) > 1:
        yield from ([member(node.value[0], [own for own in levels if own != level])] for level in levels[:6])


def parts(term: Node) -> list[Node]:
    """The term multiplied out, one level deep, so that each part can have its own weight."""
    factors = _factors(term)
    sums = [i for i, factor in enumerate(factors) if factor.op in ("+", "-")]
    return [_product([*factors[:i], part, *factors[i + 1 :]]) for i in sums for _, part in summands(factors[i])]


def merges(fit: Fit, columns: list[frozenset[str]]) -> Iterator[Node]:
    """Pairs of terms as one: with a common factor taken out, under one weight, or as one curve of their column."""
    weights = fit.weights.tolist()
    factors = [_factors(term) for term in fit.terms]
    for i, j in itertools.combinations(range(len(weights)), 2):
        a, b, ratio = fit.terms[i], fit.terms[j], weights[j] / (weights[i] or 1)
        if common := [factor for factor in factors[i] if factor in factors[j]]:
            rest = (_product([factor for factor in factors[n] if factor not in common]) for n in (i, j))
            yield _product([*common, build("+", next(rest), build("*", constant(ratio), next(rest)))])
        elif 0.75 < abs(ratio) < 1.33:
            yield build("+" if ratio > 0 else "-", a, b)
        if columns[i] == columns[j] and len(columns[i]) == 1:
            for outer, inner in ((a, b), (b, a)):
                if outer.op in ("min", "max") and not outer.args[0].args:
                    yield graft(outer, (0,), inner)


def _factors(term: Node) -> list[Node]:
    return [factor for arg in term.args for factor in _factors(arg)] if term.op == "*" else [term]


def _product(factors: list[Node]) -> Node:
    tree = _ONE
    for factor in factors:
        tree = build("*", tree, factor)
    return tree

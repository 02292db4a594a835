"""Directed mutation: asks the screen about places in the formula, and turns its finds into trees."""

from typing import Any, NamedTuple

import numpy as np

from genmodel.evolve.fit.constants import chained, is_smooth, slopes
from genmodel.evolve.fit.weights import Fit, standardize
from genmodel.evolve.propose.blends import blends
from genmodel.evolve.propose.edits import edited
from genmodel.evolve.propose.screen import Find, Screen
from genmodel.evolve.propose.thresholds import sharpened
from genmodel.evolve.propose.variation import Variation, graft
from genmodel.evolve.propose.waves import waves
from genmodel.evolve.space.normal import plain
from genmodel.formula import Node
from genmodel.formula.simplify import build, shift_of, shifted
from genmodel.formula.tree import COLUMN, CONSTANT, Path, call, constant, walk

_WIDTH = 24  # columns screened in one generation
_BRANCHES = 18  # and so many trees of several columns
_PLACES = 16
_FINDS = 24
_STRONG = 30  # nats from which a new threshold is worth placing more finely than the screen's bins can


class _Place(NamedTuple):
    kind: str  # "term": a new one; "factor": a new term that is `node` times the find; "plus", "times": inside `tree`
    sensitivity: Any
    nodes: int
    node: Node
    tree: Node
    path: Path = ()


class Seeder:
    def __init__(self, variation: Variation) -> None:
        self.variation, self.sample, self.rng = variation, variation.sample, variation.rng
        self.screen = Screen(self.sample, variation.grammar)
        self._sources = self.screen.sources
        self._branches: list[Node] = []
        self._calls = 0
        self._leaves: np.ndarray | None = None

    def __call__(self, fit: Fit, node_price: float) -> list[Node]:
        """`node_price` is what a change costs besides its size, in nodes."""
        seeds = self._wide(fit) if self._calls % 4 == 0 or not fit.terms else []
        self._calls += 1
        if self._calls % 2:
            self._branches = self._useful_branches(fit)
        one = constant(1)
        places = [_Place("term", 1, 4, one, one)] * 2
        places += filter(None, (self._place(fit) for _ in range(_PLACES - 2)))
        sensitivities = np.empty((len(places), self.sample.count), np.float32)
        for i, place in enumerate(places):
            sensitivities[i] = place.sensitivity
        bent = np.array([0, 1] + [self.rng.random() < 0.2 for _ in places[2:]], np.float32)
        nodes = np.array([place.nodes * (0.5 + self.rng.random()) for place in places], np.float32)
        for find in self.screen(fit, sensitivities, [*self._sources, *self._branches], nodes, bent, node_price, _FINDS):
            seeds += self._trees(places[find.place], find)
            if places[find.place].kind == "term" and find.gain > _STRONG:
                seeds += sharpened(fit, find.shape, 0)
        if fit.terms:
            (term,) = self.rng.choices(range(1, len(fit.basis)), [term.size + 2 for term in fit.terms])
            seeds += edited(fit, term, self.variation, node_price + 1)
        return seeds

    def _useful_branches(self, fit: Fit) -> list[Node]:
        """Small branches of the formula, and blends of its columns, to be screened as if they were columns."""
        variation = self.variation
        nodes = dict.fromkeys(node for term in fit.terms for node in walk(term))
        branches = [node for node in nodes if node.size <= 9 and len(variation.grammar.facts(node).columns) > 1]
        branches = self.rng.sample(branches, min(len(branches), _BRANCHES // 2))
        columns = [node for node in nodes if node.op == COLUMN]
        branches += blends(fit, variation, columns, _BRANCHES - len(branches))
        self.sample.work += (
            len(branches) * (250 + self.sample.count / 50) + self.sample.count * len(self._sources) / 200
        )
        return [
            tree for tree in dict.fromkeys(map(plain, branches)) if tree.args and 0 < np.ptp(self.sample(tree)) < np.inf
        ]

    def _wide(self, fit: Fit) -> list[Node]:
        """The plain leaves that follow the residual most. On a wide table they also decide what is screened."""
        leaves = self.variation.leaves
        if self._leaves is None:
            self._leaves = self.sample.matrix(leaves)
            standardize(self._leaves)
            np.nan_to_num(self._leaves, copy=False, posinf=0, neginf=0)
        self.sample.work += 50 + self._leaves.size / 4000
        best = [leaves[i] for i in np.argsort(-np.abs(self._leaves @ fit.residual), kind="stable")[:16]]
        seeds = best + self.screen.groups(fit)
        if self._calls % 32 == 4 and len(leaves) > 12:
            seeds += self._pairs(fit, self._leaves)
        if self._calls % 16 == 4 and "sin" in self.variation.grammar.ops:
            columns = [source for source in self._sources if isinstance(source, Node) and source.op == COLUMN]
            seeds += waves(fit, [*columns, *self._branches], 4)
        if self._calls == 0:
            seeds += self._gaps(self._leaves)
        if len(sources := self.screen.sources) > _WIDTH + 8:
            used = sorted({name for term in fit.terms for name in self.variation.grammar.facts(term).columns})
            self.rng.shuffle(used)
            names = [*used[: _WIDTH // 2], *(tree.column for tree in best[: _WIDTH // 4])]
            wanted = [s for s in sources if (s if isinstance(s, str) else s.column) in names]
            self._sources = list(dict.fromkeys([*wanted, *self.rng.sample(sources, _WIDTH)]))[:_WIDTH]
        return seeds

    def _pairs(self, fit: Fit, values: np.ndarray) -> list[Node]:
        """Products of two leaves that say nothing alone.

        One matrix product finds each leaf's best partner, on a wide table from some of the rows; all the rows then
        rank those pairs. Values are held in, or the luck of two rare flags would outdo every real product.
        """
        leaves, values, count = self.variation.leaves, values.clip(-2, 2), self.sample.count
        rows = min(count, max(500, int(4e9 / len(values) ** 2)))
        self.sample.work += 100 + rows * len(values) * (len(values) + 30) / 25_000 + values.size / 300
        first = self.rng.randint(0, count - rows)
        weighted, some = values * fit.residual, slice(first, first + rows)
        partners = np.abs(weighted[:, some] @ values[:, some].T).argmax(axis=1)
        weighted *= values[partners]
        sureness = weighted.sum(axis=1) ** 2 / (np.vecdot(weighted, weighted) + 1e-30)
        best = np.argsort(-sureness, kind="stable")[:8].tolist()
        pairs = list(dict.fromkeys(tuple(sorted((i, int(partners[i])))) for i in best))[:4]

        def centred(i: int) -> Node:
            return shifted(leaves[i], -float(self.sample(leaves[i]).mean()))

        return [
            build("*", *factors) for i, j in pairs for factors in ((leaves[i], leaves[j]), (centred(i), centred(j)))
        ]

    def _gaps(self, values: np.ndarray) -> list[Node]:
        """Differences of columns that all but coincide, such as the start and the end of an event."""
        columns = [i for i, leaf in enumerate(self.variation.leaves) if leaf.op == COLUMN][:200]
        some = values[columns, :: values.shape[1] // 500 + 1]
        pairs = np.argwhere(np.triu(np.corrcoef(some) > 0.98, 1))[:20] if len(columns) > 1 else ()
        return [call("-", self.variation.leaves[columns[j]], self.variation.leaves[columns[i]]) for i, j in pairs]

    def _place(self, fit: Fit) -> _Place | None:
        variation, u = self.variation, self.rng.random()
        if u < 0.3 or not fit.terms:
            node = variation.piece()
            if self.rng.random() < 0.4:
                node = variation.grown(node)
            values = self.sample(node)
            if self.rng.random() < 0.4 and values.ndim:
                node = shifted(shift_of(node)[0], shift_of(node)[1] - float(values.mean()))
            return _Place("factor", self.sample(node), node.size + 6, node, node) if values.ndim else None
        j = self.rng.randrange(len(fit.terms))
        tree = fit.terms[j]
        path = variation.place(tree)[0] if self.rng.random() < 0.8 else ()
        node, sensitivity = tree, float(fit.weights[j])
        for depth, i in enumerate(path):
            if (node.args[i].op == CONSTANT and node.op not in ("min", "max")) or not is_smooth(node, i):
                path = path[:depth]
                break
            node, sensitivity = node.args[i], chained(sensitivity, slopes(self.sample, node)[i])
        if path and (node.op == CONSTANT or self.rng.random() < 0.6):
            return _Place("plus", sensitivity, 4, node, tree, path)
        return _Place("times", sensitivity * self.sample(node), 4, node, tree, path)

    def _trees(self, place: _Place, find: Find) -> list[Node]:
        shape, node = find.shape, place.node
        if place.kind == "term":
            return [shape]
        if place.kind == "factor":
            return [build("*", node, shape), build("*", node, shifted(shape, -find.mean))]
        step = build("*", constant(find.slope), shape)
        level = 1 - find.slope * find.mean
        if place.kind == "plus":
            bare = build("+", node, step)
            branches = [build("-", bare, constant(find.slope * find.mean))]
            if not shift_of(node)[1] and node.op != CONSTANT:
                branches.append(bare)
            if 0.4 < abs(find.slope) < 2.5:
                branches.append(build("+" if find.slope > 0 else "-", node, shape))
        else:
            branches = [build("*", node, build("+", step, constant(level)))]
            if find.slope * find.mean < 0:  # falling like a reciprocal
                branches.append(build("/", node, build("-", constant(2 - level), step)))
            if abs(level) < 0.5:
                branches.append(build("*", node, build("*", constant(1 / find.mean), shape)))
        return [graft(place.tree, place.path, branch) for branch in branches]

"""The screen: which shape of which column would help most at a given place in the formula.

A place is known by its sensitivity, the derivative of the sum with respect to it. Two histograms of each column, of
sensitivity times residual and of squared sensitivity, give the score test of every shape of that column at once: each
threshold, hinge, log and level. The winners join the population as seeds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Node
from genmodel.formula.digits import shortest
from genmodel.formula.tree import COLUMN, MEMBER, call, member

BINS = 32
_QUANTILES = np.concatenate([[0.003, 0.01, 0.025], np.linspace(0.05, 0.95, BINS - 7), [0.975, 0.99, 0.997]])
_SMOOTH = ("", "log", "sqrt", "^", "/")
_KINKED = (">", "min", "max", "abs")
_SHAPES = len(_SMOOTH) + len(_KINKED) * (BINS - 1)
_EXTRA_NODES = np.repeat([0, 1, 1, 2, 2, 2, 2, 2, 3], [1] * len(_SMOOTH) + [BINS - 1] * len(_KINKED))


class Find(NamedTuple):
    place: int
    shape: Node
    slope: float  # the best multiple of sensitivity * (shape - mean)
    mean: float
    gain: float  # nats


class _Binned:
    """One column's bins, and each shape's value in each bin. A shape that does not apply is all zeros."""

    def __init__(self, sample: Sample, grammar: Grammar, source: Node | str) -> None:
        self.source = source
        self.shapes = np.zeros((_SHAPES, BINS), np.float32)
        self.centres = np.zeros(_SHAPES)
        self.extra = _EXTRA_NODES + (2 if isinstance(source, str) else source.size - 1)
        if isinstance(source, str):
            self._bin_levels(sample, source)
        else:
            self._bin_values(sample, grammar, source)

    def _bin_levels(self, sample: Sample, name: str) -> None:
        category = sample.data.categories[name]
        self.levels = np.argsort(-category.counts, kind="stable")[: BINS - 1]
        self.levels = self.levels[category.counts[self.levels] >= sample.data.least]
        bins = np.full(len(category.levels) + 1, BINS - 1, np.uint8)
        bins[self.levels] = np.arange(len(self.levels))
        self.bins = bins[sample.codes(name)]
        self.shapes[1 : len(self.levels) + 1] = np.eye(len(self.levels), BINS)
        self.extra = np.full(_SHAPES, 2)

    def _bin_values(self, sample: Sample, grammar: Grammar, leaf: Node) -> None:
        values = sample(leaf)
        order = np.sort(values)
        # A value that fills many bins gets one, which leaves the others to the rest: amounts are often mostly 0.
        most = max(len(order) // (2 * BINS), 1)
        thinned = np.append(order[:most], order[most:][order[most:] != order[:-most]])
        edges = np.unique(thinned[(_QUANTILES * (len(thinned) - 1)).astype(int)])
        self.edges = edges = edges[edges < order[-1]]
        ends = np.searchsorted(order, edges, side="right")
        self.next = order[ends]
        self.bins = (values > edges[:, None]).sum(axis=0, dtype=np.uint8)
        starts = np.append(0, ends)
        x = np.zeros(BINS)
        x[: len(starts)] = np.add.reduceat(order, starts, dtype=float) / np.diff(np.append(starts, len(order)))
        x[len(starts) :] = x[len(starts) - 1]
        shapes = np.zeros((_SHAPES, BINS))
        shapes[0] = x
        low = sample.data.numbers[leaf.value].reach[0] if leaf.op == COLUMN else float(order[0])
        self.log = "log" if low > 0 else "log1p" if low == 0 else "slog"
        if len(edges) > 1:
            smooth = (np.log(x) if low > 0 else np.sign(x) * np.log1p(np.abs(x)), np.sqrt(x), x * x, 1 / x)
            for i, (op, shape, ok) in enumerate(zip((self.log, "sqrt", "^", "/"), smooth, (1, low >= 0, 1, low > 0))):
                shapes[i + 1] = shape if ok and op in grammar.ops else 0
            cut = edges[:, None].astype(float)
            kinked = (
                np.arange(BINS) > np.arange(len(edges))[:, None],
                np.minimum(x, cut),
                np.maximum(x, cut),
                abs(x - cut),
            )
            for i, (op, shape) in enumerate(zip(_KINKED, kinked)):
                if op in grammar.ops:
                    shapes[len(_SMOOTH) + i * (BINS - 1) :][: len(edges)] = shape
        self.centres = shapes[:, min(BINS // 2, len(edges)) // 2].copy()
        self.shapes[:] = shapes - self.centres[:, None]

    def shape(self, index: int) -> Node:
        leaf = self.source
        assert isinstance(leaf, Node)
        if index < len(_SMOOTH):
            return (leaf, call(self.log, leaf), call("sqrt", leaf), call("^", leaf, 2), call("/", 1, leaf))[index]
        kind, edge = divmod(index - len(_SMOOTH), BINS - 1)
        low, high = float(self.edges[edge]), float(self.next[edge])
        if _KINKED[kind] == ">":
            return call(">", leaf, shortest(low, low, low + 0.99 * (high - low)))
        return call("abs", call("-", leaf, low)) if _KINKED[kind] == "abs" else call(_KINKED[kind], leaf, low)


class Screen:
    def __init__(self, sample: Sample, grammar: Grammar) -> None:
        self.sample, self.grammar = sample, grammar
        leaves = sample.data.leaves
        self.sources: list[Node | str] = [leaf for leaf in leaves if leaf.op != MEMBER]
        self.sources += dict.fromkeys(leaf.value[0] for leaf in leaves if leaf.op == MEMBER)
        self._binned: dict[Node | str, _Binned] = {}
        self._chosen: Sequence[Node | str] = ()

    def _choose(self, sources: Sequence[Node | str]) -> None:
        self._binned = {
            source: binned
            for source, binned in self._binned.items()
            if not (isinstance(source, Node) and source.args) or source in sources
        }
        for source in sources:
            if source not in self._binned:
                self._binned[source] = _Binned(self.sample, self.grammar, source)
        self._chosen, self._columns = sources, [self._binned[source] for source in sources]
        count, width = self.sample.count, len(sources)
        bins = np.array([binned.bins for binned in self._columns]).T + np.arange(width, dtype=np.int32) * BINS
        starts = np.arange(count + 1, dtype=np.int32) * width
        self._binner = sparse.csc_array((np.ones(bins.size, np.float32), bins.ravel(), starts), (width * BINS, count))
        self._shapes = np.array([binned.shapes for binned in self._columns])
        self._squares, self._tilted = self._shapes**2, self._shapes * self._shapes[:, :1]
        self._extra = np.array([binned.extra for binned in self._columns], np.float32)[:, :, None]

    def __call__(
        self,
        fit: Fit,
        sensitivities: np.ndarray,
        sources: Sequence[Node | str],
        nodes: np.ndarray,
        bent: np.ndarray,
        node_price: float,
        count: int,
    ) -> list[Find]:
        """The best finds by gain per node. Place `i` costs `nodes[i]` besides its shape; if `bent[i]`, the column's
        straight line is taken as given, which finds the best knot for a column that the formula has already."""
        if sources != self._chosen:
            self._choose(sources)
        places = len(sensitivities)
        self.sample.work += 400 + places * len(sources) * (4 + self.sample.count / 2500) + 25 * count
        size = np.abs(sensitivities).max(axis=1, keepdims=True)
        sensitivities = np.nan_to_num(sensitivities / size, copy=False)
        mass = sensitivities * sensitivities
        both = np.empty((self.sample.count, 2 * places), np.float32)
        both[:, :places] = (sensitivities * fit.residual).T
        both[:, places:] = (mass if fit.curvature is None else mass * fit.curvature).T
        histograms = (self._binner @ both).reshape(len(sources), BINS, 2 * places)
        pulls, masses = histograms[:, :, :places], histograms[:, :, places:]
        total = masses.sum(axis=1, keepdims=True)
        pulls = pulls - masses * (pulls.sum(axis=1, keepdims=True) / total)
        pull, mean, square = self._shapes @ pulls, self._shapes @ masses / total, self._squares @ masses
        spread = square - mean * mean * total
        shared = (self._tilted @ masses - mean * mean[:, :1] * total) * bent
        shared[:, 0] = 0
        lean = shared / (spread[:, :1] + 1e-30)
        pull, spread = pull - lean * pull[:, :1], spread - lean * shared
        slope = np.where(spread > 1e-4 * square, pull / spread, 0)
        gain = slope * pull / np.float32(2 * fit.dispersion)
        merit = gain / (self._extra + nodes + np.float32(node_price))
        best = merit.argmax(axis=1)
        tops = np.nan_to_num(np.take_along_axis(merit, best[:, None], 1)[:, 0])
        tops[tops < np.sort(tops, axis=0)[-min(3, len(sources))]] = 0  # a place has three finds at most
        finds = []
        for flat in np.argsort(-tops, axis=None, kind="stable")[:count].tolist():
            j, i = divmod(flat, places)
            if not tops[j, i] > 0:
                break
            binned, index = self._columns[j], int(best[j, i])
            if isinstance(binned.source, str):
                order = binned.levels
                shape = self.group(
                    binned.source,
                    order,
                    pulls[j, : len(order), i],
                    masses[j, : len(order), i],
                    index - 1,
                    float(total[j, 0, i]),
                )
            else:
                shape = binned.shape(index)
            centre = float(mean[j, index, i] + binned.centres[index])
            finds.append(Find(i, shape, float(slope[j, index, i] / size[i, 0]), centre, float(gain[j, index, i])))
        return finds

    def group(
        self, name: str, codes: np.ndarray, pulls: np.ndarray, masses: np.ndarray, first: int, total: float
    ) -> Node:
        """The level `first`, with those that lean the same way, as far as each adds a tenth to the gain per node."""
        pulls = pulls * np.sign(pulls[first])
        order = np.argsort(-pulls / np.sqrt(masses + 1e-30), kind="stable")[:40]
        pull, mass = np.cumsum(pulls[order]), np.cumsum(masses[order])
        merit = pull**2 / (mass * np.maximum(1 - mass / total, 1e-3) + 1e-30) / (np.arange(len(order)) + 12)
        levels = self.sample.data.categories[name].levels
        return member(name, sorted(levels[code] for code in codes[order[: int(merit.argmax()) + 1]]))

    def groups(self, fit: Fit) -> list[Node]:
        """For each category with more levels than bins, its highest and its lowest group."""
        found = []
        for name, category in self.sample.data.categories.items():
            if (width := len(category.levels)) >= BINS:
                codes = self.sample.codes(name) + 1
                pulls = np.bincount(codes, fit.residual, width + 1)[1:]
                masses = np.bincount(codes, fit.curvature, width + 1).astype(float)
                total, masses = float(masses.sum()), masses[1:] + masses.mean()  # a rare level is shrunk towards 0
                for first in (int(pulls.argmax()), int(pulls.argmin())):
                    found.append(self.group(name, np.arange(width), pulls, masses, first, total))
        return found

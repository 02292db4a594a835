"""What a line can be a function of: a number, a category, or a variable derived from a few numbers.

Each is binned once. A function of it is then known by its values at a few points, two in each bin of a number, and
fitting one needs only sums over the bins.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from genmodel.evolve.space.sample import Sample
from genmodel.formula import Node
from genmodel.formula.digits import shortest
from genmodel.formula.tree import column, columns_of, missing

_BINS = 40
_TAILS = np.array([0.002, 0.005, 0.012])  # further quantiles at each end
_MOST_LEVELS = 120
_WILD = 4  # times the range of the middle 98% of the rows
_CLIFF = 0.3  # of the target's variance
_HEAP = 0.03  # the share of the rows from which one value has a bin to itself


class Variable:
    """`basis` has a row for each row of the sample, which weighs the points that it lies between."""

    tree: Node
    basis: sparse.csr_array
    bins: np.ndarray
    counts: np.ndarray  # of the rows in each bin

    @cached_property
    def columns(self) -> frozenset[str]:
        return frozenset(columns_of(self.tree))

    def rows(self, tables: np.ndarray) -> np.ndarray:
        """Functions of the variable, from their values at the points to those on the rows."""
        return (self.basis @ tables.T).T

    def gram(self, mass: np.ndarray) -> np.ndarray:
        """The points' weighted inner products."""
        return np.diag(np.bincount(self.bins, mass, len(self.counts)))

    def _set_bins(self, bins: np.ndarray, count: int) -> None:
        self.bins, self.counts = bins, np.bincount(bins, minlength=count)


class CategoryVariable(Variable):
    """The points are the common levels, then the blanks, then all the rare levels. Ordered ones are in order."""

    def __init__(self, sample: Sample, name: str) -> None:
        category, self.name, self.tree = sample.data.categories[name], name, column(name)
        common = np.argsort(-category.counts, kind="stable")[:_MOST_LEVELS]
        common = common[category.counts[common] >= sample.data.least]
        if category.order is not None:  # a rare level still has its neighbours
            common = category.order
        self.levels = [category.levels[code] for code in common]
        self.blank = missing(name) if missing(name) in sample.data.leaves else None
        places = np.full(len(category.levels) + 1, len(common) + 1)
        places[common] = np.arange(len(common))
        places[-1] -= self.blank is not None
        self._set_bins(places[sample.codes(name)], len(common) + 2)
        shape = sample.count, len(self.counts)
        self.basis = sparse.csr_array((np.ones(sample.count), self.bins, np.arange(sample.count + 1)), shape)


class NumberVariable(Variable):
    """Bins end at `edges`, which are round numbers. After them comes a bin for each flag: blank, or a code."""

    def __init__(self, sample: Sample, tree: Node, flags: Sequence[Node] = ()) -> None:
        self.tree, self.flags = tree, flags
        values, raised = sample(tree), [sample(flag) > 0 for flag in flags]
        ordered = np.sort(values[~np.any(raised, axis=0)] if flags else values)
        ordered = ordered if len(ordered) else values[:1]
        self.low, self.high, self.median = (float(ordered[i]) for i in (0, -1, len(ordered) // 2))
        bottom, top = (float(ordered[i]) for i in (len(ordered) // 100, -1 - len(ordered) // 100))
        self.has_wild_tail = self.high - top > _WILD * (top - bottom)
        self.cliffs = [] if tree.args else _cliff(values, sample.target)
        self.edges = _edges(ordered, self.cliffs)
        self.ordinary = len(self.edges) + 1  # bins
        bins = np.searchsorted(self.edges.astype(values.dtype), values)
        for i, rows in enumerate(raised):
            bins[rows] = self.ordinary + i
        self._set_bins(bins, self.ordinary + len(flags))
        self._set_points(values.astype(float))

    def _set_points(self, values: np.ndarray) -> None:
        """A bin's two points are the means of its values below and above its own mean."""
        bins, count = self.bins, len(self.counts)
        self.means = np.bincount(bins, values, count) / np.maximum(self.counts, 1)
        halves = 2 * bins + (values > self.means[bins])
        sizes = np.bincount(halves, minlength=2 * count)
        points = np.bincount(halves, values, 2 * count) / np.maximum(sizes, 1)
        self.points = np.where(sizes > 0, points, self.means.repeat(2))
        gaps = self.points[1::2] - self.points[::2]
        self._between = (values - self.points[::2][bins]) / np.where(gaps > 0, gaps, np.inf)[bins]
        weights, places = np.column_stack([1 - self._between, self._between]), 2 * bins[:, None] + (0, 1)
        starts = np.arange(0, 2 * len(bins) + 1, 2)
        self.basis = sparse.csr_array((weights.ravel(), places.ravel(), starts), (len(bins), 2 * count))

    def gram(self, mass: np.ndarray) -> np.ndarray:
        upper = mass * self._between
        total, first, second = (
            np.bincount(self.bins, v, len(self.counts)) for v in (mass, upper, upper * self._between)
        )
        gram, low = np.zeros((len(self.points),) * 2), np.arange(0, len(self.points), 2)
        gram[low, low], gram[low + 1, low + 1] = total - 2 * first + second, second
        gram[low, low + 1] = gram[low + 1, low] = first - second
        return gram

    @cached_property
    def is_derived(self) -> bool:
        return bool(self.tree.args)

    @cached_property
    def flag_tables(self) -> np.ndarray:
        return np.eye(len(self.counts))[self.ordinary :].repeat(2, axis=1)

    @cached_property
    def heaps_at_zero(self) -> bool:
        """Whether 0 is a state of its own, as in an amount that many rows lack."""
        lowest = self.counts[0] / self.counts[: self.ordinary].sum() if self.ordinary > 8 else 0
        return bool(self.low == 0 and lowest >= _HEAP and self.edges[0] == 0)

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each ordinary point's place from 0 to 1: half by its share of the rows, half by its share of the bins."""
        counts = self.counts[: self.ordinary]
        shares = counts / max(counts.sum(), 1) + 1 / len(counts)
        points = self.points[: 2 * self.ordinary]
        spread = np.outer(points[1::2] - points[::2] > 1e-6 * np.abs(points[::2]), (-0.25, 0.25))
        return (((shares.cumsum() - shares / 2)[:, None] + spread * shares[:, None]) / shares.sum()).ravel()


def _cliff(values: np.ndarray, target: np.ndarray) -> list[float]:
    """The value after which the target jumps, if one step explains much of it. Quantiles would miss the place."""
    order = np.argsort(values)
    ordered, centred = values[order], (target - target.mean())[order] / (np.ptp(target) or 1)
    below = np.arange(1, len(values))
    explained = centred.cumsum()[:-1] ** 2 * len(values) / (below * below[::-1]) * (ordered[1:] > ordered[:-1])
    return [float(ordered[explained.argmax()])] if explained.max(initial=0) > _CLIFF * (centred @ centred) else []


def _edges(ordered: np.ndarray, cliffs: Sequence[float]) -> np.ndarray:
    """Round numbers near the quantiles, and just above the `cliffs`. No bin is empty."""
    firsts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    distinct, counts = ordered[firsts].astype(float), np.diff(firsts, append=len(ordered))
    if len(distinct) <= _BINS + 8:
        edges = [_edge(distinct, i) for i in range(len(distinct) - 1)]
    else:
        # A value that would fill many bins counts as one bin's worth, which leaves the others to the rest.
        capped = np.minimum(counts, len(ordered) / _BINS)
        for _ in range(3):
            capped = np.minimum(counts, max(capped.sum() / _BINS, 1))
        shares = np.concatenate([_TAILS, np.arange(1, _BINS) / _BINS, 1 - _TAILS[::-1]])
        marks = distinct[np.unique(np.searchsorted(capped.cumsum(), shares * capped.sum()))]
        reach = np.diff(marks, prepend=distinct[0], append=distinct[-1]) / 2
        edges = [shortest(mark, mark - below, mark + above) for mark, below, above in zip(marks, reach, reach[1:])]
        heaps = np.flatnonzero(counts >= _HEAP * len(ordered))
        edges = [
            _edge(distinct, i)
            for i in (*heaps, *heaps - 1, *np.searchsorted(distinct, cliffs))
            if 0 <= i < len(distinct) - 1
        ] + edges
    below, kept = np.unique(np.searchsorted(ordered, np.array(edges, ordered.dtype), side="right"), return_index=True)
    return np.array(edges)[kept[(below > 0) & (below < len(ordered))]]


def _edge(distinct: np.ndarray, i: int) -> float:
    """The shortest number that parts a value from the next."""
    value = float(f"{distinct[i]:.7g}")
    return shortest(value, value, value + 0.9 * (distinct[i + 1] - value)) if value else 0.0

"""A paired bootstrap whose cost is one sort of each contender's scores, however many the rows and the resamples.

Rows, or whole groups, are dealt at random into buckets, and it is the buckets that are drawn with replacement. Each
bucket's rows are totalled once by band of score, so all the resampled gains curves are one matrix product. With no
more rows than buckets and bands, this is the ordinary bootstrap exactly.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import special

from genmodel.measure.gains import Gains, descending
from genmodel.measure.ranks import ratio

RESAMPLES = 1000
BUCKETS = 400
BANDS = 400
_SLOW_RESAMPLES = 200  # for a measure that has to be recomputed from the rows,
_SLOW_ROWS = 10_000  # and of about this many of them


class Bootstrap:
    """Every method gives a figure for the rows as they are, followed by one for each resample.

    The resamples are the same in every call, so the difference of two results is a paired one. A row keeps its
    weight when it is drawn: weights say how much a row matters, and add nothing to the evidence.
    """

    def __init__(
        self, target: np.ndarray, weights: np.ndarray | None = None, groups: np.ndarray | None = None, seed: int = 0
    ) -> None:
        random = np.random.default_rng(seed)
        units = np.arange(len(target)) if groups is None else np.unique(groups, return_inverse=True)[1]
        self.size = min(int(units.max()) + 1, BUCKETS)
        self.bucket = (random.permutation(int(units.max()) + 1) % self.size)[units]
        self.target, self.weights, self.seed = target, weights, seed
        self.each = np.ones(len(target)) if weights is None else weights
        draws = random.multinomial(self.size, np.full(self.size, 1 / self.size), RESAMPLES)
        self.counts = np.vstack([np.ones(self.size), draws])

    @property
    def widening(self) -> float:
        """The factor that makes up for having few units to draw, as Student's t does."""
        spare = max(self.size - 1, 1)
        return float(np.sqrt(self.size / spare) * special.stdtrit(spare, 0.975) / special.ndtri(0.975))

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self._total(values * self.each) / self._total(self.each)

    def gains(self, scores: np.ndarray) -> Gains:
        order, lasts, cutoffs = descending(scores)
        if len(lasts) > BANDS:
            # The steps are finest at the top, where lift is read, and a large tie keeps a band to itself.
            reached = self.each[order].cumsum()[lasts]
            ends = np.searchsorted(reached, np.linspace(0, 1, BANDS + 1)[1:] ** 1.5 * reached[-1])
            kept = np.unique(np.r_[ends, ends[np.diff(ends, append=-1) == 0] - 1, len(lasts) - 1].clip(0))
            lasts, cutoffs = lasts[kept], cutoffs[kept]
        width = len(lasts) + 1
        cells = self.bucket[order] * width + np.repeat(np.arange(1, width), np.diff(lasts, prepend=-1))
        rows, amount = (
            self.counts @ np.bincount(cells, values[order], self.size * width).reshape(-1, width).cumsum(axis=1)
            for values in (self.each, self.each * self.target)
        )
        return Gains(rows, amount, np.append(np.inf, cutoffs))

    def gini(self, curves: Gains) -> np.ndarray:
        return ratio(curves.area(), self._best_area)

    def apply(self, measure: Callable[..., float], scores: np.ndarray) -> np.ndarray:
        """Any `measure(target, scores, weights)`. A large table is resampled in part, and the spread scaled down."""
        size = min(max(self.size * _SLOW_ROWS // len(scores), 20), self.size)
        part = np.flatnonzero(self.bucket < size)
        draws = np.random.default_rng(self.seed).multinomial(size, np.full(size, 1 / size), _SLOW_RESAMPLES)
        figures = np.full(_SLOW_RESAMPLES + 1, np.nan)
        for i, counts in enumerate([np.ones(size, dtype=int), *draws]):
            rows = np.repeat(part, counts[self.bucket[part]])
            if np.ptp(target := self.target[rows]):
                figures[i] = measure(target, scores[rows], None if self.weights is None else self.weights[rows])
        return figures[0] + (figures - figures[0]) * np.sqrt(size / self.size)

    @cached_property
    def _best_area(self) -> np.ndarray:
        area = self.gains(self.target).area()
        return np.where(area > 1e-9 * area[0], area, np.nan)  # a resample may have drawn no event

    def _total(self, values: np.ndarray) -> np.ndarray:
        return self.counts @ np.bincount(self.bucket, values, self.size)


def interval(estimate: float, figures: np.ndarray, widen: float = 1.0) -> tuple[float, float]:
    """The 95% percentile interval from a `Bootstrap` result, set about the exact `estimate`."""
    shifts = figures[1:] - figures[0]
    shifts = shifts[np.isfinite(shifts)]
    if not len(shifts):
        return np.nan, np.nan
    low, high = estimate + widen * np.quantile(shifts, [0.025, 0.975])
    return float(low), float(high)

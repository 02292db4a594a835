"""Codes and typos in a target: a few values that a gap parts from all the others, as no heavy tail is parted."""

import itertools
import math
import re
from dataclasses import dataclass

import numpy as np

from genmodel.errors import counted
from genmodel.table.categories import spelling

_MOST = 10  # distinct strays at each end
_TAIL = 30  # values from which the weight of a tail is estimated
_CODE = re.compile(r"-?(9*[6-9]|9{2,}[0-9]|6{2,}|7{2,}|8{2,}|1{4,})(\.9+)?|-[1-5]|-?3276[78]|65535|-?214748364[78]")


@dataclass(frozen=True)
class Strays:
    counts: dict[float, int]  # the rows that hold each value
    rows: np.ndarray  # True where the target holds one
    low: float  # the range of the other values
    high: float

    def __str__(self) -> str:
        held = " and ".join(f"{spelling(value)} in {counted(count, 'row')}" for value, count in self.counts.items())
        return f"{held}, apart from its other values ({self.low:.6g} to {self.high:.6g})"


def find_strays(target: np.ndarray) -> Strays | None:
    """The codes and typos among a target's numbers (NaN where blank), if there are any. Zero is never one."""
    values, counts = np.unique(target[np.isfinite(target)], return_counts=True)
    size, total = len(values), int(counts.sum())
    cuts = itertools.product(_cuts(values), _cuts(values[::-1]))
    for below, above in sorted(cuts, key=sum, reverse=True):
        if not 0 < below + above <= size - 2:
            continue
        inner = slice(below, size - above)
        # The lower end is judged as the upper end of the values' mirror image.
        low = _End(values[inner][::-1], counts[inner][::-1], values[:below][::-1], counts[:below], -1, total)
        high = _End(values[inner], counts[inner], values[inner.stop :], counts[inner.stop :], 1, total)
        if low.is_stray() and high.is_stray():
            strays = {float(values[i]): int(counts[i]) for i in (*range(below), *range(inner.stop, size))}
            return Strays(strays, np.isin(target, list(strays)), float(values[below]), float(values[inner][-1]))
    return None


def _cuts(values: np.ndarray) -> list[int]:
    """How many of the first values might be strays. Unless they look like codes, a long step must set them apart."""
    if len(values) and _CODE.fullmatch(spelling(float(values[0]))):
        return list(range(_MOST + 1))
    steps = np.abs(np.diff(values[: _MOST + 2] / 2))
    return [0, *(np.flatnonzero(steps[:-1] / 3 >= steps[1:]) + 1).tolist()]


@dataclass(frozen=True)
class _End:
    """Distinct values in order towards one end: the body, and beyond it the outer ones that are in doubt."""

    body: np.ndarray
    body_counts: np.ndarray
    outer: np.ndarray
    outer_counts: np.ndarray
    direction: int
    total: int

    def is_stray(self) -> bool:
        if not len(self.outer):
            return True
        if not self.outer.all():
            return False
        if all(_CODE.fullmatch(spelling(value)) for value in self.outer.tolist()):
            return self._is_negative_code() or self._is_far_code() or self._is_far()
        return self._is_far()

    @property
    def rows(self) -> int:
        return int(self.outer_counts.sum())

    @property
    def is_scale(self) -> bool:
        """Whether the body is a few whole numbers in a row: an outcome, a rating or a small count."""
        return len(self.body) <= 11 and bool((np.abs(np.diff(self.body)) == 1).all())

    def _distances(self, values: np.ndarray) -> np.ndarray:
        """From the body's median, in halves so that nothing overflows."""
        middle = self.body[(len(self.body) - 1) // 2] / 4 + self.body[len(self.body) // 2] / 4
        return np.maximum(np.abs(values / 2 - middle), np.finfo(float).tiny)

    @property
    def gap(self) -> float:
        """The log of how many times further out the nearest outer value lies than the body's last."""
        last, first = np.log(self._distances(np.array([self.body[-1], self.outer[0]])))
        return float(first - last)

    def _is_beyond_tail(self, surprise: float, *, both_tails: bool = False) -> bool:
        """Whether a Pareto tail like the body's leaves such a gap with a chance below exp(-surprise).

        The tail's index is Hill's estimate, and the bound allows for that estimate's own error.
        """
        count = min(_TAIL, len(self.body) // 4)
        if count < 3:
            return False
        tails = np.concatenate([self.body[: (count + 1) * both_tails], self.body[-count - 1 :]])
        logs = np.sort(np.log(self._distances(tails)))[-count - 1 :]
        gap = np.log(self._distances(self.outer[:1]))[0] - logs[-1]
        return bool(gap > (logs[1:] - logs[0]).sum() * math.expm1(surprise / count))

    def _is_far(self) -> bool:
        """Values of any spelling, if they are few and very far out."""
        if self.gap < math.log(8) or self.rows > max(1, self.total / 10) or len(self.outer) > max(3, self.total / 200):
            return False
        if self.is_scale:  # counts thin out before they end, and an outcome or a rating does not
            return self.gap > math.log(200) or (self.body_counts[-1] >= 15 and self.rows < self.body_counts[-1] / 3)
        return self._is_beyond_tail(12, both_tails=True)  # a pole throws a value to the other side now and then

    def _is_far_code(self) -> bool:
        """Values such as 99 or -999 need less of a gap, and less still where they repeat."""
        is_spike = self.rows >= max(3, self.total / 1000)
        if abs(self.outer[0]) < 10:
            is_apart = self.gap > math.log(2.4) and abs(self.outer[0] - self.body[-1]) >= 2
            return self.is_scale and is_spike and is_apart and self.rows < self.total / 4
        if self.gap > math.log(100):
            return len(self.body) < 12 or is_spike or self._is_beyond_tail(2)
        if self.is_scale:
            return self.gap > math.log(4)
        are_prices = np.mean(np.floor(self.body[-_TAIL:]) % 10 == 9) > 0.4
        if are_prices or self.gap < math.log(2 if is_spike else 3):
            return False
        return self._is_beyond_tail(1 if is_spike else 3)

    def _is_negative_code(self) -> bool:
        """Values such as -1 or -99, where nothing else is negative."""
        if self.direction > 0 or not self.outer[0] < 0 <= self.body[-1]:
            return False
        if self.outer[0] <= -66:
            return self.is_scale or len(self.body) >= 12
        if self.is_scale:  # -1, 0 and 1 can be a scale of its own, but not with hardly any -1
            return len(self.body) == 2 and self.rows <= self.total / 20 and self.rows < self.body_counts.min() / 3
        is_spike = self.rows >= 5 * self.body_counts[-3:].max()
        return bool(is_spike and self.rows < self.total / 2 and self.body[len(self.body) // 2] >= 10)

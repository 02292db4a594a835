"""What is new to a model in the rows that it is given: values outside its training range, and levels it never saw."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from genmodel.record.summaries import Summary, as_dates, as_numbers
from genmodel.table.privacy import FEW_ROWS

FAR = 0.5  # a value is far outside a range if it passes an end by more than this share of the range's width


@dataclass(frozen=True)
class Range:
    """A column's least and greatest training value. Dates are days since 1970. Its codes are never outside."""

    low: float
    high: float
    codes: tuple[float, ...] = ()
    dates: bool = False

    @classmethod
    def of(cls, summary: Summary, codes: tuple[float, ...] = (), dates: bool = False) -> Range | None:
        if summary.get("typical") is None or "range" not in summary:
            return None
        low, high = summary["range"]
        return cls(low, high, (*codes, *(code for code, _ in summary.get("codes", ()))), dates)

    @cached_property
    def widened(self) -> Range:
        """The range outside which a value is far outside this one."""
        margin = FAR * (self.high - self.low)
        return Range(self.low - margin, self.high + margin, self.codes, self.dates)

    def outside(self, cells: Any) -> np.ndarray:
        """For each cell, whether it lies outside. A blank does not, and an infinity is a blank."""
        values = as_numbers(cells)
        found = (values < np.float64(self.low)) | (values > np.float64(self.high))
        if found.any():
            found[found] = np.isfinite(beyond := values[found]) & ~np.isin(beyond, self.codes)
        return found

    def count_outside(self, cells: Any) -> int:
        values = as_numbers(cells)
        if not len(values):
            return 0
        # Nearly always none is, which the extremes show more quickly.
        least, most = (values.item(),) * 2 if len(values) == 1 else (np.fmin.reduce(values), np.fmax.reduce(values))
        if self.low <= float(least) and float(most) <= self.high:
            return 0
        return int(np.count_nonzero(self.outside(values)))

    def text(self, value: float) -> str:
        return str(as_dates(value))[:10] if self.dates else f"{value:,.6g}"

    def __str__(self) -> str:
        return f"{self.text(self.low)} to {self.text(self.high)}"


def least_rows_of_a_new_level(summary: Summary, rows: int) -> float:
    """Among `rows` rows, on how many a level that the model does not list must be, to be known as a new one.

    A model does not list its rare levels, so a level that is as rare as they were may be one of them.
    """
    if summary.get("typical") is None or "withheld" not in summary:
        return 1
    return FEW_ROWS * max(1, 2 * rows / max(summary["rows"], 1))

"""What the training rows say of each predictor: its fill, range and codes, for the search and the baselines."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from genmodel.formula import Clause, Node, cells
from genmodel.formula.digits import outward, shortest
from genmodel.formula.tree import COLUMN, MEMBER, column, walk
from genmodel.table import codes
from genmodel.table.rows import Rows

_MEDIAN_ROWS = 200_000


@dataclass(frozen=True)
class Number:
    """A number or date column. `take` gives `(value - offset) / unit`, which float32 can hold."""

    cells: np.ndarray  # with their blanks and codes
    clause: Clause
    blanks: int
    offset: float
    unit: float
    coded: tuple[int, ...] = ()  # how many rows have each of the clause's codes

    @property
    def reach(self) -> tuple[float, float]:
        low, high = self.clause.held or (0.0, 0.0)
        return (low - self.offset) / self.unit, (high - self.offset) / self.unit

    def amounts(self, rows: np.ndarray | slice) -> np.ndarray:
        """The cells, with NaN for a code as for a blank."""
        values = self.cells[rows].astype(float)
        for code in self.clause.codes:
            values[values == code] = np.nan
        return values

    def take(self, rows: np.ndarray | slice) -> np.ndarray:
        values = self.amounts(rows)
        if self.blanks or self.clause.codes:
            values[~np.isfinite(values)] = self.clause.fill
        return (values - self.offset) / self.unit if self.offset or self.unit != 1 else values


@dataclass(frozen=True)
class Category:
    codes: np.ndarray  # -1 for a blank
    levels: list[str]
    counts: np.ndarray
    clause: Clause
    order: np.ndarray | None = None  # of an ordered category: the codes of its levels, lowest first

    @cached_property
    def index(self) -> dict[str, int]:
        return {cells.level_key(level): code for code, level in enumerate(self.levels)}

    @property
    def blanks(self) -> int:
        return len(self.codes) - int(self.counts.sum())

    def commonest(self, most: int) -> np.ndarray:
        """The codes of the levels that have rows, the commonest first."""
        return np.argsort(-self.counts, kind="stable")[: min(most, np.count_nonzero(self.counts))]


class Predictors:
    """An offset, or a column that is all blank, is in neither `numbers` nor `categories`."""

    def __init__(self, rows: Rows, names: Iterable[str] | None = None) -> None:
        self.numbers: dict[str, Number] = {}
        self.categories: dict[str, Category] = {}
        columns = dict(rows.frame.items()) if names is None else {name: rows.frame[name] for name in names}
        columns.pop(rows.offset, None)
        firsts = [first for values in columns.values() if values.dtype.kind == "M" and pd.notna(first := values.min())]
        origin = min(firsts).date() if firsts else None  # one origin, so that the gap between two dates is `a - b`
        for name, values in columns.items():
            if isinstance(values.dtype, pd.CategoricalDtype):
                if category := _category(values, rows.ordered.get(name), rows.weights if rows.exposed else None):
                    self.categories[name] = category
            elif values.dtype.kind != "M":
                if number := _number(values.to_numpy(), None, _codes(rows, name, values.to_numpy())):
                    self.numbers[name] = number
            elif origin and (number := _number(cells.days(values, name, origin), origin, ())):
                self.numbers[name] = number

    def clauses(self, *trees: Node) -> dict[Node, Clause]:
        """The fills, codes, caps and date conversions of the columns whose values the trees read."""
        return {
            column(name): (self.numbers[name] if node.op == COLUMN else self.categories[name]).clause
            for tree in trees
            for node in walk(tree)
            if node.op in (COLUMN, MEMBER) and (name := node.column) is not None
        }


def _codes(rows: Rows, name: str, values: np.ndarray) -> tuple[float, ...]:
    """Those that were declared, and those that are found among the other values."""
    declared, usable, target = tuple(map(float, rows.codes.get(name, ()))), np.isfinite(values), rows.target
    if declared:
        usable &= ~np.isin(values, declared)
    if not usable.all():
        values, target = values[usable], target[usable]
    return tuple(sorted({*declared, *codes.detect(values, None if rows.binary else target)}))


def _number(values: np.ndarray, origin: date | None, its_codes: tuple[float, ...]) -> Number | None:
    usable = np.isfinite(values)
    if (blanks := len(values) - int(np.count_nonzero(usable))) == len(values):
        return None
    coded = tuple(int(np.count_nonzero(values == code)) for code in its_codes)
    if its_codes:
        usable &= ~np.isin(values, its_codes)
    filled = values if usable.all() else values[usable] if usable.any() else np.zeros(1)
    low, high = float(filled.min()), float(filled.max())
    some = filled[:: len(filled) // _MEDIAN_ROWS + 1]
    median, spread = float(np.partition(some, len(some) // 2)[len(some) // 2]), high - low
    slack = 1e-3 * min(spread, abs(median))
    fill = shortest(median, max(median - slack, low), min(median + slack, high))
    offset = shortest(low, low - spread / 2, low) if abs(median) > 2000 * spread > 0 else 0.0
    reach = max(abs(high - offset), abs(low - offset))
    unit = 1.0 if 1e-8 < reach < 1e12 or not reach else float(f"1e{math.floor(math.log10(reach))}")
    return Number(values, Clause(origin, fill, outward(low, high), its_codes), blanks, offset, unit, coded)


def _category(values: pd.Series, ordered: Sequence[str] | None, exposures: np.ndarray | None) -> Category | None:
    places, levels = values.array.codes, [str(level) for level in values.array.categories.tolist()]
    counts = np.bincount(places.astype(np.intp) + 1, minlength=len(levels) + 1)
    if counts[0] == len(places):
        return None
    # Blanks that were seen are a group of their own; one that was not is taken for the commonest level.
    sizes = counts[1:] if exposures is None or counts[0] else np.bincount(places, exposures)
    category = Category(places, levels, counts[1:], Clause(fill="" if counts[0] else levels[int(sizes.argmax())]))
    if ordered is None:
        return category
    keys = [key for key in map(cells.level_key, ordered) if key in category.index]
    return replace(category, order=np.array([category.index[key] for key in keys], np.intp))

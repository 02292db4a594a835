"""Deciding each column's kind, and reading its cells as that kind."""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genmodel.errors import GenmodelError, counted, quoted
from genmodel.table import categories, dates, durations, numbers, text
from genmodel.table.column import Column
from genmodel.table.declared import Declared
from genmodel.table.grid import CellError, Grid, has
from genmodel.table.levels import FLAGS
from genmodel.table.options import ReadOptions

WORD_SHARE = 0.05  # of a column's filled cells: with more words than this it is a category
_FIGURE = re.compile(r"(?m)[0-9∞]|^[-+]?inf(inity)?$")
type Typed = tuple[Any, Column]


class Typist:
    """Types the columns of one source. What one run of rows shows of a column's notation holds for the later runs."""

    def __init__(self, first: Grid, source: str, options: ReadOptions) -> None:
        self.source, self.options, self.delimiter = source, options, first.delimiter
        self.declared = Declared(options, first.names, source)
        self.sample = [cells[: 10 * text.PROBE] for cells in first.columns] if first.lines is not None else []
        self.marks: dict[str, str | None] = {}
        self.orders: dict[str, Any] = {}
        self.infinities: Counter[str] = Counter()
        self.remarks: dict[str, str] = {}  # one to a column

    @property
    def notes(self) -> list[str]:
        return [*self.remarks.values()] + [
            f"Column {quoted(name)}: {counted(count, 'infinite value')} taken as blank."
            for name, count in self.infinities.items()
        ]

    def __call__(self, name: str, cells: Any, grid: Grid, stored: Column | None = None) -> Typed:
        """The typed cells and their description. With `stored`, the kind is not guessed."""
        try:
            values, column = self._typed(name, cells, stored)
        except CellError as error:
            where = f"{self.source}, column {quoted(name)}, {grid.place(error.row)}"
            raise GenmodelError(f"{where}: {error.problem}") from None
        if column.kind == "category":
            return values, column
        if column.kind == "number" and (infinite := np.isinf(values)).any():
            self.infinities[name] += int(infinite.sum())
            values = np.where(infinite, np.nan, values)
        declared = self._with_blanks(name, column)
        values = _blanked(values, declared)
        if stored:
            return values, column
        if column.kind == "date":
            return values, declared
        is_plain = column.notation != "duration" and not (column.unit or column.symbol)
        notation = "flag" if is_plain and _is_zero_or_one(values) else column.notation
        return values, replace(declared, codes=self.declared.codes(name), notation=notation)

    def _with_blanks(self, name: str, column: Column) -> Column:
        blanks = self.declared.blanks(name, column.kind == "category")
        return replace(column, blanks=tuple(dict.fromkeys((*column.blanks, *blanks)))) if blanks else column

    def _typed(self, name: str, cells: Any, stored: Column | None) -> Typed:
        kind = stored.kind if stored else None
        if isinstance(cells, pa.Array | pa.ChunkedArray):
            if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
                return self._from_text(name, cells, stored)
            cells = _from_arrow(cells)
        sort = cells.dtype.kind
        if sort == "c":
            raise GenmodelError(f"Complex data not supported: column {quoted(name)} holds complex numbers")
        if (sort in "fiu" and kind in (None, "number")) or (sort == "b" and kind == "number"):
            return _floats(cells), stored or Column("number")
        if sort == "m" and kind in (None, "number"):
            return _floats(cells / np.timedelta64(1, "D")), stored or Column("number", notation="duration")
        if sort == "M" and kind in (None, "date"):
            moments = pd.DatetimeIndex(cells)
            values = (moments.tz_convert(None) if moments.tz else moments).to_numpy("M8[us]")
            return values, stored or Column("date", notation="zoned" if moments.tz else "")
        codes, seen = _factorized(cells)
        is_category = sort == "b" or isinstance(cells.dtype, pd.CategoricalDtype)
        if kind == "category" or (kind is None and (is_category or self._are_words(seen))):
            return self._category(name, codes, seen, stored)
        spelled = pa.array([categories.spelling(cell) for cell in seen], pa.string())
        return self._from_text(name, spelled.take(pa.array(codes, mask=codes < 0)), stored)

    def _are_words(self, seen: list[Any]) -> bool:
        """A quick way out for plain text: no cell has a digit, and some are not blank."""
        cells = [str(cell).strip().lower() for cell in seen[: text.PROBE + 1]]
        is_plain = len(cells) <= text.PROBE and not self.options.blank and not _FIGURE.search("\n".join(cells))
        return is_plain and not text.BLANKS.issuperset(cells)

    def _from_text(self, name: str, cells: Any, stored: Column | None) -> Typed:
        typed = None
        if stored is None or stored.kind != "category":
            typed = self._quantity(name, cells, stored)
        if typed is None:
            codes, seen = text.distinct(cells)
            return self._category(name, codes, seen.to_pylist(), stored)
        return typed

    def _category(self, name: str, codes: np.ndarray, seen: list[Any], stored: Column | None) -> Typed:
        if stored is None or (stored == Column("category") and has(self.options.category, name)):
            values, column = categories.learned(codes, seen, self.declared.blanks(name, category=True))
        else:
            values, column = categories.conformed(codes, seen, self._with_blanks(name, stored)), stored
        if doubt := categories.doubt(values.categories.tolist()):
            self.remarks.setdefault(name, f"Column {quoted(name)}: {doubt}")
        return values, column

    def _quantity(self, name: str, raw: Any, stored: Column | None) -> Typed | None:
        """Numbers or dates; None if the column is a category."""
        number, date = stored or Column("number"), stored or Column("date")
        blanks = self._with_blanks(name, number).blanks
        if not blanks and (typed := self._quickly(name, raw, number, date, stored)):
            return typed
        if not stored and _is_wordy(text.tidy(_spread(raw), blanks)):
            return None
        cells = text.tidy(raw, blanks)
        if typed := self._quickly(name, cells, number, date, stored):
            return typed
        if stored and stored.notation == "duration" and (readable := durations.readable(cells)).any():
            _require_all(text.flags(cells.is_valid()), readable, raw, "a duration", stored)
            return durations.values(cells), stored
        if stored and stored.kind == "number":
            cells = _as_digits(cells, stored)
        elif not stored and numbers.has_codes(cells):
            return None
        elif not stored and durations.are_durations(cells):
            return durations.values(cells), replace(number, notation="duration")

        filled = text.flags(cells.is_valid())
        share = 0.0
        if number.kind == "number":
            unit = stored.unit if stored else numbers.unit_of(cells)
            figures = numbers.Numbers(numbers.without_unit(cells, unit))
            share = figures.readable.sum() / filled.sum()
            if stored or share >= 1 - WORD_SHARE:
                _require_all(filled, figures.readable, raw, "a number", stored)
                mark = self.options.decimal or self.marks.get(name) or figures.settle_mark(self._usual_mark)
                self.marks[name] = mark
                return figures.values(mark or "."), stored or _formatted(figures, mark, unit)
        days = dates.Dates(cells)
        if stored or days.readable.sum() / filled.sum() >= 1 - WORD_SHARE:
            _require_all(filled, days.readable, raw, "a date", stored)
            order: Any = self.options.date_order or self.orders.get(name) or days.settle_order(date.date_order)
            self.orders[name] = order
            return days.values(order), replace(stored or _dated(cells), date_order=order)
        readable = figures.readable if share > 0.5 else days.readable
        if readable.sum() > filled.sum() / 2:
            word = quoted(raw[int((filled & ~readable).argmax())])
            self.remarks[name] = (
                f"Column {quoted(name)} is read as a category, as over {WORD_SHARE:.0%} of it is words such as {word}. "
                "If they mean blank, give --blank."
            )
        return None

    def _quickly(self, name: str, cells: Any, number: Column, date: Column, stored: Column | None) -> Typed | None:
        """A column that is written as programs write numbers or dates."""
        has_point = (self.options.decimal or self.marks.get(name)) != ","
        if number.kind == "number" and has_point and (values := numbers.plain(cells)) is not None:
            if (values[: text.PROBE] > np.floor(values[: text.PROBE])).any():
                self.marks[name] = "."
            elif not stored and numbers.has_codes(cells):
                return None
            return values, number
        if date.kind == "date" and (values := dates.iso(cells)) is not None:
            return values, stored or _dated(cells)
        return None

    def _usual_mark(self, cell: str) -> str | None:
        """The decimal mark of a column that leaves it open, going by the rest of the file."""
        if self.delimiter == "\t" and not self._shown_marks:
            return None if "," in cell else "."
        marks = self._shown_marks | ({"."} if self.delimiter in (",", "|", None) else set())
        return min(marks) if len(marks) == 1 else None

    @cached_property
    def _shown_marks(self) -> set[str]:
        columns = [numbers.Numbers(text.tidy(cells)) for cells in self.sample if pa.types.is_string(cells.type)]
        numeric = [each for each in columns if each.readable.sum() >= (1 - WORD_SHARE) * len(each.cells.drop_null())]
        return {mark for each in numeric if (mark := each.proven_mark())}


def _formatted(figures: numbers.Numbers, mark: str | None, unit: str) -> Column:
    column = Column("number", unit=unit, symbol=figures.symbol)
    if mark == ",":
        return replace(column, notation="comma")
    is_plain = not (unit or column.symbol or text.matches(figures.cells, ",").any())
    return column if is_plain else replace(column, notation="point")


def _dated(cells: Any) -> Column:
    return Column("date", notation="zoned" if dates.have_zones(cells) else "")


def _blanked(values: np.ndarray, column: Column) -> np.ndarray:
    """Without the numbers or dates that are declared to be blanks."""
    declared = column.blank_dates if column.kind == "date" else column.blank_numbers
    if not declared:
        return values
    blank = np.array("NaT" if column.kind == "date" else np.nan, values.dtype)
    with np.errstate(over="ignore"):  # a number beyond float32 is in no such column
        return np.where(np.isin(values, np.array(declared, values.dtype)), blank, values)


def _is_zero_or_one(values: np.ndarray) -> bool:
    parts = (values[: text.PROBE], values)
    return all(((part == 0) | (part == 1) | np.isnan(part)).all() for part in parts) and bool((values == 1).any())


def _as_digits(cells: Any, column: Column) -> Any:
    """A number column's tidy text, with digits in place of the flags that it may hold."""
    words = [word for word in FLAGS if column.notation == "flag" or word in ("true", "false")]
    digits = pa.array([str(int(FLAGS[word])) for word in words], cells.type)
    return pc.coalesce(pc.take(digits, pc.index_in(cells, pa.array(words, cells.type))), cells)


def _spread(cells: Any) -> Any:
    return cells.take(np.arange(0, len(cells), max(1, len(cells) // text.PROBE)))


def _is_wordy(sample: Any) -> bool:
    """A quick way out for plain text: most of a fair sample has no digit at all."""
    filled = sample.drop_null()
    return len(filled) >= 50 and text.matches(filled, _FIGURE.pattern).mean() < 0.5


def _require_all(filled: np.ndarray, readable: np.ndarray, raw: Any, noun: str, stored: Column | None) -> None:
    if (stray := filled & ~readable).any():
        row = int(stray.argmax())
        word = raw[row].as_py().strip()
        ways = [f"save it as {noun}" if numbers.is_number(word) else f"correct it, or give --blank {quoted(word)}"]
        ways += [] if stored else ["or name the column in --category"]
        raise CellError(row, f"{quoted(word)} is not {noun}{', as the model needs' * bool(stored)}: {', '.join(ways)}")


def _floats(cells: Any) -> np.ndarray:
    if not isinstance(cells.dtype, np.dtype):
        return cells.to_numpy(dtype=float, na_value=np.nan)
    return np.asarray(cells, dtype=np.float32 if cells.dtype == np.float32 else float)


def equality_codes(cells: Any) -> np.ndarray:
    """For raw cells of any kind, a code that is equal where they are: -1 for a null."""
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        cells = cells.to_pandas()
    return _factorized(cells)[0].astype(np.int32)


def _factorized(cells: Any) -> tuple[np.ndarray, list[Any]]:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        values = getattr(cells, "array", cells)
        return values.codes, values.categories.tolist()
    try:
        codes, seen = pd.factorize(cells)
    except TypeError:  # lists or mappings in the cells
        codes, seen = pd.factorize(pd.Series(cells).map(str, na_action="ignore"))
    return codes, pd.Index(seen).tolist()


def _from_arrow(cells: Any) -> Any:
    if pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.string()).cast(pa.float64())  # the direct cast is not correctly rounded
    if pa.types.is_null(cells.type):
        cells = pc.cast(cells, pa.float64())
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return cells.to_numpy(zero_copy_only=False)
    return cells.to_pandas(date_as_object=False, types_mapper={pa.bool_(): pd.BooleanDtype()}.get)

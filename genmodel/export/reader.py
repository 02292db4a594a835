"""What a target language must say about cells: how each is read as a level, a number or days."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from genmodel.export.code import Code, fill_in, joined, literal
from genmodel.formula import printing
from genmodel.table.column import Column
from genmodel.table.text import BLANKS

# As `score` reads them among numbers and dates, and as engines print what is not finite. Only ASCII, which every
# database can hold.
BLANK_WORDS = tuple(
    sorted({*filter(str.isascii, BLANKS), "-nan", "inf", "-inf", "+inf", "infinity", "-infinity", "+infinity"})
)


class Cell(NamedTuple):
    name: str
    column: Column
    code: Code
    text: Code  # trimmed and in lower case


class Reader(ABC):
    least = 5e-324  # the smallest size, but for 0, that `number` gives
    typed = False  # a number column can hold no text
    unreadable = ""  # what text gives that is no number, date or blank

    def cell(self, name: str, column: Column, code: Code) -> Cell:
        return Cell(name, column, code, code)

    def key(self, cell: Cell) -> Code:
        """A cell as `among` wants it."""
        return cell.code

    @abstractmethod
    def among(self, key: Code, keys: Sequence[str]) -> Code:
        """Whether a cell's `level_key` is one of these; a blank's is ""."""

    @abstractmethod
    def one_of(self, value: Code, numbers: Sequence[float]) -> Code:
        """Whether a value is one of these numbers. A blank is not."""

    @abstractmethod
    def code(self, cell: Cell) -> Code:
        """The number that a category's cell spells, or a blank. `007` spells none."""

    @abstractmethod
    def number(self, cell: Cell) -> Code:
        """A finite number or a blank; days, for a duration."""

    @abstractmethod
    def days(self, cell: Cell, origin: date) -> Code:
        """Days since midnight of `origin`, or a blank. A time with a zone is taken in UTC."""

    def is_filled(self, cell: Cell) -> Code | None:
        """Whether a cell is none of `BLANK_WORDS`. None in a language that stops on what it cannot read."""
        return None


def step(template: str, label: str, *args: Code, text: bool = False) -> Code:
    """Code that is safe on any row, and gets a name if it is used twice."""
    return replace(fill_in(template, *args), movable=True, label=label, text=text)


def blank_words(quote: Callable[[str], str]) -> Code:
    """One text that holds each of `BLANK_WORDS` between bars, so that an export lists them once."""
    return Code((quote(f"|{'|'.join(BLANK_WORDS)}|"),), movable=True, label="blanks", named=True, text=True)


def has_clock_levels(column: Column) -> bool:
    """Whether a category's levels are times of day, which loaders do not leave as text."""
    return bool(column.levels) and all(re.fullmatch("[0-9]+(:[0-9][0-9]){1,2}", level) for level in column.levels)


def unix_seconds(day: date) -> int:
    return (day - date(1970, 1, 1)).days * 86400


def listed[T](items: Sequence[T], write: Callable[[T], str] = printing.number) -> Code:  # type: ignore[assignment]
    lines = (", ".join(map(write, items[start : start + 8])) for start in range(0, len(items), 8))
    return Code(joined(",\n", map(literal, lines)).parts)

"""What is known of a column's cells."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Literal, Self

from genmodel.formula.cells import level_key
from genmodel.table.levels import FLAGS, appearance, code_value, code_values, is_flag

type DateOrder = Literal["dmy", "mdy"]
type Notation = Literal["", "flag", "code", "point", "comma", "duration", "zoned"]
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


@dataclass(frozen=True)
class Column:
    """How a column's cells are read. Decided once, at the fit, and obeyed by `score` and by every export.

    | `notation` | Kind | The training cells were |
    |---|---|---|
    | flag | category, number | yes and no, or 1 and 0; any spelling of either is read |
    | code | category | numbers, at least in part; 7.0 is the level 7 |
    | point, comma | number | formatted text, such as $1,200.50, with this decimal mark |
    | duration | number | lengths of time, read as days |
    | zoned | date | times with a zone |
    """

    kind: Literal["number", "category", "date"]
    levels: tuple[str, ...] = ()  # a category's known levels
    blanks: tuple[str, ...] = ()  # words, numbers and dates that the user declared to mean a blank
    date_order: DateOrder | None = None  # for a later file whose own dates leave it open
    unit: str = ""  # the word that was typed after each number
    codes: tuple[float, ...] = ()  # numbers that the user declared to be codes, not amounts
    notation: Notation = ""
    symbol: str = ""  # the currency or percent sign of formatted numbers
    spellings: tuple[str, ...] = ()  # in the training cells, of levels that they only look like
    named: tuple[str, ...] = ()  # of a category whose levels are unknown, those that a typed formula names
    aliases: tuple[tuple[str, str], ...] = ()  # cells that stand for a level that they do not look like, each with it
    counts: tuple[int, ...] = field(default=(), compare=False, repr=False)  # the rows of each level; never saved

    def tested_for(self, named: Iterable[str]) -> Self:
        """This category, with the notation that its levels show; if it has none, that the `named` levels show."""
        column = self if self.levels else replace(self, named=tuple(dict.fromkeys(filter(level_key, named))))
        keys = column._known.keys()
        # A formula that tests `sex = "F"` does not show that the column is a flag.
        shown = bool(self.levels) or len(keys) > 1 or all(len(key) > 1 for key in keys)
        if shown and is_flag(keys):
            return replace(column, notation="flag")
        numeric = any(key.isdigit() or code_value(key) is not None for key in keys)
        return replace(column, notation="code" if numeric else "")

    def keeping(self, levels: Iterable[str]) -> Self:
        """This category with only these levels, and no spelling of another."""
        kept = tuple(levels)
        spellings = tuple(cell for cell in self.spellings if self.level_of(cell) in ("", *kept))
        return replace(self, levels=kept, spellings=spellings, counts=())

    @cached_property
    def keys(self) -> frozenset[str]:
        """The `level_key` of each known level, and of a blank."""
        return frozenset(map(level_key, (*self.levels, "")))

    def level_of(self, cell: str) -> str | None:
        """The known level that a cell spells, "" if it is a blank, or else None."""
        key = appearance(cell)
        if (level := self._known.get(key) or self.flag_levels.get(key) or self._aliased.get(key)) is not None:
            return level
        if not key or key in self.blank_keys:
            return ""
        if (self.code_levels or self.blank_numbers) and (value := code_value(key)) is not None:
            return self.code_levels.get(value, "" if float(value) in self.blank_numbers else None)
        return None

    @cached_property
    def flag_levels(self) -> dict[str, str]:
        """The level that each other spelling of yes or no stands for."""
        if self.notation != "flag":
            letters = [key for key in self.named if appearance(key) in FLAGS]  # which a loader may make BOOLEAN
            words = {str(FLAGS[appearance(level)]).lower(): level for level in letters}
            return {word: level for word, level in words.items() if word not in self._known}
        levels: dict[bool, str] = {}
        for key, level in self._known.items():
            if key in FLAGS or code_value(key) in (0, 1):
                levels.setdefault(FLAGS.get(key, code_value(key) == 1), level)
        taken = self._known.keys() | self.blank_keys
        return {word: levels[truth] for word, truth in FLAGS.items() if truth in levels and word not in taken}

    @cached_property
    def code_levels(self) -> dict[Decimal, str]:
        """The level that each number stands for."""
        if not self.notation:
            return {}
        values = {value: self._known[key] for value, key in code_values(self._known, bool(self.levels)).items()}
        return {Decimal(word): level for word, level in self.flag_levels.items() if word.isdigit()} | values

    @cached_property
    def blank_keys(self) -> frozenset[str]:
        return frozenset(map(appearance, self.blanks))

    @cached_property
    def blank_numbers(self) -> tuple[float, ...]:
        """The declared blanks that are numbers, such as -999."""
        return tuple(value for word in self.blanks if (value := number_in(word)) is not None)

    @cached_property
    def blank_dates(self) -> tuple[datetime, ...]:
        """The declared blanks that are dates, such as 9999-12-31."""
        days = [word for word in self.blanks if _DAY.fullmatch(word)]
        return tuple(day for word in days if (day := _in_calendar(word)))

    @cached_property
    def _aliased(self) -> dict[str, str]:
        return {appearance(cell): level for cell, level in self.aliases}

    @cached_property
    def _known(self) -> dict[str, str]:
        return {appearance(level): level for level in self.levels or self.named}


def number_in(word: str) -> float | None:
    """The finite number that an option's value spells."""
    return float(word) if _NUMBER.fullmatch(word.strip()) and math.isfinite(float(word)) else None


def _in_calendar(word: str) -> datetime | None:
    try:
        return datetime.fromisoformat(word)
    except ValueError:
        return None

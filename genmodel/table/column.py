"""What is known of a column's cells."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from genmodel.formula.cells import level_key


@dataclass(frozen=True)
class Column:
    """How a column's cells are read. Decided once, at the fit."""

    kind: Literal["number", "category", "date"]
    levels: tuple[str, ...] = ()  # a category's known levels
    blanks: tuple[str, ...] = ()  # words of the user's that mean a blank
    date_order: str | None = None  # "dmy" or "mdy": for a later file whose own dates leave it open
    unit: str = ""  # the word that was typed after each number
    codes: tuple[float, ...] = ()  # numbers that the user declared to be codes, not amounts

    @cached_property
    def keys(self) -> frozenset[str]:
        """The `level_key` of each known level, and of a blank."""
        return frozenset(map(level_key, (*self.levels, "")))

"""Rows as their source holds them, before any column has a kind; and finding a column by name."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from genmodel.errors import GenmodelError, listed, quoted

MAX_COLUMNS = 20_000


@dataclass
class Grid:
    """A table, or a run of its rows."""

    names: list[str]
    columns: Any  # by position: Arrow arrays, or pandas or NumPy columns
    rows: int
    lines: np.ndarray | None = None  # where each row stands in its file
    delimiter: str | None = None  # of a text file
    durations: frozenset[str] = frozenset()  # a workbook's columns whose text stands for lengths of time

    def line(self, row: int) -> int:
        return row + 1 if self.lines is None else int(self.lines[row])

    def place(self, row: int) -> str:
        return f"{'line' if self.delimiter else 'row'} {self.line(row)}"

    def without(self, rows: Sequence[int] | np.ndarray) -> Grid:
        """For a text file or a sheet."""
        if not len(rows):
            return self
        assert self.lines is not None
        kept = np.delete(np.arange(self.rows), rows)
        return replace(
            self, columns=[cells.take(kept) for cells in self.columns], rows=len(kept), lines=self.lines[kept]
        )


class CellError(Exception):
    """A cell that cannot be read. Whoever knows the file and the column makes a GenmodelError of it."""

    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


def require_width(count: int, source: str) -> None:
    if count > MAX_COLUMNS:
        raise GenmodelError(f"{source} has too many columns; the limit is {MAX_COLUMNS:,}")


def find(wanted: Iterable[str], names: Sequence[str], source: str) -> dict[str, str]:
    """The table's spelling of each wanted name: itself, or the only one that differs just in case or spacing."""
    present = set(names)
    found = {name: name for name in wanted}
    absent = [name for name in found if name not in present]
    spare: dict[str, list[str]] = {}
    for name in present - found.keys() if absent else ():
        spare.setdefault(_loosely(name), []).append(name)
    for name in absent:
        matches = spare.pop(_loosely(name), [])
        if len(matches) != 1:
            near = matches or difflib.get_close_matches(str(name), present - found.keys(), n=1)
            hint = f"did you mean {quoted(min(near))}?" if near else f"it has {listed(names, 12)}"
            if len(names) == 1:
                hint += " (if that is several columns, give --delimiter or --header-row)"
            raise GenmodelError(f"{source} has no column {quoted(name)}: {hint}")
        found[name] = matches[0]
    return found


def has(names: Iterable[str], name: str) -> bool:
    return _loosely(name) in map(_loosely, names)


def _loosely(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).casefold().split())

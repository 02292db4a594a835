"""Where the table stands in a file: below titles, above totals and footnotes, among empty rows and columns."""

import itertools
import math
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genmodel.errors import GenmodelError, counted, quoted
from genmodel.table import text
from genmodel.table.grid import Grid
from genmodel.table.numbers import is_number

HEAD = 100  # rows in which the header is looked for
_JUDGED = 60  # columns: enough to tell a header from a title
_TOTAL = re.compile(r"(grand |overall )?(totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)
_FOOTNOTE = re.compile(r"[#*(`©]|[^:]*[^\W\d]:( |$)|(\S+ ){3}|end\b|\d+ (rows|records)", re.IGNORECASE)
_DATE = re.compile(r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}")


@dataclass(frozen=True)
class Header:
    names: list[str]  # "" where a column has none
    end: int  # how many rows come before the data
    notes: list[str]


def find_header(rows: Sequence[Sequence[str]], given: int | None, source: str) -> Header:
    """`rows` are the first of the file; `given` is the header's index among them, if the user has said."""
    cells = [[cell.strip() for cell in row] for row in rows]
    filled = [i for i, row in enumerate(cells) if any(row)]
    if not filled:
        raise GenmodelError(f"{source} is empty")
    if given is not None and given not in filled:
        raise GenmodelError(f"{source} has no column names on the line given as --header-row")
    body = [cells[i] for i in filled[len(filled) // 2 :]]
    used = sorted({j for row in body for j, cell in enumerate(row) if cell})[:_JUDGED]
    judged = [[row[j] if j < len(row) else "" for j in used] for row in cells]
    numeric = _numeric_columns([judged[i] for i in filled[len(filled) // 2 :]])
    at = _header_index(cells, judged, numeric) if given is None else given
    notes = [f"Skipped {counted(above, 'line')} above the header."] if (above := filled.index(at)) else []
    units = at + 1 < len(cells) and _is_units(judged[at + 1], numeric)
    if units:
        notes.append("Skipped a row of units below the header.")
    return Header([" ".join(name.splitlines()) for name in cells[at]], at + 1 + units, notes)


def _is_word(cell: str) -> bool:
    return cell.lower() not in text.BLANKS and not is_number(cell) and not _DATE.match(cell)


def _is_figure(cell: str) -> bool:
    return cell.lower() not in text.BLANKS and not _is_word(cell)


def _numeric_columns(body: list[list[str]]) -> list[bool]:
    return [sum(map(_is_figure, cells)) > sum(map(_is_word, cells)) for cells in zip(*body[-20:])]


def _header_index(cells: list[list[str]], judged: list[list[str]], numeric: list[bool]) -> int:
    """The first row that is no title, unless one that labels the columns better comes before the data."""
    counts = [sum(map(bool, row)) for row in judged]
    rows = [i for i, row in enumerate(cells) if any(row)]
    usual = statistics.median(counts[i] for i in rows[len(rows) // 2 :])

    def is_title(i: int, below: int) -> bool:
        texts = [cell for cell in cells[i] if cell]
        is_short = len(texts) == 1 or (len(texts) == 2 and texts[0].endswith(":"))
        names_all_but_an_index = len(numeric) == 2 and judged[i] == ["", *texts]
        is_data_below = counts[below] >= usual and not any(map(_is_word, cells[below]))
        return is_short and len(numeric) > 1 and not names_all_but_an_index and not is_data_below

    at = next((i for i, below in itertools.pairwise(rows) if not is_title(i, below)), rows[0])
    for i in rows[rows.index(at) + 1 :] if any(numeric) else ():
        if _labels(judged[i], numeric):
            if counts[i] > counts[at] or (counts[i] == counts[at] and not any(cells[i - 1])):
                at = i
        elif counts[i] >= usual:
            break
    return at


def _labels(row: list[str], numeric: list[bool]) -> bool:
    """Whether a row has a word over every column of numbers."""
    return all(_is_word(cell) for cell, number in zip(row, numeric) if number)


def _is_units(row: list[str], numeric: list[bool]) -> bool:
    words = [number for cell, number in zip(row, numeric) if _is_word(cell)]
    return not any(map(_is_figure, row)) and all(words) and len(set(row) - {""}) > 1 and len(words) > 1


def is_footnote(row: Sequence[str]) -> bool:
    return not any(cell.strip() for cell in row[1:]) and bool(_FOOTNOTE.match(row[0].strip()))


def trimmed(grids: Iterable[Grid], source: str, notes: list[str]) -> Iterator[Grid]:
    """The runs of a table's rows, without what surrounds the data. There is always at least one."""
    kept: list[int] = []
    last: Grid | None = None
    empty = 0
    for grid in grids:
        if last is None:
            kept = [j for j, name in enumerate(grid.names) if name or not is_empty(grid.columns[j]).all()]
        for j in sorted(set(range(len(grid.names))) - set(kept)):
            if not (blank := is_empty(grid.columns[j])).all():
                raise GenmodelError(f"{source}, {grid.place(int(blank.argmin()))}: column {j + 1} has no name")
        names = [grid.names[j] or f"column {j + 1}" for j in kept]
        grid = replace(grid, names=names, columns=[grid.columns[j] for j in kept])
        grid = _without(grid, _rows_of(grid, names))  # files joined end to end repeat their header
        if len(kept) > 1:  # in a lone column, an empty line is a blank cell
            empty += len(rows := _rows_of(grid, [""] * len(kept)))
            grid = _without(grid, rows)
        if last is not None and last.rows and grid.rows:
            yield last
        if last is None or grid.rows:
            last = grid
    assert last is not None
    if empty:
        notes.append(f"Skipped {counted(empty, 'empty row')}.")
    yield _without_footer(last, notes)


def is_empty(cells: Any) -> np.ndarray:
    if not pa.types.is_string(cells.type):
        return text.flags(cells.is_null())
    return ~text.flags(pc.not_equal(pc.utf8_trim(cells, " \t\xa0\x1a"), ""))


def _rows_of(grid: Grid, wanted: list[str]) -> np.ndarray:
    """The rows that read as `wanted`. Nearly always the first column rules out all."""
    rows = np.arange(grid.rows)
    for cells, cell in zip(grid.columns, wanted):
        if not len(rows):
            break
        cells = cells if len(rows) == grid.rows else cells.take(rows)
        same = text.flags(pc.equal(pc.utf8_trim(text.as_text(cells), " \ufeff"), cell)) if cell else is_empty(cells)
        rows = rows[same]
    return rows


def _without(grid: Grid, rows: np.ndarray) -> Grid:
    if not len(rows):
        return grid
    assert grid.lines is not None
    kept = np.delete(np.arange(grid.rows), rows)
    return replace(grid, columns=[cells.take(kept) for cells in grid.columns], rows=len(kept), lines=grid.lines[kept])


def _without_footer(grid: Grid, notes: list[str]) -> Grid:
    end = grid.rows
    if len(grid.names) == 1:
        while end and not grid.columns[0][end - 1].is_valid:
            end -= 1
    while len(grid.names) > 1 and end > max(1, grid.rows - HEAD) and (label := _footer_label(grid, end - 1)):
        end -= 1
        notes.append(f"Skipped {grid.place(end)}, below the data: {quoted(label)}.")
    lines = None if grid.lines is None else grid.lines[:end]
    return replace(grid, columns=[cells[:end] for cells in grid.columns], rows=end, lines=lines)


def _footer_label(grid: Grid, row: int) -> str | None:
    """The first text of a row that is a footnote or the totals; None for a row of data."""

    def last(cells: Any, count: int) -> list[str]:
        return [(cell or "").strip() for cell in text.as_text(cells[max(0, row + 1 - count) : row + 1]).to_pylist()]

    assert grid.lines is not None
    cells = [last(column, 1)[0] for column in grid.columns]
    j, label = next(((j, cell) for j, cell in enumerate(cells) if cell), (0, ""))
    is_total = _TOTAL.fullmatch(label) and not any(map(_is_word, cells[j + 1 :]))
    if not (is_total or is_footnote(cells)):
        return None
    above = [last(column, HEAD)[:-1] for column in grid.columns[: j + _JUDGED]]
    if label in above[j] or 2 * sum(is_footnote([cell]) for cell in above[j]) > len(above[j]):
        return None
    if grid.lines[row] > grid.lines[row - 1] + 1 or any(map(_is_figure, above[j])):
        return label
    if not is_total:
        return label if len(cells) > 2 else None
    # "Total" can be a level too. Totals leave some cell blank, or are as large as the rows above together.
    blanks = any(not cell and any(column) for cell, column in zip(cells, above))
    sums = any(0 < 0.99 * sum(map(_digits, column)) <= _digits(cell) < math.inf for cell, column in zip(cells, above))
    return label if blanks or sums else None


def _digits(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return 0.0

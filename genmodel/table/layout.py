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
_SURE_FOOTNOTE = re.compile(
    r"(data )?(sources?|notes?|quelle|copyright|(generated|exported|printed|updated)[\w ]*):|©|[#*]+ |```"
    r"|\(?[\d,]+ (rows|records)|end of (report|file|data|table)",
    re.IGNORECASE,
)
_DASHES = re.compile(r"[-–—=]+")
_LABEL = re.compile(r"[(\[].*[)\]]|units?:?|text|str(ing)?|name|id|code|category|label|y(es)?/no?|#.*", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°^²³$€£¥].*|\w{1,4}/\w{1,4}|[kmcnµμ]?(m|g|s|l|w|v|j|hz|pa|mol|wh)|[thkan]|ft|in|lbs?|oz|mi|mph"
    r"|bar|psi|ppm|rpm|db|deg|rad|pct|percent|(sec|second|min|minute|hr|hour|day|week|month|yr|year|unit|count)s?"
    r"|usd|eur|gbp|chf|jpy|cad|aud|inr|cny|dollars|euros",
    re.IGNORECASE,
)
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
    numeric = numeric_columns([judged[i] for i in filled[len(filled) // 2 :]])
    at = _header_index(cells, judged, numeric) if given is None else given
    notes = [f"Skipped {counted(above, 'line')} above the header."] if (above := filled.index(at)) else []
    end = at + 1
    for i in [i for i in filled if i > at][:2]:  # units, a rule of dashes, or both
        if not _is_units(judged[i], numeric, judged[i + 1 :]):
            break
        end = i + 1
    if end > at + 1:
        notes.append("Skipped a row of units below the header.")
    return Header([" ".join(name.splitlines()) for name in cells[at]], end, notes)


def is_word(cell: str) -> bool:
    return cell.lower() not in text.BLANKS and not is_number(cell) and not _DATE.match(cell)


def is_figure(cell: str) -> bool:
    return cell.lower() not in text.BLANKS and not is_word(cell)


def numeric_columns(body: list[list[str]]) -> list[bool]:
    return [sum(map(is_figure, cells)) >= max(1, sum(map(is_word, cells))) for cells in zip(*body[-20:])]


def _header_index(cells: list[list[str]], judged: list[list[str]], numeric: list[bool]) -> int:
    """The first row that is no title, unless one that labels the columns better comes before the data."""
    counts = [sum(map(bool, row)) for row in judged]
    rows = [i for i, row in enumerate(cells) if any(row)]
    usual = statistics.median(counts[i] for i in rows[len(rows) // 2 :])

    def is_title(i: int, below: int) -> bool:
        texts = [cell for cell in cells[i] if cell]
        is_short = len(texts) == 1 or (len(texts) == 2 and texts[0].endswith(":"))
        names_all_but_an_index = len(numeric) == 2 and judged[i] == ["", *texts]
        is_data_below = counts[below] >= usual and not any(map(is_word, cells[below]))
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
    return all(is_word(cell) for cell, number in zip(row, numeric) if number)


def _is_units(row: list[str], numeric: list[bool], below: list[list[str]]) -> bool:
    """Whether a row says what the columns are measured in, or only rules off the header."""
    filled = [(j, cell) for j, cell in enumerate(row) if cell]
    if not filled or any(map(is_figure, row)):
        return False
    recurring = [any(other[j] == cell for other in below) for j, cell in filled]
    if all(_DASHES.fullmatch(cell) for _, cell in filled):
        lacks_cells = any(not cell and all(other[j] for other in below if any(other)) for j, cell in enumerate(row))
        return lacks_cells or (len(filled) > 1 and not any(recurring))  # or else dashes are this file's blanks
    words = [(j, cell) for j, cell in filled if is_word(cell) and not _DASHES.fullmatch(cell)]
    if any(not numeric[j] and not _LABEL.fullmatch(cell) for j, cell in words):
        return False
    units = {cell for j, cell in words if numeric[j]}
    is_new = not any(recurs for recurs, each in zip(recurring, filled) if each in words)
    return len(units) > 1 or (is_new and any(map(_UNIT.fullmatch, units)))


def is_footnote(row: Sequence[str]) -> bool:
    return not any(cell.strip() for cell in row[1:]) and bool(_FOOTNOTE.match(row[0].strip()))


def trimmed(grids: Iterable[Grid], source: str, notes: list[str], *, every_row: bool = False) -> Iterator[Grid]:
    """The runs of a table's rows, without what surrounds the data. There is always at least one.

    With `every_row`, rows of blanks stay, and so does a last row that may be either data or a footnote.
    """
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
        grid = grid.without(_rows_of(grid, names))  # files joined end to end repeat their header
        if len(kept) > 1 and not every_row:  # in a lone column, an empty line is a blank cell
            empty += len(rows := blank_rows(grid))
            grid = grid.without(rows)
        if last is not None and last.rows and grid.rows:
            yield last
        if last is None or grid.rows:
            last = grid
    assert last is not None
    if empty:
        notes.append(f"Skipped {counted(empty, 'empty row')}.")
    yield _without_footer(last, notes, every_row)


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


def blank_rows(grid: Grid) -> np.ndarray:
    return _rows_of(grid, [""] * len(grid.names))


def _without_footer(grid: Grid, notes: list[str], every_row: bool) -> Grid:
    end = grid.rows
    if len(grid.names) == 1:
        while end and not grid.columns[0][end - 1].is_valid:
            end -= 1
        return grid.without(range(end, grid.rows))
    start = end  # of the last rows that are blank, or have the shape of a footnote or of totals
    while start > max(1, end - HEAD) and _may_be_footer(_cells(grid, start - 1)):
        start -= 1
    labelled = [row for row in range(start, end) if any(_cells(grid, row))]
    first = next((row for row in labelled if _starts_footer(grid, row, every_row)), None)
    if first is None:
        return grid
    for row in labelled[labelled.index(first) :]:
        notes.append(f"Skipped {grid.place(row)}, below the data: {quoted(next(filter(None, _cells(grid, row))))}.")
    while first > start and not any(_cells(grid, first - 1)):
        first -= 1
    return grid.without(range(first, end))


def _texts(cells: Any) -> list[str]:
    return [(cell or "").strip() for cell in text.as_text(cells).to_pylist()]


def _cells(grid: Grid, row: int) -> list[str]:
    return [_texts(column[row : row + 1])[0] for column in grid.columns]


def _is_total(cells: list[str]) -> bool:
    label, *others = filter(None, cells)
    return bool(_TOTAL.fullmatch(label)) and not any(map(is_word, others))


def _may_be_footer(cells: list[str]) -> bool:
    return not any(cells) or _is_total(cells) or is_footnote(cells)


def _starts_footer(grid: Grid, row: int, every_row: bool) -> bool:
    """Whether a row with the shape of a footnote or of totals is one, and not a row of data."""
    cells = _cells(grid, row)
    j, label = next((j, cell) for j, cell in enumerate(cells) if cell)
    above = [_texts(column[max(0, row - HEAD) : row]) for column in grid.columns[: j + _JUDGED]]
    if label in above[j] or 2 * sum(is_footnote([cell]) for cell in above[j]) > len(above[j]):
        return False
    is_set_off = grid.line(row) > grid.line(row - 1) + 1
    if is_set_off or numeric_columns([[cell] for cell in above[j]])[0]:
        return not label.removeprefix("#").isdecimal()
    if not _is_total(cells):
        return bool(_SURE_FOOTNOTE.match(label)) or (len(cells) > 2 and not every_row)
    # "Total" can be a level or a name too. Totals leave some cell blank, or are as large as the rows above together.
    blanks = any(not cell and any(column) for cell, column in zip(cells, above))
    sums = any(0 < 0.99 * sum(map(_digits, column)) <= _digits(cell) < math.inf for cell, column in zip(cells, above))
    return sums or (blanks and (any(cells[j + 1 :]) or not every_row))


def _digits(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return 0.0

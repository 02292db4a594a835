"""A sheet of an Excel or OpenDocument workbook."""

from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from genmodel.errors import GenmodelError, listed, quoted
from genmodel.table import durations, layout, text
from genmodel.table.grid import Grid, require_width
from genmodel.table.options import ReadOptions


def read_sheet(path: Path, source: str, options: ReadOptions, notes: list[str], *, every_row: bool = False) -> Grid:
    try:
        with path.open("rb") as file:
            merges = b"opendocument" not in file.read(100)  # that format's are not reported
            file.seek(0)
            sheet = _choose(CalamineWorkbook.from_filelike(file), merges, source, options.sheet, notes)
            rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise GenmodelError(f"cannot read {source} as a workbook: {error}") from None
    require_width(sheet.width, source)
    skipped = (options.header_row or 1) - 1
    header = _header(rows[skipped:], 0 if options.header_row else None, source)
    notes += header.notes
    start = skipped + header.end
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        if top >= start and left == right and left < len(header.names):  # a label that stands for several rows
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    body = list(zip(*rows[start:])) or [()] * len(header.names)
    are_timed = [_are_durations(cells) for cells in body]
    columns = [
        _column(tuple(map(_elapsed, cells)) if timed else cells, options.decimal)
        for cells, timed in zip(body, are_timed)
    ]
    timed = frozenset(compress(header.names, are_timed))
    grid = Grid(header.names, columns, len(rows) - start, np.arange(start, len(rows)) + 1, durations=timed)
    return next(layout.trimmed([grid], source, notes, every_row=every_row))


def as_durations(cells: pa.Array) -> pa.Array:
    """A column of `Grid.durations`. If it has other words too, it stays text, with the durations in days."""
    clocks = durations.readable(cells)
    lengths = pd.to_timedelta(pc.if_else(clocks, cells, None).to_pandas())
    if (clocks | text.flags(text.tidy(cells).is_null())).all():
        return pa.array(lengths)
    return pc.if_else(clocks, text.as_text(pa.array(lengths / pd.Timedelta(days=1))), cells)


def _are_durations(cells: tuple[Any, ...]) -> bool:
    kinds = set(map(type, cells))
    return bool(kinds & {timedelta, time}) and not any(isinstance(_elapsed(cell), date) for cell in cells)


def _elapsed(cell: Any) -> Any:
    """A day or more in a format such as h:mm arrives as a date early in 1900."""
    if isinstance(cell, date) and cell.year == 1900 and cell.month <= 2:
        return (cell if isinstance(cell, datetime) else datetime.combine(cell, time())) - datetime(1899, 12, 31)
    return cell


def _choose(book: Any, merges: bool, source: str, name: str | None, notes: list[str]) -> Any:
    """The sheet asked for, or else the largest: the others tend to be notes and summaries."""
    fetch = partial(book.get_sheet_by_name, load_merged_cells=merges)
    if name is not None:
        if name not in book.sheet_names:
            raise GenmodelError(f"{source} has no sheet {quoted(name)}: it has {listed(book.sheet_names)}")
        return fetch(name)
    shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    sheets = [fetch(each.name) for each in book.sheets_metadata if (each.typ, each.visible) == shown]
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        raise GenmodelError(f"{source} is empty")
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if len(sheets) > 1:
        names = {each.name: set(_header(each.to_python(nrows=layout.HEAD), None, source).names) for each in sheets}
        ours = names[largest.name]
        if len(alike := [name for name, theirs in names.items() if 2 * len(ours & theirs) > len(ours)]) > 1:
            raise GenmodelError(f"{source} has such a table on sheets {listed(alike)}: choose one with --sheet")
        notes.append(f"Read sheet {quoted(largest.name)}, the largest of {len(sheets)}; --sheet picks another.")
    return largest


def _header(rows: list[list[Any]], given: int | None, source: str) -> layout.Header:
    return layout.find_header([[_text(cell) for cell in row] for row in rows[: layout.HEAD]], given, source)


def _column(cells: tuple[Any, ...], decimal: str | None) -> pa.Array:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64())
    return pa.array([_text(cell, decimal) or None for cell in cells], pa.string())


def _text(cell: Any, decimal: str | None = None) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    if isinstance(cell, bool):
        return str(cell).upper()
    return cell.date().isoformat() if isinstance(cell, datetime) and cell.time() == time() else str(cell)

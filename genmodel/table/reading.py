"""The one reader: any source to a typed frame, whole or a run of rows at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from genmodel.errors import GenmodelError, quoted
from genmodel.table import sources
from genmodel.table.column import Column
from genmodel.table.grid import Grid, find, has
from genmodel.table.kinds import Typist, equality_codes
from genmodel.table.options import ReadOptions
lazy from genmodel.table.workbook import as_durations


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # typed
    columns: dict[str, Column]
    notes: list[str]  # sentences for the user, on what was skipped or taken as blank
    name: str
    dropped: Mapping[str, np.ndarray] = frozendict()  # if asked for: codes that are equal where the cells are

    def find(self, name: str) -> str:
        """The table's spelling of a column's name."""
        return find([str(name)], list(self.columns), self.name)[str(name)]


def read(
    source: Any,
    options: ReadOptions | None = None,
    *,
    only: Iterable[str] | None = None,
    optional: Iterable[str] = (),
    drop: Iterable[str] = (),
    kinds: Mapping[str, Column] | None = None,
    every_row: bool = False,
    code_dropped: bool = False,
) -> Table:
    """Read a path, "-" for standard input, or any table in memory.

    The columns in `kinds` are read as stored there, and the others' kinds are decided. Columns in `drop`, or outside
    `only`, are not looked at. Those in `only` take the spelling given there, as do the `optional` ones, which
    join them if the source has them. `every_row` keeps a file's rows of blanks, as scoring does.
    `code_dropped` tells which cells of a dropped column are equal, whatever they hold.
    """
    options, name = options or ReadOptions(), sources.name_of(source)
    notes: list[str] = []
    with closing(sources.grids(source, options, notes, every_row=every_row)) as runs:
        grid = next(runs)
        if only is not None:
            only = [*only, *(column for column in optional if has(grid.names, column))]
        positions = _positions(grid, name, only, drop)
        typist = Typist(grid, name, options)
        aside = {each: j for j, each in enumerate(grid.names) if code_dropped and each not in positions}
        if grid.delimiter is None:
            pieces = None
        else:
            pieces, grid = _gathered(grid, runs, positions | aside)
        if not grid.rows:
            raise GenmodelError(f"{name} has no rows")
        codes = find(options.category, grid.names, name).values()
        stored = {column: Column("category") for column, j in positions.items() if grid.names[j] in codes}
        stored |= kinds or {}
        cells, columns = {}, {}
        dropped = {
            column: equality_codes(grid.columns[j] if pieces is None else pa.chunked_array(pieces.pop(column)))
            for column, j in aside.items()
        }
        for column, j in positions.items():
            raw = _raw(grid, j, stored.get(column)) if pieces is None else pa.chunked_array(pieces.pop(column))
            cells[column], columns[column] = typist(column, raw, grid, stored.get(column))
    return Table(_frame(cells, grid.rows), columns, notes + typist.notes, name, dropped)


def stream(
    source: Any, columns: Mapping[str, Column], options: ReadOptions, notes: list[str], optional: Iterable[str] = ()
) -> Iterator[tuple[Grid, pd.DataFrame]]:
    """Each run of rows as it stands in the source, and its `columns` typed as stored. Memory stays flat.

    Those of the `columns` that are `optional` are left out if the source lacks them.
    """
    name = sources.name_of(source)
    typist = None
    for grid in sources.grids(source, options, notes, streaming=True, every_row=True):
        if typist is None:
            absent = {column for column in optional if not has(grid.names, column)}
            positions = _positions(grid, name, [column for column in columns if column not in absent], ())
            typist = Typist(grid, name, options)
        cells = {
            column: typist(column, _raw(grid, j, columns[column]), grid, columns[column])[0]
            for column, j in positions.items()
        }
        yield grid, _frame(cells, grid.rows)
    notes += typist.notes if typist else []


def conform(source: Any, columns: Mapping[str, Column], options: ReadOptions | None = None) -> pd.DataFrame:
    """Just `columns`, each read as its stored kind. A DataFrame keeps its index."""
    if sources.is_path(source):
        return read(source, options, only=columns, kinds=columns, every_row=True).frame
    [(_, frame)] = stream(source, columns, options or ReadOptions(), [])
    if isinstance(source, pd.DataFrame):
        frame.index = source.index
    return frame


def as_frame(
    source: Any, options: ReadOptions | None = None, kinds: Mapping[str, Column] | None = None
) -> pd.DataFrame:
    """Any kind of table as a DataFrame. One in memory keeps its cells; a file is read, with `kinds` as stored."""
    if sources.is_path(source):
        return read(source, options, kinds=kinds, every_row=True).frame
    return sources.in_pandas(source)


def _raw(grid: Grid, position: int, stored: Column | None) -> Any:
    cells = grid.columns[position]
    is_duration = grid.names[position] in grid.durations and (stored is None or stored.kind == "number")
    return as_durations(cells) if is_duration else cells


def _positions(grid: Grid, source: str, only: Iterable[str] | None, drop: Iterable[str]) -> dict[str, int]:
    dropped = set(find(map(str, drop), grid.names, source).values())
    wanted = find(grid.names if only is None else map(str, only), grid.names, source)
    wanted = {name: spelled for name, spelled in wanted.items() if spelled not in dropped}
    counts = Counter(grid.names)
    for spelled in wanted.values():
        if counts[spelled] > 1:
            first, second, *_ = (j + 1 for j, name in enumerate(grid.names) if name == spelled)
            way_out = f", or leave both out with --drop {quoted(spelled)}" if only is None else ""
            raise GenmodelError(
                f"{source}: columns {first} and {second} of the header are both named {quoted(spelled)}: "
                f"rename one{way_out}"
            )
    position = {name: j for j, name in enumerate(grid.names)}
    return {name: position[spelled] for name, spelled in wanted.items()}


def _gathered(first: Grid, rest: Iterator[Grid], positions: dict[str, int]) -> tuple[dict[str, list[Any]], Grid]:
    """The wanted columns of a text file, apart from their grids so that each is freed once it is typed."""
    pieces = {name: [first.columns[j]] for name, j in positions.items()}
    lines: list[Any] = [first.lines]
    for grid in rest:
        lines.append(grid.lines)
        for name, j in positions.items():
            pieces[name].append(grid.columns[j])
    return pieces, replace(first, columns=None, rows=sum(map(len, lines)), lines=np.concatenate(lines))


def _frame(cells: dict[str, Any], rows: int) -> pd.DataFrame:
    return pd.DataFrame(cells, index=pd.RangeIndex(rows), copy=False)

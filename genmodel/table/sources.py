"""Opening whatever holds a table: a file of any format that we read, standard input, a frame or an array."""

import os
import shutil
import sys
import tempfile
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
lazy from pyarrow.parquet import ParquetFile

from genmodel.errors import GenmodelError
from genmodel.table.grid import Grid, require_width
from genmodel.table.options import ReadOptions
lazy from genmodel.table.delimited import Delimited
lazy from genmodel.table.workbook import read_sheet

RUN_CELLS = 1 << 20  # of a Parquet file that is streamed


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def name_of(source: Any) -> str:
    if not is_path(source):
        return "the table"
    return "standard input" if source == "-" else Path(source).name or str(source)


def grids(
    source: Any, options: ReadOptions, notes: list[str], *, streaming: bool = False, every_row: bool = False
) -> Generator[Grid]:
    """The table in one or more runs of rows. Only a text file is split unless `streaming`.

    `every_row` is for scoring: it keeps rows of blanks, so that the scores line up with the file.
    """
    if not is_path(source):
        yield _in_memory(source)
        return
    name = name_of(source)
    try:
        with _on_disk(source) as path:
            with path.open("rb") as file:
                magic = file.read(4)
            if magic == b"PAR1":
                yield from _parquet(path, name, streaming)
            elif magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                yield read_sheet(path, name, options, notes, every_row=every_row)
            else:
                compression = "gzip" if magic[:2] == b"\x1f\x8b" else None
                yield from Delimited(path, compression, name, options).grids(notes, every_row=every_row)
    except (OSError, pa.ArrowException) as error:
        raise _unreadable(source, error) from None


def _unreadable(source: Any, error: Exception) -> GenmodelError:
    return GenmodelError(f"cannot read {source}: {getattr(error, 'strerror', None) or str(error).splitlines()[0]}")


@contextmanager
def _on_disk(source: Any) -> Iterator[Path]:
    """A pipe can be read only once, and every format needs a second look, so it is copied first."""
    path = Path(source).expanduser()
    if source != "-" and path.is_file():
        yield path
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = Path(folder, "input")
        with nullcontext(sys.stdin.buffer) if source == "-" else path.open("rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield copy


class _OnDemand:
    """Columns that are fetched one at a time, so that a table is never held twice."""

    def __init__(self, fetch: Any) -> None:
        self.fetch = fetch

    def __getitem__(self, position: int) -> Any:
        return self.fetch(position)


def _parquet(path: Path, source: str, streaming: bool) -> Iterator[Grid]:
    # Spark's INT96 timestamps would be read in nanoseconds, which end in the year 2262.
    file = ParquetFile(path, pre_buffer=False, buffer_size=1 << 16, coerce_int96_timestamp_unit="us")
    stored = file.schema_arrow.names
    require_width(len(stored), source)
    names = [name for name in stored if not name.startswith("__index_level_")]
    rows = file.metadata.num_rows

    instants = {column.path for column in file.schema if column.physical_type == "INT96"}

    def typed(name: str, cells: Any) -> Any:
        return cells.cast(pa.timestamp("us", "UTC")) if name in instants else _decoded(cells)

    def fetch(position: int) -> Any:
        try:
            return typed(names[position], file.read([names[position]], use_threads=False).column(names[position]))
        except (OSError, pa.ArrowException) as error:
            raise _unreadable(source, error) from None

    if not (streaming and rows and names):
        yield Grid(names, _OnDemand(fetch), rows)
        return
    start = 1
    for batch in file.iter_batches(RUN_CELLS // len(names) + 1, use_threads=False):
        columns = [
            typed(name, cells) for name, cells in zip(stored, batch.columns) if not name.startswith("__index_level_")
        ]
        yield Grid(names, columns, len(batch), np.arange(start, start + len(batch)))
        start += len(batch)


def _decoded(cells: Any) -> Any:
    """Text that was stored as bytes, as Impala and Hive store it. Bytes that are not UTF-8 stay as they are."""
    held = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if held not in (pa.binary(), pa.large_binary(), pa.binary_view()) and not pa.types.is_fixed_size_binary(held):
        return cells
    try:
        return cells.cast(held).cast(pa.string())
    except pa.ArrowInvalid:
        return cells


def _in_memory(source: Any) -> Grid:
    if not isinstance(source, pd.DataFrame | pd.Series) and hasattr(source, "__arrow_c_stream__"):
        table = pa.table(source)  # Arrow, Polars, DuckDB
        require_width(table.num_columns, "the table")
        return Grid(table.column_names, list(map(_decoded, table.columns)), len(table))
    frame = in_pandas(source)
    require_width(frame.shape[1], "the table")
    return Grid(list(map(str, frame.columns.tolist())), _OnDemand(lambda j: frame.iloc[:, j]), len(frame))


def in_pandas(source: Any) -> pd.DataFrame:
    """Any table that is in memory as a DataFrame, with its cells as they are."""
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, pd.Series):  # one row
        source = source.to_dict()
    if hasattr(source, "__arrow_c_stream__"):
        table = pa.table(source)
        return pa.table(list(map(_decoded, table.columns)), table.column_names).to_pandas(date_as_object=False)
    if isinstance(source, Mapping):
        columns = {name: cells if pd.api.types.is_list_like(cells) else [cells] for name, cells in source.items()}
        if len(set(map(len, columns.values()))) > 1:
            raise GenmodelError("the table's columns differ in length")
        # By position: Series with different indexes would be joined on them.
        return pd.DataFrame({name: getattr(cells, "array", cells) for name, cells in columns.items()}, copy=False)
    if isinstance(source, Iterator):
        source = list(source)
    if isinstance(source, list | tuple):
        if source and (isinstance(source[0], Mapping) or hasattr(source[0], "_fields") or is_dataclass(source[0])):
            return pd.DataFrame(list(source))
        source = np.asarray(source, dtype=object)
    array = np.asanyarray(source)
    if array.dtype.names and array.ndim == 1:
        return pd.DataFrame(array)
    if array.ndim != 2:
        raise GenmodelError(
            "a table is a file's path, a DataFrame, an Arrow or Polars table, a mapping of columns, "
            "a list of records or a 2-D array"
        )
    names = [f"x{j}" for j in range(array.shape[1])]
    return pd.DataFrame(array, columns=names, dtype=object if array.dtype.kind == "O" else None, copy=False)

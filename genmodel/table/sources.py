"""Opening whatever holds a table: a file of any format that we read, standard input, a frame or an array."""

import os
import shutil
import sys
import tempfile
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from genmodel.errors import GenmodelError
from genmodel.table.grid import Grid, require_width
from genmodel.table.options import ReadOptions

RUN_CELLS = 1 << 20  # of a Parquet file that is streamed


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def name_of(source: Any) -> str:
    if not is_path(source):
        return "the table"
    return "standard input" if source == "-" else Path(source).name or str(source)


def grids(source: Any, options: ReadOptions, notes: list[str], *, streaming: bool = False) -> Generator[Grid]:
    """The table in one or more runs of rows. Only a text file is split unless `streaming`."""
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
                from genmodel.table.workbook import read_sheet

                yield read_sheet(path, name, options, notes)
            else:
                from genmodel.table.delimited import Delimited

                yield from Delimited(path, "gzip" if magic[:2] == b"\x1f\x8b" else None, name, options).grids(notes)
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
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(path, pre_buffer=False, buffer_size=1 << 16)
    stored = file.schema_arrow.names
    require_width(len(stored), source)
    names = [name for name in stored if not name.startswith("__index_level_")]
    rows = file.metadata.num_rows

    def fetch(position: int) -> Any:
        try:
            return file.read([names[position]], use_threads=False).column(names[position])
        except (OSError, pa.ArrowException) as error:
            raise _unreadable(source, error) from None

    if not (streaming and rows and names):
        yield Grid(names, _OnDemand(fetch), rows)
        return
    start = 1
    for batch in file.iter_batches(RUN_CELLS // len(names) + 1, use_threads=False):
        columns = [cells for name, cells in zip(stored, batch.columns) if not name.startswith("__index_level_")]
        yield Grid(names, columns, len(batch), np.arange(start, start + len(batch)))
        start += len(batch)


def _in_memory(source: Any) -> Grid:
    if isinstance(source, pd.Series):
        source = source.to_dict()
    if isinstance(source, list) and source and isinstance(source[0], Mapping):
        source = pd.DataFrame(source)
    if isinstance(source, Mapping):
        source = {name: cells if pd.api.types.is_list_like(cells) else [cells] for name, cells in source.items()}
        if len(set(map(len, source.values()))) > 1:
            raise GenmodelError("the table's columns differ in length")
        source = pd.DataFrame(source, copy=False)
    if isinstance(source, pd.DataFrame):
        require_width(source.shape[1], "the table")
        return Grid(list(map(str, source.columns.tolist())), _OnDemand(lambda j: source.iloc[:, j]), len(source))
    if hasattr(source, "__arrow_c_stream__"):  # Arrow, Polars, DuckDB
        table = pa.table(source)
        require_width(table.num_columns, "the table")
        return Grid(table.column_names, table.columns, len(table))
    array = np.asarray(source, dtype=object if isinstance(source, list | tuple) else None)
    if array.ndim != 2:
        raise GenmodelError("a table is a file's path, a DataFrame, a mapping of columns or a 2-D array")
    require_width(array.shape[1], "the table")
    return Grid([f"x{j}" for j in range(array.shape[1])], array.T, len(array))

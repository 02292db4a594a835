"""Rows out again as comma-separated UTF-8, with quotes only where a cell needs them."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genmodel.table.files import replacing
from genmodel.table.text import as_text

_SPECIAL = b',"\r\n'


@contextmanager
def destination(path: Path | None) -> Iterator[Any]:
    """A binary stream to `path`, or to standard output, which gets all that is written or none of it."""
    if path is not None:
        with replacing(path) as scratch, pa.output_stream(scratch) as stream:  # compressed if it ends in .gz
            yield stream
        return
    with tempfile.TemporaryFile() as held:
        yield held
        held.seek(0)
        shutil.copyfileobj(held, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def header(names: Sequence[str]) -> Any:
    return rows([pa.array([name]) for name in names])


def rows(columns: Sequence[Any]) -> Any:
    """The bytes of the rows. Arrow's own writer would put every text in quotes."""
    cells = [_field(column) for column in columns]
    cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "", null_handling="replace")
    return _bytes(pc.binary_join_element_wise(*cells, ",", null_handling="replace"))


def inert(cells: pa.Array) -> pa.Array:
    """Text that we add, marked so that a spreadsheet does not take it for a formula."""
    return pc.replace_substring_regex(cells, r"^([-=+@\t\r])", r"'\1")


def _field(column: Any) -> pa.Array:
    cells = as_text(column)
    content = _bytes(cells).to_pybytes()
    if not any(special in content for special in _SPECIAL):
        return cells
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, f"[{_SPECIAL.decode()}]"), quoted, cells)


def _bytes(cells: pa.Array) -> Any:
    """All the cells end to end, which is how Arrow holds them."""
    _, offsets, content = cells.buffers()
    if not len(cells) or content is None:
        return pa.py_buffer(b"")
    start, end = np.frombuffer(offsets, np.int32)[[cells.offset, cells.offset + len(cells)]].tolist()
    return content[start:end]

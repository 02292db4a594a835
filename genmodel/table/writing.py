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
from genmodel.table.text import as_text, matches

_SPECIAL = b',"\r\n'
_LIVE = r"^\s*(=|[-+@].*[\pL\pN])|^\s*[-+@].*\n"
# A signed number, amount, duration or phone number: digits and their punctuation, then at most a unit or an extension.
_HARMLESS = (
    r"(?i)^\s*[-+]\s*((us|r|[a-z]{3} )?\p{Sc}?\s*[(.,]?[0-9]([-0-9\pZ.,'’()/:]*[0-9).])?(e[-+]?[0-9]+)?"
    r"\pZ*([%°\p{Sc}]?\pL{0,7}(/\pL{1,3})?|(x|ext\.?|#) ?[0-9]+|days?,? [-+]?[0-9:.]+)|inf|infinity|nan)\s*$"
)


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


def inert(cells: pa.Array | pa.Scalar) -> Any:
    """Text that a spreadsheet would run as a formula, behind the apostrophe that keeps it text."""
    if isinstance(cells, pa.Scalar):
        return inert(pa.repeat(cells, 1))[0]
    content = _bytes(cells).to_pybytes()
    if not content.translate(None, b"0123456789.,-"):  # plain numbers or dates, as most columns are
        return cells
    offsets = _offsets(cells)
    firsts = np.frombuffer(content, np.uint8).take(offsets[:-1] - offsets[0], mode="clip")
    rows = np.flatnonzero(np.isin(firsts, list(b"=+-@ \t\r\n")))
    suspects = cells.take(rows)
    rows = rows[matches(suspects, _LIVE) & ~matches(suspects, _HARMLESS)]
    if not len(rows):
        return cells
    live = np.zeros(len(cells), dtype=bool)
    live[rows] = True
    return pc.if_else(live, pc.binary_join_element_wise("'", cells, ""), cells)


def _field(column: Any) -> pa.Array:
    cells = as_text(column)
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return cells
    cells = inert(cells)
    content = _bytes(cells).to_pybytes()
    if not any(special in content for special in _SPECIAL):
        return cells
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, f"[{_SPECIAL.decode()}]"), quoted, cells)


def _bytes(cells: pa.Array) -> Any:
    """All the cells end to end, which is how Arrow holds them."""
    content = cells.buffers()[2]
    if not len(cells) or content is None:
        return pa.py_buffer(b"")
    start, end = _offsets(cells)[[0, -1]].tolist()
    return content[start:end]


def _offsets(cells: pa.Array) -> np.ndarray:
    return np.frombuffer(cells.buffers()[1], np.int32)[cells.offset : cells.offset + len(cells) + 1]

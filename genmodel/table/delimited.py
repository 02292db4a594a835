"""CSV and its kin, split into text a run of rows at a time."""

import csv
import io
import itertools
import re
import statistics
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from genmodel.errors import GenmodelError, counted
from genmodel.table import layout
from genmodel.table.grid import Grid, require_width
from genmodel.table.options import ReadOptions

BLOCK = 1 << 21  # bytes that Arrow splits at once, and so the limit on one row
RUN = 1 << 23  # bytes of cells in a run of rows


class Delimited:
    def __init__(self, path: Path, compression: str | None, source: str, options: ReadOptions) -> None:
        self.path, self.compression, self.source, self.options = path, compression, source, options
        self.odd: deque[tuple[int, str]] = deque()  # the rows of another width, which Arrow passes over

    def grids(self, notes: list[str]) -> Iterator[Grid]:
        try:
            yield from layout.trimmed(self._runs(notes), self.source, notes)
        except UnicodeError:
            raise GenmodelError(
                f"{self.source}, line {self._undecodable_line()}: the text is not "
                f"{self.options.encoding.removesuffix('-sig').upper()}. Give its --encoding: "
                "Excel on Windows saves CSV as cp1252, and 'Unicode text' as utf-16"
            ) from None
        except pa.ArrowInvalid, csv.Error:
            raise GenmodelError(
                f"{self.source} has a quote that is never closed, or a row over the limit of {BLOCK >> 20} MB"
            ) from None

    def _text(self, errors: str = "strict") -> io.TextIOWrapper:
        return io.TextIOWrapper(pa.input_stream(self.path, self.compression), self.options.encoding, errors)

    def _ends_in_a_quote(self) -> bool:
        with self._text() as lines:
            return '"' in deque(filter(str.strip, lines), maxlen=1)[0]

    def _undecodable_line(self) -> int:
        try:
            with self._text("replace") as lines:
                return next((number for number, line in enumerate(lines, 1) if "\ufffd" in line), 1)
        except UnicodeError:
            return 1

    def _head(self, notes: list[str]) -> int:
        """Find the delimiter and the names, and return how many lines come before the data."""
        given = self.options.header_row
        with self._text() as file:
            skipped = sum(1 for _ in itertools.islice(file, (given or 1) - 1))
            head = file.read(BLOCK)
        lines = head.lstrip("\ufeff").split("\n", layout.HEAD)[: layout.HEAD]
        if "\0" in lines[0]:
            raise UnicodeError
        self.delimiter = self.options.delimiter or _sniff(lines)
        require_width(max(line.count(self.delimiter) for line in lines) + 1, self.source)
        csv.field_size_limit(max(csv.field_size_limit(), BLOCK))
        reader = self._split([f"{line}\n" for line in lines])
        rows, ends = zip(*((row, reader.line_num) for row in reader))
        header = layout.find_header(rows, 0 if given else None, self.source)
        notes += header.notes
        widths = [len(row) for row in rows[header.end :] if row]
        self.named = max(j + 1 for j, name in enumerate(header.names) if name)
        self.allowed = len(header.names)
        self.width = max(self.named, statistics.mode(widths or [0]))
        self.names = (header.names + [""] * self.width)[: self.width]
        above = ends[header.end - 1]
        self.has_rows = len(head) == BLOCK or any(map(str.strip, head.split("\n", above)[above:]))
        return skipped + above

    def _split(self, lines: list[str]) -> Any:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)

    def _runs(self, notes: list[str]) -> Iterator[Grid]:
        self.line = self._head(notes) + 1
        self.schema = pa.schema([(str(j), pa.string()) for j in range(self.width)])
        run: list[pa.RecordBatch] = []
        for batch in self._batches():
            run.append(batch)
            if sum(each.nbytes for each in run[:-2]) >= RUN:  # the last two wait, so that a footer is seen whole
                yield self._grid(run[:-2], last=False)
                run = run[-2:]
        yield self._grid(run, last=True)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        def set_aside(row: Any) -> str:
            self.odd.append((row.number, row.text))
            return "skip"

        if not self.has_rows:  # which Arrow takes for an error
            return
        yield from pyarrow.csv.open_csv(
            pa.input_stream(self.path, self.compression),
            pyarrow.csv.ReadOptions(
                use_threads=False,  # or rows have no numbers
                block_size=BLOCK,
                skip_rows=self.line - 1,
                column_names=self.schema.names,
                encoding=self.options.encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=self.schema, null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False
            ),
        )

    def _grid(self, run: list[pa.RecordBatch], last: bool) -> Grid:
        """The rows that Arrow split, with the odd rows that stood among them back in their places."""
        table = pa.Table.from_batches(run, self.schema)
        start, end = self.line, self.line + len(table)
        mended: dict[int, list[str | None]] = {}
        while self.odd and (last or self.odd[0][0] < end):
            line, row = self.odd.popleft()
            mended[line] = self._mend(line, row, is_footer=last and line >= end)
            end += 1
        self.line = end
        lines = np.arange(start, end)
        if mended:
            odd = np.array(list(mended))
            extra = pa.table(list(zip(*mended.values())), schema=self.schema)
            order = np.argsort(np.concatenate([np.delete(lines, odd - start), odd]), kind="stable")
            table = pa.concat_tables([table, extra]).take(order)
        for j in range(self.allowed, self.width):
            if len(beyond := np.flatnonzero(~layout.is_empty(table[j]))):
                raise self._ragged(start + int(beyond[0]), j + 1)
        if last and len(table) and "\n" in str(table[-1][-1]) and not self._ends_in_a_quote():
            raise GenmodelError(f"{self.source}, line {end - 1}: a quote is never closed")
        return Grid(self.names, [cells.combine_chunks() for cells in table.columns], len(table), lines, self.delimiter)

    def _mend(self, line: int, row: str, is_footer: bool) -> list[str | None]:
        cells: list[str] = next(self._split([row]), [])
        count = max((j + 1 for j, cell in enumerate(cells) if cell.strip(" \t\x1a")), default=0)
        harmless = not count or self.options.pad_rows or (is_footer and layout.is_footnote(cells))
        if count > self.width or (len(cells) < self.named and not harmless):
            raise self._ragged(line, len(cells))
        return [cell or None for cell in cells[: self.width]] + [None] * (self.width - len(cells))

    def _ragged(self, line: int, count: int) -> GenmodelError:
        way_out = (
            "correct it, or give --pad-rows if its last cells are blank"
            if count < self.named
            else f"put quotes around any cell that holds {self.delimiter!r}, or give --delimiter or --header-row"
        )
        return GenmodelError(
            f"{self.source}, line {line}: the row has {counted(count, 'cell')}, the header {self.named}: {way_out}"
        )


def _sniff(lines: list[str]) -> str:
    """The sniffer is shown only which marks each row has, as titles, quoted text and ragged rows mislead it."""
    marks = re.sub(r'"[^"]*"|[^,;\t|\n]+', "", "\n".join(lines)).split("\n")
    typical = statistics.median([len(line) for line in marks if line] or [0])
    usual = statistics.mode([line for line in marks if len(line) >= typical])
    # A title has few marks. So has a header above cells that hold lists, but just as many of its kind as a row.
    rows = [line for line in marks if 2 * len(line) >= typical or 1 < len(line) == usual.count(line[0])]
    sample = "\n".join("".join(set(line)) for line in rows)
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ",", "|"]  # decimal commas can be as regular as the semicolons between them
    try:
        return sniffer.sniff(sample, ",;\t|").delimiter
    except csv.Error:  # one column
        return ","

"""CSV and its kin, split into text a run of rows at a time."""

import csv
import io
import itertools
import statistics
import tempfile
from collections import Counter, deque
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from genmodel.errors import GenmodelError, counted
from genmodel.table import dialect, layout, text
from genmodel.table.grid import Grid, require_width
from genmodel.table.options import ReadOptions

BLOCK = 1 << 21  # bytes that Arrow splits at once, and so the limit on one row
RUN = 1 << 23  # bytes of cells in a run of rows


class Delimited:
    def __init__(self, path: Path, compression: str | None, source: str, options: ReadOptions) -> None:
        self.path, self.compression, self.source, self.options = path, compression, source, options
        self.odd: deque[tuple[int, str]] = deque()  # the rows of another width, which Arrow passes over
        self.skipped: Counter[str] = Counter()

    def grids(self, notes: list[str], *, every_row: bool = False) -> Iterator[Grid]:
        self.every_row = every_row
        try:
            yield from layout.trimmed(self._runs(notes), self.source, notes, every_row=every_row)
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
        preamble = sum(1 for _ in itertools.takewhile(dialect.is_remark, io.StringIO(head)))
        lines = head.lstrip("\ufeff").split("\n", preamble + layout.HEAD)[: preamble + layout.HEAD]
        if "\0" in lines[0]:
            raise UnicodeError
        csv.field_size_limit(max(csv.field_size_limit(), BLOCK))
        self.delimiter = self.options.delimiter or dialect.find_delimiter(lines)
        require_width(max(line.count(self.delimiter) for line in lines) + 1, self.source)
        reader = dialect.split([f"{line}\n" for line in lines], self.delimiter)
        rows, ends = zip(*((row, reader.line_num) for row in reader))
        shown = list(rows) if given and self.delimiter != " " else dialect.without_remarks(rows, self.delimiter)
        header = layout.find_header(shown, 0 if given else None, self.source)
        notes += header.notes
        widths = [len(row) for row in shown[header.end :] if row]
        self.named = max(j + 1 for j, name in enumerate(header.names) if name)
        self.allowed = len(header.names)
        self.width = self.named if self.delimiter == " " else max(self.named, statistics.mode(widths or [0]))
        self.names = (header.names + [""] * self.width)[: self.width]
        whole = [row[0] for row in shown[header.end :] if len(row) >= self.named]
        self.is_comment = dialect.Comments(self.names[0], whole, self.delimiter)
        above = ends[header.end - 1]
        self.is_aligned = self.delimiter == " " and dialect.is_aligned(lines[above:], self.width)
        self.has_rows = len(head) == BLOCK or any(map(str.strip, head.split("\n", above)[above:]))
        return skipped + above

    def _runs(self, notes: list[str]) -> Iterator[Grid]:
        self.above = self._head(notes)
        self.line = self.above + 1
        self.schema = pa.schema([(str(j), pa.string()) for j in range(self.width)])
        run: list[pa.RecordBatch] = []
        for batch in self._batches():
            run.append(batch)
            if sum(each.nbytes for each in run[:-2]) >= RUN:  # the last two wait, so that a footer is seen whole
                yield self._grid(run[:-2], last=False)
                run = run[-2:]
        grid = self._grid(run, last=True)
        notes += [f"Skipped {counted(count, what)}." for what, count in self.skipped.items() if count]
        yield grid

    def _batches(self) -> Iterator[pa.RecordBatch]:
        if not self.has_rows:  # which Arrow takes for an error
            return
        if not self.is_aligned:
            yield from self._split(pa.input_stream(self.path, self.compression), self.options.encoding)
            return
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            with self._text() as lines, (copy := Path(folder, "rows")).open("w", encoding="utf-8") as file:
                file.writelines(map(dialect.squeezed, lines))
            yield from self._split(pa.input_stream(copy), "utf-8")

    def _split(self, stream: pa.NativeFile, encoding: str) -> Iterator[pa.RecordBatch]:
        def set_aside(row: Any) -> str:
            self.odd.append((row.number, row.text))
            return "skip"

        yield from pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                use_threads=False,  # or rows have no numbers
                block_size=BLOCK,
                skip_rows=self.line - 1,
                column_names=self.schema.names,
                encoding=encoding,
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
        comments = []
        while self.odd and (last or self.odd[0][0] < end):
            line, row = self.odd.popleft()
            cells: list[str] = next(dialect.split([row], self.delimiter), [])
            if self.is_comment(cells, is_whole=len(cells) >= self.named and not any(cells[self.width :])):
                comments.append(line - start)
                cells = []
            mended[line] = self._mend(line, cells, is_footer=last and line >= end)
            end += 1
        self.line = end
        lines = np.arange(start, end)
        if mended:
            odd = np.array(list(mended))
            extra = pa.table(list(zip(*mended.values())), schema=self.schema)
            order = np.argsort(np.concatenate([np.delete(lines, odd - start), odd]), kind="stable")
            table = pa.concat_tables([table, extra]).take(order)
        if last and len(table) and "\n" in str(table[-1][-1]) and not self._ends_in_a_quote():
            raise GenmodelError(f"{self.source}, line {end - 1}: a quote is never closed")
        grid = Grid(self.names, [cells.combine_chunks() for cells in table.columns], len(table), lines, self.delimiter)
        comments += self._commented(grid)
        self.skipped["comment line"] += len(comments)
        grid = grid.without(comments)
        if self.every_row and self.width > 1:
            grid = self._without_empty_lines(grid)
        for j in range(self.allowed, self.width):
            if len(beyond := np.flatnonzero(~layout.is_empty(grid.columns[j]))):
                raise self._ragged(grid.line(int(beyond[0])), j + 1)
        return grid

    def _commented(self, grid: Grid) -> list[int]:
        """The rows of the right width that are comments."""
        rows = np.flatnonzero(text.flags(pc.starts_with(grid.columns[0], "#")))
        if not self.is_comment.all_hashed:  # then a column of order numbers is passed over at once
            rows = rows[text.matches(grid.columns[0].take(rows), dialect.REMARK)]
        cells = zip(*(column.take(rows).fill_null("").to_pylist() for column in grid.columns))
        return [row for row, each in zip(rows.tolist(), cells) if self.is_comment(each, is_whole=True)]

    def _without_empty_lines(self, grid: Grid) -> Grid:
        """A line with nothing on it is no row, while `,,` is a row of blanks. Arrow gives the same for both."""
        blank = layout.blank_rows(grid).tolist()
        empty = [row for row in blank if grid.line(row) not in self._lines_of_blanks]
        self.skipped["empty line"] += len(empty)
        return grid.without(empty)

    @cached_property
    def _lines_of_blanks(self) -> set[int]:
        padding = f'{self.delimiter}" \t\xa0\n'
        with self._text() as lines:  # a quick look, as most files have none
            if not any(self.delimiter in line for line in lines if not line.strip(padding)):
                return set()
        with self._text() as lines:
            rows = csv.reader(itertools.islice(lines, self.above, None), delimiter=self.delimiter)
            numbered = enumerate(rows, self.above + 1)
            return {line for line, row in numbered if len(row) >= self.named and not "".join(row).strip()}

    def _mend(self, line: int, cells: list[str], is_footer: bool) -> list[str | None]:
        count = max((j + 1 for j, cell in enumerate(cells) if cell.strip(" \t\x1a")), default=0)
        if is_footer and self.delimiter == " " and 0 < count != self.width and not any(map(layout.is_figure, cells)):
            cells, count = [" ".join(cells)], 1  # words below the table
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

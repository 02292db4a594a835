"""A scorecard as text for people, and as CSV or a workbook, which hold one table that a program can read."""

import csv
import io
import math
import textwrap
from collections.abc import Iterator

import pyarrow as pa
import xlsxwriter
from rich.cells import cell_len

from genmodel.errors import printable
from genmodel.export.scorecard.card import Scorecard
from genmodel.export.scorecard.entries import Cell, Entry
from genmodel.formula import printing
from genmodel.table.writing import inert

_WIDEST = 44  # characters: a bin's words are wrapped at this


def as_text(card: Scorecard) -> str:
    entries = [entry for section in card.sections for entry in section.entries]
    width = min(max(cell_len(printable(entry.words)) for entry in entries if _shown(entry, card)), _WIDEST)
    digits = max(len(_shown(entry, card)) for entry in entries if not entry.rule)
    lines = ["Scorecard", *card.notes]
    for section in card.sections:
        lines += ["", printable(section.title)]
        for entry in section.entries:
            words, shown = printable(entry.words), printable(_shown(entry, card))
            if not shown:
                lines.append(f"  ({words})")
                continue
            first, *rest = textwrap.wrap(words, _WIDEST, break_long_words=False, break_on_hyphens=False)
            lines.append(f"  {first}{' ' * (width - cell_len(first))}  {shown:>{digits}}")
            lines += [f"    {each}" for each in rest]
    return "\n".join(lines) + "\n"


def _shown(entry: Entry, card: Scorecard) -> str:
    if entry.points is None:
        return entry.rule
    if math.isnan(entry.points):
        return "no score"
    fixed = f"{entry.points:.{card.scale.decimals}f}"
    return fixed if float(fixed) == entry.points else printing.number(entry.points)


def as_csv(card: Scorecard) -> str:
    def field(cell: Cell) -> str:
        return (
            inert(pa.scalar(cell)).as_py() if isinstance(cell, str) else "" if cell is None else printing.number(cell)
        )

    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(field, row) for row in _rows(card))
    return out.getvalue()


def as_workbook(card: Scorecard) -> bytes:
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        sheet, line = book.add_worksheet("Scorecard"), None
        sheet.freeze_panes(1, 0)
        for j, width in enumerate((5, 22, 11, 42, 12, 12, 5, 16, 11, 56)):
            sheet.set_column(j, j, width)
        heading, first = book.add_format({"bold": True, "bg_color": "#E4E4E4"}), book.add_format({"top": 1})
        for i, row in enumerate(_rows(card)):
            style, line = heading if not i else first if row[0] != line else None, row[0]
            for j, cell in enumerate(row):
                put = (
                    sheet.write_blank
                    if cell in (None, "")
                    else sheet.write_string
                    if isinstance(cell, str)
                    else sheet.write_number
                )
                put(i, j, cell, style)
    return out.getvalue()


def _rows(card: Scorecard) -> Iterator[list[Cell]]:
    yield ["line", "variable", "kind", "bin", "low", "high", "ends", "value", card.scale.unit, "rule"]
    numbered = [(number, entry) for number, section in enumerate(card.sections) for entry in section.entries]
    after = [*card.settings, *(Entry("", "note", note) for note in card.notes)]
    for number, entry in (*numbered, *((None, entry) for entry in after)):
        points = None if entry.points is None or math.isnan(entry.points) else entry.points
        for value in entry.values:
            words = value if entry.kind == "level" else entry.words
            yield [
                number,
                entry.variable,
                entry.kind,
                words,
                entry.low,
                entry.high,
                entry.ends,
                value,
                points,
                entry.rule,
            ]

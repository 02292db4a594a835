"""A workbook whose live formulas score a sheet of rows, with a column for each term.

A blank travels as an error value, which every function passes on; the score's own cell turns it into an empty one.
"""

import io
import math
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from genmodel import table
from genmodel.errors import GenmodelError
from genmodel.export.code import Code, fill_in, lay_out, literal, written_out
from genmodel.export.excel_reader import DAY_ZERO, ExcelReader
from genmodel.export.language import Branches, Language
from genmodel.export.request import Request
from genmodel.formula import printing, sums

ROW = "\1"  # stands for the row's number; no literal holds a control character
MAX_ROWS, MAX_COLUMNS = 100_000, 16_384
_EMPTY_ROWS = 10
_LONGEST = 1000  # characters in one operand: a cell's formula may have 8,192


def _choose(branches: Branches, default: Code) -> Code:
    for condition, answer in reversed(branches):
        default = fill_in("IF({0}, {1}, {2})", condition, answer, default)
    return default


def _language(reader: ExcelReader) -> Language:
    return Language(
        targets=("excel",),
        reader=reader,
        blank="NA()",
        is_blank="ISERROR({0})",
        fill="IFERROR({0}, {1})",
        indicator="IF({0}, 1, 0)",
        both=("AND({0})", ", "),
        either=("OR({0})", ", "),
        choose=_choose,
        finite="{0}",
        underflows=("^",),
    )


def write(request: Request) -> bytes:
    model, frame, reader = request.model, _rows(request), ExcelReader()
    cells = {name: literal(xl_col_to_name(j) + ROW) for j, name in enumerate(frame)}
    lowering = request.lowering(_language(reader), cells, frame)
    tree = model.formula.tree
    parts = sums.summands(tree.args[0] if sums.split(tree).exponential else tree)
    if len(parts) > 1 and not request.terms:
        lowering.labels = {part: printing.show(part) for _, part in parts}
    codes = request.codes(lowering)
    places = count(frame.shape[1] + len(codes) + bool(request.calibrated))

    def place(code: Code) -> str:
        return xl_col_to_name(next(places)) + ROW

    steps, texts = lay_out(codes, place, 60, _LONGEST)
    outputs = [(name, text, code.cells) for name, text, code in zip(request.outputs, texts, codes)]
    if request.calibrated:
        score = fill_in('IF({0} = "", NA(), {0})', literal(xl_col_to_name(frame.shape[1]) + ROW))
        code = request.calibration(lowering, replace(score, cells=_numbers(codes[0].cells, frame)))
        outputs.append((request.calibrated, written_out(code), code.cells))
    computed = [(name, f'IFERROR({text}, "")', values, "") for name, text, values in outputs]
    titles = {"unreadable": "unreadable cells"}
    for ending, words in ("_unreadable", "if unreadable"), ("_given", "as read"), ("", "as used"):
        titles |= {f"{name}{ending}": f"{name}, {words}" for name in frame}
    for i, step in enumerate(steps, 1):
        title = f"step {i}" if step.code.label == "step" else titles.get(step.code.label, step.code.label)
        computed.append((title, step.text, step.code.cells, "#N/A"))
    if frame.shape[1] + len(computed) > MAX_COLUMNS:
        raise GenmodelError(f"the sheet needs {frame.shape[1] + len(computed):,} columns; the limit is {MAX_COLUMNS:,}")

    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        _write_scores(book, frame, computed, len(outputs))
        notes = [*str(model.formula).split("\n"), "", *request.heading(), *request.expected(reader), _HOW_TO]
        for title, lines in ("Formula", notes), ("Levels", reader.listed):
            if lines:
                sheet = book.add_worksheet(title)
                for i, line in enumerate(lines):
                    (sheet.write_string if isinstance(line, str) else sheet.write_number)(i, 0, line)
    return out.getvalue()


_HOW_TO = "To score more rows, paste them under the grey headings and fill the other columns down."


def _rows(request: Request) -> pd.DataFrame:
    used = request.inputs
    if request.rows is None:
        kinds = {"number": float, "category": "category", "date": "datetime64[us]"}
        empty = {name: pd.Series([None] * _EMPTY_ROWS, dtype=kinds[column.kind]) for name, column in used.items()}
        return pd.DataFrame(empty, index=range(_EMPTY_ROWS))
    found = table.read(request.rows, request.reading, kinds=used)
    frame = found.frame
    if len(frame) > MAX_ROWS:
        raise GenmodelError(f"{found.name} has {len(frame):,} rows; a workbook's limit is {MAX_ROWS:,}: use score")
    # The file may spell a column's name in another case or spacing, and then that column was not read as stored.
    frame = frame.rename(columns={found.find(name): name for name in used})
    for name, cells in table.conform(frame, used).items():
        frame[name] = cells
    return frame


def _numbers(values: Any, frame: pd.DataFrame) -> np.ndarray:
    return np.broadcast_to(np.nan if values is None else values, len(frame))


def _write_scores(book: Any, frame: pd.DataFrame, computed: list[tuple[str, str, Any, str]], outputs: int) -> None:
    sheet = book.add_worksheet("Scores")
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, frame.shape[1] + len(computed), 16)
    colours = ["#E4E4E4"] * frame.shape[1] + ["#FFE699"] * outputs + ["#DDEBF7"] * len(computed)
    styles = {colour: book.add_format({"bold": True, "text_wrap": True, "bg_color": colour}) for colour in set(colours)}
    for j, title in enumerate([*frame, *(title for title, *_ in computed)]):
        sheet.write_string(0, j, title, styles[colours[j]])

    for j, (_, cells) in enumerate(frame.items()):
        style, put = None, sheet.write_number
        if cells.dtype.kind == "M":
            cells = (cells - pd.Timestamp(DAY_ZERO)) / pd.Timedelta(days=1)
            style = book.add_format({"num_format": "yyyy-mm-dd hh:mm" if (cells % 1).any() else "yyyy-mm-dd"})
        elif cells.dtype.kind != "f":
            put = sheet.write_string
        for i, cell in enumerate(cells.tolist(), 1):
            if cell == cell:
                put(i, j, cell, style)

    for j, (_, text, values, blank) in enumerate(computed, frame.shape[1]):
        pieces = text.replace("\n", " ").split(ROW)
        for i, value in enumerate(_numbers(values, frame).tolist(), 1):
            sheet.write_formula(i, j, "=" + str(i + 1).join(pieces), None, blank if math.isnan(value) else value)

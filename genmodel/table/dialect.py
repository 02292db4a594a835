"""What the first lines of a text file show: the delimiter, and whether `#` starts a comment or a cell."""

import csv
import re
import statistics
from collections.abc import Sequence
from typing import Any

from genmodel.table import text
from genmodel.table.layout import is_figure, is_word, numeric_columns
from genmodel.table.numbers import is_number

REMARK = r"^\s*#(\s|#|$)"  # a comment in any table, unlike `#1001`
_SPACING = re.compile(r'("[^"]*")|(?<=[^\s#])\s+# .*|[ \t]{2,}|\t')
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_MOMENT = re.compile(rf"([-/.\d]{{6,10}}|(\d\d? {_MONTH}|{_MONTH} \d\d?,?) \d{{2,4}})( \d+:\d.*)?")
_ORDERS = re.compile(r"order|invoice|ticket|receipt", re.IGNORECASE)
_NUMBERING = re.compile(r"#|(\b|_)(id|no|nr|num|number|ref|key)(\b|_)", re.IGNORECASE)


def split(lines: Sequence[str], delimiter: str) -> Any:
    return csv.reader(map(squeezed, lines) if delimiter == " " else lines, delimiter=delimiter, skipinitialspace=True)


def squeezed(line: str) -> str:
    """A line of a table that spaces part, with one space between its cells and no comment at its end."""
    return _SPACING.sub(lambda found: found[1] or " ", line).strip(" \n") + "\n"


def is_aligned(lines: Sequence[str], width: int) -> bool:
    """Whether a run of spaces is one gap. If every row has its cells one space apart, two spaces are a blank cell."""
    rows = [re.sub(r'"[^"]*"', "x", line) for line in lines if line.strip() and not is_hashed(line)]
    return any(row.count(" ") != width - 1 or "\t" in row or " # " in row for row in rows)


def find_delimiter(lines: list[str]) -> str:
    mark = _likeliest_mark([line for line in lines if not is_remark(line)])
    return " " if _is_spaced(lines, mark) else mark


def _likeliest_mark(lines: list[str]) -> str:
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


def _is_spaced(lines: list[str], mark: str) -> bool:
    """Whether spaces part a table with a column of numbers, under a header that `mark` does not part."""
    rows = [(line, next(split([line.lstrip("# \t")], " "))) for line in lines if line.strip()]
    plain = [(line, cells) for line, cells in rows if not is_hashed(line)]
    body = (plain if len(plain) > 1 else rows)[1:]
    body = body[len(body) // 2 :]
    width = statistics.mode([len(cells) for _, cells in body] or [0])
    regular = [cells for _, cells in body if len(cells) == width]
    if width < 2 or 2 * len(regular) <= len(body) or not any(numeric := numeric_columns(regular)):
        return False
    if _is_one_value([line.strip().lower() for line, _ in body], regular):
        return False
    is_marked = all(mark in line for line, _ in body)
    for i, (line, cells) in enumerate(rows):
        is_data = len(cells) == width and all(is_figure(cell) for cell, number in zip(cells, numeric) if number)
        if is_data and not is_remark(line) and (mark in line or not is_marked):
            above = [each for each, _ in rows[:i] if not is_remark(each)]
            headers = [each for each, names in rows[:i] if len(names) == width]
            return bool(headers) and not any(mark in each for each in (headers[-1], *above[-1:]))
    return False


def _is_one_value(lines: list[str], regular: list[list[str]]) -> bool:
    """Whether each line is one cell with spaces in it: `12 kg`, `31 Jan 2024` or `1 050`."""
    lasts = {cells[-1] for cells in regular}
    has_unit = len(regular[0]) == 2 and len(regular) > len(lasts) == 1 and is_word(min(lasts))
    has_groups = len(regular) < len(lines) or any(last.startswith("0") for last in lasts)
    return has_unit or all(map(_MOMENT.fullmatch, lines)) or (has_groups and all(map(is_number, lines)))


def is_remark(cell: str) -> bool:
    return bool(re.match(REMARK, cell))


def is_hashed(cell: str) -> bool:
    """Whether it starts with `#`, and is no spreadsheet error such as #N/A."""
    cell = cell.strip().lower()
    return cell.startswith("#") and cell not in text.BLANKS


def without_remarks(rows: Sequence[list[str]], delimiter: str) -> list[list[str]]:
    """The first rows with each comment emptied, but for the header where that starts with `#` as well."""

    def is_comment(row: list[str]) -> bool:
        return bool(row and is_remark(row[0])) and (row[0] != "#" or delimiter == " " or not any(row[1:]))

    kept = [[] if is_comment(row) else row for row in rows]
    filled = [i for i, row in enumerate(kept) if any(row)]
    if not filled:
        return list(rows)
    first = filled[0]
    numeric = numeric_columns([kept[i] for i in filled[len(filled) // 2 :] if len(kept[i]) == len(kept[first])])
    is_data = any(numeric) and not any(is_word(cell) for cell, number in zip(kept[first], numeric) if number)
    if delimiter != " ":  # such as `# of rooms,price`
        if is_data or (first and not any(numeric) and len(rows[first - 1]) == len(rows[first])):
            above = next((i for i in reversed(range(first)) if any(rows[i])), first)
            kept[above] = rows[above]
        return kept
    for i in reversed(range(first)) if is_data else ():  # as NumPy and gnuplot write it: `# x y`
        names = rows[i][1:] if rows[i] and not rows[i][0].strip("#") else rows[i]
        if len(names) == len(kept[first]) and all(re.match(r"#?[^\W_]", name) for name in names):
            kept[i] = names
            break
    if re.match(r"#[^\W\d]", (top := next(row for row in kept if any(row)))[0]):
        top[0] = top[0][1:]
    return kept


class Comments:
    """Tells a row that is commented out from one with a first cell such as the order number `#1001`."""

    def __init__(self, name: str, first_cells: Sequence[str], delimiter: str) -> None:
        """Of the first column: its name, and its cells in the first rows that are whole."""
        cells = [cell.strip() for cell in first_cells if not is_remark(cell)]
        hashed, plain = list(filter(is_hashed, cells)), [cell for cell in cells if not is_hashed(cell)]
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
        is_numbering = _ORDERS.search(words) or (delimiter != " " and _NUMBERING.search(words))
        is_numeric = sum(map(is_figure, plain)) > sum(map(is_word, plain))
        is_spaced_text = delimiter == " " and not any(cell[1].isdigit() for cell in hashed)
        self.remarks = is_numeric or delimiter == " "
        self.all_hashed = (is_numeric or is_spaced_text) and len(hashed) <= len(plain) and not is_numbering
        self.in_cells = bool(hashed) and not self.all_hashed

    def __call__(self, cells: Sequence[str], is_whole: bool) -> bool:
        """Whether a row is a comment. It `is_whole` if it has a cell for each column."""
        if not (cells and is_hashed(cells[0])):
            return False
        if is_remark(cells[0]):
            return self.remarks or not is_whole or (len(cells) > 1 and not any(cells[1:]))
        return self.all_hashed or not (is_whole or self.in_cells)

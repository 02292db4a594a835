"""Reading a cell in SQL, whatever type its column was loaded as.

A query must compile for a column of any type. So dates, durations and formatted numbers are taken apart as text, with
the few functions that all dialects have. That also keeps the session's time zone and date format out of the result.
"""

import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, reduce

from genmodel.export.code import Code, fill_in, literal
from genmodel.export.language import letters_in
from genmodel.export.reader import Cell, Reader, blank_words, has_clock_levels, listed, step, unix_seconds
from genmodel.table import durations
from genmodel.table.column import Column
from genmodel.table.levels import CODE_PATTERN

NUMBER_PATTERN = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?$"
ASCII_CASES = f"'{string.ascii_uppercase}', '{string.ascii_lowercase}'"


@dataclass(frozen=True, kw_only=True)
class SqlReader(Reader):
    """Strings are templates. Unless its comment says otherwise, each takes the cell as {0}."""

    quote: Callable[[str], str]
    constant: Callable[[float], str]
    text: str  # trimmed and in lower case
    zoned_text: str | None = None  # the same, where a timestamp is an instant that `text` prints without its zone
    level: str  # trimmed and with ASCII case folded
    is_text: str
    numeric: str  # a number, or NULL for other text; {1} is the cell's text
    finite: str = "{0}"
    least: float = Reader.least
    digits: str  # {0} is text that should be a number
    micros: str  # since 1970; {0} is text such as 2020-01-31 10:20:30.5, in UTC
    matches: str | None  # {0} is text, and {1} a regular expression
    is_code: str = ""  # where there are no regular expressions; {0} is text
    is_duration: str = ""
    position: str = "STRPOS({0}, {1})"  # of {1} in {0}
    substring: str = "SUBSTR"
    length: str = "LENGTH"
    concat: str | None = " || "  # None for the function
    is_one_of: str = "{0} IN ({1})"

    unreadable = "NULL or an error"

    def cell(self, name: str, column: Column, code: Code) -> Cell:
        template = self.zoned_text if column.notation == "zoned" and self.zoned_text else self.text
        return Cell(name, column, code, step(template, f"{name}_text", code, text=True))

    def key(self, cell: Cell) -> Code:
        key = step(f"COALESCE({self.level}, '')", f"{cell.name}_key", cell.code, text=True)
        if has_clock_levels(cell.column):  # Spark's loader puts today's date before them
            clock = f"CASE WHEN {{0}} LIKE '____-__-__ __:__:__' THEN {self._part('{0}', 12)} ELSE {{0}} END"
            key = step(clock, key.label, key, text=True)
        return replace(key, named=True, label=cell.name) if cell.column.kind == "category" else key

    def among(self, key: Code, keys: Sequence[str]) -> Code:
        return fill_in("{0} IN ({1})", key, listed(keys, self.quote))

    def one_of(self, value: Code, numbers: Sequence[float]) -> Code:
        return fill_in(self.is_one_of, value, listed(numbers, self.constant))

    def is_filled(self, cell: Cell) -> Code:
        word = self._joined("'|'", "COALESCE({0}, '')", "'|'")
        return fill_in(f"{self._at('{1}', word)} = 0", cell.text, self._blank_words)

    def code(self, cell: Cell) -> Code:
        test = self._matching(cell.text, CODE_PATTERN, self.is_code)
        return step(
            "CASE WHEN {0} THEN {1} END", f"{cell.name}_code", test, fill_in(self.numeric, cell.code, cell.text)
        )

    def number(self, cell: Cell) -> Code:
        column, label = cell.column, f"{cell.name}_cell"
        value = fill_in(self.numeric, cell.code, cell.text)
        if column.notation == "duration":
            days = step("COALESCE({0}, {1})", label, self._duration(cell), fill_in(self.numeric, cell.text, cell.text))
            return fill_in(f"CASE WHEN ABS({{0}}) < {durations.MOST_DAYS} THEN {{0}} END", days)
        if column.notation in ("point", "comma"):
            plain, is_text = self._unformatted(cell), fill_in(self.is_text, cell.code)
            value = fill_in("CASE WHEN {0} THEN {1} ELSE {2} END", is_text, fill_in(self.numeric, plain, plain), value)
        return value if self.finite == "{0}" else fill_in(self.finite, replace(value, movable=True, label=label))

    def days(self, cell: Cell, origin: date) -> Code:
        part, number, name = self._part, self._number, cell.name
        text = self._year_first(cell) if cell.column.date_order else cell.text
        shape = f"REPLACE({part('{0}', 1, 14)}, '/', '-')"
        plain = _replaced("{0}", {"/": "-", "utc": "", "z": "", "t": " "})
        is_iso = "\n  OR ".join(f"{shape} LIKE '{mask}'" for mask in ("____-__", "____-__-__", "____-__-_____:"))
        iso = step(f"CASE WHEN {is_iso}\n  THEN {plain} END", f"{name}_iso", text, text=True)
        signs = self._joined(f"REPLACE({part('{0}', 11)}, '-', '+')", "'+'")
        end = step(f"{self._at(signs, "'+'")} + 9", f"{name}_end", iso)  # of the time, before its zone
        clock = step(f"TRIM({part('{0}', 1, '{1}')})", f"{name}_clock", iso, end, text=True)
        padded = self._joined("{0}", part("'0000-01-01 00:00:00'", f"{self.length}({{0}}) + 1"))
        zone = self._joined(f"REPLACE({part('{0}', '{1} + 1')}, ':', '')", "'0000000'")
        sign = number(self._joined(part("{1}", 1, 1), "'1'"))
        hours, minutes, seconds = (number(part("{1}", start, 2)) for start in (2, 4, 6))
        offset = f"{sign}\n  * (3600 * {hours} + 60 * {minutes} + {seconds})"
        return fill_in(
            f"({{0}} - 1e6 * ({unix_seconds(origin)} + {offset})) / 864e8",
            fill_in(self.micros, step(padded, f"{name}_time", clock, text=True)),
            step(zone, f"{name}_zone", iso, end, text=True),
        )

    def _year_first(self, cell: Cell) -> Code:
        """31/1/2024 9:30 as 2024-01-31 09:30. Other text is left as it is."""
        part, label = self._part, f"{cell.name}_text"
        shape = _replaced("{0}", {".": "/", "-": "/"})
        text = cell.text
        for mask, place in ("_/", 0), ("__/_/", 3), ("__/__/____ _:", 11):
            padded = self._joined(part("{0}", 1, place), "'0'", part("{0}", place + 1))
            template = f"CASE WHEN {part(shape, 1, len(mask))} LIKE '{mask}' THEN {padded} ELSE {{0}} END"
            text = step(template, label, text, text=True)
        day, month = (1, 4) if cell.column.date_order == "dmy" else (4, 1)
        pieces = part("{0}", 7, 4), "'-'", part("{0}", month, 2), "'-'", part("{0}", day, 2), part("{0}", 11)
        template = f"CASE WHEN {part(shape, 1, 10)} LIKE '__/__/____'\n  THEN {self._joined(*pieces)} ELSE {{0}} END"
        return step(template, label, text, text=True)

    def _unformatted(self, cell: Cell) -> Code:
        """Text without the column's symbol and group marks. A mark that could be meant the other way stays in."""
        column, label = cell.column, f"{cell.name}_plain"
        text = cell.text
        if column.unit:  # only at the end, so that 5 mm is not read as 5 m
            ended = f"REPLACE({self._joined('{0}', "'|'")}, {{1}}, '')"
            text = fill_in(f"TRIM(REPLACE({ended}, '|', ''))", text, literal(self.quote(f"{column.unit}|")))
        if column.symbol:
            text = fill_in("TRIM(REPLACE({0}, {1}, ''))", text, literal(self.quote(column.symbol)))
        text = replace(text, movable=True, label=label, text=True) if text is not cell.text else text
        group, point = ".," if column.notation == "comma" else ",."
        grouped = f"({{0}} LIKE '%_{group}___' OR {{0}} LIKE '%_{group}___{point}%')"
        grouped += f" AND {{0}} NOT LIKE '%{point}%{group}%' AND REPLACE({{0}}, '-', '') NOT LIKE '0%'"
        plain = f"CASE WHEN {grouped}\n  THEN REPLACE({{0}}, '{group}', '') ELSE {{0}} END"
        plain = f"REPLACE({plain}, ',', '.')" if point == "," else plain
        if column.symbol == "%":
            plain = self._joined(plain, f"CASE WHEN {self._at('{1}', "'%'")} > 0 THEN 'e-2' ELSE '' END")
        return step(plain, label, text, cell.text, text=True)

    def _duration(self, cell: Cell) -> Code:
        part, number = self._part, self._number
        day, colon = self._at("{0}", "'day'"), self._at("{0}", "':'")
        before = f"CASE WHEN {day} = 0 THEN '0 days ' ELSE '' END"
        after = f"CASE WHEN {colon} = 0 THEN ' 0:00:00' ELSE '' END"
        whole = step(
            f"CASE WHEN {{0}} <> '' AND {{1}}\n  THEN {self._joined(before, "REPLACE({0}, ',', '')", after)} END",
            f"{cell.name}_span",
            cell.text,
            self._matching(cell.text, durations.PATTERN, self.is_duration),
            text=True,
        )
        fields = {
            86400: part("{0}", 1, f"{day} - 2"),
            3600: f"TRIM({part('{0}', f'{day} + 4', f'{colon} - {day} - 4')})",
            60: part("{0}", f"{colon} + 1", 2),
            1: part("{0}", f"{colon} + 4"),
        }
        seconds = "\n  + ".join(f"{size} * {number(field)}" for size, field in fields.items())
        return fill_in(f"({seconds}) / 86400", whole)

    @cached_property
    def _blank_words(self) -> Code:
        return blank_words(self.quote)

    def _matching(self, text: Code, pattern: str, otherwise: str) -> Code:
        return fill_in(self.matches or otherwise, text, literal(self.quote(pattern)))

    def _joined(self, *pieces: str) -> str:
        return f"CONCAT({', '.join(pieces)})" if self.concat is None else f"({self.concat.join(pieces)})"

    def _part(self, text: str, start: int | str, length: int | str = 99) -> str:
        return f"{self.substring}({text}, {start}, {length})"

    def _at(self, text: str, piece: str) -> str:
        return self.position.format(text, piece)

    def _number(self, text: str) -> str:
        return self.digits.format(text)


def _replaced(text: str, changes: dict[str, str]) -> str:
    return reduce(lambda inner, change: f"REPLACE({inner}, '{change[0]}', '{change[1]}')", changes.items(), text)


class MySqlReader(SqlReader):
    """MySQL has no TRANSLATE, and both its LOWER and its `=` go beyond ASCII. A BIT prints as a control code."""

    def among(self, key: Code, keys: Sequence[str]) -> Code:
        bits = [bit for word, bit in (("true", "\1"), ("false", "\0")) if word in keys]
        folded = _replaced("{0}", {letter.upper(): letter for letter in letters_in(keys)})
        return super().among(fill_in(f"CAST({folded} AS BINARY)", key), [*keys, *bits])

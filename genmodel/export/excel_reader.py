"""Reading a cell in a spreadsheet, where it may be a number, a boolean, text or an error value."""

from collections.abc import Sequence
from datetime import date

from genmodel.export.code import Code, fill_in, joined, literal
from genmodel.export.language import letters_in
from genmodel.export.reader import BLANK_WORDS, Cell, Reader, has_clock_levels, listed
from genmodel.formula import printing
from genmodel.table import durations

DAY_ZERO = date(1899, 12, 30)
MAX_TEXT = 32_767
_PLAIN = '_xlfn.NUMBERVALUE({0}, ".", ",")'  # the same in every locale


class ExcelReader(Reader):
    """A long or awkward list of levels goes on a sheet of its own, where it is plain text."""

    unreadable = "an empty score"

    def __init__(self) -> None:
        self.listed: list[str | float] = []
        self._ranges: dict[tuple[str | float, ...], str] = {}

    def key(self, cell: Cell) -> Code:
        as_time = 'IF(ISNUMBER({0}), TEXT({0}, "hh:mm:ss"), {0})'
        return fill_in(as_time, cell.code) if has_clock_levels(cell.column) else cell.code

    def among(self, key: Code, keys: Sequence[str]) -> Code:
        if list(keys) == [""]:
            return fill_in('TRIM({0}) = ""', key)
        text = "TRIM({0})"
        if any(" " in each for each in keys):  # TRIM also closes up the spaces between words
            end = "RIGHT(TRIM({0}))"
            last = f'FIND(CHAR(1), SUBSTITUTE({{0}}, {end}, CHAR(1), LEN({{0}}) - LEN(SUBSTITUTE({{0}}, {end}, ""))))'
            text = f'IFERROR(MID(LEFT({{0}}, {last}), FIND(LEFT(TRIM({{0}})), {{0}}), {MAX_TEXT}), "")'
        for letter in letters_in(keys):  # LOWER and `=` both go beyond ASCII
            text = f'SUBSTITUTE({text}, "{letter.upper()}", "{letter}")'
        folded = fill_in(text, key)
        if len(keys) <= 6 and all(len(each) < 60 and each.isprintable() and "(" not in each for each in keys):
            quoted = joined(",", (literal(printing.level_text(each)) for each in keys))
            if len(keys) == 1:
                return fill_in("EXACT({0}, {1})", folded, quoted)
            return fill_in("SUMPRODUCT(--EXACT({0}, {{1}})) > 0", folded, Code(quoted.parts))
        test = fill_in(f"SUMPRODUCT(--EXACT({{0}}, {self._range(tuple(filter(None, keys)))})) > 0", folded)
        return fill_in('OR({0}, TRIM({1}) = "")', test, key) if "" in keys else test

    def one_of(self, value: Code, numbers: Sequence[float]) -> Code:
        if len(numbers) <= 8:
            return fill_in("ISNUMBER(MATCH({0}, {{1}}, 0))", value, listed(numbers))
        return fill_in(f"ISNUMBER(MATCH({{0}}, {self._range(tuple(numbers))}, 0))", value)

    def is_filled(self, cell: Cell) -> Code:
        words = self._range(tuple(filter(None, BLANK_WORDS)))
        is_word = f"SUMPRODUCT(--EXACT(LOWER(TRIM({{0}})), {words})) > 0"
        return fill_in(f'IFERROR(NOT(OR(TRIM({{0}}) = "", {is_word})), FALSE)', cell.code)

    def code(self, cell: Cell) -> Code:
        printed = f'SUBSTITUTE({_PLAIN} & "", ",", ".")'  # text that starts with its own number has no leading zeros
        return fill_in(f"IF(ISNUMBER({{0}}), {{0}}, IF(FIND({printed}, TRIM({{0}})) = 1, {_PLAIN}, NA()))", cell.code)

    def number(self, cell: Cell) -> Code:
        """A mark that could be a decimal mark or a group mark is not guessed at."""
        doubtful = 'ISNUMBER(FIND(",", {0}))' + ', ISNUMBER(FIND(".", {0}))' * (cell.column.notation == "comma")
        text = f'IF(OR(TRIM({{0}}) = "", {doubtful}), NA(), {_PLAIN})'
        number = f"IF(OR(ISNUMBER({{0}}), ISLOGICAL({{0}})), {{0}} + 0, {text})"
        if cell.column.notation == "duration":
            clock = 'TRIM(SUBSTITUTE(MID({0}, FIND("day", {0}) + 4, 99), "+", ""))'
            with_days = f'LEFT({{0}}, FIND("day", {{0}}) - 2) + IF({clock} = "", 0, {clock})'
            days = f"IF(ABS({number}) < {durations.MOST_DAYS}, {number}, NA())"
            number = f'IF(ISNUMBER(FIND("day", {{0}})), {with_days}, IF(ISNUMBER(FIND(":", {{0}})), {{0}} + 0, {days}))'
        return fill_in(number, cell.code)

    def days(self, cell: Cell, origin: date) -> Code:
        """Text is read only with its year first, which every locale reads alike."""
        iso = 'SUBSTITUTE(SUBSTITUTE(UPPER(TRIM({0})), "T", " "), "Z", "")'
        sign = "LEFT(RIGHT(TRIM({0}), 6))"
        has_zone = f'AND(LEN(TRIM({{0}})) > 16, OR({sign} = "+", {sign} = "-"))'
        in_utc = f'TRIM(LEFT({iso}, LEN({iso}) - 6)) - ({sign} & "1") * (RIGHT(TRIM({{0}}), 5) & ":00")'
        text = f'IF(LEN(TRIM({{0}})) = 7, TRIM({{0}}) & "-01", IF({has_zone}, {in_utc}, {iso}))'
        moment = f'IF(ISNUMBER({{0}}), {{0}}, IF(MID(TRIM({{0}}), 5, 1) = "-", {text}, NA()))'
        return fill_in(f"{moment} - {{1}}", cell.code, literal(str((origin - DAY_ZERO).days)))

    def _range(self, items: tuple[str | float, ...]) -> str:
        if items not in self._ranges:
            self._ranges[items] = f"Levels!$A${len(self.listed) + 1}:$A${len(self.listed) + len(items)}"
            self.listed += items
        return self._ranges[items]

"""The values that `--blank` and `--code` declare, column by column."""

from collections.abc import Sequence

from genmodel.errors import GenmodelError, quoted
from genmodel.table.column import number_in
from genmodel.table.grid import find, has
from genmodel.table.options import ReadOptions


class Declared:
    """What is declared for one column overrides what is declared for all."""

    def __init__(self, options: ReadOptions, names: Sequence[str], source: str) -> None:
        self.names, self.source, self.decimal = names, source, options.decimal
        self._blanks = [self._parsed(entry) for entry in options.blank]
        self._codes = [self._parsed(entry) for entry in options.code]
        for _, value in self._codes:
            if number_in(value) is None:
                raise GenmodelError(
                    f"--code takes a number, or COL=NUMBER, not {quoted(value)}: for a word give --blank"
                )

    def blanks(self, name: str, category: bool = False) -> tuple[str, ...]:
        """A word that is declared for all columns stays a level of a category."""
        codes = {number_in(value) for value in self._own(self._codes, name)}
        shared = [value for column, value in self._blanks if column is None and number_in(value) not in codes]
        shared = [value for value in shared if not category or number_in(value) is not None]
        return tuple(dict.fromkeys([*shared, *self._own(self._blanks, name)]))

    def codes(self, name: str) -> tuple[float, ...]:
        values = [*(value for column, value in self._codes if column is None), *self._own(self._codes, name)]
        blanks = set(map(number_in, self.blanks(name)))
        return tuple(sorted({float(value) + 0.0 for value in values} - blanks))

    def _own(self, entries: list[tuple[str | None, str]], name: str) -> list[str]:
        if not any(column for column, _ in entries):
            return []
        spelled = find([name], self.names, self.source)[name]
        return [value for column, value in entries if column == spelled]

    def _parsed(self, entry: str) -> tuple[str | None, str]:
        """The column, or None for all, and the value. Either may hold an equals sign."""
        splits = [(entry[:at], entry[at + 1 :]) for at, char in enumerate(entry) if char == "="]
        column, value = next((split for split in splits[::-1] if has(self.names, split[0])), (None, entry))
        if column is None and splits and any(map(str.isalpha, splits[-1][0])) and number_in(splits[-1][1]) is not None:
            column, value = splits[-1]  # a misspelled name, which `find` reports
        value = value.strip()
        if self.decimal != "." and number_in(pointed := value.replace(",", ".")) is not None:
            value = pointed if self.decimal or len(value.partition(",")[2]) != 3 else value
        return column and find([column], self.names, self.source)[column], value

"""A model's columns in any language: each cell read as `score` reads it, by the column's stored description."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Any

import numpy as np

from genmodel.export.code import Code, fill_in, infix, literal
from genmodel.export.language import Language, combined
from genmodel.formula import Formula
from genmodel.formula.cells import level_key
from genmodel.formula.primitives import SUM
from genmodel.formula.tree import MEMBER, steps
from genmodel.table.column import Column
from genmodel.table.levels import FALSE, TRUE

_NOT_NUMBERS = ("nan", "inf", "-inf", "infinity", "-infinity")  # as engines print them
_EXACT = 2**53  # a larger code is compared as text
_ANY_DAY = date(2000, 1, 1)  # the origin of a date that is only tested for being blank


class Cells:
    """`codes` has the code for each column's cell."""

    def __init__(
        self, language: Language, formula: Formula, columns: Mapping[str, Column], codes: Mapping[str, Code]
    ) -> None:
        self.language, self.reader = language, language.reader
        named: defaultdict[str, list[str]] = defaultdict(list)
        for node in steps(formula.tree):
            if node.op == MEMBER:
                named[node.value[0]] += node.value[1]
        # An engine's loader may hold any category as booleans or numbers, so each is given a notation.
        self.cells = {
            name: self.reader.cell(
                name, column.tested_for(named[name]) if name in named and not column.notation else column, codes[name]
            )
            for name, column in columns.items()
        }
        self.unreadable: list[Code] = []  # for each column read so far, whether its cell is text that cannot be read
        self._key = cache(lambda name: self.reader.key(self.cells[name]))
        self._code = cache(lambda name: self.reader.code(self.cells[name]))

    def is_level(self, name: str, levels: Iterable[str]) -> Code:
        """Whether a category's cell spells one of these levels, of which "" is a blank."""
        column, wanted = self.cells[name].column, list(dict.fromkeys(map(level_key, levels)))
        values = {level_key(level): value for value, level in column.code_levels.items() if abs(value) < _EXACT}
        if column.notation == "flag":
            values = {}  # its few spellings are quicker to list
        numbers = [float(values[key]) for key in wanted if key in values]
        # A level with leading zeros is both: its own text, and the number that a loader makes of it.
        keys = [key for key in wanted if key not in values or re.match("0[0-9]", key)]
        keys += _other_spellings(column, wanted)
        if "" in wanted:
            numbers += column.blank_numbers
            if not (column.levels or column.named):  # a typed formula asks only `missing`, so the kind is not known
                keys += _NOT_NUMBERS
        tests = [self.reader.among(self._key(name), list(dict.fromkeys(keys)))] if keys else []
        tests += [self.reader.one_of(self._code(name), numbers)] if numbers else []
        return combined(self.language.either, tests)

    def quantity(self, name: str, origin: date | None, label: str, values: Any) -> Code:
        """The number in a cell, or its days; blank for anything else. `values` are those on a workbook's rows."""
        cell, language, reader = self.cells[name], self.language, self.reader
        column, blank = cell.column, literal(language.blank)
        if column.kind == "date":
            midnight = datetime.combine(origin or _ANY_DAY, time())
            code = reader.days(cell, midnight.date())
            declared = [(day - midnight) / timedelta(days=1) for day in column.blank_dates]
        else:
            code, declared = reader.number(cell), list(column.blank_numbers)
        branches = []
        if not reader.typed:
            if words := [level_key(word) for word in column.blanks if not _is_declared_value(word, column)]:
                branches.append((reader.among(self._key(name), words), blank))
            if column.notation == "flag":
                branches += [
                    (reader.among(self._key(name), spellings[:-1]), literal(language.constant(value)))
                    for spellings, value in ((TRUE, 1.0), (FALSE, 0.0))
                ]
        code = replace(language.choose(branches, code) if branches else code, movable=True, label=label, cells=values)
        if (filled := reader.is_filled(cell)) is not None:
            tests = [fill_in(language.is_blank, code), filled]
            tests += [fill_in(language.negation, branches[0][0])] if words else []
            test = fill_in(language.indicator, combined(language.both, tests))
            self.unreadable.append(replace(test, movable=True, label=f"{name}_unreadable", cells=0.0))
        return self.without(code, declared)

    def without(self, value: Code, numbers: Iterable[float]) -> Code:
        """The value, or a blank where it is one of these numbers."""
        if not (numbers := list(numbers)):
            return value
        branch = self.reader.one_of(value, numbers), literal(self.language.blank)
        values = None if value.cells is None else np.where(np.isin(value.cells, numbers), np.nan, value.cells)
        return replace(self.language.choose([branch], value), movable=True, label=value.label, cells=values)

    def count_unreadable(self) -> Code | None:
        """How many of a row's cells are text that cannot be read; None if the language need not ask."""
        total = None
        for test in self.unreadable:
            total = replace(infix("{0}\n+ {1}", SUM, total, test), movable=True, cells=0.0) if total else test
        return total and replace(total, label="unreadable", named=True)


def _is_declared_value(word: str, column: Column) -> bool:
    """Whether a declared blank is found by its value, so that its text need not be looked for."""
    alone = replace(column, blanks=(word,))
    return bool(alone.blank_dates if column.kind == "date" else alone.blank_numbers)


def _other_spellings(column: Column, wanted: list[str]) -> list[str]:
    """The keys that stand for the wanted levels, and are no level themselves."""
    flags = [word for word, level in column.flag_levels.items() if level_key(level) in wanted]
    keys = [*flags, *(f"{key}{zeros}" for key in (*wanted, *flags) if key in ("0", "1") for zeros in ("", ".0", ".00"))]
    keys = keys if column.notation == "flag" else flags
    seen = [*column.spellings, *(word for word in column.blanks if not _is_declared_value(word, column))]
    keys += [
        level_key(cell) for cell in seen if (level := column.level_of(cell)) is not None and level_key(level) in wanted
    ]
    for key in wanted:
        keys += [unicodedata.normalize(form, key) for form in ("NFC", "NFD")]
        keys += [key.replace("'", "’"), key.replace("’", "'")]
        if re.fullmatch("[0-9]?[0-9]:[0-5][0-9]", key):  # which a loader makes a TIME
            keys.append(f"{key:0>5}:00")
    taken = {*column.keys, *map(level_key, column.named), *wanted}
    return [key for key in keys if key not in taken]

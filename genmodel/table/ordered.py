"""The categories that `--ordered COL=LEVEL,LEVEL...` declares to have an order."""

import csv
import shlex
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from genmodel.errors import GenmodelError, GenmodelWarning, listed, quoted
from genmodel.table.categories import spelling
from genmodel.table.column import Column
from genmodel.table.grid import find, has

type Declared = str | Iterable[str] | Mapping[str, str | Iterable[Any]] | None


def columns(declared: Declared) -> tuple[str, ...]:
    """The columns as they were named. Read as categories, these may hold numbers too."""
    return tuple(name for name, _ in _entries(declared, ()))


def parse(declared: Declared, frame: pd.DataFrame) -> Mapping[str, tuple[str, ...]]:
    """Each column's levels as the typed frame spells them, lowest first."""
    names, orders = list(frame.columns), {}
    for given, levels in _entries(declared, names):
        name = find([given], names, "the table")[given]
        if name in orders:
            raise GenmodelError(f"--ordered names {quoted(name)} twice: list all its levels at once")
        orders[name] = _order(frame[name], levels)
    return frozendict(orders)


def _entries(declared: Declared, names: Sequence[str]) -> list[tuple[str, str | list[str]]]:
    if isinstance(declared, Mapping):
        return [
            (str(name), levels if isinstance(levels, str) else [*map(spelling, levels)])
            for name, levels in declared.items()
        ]
    return [_split(str(text), names) for text in ([declared] if isinstance(declared, str) else declared or ())]


def _split(text: str, names: Sequence[str]) -> tuple[str, str]:
    """The column and its list. Either may hold an equals sign, as the level `>=60` does."""
    splits = [(text[:at].strip(), text[at + 1 :]) for at, char in enumerate(text) if char == "="]
    if not splits or not splits[0][0]:
        raise GenmodelError(f"--ordered takes a column and its levels, as in size=small,large, not {quoted(text)}")
    return next((split for split in splits if has(names, split[0])), splits[0])


def _order(values: pd.Series, given: str | list[str]) -> tuple[str, ...]:
    name = str(values.name)
    if not isinstance(values.dtype, pd.CategoricalDtype):
        raise GenmodelError(
            f"{quoted(name)} holds {'dates' if values.dtype.kind == 'M' else 'numbers'}, which have an order already: "
            f"leave out --ordered, or take them as levels with --category {shlex.quote(name)}"
        )
    present = tuple(map(str, values.cat.remove_unused_categories().cat.categories))
    column = Column("category", levels=present).tested_for(())
    cells = [cell for cell in (_cells(given, column) if isinstance(given, str) else given) if cell.strip()]
    levels = [column.level_of(cell) or cell for cell in cells]
    if twice := [level for at, level in enumerate(levels) if level in levels[:at]]:
        raise GenmodelError(f"--ordered lists {quoted(twice[0])} twice among the levels of {quoted(name)}")
    unknown = [level for level in levels if level not in present]
    absent = f"{quoted(name)} has no {listed(unknown)}"
    if missing := [level for level in present if level not in levels]:
        raise GenmodelError(
            f"--ordered leaves out {listed(missing)} of {quoted(name)}{f', and {absent}' if unknown else ''}: "
            f"list every level, and give --blank {shlex.quote(f'{name}=LEVEL')} for one that has no place in the order"
        )
    if unknown:  # a scale may have grades that no row has yet
        warnings.warn(f"--ordered lists levels that no row has: {absent}", GenmodelWarning, stacklevel=2)
    return tuple(levels)


def _cells(text: str, column: Column) -> list[str]:
    """The items of a list. A level that holds commas, such as `(0, 10]`, may be quoted but need not be."""
    pieces = next(csv.reader([" ".join(text.splitlines())]), [])
    cells, longest = [], 1 + max((level.count(",") for level in column.levels), default=0)
    while pieces:
        spans = range(min(longest, len(pieces)), 1, -1)
        span = next((span for span in spans if column.level_of(spelling(",".join(pieces[:span])))), 1)
        cells.append(spelling(",".join(pieces[:span])))
        del pieces[:span]
    return cells

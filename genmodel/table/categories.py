"""Cells to a category with one spelling for each level."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genmodel.errors import quoted
from genmodel.formula.cells import level_key
from genmodel.table.column import Column
from genmodel.table.levels import appearance, merged

_MOST_COMPARED = 1000  # levels: among more, some are always alike


def spelling(cell: Any) -> str:
    if isinstance(cell, float | np.floating):
        return level_key(cell)
    cell = str(cell)
    if cell.startswith(' "') and cell.endswith('"'):  # a space after the delimiter keeps the quotes from being read
        cell = cell[2:-1].replace('""', '"')
    return cell.strip(" ")


def learned(codes: np.ndarray, seen: Sequence[Any], blanks: tuple[str, ...]) -> tuple[pd.Categorical, Column]:
    """A training column and its description. `codes` index `seen`, -1 being blank."""
    column, counts = Column("category", blanks=blanks), _counts(codes, len(seen))
    spellings = [spelling(cell) for cell in seen]
    keys = [appearance(cell) if count else "" for cell, count in zip(spellings, counts)]
    if blanks:
        keys = ["" if column.level_of(key) == "" else key for key in keys]
    shared = merged(keys)
    groups = [shared.get(key, "") for key in keys]
    chosen = _commonest(groups, spellings, counts)
    values = _recoded(codes, [chosen.get(group) for group in groups])
    others = {
        cell
        for cell, group, count in zip(spellings, groups, counts)
        if count and cell != (level := chosen.get(group, "")) and level_key(cell) != level_key(level)
        # Exports know the other spellings of a flag or a code without being told.
        if level_key(cell) != appearance(cell) or appearance(cell) == appearance(level)
    }
    levels = tuple(values.categories.tolist())
    column = replace(column, levels=levels, spellings=tuple(sorted(others))).tested_for(())
    if column.notation == "flag" and len(levels) <= 2:  # yes and no say nothing about anyone, however rare
        return values, column
    return values, replace(column, counts=tuple(_counts(values.codes, len(levels))))


def conformed(codes: np.ndarray, seen: Sequence[Any], column: Column) -> pd.Categorical:
    """A later column, with each known level spelled as the model spells it."""
    counts = _counts(codes, len(seen))
    spellings = [spelling(cell) for cell in seen]
    known = [column.level_of(cell) if count else "" for cell, count in zip(spellings, counts)]
    groups = [appearance(cell) if level is None else "" for cell, level in zip(spellings, known)]
    new = _commonest(groups, spellings, counts)
    return _recoded(codes, [level or new.get(group) for level, group in zip(known, groups)])


def _counts(codes: np.ndarray, size: int) -> list[int]:
    return np.bincount(np.add(codes, 1, dtype=np.intp), minlength=size + 1)[1:].tolist()


def _commonest(groups: list[str], spellings: list[str], counts: list[int]) -> dict[str, str]:
    """A spelling that occurs is kept, never a normal form, so that a user finds it in the data."""
    return {group: cell for _, cell, group in sorted(zip(counts, spellings, groups)) if group}


def _recoded(codes: np.ndarray, levels: list[str | None]) -> pd.Categorical:
    ordered = sorted(set(filter(None, levels)), key=appearance)
    position: dict[str | None, int] = {level: i for i, level in enumerate(ordered)}
    recode = np.array([*(position.get(level, -1) for level in levels), -1], np.min_scalar_type(-len(position) - 2))
    dtype = pd.CategoricalDtype(pd.Index(ordered, dtype=object))
    return pd.Categorical.from_codes(recode[codes], dtype=dtype, validate=False)


def doubt(levels: Sequence[str]) -> str | None:
    """A sentence on levels that were kept apart though they are alike."""
    alike: dict[str, str] = {}
    for level in levels if len(levels) <= _MOST_COMPARED else ():
        other = alike.setdefault(" ".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip("."), level)
        if other != level:
            return f"{quoted(other)} and {quoted(level)} are taken as two levels. If they are one, spell them alike."
    return None

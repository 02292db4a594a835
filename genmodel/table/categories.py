"""Cells to a category with one spelling for each level."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from genmodel.errors import quoted
from genmodel.formula.cells import level_key

_MOST_COMPARED = 1000  # spellings: among more, some are always alike
_LOOKALIKES = str.maketrans("\xa0\u202f‘’“”–", "  ''\"\"-", "\u200b\ufeff")


def spelling(cell: Any) -> str:
    if isinstance(cell, float | np.floating):
        return level_key(cell)
    cell = str(cell)
    if cell.startswith(' "') and cell.endswith('"'):  # a space after the delimiter keeps the quotes from being read
        cell = cell[2:-1].replace('""', '"')
    return cell.strip(" ")


def appearance(level: str) -> str:
    """What spellings share that no reader could tell apart, beyond those that `level_key` joins."""
    if not level.isascii():
        level = unicodedata.normalize("NFC", level).translate(_LOOKALIKES)
    return level_key(level.strip(" \t\r\n\0"))


def categorical(codes: np.ndarray, seen: Sequence[Any], known: Sequence[str] = ()) -> pd.Categorical:
    """`codes` index `seen`, -1 being blank. A level is spelled as in `known`, or else as most of its cells are.

    A spelling that occurs is kept, never a normal form, so that an exported query finds it in the same data.
    """
    counts = np.bincount(np.add(codes, 1, dtype=np.intp), minlength=len(seen) + 1)[1:].tolist()
    spellings = [spelling(cell) for cell in seen]
    keys = [appearance(level) for level in spellings]
    ranked = sorted(zip(counts, spellings, keys))
    chosen = {key: level for count, level, key in ranked if count and key}
    chosen |= {key: level for level in known if (key := appearance(level)) in chosen}
    position = {key: i for i, key in enumerate(sorted(chosen))}
    recode = np.array([*(position.get(key, -1) for key in keys), -1], np.min_scalar_type(-len(position) - 2))
    levels = pd.Index([chosen[key] for key in position], dtype=object)
    return pd.Categorical.from_codes(recode[codes], dtype=pd.CategoricalDtype(levels), validate=False)


def doubt(seen: Sequence[Any], levels: Sequence[str]) -> str | None:
    """A sentence on spellings that were joined where an export would not, or kept apart though they are alike."""
    if len(seen) > _MOST_COMPARED:
        return None
    joined = {appearance(level): level for level in levels}
    for cell in map(spelling, seen):
        if level_key(level := joined.get(appearance(cell), cell)) != level_key(cell):
            return f"{cell!a} is read as {level!a}, which an exported formula would not do."
    alike: dict[str, str] = {}
    for level in levels:
        other = alike.setdefault(" ".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip("."), level)
        if other != level:
            return f"{quoted(other)} and {quoted(level)} are taken as two levels. If they are one, spell them alike."
    return None

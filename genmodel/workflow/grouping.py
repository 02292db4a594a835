"""Which rows belong together: by a key that was given, by one that is found, and between a table and its test file."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genmodel import table as tables
from genmodel.errors import GenmodelError
from genmodel.formula import cells
from genmodel.table import repeats
from genmodel.table.rows import Rows


def given_groups(keys: list[pd.Series]) -> list[Any]:
    """Codes that agree between the tables. A row with no key is a group of its own."""
    if isinstance(keys[0].dtype, pd.CategoricalDtype) and len(keys) > 1:
        keys = [key.map(cells.level_key, na_action="ignore") for key in keys]
    codes = pd.factorize(pd.concat(keys))[0]
    codes[codes < 0] = codes.max() + 1 + np.arange(np.count_nonzero(codes < 0))
    return np.split(codes, [len(keys[0])])


def found_groups(
    rows: Rows, identifiers: pd.DataFrame, dropped: Mapping[str, np.ndarray], keep: Collection[str]
) -> repeats.Repeats | None:
    """A dropped column predicts nothing, but if it is a key, its rows still belong together."""
    keys = pd.DataFrame(index=rows.frame.index)
    for name, codes in dropped.items():
        if repeats.MIN_KEYS <= codes.max() < len(codes) - 1:
            keys[name] = pd.Categorical.from_codes(codes[rows.frame.index], pd.RangeIndex(codes.max() + 1))
    screened = tables.screen(keys, rows.target, binary=rows.binary).left_out if keys.shape[1] else {}
    named = [name for name, why in screened.items() if why == "an identifier"]
    found = repeats.find(rows, identifiers.join(keys[named]), keep)
    if found or len(named) == keys.shape[1]:
        return found
    found = repeats.find(replace(rows, frame=keys.join(rows.frame)), identifiers, [*keep, *rows.frame])
    return replace(found, keys=()) if found and found.keys else None


def new_rows(test: Rows, identifiers: pd.DataFrame, fitted: Rows, notes: list[str]) -> Rows:
    """The test rows of a table that repeats itself: without copies of fitted rows, and in groups of their own."""
    if repeats.are_copies(fitted.sample(50_000, 0)):
        both = repeats.combinations(pd.concat([fitted.frame, test.frame[fitted.frame.columns]], ignore_index=True))
        seen = np.isin(both[len(fitted) :], both[: len(fitted)])
        if seen.all():
            raise GenmodelError("every test row is a copy of a row to fit, so none could judge: leave --test out")
        if seen.any():
            notes.append(f"Test rows: {seen.sum():,} are copies of fitted rows, and are not judged.")
            test = test.take(np.flatnonzero(~seen))
    found = repeats.find(test, identifiers.loc[test.frame.index])
    return replace(test, groups=fitted.unit_count + found.groups) if found else test

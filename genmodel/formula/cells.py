"""A column's cells as a formula sees them: numbers, days or levels."""

import string
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from genmodel.errors import GenmodelError

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_MICROSECONDS_A_DAY = 86_400_000_000


def level_key(level: Any) -> str:
    """What two spellings of one level share: spaces trimmed and ASCII case folded. Blank is ""."""
    if isinstance(level, float | np.floating) and float(level).is_integer():
        level = int(level)  # a column of codes turns to floats as soon as it has a blank
    return str(level).strip(" ").translate(_LOWER)


def levels(cells: Any) -> tuple[np.ndarray, list[str]]:
    """Each cell's code, and each code's `level_key`. The last key is "", so that a blank's code of -1 finds it."""
    if isinstance(getattr(cells, "dtype", None), pd.CategoricalDtype):
        values = getattr(cells, "array", cells)
        codes, seen = values.codes, values.categories
    else:
        codes, seen = pd.factorize(cells)
    return codes, [*map(level_key, seen.tolist()), ""]


def numbers(cells: Any, name: str) -> np.ndarray:
    """Float64, with NaN for a blank. Infinities are left for the evaluator, which takes them as blanks."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiub":
        return np.asarray(cells, dtype=float)
    if cells.dtype.kind in "Mm":
        raise GenmodelError(f"column {name!r} holds dates: add a clause such as 'where {name}: days since 2020-01-01'")
    try:
        return _without_empty_text(cells).to_numpy(dtype=float, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise GenmodelError(f"column {name!r} is used as a number, but: {error}") from None


def days(cells: Any, name: str, origin: date) -> np.ndarray:
    """Days, with their fraction, since midnight of `origin`. A time with a zone is taken in UTC."""
    if cells.dtype.kind != "M":
        cells = _without_empty_text(cells)
    try:
        moments = pd.DatetimeIndex(pd.to_datetime(cells, format="ISO8601", utc=True, cache=False))
    except ValueError, TypeError:
        raise GenmodelError(
            f"column {name!r} is used as a date, but not all its cells are dates like 2024-01-31"
        ) from None
    elapsed = moments.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(origin, "us")
    return elapsed / np.timedelta64(_MICROSECONDS_A_DAY, "us")


def blanks(cells: Any) -> np.ndarray:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiub":
        return ~np.isfinite(np.asarray(cells))
    codes, keys = levels(cells)
    return np.array([not key for key in keys])[codes]


def _without_empty_text(cells: Any) -> pd.Series:
    return pd.Series(cells).astype(object).mask(blanks(cells), np.nan)

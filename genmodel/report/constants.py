"""Constants with their uncertainty, as text."""

import math
import re
from typing import Any

import pandas as pd

UNKNOWN = "not determined"


def are_named(constants: pd.DataFrame | None) -> bool:
    """Whether they are a form's, which have names of their own and belong to no line."""
    return constants is not None and len(constants) > 0 and not constants["line"].any()


def cells(constants: pd.DataFrame) -> pd.DataFrame:
    """Each value, with its standard error to two digits and its interval to as many places."""
    rows = [
        (_value(row.value), *((_error(row), " to ".join(_ends(row))) if _known(row) else (UNKNOWN, "")))
        for row in constants.itertuples()
    ]
    return pd.DataFrame(rows, constants.index.rename(None), ["value", "standard error", "95% interval"])


def by_line(constants: pd.DataFrame) -> dict[str, str]:
    """For each line, its weights in a row, each with any constant inside its term: `0.5 ± 0.1 [0.3, 0.7] with ...`."""
    texts: dict[str, str] = {}
    for row in constants.itertuples():
        rest = f"± {_error(row)} [{', '.join(_ends(row))}]" if _known(row) else f"({UNKNOWN})"
        line, joint = row.line or row.Index, " with " if is_inner(row.Index) else "; "
        texts[line] = f"{texts[line] + joint if line in texts else ''}{_value(row.value)} {rest}"
    return texts


def is_inner(name: str) -> bool:
    """Whether a constant is inside a term, as "30 in max(age - 30, 0)" is, and no weight."""
    return bool(re.match(r"-?\.?\d\S* in ", name))


def old_beside_new(before: pd.DataFrame) -> pd.DataFrame:
    """A refit's constants, and each one's change as a share of its old size."""

    def change(old: float, new: float) -> str:
        if math.isnan(old) or math.isnan(new):
            return "put in" if math.isnan(old) else "taken out"
        return f"{(new - old) / abs(old):+z.1%}" if old and new != old else ""

    cells = before[["old", "new"]].map(lambda value: "-" if math.isnan(value) else _value(value))
    return cells.assign(change=[change(*pair) for pair in zip(before["old"], before["new"])]).rename_axis(None)


def _known(row: Any) -> bool:
    return all(map(math.isfinite, (row.standard_error, row.low, row.high)))


def _value(value: float) -> str:
    return f"{value:z.7g}" if abs(value) >= 1e5 else f"{value:z.6g}"


def _error(row: Any) -> str:
    return _beside(row.standard_error, row.standard_error)


def _ends(row: Any) -> list[str]:
    return [_beside(end, row.standard_error) for end in (row.low, row.high)]


def _beside(value: float, error: float) -> str:
    """To the place of the error's second digit."""
    if not (error and value):
        return _value(value)
    places, magnitude = 1 - math.floor(math.log10(error)), math.floor(math.log10(abs(value)))
    if places > 6 or magnitude > 8:
        return f"{value:z.{min(max(places + magnitude, 0), 11)}e}"
    return f"{round(value, places):z.{max(places, 0)}f}"

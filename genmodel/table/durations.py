"""Text to lengths of time, in days: `26:30:00`, `1 day, 2:30:00` and `1 days 02:30:00`."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genmodel.table import text

PATTERN = "^(-?[0-9]+ days?,? ?[+]?)?([0-9]+:[0-5][0-9]:[0-5][0-9]([.][0-9]+)?)?$"  # of text that is not empty
PARTS = {"(-?[0-9]+) day": 86400, "([0-9]+):[0-9]+:": 3600, ":([0-9]+):": 60, ":([0-9.]+)$": 1}  # and their seconds
MOST_DAYS = 1_000_000  # an export takes a larger number for a count of micro- or nanoseconds, and refuses it
_MOST_SLOTS = 20  # a few times of day, or a few terms such as "30 days", are levels


def readable(cells: Any) -> np.ndarray:
    return text.matches(cells, PATTERN)


def are_durations(cells: Any) -> bool:
    """Whether a training column of tidy text holds them."""
    filled = cells.drop_null()
    if not (len(filled) and readable(filled[: text.PROBE]).all() and readable(filled).all()):
        return False
    return bool(text.matches(filled, "day.*:").any() or pc.count_distinct(filled).as_py() > _MOST_SLOTS)


def values(cells: Any) -> np.ndarray:
    """NaN for a cell that is no duration."""
    seconds = np.zeros(len(cells))
    for pattern, size in PARTS.items():
        part = pc.struct_field(pc.extract_regex(cells, pattern.replace("(", "(?P<part>")), "part")
        part = pc.if_else(pa.array(readable(cells)), part, None)
        seconds += size * part.cast(pa.float64()).fill_null(0).to_numpy(zero_copy_only=False)
    return np.where(readable(cells), seconds / 86400, np.nan)

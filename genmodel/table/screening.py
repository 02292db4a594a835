"""Columns that a formula must not use: those that only number or name the rows, and those that leak."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from genmodel.errors import GenmodelError, quoted
from genmodel.table.grid import find
from genmodel.table.leaks import Leaks

_PROBE = 1000  # rows: nearly every column is cleared on these alone
_MANY = 100  # rows: fewer whole numbers can be all different, and close together, by chance or by design
_KEY = re.compile(r"(^| )(id|key|uuid|guid)$|^id ")
_SERIAL = re.compile(
    r"(^| )(no|nr|num|number|code|ref|index|idx|row|rownames?|rowid|rownum|case|obs|record|serial|seq|#|zip|phone)$"
    r"|^(unnamed|column) [0-9]+$|^(cust|customer|user|client|member|order|account|acct|loan|patient)(id|no|num)$"
)
_TIME = re.compile(r"(^| )(time|timestamp|ts|epoch|date|year|month|week|day|hour|second)s?( |$)")


@dataclass(frozen=True)
class Screening:
    left_out: dict[str, str]  # by column, what it is: "a row counter"
    leaks: dict[str, str]  # by column, how it gives the answer away
    suspects: dict[str, str] = field(default_factory=dict)  # the same, where there is too little proof to stop

    @property
    def notes(self) -> list[str]:
        return [
            f"Column {quoted(name)} may be a leak: {how}. Unless it is known before the outcome, give --drop."
            for name, how in self.suspects.items()
        ]

    def stop_on_leak(self) -> None:
        for name, how in self.leaks.items():
            others = [quoted(other) for other in self.leaks if other != name]
            also = f" (the same goes for {', '.join(others)})" if others else ""
            raise GenmodelError(
                f"column {quoted(name)} gives the answer away: {how}. Leave it out with --drop, "
                f"or give --keep if it is known before the outcome is{also}"
            )


def screen(frame: pd.DataFrame, values: np.ndarray, *, binary: bool, keep: Iterable[str] = ()) -> Screening:
    """Judge a typed frame of predictors, in the file's order, against the target's `values` (NaN where blank)."""
    kept = set(find(keep, list(frame.columns), "the table").values())
    leaks = Leaks(frame, values, binary)
    found = Screening({}, {})
    for name, series in frame.items():
        if name in kept:
            continue
        cells = series.array if isinstance(series.dtype, pd.CategoricalDtype) else _quantity(series.to_numpy())
        words = " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
        if isinstance(cells, pd.Categorical):
            what = _idle(np.where(cells.codes < 0, np.nan, cells.codes)) or _naming(cells, words)
        else:
            what = _idle(cells) or (series.dtype.kind == "f" and _numbering(cells, words, values, frame.shape[1] == 1))
        if what:
            found.left_out[name] = what
        elif how := leaks.through(cells):
            found.leaks[name] = how
        elif marking := leaks.one_sided(cells):
            how, sure = marking
            (found.leaks if sure else found.suspects)[name] = how
    return found


def _quantity(cells: np.ndarray) -> np.ndarray:
    return (cells - np.datetime64(0, "s")) / np.timedelta64(1, "s") if cells.dtype.kind == "M" else cells


def _idle(cells: np.ndarray) -> str | None:
    for part in (cells[:_PROBE], cells):
        if not (np.isnan(part).all() or (part == part[0]).all()):
            return None
    return "empty" if np.isnan(cells[0]) else "constant"


def _naming(cells: pd.Categorical, words: str) -> str | None:
    counts = np.bincount(cells.codes[cells.codes >= 0])
    filled, levels = int(counts.sum()), int(np.count_nonzero(counts))
    if filled >= np.clip(len(cells) / 2, 10, 50) and (counts == 1).sum() > 0.8 * filled:
        return "an identifier or free text"
    return "an identifier" if _is_repeated_key(words, levels, filled) else None


def _is_repeated_key(words: str, levels: int, filled: int) -> bool:
    """A customer's key on each of a few rows; not a shop's, on hundreds."""
    return bool(_KEY.search(words)) and levels >= max(30, filled / 10)


def _numbering(cells: np.ndarray, words: str, target: np.ndarray, alone: bool) -> str | None:
    named = bool(_KEY.search(words) or _SERIAL.search(words))
    head = cells[:_PROBE][~np.isnan(cells[:_PROBE])]
    if (head != np.rint(head)).any() or (not named and len(np.unique(head)) < len(head)):
        return None
    filled = cells[~np.isnan(cells)].astype(float, copy=False)
    ordered = np.sort(filled)
    rows, levels, span = len(filled), 1 + int((np.diff(ordered) > 0).sum()), ordered[-1] - ordered[0] + 1
    if rows < max(5, len(cells) / 2) or (filled != np.rint(filled)).any():
        return None
    steps = np.diff(filled)
    counts_rows = bool((steps == 1).all() or (steps == -1).all())
    if named:
        if counts_rows or (levels >= 0.95 * rows and rows >= 10) or _is_repeated_key(words, levels, rows):
            return "a row counter" if counts_rows else "an identifier"
        return None
    is_time = _TIME.search(words) or any(1.1e9 < ordered[0] / tick < 2.2e9 for tick in (1, 1e3, 1e6, 1e9))  # Unix time
    if levels < rows or alone or is_time or _is_linear(cells, target):
        return None
    if counts_rows and (rows >= _MANY or (rows >= 20 and ordered[0] in (0, 1))):
        return "a row counter"
    # Amounts drawn from so narrow a range would repeat, about rows^2 / (2 span) times; serial numbers never do.
    return "an identifier" if rows >= _MANY and span <= rows * min(20, rows / 50) else None


def _is_linear(cells: np.ndarray, target: np.ndarray) -> bool:
    """Whether this is the input of a law, set in even steps."""
    both = ~np.isnan(cells + target)
    if both.sum() < 3 or np.ptp(target[both]) == 0:
        return False
    x, y = (each[both] / np.abs(each[both]).max() for each in (cells, target))  # or the squares may overflow
    return bool(abs(np.corrcoef(x, y)[0, 1]) > 1 - 1e-9)

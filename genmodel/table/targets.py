"""The target: an amount, or an event with its label."""

import re
import shlex
from dataclasses import dataclass
from typing import Any

import numpy as np

from genmodel.errors import GenmodelError, counted, listed, quoted
from genmodel.table.categories import appearance, spelling
from genmodel.table.numbers import is_number
from genmodel.table.reading import Table
from genmodel.table.strays import Strays, find_strays
from genmodel.table.text import BLANKS

_YES = frozenset({"yes", "y", "true", "t", "1", "positive", "pos", "ja", "oui", "si", "sí", "sim", "wahr", "vrai"})
_NO = re.compile(r"(no|not|non|n|false|0|negative|neg)($|[-_ ])")
_LEVELS_TOO = frozenset({"none", "-"})  # blanks among numbers, but outcomes where nothing else says no
_MOST_CLASSES = 12


@dataclass(frozen=True)
class Target:
    name: str
    values: np.ndarray  # one for each row of the table: NaN where blank, else 0 or 1 if binary
    keep: np.ndarray  # the rows where it is filled
    event: str | None  # the label of the rows that count as 1
    notes: list[str]

    @property
    def binary(self) -> bool:
        return self.event is not None


def target(table: Table, name: str, positive: Any = None, *, fitting: bool = True, as_is: bool = False) -> Target:
    """Two values make a binary target, as does naming the `positive` one. Unless `fitting`, it may be constant.

    Codes and typos stop a fit, and are otherwise left out with a note. `as_is` takes every number as real.
    """
    name = table.find(name)
    cells, kind = table.frame[name], table.columns[name].kind
    if kind == "date":
        raise GenmodelError(f"the target {quoted(name)} holds dates: it must be an amount or an outcome")
    label = None if positive is None else spelling(positive)
    notes, strays = [], None
    if kind == "category":
        values, event = _of_levels(name, cells.array, label, fitting)
    else:
        values = cells.to_numpy(dtype=float)
        if codes := [code for code in table.columns[name].codes if spelling(code) != label]:
            values = np.where(np.isin(values, codes), np.nan, values)
        strays = None if as_is else find_strays(values)
        if strays and label is not None and _as_number(label) in strays.counts:
            strays = None
        if strays:
            if fitting:
                raise _has_strays(name, strays)
            values = np.where(strays.rows, np.nan, values)
            notes.append(f"The target {quoted(name)} has {strays}. Those rows are left out, as codes or typos.")
        values, event = _of_numbers(name, values, label, fitting)
    keep = ~np.isnan(values)
    if fitting and not keep.any():
        raise GenmodelError(f"the target {quoted(name)} is blank on every row: there is nothing to rank")
    if fitting and np.nanmin(values) == np.nanmax(values):
        only = quoted(spelling(cells.iloc[int(keep.argmax())]))
        raise GenmodelError(f"the target {quoted(name)} is constant, {only} on every row: there is nothing to rank")
    if blank := len(keep) - int(keep.sum()) - (int(strays.rows.sum()) if strays else 0):
        notes.append(f"Dropped {counted(blank, 'row')} with a blank target.")
    if fitting and not as_is and event is None and (classes := _class_codes(values[keep])):
        notes.append(
            f"The target {quoted(name)} has only the values {', '.join(classes)}, and is taken as an ordered amount. "
            "If they are codes for classes, name the class to predict with --positive."
        )
    return Target(name, values, keep, event, notes)


def _class_codes(values: np.ndarray) -> list[str]:
    """The target's values, if they are a few whole numbers that each recur."""
    if (values != np.rint(values)).any():
        return []
    distinct = np.unique(values)
    return list(map(spelling, distinct.tolist())) if len(distinct) <= min(_MOST_CLASSES, len(values) / 3) else []


def _has_strays(name: str, strays: Strays) -> GenmodelError:
    blanks = " ".join(f"--blank {shlex.quote(f'{name}={spelling(value)}')}" for value in strays.counts)
    return GenmodelError(
        f"the target {quoted(name)} has {strays}. If that is a code or a typo, leave those rows out with {blanks}; "
        f"if it is real, give --keep {shlex.quote(name)}"
    )


def _of_numbers(name: str, values: np.ndarray, label: str | None, fitting: bool) -> tuple[np.ndarray, str | None]:
    filled = values[~np.isnan(values)]
    if not len(filled):
        return values, label
    low, high = filled.min(), filled.max()
    if label is None:
        if not fitting or not ((filled == low) | (filled == high)).all():
            return values, None
        wanted = high
    else:
        wanted = _as_number(label)
        if wanted not in filled and (fitting or low != high or np.isnan(wanted)):
            raise _no_such(name, label, [spelling(value) for value in np.unique(filled)])
    return np.where(np.isnan(values), np.nan, values == wanted), spelling(wanted)


def _of_levels(name: str, cells: Any, label: str | None, fitting: bool) -> tuple[np.ndarray, str | None]:
    levels = cells.categories.tolist()
    counts = dict(zip(levels, np.bincount(cells.codes[cells.codes >= 0], minlength=len(levels))))
    keys = {level: appearance(level) for level in levels}
    wanted = None if label is None else appearance(label)
    outcomes = [level for level in levels if keys[level] not in BLANKS or keys[level] == wanted]
    if len(outcomes) < 2 or not any(_NO.match(keys[level]) for level in outcomes):
        outcomes += [level for level in levels if keys[level] in _LEVELS_TOO and level not in outcomes]
    if label is not None:
        event = next((each for each in outcomes if keys[each] == wanted or _as_number(each) == _as_number(label)), None)
        if event is None and (fitting or len(outcomes) > 1):
            raise _no_such(name, label, outcomes)
    elif len(outcomes) > 2:
        raise _too_many(name, sorted(outcomes, key=lambda level: -counts[level]))
    else:  # a word for yes, or the opposite of a word for no, or else the rarer
        event = max(
            outcomes,
            key=lambda level: (keys[level] in _YES, not _NO.match(keys[level]), -counts[level], keys[level]),
            default=None,
        )
    known = set(outcomes)
    answers = np.array([*(float(level == event) if level in known else np.nan for level in levels), np.nan])
    return answers[cells.codes], label if event is None else event


def _as_number(label: str) -> float:
    try:
        return float({"true": "1", "false": "0"}.get(label.lower(), label))
    except ValueError:
        return np.nan


def _no_such(name: str, label: str, values: list[str]) -> GenmodelError:
    return GenmodelError(f"the target {quoted(name)} is never {quoted(label)}: its values are {listed(values)}")


def _too_many(name: str, values: list[str]) -> GenmodelError:
    words = [value for value in values if not is_number(value)]
    if words and len(values) - len(words) > max(2, len(words)):
        return GenmodelError(
            f"the target {quoted(name)} mixes numbers with words such as {listed(words, 3)}: "
            "give --blank for those that mean blank, or name the event with --positive"
        )
    return GenmodelError(
        f"the target {quoted(name)} has {len(values):,} values ({listed(values)}): name the event with --positive, "
        f"or leave out the rows of a value that means unknown with --blank {shlex.quote(f'{name}=VALUE')}"
    )

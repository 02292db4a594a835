"""Scoring rows that are in memory."""

import os
import warnings
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genmodel import table
from genmodel.errors import GenmodelWarning, counted, listed
from genmodel.formula.cells import level_key
from genmodel.record.model import ModelRecord
from genmodel.record.novelty import least_rows_of_a_new_level
from genmodel.scoring import amounts
from genmodel.table.column import Column
from genmodel.table.grid import has
from genmodel.table.options import ReadOptions

_FEW_ROWS = 100  # up to which text is quicker to look up cell by cell than to code
_EXAMPLES = 3
_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"  # a warning points at the first line outside it


def score(model: ModelRecord, source: Any, options: ReadOptions | None = None) -> np.ndarray:
    """The formula's value for each row. Blank scores are counted in a warning."""
    return model.formula(inputs(model, source, options))


def predict(model: ModelRecord, source: Any, options: ReadOptions | None = None) -> np.ndarray:
    cells, exposures = _with_exposures(model, source, options)
    return amounts.predictions(model, model.formula(cells), exposures)


def interval(model: ModelRecord, source: Any, level: float, options: ReadOptions | None = None) -> pd.DataFrame:
    noise = amounts.noise_of(model, level)
    cells, exposures = _with_exposures(model, source, options)
    low, high = noise.bounds(cells, model.calibrate(model.formula(cells)), level, exposures)
    return pd.DataFrame({"low": low, "high": high}, index=source.index if isinstance(source, pd.DataFrame) else None)


def _with_exposures(model: ModelRecord, source: Any, options: ReadOptions | None) -> tuple[Any, np.ndarray | None]:
    name = model.roles.exposure
    if name is not None and isinstance(source, pd.DataFrame | Mapping) and not has(list(map(str, source)), name):
        raise amounts.no_exposure(name)
    cells = inputs(model, source, options, model.inputs)
    if (exposures := amounts.exposures(model, cells)) is not None:
        amounts.warn_of_blank_exposures(model, int(np.isnan(exposures).sum()))
    return cells, exposures


def inputs(
    model: ModelRecord, source: Any, options: ReadOptions | None = None, columns: Mapping[str, Column] | None = None
) -> Any:
    """The formula's columns, or these. New categories, and values far outside the training range, are warned of."""
    columns = model.used if columns is None else columns
    surprises = Surprises(model)
    if (cells := _ready(columns, source)) is None:
        cells = table.conform(source, columns, options)
        surprises.count_levels(cells)
    surprises.count_far_values(cells)
    surprises.warn()
    return cells


def _ready(columns: Mapping[str, Column], source: Any) -> dict[str, Any] | None:
    """The columns as they are, if the formula can take every one so and none has a new level."""
    if not (columns and isinstance(source, pd.DataFrame | dict)):
        return None
    cells = {}
    for name, column in columns.items():
        if (values := _as_given(source.get(name), column)) is None:
            return None
        cells[name] = values
    return cells


class Surprises:
    """The levels that a model never saw, and the values far outside its training range, over one frame or many."""

    def __init__(self, model: ModelRecord) -> None:
        self.model, self.rows = model, 0
        self.far: dict[str, int] = {}
        self.unlisted_rows: dict[str, int] = {}
        self.unlisted: dict[str, Counter[str]] = {}  # only as many levels as it takes to know that some are new

    def count_levels(self, frame: pd.DataFrame) -> None:
        self.rows += len(frame)
        for name, column in self.model.used.items():
            if not column.levels:
                continue
            cells = frame[name].array
            levels = cells.categories.tolist()
            if unlisted := [code for code, level in enumerate(levels) if level_key(level) not in column.keys]:
                counts = np.bincount(cells.codes[cells.codes >= 0], minlength=len(levels))
                self.unlisted_rows[name] = self.unlisted_rows.get(name, 0) + int(counts[unlisted].sum())
                seen, most = self.unlisted.setdefault(name, Counter()), self._withheld(name) + _EXAMPLES
                for code in unlisted:
                    # Runs of a file may each spell an unlisted level in their own way.
                    level = level_key(levels[code]) if self._withheld(name) else levels[code]
                    if counts[code] and (level in seen or len(seen) < most):
                        seen[level] += int(counts[code])

    def count_far_values(self, cells: Any) -> None:
        for name, known in self.model.ranges.items():
            if count := known.widened.count_outside(cells[name]):
                self.far[name] = self.far.get(name, 0) + count

    def warn(self) -> None:
        messages = [message for name in self.unlisted if (message := self._new_levels(name))]
        if self.far:
            columns = (
                f"{name!r} in {counted(rows, 'row')} (fitted on {self.model.ranges[name]})"
                for name, rows in self.far.items()
            )
            messages.append(f"values far outside the training range, whose scores are less sure: {'; '.join(columns)}")
        for message in messages:
            warnings.warn(message, GenmodelWarning, skip_file_prefixes=(_PACKAGE,))

    def _summary(self, name: str) -> dict[str, Any]:
        return self.model.training.get("columns", {}).get(name, {})

    def _withheld(self, name: str) -> int:
        summary = self._summary(name)
        return summary.get("withheld", {}).get("levels", 0) if summary.get("typical") is not None else 0

    def _new_levels(self, name: str) -> str | None:
        seen, rows, withheld = self.unlisted[name], self.unlisted_rows[name], self._withheld(name)
        least = least_rows_of_a_new_level(self._summary(name), self.rows)
        if new := [level for level, count in seen.most_common() if count >= least]:
            rows = sum(seen[level] for level in new) if withheld else rows
            found = f"a new category in {counted(rows, 'row')} ({listed(new[:_EXAMPLES])})"
        elif len(seen) > withheld:
            found = f"a new category, or a rare one, in {counted(rows, 'row')}"
        else:
            return None
        return f"column {name!r} has {found}, scored as none of the known ones"


def _as_given(cells: Any, column: Column) -> Any:
    """A column or a cell that needs no reading, in the form that is quickest to evaluate; else None."""
    dtype = getattr(cells, "dtype", None)
    if column.kind != "category":
        if column.blanks:  # which may be numbers or dates
            return None
        if isinstance(dtype, np.dtype) and dtype.kind in ("M" if column.kind == "date" else "fiub"):
            values = cells.to_numpy() if isinstance(cells, pd.Series) else np.atleast_1d(cells)
            return values if values.ndim == 1 else None
        return np.array([float(cells)]) if column.kind == "number" and isinstance(cells, float | int) else None
    if isinstance(cells, str):
        values = np.array([cells], dtype=object)
    elif not isinstance(cells, pd.Series):
        return None
    elif isinstance(dtype, pd.CategoricalDtype):
        values = cells.array
    elif len(cells) <= _FEW_ROWS:
        values = cells.to_numpy(dtype=object)
    elif isinstance(dtype, pd.StringDtype):
        values = pd.Categorical.from_codes(*pd.factorize(cells), validate=False)
    else:
        return None
    seen = (values.categories if isinstance(values, pd.Categorical) else values).tolist()
    return values if all(isinstance(level, str) and level_key(level) in column.keys for level in seen) else None

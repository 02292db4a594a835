"""Scoring rows that are in memory."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genmodel import table
from genmodel.errors import GenmodelWarning, counted, listed
from genmodel.formula.cells import level_key
from genmodel.record.model import ModelRecord
from genmodel.table.column import Column
from genmodel.table.options import ReadOptions

_FEW_ROWS = 100  # up to which text is quicker to look up cell by cell than to code


def score(model: ModelRecord, source: Any, options: ReadOptions | None = None) -> np.ndarray:
    """The formula's value for each row. New categories and blank scores are counted in warnings."""
    cells = _ready(model, source)
    if cells is None:
        cells = table.conform(source, model.used, options)
        surprises = Surprises()
        surprises.count_levels(cells, model.used)
        surprises.warn()
    return model.formula(cells)


def _ready(model: ModelRecord, source: Any) -> dict[str, Any] | None:
    """The columns as they are, if the formula can take every one so and none has a new level."""
    if not (model.used and isinstance(source, pd.DataFrame | dict)):
        return None
    cells = {}
    for name, column in model.used.items():
        if (values := _as_given(source.get(name), column)) is None:
            return None
        cells[name] = values
    return cells


class Surprises:
    """The levels that a model never saw, counted over one frame or many."""

    def __init__(self) -> None:
        self.rows: dict[str, int] = {}
        self.examples: dict[str, list[str]] = {}

    def count_levels(self, frame: pd.DataFrame, columns: Mapping[str, Column]) -> None:
        for name, column in columns.items():
            if column.levels:
                cells = frame[name].array
                levels = cells.categories.tolist()
                new = [level_key(level) not in column.keys for level in levels]
                if any(new):
                    self.rows[name] = self.rows.get(name, 0) + int(np.array([*new, False])[cells.codes].sum())
                    self.examples.setdefault(name, [level for level, is_new in zip(levels, new) if is_new][:3])

    def warn(self) -> None:
        for name, rows in self.rows.items():
            message = (
                f"column {name!r} has a new category in {counted(rows, 'row')} ({listed(self.examples[name])}), "
                "scored as none of the known ones"
            )
            warnings.warn(message, GenmodelWarning, stacklevel=3)


def _as_given(cells: Any, column: Column) -> Any:
    """A column or a cell that needs no reading, in the form that is quickest to evaluate; else None."""
    dtype = getattr(cells, "dtype", None)
    if column.kind != "category":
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

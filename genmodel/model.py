"""A fitted model: a formula and what is needed to apply and to monitor it. Stored as versioned JSON."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from genmodel import table
from genmodel.errors import GenmodelError, GenmodelWarning
from genmodel.formula import Formula
from genmodel.formula.cells import level_key
from genmodel.formula.tree import COLUMN, steps
from genmodel.table.grid import counted, listed
from genmodel.table.options import ReadOptions

_FEW_ROWS = 100  # up to which text is quicker to look up cell by cell than to code


@dataclass(frozen=True)
class Column:
    """How a column's cells are read. Decided once, at the fit."""

    kind: Literal["number", "category", "date"]
    levels: tuple[str, ...] = ()  # a category's known levels
    blanks: tuple[str, ...] = ()  # words of the user's that mean a blank
    date_order: str | None = None  # "dmy" or "mdy": for a later file whose own dates leave it open
    unit: str = ""  # the word that was typed after each number

    @cached_property
    def keys(self) -> frozenset[str]:
        """The `level_key` of each known level, and of a blank."""
        return frozenset(map(level_key, (*self.levels, "")))


@dataclass(frozen=True)
class Calibration:
    """`intercept + slope * score` is the log-odds of the event, or the predicted amount."""

    intercept: float = 0.0
    slope: float = 1.0


@dataclass(frozen=True)
class Version:
    """Another formula for the same job: one on the front, or the linear baseline."""

    formula: Formula
    calibration: Calibration = Calibration()
    measures: dict[str, float] = field(default_factory=dict)  # on the training rows


@dataclass(frozen=True, repr=False)
class Model:
    """A `source` is a DataFrame, a file's path, an array, or a mapping from column names to columns or to cells."""

    formula: Formula
    columns: dict[str, Column]  # all that the formula, the front and the baseline use
    target: str | None = None
    event: str | None = None  # the event's label; None for a continuous target
    calibration: Calibration = Calibration()
    front: tuple[Version, ...] = ()
    baseline: Version | None = None
    training: dict[str, Any] = field(default_factory=dict)  # plain-JSON summaries for `check` and for reasons
    seed: int | None = None
    versions: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_formula(cls, formula: Formula | str) -> "Model":
        """A model of a formula alone, whose columns' kinds are those that it uses them as."""
        formula = Formula.parse(formula) if isinstance(formula, str) else formula
        kinds = quantities(formula)
        return cls(formula, {name: Column(kinds.get(name, "category")) for name in formula.columns})

    @property
    def binary(self) -> bool:
        return self.event is not None

    @cached_property
    def used(self) -> dict[str, Column]:
        """The columns that scoring needs."""
        return {name: self.columns[name] for name in self.formula.columns}

    def score(self, source: Any, options: ReadOptions | None = None) -> np.ndarray:
        """The formula's value for each row. New categories and blank scores are counted in warnings."""
        cells = self._ready(source)
        if cells is None:
            cells = table.conform(source, self.used, options)
            surprises = Surprises()
            surprises.count_levels(cells, self.used)
            surprises.warn()
        return self.formula(cells)

    def probability(self, source: Any, options: ReadOptions | None = None) -> np.ndarray:
        """The probability of the event for each row."""
        if not self.binary:
            raise GenmodelError("the model has no event, and so no probability: use score or predict")
        return self.predict(source, options)

    def predict(self, source: Any, options: ReadOptions | None = None) -> np.ndarray:
        """The target's expected value: the probability of the event, or the amount."""
        return self.calibrate(self.score(source, options))

    def calibrate(self, scores: np.ndarray) -> np.ndarray:
        """Scores as probabilities or amounts."""
        with np.errstate(over="ignore"):
            if self.calibration != Calibration():
                scores = self.calibration.intercept + self.calibration.slope * scores
            return 1 / (1 + np.exp(-scores)) if self.binary else scores

    def pick(self, version: int | str) -> "Model":
        """This model with another formula: "baseline", or the largest on the front that has at most so many nodes."""
        if version == "baseline":
            if self.baseline is None:
                raise GenmodelError("the model has no baseline")
            return replace(self, formula=self.baseline.formula, calibration=self.baseline.calibration)
        if not (str(version).isdecimal() and len(str(version)) < 10):
            raise GenmodelError(f"pick a size, such as 20, or 'baseline', not {version!r}")
        front = (Version(self.formula, self.calibration), *self.front)
        if not (small := [each for each in front if each.formula.size <= int(version)]):
            sizes = ", ".join(map(str, sorted({each.formula.size for each in front})))
            raise GenmodelError(f"the model has no formula of size {version} or less: its sizes are {sizes}")
        picked = max(small, key=lambda each: each.formula.size)
        return replace(self, formula=picked.formula, calibration=picked.calibration)

    def reasons(self, source: Any, k: int = 3, options: ReadOptions | None = None) -> pd.DataFrame:
        """The `k` columns that moved each row's score most from that of a typical row, and by how much."""
        from genmodel.explain import reasons

        return reasons(self, table.conform(source, self.used, options), k)

    def export(self, to: str, **settings: Any) -> str | bytes:
        """The model in another language: see `genmodel.export.export`."""
        from genmodel.export import export

        return export(self, to, **settings)

    def to_json(self) -> str:
        from genmodel import storage

        return storage.dumps(self)

    def save(self, path: str | Path) -> None:
        """Write the model as JSON. If that fails, whatever was at `path` is still there."""
        from genmodel import storage

        storage.save(self, path)

    def __str__(self) -> str:
        return str(self.formula)

    def __repr__(self) -> str:
        target = "" if self.target is None else f" of {self.target}" + (f" = {self.event}" if self.binary else "")
        return f"<Model{target}, {counted(self.formula.size, 'node')}>\n{self.formula}"

    def _ready(self, source: Any) -> dict[str, Any] | None:
        """The columns as they are, if the formula can take every one so and none has a new level."""
        if not (self.used and isinstance(source, pd.DataFrame | dict)):
            return None
        cells = {}
        for name, column in self.used.items():
            if (values := _as_given(source.get(name), column)) is None:
                return None
            cells[name] = values
        return cells


def load(path: str | Path) -> Model:
    """Read a saved model. The file is data: nothing in it is run."""
    from genmodel import storage

    return storage.load(path)


def quantities(formula: Formula) -> dict[str, Literal["number", "date"]]:
    """The columns whose values a formula computes with, and the kind that each must be."""
    clauses = formula.clauses
    return {
        node.value: "date" if node in clauses and clauses[node].origin else "number"
        for node in steps(formula.tree)
        if node.op == COLUMN
    }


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

"""The public model: a model record with the methods that apply, explain, export and store it."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from genmodel import table
from genmodel.errors import GenmodelError
from genmodel.record import migration, storage
from genmodel.record.model import Calibration, ModelRecord, Version
from genmodel.scoring import frames
from genmodel.table.column import Column
from genmodel.table.options import ReadOptions
lazy from genmodel.explain import reasons
lazy from genmodel.export import export

__all__ = ["Calibration", "Column", "Model", "Version", "load"]  # a pickled estimator finds its parts here


class Model(ModelRecord):
    """A `source` is a DataFrame, a file's path, an array, or a mapping from column names to columns or to cells."""

    def score(self, source: Any, options: ReadOptions | None = None) -> np.ndarray:
        """The formula's value for each row. New categories, values far out of range and blank scores are warned of."""
        return frames.score(self, source, options)

    def probability(self, source: Any, options: ReadOptions | None = None) -> np.ndarray:
        """The probability of the event for each row."""
        if not self.binary:
            raise GenmodelError("the model has no event, and so no probability: use score or predict")
        return self.predict(source, options)

    def predict(self, source: Any, options: ReadOptions | None = None) -> np.ndarray:
        """The target's expected value: the probability of the event, or the amount for the row's exposure."""
        return frames.predict(self, source, options)

    def interval(self, rows: Any, level: float = 0.9, options: ReadOptions | None = None) -> pd.DataFrame:
        """Columns `low` and `high`, between which a row's amount falls with a chance of `level`."""
        return frames.interval(self, rows, level, options)

    def reasons(
        self,
        source: Any,
        k: int = 3,
        options: ReadOptions | None = None,
        *,
        adverse: Literal["high", "low"] | None = None,
    ) -> pd.DataFrame:
        """The `k` columns that moved each row's score most from that of a typical row, and by how much.

        `adverse` says which scores count against a row. Only the columns that moved it that way are given, in words.
        """
        return reasons(self, table.conform(source, self.used, options), k, adverse)

    def export(self, to: str, **settings: Any) -> str | bytes:
        """The model in another language: see `genmodel.export.export`."""
        return export(self, to, **settings)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state if "roles" in state else vars(migration.from_pickle_of_format_1(state)))

    def to_json(self) -> str:
        return storage.dumps(self)

    def save(self, path: str | Path) -> None:
        """Write the model as JSON. If that fails, whatever was at `path` is still there."""
        storage.save(self, path)


def load(path: str | Path) -> Model:
    """Read a saved model. The file is data: nothing in it is run."""
    return Model(**vars(storage.load(path)))

"""Gradient-boosted trees: about the best that the columns allow, at the price of a model that nobody can read."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from genmodel.table.rows import Rows

MAX_ROWS = 100_000
MAX_COLUMNS = 100
_LEVELS = 250  # what the library takes in one category; the rarer ones count as blank
_BLOCK = 100_000  # rows scored at a time


class Boosted:
    """Fitted on the first `MAX_COLUMNS` of `names`, stopping early on a fifth of the rows."""

    def __init__(self, rows: Rows, names: Sequence[str], seed: int) -> None:
        rows = rows.sample(MAX_ROWS, seed)
        self.binary = rows.binary
        watched = rows.folds(5, seed) == 0
        if rows.rarer_count < 10:
            watched[:] = False
        self.names = [name for name in names[:MAX_COLUMNS] if rows.frame[name].notna().to_numpy()[~watched].any()]
        self.levels = {
            name: rows.frame[name].value_counts().index[:_LEVELS].astype(str)
            for name in self.names
            if isinstance(rows.frame[name].dtype, pd.CategoricalDtype)
        }
        self.trees = (HistGradientBoostingClassifier if rows.binary else HistGradientBoostingRegressor)(
            learning_rate=0.15,
            max_iter=120 if watched.any() else 20,
            min_samples_leaf=int(np.clip(len(rows) // 20, 2, 20)),
            l2_regularization=1.0,
            categorical_features=[name in self.levels for name in self.names] if self.levels else None,
            early_stopping=bool(watched.any()),
            n_iter_no_change=8,
            random_state=seed % 2**32,
        )
        matrix, weights = self._matrix(rows.frame), rows.relative_weights
        # The penalty is in rows' worth, and oversampled events are evidence however little they weigh.
        errors = (rows.target - np.average(rows.target, weights=weights)) ** 2
        weights = weights * (weights @ errors) / (weights**2 @ errors)
        for values, name in zip(matrix.T, self.names):
            if rows.weights is not None and name not in self.levels:
                _coarsen(values)
        fitted, stopping = (
            (matrix[part], rows.target[part], None if rows.weights is None else weights[part])
            for part in (~watched, watched)
        )
        self.trees.fit(*fitted, **dict(zip(("X_val", "y_val", "sample_weight_val"), stopping)) if watched.any() else {})

    @property
    def size(self) -> int:
        """Nodes in all the trees, which the library does not make public."""
        return sum(len(tree.nodes) for step in self.trees._predictors for tree in step)

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        """Log-odds, or amounts."""
        answer = self.trees.decision_function if self.binary else self.trees.predict
        return np.concatenate([answer(self._matrix(frame.iloc[i : i + _BLOCK])) for i in range(0, len(frame), _BLOCK)])

    def _matrix(self, frame: pd.DataFrame) -> np.ndarray:
        matrix = np.empty((len(frame), len(self.names)), order="F")
        for out, name in zip(matrix.T, self.names):
            values = frame[name]
            if name in self.levels:
                codes = values.cat.set_categories(self.levels[name]).cat.codes
                values = codes.where(codes >= 0)
            elif values.dtype.kind == "M":
                values = (values - pd.Timestamp(0).as_unit("s")).dt.total_seconds()
            out[:] = values
        return matrix


def _coarsen(values: np.ndarray) -> None:
    """Round to the nearest of a few quantiles, in place: the library's own binning is very slow on weighted rows."""
    filled = ~np.isnan(values)
    ordered = np.sort(values[filled])
    if np.count_nonzero(np.diff(ordered)) >= _LEVELS:
        points = np.unique(ordered[np.linspace(0, len(ordered) - 1, _LEVELS).astype(int)])
        values[filled] = points[np.searchsorted(points[:-1] / 2 + points[1:] / 2, values[filled])]

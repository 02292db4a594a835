"""Gradient-boosted trees: about the best that the columns allow, at the price of a model that nobody can read."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from genmodel import glm
from genmodel.table import families, offsets
from genmodel.table.evidence import evidence, split
from genmodel.table.predictors import Predictors
from genmodel.table.rows import Rows

MAX_ROWS = 100_000
MAX_COLUMNS = 100
_LEVELS = 250  # what the library takes in one category; the rarer ones count as blank
_LEAVES = 31
_FEW_CELLS = 500  # rows with an exposure, below which a category is given as the rank of its levels' rates
_BLOCK = 100_000  # rows scored at a time


class Boosted:
    """Fitted on the first `MAX_COLUMNS` of `names`, stopping early on a fifth of the rows.

    Trees are flat beyond their rows, so a trend is a straight line beside them. They take the library's loss
    that is nearest to the family's. It has no offsets: an amount's is absorbed, and an event's is one more column.
    """

    def __init__(self, rows: Rows, names: Sequence[str], seed: int) -> None:
        given = families.settled(rows)
        rows, self.family = offsets.absorbed(given).sample(MAX_ROWS, seed), given.distribution
        self._offset = None if given.binary else offsets.formula(given)
        names = [name for name in dict.fromkeys([given.offset, *names]) if name is not None and name in rows.frame]
        found = evidence(rows)
        observations = len(rows) * max(found.worth, 1)
        rows, folds = split(rows, found, 5, seed)
        self.binary, watched = rows.binary, folds == 0
        if rows.rarer_count < 10 and found.kind != "count":
            watched[:] = False
        self.trend = rows.trend if rows.trend in names else None
        names = [name for name in names if name != self.trend][:MAX_COLUMNS]
        self.names = [name for name in names if rows.frame[name].notna().to_numpy()[~watched].any()]
        self.levels = {
            name: rows.frame[name].value_counts().index[:_LEVELS].astype(str)
            for name in self.names
            if isinstance(rows.frame[name].dtype, pd.CategoricalDtype)
        }
        # The library passes over a level with under ten rows' weight, but a row of a small tariff is many policies.
        ranked = rows.exposed and len(rows) < _FEW_CELLS
        if ranked:
            seen = rows.take(np.flatnonzero(~watched))
            self.levels = {name: _by_mean(seen, name) for name in self.levels}
        categorical = [] if ranked else [i for i, name in enumerate(self.names) if name in self.levels]
        numbers = Predictors(rows, [name for name in self.names if name not in self.levels]).numbers
        self.codes = [(name, code) for name, number in numbers.items() for code in number.clause.codes]
        matrix, weights = self._matrix(rows.frame), rows.relative_weights
        leaf_rows = max(round(np.clip(observations // 20, 2, 20) * min(len(rows) / observations, 1)), 1)
        self._leaves = int(np.clip(np.count_nonzero(~watched) // leaf_rows, 1, _LEAVES))
        self.trees = (HistGradientBoostingClassifier if rows.binary else HistGradientBoostingRegressor)(
            learning_rate=0.15,
            max_iter=120 if watched.any() else 20,
            max_leaf_nodes=_LEAVES,
            min_samples_leaf=leaf_rows,
            l2_regularization=1.0,
            categorical_features=categorical or None,
            early_stopping=bool(watched.any()),
            n_iter_no_change=8,
            random_state=seed % 2**32,
        )
        # The penalty is in rows' worth, and oversampled events are evidence however little they weigh.
        errors = (rows.target - np.average(rows.target, weights=weights)) ** 2
        weights = weights * (
            observations / len(rows) if found.kind == "count" else weights @ errors / (weights**2 @ errors)
        )
        for values, name in zip(matrix.T, self.names):
            if rows.weights is not None and name not in self.levels:
                _coarsen(values)
        self._line = np.zeros(2)
        if self.trend:
            times = _amounts(rows.frame[self.trend])
            self._centre, self._spread = float(np.nanmedian(times)), float(np.nanstd(times)) or 1.0
            if not rows.binary:
                self._line = self._fitted_line(rows, 0.0)
        target, line = rows.target, self._line @ self._times(rows.frame)
        if self.family.exponential:
            target, weights = target / np.exp(line), weights * np.exp((2 - self.family.power) * (line - line.mean()))
            self._unit = _dispersion(target, weights)  # in which the target scatters as a count does
            target = target / self._unit
            if target[~watched].any():
                self.trees.set_params(loss="gamma" if self.family.power > 1.5 and target.all() else "poisson")
        elif not rows.binary:
            target = target - line
        fitted, stopping = (
            (matrix[part], target[part], weights[part] if rows.weights is not None or np.ptp(weights) else None)
            for part in (~watched, watched)
        )
        self.trees.fit(*fitted, **dict(zip(("X_val", "y_val", "sample_weight_val"), stopping)) if watched.any() else {})
        if self.trend:
            self._line = self._line + self._fitted_line(rows, self._sums(rows.frame))

    @property
    def size(self) -> int:
        """The most nodes that the trees can have, given their number and the rows that a leaf needs."""
        return self.trees.n_iter_ * (2 * self._leaves - 1)

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        """Log-odds, or amounts."""
        sums = self._sums(frame) + (self._offset.evaluate(frame) if self._offset else 0)
        return np.exp(sums) if self.family.exponential else sums

    def _sums(self, frame: pd.DataFrame) -> np.ndarray:
        """On the link's scale, and without an amount's offset."""
        answer = self.trees.decision_function if self.binary else self.trees.predict
        blocks = [answer(self._matrix(frame.iloc[i : i + _BLOCK])) for i in range(0, len(frame), _BLOCK)]
        sums = np.concatenate(blocks)
        if self.family.exponential:
            sums = np.log(np.maximum(sums * self._unit, 1e-300))
        return sums + self._line @ self._times(frame)

    def _times(self, frame: pd.DataFrame) -> np.ndarray:
        """The design of the trend's line."""
        times = (_amounts(frame[self.trend]) - self._centre) / self._spread if self.trend else np.zeros(len(frame))
        return np.stack([np.ones(len(frame)), np.nan_to_num(times)])

    def _fitted_line(self, rows: Rows, offset: np.ndarray | float) -> np.ndarray:
        loss = glm.Deviance(self.family, rows.target, rows.relative_weights, offset)
        start = np.zeros(2) if np.ndim(offset) else None
        return glm.fit(self._times(rows.frame), loss, glm.Ridge(1e-3), start).beta

    def _matrix(self, frame: pd.DataFrame) -> np.ndarray:
        """The columns, with a blank for each code; then a flag for each code."""
        matrix = np.zeros((len(frame), max(len(self.names) + len(self.codes), 1)), order="F")
        for out, name in zip(matrix.T, self.names):
            if name in self.levels:
                places = frame[name].cat.set_categories(self.levels[name]).cat.codes
                out[:] = places.where(places >= 0)
            else:
                out[:] = _amounts(frame[name])
        for flag, (name, code) in zip(matrix.T[len(self.names) :], self.codes):
            values = matrix[:, self.names.index(name)]
            flag[:] = values == code
            values[flag == 1] = np.nan
        return matrix


def _by_mean(rows: Rows, name: str) -> pd.Index:
    """A category's levels, in order of their mean target."""
    parts = pd.DataFrame({"total": rows.target * rows.relative_weights, "weight": rows.relative_weights})
    sums = parts.groupby(rows.frame[name].array, observed=True).sum()
    return (sums["total"] / sums["weight"]).sort_values(kind="stable").index.astype(str)


def _dispersion(target: np.ndarray, weights: np.ndarray) -> float:
    """Pearson's, of a Poisson model with one mean."""
    mean = np.average(target, weights=weights) or 1.0
    return float(mean * np.average((target / mean - 1) ** 2, weights=weights)) or 1.0


def _amounts(values: pd.Series) -> np.ndarray:
    if values.dtype.kind == "M":
        values = (values - pd.Timestamp(0).as_unit("s")).dt.total_seconds()
    return values.to_numpy(float)


def _coarsen(values: np.ndarray) -> None:
    """Round to the nearest of a few quantiles, in place: the library's own binning is very slow on weighted rows."""
    filled = ~np.isnan(values)
    ordered = np.sort(values[filled])
    if np.count_nonzero(np.diff(ordered)) >= _LEVELS:
        points = np.unique(ordered[np.linspace(0, len(ordered) - 1, _LEVELS).astype(int)])
        values[filled] = points[np.searchsorted(points[:-1] / 2 + points[1:] / 2, values[filled])]

"""A model's uncertainty: the errors of its constants, and the noise behind its prediction intervals."""

from dataclasses import replace

import numpy as np
import pandas as pd

from genmodel.evolve.options import Options
from genmodel.model import Model
from genmodel.record import intervals
from genmodel.record.constants import Constants
from genmodel.record.summaries import SAMPLE
from genmodel.table.rows import Rows
from genmodel.workflow.method import Edit, Found, Method

_FOLDS, _FEWEST_UNITS = 5, 10


def with_constants(model: Model, constants: pd.DataFrame | None) -> Model:
    return model if constants is None else replace(model, constants=Constants.of(constants))


def chi_squared(found: Found) -> float | None:
    """Per degree of freedom, on the fitted rows, if their errors were stated."""
    rows, formula, line = found.rows, found.version.formula, found.version.calibration
    if found.form is not None:
        return found.form.chi2_per_dof
    if not rows.sigma or (spare := len(rows) - (formula.tree.constants if found.outcome else 2)) <= 0:
        return None
    errors = rows.target - line.intercept - line.slope * formula.evaluate(rows.frame)
    return float(np.sum(errors**2 * rows.weights) / spare)


def with_intervals(model: Model, rows: Rows, predictions: np.ndarray | None, exposures: pd.Series | None) -> Model:
    """Without `predictions`, the rows are those that were fitted. `exposures` are indexed as their table is."""
    own = None if exposures is None else exposures.loc[rows.frame.index].to_numpy(float)
    return intervals.fitted(model, rows, predictions, own)


def with_cross_fitted_intervals(model: Model, method: Method, found: Found, exposures: pd.Series | None) -> Model:
    """For a fit that held no rows out: each row is predicted with constants that were estimated without it."""
    rows = found.rows.sample(SAMPLE, 0)
    if rows.binary:
        return model
    if rows.unit_count < _FEWEST_UNITS or (found.outcome and found.outcome.scale == "raw"):
        return with_intervals(model, rows, None, exposures)
    if method.form is None or method.form.is_open:
        method = Method(Options(seed=method.options.seed), edit=Edit(model.formula))
    folds, predictions = rows.folds(_FOLDS, method.options.seed), np.empty(len(rows))
    for fold in range(_FOLDS):
        held = folds == fold
        formula = method.fit(rows.take(np.flatnonzero(~held)), earlier=found).version.formula
        predictions[held] = formula.evaluate(rows.frame[held])
    # All the rows chose the terms. Each column or operator that they chose is counted as half a fitted constant.
    count, tree = len(found.rows), model.formula.tree
    chosen = min(tree.size - tree.constants, count) / 2 if found.discovered else 0
    errors = (rows.target - predictions) * np.sqrt((count + chosen) / (count - chosen))
    return with_intervals(model, rows, rows.target - errors, exposures)

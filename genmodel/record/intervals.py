"""Prediction intervals by normalised conformal prediction: fit the size of the errors, then rank the scaled errors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import sqrt
from typing import Any

import numpy as np
import pandas as pd

from genmodel.formula import cells as cell_types
from genmodel.formula.cells import level_key
from genmodel.record.model import ModelRecord, Version
from genmodel.record.noise import Curve, Noise
from genmodel.record.summaries import SAMPLE, as_numbers, effective_rows, key, quantiles, sample
from genmodel.table.rows import Rows

_TAILS = (0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.075, 0.05, 0.025, 0.01, 0.005, 0.0025, 0.001, 0.0005)
_KNOTS = (0.005, 0.05, 0.2, 0.5, 0.8, 0.95, 0.995)  # as quantiles
_MOST_COLUMNS, _MOST_LEVELS = 5, 12
_PICKED_ROWS = 4000  # behind the intervals of a version that is not the model's own
_STIFFNESS = 10.0  # the rows' worth of evidence that neighbouring knots, or all levels, have one scale
_EVIDENCE = 3.0  # the chi-squared for each degree of freedom at which a column enters the scale
_MARGIN = 0.7  # standard errors by which a tail is made smaller, so that few models cover less than they state
_STEPS = 6


def fitted[M: ModelRecord](
    model: M, rows: Rows, predictions: np.ndarray | None = None, exposures: np.ndarray | None = None
) -> M:
    """The model with the noise of each of its formulas. A model of an event is returned as it is.

    `predictions` are for `rows`, from fits that did not see them. Without them `rows` are the training rows, whose
    errors are enlarged for the constants that were fitted. With an exposure, targets and predictions are rates, and
    `exposures` is needed only if the weights are not the exposures alone.
    """
    if model.binary:
        return model
    signed = bool(rows.target.min() < 0 or model.training.get("negative"))
    weights = None if rows.sigma else rows.weights
    if model.roles.exposure is not None and rows.weights is not None:
        exposures = rows.weights if exposures is None else exposures
        weights = rows.weights / exposures
    kept = sample(len(rows), SAMPLE)
    judged = replace(rows, frame=rows.frame.filter(list(model.columns)), weights=weights).take(kept)
    exposures = None if exposures is None else exposures[kept]

    def predicted(version: Version, frame: pd.DataFrame) -> np.ndarray:
        return replace(model, calibration=version.calibration).calibrate(version.formula.evaluate(frame))

    own = Version(model.formula, model.calibration)
    # The other formulas were not refitted in folds. They are taken to move with the rows as the model's own does.
    shifts = np.zeros(len(kept)) if predictions is None else predictions[kept] - predicted(own, judged.frame)
    noise: dict[str, Noise] = {}
    for version in filter(None, (own, *model.front, model.baseline)):
        if (name := key(version.formula)) in noise:
            continue
        some = sample(len(judged), SAMPLE if version is own else _PICKED_ROWS)
        part = judged if len(some) == len(judged) else judged.take(some)
        rates = predicted(version, part.frame) + np.nan_to_num(shifts[some])
        spent = min(version.formula.tree.constants, len(rows) - 1) if predictions is None else 0
        errors = (part.target - rates) * sqrt((len(rows) + spent) / (len(rows) - spent))
        columns = {name: model.columns[name].levels for name in model.formula.columns} if version is own else {}
        if found := _noise(part, rates, errors, None if exposures is None else exposures[some], columns):
            noise[name] = replace(found, signed=signed, zeros=None if signed else found.zeros)
    return replace(model, noise=noise)


@dataclass(frozen=True)
class _Basis:
    """One input of the scale: a row of `matrix` for each knot and for a blank, or for each level."""

    matrix: np.ndarray
    penalty: np.ndarray
    knots: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()

    @classmethod
    def of_numbers(cls, cells: Any, power_law: bool = False) -> _Basis:
        """The scale is drawn towards a constant, or with `power_law` towards a power of a positive number."""
        numbers = as_numbers(cells).astype(float)
        filled = np.isfinite(numbers)
        knots = np.unique(_rounded(quantiles(numbers[filled], _KNOTS), 7)) if filled.any() else np.zeros(1)
        hats = [np.where(filled, np.interp(numbers, knots, unit), 0) for unit in np.eye(len(knots))]
        changes = np.diff(np.eye(len(knots) + 1)[:-1], axis=0)
        if power_law and knots[0] > 0 and len(knots) > 1:
            steps = np.diff(np.log(knots))
            changes -= 0.7 * np.outer(steps, steps @ changes) / (steps @ steps)
        penalty = _STIFFNESS * changes.T @ changes + np.diag([0.01] * len(knots) + [_STIFFNESS])
        return cls(np.array([*hats, ~filled]), penalty, knots=tuple(knots.tolist()))

    @classmethod
    def of_levels(cls, cells: Any, known: tuple[str, ...]) -> _Basis:
        """Only `known` levels are named, since the model may not keep the others."""
        codes, keys = cell_types.levels(cells)
        found = np.array(keys, dtype=object).take(codes)
        counts = pd.Series(found).value_counts()
        levels = counts.index[counts.index.isin(["", *map(level_key, known)])][:_MOST_LEVELS].tolist()
        matrix = np.array([found == level for level in levels], dtype=float).reshape(len(levels), len(found))
        return cls(matrix, _STIFFNESS * np.eye(len(levels)), levels=tuple(levels))

    def curve(self, values: np.ndarray, shift: float = 0.0) -> Curve:
        *at_knots, blank = np.round(values + shift, 4).tolist()
        return Curve(self.knots, tuple(at_knots), blank)


def _noise(
    rows: Rows,
    rates: np.ndarray,
    errors: np.ndarray,
    exposures: np.ndarray | None,
    columns: Mapping[str, tuple[str, ...]],
) -> Noise | None:
    """`columns` are those that the scale may depend on, each with its known levels."""
    if len(known := np.flatnonzero(np.isfinite(errors))) < 2:
        return None
    if len(known) < len(rows):
        rows, rates, errors = rows.take(known), rates[known], errors[known]
    inputs = [_Basis.of_numbers(rates, power_law=True)]
    if exposures is not None:
        errors = errors * np.sqrt(exposures[known])
        inputs.append(_Basis.of_numbers(np.log(exposures[known])))
    weights, unit = rows.relative_weights, float(np.average(np.abs(errors), weights=rows.weights))
    sizes = np.abs(errors) / unit + 0.01 if unit else np.ones(len(rows))  # a perfect fit of some rows has no logarithm
    candidates = {
        name: _Basis.of_levels(cells, levels) if cells.dtype.kind == "O" else _Basis.of_numbers(cells)
        for name, levels in columns.items()
        for cells in [rows.frame[name]]
    }
    chosen: list[str] = []
    values, logs, left_out = _scale(inputs, sizes, weights)
    while candidates and len(chosen) < _MOST_COLUMNS:
        ratios = sizes * np.exp(-logs) - 1
        evidence = {name: _evidence(basis, ratios, weights) for name, basis in candidates.items()}
        if evidence[best := max(evidence, key=evidence.__getitem__)] <= 0:
            break
        chosen.append(best)
        inputs.append(candidates.pop(best))
        values, logs, left_out = _scale(inputs, sizes, weights)

    unit, zeros = unit or 1.0, None
    if (is_zero := rows.target == 0).any():
        basis = _Basis.of_numbers(rates if exposures is None else rates * exposures[known])
        zeros = basis.curve(basis.matrix @ (weights * is_zero) / np.maximum(basis.matrix @ weights, 1e-9))
    tails, below, above = _distances(errors / unit * np.exp(-left_out), rows.weights)
    parts = list(zip(chosen, inputs[len(inputs) - len(chosen) :], values[len(inputs) - len(chosen) :]))
    prediction = inputs[0].curve(values[0], np.log(unit))
    return Noise(
        tails,
        below,
        above,
        prediction,
        _growth(prediction),
        None if exposures is None else inputs[1].curve(values[1]),
        {name: basis.curve(each) for name, basis, each in parts if basis.knots},
        {name: dict(zip(basis.levels, each.round(4).tolist())) for name, basis, each in parts if not basis.knots},
        zeros=zeros,
    )


def _scale(
    inputs: list[_Basis], sizes: np.ndarray, weights: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """A gamma regression of the errors' sizes, whose Hessian never changes.

    Gives each input's coefficients, each row's log scale, and what that would be had the row been left out.
    """
    matrix, ends = np.concatenate([each.matrix for each in inputs]), np.cumsum([len(each.matrix) for each in inputs])
    penalty = np.zeros((len(matrix), len(matrix)))
    for each, end in zip(inputs, ends):
        penalty[end - len(each.matrix) : end, end - len(each.matrix) : end] = each.penalty
    inverse = np.linalg.inv((matrix * weights) @ matrix.T + penalty)
    beta = inverse @ (matrix @ (weights * np.log(sizes)))
    beta[: ends[0]] += np.log(np.average(sizes * np.exp(-beta @ matrix), weights=weights))
    for _ in range(_STEPS):
        move = inverse @ (matrix @ (weights * (sizes * np.exp(-beta @ matrix) - 1)) - penalty @ beta)
        beta += move / max(1, np.abs(move @ matrix).max())
    logs, leverage = beta @ matrix, np.minimum(weights * ((inverse @ matrix) * matrix).sum(axis=0), 0.9)
    left_out = logs + np.log(np.maximum(1 - leverage * sizes * np.exp(-logs), 0.2) / (1 - leverage))
    return np.split(beta, ends[:-1]), logs, left_out


def _evidence(basis: _Basis, ratios: np.ndarray, weights: np.ndarray) -> float:
    """The score test's chi-squared for adding an input, less what it must reach."""
    gram, pull = (basis.matrix * weights) @ basis.matrix.T, basis.matrix @ (weights * ratios)
    inverse = np.linalg.inv(gram + basis.penalty)
    return float(pull @ inverse @ pull / (np.mean((weights * ratios) ** 2) or 1) - _EVIDENCE * np.sum(inverse * gram))


def _distances(scaled: np.ndarray, weights: np.ndarray | None) -> tuple[tuple[float, ...], ...]:
    """The tails that the rows can show, and how far below and above 0 the scaled errors are at each."""
    count = effective_rows(len(scaled), weights)
    tails = np.array([*_TAILS[:2], *(tail for tail in _TAILS[2:] if tail * (count + 1) >= 1)])
    shares = np.clip(tails - (1 - tails) / count - _MARGIN * np.sqrt(tails * (0.5 - tails) / count), 0, 1)
    sides = (np.maximum(-quantiles(sign * scaled, shares, weights), 0) for sign in (1, -1))
    return tuple(tails.tolist()), *(tuple(_rounded(np.maximum.accumulate(side), 5)) for side in sides)


def _growth(curve: Curve) -> float:
    """The power of the prediction that the scale follows over the upper half of the rows, from 0 to 1."""
    middle = len(curve.knots) // 2
    if not 0 < curve.knots[middle] < curve.knots[-1]:
        return 0.0
    slope = (curve.values[-1] - curve.values[middle]) / np.log(curve.knots[-1] / curve.knots[middle])
    return round(float(np.clip(slope, 0, 1)), 2)


def _rounded(values: np.ndarray, digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") + 0.0 for value in values]

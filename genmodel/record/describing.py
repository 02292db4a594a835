"""What a model keeps of its training rows: summaries of them, and none of their rare levels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from genmodel import measure
from genmodel.formula import sums
from genmodel.formula.cells import level_key
from genmodel.record.model import ModelRecord, Version
from genmodel.record.summaries import SAMPLE, key, sample, scores_at, summarize
from genmodel.record.uses import levels_of
from genmodel.table.column import Column
from genmodel.table.privacy import is_rare
from genmodel.table.rows import Rows

_MOST_REPEATS = 100_000  # rows that a table of counts is spread over


def described[M: ModelRecord](model: M, rows: Rows) -> M:
    """The model with summaries of its training rows, and with only the columns and levels that it may keep.

    Its `columns` are those that the table was read with, and its `roles` are already set.
    """
    versions = [each for each in (Version(model.formula, model.calibration), *model.front, model.baseline) if each]
    formulas = [each.formula for each in versions]
    read = {name: model.columns[name] for formula in formulas for name in formula.columns}
    named = levels_of(*formulas)
    columns = {name: _without_rare_levels(each, named.get(name, [])) for name, each in read.items()}
    withheld = {name: set(each.levels) - set(columns[name].levels) for name, each in read.items()}

    def summaries(rows: Rows) -> dict[str, Any]:
        return summarize(rows.frame, formulas, rows.weights, withheld=withheld, time=model.roles.time)

    bare = replace(rows, frame=rows.frame[list(columns)])
    training = summaries(one_row_each(bare) if model.roles.weight_kind == "count" else bare)
    if detrended := _detrended_accuracy(model, versions, bare, training):
        training["detrended"] = detrended
    if model.roles.family is not None:
        training["deviance"] = _deviances(model, versions, bare.sample(_MOST_REPEATS, 0))
    if rows.target.min(initial=0) < 0:
        training["negative"] = True
    if model.roles.population_rate is not None:
        training["event_share"] = float(rows.target.mean())
    if rows.weights is not None and (model.roles.weight or model.roles.exposure or model.roles.population_rate):
        offsets = _offsets(model, versions, bare.take(sample(len(bare), SAMPLE)))
        training["unweighted"] = summaries(replace(bare, weights=None)) | {"offsets": offsets}
    roles = model.roles
    if model.target is not None and (target := model.columns.get(model.target)):
        roles = replace(roles, target_blanks=(*target.blanks, *map(level_key, target.codes)))
    if roles.exposure in model.columns:
        columns[roles.exposure] = model.columns[roles.exposure]
    return replace(model, columns=columns, training=training, roles=roles)


def one_row_each(rows: Rows) -> Rows:
    """Rows whose weights are counts, each repeated by its count, or in proportion to it if that would be too many."""
    if rows.weights is None or len(rows) >= _MOST_REPEATS:
        return rows
    repeats = np.ceil(rows.weights * min(1, _MOST_REPEATS / rows.weights.sum())).astype(int)
    return replace(rows, weights=rows.weights / np.maximum(repeats, 1)).take(np.arange(len(rows)).repeat(repeats))


def without_trend(model: ModelRecord, rows: Rows, at: Mapping[str, float]) -> tuple[np.ndarray, np.ndarray]:
    """The scores and the outcomes as they would be at one fixed time. Events stay as they are.

    How well a trend ranks depends on the length of the period, so only this Gini is comparable between periods.
    """
    scores = scores_at(model.formula, rows.frame, at)
    if model.binary:
        return scores, rows.target
    fixed, actual = model.calibrate(scores), model.calibrate(model.formula.evaluate(rows.frame))
    with np.errstate(all="ignore"):
        target = (
            rows.target * fixed / actual if sums.split(model.formula.tree).exponential else rows.target + fixed - actual
        )
    return scores, np.where(np.isfinite(target), target, rows.target)


def _detrended_accuracy(
    model: ModelRecord, versions: list[Version], rows: Rows, training: dict[str, Any]
) -> dict[str, Any]:
    found = {}
    for version in versions:
        if at := training["scores"][key(version.formula)].get("at"):
            some = rows.sample(SAMPLE, 0)
            picked = replace(model, formula=version.formula, calibration=version.calibration)
            scores, target = without_trend(picked, some, at)
            gini = float(np.nan_to_num(measure.gini(target, scores, some.weights)))
            basis = "training rows; both without the trend"
            found[key(version.formula)] = {"gini": gini, "rows": min(training["rows"], SAMPLE), "basis": basis}
    return found


def deviance(model: ModelRecord, rows: Rows) -> float:
    """The mean deviance under the model's family, over the rows that have a score."""
    predictions = model.calibrate(model.formula.evaluate(rows.frame))
    power = replace(rows, family=model.roles.family, power=model.roles.power).distribution.power
    # A later file may hold outcomes that the family cannot have, such as a refund.
    known = np.isfinite(predictions) & (rows.target > 0 if power == 2 else rows.target >= 0 if power else True)
    if not known.any():
        return np.nan
    return measure.deviance(rows.target[known], predictions[known], rows.relative_weights[known], power)


def _deviances(model: ModelRecord, versions: list[Version], rows: Rows) -> dict[str, float]:
    found = {
        key(each.formula): deviance(replace(model, formula=each.formula, calibration=each.calibration), rows)
        for each in versions
    }
    return {name: value for name, value in found.items() if np.isfinite(value)}


def _without_rare_levels(read: Column, named: list[str]) -> Column:
    if not read.counts:
        return read
    keys = set(map(level_key, named))
    kept = {level for level, rare in zip(read.levels, is_rare(read.counts)) if not rare or level_key(level) in keys}
    if read.notation:  # a code that would be read as another one, were it left out, has to stay
        kept.update(filter(read.keeping(kept).level_of, read.levels))
    return read.keeping(level for level in read.levels if level in kept)


def _offsets(model: ModelRecord, versions: list[Version], rows: Rows) -> dict[str, dict[str, float]]:
    """By how much each formula's Gini and mean error change when the weights are left out."""
    offsets = {}
    for version in versions:
        scores = version.formula.evaluate(rows.frame)
        errors = np.nan_to_num(replace(model, calibration=version.calibration).calibrate(scores) - rows.target)
        gini = measure.gini(rows.target, scores) - measure.gini(rows.target, scores, rows.weights)
        bias = errors.mean() - np.average(errors, weights=rows.weights)
        offsets[key(version.formula)] = {"gini": float(np.nan_to_num(gini)), "bias": float(np.nan_to_num(bias))}
    return offsets

"""The rows to check, with the weights and groups that the model's roles give them."""

import warnings
from dataclasses import dataclass, replace
from math import log, sqrt
from typing import Any

import numpy as np
import pandas as pd

from genmodel import table as tables
from genmodel.errors import GenmodelError, GenmodelWarning, counted
from genmodel.record.migration import decoded
from genmodel.record.model import ModelRecord
from genmodel.table.column import Column
from genmodel.table.options import ReadOptions
from genmodel.table.rows import Rows, weights_of

_LIKE_ODDS = 0.25  # two event rates are alike if their log-odds differ by less than this, or by what chance allows


@dataclass(frozen=True)
class Checked:
    name: str
    rows: Rows  # whose target is NaN where there is no outcome, and a rate if they are `exposed`
    weight: str | None  # the column that was used
    at_population_rate: bool  # whether the events were reweighted to it


def read(
    model: ModelRecord, source: Any, weight: str | None, group: str | None, reading: ReadOptions | None
) -> Checked:
    """A `weight` or `group` that is given must be in the table. Otherwise the model's own is used, if it is there."""
    kinds = dict(model.inputs)
    if group is not None and group == model.target:
        raise GenmodelError(f"column {group!r} cannot be both the target and the group")
    needed = [*model.used, *(name for name in (weight, group) if name is not None)]
    roles = model.target, model.roles.weight if weight is None else None, model.roles.group if group is None else None
    if model.target is not None and not model.binary:
        kinds.setdefault(model.target, Column("number", blanks=model.roles.target_blanks))
    optional = [name for name in (*roles, model.roles.exposure) if name is not None and name not in needed]
    table = tables.read(source, reading, only=needed, optional=optional, kinds=kinds)
    frame, notes = table.frame, list(table.notes)

    outcomes = np.full(len(frame), np.nan)
    if model.target is not None and model.target in frame:
        frame[model.target] = _blanked(frame[model.target], model.roles.target_blanks)
        event = model.event
        if event is not None and decoded(event) != event and not (frame[model.target] == event).any():
            event = decoded(event)
        target = tables.target(table, model.target, event, fitting=False, as_is=model.roles.target_as_is)
        outcomes = target.values
        notes += target.notes if np.count_nonzero(np.isnan(outcomes)) > frame[model.target].isna().sum() else []
    rows = Rows(frame, outcomes, model.binary)
    if (group := group or model.roles.group) in frame:
        codes = pd.factorize(frame[group])[0]  # -1 for a blank, which is a group of its own
        rows = replace(rows, groups=np.where(codes < 0, len(codes) + np.arange(len(codes)), codes))

    usable, weights = np.ones(len(frame), dtype=bool), None
    if (
        weight is None
        and model.roles.weight in frame
        and (usable := frame[model.roles.weight].notna().to_numpy()).any()
    ):
        weight = model.roles.weight
        if blank := int(np.count_nonzero(~usable)):
            notes.append(f"The weight {weight!r} is blank in {counted(blank, 'row')}, which the check leaves out.")
    if weight is not None:
        weights = weights_of(frame[weight], usable)
        if not (weights > 0).any():
            raise GenmodelError(f"the weight {weight!r} is 0 on every row")
    if (exposure := model.roles.exposure) in frame:
        exposures = _exposures(frame[exposure], notes)
        rows = replace(rows, target=outcomes / exposures, exposed=True)
        weights = exposures if weights is None else weights * exposures
        if not (weights > 0).any():
            raise GenmodelError(f"the exposure {exposure!r} is blank, 0 or less on every row that counts")
    elif exposure is not None and not np.isnan(outcomes).all():
        raise GenmodelError(
            f"{table.name} has outcomes but no column {exposure!r}, the exposure that they are for: "
            f"add it, or leave out {model.target!r} to check for drift alone"
        )
    if weights is not None:
        rows = replace(rows, weights=weights).take(np.flatnonzero(weights > 0))
    for note in notes:
        warnings.warn(note, GenmodelWarning, stacklevel=3)

    rate = model.roles.population_rate
    if rate is None or not _sampled_as_at_build(rows.target, model.training.get("event_share", rate), rate):
        return Checked(table.name, rows, weight, False)
    return Checked(table.name, _at_rate(rows, rate), weight, True)


def _exposures(cells: pd.Series, notes: list[str]) -> np.ndarray:
    """NaN for a row that can have no rate."""
    exposures = cells.where(cells > 0).to_numpy(float)
    if bad := int(np.isnan(exposures).sum()):
        notes.append(
            f"The exposure {cells.name!r} is blank, 0 or less in {counted(bad, 'row')}, which the check leaves out."
        )
    return exposures


def _blanked(cells: pd.Series, blanks: tuple[str, ...]) -> pd.Series:
    declared = Column("category", blanks=blanks)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.cat.remove_categories([level for level in cells.cat.categories if declared.level_of(level) == ""])
    return cells.mask(cells.isin(declared.blank_numbers))


def _sampled_as_at_build(target: np.ndarray, built_share: float, rate: float) -> bool:
    """Whether events are as common as in the training sample, and not as in the population."""
    events, others = np.count_nonzero(target == 1), np.count_nonzero(target == 0)
    if not (events and others and 0 < built_share < 1):
        return False
    from_sample, from_population = (abs(log(events / others * (1 - share) / share)) for share in (built_share, rate))
    return from_sample < min(from_population, max(_LIKE_ODDS, 3 * sqrt(1 / events + 1 / others)))


def _at_rate(rows: Rows, rate: float) -> Rows:
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights.copy()
    total = weights[~np.isnan(rows.target)].sum()
    for outcome, share in (1, rate), (0, 1 - rate):
        weights[rows.target == outcome] *= share * total / weights[rows.target == outcome].sum()
    return replace(rows, weights=weights)

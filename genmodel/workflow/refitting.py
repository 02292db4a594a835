"""What `refit` takes from a saved model, and how it sets the old constants beside the new."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from genmodel.evolve.refit import side_by_side
from genmodel.model import Model
from genmodel.table.options import ReadOptions
from genmodel.workflow.method import Edit

_ROLES = ("weight", "weight_kind", "group", "time", "population_rate", "exposure", "offset", "sigma", "neutral_blanks")


def remembered(model: Model, target: str, edit: Edit, given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that the model was fitted with, under those that are `given` now."""
    roles, added = model.roles, " ".join(edit.added)
    # A column that is not in the new formula need not be in the new table, so nothing is asked of it.
    used = {*edit.columns, *(name for name in model.columns if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", added))}
    settings: dict[str, Any] = {name: getattr(roles, name) for name in _ROLES}
    settings |= {
        "positive": model.event,
        "family": f"tweedie:{roles.power}" if roles.power else roles.family,
        "ordered": {name: levels for name, levels in roles.ordered.items() if name in used},
        "increasing": [name for name in roles.increasing if name in used],
        "decreasing": [name for name in roles.decreasing if name in used],
        "steps": roles.steps and not edit.added,
        "seed": model.seed or 0,
    }
    if given.get("test") is not None:  # the test file then says which rows are judged
        del settings["time"]
    settings |= given
    reading, keep = settings.get("reading") or ReadOptions(), settings.get("keep", ())
    blanks = [f"{target}={value}" for value in roles.target_blanks]
    return settings | {
        "reading": replace(reading, blank=(*reading.blank, *blanks)),
        "keep": [*([keep] if isinstance(keep, str) else keep), *[target] * roles.target_as_is],
    }


def old_beside_new(old: Model, new: Model) -> pd.DataFrame:
    """By name, each constant's `old` and `new` value: NaN for a term that was put in or taken out."""
    if new.roles.form and old.constants and new.constants:
        values = {"old": old.constants.frame()["value"], "new": new.constants.frame()["value"]}
        return pd.concat(values, axis=1, sort=False)
    pairs = side_by_side(old.formula, new.formula)
    names = [
        each.term or each.name if each.name in ("intercept", "weight") else f"{each.name} in {each.term}"
        for each in pairs
    ]
    return pd.DataFrame([(each.old, each.new) for each in pairs], pd.Index(names, name="name"), ["old", "new"], float)

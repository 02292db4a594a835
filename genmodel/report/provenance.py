"""What a validator needs to fit a model again: its data, its options and its constraints, as text."""

from collections.abc import Mapping
from typing import Any

from genmodel.formula.cells import level_key
from genmodel.report.result import ResultRecord
from genmodel.table.privacy import is_rare

_CONSTRAINTS = {
    "increasing": "Never falls with",
    "decreasing": "Never rises with",
    "lock": "Locked terms",
    "ban": "Banned",
    "steps": "Step functions only",
    "neutral_blanks": "Neutral blanks",
    "max_nodes": "Most nodes",
    "max_terms": "Most terms",
    "primitives": "Operators",
    "offset": "Offset",
}


def constraints(result: ResultRecord) -> dict[str, str]:
    given = vars(result.model.roles) | dict(result.options)
    said = {label: _text(given[name]) for name, label in _CONSTRAINTS.items() if given.get(name)}
    for name, levels in result.fitted.ordered.items():
        counts = result.fitted.frame[name].value_counts()
        common = set(map(level_key, counts.index[~is_rare(counts)]))
        said[f"Order of {name}"] = ", ".join(level if level_key(level) in common else "(rare)" for level in levels)
    return said


def options(result: ResultRecord) -> str:
    """As they were given, but for the constraints, which are listed apart."""
    given = {name: value for name, value in result.options.items() if name not in (*_CONSTRAINTS, "ordered")}
    return "; ".join(f"{name}: {_text(value)}" for name, value in given.items())


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} = {_text(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)

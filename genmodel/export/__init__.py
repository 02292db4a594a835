"""Exports: a small module for each target, all driven by the primitive table."""

from importlib import import_module
from typing import Any, Literal

from genmodel.errors import GenmodelError
lazy from genmodel.export.request import Request
lazy from genmodel.formula import Formula
lazy from genmodel.record.model import ModelRecord
lazy from genmodel.table.options import ReadOptions

TARGETS = ("sql", "excel", "sas", "python", "c", "sympy", "latex")  # each can hold any formula
CHOICES = (*TARGETS, "scorecard")
_ONLY_FOR = {
    "dialect": ("sql",),
    "table": ("sql", "sas"),
    "terms": TARGETS,
    "steps": ("sas", "python", "c"),
    "rows": ("excel",),
    **dict.fromkeys(("reasons", "adverse"), ("sql", "python")),
    **dict.fromkeys(("format", "decimals", "base_score", "base_odds", "double_odds", "points_for"), ("scorecard",)),
}


def export(
    model: ModelRecord | Formula | str,
    to: str,
    *,
    dialect: str | None = None,
    table: str | None = None,
    terms: bool = False,
    steps: bool = False,
    rows: Any = None,
    reading: ReadOptions | None = None,
    score_name: str = "score",
    reasons: int | None = None,
    adverse: Literal["high", "low"] | None = None,
    format: Literal["text", "csv", "excel"] | None = None,
    decimals: int | None = None,
    base_score: float | None = None,
    base_odds: float | None = None,
    double_odds: float | None = None,
    points_for: Literal["event", "non-event"] | None = None,
) -> str | bytes:
    """A model, a formula or a formula's text in another language: bytes for a workbook, otherwise text.

    `dialect` is that of the SQL, and `table` the table or data set to read. `terms` gives each term a column, in place
    of the score. `steps` writes one assignment a line. `rows`, a file or a DataFrame, fills a workbook's sheet.
    `reasons` and `adverse` add what `Model.reasons` gives. The rest are a scorecard's: `base_score` points stand for
    `base_odds`, which `double_odds` more points double, and which are those of what the points are for.
    """
    if to not in CHOICES:
        raise GenmodelError(f"cannot export to {to!r}: choose one of {', '.join(CHOICES)}")
    options = {"dialect": dialect, "table": table, "terms": terms or None, "steps": steps or None, "rows": rows}
    options |= {"reasons": reasons, "adverse": adverse, "format": format, "decimals": decimals}
    options |= {"base_score": base_score, "base_odds": base_odds, "double_odds": double_odds, "points_for": points_for}
    given = {option: value for option, value in options.items() if value is not None}
    for option in given:
        if to not in _ONLY_FOR[option]:
            raise GenmodelError(f"the option {option!r} is for {' and '.join(_ONLY_FOR[option])}, not for {to}")
    if adverse is not None and reasons is None:
        raise GenmodelError("--adverse chooses among the reasons: give --reasons K too")
    if terms and reasons is not None:
        raise GenmodelError("reasons explain the score, which --terms leaves out: give one or the other")
    if not score_name.strip():
        raise GenmodelError("the score needs a name")
    model = model if isinstance(model, ModelRecord) else ModelRecord.from_formula(model)
    request = Request(model, reading=reading, score_name=score_name, **given)
    if not request.outputs:
        raise GenmodelError("the formula is a constant, and has no terms")
    return import_module(f"genmodel.export.{'algebra' if to == 'sympy' else to}").write(request)

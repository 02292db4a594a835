"""Exports: a small module for each target, all driven by the primitive table."""

from importlib import import_module
from typing import Any

from genmodel.errors import GenmodelError
lazy from genmodel.export.request import Request
lazy from genmodel.formula import Formula
lazy from genmodel.record.model import ModelRecord
lazy from genmodel.table.options import ReadOptions

TARGETS = ("sql", "excel", "sas", "python", "c", "sympy", "latex")
_ONLY_FOR = {"dialect": ("sql",), "table": ("sql", "sas"), "steps": ("sas", "python", "c"), "rows": ("excel",)}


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
) -> str | bytes:
    """A model, a formula or a formula's text in another language: bytes for `excel`, otherwise text.

    `dialect` is that of the SQL, and `table` the table or data set to read. `terms` gives each term a column, in place
    of the score. `steps` writes one assignment a line. `rows`, a file or a DataFrame, fills a workbook's sheet.
    """
    if to not in TARGETS:
        raise GenmodelError(f"cannot export to {to!r}: choose one of {', '.join(TARGETS)}")
    options = {"dialect": dialect, "table": table, "steps": steps or None, "rows": rows}
    given = {option: value for option, value in options.items() if value is not None}
    for option in given:
        if to not in _ONLY_FOR[option]:
            raise GenmodelError(f"the option {option!r} is for {' and '.join(_ONLY_FOR[option])}, not for {to}")
    if not score_name.strip():
        raise GenmodelError("the score needs a name")
    model = model if isinstance(model, ModelRecord) else ModelRecord.from_formula(model)
    request = Request(model, terms=terms, reading=reading, score_name=score_name, **given)
    if not request.outputs:
        raise GenmodelError("the formula is a constant, and has no terms")
    return import_module(f"genmodel.export.{'algebra' if to == 'sympy' else to}").write(request)

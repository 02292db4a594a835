"""A model as versioned JSON. Loading trusts nothing in the file."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from genmodel.errors import GenmodelError, quoted
from genmodel.formula import Formula, parsing
from genmodel.formula.tree import MEMBER, steps
from genmodel.record.model import Calibration, ModelRecord, Version, quantities
from genmodel.table.column import Column
from genmodel.table.files import replacing
from genmodel.table.grid import require_width

FORMAT = 1
MAX_BYTES = 20_000_000
MAX_FRONT = 1000
MAX_TEXT = 2 * parsing.MAX_LENGTH  # characters, in all of a model's formulas together

# The shape of a file. A type or a constant stands for itself, a tuple for any one of its members, [x] for a list of
# x, and {str: x} for a mapping to x. In any other dict, a key that ends in "?" may be absent.
_CALIBRATION = {"intercept": float, "slope": float}
_VERSION = {"formula": str, "calibration": _CALIBRATION, "measures": {str: (float, None)}}
_COLUMN = {
    "kind": ("number", "category", "date"),
    "levels?": [str],
    "blanks?": [str],
    "date_order?": ("dmy", "mdy"),
    "unit?": str,
}
_SUMMARY = (
    {"blank": float, "typical": None},
    {"blank": float, "typical": str, "rows": float, "levels": {str: float}, "unseen": float},
    {"blank": float, "typical": float, "rows": float, "range?": [float], "edges": [float], "shares": [float]},
)
_MODEL = {
    "formula": str,
    "target": (str, None),
    "event": (str, None),
    "calibration": _CALIBRATION,
    "columns": {str: _COLUMN},
    "front": [_VERSION],
    "baseline": (None, _VERSION),
    "training": {
        "rows?": float,
        "columns?": {str: _SUMMARY},
        "scores?": {str: _SUMMARY},
        "accuracy?": {str: {"gini": float, "rows": float, "basis": str}},
    },
    "seed": (int, None),
    "versions": {str: str},
}


def save(model: ModelRecord, path: str | Path) -> None:
    content = dumps(model).encode(errors="backslashreplace")  # which is JSON's own escape for a lone surrogate
    if len(content) > MAX_BYTES:
        raise GenmodelError(f"the model takes {len(content):,} bytes; the limit is {MAX_BYTES:,}")
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def load(path: str | Path) -> ModelRecord:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise GenmodelError(f"cannot read {path}: {error.strerror}") from None
    try:
        return loads(content)
    except GenmodelError as error:
        raise GenmodelError(f"cannot load {path}: {error}") from None


def dumps(model: ModelRecord) -> str:
    """One line for each field, column and version, so that the file reads and diffs well."""
    document = {
        "format": FORMAT,
        "formula": str(model.formula),
        "target": model.target,
        "event": model.event,
        "calibration": asdict(model.calibration),
        "columns": {name: {k: v for k, v in asdict(each).items() if v} for name, each in model.columns.items()},
        "front": [_written(version) for version in model.front],
        "baseline": model.baseline and _written(model.baseline),
        "training": model.training,
        "seed": model.seed,
        "versions": model.versions,
    }
    document = _plain(document)
    _require_valid(document)  # never write what would not load
    return _laid_out(document) + "\n"


def loads(content: bytes | str) -> ModelRecord:
    if len(content) > MAX_BYTES:
        raise GenmodelError(f"the file is over the limit of {MAX_BYTES:,} bytes")
    try:
        document = json.loads(content)
    except ValueError, RecursionError:
        raise GenmodelError("it is not a model, or only a part of one: a model is the JSON that fit saves") from None
    if not isinstance(document, dict) or type(document.get("format")) is not int:
        raise GenmodelError("it is JSON, but not a model that fit saved")
    if document["format"] != FORMAT:
        raise GenmodelError(f"it has format {quoted(document['format'])}, and this genmodel reads {FORMAT}: upgrade")
    _require_valid(document)
    columns = {name: _column(fields) for name, fields in document["columns"].items()}
    main = _version({**document, "measures": {}}, columns)
    return ModelRecord(
        main.formula,
        columns,
        document["target"],
        document["event"],
        main.calibration,
        tuple(_version(fields, columns) for fields in document["front"]),
        document["baseline"] and _version(document["baseline"], columns),
        document["training"],
        document["seed"],
        document["versions"],
    )


def _written(version: Version) -> dict[str, Any]:
    return {"formula": str(version.formula), "calibration": asdict(version.calibration), "measures": version.measures}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _laid_out(value: Any, depth: int = 0) -> str:
    if depth == 2 or not value or not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        brackets, items = "{}", [f"{_laid_out(key)}: {_laid_out(each, depth + 1)}" for key, each in value.items()]
    else:
        brackets, items = "[]", [_laid_out(each, depth + 1) for each in value]
    indent = "\n" + "  " * depth
    return brackets[0] + ",".join(f"{indent}  {item}" for item in items) + indent + brackets[1]


def _require_valid(document: dict[str, Any]) -> None:
    front, columns = document.get("front"), document.get("columns")
    if isinstance(front, list) and len(front) > MAX_FRONT:
        raise GenmodelError(f"the front has {len(front):,} formulas; the limit is {MAX_FRONT:,}")
    require_width(len(columns) if isinstance(columns, dict) else 0, "the model")
    if (where := _misfit(document, _MODEL)) is not None:
        raise GenmodelError(f"the model's field {quoted(where.lstrip('.'))} is missing or not valid")
    versions = [document, *document["front"], document["baseline"] or {"formula": ""}]
    if (length := sum(len(version["formula"]) for version in versions)) > MAX_TEXT:
        raise GenmodelError(f"the model's formulas have {length:,} characters; the limit is {MAX_TEXT:,}")


def _misfit(value: Any, shape: Any) -> str | None:
    """The path to the first part of `value` that lacks its shape; None if all have it."""
    if isinstance(shape, tuple):
        paths = [_misfit(value, each) for each in shape]
        return None if None in paths else paths[-1]
    if shape is float:
        return None if type(value) in (int, float) and abs(value) < 1e308 else ""
    if not isinstance(shape, list | dict):
        return None if (type(value) is shape if isinstance(shape, type) else value == shape) else ""
    if not isinstance(value, list if isinstance(shape, list) else dict):
        return ""
    if isinstance(value, list):
        parts: Any = ((key, each, shape[0]) for key, each in enumerate(value))
    elif str in shape:
        parts = ((key, each, dict(shape)[str]) for key, each in value.items())
    else:
        keys = {key.rstrip("?"): inner for key, inner in dict(shape).items() if key[-1] != "?" or key[:-1] in value}
        parts = ((key, value.get(key, ...), inner) for key, inner in keys.items())
    return next((f".{key}{path}" for key, each, inner in parts if (path := _misfit(each, inner)) is not None), None)


def _column(fields: dict[str, Any]) -> Column:
    levels, blanks = (tuple(fields.get(key, ())) for key in ("levels", "blanks"))
    if levels and fields["kind"] != "category":
        raise GenmodelError("a column that is not a category has levels")
    return Column(fields["kind"], levels, blanks, fields.get("date_order"), fields.get("unit", ""))


def _version(fields: dict[str, Any], columns: dict[str, Column]) -> Version:
    formula = Formula.parse(fields["formula"])
    needs = {node.column: "category" for node in steps(formula.tree) if node.op == MEMBER} | quantities(formula)
    for name in formula.columns:
        if name not in columns:
            raise GenmodelError(f"a formula uses column {quoted(name)}, which the model does not describe")
        if needs.get(name, kind := columns[name].kind) != kind:
            raise GenmodelError(f"a formula uses column {quoted(name)} as a {needs[name]}, but it is a {kind}")
    calibration = Calibration(float(fields["calibration"]["intercept"]), float(fields["calibration"]["slope"]))
    measures = {name: math.nan if value is None else value for name, value in fields["measures"].items()}
    return Version(formula, calibration, measures)

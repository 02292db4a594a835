"""A model as versioned JSON. Loading trusts nothing in the file."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from genmodel.errors import GenmodelError, quoted
from genmodel.formula import Formula, custom, parsing
from genmodel.formula.tree import MEMBER, steps
from genmodel.record import migration, schema
from genmodel.record.model import Calibration, ModelRecord, Version
from genmodel.record.summaries import key
from genmodel.record.uses import quantities
from genmodel.table.column import Column
from genmodel.table.files import replacing
from genmodel.table.grid import require_width

FORMAT = 2
MAX_BYTES = 20_000_000
MAX_FRONT = 1000
MAX_PRIMITIVES = 100
MAX_TEXT = 2 * parsing.MAX_LENGTH  # characters, in all of a model's formulas together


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
    formulas = [model.formula, *(version.formula for version in (*model.front, model.baseline) if version)]
    definitions = custom.definitions(*(formula.tree for formula in formulas))
    document = {
        "format": FORMAT,
        "formula": str(model.formula),
        "primitives": {name: asdict(each) for name, each in definitions.items()},
        "target": model.target,
        "event": model.event,
        "roles": _set_fields(model.roles),
        "calibration": _line(model.calibration),
        "columns": {name: _set_fields(each) for name, each in model.columns.items()},
        "front": [_written(version) for version in model.front],
        "baseline": model.baseline and _written(model.baseline),
        "training": model.training,
        "constants": {key(model.formula): asdict(model.constants)} if model.constants else {},
        "noise": {name: asdict(each) for name, each in model.noise.items()},
        "fingerprint": model.fingerprint,
        "seed": model.seed,
        "versions": model.versions,
    }
    document = _plain(document)
    _checked(document)  # never write what would not load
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
    if not 1 <= (number := document["format"]) <= FORMAT:
        raise GenmodelError(f"it has format {quoted(number)}, and this genmodel reads 1 to {FORMAT}: upgrade")
    read, columns = _checked(document)
    definitions = schema.definitions(read)
    main = schema.Version(read.formula, read.calibration, {})
    texts = dict.fromkeys(each.formula for each in (main, *read.front, read.baseline) if each)
    formulas = {text: _fitting(Formula.parse(text, definitions), columns) for text in texts}

    def version(each: schema.Version) -> Version:
        measures = {name: math.nan if value is None else value for name, value in each.measures.items()}
        return Version(formulas[each.formula], Calibration(*msgspec.structs.astuple(each.calibration)), measures)

    model = ModelRecord(
        formulas[read.formula],
        columns,
        read.target,
        read.event,
        version(main).calibration,
        tuple(map(version, read.front)),
        version(read.baseline) if read.baseline else None,
        read.training,
        read.seed,
        read.versions,
        read.roles,
        schema.constants(read).get(key(formulas[read.formula])),
        schema.noise(read, columns),
        read.fingerprint,
    )
    return migration.from_format_1(model, formulas) if number == 1 else model


def _set_fields(record: Any) -> dict[str, Any]:
    """Those of a dataclass's fields that count in comparing it, and that differ from their default."""
    values = asdict(record)
    return {
        each.name: values[each.name] for each in fields(record) if each.compare and values[each.name] != each.default
    }


def _line(calibration: Calibration) -> dict[str, float]:
    return {name: value for name, value in asdict(calibration).items() if value is not None}


def _written(version: Version) -> dict[str, Any]:
    return {"formula": str(version.formula), "calibration": _line(version.calibration), "measures": version.measures}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _laid_out(value: Any, depth: int = 0) -> str:
    if depth == 2 or not value or not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        brackets, items = "{}", [f"{_laid_out(name)}: {_laid_out(each, depth + 1)}" for name, each in value.items()]
    else:
        brackets, items = "[]", [_laid_out(each, depth + 1) for each in value]
    indent = "\n" + "  " * depth
    return brackets[0] + ",".join(f"{indent}  {item}" for item in items) + indent + brackets[1]


def _checked(document: dict[str, Any]) -> tuple[schema.Document, dict[str, Column]]:
    """Everything is checked but the text of the formulas."""
    for field, most in ("front", MAX_FRONT), ("primitives", MAX_PRIMITIVES):
        if isinstance(entries := document.get(field), list | dict) and len(entries) > most:
            raise GenmodelError(f"the model's field {field!r} has {len(entries):,} entries; the limit is {most:,}")
    read = schema.parsed(document, schema.Document)
    require_width(len(read.columns), "the model")
    length = len(read.formula) + sum(len(version.formula) for version in (*read.front, read.baseline) if version)
    if length > MAX_TEXT:
        raise GenmodelError(f"the model's formulas have {length:,} characters; the limit is {MAX_TEXT:,}")
    columns = schema.columns(read)
    schema.require_valid_roles(read.roles, columns, binary=read.event is not None)
    schema.require_valid_training(read.training, columns)
    schema.constants(read)
    schema.noise(read, columns)
    return read, columns


def _fitting(formula: Formula, columns: dict[str, Column]) -> Formula:
    """The formula, if it uses each column as the kind that it is."""
    needs = {node.column: "category" for node in steps(formula.tree) if node.op == MEMBER} | quantities(formula)
    for name in formula.columns:
        if name not in columns:
            raise GenmodelError(f"a formula uses column {quoted(name)}, which the model does not describe")
        if needs.get(name, kind := columns[name].kind) != kind:
            raise GenmodelError(f"a formula uses column {quoted(name)} as a {needs[name]}, but it is a {kind}")
    return formula

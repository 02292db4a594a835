"""Scoring a file of any length: its rows as they are, plus the model's columns."""

import os
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from genmodel.errors import GenmodelError, GenmodelWarning, quoted
from genmodel.record.model import Calibration, ModelRecord
from genmodel.scoring.frames import Surprises
from genmodel.table import writing
from genmodel.table.options import ReadOptions
from genmodel.table.reading import stream

_NOT_CSV = (".xlsx", ".xls", ".xlsm", ".ods", ".parquet", ".json")


def score_file(
    model: ModelRecord, source: str, out: Path | None, options: ReadOptions, name: str = "score", reasons: int = 0
) -> list[str]:
    """Write the scored rows to `out`, or to standard output, and return the reader's notes."""
    if not name.strip():
        raise GenmodelError("--score-name cannot be empty")
    if out is not None:
        _require_safe(out, source)
    notes: list[str] = []
    surprises = Surprises()
    rows = blanks = 0
    with writing.destination(out) as file:
        for run, (grid, frame) in enumerate(stream(source, model.used, options, notes)):
            scores = model.formula.evaluate(frame)
            added = _added(model, frame, scores, name, reasons)
            if not run:
                _require_free(list(added), grid.names)
                file.write(writing.header([*grid.names, *added]))
            file.write(writing.rows([*grid.columns, *added.values()]))
            surprises.count_levels(frame, model.used)
            rows, blanks = rows + grid.rows, blanks + int(np.isnan(scores).sum())
    surprises.warn()
    if blanks:
        message = f"{blanks:,} of {rows:,} rows have no score, for a blank cell, a domain error or an overflow"
        warnings.warn(message, GenmodelWarning, stacklevel=2)
    return notes if rows else [*notes, "The file has no rows."]


def _added(model: ModelRecord, frame: pd.DataFrame, scores: np.ndarray, name: str, reasons: int) -> dict[str, Any]:
    extras = {}
    if model.binary or model.calibration != Calibration():
        extras["probability" if model.binary else "prediction"] = pa.array(model.calibrate(scores))
    if reasons:
        from genmodel import explain

        for label, cells in explain.reasons(model, frame, reasons).items():
            if cells.dtype.kind == "f":
                extras[label] = pa.array(cells.to_numpy())
            else:
                extras[label] = writing.inert(pa.array(cells.to_numpy(object), pa.string(), from_pandas=True))
    prefix = "" if name == "score" else f"{name}_"
    return {name: pa.array(scores)} | {prefix + label: cells for label, cells in extras.items()}


def _require_free(added: list[str], names: list[str]) -> None:
    if taken := [name for name in added if name in names]:
        raise GenmodelError(f"the file already has a column {quoted(taken[0])}: give another --score-name")


def _require_safe(out: Path, source: str) -> None:
    if out.suffix.lower() in _NOT_CSV:
        raise GenmodelError(f"cannot write {out}: score writes CSV, so name the file .csv or .csv.gz")
    with suppress(OSError):  # either may not exist
        read = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).expanduser().stat()
        if os.path.samestat(read, out.stat()):
            raise GenmodelError(f"cannot write {out}: it is the file being scored")

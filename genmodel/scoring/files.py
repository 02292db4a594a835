"""Scoring a file of any length: its rows as they are, plus the model's columns."""

import warnings
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from genmodel.errors import GenmodelError, GenmodelWarning, quoted
from genmodel.record.model import ModelRecord
from genmodel.scoring import amounts
from genmodel.scoring.frames import Surprises
from genmodel.table import writing
from genmodel.table.options import ReadOptions
from genmodel.table.reading import stream
lazy from genmodel import explain

OUTSIDE = "outside_range"


def score_file(
    model: ModelRecord,
    source: str,
    out: Path | None,
    options: ReadOptions,
    name: str = "score",
    reasons: int = 0,
    adverse: Literal["high", "low"] | None = None,
    level: float | None = None,
) -> list[str]:
    """Write the scored rows to `out`, or to standard output, and return the reader's notes."""
    if not name.strip():
        raise GenmodelError("--score-name cannot be empty")
    notes: list[str] = []
    surprises = Surprises(model)
    rows = blanks = outside = unexposed = 0
    if level is not None:
        amounts.noise_of(model, level)  # an error comes before any reading
    with writing.destination(out) as file:
        # A file of quotes has no exposure yet, and still gets its rates.
        optional = [] if level is not None else model.inputs.keys() - model.used.keys()
        for run, (grid, frame) in enumerate(stream(source, model.inputs, options, notes, optional)):
            scores = model.formula.evaluate(frame)
            extras = {}
            if (exposure := model.roles.exposure) is None or exposure in frame:
                exposures = amounts.exposures(model, frame)
                extras = _predicted(model, frame, scores, exposures, level)
                unexposed += 0 if exposures is None else int(np.isnan(exposures).sum())
            elif not run:
                notes.append(
                    f"The file has no exposure {quoted(exposure)}, so it gets only the score, which is a rate."
                )
            if reasons:
                extras |= _reasons(explain.reasons(model, frame, reasons, adverse))
            added = {name: pa.array(scores)} | {_prefix(name) + label: cells for label, cells in extras.items()}
            if model.ranges:
                # It comes last and gives way to a column of the file's, so that it is never in a program's way.
                label = _unused(_prefix(name) + OUTSIDE, [*grid.names, *added])
                added[label] = _outside(model, frame)
                outside += grid.rows - added[label].null_count
            if not run:
                _require_free(list(added), grid.names)
                file.write(writing.header([*grid.names, *added]))
            file.write(writing.rows([*grid.columns, *added.values()]))
            surprises.count_levels(frame)
            rows, blanks = rows + grid.rows, blanks + int(np.isnan(scores).sum())
    surprises.warn()
    amounts.warn_of_blank_exposures(model, unexposed)
    if blanks:
        message = f"{blanks:,} of {rows:,} rows have no score, for a blank cell, a domain error or an overflow"
        warnings.warn(message, GenmodelWarning, stacklevel=2)
    if outside:
        notes.append(f"{outside:,} of {rows:,} rows have a value outside the training range: see {quoted(label)}.")
    return notes if rows else [*notes, "The file has no rows."]


def _predicted(
    model: ModelRecord, frame: pd.DataFrame, scores: np.ndarray, exposures: np.ndarray | None, level: float | None
) -> dict[str, Any]:
    added = {}
    if model.predicted:
        added[model.predicted] = amounts.predictions(model, scores, exposures)
    if level is not None:
        bounds = amounts.noise_of(model, level).bounds(frame, model.calibrate(scores), level, exposures)
        added["prediction_low"], added["prediction_high"] = bounds
    return {label: pa.array(values) for label, values in added.items()}


def _reasons(table: pd.DataFrame) -> dict[str, Any]:
    return {
        label: pa.array(cells.to_numpy())
        if cells.dtype.kind == "f"
        else pa.array(cells.to_numpy(object), pa.string(), from_pandas=True)
        for label, cells in table.items()
    }


def _prefix(name: str) -> str:
    return "" if name == "score" else f"{name}_"


def _require_free(added: list[str], names: list[str]) -> None:
    if taken := [name for name in added if name in names]:
        raise GenmodelError(f"the file already has a column {quoted(taken[0])}: give another --score-name")


def _outside(model: ModelRecord, frame: pd.DataFrame) -> pa.Array:
    """For each row, the names of the columns that lie outside their training range; null if none does."""
    texts, codes = [""], np.zeros(len(frame), dtype=np.int32)  # each combination of columns is spelled once
    for name, known in model.ranges.items():
        rows = np.flatnonzero(known.outside(frame[name]))
        before, places = np.unique(codes[rows], return_inverse=True)
        codes[rows] = len(texts) + places
        texts += [f"{texts[code]}; {name}" if code else name for code in before]
    return pa.array([None, *texts[1:]], pa.string()).take(codes)


def _unused(name: str, taken: list[str]) -> str:
    return next(each for each in chain([name], (f"{name}_{i}" for i in count(2))) if each not in taken)

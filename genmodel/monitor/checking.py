"""Does a model still hold on a new file?"""

import warnings
from dataclasses import asdict, dataclass, replace
from math import sqrt
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from genmodel import measure
from genmodel.errors import GenmodelError, GenmodelWarning
from genmodel.measure.bootstrap import Bootstrap, interval
from genmodel.monitor.drift import Drift, drift
from genmodel.record.summaries import effective_rows, key
from genmodel.table.rows import Rows

if TYPE_CHECKING:
    from pathlib import Path

    from genmodel.record.model import ModelRecord
    from genmodel.table.options import ReadOptions

Verdict = Literal["holds", "stable", "too little data", "drifted", "weakened"]
EXIT_CODES = {"drifted": 3, "weakened": 4}  # 1 is bad input and 2 bad usage, as in every command
LEAST_ROWS, LEAST_EVENTS = 50, 20
LOSS = 0.1  # the share of the build's Gini that may be lost
BIAS = 0.2  # the share by which the mean prediction may be off
_ALARM = 3 / 1.96  # widens a 95% interval to three standard errors: a monthly check must seldom cry wolf
_MOST_ROWS = 500_000  # with outcomes; more would narrow no interval, since the build's own error remains


@dataclass(frozen=True)
class Accuracy:
    rows: int
    gini: float
    gini_at_build: float
    basis: str  # the rows that the build's Gini was measured on
    change_low: float  # the 95% interval of the change in Gini, with the build's own error
    change_high: float
    actual: float  # the mean outcome
    predicted: float
    biased: bool


@dataclass(frozen=True, repr=False)
class Check:
    name: str
    rows: int
    groups: int | None  # None if each row stands alone
    verdict: Verdict
    sentence: str
    score: Drift
    columns: dict[str, Drift]
    accuracy: Accuracy | None  # None unless the file has enough outcomes

    @property
    def exit_code(self) -> int:
        return EXIT_CODES.get(self.verdict, 0)

    @property
    def drift(self) -> pd.DataFrame:
        """A row for each column that the formula uses."""
        return pd.DataFrame(map(asdict, self.columns.values()), index=pd.Index(self.columns, name="column"))

    def __repr__(self) -> str:
        return f"<Check of {self.name}: {self.verdict}. {self.sentence}>"


def check(
    model: ModelRecord | str | Path,
    source: Any,
    *,
    weight: str | None = None,
    group: str | None = None,
    reading: ReadOptions | None = None,
) -> Check:
    """Compare a file or frame with the model's training rows: its scores, its columns and, given outcomes, accuracy.

    Rows with one value of `group`, such as a customer's, are not taken as independent.
    """
    from genmodel.record.model import ModelRecord
    from genmodel.record.storage import load

    model = model if isinstance(model, ModelRecord) else load(model)
    built = model.training.get("scores", {}).get(key(model.formula))
    if built is None:
        raise GenmodelError("this model has no training summaries to check against: save one from `fit` or `compare`")
    name, now = _read(model, source, weight, group, reading)
    frame, weights = now.frame, now.weights
    scores, rows, crowd = model.formula.evaluate(frame), model.training["rows"], _crowd(now)
    columns = {}
    for column in model.formula.columns:
        known = model.columns[column].levels if model.columns[column].kind == "category" else None
        columns[column] = drift(frame[column], model.training["columns"][column], rows, weights, known, crowd)
    score = drift(pd.Series(scores), built, rows, weights, crowd=crowd)
    accuracy = _accuracy(model, replace(now, frame=pd.DataFrame({"score": scores})))
    drifted = [*["the score"] * (score.status == "drifted"), *(n for n, d in columns.items() if d.status == "drifted")]
    verdict, sentence = _verdict(drifted, accuracy, now, model.target)
    return Check(name, len(now), None if group is None else now.unit_count, verdict, sentence, score, columns, accuracy)


def _crowd(rows: Rows) -> float:
    """The rows in a group, on average, with large and heavy groups counting for more."""
    if rows.groups is None:
        return 1.0
    totals = np.bincount(rows.units, rows.relative_weights)
    return effective_rows(len(rows), rows.weights) / effective_rows(len(totals), totals)


def _read(
    model: ModelRecord, source: Any, weight: str | None, group: str | None, reading: ReadOptions | None
) -> tuple[str, Rows]:
    """The table's name and its rows, whose target is NaN where there is no outcome."""
    from genmodel import table as tables
    from genmodel.table.column import Column

    kinds = {name: model.columns[name] for name in model.formula.columns}
    if group is not None and group == model.target:
        raise GenmodelError(f"column {group!r} cannot be both the target and the group")
    needed = [*kinds, *(name for name in (weight, group) if name is not None)]
    target = [] if model.target is None else [model.target]
    if not model.binary:
        kinds |= dict.fromkeys(target, Column("number"))
    table = tables.read(source, reading, only=needed, optional=target, kinds=kinds)
    for note in table.notes:
        warnings.warn(note, GenmodelWarning, stacklevel=3)
    frame, outcomes = table.frame, np.full(len(table.frame), np.nan)
    if target and target[0] in frame:
        outcomes = tables.target(table, target[0], model.event, fitting=False).values
    rows = Rows(frame, outcomes, model.binary)
    if group is not None:
        codes = pd.factorize(frame[group])[0]  # -1 for a blank, which is a group of its own
        rows = replace(rows, groups=np.where(codes < 0, len(codes) + np.arange(len(codes)), codes))
    if weight is None:
        return table.name, rows
    from genmodel.workflow.study import weights_of  # slow to import, as it brings in the baselines

    weights = weights_of(frame[weight], np.ones(len(frame), dtype=bool))
    if not (kept := weights > 0).any():
        raise GenmodelError(f"the weight {weight!r} is 0 on every row")
    return table.name, replace(rows, weights=weights).take(np.flatnonzero(kept))


def _accuracy(model: ModelRecord, scored: Rows) -> Accuracy | None:
    known = np.flatnonzero(~np.isnan(scored.target))
    built = _built_accuracy(model)
    if len(known) < LEAST_ROWS or built is None:
        return None
    rows = scored.take(known)
    if rows.unit_count < LEAST_ROWS or rows.rarer_count < LEAST_EVENTS:
        return None
    rows = rows.sample(_MOST_ROWS, 0)
    scores, bootstrap = rows.frame["score"].to_numpy(), Bootstrap(rows.target, rows.weights, rows.groups)
    gini = measure.gini(rows.target, scores, rows.weights)
    # The build's Gini is an estimate too; its variance is taken to be this one's, scaled to its own number of rows.
    widen = sqrt(1 + min(len(known), _MOST_ROWS) / built["rows"])
    low, high = interval(gini - built["gini"], bootstrap.gini(bootstrap.gains(scores)), widen)
    predictions = model.calibrate(scores)
    predictions = np.where(np.isnan(predictions), rows.target, predictions)  # a blank is counted as drift, not as bias
    actual, errors = bootstrap.mean(rows.target)[0], bootstrap.mean(predictions - rows.target)
    under, over = interval(errors[0], errors, widen * _ALARM)
    # A mean near 0, as of a profit, is no yardstick; the mean size of the outcomes is.
    biased = under * over > 0 and abs(errors[0]) > BIAS * bootstrap.mean(np.abs(rows.target))[0]
    figures = gini, built["gini"], built["basis"], low, high, float(actual), float(actual + errors[0])
    return Accuracy(len(known), *figures, bool(biased))


def _built_accuracy(model: ModelRecord) -> dict[str, Any] | None:
    if judged := model.training.get("accuracy", {}).get(key(model.formula)):
        return judged
    for version in (*model.front, model.baseline):
        if version and version.formula == model.formula and "gini" in version.measures:
            return {"gini": version.measures["gini"], "rows": model.training["rows"], "basis": "training rows"}
    return None


def _verdict(drifted: list[str], accuracy: Accuracy | None, rows: Rows, target: str | None) -> tuple[Verdict, str]:
    inputs = f"Drift in {', '.join(drifted)}." if drifted else "No drift in the score or its columns."
    if accuracy is None:
        why = f"no outcomes for {target}" if np.isnan(rows.target).all() else "too few outcomes, or too few that differ"
        unchecked = f"Accuracy was not checked: the file has {why}."
        if rows.unit_count < LEAST_ROWS and not drifted:
            units = "rows" if rows.groups is None else "groups"
            return "too little data", f"Drift cannot be ruled out on fewer than {LEAST_ROWS} {units}. {unchecked}"
        return "drifted" if drifted else "stable", f"{inputs} {unchecked}"
    then = accuracy.gini_at_build
    figures = f"Gini {accuracy.gini:.3f}, against {then:.3f} at the build"
    change = accuracy.gini - then
    large = change < -LOSS * abs(then)
    if large and change + _ALARM * (accuracy.change_high - change) < 0:
        return "weakened", f"The model ranks worse than it did: {figures}. {inputs}"
    # Finding no loss is not enough: the outcomes must also rule out a loss of half.
    sure = not large and accuracy.change_low > -then / 2 and then > 0
    finding = "The model still ranks about as well" if sure else "The outcomes neither show a loss nor rule one out"
    ranking = f"{finding}: {figures}."
    if accuracy.biased:
        bias = f"Its predictions average {accuracy.predicted:,.4g}, but the outcomes {accuracy.actual:,.4g}."
        return "drifted", f"{ranking} {bias} {inputs}"
    return "drifted" if drifted else "holds" if sure else "stable", f"{ranking} {inputs}"

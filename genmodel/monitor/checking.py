"""Does a model still hold on a new file?"""

import warnings
from dataclasses import asdict, dataclass, replace
from math import sqrt
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from genmodel import measure
from genmodel.errors import GenmodelError, GenmodelWarning, quoted
from genmodel.measure.bootstrap import Bootstrap, interval
from genmodel.monitor.drift import Drift, Sizes, drift
from genmodel.monitor.reading import read
from genmodel.record import storage
from genmodel.record.describing import deviance, one_row_each, without_trend
from genmodel.record.model import ModelRecord
from genmodel.record.summaries import Summary, effective_rows, key, scores_at
from genmodel.record.uses import trends
from genmodel.table.options import ReadOptions
from genmodel.table.rows import Rows

Verdict = Literal["holds", "stable", "too little data", "drifted", "weakened"]
EXIT_CODES = {"drifted": 3, "weakened": 4}  # 1 is bad input and 2 bad usage, as in every command
LEAST_ROWS, LEAST_EVENTS = 50, 20
LOSS = 0.1  # the share of the build's Gini that may be lost
BIAS = 0.2  # the share by which the mean prediction may be off
_ALARM = 3 / 1.96  # widens a 95% interval to three standard errors: a monthly check must seldom raise a false alarm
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
    family: str | None = None
    deviance: float | None = None  # the mean, under the family
    deviance_at_build: float | None = None  # on the training rows
    exposure: str | None = None  # the column for one unit of which the means are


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

    Rows with one value of `group`, such as a customer's, are not taken as independent. `weight` and `group` default to
    those of the fit, if the table has them.
    """
    model = model if isinstance(model, ModelRecord) else storage.load(model)
    if not _describes(model.training, model):
        raise GenmodelError("this model has no training summaries to check against: save one from `fit` or `compare`")
    table = read(model, source, weight, group, reading)
    rows, roles = table.rows, model.roles
    counted = roles.weight_kind == "count" and table.weight == roles.weight
    found = _compared(model, table.name, one_row_each(rows) if counted else rows, model.training)
    how = [f"Rows are weighted by {table.weight}."] * (table.weight is not None and weight is None)
    if roles.exposure is not None:
        how.append(f"Rows count by their {roles.exposure}." if rows.exposed else f"The file lacks {roles.exposure}.")
    if table.at_population_rate:
        how.append("Events are as common as in the build's sample, and are reweighted to the population rate.")

    # Without the weights, or the outcomes that they follow from, the rows may be drawn like the population that the
    # weights stood for or like the sample itself. They have drifted only if they are like neither.
    lacks_weight = roles.weight is not None and table.weight is None
    if lacks_weight:
        message = f"the model was fitted with the weight {quoted(roles.weight)}, which {table.name} lacks"
        warnings.warn(f"{message}: each row counts once", GenmodelWarning, stacklevel=2)
        how.append(f"The file lacks the weight {roles.weight}, so each row counts once.")
    lacks_outcomes = roles.population_rate is not None and np.isnan(rows.target).all()
    unweighted = lacks_weight or lacks_outcomes or (roles.exposure is not None and not rows.exposed)
    if found.exit_code and unweighted and _describes(model.training.get("unweighted", {}), model):
        plain = _compared(model, table.name, replace(rows, weights=None), model.training["unweighted"])
        if plain.exit_code < found.exit_code:
            found = plain
            how.append("It was compared with the build's rows without their weights.")
    return replace(found, rows=len(rows), sentence=" ".join([found.sentence, *how]))


def _describes(built: Summary, model: ModelRecord) -> bool:
    has_columns = built.get("columns", {}).keys() >= model.used.keys()
    return "rows" in built and has_columns and key(model.formula) in built.get("scores", {})


def _compared(model: ModelRecord, name: str, rows: Rows, built: Summary) -> Check:
    formula, frame = model.formula, rows.frame
    sizes = Sizes(rows.weights, built["rows"], _rows_per_group(rows))
    horizons = trends(formula, model.roles.time, built["columns"])
    columns = {
        column: drift(frame[column], built["columns"][column], sizes, each, horizons.get(column))
        for column, each in model.used.items()
    }
    summary = built["scores"][key(formula)]
    at = summary.get("at") if summary["typical"] is not None else None
    score = drift(pd.Series(scores_at(formula, frame, at or {})), summary, sizes)
    offsets = built.get("offsets", {}).get(key(formula), {"gini": 0, "bias": 0})
    accuracy = _accuracy(model, rows, at if key(formula) in model.training.get("detrended", {}) else None, offsets)
    drifted = [*["the score"] * (score.status == "drifted"), *(n for n, d in columns.items() if d.status == "drifted")]
    verdict, sentence = _verdict(drifted, accuracy, rows, model.target)
    groups = None if rows.groups is None else rows.unit_count
    return Check(name, len(rows), groups, verdict, sentence, score, columns, accuracy)


def _rows_per_group(rows: Rows) -> float:
    """On average, with large and heavy groups counting for more."""
    if rows.groups is None:
        return 1.0
    totals = np.bincount(rows.units, rows.relative_weights)
    return effective_rows(len(rows), rows.weights) / effective_rows(len(totals), totals)


def _accuracy(
    model: ModelRecord, scored: Rows, at: dict[str, float] | None, offsets: dict[str, float]
) -> Accuracy | None:
    """`offsets` are added to the build's Gini and to its mean error, which is otherwise taken to be 0.

    With `at`, the Gini is taken with the trend fixed there.
    """
    known = np.flatnonzero(~np.isnan(scored.target))
    built = model.training["detrended"][key(model.formula)] if at else _built_accuracy(model)
    if len(known) < LEAST_ROWS or built is None:
        return None
    rows, built = scored.take(known), built | {"gini": built["gini"] + offsets["gini"]}
    if rows.unit_count < LEAST_ROWS or rows.rarer_count < LEAST_EVENTS:
        return None
    rows = rows.sample(_MOST_ROWS, 0)
    scores = model.formula.evaluate(rows.frame)
    ranked, outcomes = without_trend(model, rows, at) if at else (scores, rows.target)
    gini, bootstrap = measure.gini(outcomes, ranked, rows.weights), Bootstrap(outcomes, rows.weights, rows.groups)
    # The build's Gini is an estimate too; its variance is taken to be this one's, scaled to its own number of rows.
    widen = sqrt(1 + min(len(known), _MOST_ROWS) / built["rows"])
    low, high = interval(gini - built["gini"], bootstrap.gini(bootstrap.gains(ranked)), widen)
    predictions = model.calibrate(scores)
    predictions = np.where(np.isnan(predictions), rows.target, predictions)  # a blank is counted as drift, not as bias
    actual, errors = bootstrap.mean(rows.target)[0], bootstrap.mean(predictions - rows.target)
    under, over = np.subtract(interval(errors[0], errors, widen * _ALARM), offsets["bias"])
    # A mean near 0, as of a profit, is no measure of scale; the mean size of the outcomes is.
    biased = under * over > 0 and abs(errors[0] - offsets["bias"]) > BIAS * bootstrap.mean(np.abs(rows.target))[0]
    figures = gini, built["gini"], built["basis"], low, high, float(actual), float(actual + errors[0])
    found = Accuracy(len(known), *figures, bool(biased), exposure=model.roles.exposure)
    if model.roles.family is None:
        return found
    then = model.training.get("deviance", {}).get(key(model.formula))
    return replace(found, family=model.roles.family, deviance=deviance(model, rows), deviance_at_build=then)


def _built_accuracy(model: ModelRecord) -> dict[str, Any] | None:
    if judged := model.training.get("accuracy", {}).get(key(model.formula)):
        return judged
    for version in (*model.front, model.baseline):
        if version and version.formula == model.formula and abs(version.measures.get("gini", np.nan)) <= 1:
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

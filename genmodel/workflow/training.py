"""From rows to a model: the search, then calibration, the front's figures and the summaries that `check` needs."""

import platform
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version as installed
from typing import Any

import numpy as np
import pandas as pd

from genmodel import glm, measure, table
from genmodel.evolve import search
from genmodel.evolve.finish.guards import piles_up_at_zero
from genmodel.evolve.options import Options
from genmodel.evolve.outcome import Outcome
from genmodel.formula import Formula
from genmodel.model import Model
from genmodel.record import intervals
from genmodel.record.describing import described
from genmodel.record.model import Calibration, Roles, Version
from genmodel.table.column import Column
from genmodel.table.rows import Rows
from genmodel.version import __version__

Progress = Callable[[float, str], None]
MEASURED_ROWS = 100_000  # calibration and the front's figures come from a sample of a larger table


def train(
    frame: pd.DataFrame,
    target: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    binary: bool,
    options: Options | None = None,
    groups: np.ndarray | None = None,
    columns: Mapping[str, Column] | None = None,
    name: str | None = None,
    event: str | None = None,
) -> Model:
    """Evolve a model on all the rows of a typed frame. `name` and `event` label the target."""
    options, rows = options or Options(), Rows(frame, np.asarray(target, dtype=float), binary, weights, groups)
    columns = table.read(frame).columns if columns is None else columns
    event = (event or "1") if binary else None
    model = model_of(evolve(rows, options), rows, columns, name, event, options.seed, roles_of(options))
    return intervals.fitted(model, rows)


def evolve(rows: Rows, options: Options) -> Outcome:
    """The search, for a caller that must not take an interrupted one for a result."""
    outcome = search(rows, options)
    if outcome.stopped == "interrupt":
        raise KeyboardInterrupt
    return outcome


def roles_of(options: Options, **roles: Any) -> Roles:
    roles |= {"increasing": tuple(options.increasing), "decreasing": tuple(options.decreasing)}
    return Roles(steps=options.steps, neutral_blanks=options.neutral_blanks, **roles)


def model_of(
    outcome: Outcome,
    rows: Rows,
    columns: Mapping[str, Column],
    target: str | None,
    event: str | None,
    seed: int,
    roles: Roles = Roles(),  # noqa: B008
) -> Model:
    front = versions(outcome.front, rows, raw=outcome.scale == "raw")
    return assemble(front[outcome.front.index(outcome.formula)], front, None, rows, columns, target, event, seed, roles)


def versions(formulas: Sequence[Formula], rows: Rows, *, raw: bool) -> tuple[Version, ...]:
    """Each formula with its Gini on `rows`, and with a calibration if its score is `raw`, a mere order."""
    rows = rows.sample(MEASURED_ROWS, 0)
    scores = np.array([formula.evaluate(rows.frame) for formula in formulas])
    return tuple(
        Version(formula, calibrate(values, rows) if raw else Calibration(), {"gini": float(np.nan_to_num(gini))})
        for formula, values, gini in zip(formulas, scores, measure.gini(rows.target, scores, rows.weights))
    )


def calibrate(scores: np.ndarray, rows: Rows) -> Calibration:
    """The line from scores to log-odds or amounts. It slopes the way that the scores rank, and may end at 0."""
    scored = np.isfinite(scores)
    if not (scored.any() and np.ptp(rows.target[scored])):
        scores, scored = np.zeros(len(rows)), np.ones(len(rows), dtype=bool)
    values, target, weights = scores[scored], rows.target[scored], rows.relative_weights[scored]
    centre, spread = glm.standardize(values, weights)
    loss = glm.Deviance(glm.LOGISTIC if rows.binary else glm.NORMAL, target, weights)
    penalty = glm.Ridge(1e-3 if rows.binary else 0.0)  # separable classes need a finite slope
    intercept, slope = glm.fit(np.stack([np.ones(len(values)), values]), loss, penalty).beta
    if slope < 0 < measure.gini(target, values, weights):
        intercept, slope = loss.start, -1e-3 * slope  # a few outliers have tilted the line against the ranks
    floor = 0.0 if not rows.binary and (rows.distribution.exponential or piles_up_at_zero(rows.target)) else None
    return Calibration(float(intercept - slope * centre / spread), float(slope / spread), floor)


def assemble(
    chosen: Version,
    front: tuple[Version, ...],
    baseline: Version | None,
    rows: Rows,
    columns: Mapping[str, Column],
    target: str | None,
    event: str | None,
    seed: int,
    roles: Roles,
) -> Model:
    model = Model(
        chosen.formula,
        dict(columns),
        target,
        event,
        chosen.calibration,
        front,
        baseline,
        seed=int(seed),
        versions=dict(_libraries()),
        roles=replace(roles, family=rows.family, power=rows.power, ordered=rows.ordered),  # type: ignore[arg-type]
    )
    return described(model, rows)


@cache
def _libraries() -> dict[str, str]:
    others = {name: installed(name) for name in ("deap", "numpy", "pandas", "scipy")}
    return {"genmodel": __version__, "python": platform.python_version(), **others}

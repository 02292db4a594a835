"""The two built-in methods: the search, and the linear baseline."""

import time
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genmodel import table
from genmodel.baselines.design import Design
from genmodel.baselines.linear import ridge, unpenalised
from genmodel.evolve.options import Evolution, Options
from genmodel.record import intervals
from genmodel.runner.data import row_fields
from genmodel.runner.trial import Fitted, Trial
from genmodel.table import families
from genmodel.table.rows import Rows
lazy from genmodel.workflow import training
lazy from genmodel.workflow.method import Method

_EVOLUTION = [field.name for field in fields(Evolution)]
_FORM = ["form", "params"]
SEARCH_OPTIONS = [field.name for field in fields(Options) if field.name != "evolution"] + _EVOLUTION + _FORM


def evolve(trial: Trial, **options: Any) -> Fitted:
    """The search, or a form's fit. `options` are `SEARCH_OPTIONS`; `checkpoint` names a folder, for all runs."""
    _warm_up()
    options = {"seed": trial.seed, "n_jobs": trial.threads} | options
    if options.get("checkpoint") is not None:
        Path(options["checkpoint"]).mkdir(parents=True, exist_ok=True)
        options["checkpoint"] = Path(options["checkpoint"], trial.key)
    method, rows = method_of(options), families.settled(Rows(**row_fields(trial)))
    start = time.perf_counter()
    found = method.fit(rows)
    if found.interrupted:
        raise KeyboardInterrupt
    outcome = found.outcome
    assert outcome is not None
    columns = {"search_seconds": time.perf_counter() - start, "stopped": outcome.stopped, "style": outcome.style}
    target, event = trial.names[0], (trial.names[1] or "1") if trial.binary else None
    kinds = trial.columns or table.read(trial.frame).columns
    model = training.model_of(outcome, rows, kinds, target, event, method.options.seed, method.roles(**trial.roles))
    formula = model.formula
    seconds = time.perf_counter() - start
    model = intervals.fitted(model, rows)
    score = formula.evaluate if trial.binary else lambda frame: model.calibrate(formula.evaluate(frame))
    return Fitted(score, formula.size, str(formula), model, list(outcome.logbook or ()), columns, seconds)


def linear(trial: Trial, penalised: bool = True) -> Fitted:
    """Logistic regression or least squares, by default with the ridge penalty that cross-validation picks."""
    design = Design(families.settled(Rows(**row_fields(trial))), trial.frame.columns, trial.seed)
    formula = design.formula(ridge(design)) if penalised else unpenalised(design).formula
    return Fitted(formula.evaluate, formula.size, str(formula))


def method_of(given: dict[str, Any]) -> Method:
    options = search_options({name: value for name, value in given.items() if name not in _FORM})
    return Method.of(options, given.get("form"), given.get("params"))


def search_options(given: dict[str, Any]) -> Options:
    """`Options` from its own fields and those of `Evolution`, side by side."""
    evolution = Evolution(**{name: value for name, value in given.items() if name in _EVOLUTION})
    return Options(evolution=evolution, **{name: value for name, value in given.items() if name not in _EVOLUTION})


@cache
def _warm_up() -> None:
    """A process's first search loads libraries, which is no part of a fit's time."""
    x = np.arange(40.0)
    brief = search_options({"population": 4, "generations": 1, "n_jobs": 1})
    training.train(pd.DataFrame({"x": x}), x % 3 // 2, binary=True, options=brief)

"""The two built-in methods: the search, and the linear baseline."""

import time
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genmodel.baselines.design import Design
from genmodel.baselines.linear import ridge, unpenalised
from genmodel.evolve import search
from genmodel.evolve.options import Evolution, Options
from genmodel.runner.trial import Fitted, Trial
from genmodel.table.rows import Rows

_EVOLUTION = [field.name for field in fields(Evolution)]
SEARCH_OPTIONS = [field.name for field in fields(Options) if field.name != "evolution"] + _EVOLUTION


def evolve(trial: Trial, **options: Any) -> Fitted:
    """The search. `options` are fields of `Options` and of `Evolution`; `checkpoint` names a folder, for all runs."""
    from genmodel import table
    from genmodel.workflow import training

    _warm_up()
    options = {"seed": trial.seed, "n_jobs": trial.threads} | options
    if options.get("checkpoint") is not None:
        Path(options["checkpoint"]).mkdir(parents=True, exist_ok=True)
        options["checkpoint"] = Path(options["checkpoint"], trial.key)
    rows, chosen = _rows(trial), search_options(options)
    start = time.perf_counter()
    outcome = search(rows, chosen)
    columns = {"search_seconds": time.perf_counter() - start, "stopped": outcome.stopped}
    if outcome.stopped == "interrupt":
        raise KeyboardInterrupt  # half a search must not be stored as a finished run
    target, event = trial.names[0], (trial.names[1] or "1") if trial.binary else None
    model = training.model_of(outcome, rows, table.read(trial.frame).columns, target, event, chosen.seed)
    formula = model.formula
    seconds = time.perf_counter() - start
    score = formula.evaluate if trial.binary else lambda frame: model.calibrate(formula.evaluate(frame))
    return Fitted(score, formula.size, str(formula), model, list(outcome.logbook), columns, seconds)


def linear(trial: Trial, penalised: bool = True) -> Fitted:
    """Logistic regression or least squares, by default with the ridge penalty that cross-validation picks."""
    design = Design(_rows(trial), trial.frame.columns, trial.seed)
    formula = design.formula(ridge(design)) if penalised else unpenalised(design).formula
    return Fitted(formula.evaluate, formula.size, str(formula))


def search_options(given: dict[str, Any]) -> Options:
    """`Options` from its own fields and those of `Evolution`, side by side."""
    evolution = Evolution(**{name: value for name, value in given.items() if name in _EVOLUTION})
    return Options(evolution=evolution, **{name: value for name, value in given.items() if name not in _EVOLUTION})


def _rows(trial: Trial) -> Rows:
    return Rows(trial.frame, trial.target, trial.binary, trial.weights, trial.groups)


@cache
def _warm_up() -> None:
    """A process's first search loads libraries, which is no part of a fit's time."""
    from genmodel.workflow.training import train

    x = np.arange(40.0)
    train(pd.DataFrame({"x": x}), x % 3 // 2, binary=True, options=search_options({"population": 4, "generations": 1}))

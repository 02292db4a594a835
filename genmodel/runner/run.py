"""One run, as a worker carries it out: everything that it needs arrives by value, and nothing touches the disk."""

import json
import time
import traceback
import warnings
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from genmodel.errors import GenmodelError
from genmodel.formula.printing import show
from genmodel.formula.tree import column
from genmodel.runner.data import Data, row_fields
from genmodel.runner.pickling import PickledMethod
from genmodel.runner.recurrence import pattern
from genmodel.runner.trial import Fitted, Trial


@dataclass(frozen=True, eq=False)
class Run:
    key: str
    data: str
    setting: str
    seed: int
    threads: int
    train: np.ndarray
    test: np.ndarray
    method: PickledMethod


@dataclass(frozen=True)
class Finished:
    """What is kept of a run. Measures are not: they are taken afresh from the held-out scores."""

    row: dict[str, Any]
    scores: np.ndarray | None = None  # None if the run failed
    history: list[dict[str, Any]] = field(default_factory=list)
    parts: dict[str, list[str]] = field(default_factory=dict)  # the model's variables and terms
    model: str | None = None  # as JSON
    trace: str = ""


def failure(error: BaseException | str) -> Finished:
    if isinstance(error, str):
        return Finished({"error": error})
    text = str(error) if isinstance(error, GenmodelError) else f"{type(error).__name__}: {error}"
    return Finished({"error": " ".join(text.split())}, trace="".join(traceback.format_exception(error)))


def execute(run: Run, data: Data) -> Finished:
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default")
            finished = _execute(run, data)
    except (Exception, SystemExit) as error:
        return failure(error)
    if caught:
        finished.row["warning"] = " ".join(str(caught[0].message).split())
    return finished


def _execute(run: Run, data: Data) -> Finished:
    method, test = run.method.load(), data.part(run.test).frame
    trial = Trial(
        run.data,
        **row_fields(data.part(run.train)),
        seed=run.seed,
        threads=run.threads,
        key=run.key,
        names=data.names,
        columns=data.columns,
        roles=data.roles,
    )
    with _thread_pools(run.method.fingerprint).limit(limits=run.threads):
        start, cpu = time.perf_counter(), time.process_time()
        fitted = method(trial)
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
        if not isinstance(fitted, Fitted):
            raise GenmodelError(f"the method returned {type(fitted).__name__}, not a genmodel.runner.Fitted")
        start = time.perf_counter()
        scores = np.asarray(fitted.score(test), float)
        score_seconds = time.perf_counter() - start
    if scores.shape != (len(test),):
        raise GenmodelError(f"the method gave scores of shape {scores.shape} for {len(test):,} held-out rows")
    if blank := int((~np.isfinite(scores)).sum()):
        raise GenmodelError(f"{blank:,} held-out scores are blank or infinite")
    row = {
        "size": fitted.size,
        "seconds": seconds if fitted.seconds is None else fitted.seconds,
        "cores": cpu / seconds,  # well under `threads`, and a timed search was short of its due
        "score_seconds": score_seconds,
        **fitted.columns,
        "formula": fitted.formula,
    }
    row, history = _plain([row, fitted.history])
    if fitted.model is None:
        return Finished(row, scores, history)
    formula = fitted.model.formula
    parts = {
        "variable": [show(column(name)) for name in formula.columns],
        "term": list(dict.fromkeys(map(pattern, formula.terms))),
    }
    return Finished(row, scores, history, parts, fitted.model.to_json())


@cache
def _thread_pools(fingerprint: str) -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, so it is done once for each setting."""
    return ThreadpoolController()


def _plain(value: Any) -> Any:
    """As it will be read back, so that a stored run and a fresh one are alike."""
    return json.loads(json.dumps(value, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item)))

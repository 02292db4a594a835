"""Fit the formula and its baselines on the same rows, and collect their answers on rows that none of them saw."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
from threadpoolctl import threadpool_limits

from genmodel import measure
from genmodel.baselines import boosted, linear, single
from genmodel.baselines.design import MAX_TERMS, Design
from genmodel.baselines.solver import WIDE
from genmodel.evolve import search
from genmodel.evolve.options import Options
from genmodel.evolve.outcome import Outcome
from genmodel.formula import Formula
from genmodel.record.model import Calibration, Version
from genmodel.report.result import FORMULA, RIDGE, Contender
from genmodel.table.rows import Rows
from genmodel.workflow import training
from genmodel.workflow.splits import FOLDS, Split
from genmodel.workflow.training import Progress


@dataclass(eq=False)
class Fits:
    """The formula and the baselines, fitted on one set of rows."""

    rows: Rows
    versions: dict[str, Version]
    trees: boosted.Boosted
    regression: linear.Regression | None
    outcome: Outcome | None
    notes: list[str] = field(default_factory=list)

    def answers(self, rows: Rows) -> dict[str, Contender]:
        answers = {}
        for name, version in self.versions.items():
            scores = version.formula.evaluate(rows.frame)
            predictions = self._predictions(version.calibration.intercept + version.calibration.slope * scores)
            answers[name] = Contender(scores, predictions, version.formula.size, version.formula)
        with threadpool_limits(1):
            scores = self.trees.score(rows.frame)
        return answers | {"boosted trees": Contender(scores, self._predictions(scores), self.trees.size)}

    def _predictions(self, links: np.ndarray) -> np.ndarray:
        predictions = measure.logistic(links) if self.rows.binary else links
        return np.where(np.isnan(links), np.average(self.rows.target, weights=self.rows.weights), predictions)


@dataclass(frozen=True)
class Method:
    """How the formula comes about: typed, or evolved and perhaps then picked from the front by size."""

    options: Options
    typed: Formula | None = None
    size: int | None = None

    def formula(self, rows: Rows, progress: Progress | None) -> tuple[Version, Outcome | None]:
        formula, outcome = self.typed, None
        if formula is None:
            outcome = search(rows, self.options, progress)
            formula = outcome.formula
            if self.size is not None:
                formula = [outcome.front[0], *(other for other in outcome.front if other.size <= self.size)][-1]
        return training.versions([formula], rows, raw=outcome is None or outcome.scale == "raw")[0], outcome


def fit_and_score(split: Split, method: Method, progress: Progress | None) -> tuple[Fits, Split, dict[str, Contender]]:
    """The models fitted on the training rows, the split as it was carried out, and the answers on its judged rows."""
    stages, options = 1 if split.folds is None else FOLDS + 1, method.options
    if options.max_time is not None:
        method = replace(method, options=replace(options, max_time=options.max_time / stages))
    stage = _stages(progress, stages)
    chosen, outcome = method.formula(split.training, stage(0, ""))
    if progress:
        progress(1 / stages, "baselines")
    with finishing() as presses:
        final = _with_baselines(split.training, chosen, outcome, options.seed)
        answers = final.answers(split.judged)
    if _interrupted(outcome):
        final.notes.append("The search was interrupted: this is the best formula found by then.")
    if split.folds is None:
        return final, split, answers

    # A fold must not resume from the checkpoint of a search that saw its rows.
    method = replace(method, options=replace(method.options, evolution=replace(options.evolution, checkpoint=None)))
    done: list[dict[str, Contender]] = []
    try:
        while len(done) < FOLDS and not (presses or _interrupted(outcome)):
            held = split.folds == len(done)
            rows, unseen = split.training.take(np.flatnonzero(~held)), split.training.take(np.flatnonzero(held))
            chosen, outcome = method.formula(rows, stage(len(done) + 1, f"fold {len(done) + 1} of {FOLDS}: "))
            if not _interrupted(outcome):
                fold = _with_baselines(rows, chosen, outcome, options.seed)
                done.append(_on_scale_of(final, fold, fold.answers(unseen)))
    except KeyboardInterrupt:
        pass  # the model is already in hand, and the folds that are done still judge it
    if len(done) < FOLDS:
        final.notes.append(f"Cross-validation was interrupted after {len(done)} of its {FOLDS} folds.")
    if not done:
        return final, replace(split, design="training rows", folds=None), answers
    judged = np.flatnonzero(split.folds < len(done))
    split = replace(split, judged=split.judged.take(judged), folds=split.folds[judged])
    return final, split, _pooled(answers, done, split)


@contextmanager
def finishing() -> Iterator[list[int]]:
    """Once the search is over, a first Ctrl-C is only counted, so that it does not cost the model. A second raises."""
    presses: list[int] = []

    def count(number: int, _: object) -> None:
        presses.append(number)
        if len(presses) > 1:
            raise KeyboardInterrupt

    main = threading.current_thread() is threading.main_thread()
    if ours := main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, count)
    try:
        yield presses
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _with_baselines(rows: Rows, formula: Version, outcome: Outcome | None, seed: int) -> Fits:
    with threadpool_limits(1):  # the same figures on any machine's cores, and no spinning on a busy one
        ginis = single.powers(rows, seed)
        fitted, regression, notes = _linear(rows, list(ginis.index), seed)
        best = training.versions([single.best_column(rows, ginis.index[0], seed)], rows, raw=True)[0]
        trees = boosted.Boosted(rows, list(ginis.index), seed)
    if len(rows) > boosted.MAX_ROWS:
        notes.append(f"The boosted trees were fitted on a sample of {boosted.MAX_ROWS:,} rows.")
    if len(ginis) > boosted.MAX_COLUMNS:
        notes.append(f"The boosted trees were given the {boosted.MAX_COLUMNS} columns that rank best alone.")
    return Fits(rows, {FORMULA: formula, **fitted, "best column": best}, trees, regression, outcome, notes)


def _linear(rows: Rows, names: list[str], seed: int) -> tuple[dict[str, Version], linear.Regression | None, list[str]]:
    design = Design(rows, names, seed)
    ridge = linear.ridge(design)
    formulas = {RIDGE: design.formula(ridge), "lasso": design.formula(linear.lasso(design, ridge))}
    regression, notes = None, []
    if len(design.terms) <= min(WIDE - 1, len(design.sampled) - 2):
        regression = linear.unpenalised(design, ridge)
        formulas = {regression.name: regression.formula, **formulas}
    else:
        notes.append(f"There is no unpenalised baseline: {len(design.terms):,} terms are too many for one.")
    if len(design.sampled) < len(rows):
        notes.append(f"The linear baselines were fitted on a sample of {len(design.sampled):,} rows.")
    if len(design.clauses) < len(names):
        notes.append(f"The linear baselines were held to {MAX_TERMS:,} terms, from the columns that rank best alone.")
    return {name: Version(formula) for name, formula in formulas.items()}, regression, notes


def _on_scale_of(final: Fits, fold: Fits, answers: dict[str, Contender]) -> dict[str, Contender]:
    """A fold's scores in the units of the final formulas, so that folds can be pooled and a cut-off carries over."""
    for name, version in fold.versions.items():
        if name in final.versions and version.formula != final.versions[name].formula:
            ours, theirs = version.calibration, final.versions[name].calibration
            theirs = theirs if theirs.slope > 0 else Calibration()
            scores = (ours.intercept - theirs.intercept + ours.slope * answers[name].scores) / theirs.slope
            answers[name] = replace(answers[name], scores=scores)
    return answers


def _pooled(final: dict[str, Contender], folds: list[dict[str, Contender]], split: Split) -> dict[str, Contender]:
    assert split.folds is not None
    back = np.argsort(np.argsort(split.folds, kind="stable"))
    return {
        name: replace(
            contender,
            scores=np.concatenate([fold[name].scores for fold in folds])[back],
            predictions=np.concatenate([fold[name].predictions for fold in folds])[back],
        )
        for name, contender in final.items()
        if all(name in fold for fold in folds)
    }


def _interrupted(outcome: Outcome | None) -> bool:
    return outcome is not None and outcome.stopped == "interrupt"


def _stages(progress: Progress | None, count: int) -> Callable[[int, str], Progress | None]:
    def stage(number: int, label: str) -> Progress | None:
        return None if progress is None else lambda done, text: progress((number + done) / count, label + text)

    return stage

"""Fit the formula and its baselines on the same rows, and collect their answers on rows that none of them saw."""

from collections.abc import Callable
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
from genmodel.report.result import AS_TYPED, FORMULA, RIDGE, Contender
from genmodel.table.rows import Rows
from genmodel.workflow import remarks, training, trend
from genmodel.workflow.interruption import Interruption
from genmodel.workflow.splits import Split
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
            formula, scores = version.formula, version.formula.evaluate(rows.frame)
            links = version.calibration.intercept + version.calibration.slope * scores
            answers[name] = Contender(scores, self._predictions(links), formula.size, formula)
            if name == FORMULA and self.outcome is None:
                # Unless they could be probabilities, a typed formula's values are log-odds or amounts.
                chances = rows.binary and bool(((scores >= 0) & (scores <= 1)).all())
                answers[AS_TYPED] = replace(answers[name], predictions=scores if chances else self._predictions(scores))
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
    time: str | None = None  # a predictor that orders the rows, whose trend the baselines may carry on as a formula may

    def formula(self, rows: Rows, progress: Progress | None) -> tuple[Version, Outcome | None]:
        formula, outcome = self.typed, None
        if formula is None:
            outcome = search(rows, self.options, progress)
            formula = outcome.formula
            if self.size is not None:
                formula = [outcome.front[0], *(other for other in outcome.front if other.size <= self.size)][-1]
        return training.versions([formula], rows, raw=outcome is None or outcome.scale == "raw")[0], outcome

    def with_baselines(self, rows: Rows, formula: Version, outcome: Outcome | None) -> Fits:
        seed = self.options.seed
        if self.time is not None and trend.wins(rows, self.time, seed):
            rows = replace(rows, trend=self.time)
        return _with_baselines(rows, formula, outcome, seed)


def fit_and_score(
    split: Split,
    method: Method,
    progress: Progress | None,
    interruption: Interruption | None,
    found: Callable[[Rows, Version, Outcome | None], None],
) -> tuple[Fits, Split, dict[str, Contender]]:
    """The final models, the split as it was carried out, and the answers on its judged rows.

    `found` is told the final formula as soon as there is one. Without an `interruption`, Ctrl-C raises.
    """
    count, options = len(split.fitted), method.options
    if options.max_time is not None:
        method = replace(method, options=replace(options, max_time=options.max_time / (count + 1)))

    def evolved(rows: Rows, number: int, label: str) -> tuple[Rows, Version, Outcome | None]:
        def report(done: float, text: str) -> None:
            if progress:
                progress((number + done) / (count + 1), label + text)
            if interruption:
                interruption.pass_on()

        rows = trend.settled(rows, options.seed)
        version, outcome = method.formula(rows, report)
        if _interrupted(outcome):
            if not interruption:
                raise KeyboardInterrupt
            interruption.pressed = True
        return rows, version, outcome

    found(*(first := evolved(split.final, 0, "")))
    if progress:
        progress(1 / (count + 1), "baselines")
    final = method.with_baselines(*first)
    if _interrupted(final.outcome):
        final.notes.append("The search was interrupted: this is the best formula found by then.")
    if not count:
        return final, split, final.answers(split.judged)

    # A fold must not resume from the checkpoint of a search that saw its rows.
    method = replace(method, options=replace(method.options, evolution=replace(options.evolution, checkpoint=None)))
    folds: list[dict[str, Contender]] = []
    for number, rows in enumerate(split.fitted, 1):
        if interruption and interruption.pressed:
            break
        rows, version, outcome = evolved(rows, number, f"fold {number} of {count}: " if count > 1 else "earlier rows: ")
        if not _interrupted(outcome):
            fold = method.with_baselines(rows, version, outcome)
            folds.append(_on_scale_of(final, fold, fold.answers(split.judged)))
    if not folds:
        final.notes.append("The fit was interrupted before it could be judged on new rows.")
        return final, Split("training rows", split.final, split.final), final.answers(split.final)
    if len(folds) < count:
        final.notes.append(f"Cross-validation was interrupted after {len(folds)} of its {count} folds.")
    assert split.folds is not None
    judged = np.flatnonzero(split.folds < len(folds))
    answers = _pooled(final, folds, split.folds[judged], judged)
    return final, replace(split, judged=split.judged.take(judged), folds=split.folds[judged]), answers


def _with_baselines(rows: Rows, formula: Version, outcome: Outcome | None, seed: int) -> Fits:
    with threadpool_limits(1):  # the same figures on any machine's cores, and no spinning on a busy one
        ginis = single.powers(rows, seed)
        fitted, regression, notes = _linear(rows, list(ginis.index), seed, formula.formula)
        best = training.versions([single.best_column(rows, ginis.index[0], seed)], rows, raw=True)[0]
        trees = boosted.Boosted(rows, list(ginis.index), seed)
    if len(rows) > boosted.MAX_ROWS:
        notes.append(f"The boosted trees were fitted on a sample of {boosted.MAX_ROWS:,} rows.")
    if len(ginis) > boosted.MAX_COLUMNS:
        notes.append(f"The boosted trees were given the {boosted.MAX_COLUMNS} columns that rank best alone.")
    return Fits(rows, {FORMULA: formula, **fitted, "best column": best}, trees, regression, outcome, notes)


def _linear(
    rows: Rows, names: list[str], seed: int, rival: Formula
) -> tuple[dict[str, Version], linear.Regression | None, list[str]]:
    design = Design(rows, names, seed, rival=rival)
    ridge = linear.ridge(design)
    formulas = {RIDGE: design.formula(ridge), "lasso": design.formula(linear.lasso(design, ridge))}
    regression, notes = None, list(remarks.on_codes(design.predictors))
    if len(design.terms) <= min(WIDE - 1, len(design.sampled) - 2):
        regression = linear.unpenalised(design, ridge)
        formulas = {regression.name: regression.formula, **formulas}
    else:
        notes.append(f"There is no unpenalised baseline: {len(design.terms):,} terms are too many for one.")
    if len(design.sampled) < len(rows):
        notes.append(f"The linear baselines were fitted on a sample of {len(design.sampled):,} rows.")
    if len(design.names) < len(names):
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


def _pooled(final: Fits, folds: list[dict[str, Contender]], fold: np.ndarray, row: np.ndarray) -> dict[str, Contender]:
    """Each `row`'s answer from the `fold` that did not see it, with the size and formula of the final model."""
    pooled = {}
    for name, own in final.answers(final.rows.take(np.arange(1))).items():
        if all(name in answers for answers in folds):
            scores = on_one_scale(np.array([answers[name].scores for answers in folds]))
            predictions = np.array([answers[name].predictions for answers in folds])
            pooled[name] = replace(own, scores=scores[fold, row], predictions=predictions[fold, row])
    return pooled


def on_one_scale(scores: np.ndarray) -> np.ndarray:
    """Quantile normalisation of several models' scores of the same rows: each keeps its order, and loses its level.

    A fold's model scores all rows low if the high targets were held out from it. Pooled as they are, such scores
    would rank the folds against each other, and backwards.
    """
    finite = np.isfinite(scores).all(axis=0)
    known, scores = scores[:, finite], scores.copy()
    if (known != known[0]).any():
        places = measure.midranks(known) + (known.shape[1] - 1) / 2
        scores[:, finite] = np.interp(places, np.arange(known.shape[1]), np.sort(known).mean(axis=0))
    return scores


def _interrupted(outcome: Outcome | None) -> bool:
    return outcome is not None and outcome.stopped == "interrupt"

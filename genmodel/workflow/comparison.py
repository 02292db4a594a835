"""Fit the formula and its baselines on the same rows, and collect their answers on rows that none of them saw."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from genmodel import measure
from genmodel.baselines import boosted, linear, simple
from genmodel.baselines.design import MAX_TERMS
from genmodel.baselines.solver import WIDE
from genmodel.record.model import Calibration, Version
from genmodel.report.result import ADDITIVE, AS_TYPED, FORMULA, Contender
from genmodel.table.rows import Rows
from genmodel.workflow import remarks, training, trend
from genmodel.workflow.interruption import Interruption
from genmodel.workflow.method import Found, Method
from genmodel.workflow.splits import Split
from genmodel.workflow.training import Progress


class Scorer(Protocol):
    """A baseline that is no formula."""

    @property
    def size(self) -> int: ...

    def score(self, frame: pd.DataFrame) -> np.ndarray: ...


@dataclass(eq=False)
class Fits:
    """The formula and the baselines, fitted on one set of rows."""

    found: Found
    versions: dict[str, Version]
    scorers: dict[str, Scorer]
    best: str  # the simple baseline that does best on training rows
    regression: linear.Regression | None
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> Rows:
        return self.found.rows

    def answers(self, rows: Rows) -> dict[str, Contender]:
        answers = {}
        for name, version in self.versions.items():
            formula, scores = version.formula, version.formula.evaluate(rows.frame)
            links = version.calibration.intercept + version.calibration.slope * scores
            if version.calibration.floor is not None:
                links = np.maximum(links, version.calibration.floor)
            answers[name] = Contender(scores, self._predictions(links), formula.size, formula)
            if name == FORMULA and self.found.outcome is None:
                # Unless they could be probabilities, a typed formula's values are log-odds or amounts.
                chances = rows.binary and bool(((scores >= 0) & (scores <= 1)).all())
                answers[AS_TYPED] = replace(answers[name], predictions=scores if chances else self._predictions(scores))
        with threadpool_limits(1):
            for name, scorer in self.scorers.items():
                scores = scorer.score(rows.frame)
                answers[name] = Contender(scores, self._predictions(scores), scorer.size)
        return answers

    def _predictions(self, links: np.ndarray) -> np.ndarray:
        predictions = measure.logistic(links) if self.rows.binary else links
        return np.where(np.isnan(links), np.average(self.rows.target, weights=self.rows.weights), predictions)


def fit_and_score(
    split: Split,
    method: Method,
    progress: Progress | None,
    interruption: Interruption | None,
    tell: Callable[[Found], None],
) -> tuple[Fits, Split, dict[str, Contender]]:
    """The final models, the split as it was carried out, and the answers on its judged rows.

    `tell` is given the final formula as soon as there is one. Without an `interruption`, Ctrl-C raises.
    """
    count, options = len(split.fitted), method.options
    if options.max_time is not None:
        method = replace(method, options=replace(options, max_time=options.max_time / (count + 1)))

    def fitted(rows: Rows, number: int, label: str, earlier: Found | None = None) -> Found:
        def report(done: float, text: str) -> None:
            if progress:
                progress((number + done) / (count + 1), label + text)
            if interruption:
                interruption.pass_on()

        found = method.fit(trend.settled(rows, options.seed) if method.evolves else rows, report, earlier)
        if found.interrupted:
            if not interruption:
                raise KeyboardInterrupt
            interruption.pressed = True
        return found

    tell(first := fitted(split.final, 0, ""))
    if progress:
        progress(1 / (count + 1), "baselines")
    final = _with_baselines(first, method)
    if first.interrupted:
        final.notes.append("The search was interrupted: this is the best formula found by then.")
    if not count:
        return final, split, final.answers(split.judged)

    # A fold must not resume from the checkpoint of a search that saw its rows.
    method = replace(method, options=replace(method.options, evolution=replace(options.evolution, checkpoint=None)))
    folds: list[dict[str, Contender]] = []
    for number, rows in enumerate(split.fitted, 1):
        if interruption and interruption.pressed:
            break
        found = fitted(rows, number, f"fold {number} of {count}: " if count > 1 else "earlier rows: ", first)
        if not found.interrupted:
            fold = _with_baselines(found, method)
            folds.append(_on_scale_of(final, fold, fold.answers(split.judged)))
            if split.refitted:  # the final fit's rows include the judged ones
                final.best = fold.best
    if not folds:
        final.notes.append("The fit was interrupted before it could be judged on new rows.")
        return final, Split("training rows", split.final, split.final), final.answers(split.final)
    if len(folds) < count:
        final.notes.append(f"Cross-validation was interrupted after {len(folds)} of its {count} folds.")
    assert split.folds is not None
    judged = np.flatnonzero(split.folds < len(folds))
    answers = _pooled(final, folds, split.folds[judged], judged)
    return final, replace(split, judged=split.judged.take(judged), folds=split.folds[judged]), answers


def _with_baselines(found: Found, method: Method) -> Fits:
    rows, seed = found.rows, method.options.seed
    if method.time is not None and trend.wins(rows, method.time, seed):
        rows = replace(rows, trend=method.time)
    with threadpool_limits(1):  # the same figures on any machine's cores, and no spinning on a busy one
        baselines = simple.fit(rows, seed, rival=found.version.formula)
        design, names, regression = baselines.design, list(baselines.powers.index), None
        if len(design.terms) <= min(WIDE - 1, len(design.sampled) - 2):
            regression = linear.unpenalised(design, baselines.ridge)
        trees = boosted.Boosted(rows, names, seed)
    versions = {FORMULA: found.version} | ({regression.name: Version(regression.formula)} if regression else {})
    versions |= {name: Version(formula) for name, formula in baselines.formulas.items()}
    if baselines.raw:
        versions["best column"] = training.versions([baselines.formulas["best column"]], rows, raw=True)[0]
    notes = [*remarks.on_codes(design.predictors), *_on_limits(baselines, rows, regression), *baselines.additive.notes]
    scorers: dict[str, Scorer] = {ADDITIVE: baselines.additive, "boosted trees": trees}
    return Fits(replace(found, rows=rows), versions, scorers, baselines.best, regression, notes)


def _on_limits(baselines: simple.Simple, rows: Rows, regression: linear.Regression | None) -> Iterator[str]:
    """Where a baseline was given less than the whole table."""
    design, width = baselines.design, len(baselines.powers)
    if regression is None:
        yield f"There is no unpenalised baseline: {len(design.terms):,} terms are too many for one."
    if len(design.sampled) < len(rows):
        yield f"The linear baselines were fitted on a sample of {len(design.sampled):,} rows."
    if len(design.names) < width:
        yield f"The linear baselines were held to {MAX_TERMS:,} terms, from the columns that rank best alone."
    if len(rows) > boosted.MAX_ROWS:
        yield f"The boosted trees were fitted on a sample of {boosted.MAX_ROWS:,} rows."
    if width > boosted.MAX_COLUMNS:
        yield f"The boosted trees were given the {boosted.MAX_COLUMNS} columns that rank best alone."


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

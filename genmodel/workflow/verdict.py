"""Measure the contenders on the judged rows, with paired intervals, and say which of four things is so."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genmodel import measure
from genmodel.evolve.options import Objective, Options
from genmodel.measure.bootstrap import Bootstrap, interval
from genmodel.measure.errors import row_log_losses
from genmodel.measure.ranks import ratio
from genmodel.report.result import FORMULA, RIDGE, Contender, Judgement, Verdict
from genmodel.report.terminal import LABELS, writer
from genmodel.table.chronology import effective_rows
from genmodel.workflow.splits import Split, blocks, counts, dealt

Figure = tuple[float, np.ndarray]  # a measure's exact value, and its resamples

MIN_ROWS, MIN_GROUPS, MIN_EVENTS = 50, 20, 10
MIN_LEAD = 0.001  # in Gini, AUC or Spearman: with enough rows, even a smaller lead would be significant
_BOUNDS = {"auc": (0, 1), "gini": (-1, 1), "ks": (0, 1)}
# Folds share their training rows, which a bootstrap of the answers cannot see. That at most doubles the variance
# where the columns carry no signal, which is where a false verdict is likeliest.
_FOLDS_WIDEN = np.sqrt(2)
_MOST_PARTS, _DEALT_CELLS = 200, 2_000_000  # those whom rows count are dealt into parts, and the parts are resampled


class Judge:
    def __init__(self, split: Split, options: Options) -> None:
        self.split, self.objective, self.depth = split, options.objective, options.depth
        rows = split.judged
        self.source: np.ndarray | slice = slice(None)  # the judged row behind each one that is resampled
        units = rows.groups if split.times is None else blocks(rows, split.times)
        if split.counted and (parts := min(_DEALT_CELLS // len(rows), _MOST_PARTS)) >= MIN_GROUPS:
            weights = dealt(rows, parts, options.seed)
            row, units = np.nonzero(weights)
            rows = replace(replace(rows, frame=rows.frame[[]]).take(row), weights=weights[row, units])
            self.source = row
        self.rows, self.bootstrap = rows, Bootstrap(rows.target, rows.weights, units, options.seed)
        self.mean = float(np.average(rows.target, weights=rows.weights))
        self.measure = "objective" if isinstance(self.objective, Objective) else self.objective
        if self.measure == "likelihood" or (self.measure == "auc" and not rows.binary):
            self.measure = "gini"
        elif self.measure == "lift" and not (rows.target >= 0).all():
            self.measure = "top_mean"  # a mean profit may be near or below 0, and no ratio to it is steady

    def tables(self, contenders: dict[str, Contender]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each contender's size, measures and lead over ridge; and the formula's lead over each, in every measure."""
        figures = {name: self._figures(contender) for name, contender in contenders.items()}
        few = self.bootstrap.widening
        widen = few * (_FOLDS_WIDEN if self.split.design == "cross-validation" else 1.0)

        def lead(name: str, other: str, key: str) -> dict[str, float]:
            (ours, our_resamples), (theirs, their_resamples) = figures[name][key], figures[other][key]
            low, high = interval(ours - theirs, our_resamples - their_resamples, widen)
            return {"difference": ours - theirs, "difference_low": low, "difference_high": high}

        comparison = {}
        for name, own in figures.items():
            row: dict[str, Any] = {"size": contenders[name].size}
            for key, (value, resamples) in own.items():
                low, high = np.clip(interval(value, resamples, few), *_BOUNDS.get(key, (-np.inf, np.inf)))
                row |= {key: value, f"{key}_low": low, f"{key}_high": high}
            comparison[name] = row | lead(name, RIDGE, self.measure)
        leads = {(name, key): lead(FORMULA, name, key) for name in figures if name != FORMULA for key in figures[name]}
        return (
            pd.DataFrame.from_dict(comparison, orient="index").rename_axis("model"),
            pd.DataFrame.from_dict(leads, orient="index").rename_axis(["against", "measure"]),
        )

    def deciles(self, scores: np.ndarray) -> pd.DataFrame:
        scores, few = scores[self.source], self.bootstrap.widening
        table = measure.deciles(self.rows.target, scores, self.rows.weights)
        curves = self.bootstrap.gains(scores)
        ends = [interval(lift, curves.lift(decile / 10), few) for decile, lift in table["cumulative_lift"].items()]
        for offset, (end, values) in enumerate(zip(("low", "high"), zip(*ends)), 1):
            table.insert(table.columns.get_loc("cumulative_lift") + offset, f"cumulative_lift_{end}", values)
        return table.rename(columns={"amount": "events"}) if self.rows.binary else table

    def judgement(self, comparison: pd.DataFrame, formula: Contender) -> Judgement:
        own = comparison.loc[FORMULA]
        difference, low, high = (float(own[f"difference{end}"]) for end in ("", "_low", "_high"))
        if lack := self._lack(low, formula):
            return Judgement("too little data", self.measure, difference, low, high, f"Too little data: {lack}.")
        rising = self.objective.maximize if isinstance(self.objective, Objective) else self.measure != "mse"
        ahead, behind = (low > 0, high < 0) if rising else (high < 0, low > 0)
        slight = self.measure in ("gini", "auc", "spearman") and abs(difference) < MIN_LEAD
        # On noise, ridge can rank clearly worse than chance, and beating that is nothing to boast of.
        chance = {"gini": 0, "auc": 0.5, "spearman": 0, "lift": 1, "top_mean": self.mean}.get(self.measure)
        by_chance = chance is not None and not own[f"{self.measure}_low"] > chance + 1e-9 * abs(chance)
        verdict: Verdict = "no clear difference"
        if not slight and (behind or (ahead and not by_chance)):
            verdict = "worse" if behind else "better"
        baseline = "ridge logistic regression" if self.rows.binary else "ridge least squares"
        gap = "{}, 95% interval {} to {}".format(*map(writer([low, high], 3, "+"), (difference, low, high)))
        sentence = (
            f"{verdict.capitalize()} {'from' if verdict == 'no clear difference' else 'than'} {baseline} "
            f"({LABELS[self.measure]} {gap}), "
            f"in {own['size']:,.0f} {'node' if own['size'] == 1 else 'nodes'} against {comparison.at[RIDGE, 'size']:,}."
        )
        if by_chance:
            sentence += " The formula does not clearly rank better than chance."
        elif slight and (ahead or behind):
            sentence += f" A difference under {MIN_LEAD} is too small to count."
        return Judgement(verdict, self.measure, difference, low, high, sentence)

    def _lack(self, low: float, formula: Contender) -> str | None:
        rows, times = self.split.judged, self.split.times
        each = "observations" if self.split.counted else "rows"
        total, rarer = counts(rows) if self.split.counted else (len(rows), rows.rarer_count)
        units, unit_count = (each, total) if rows.groups is None else ("groups", rows.unit_count)
        for count, least, kind in ((total, MIN_ROWS, each), (unit_count, MIN_GROUPS, units)):
            if count < least:
                return f"a verdict needs {least} {kind} to judge on, and has {count}"
        if rarer < MIN_EVENTS:
            kind = "with each outcome" if rows.binary else "whose target differs from the commonest value"
            return f"a verdict needs {MIN_EVENTS} {units} {kind}, and has {rarer}"
        if self.split.design == "training rows":
            return "no rows were judged that the search had not seen"
        if times is not None:
            shuffled = np.random.default_rng(0).permutation(len(rows))  # rows of one moment have no order
            order = shuffled[np.argsort(times[shuffled], kind="stable")]
            worth = effective_rows((rows.target - formula.predictions)[order], formula.scores[order])
            if worth < MIN_GROUPS:
                return (
                    f"a verdict needs {MIN_GROUPS} independent rows, and the errors drift so slowly in time that the "
                    f"{len(rows):,} judged rows are worth about {worth:.0f}"
                )
        return f"the {LABELS[self.measure]} could not be measured on the judged rows" if np.isnan(low) else None

    def _figures(self, contender: Contender) -> dict[str, Figure]:
        y, w, resampled = self.rows.target, self.rows.weights, self.bootstrap
        scores, predictions = contender.scores[self.source], contender.predictions[self.source]
        curve, curves = measure.gains(y, scores, w), resampled.gains(scores)
        gini = measure.gini(y, scores, w), resampled.gini(curves)
        lift = float(curve.lift(self.depth)), curves.lift(self.depth)
        if self.rows.binary:
            figures = {
                "auc": ((gini[0] + 1) / 2, (gini[1] + 1) / 2),
                "gini": gini,
                "ks": (float(curve.ks()), curves.ks()),
                "lift": lift,
                "log_loss": self._mean(row_log_losses(y, predictions)),
            }
        else:
            variance = resampled.mean((y - self.mean) ** 2) - resampled.mean(y - self.mean) ** 2
            r2 = measure.r2(y, predictions, w), 1 - ratio(resampled.mean((y - predictions) ** 2), variance)
            figures = {"gini": gini, "lift": lift, "r2": r2, "mae": self._mean(np.abs(y - predictions))}

        if isinstance(self.objective, Objective):
            function = self.objective.function
            figures["objective"] = float(function(y, scores, w)), resampled.apply(function, scores)
        elif self.measure == "spearman":
            figures["spearman"] = measure.spearman(y, scores, w), resampled.apply(measure.spearman, scores)
        elif self.measure == "mse":
            figures["mse"] = self._mean((y - predictions) ** 2)
        elif self.measure == "top_mean":
            figures["top_mean"] = float(curve.top_mean(self.depth)), curves.top_mean(self.depth)
        return figures

    def _mean(self, values: np.ndarray) -> Figure:
        means = self.bootstrap.mean(values)
        return float(means[0]), means

"""The contenders' measures on the judged rows, with paired bootstrap intervals."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genmodel import measure
from genmodel.evolve.options import Objective, Options
from genmodel.measure.bootstrap import Bootstrap, interval
from genmodel.measure.errors import row_deviances, row_log_losses
from genmodel.measure.ranks import ratio
from genmodel.report.result import FORMULA, Contender
from genmodel.workflow.splits import Split, blocks, dealt

type Figure = tuple[float, np.ndarray]  # a measure's exact value, and its resamples

MIN_GROUPS = 20  # fewer units say too little when they are resampled
_BOUNDS = {"auc": (0, 1), "gini": (-1, 1), "ks": (0, 1)}
_LEAD = ("difference", "difference_low", "difference_high")
# Folds share their training rows, which a bootstrap of the answers cannot see. That at most doubles the variance
# where the columns carry no signal, which is where a false verdict is likeliest.
_FOLDS_WIDEN = np.sqrt(2)
_MOST_PARTS, _DEALT_CELLS = 200, 2_000_000  # those whom rows count are dealt into parts, and the parts are resampled


class Figures:
    def __init__(self, split: Split, options: Options, contenders: dict[str, Contender]) -> None:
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
        # For an amount the error counts too, unless the user has said what the formula is to be good at.
        self.error = None
        if self.objective == "likelihood" and not rows.binary:
            self.error = "deviance" if rows.distribution.exponential else "r2"
        self.contenders = contenders
        self.of = {name: self._figures(contender) for name, contender in contenders.items()}

    def bounds(self, name: str, key: str) -> tuple[float, float]:
        """The interval of one contender's measure."""
        ends = interval(*self.of[name][key], self.bootstrap.widening)
        low, high = np.clip(ends, *_BOUNDS.get(key, (-np.inf, np.inf)))
        return float(low), float(high)

    def lead(self, name: str, other: str, key: str) -> tuple[float, float, float]:
        """One contender's measure less another's, and the ends of its interval."""
        (ours, our_resamples), (theirs, their_resamples) = self.of[name][key], self.of[other][key]
        widen = self.bootstrap.widening * (_FOLDS_WIDEN if self.split.design == "cross-validation" else 1.0)
        return float(ours - theirs), *interval(ours - theirs, our_resamples - their_resamples, widen)

    def unexplained(self, name: str) -> float:
        """A contender's loss, as a share of that of the mean: 1 - R², or the same in deviance."""
        if self.error == "r2":
            return 1 - self.of[name]["r2"][0]
        y, power = self.rows.target, self.rows.distribution.power
        of_mean = measure.deviance(y, np.full(len(y), self.mean), self.rows.weights, power)
        return float(ratio(self.of[name]["deviance"][0], of_mean))

    def comparison(self, against: str, deciding: str) -> pd.DataFrame:
        """Each contender's size, its measures, and its lead over one of them in the deciding measure."""
        table = {}
        for name, own in self.of.items():
            row: dict[str, Any] = {"size": self.contenders[name].size}
            for key, (value, _) in own.items():
                row |= zip((key, f"{key}_low", f"{key}_high"), (value, *self.bounds(name, key)))
            table[name] = row | dict(zip(_LEAD, self.lead(name, against, deciding)))
        return pd.DataFrame.from_dict(table, orient="index").rename_axis("model")

    def differences(self) -> pd.DataFrame:
        """The formula's lead over each of the others, in every measure."""
        pairs = [(name, key) for name, own in self.of.items() if name != FORMULA for key in own]
        index = pd.MultiIndex.from_tuples(pairs, names=["against", "measure"])
        return pd.DataFrame([self.lead(FORMULA, *pair) for pair in pairs], index, list(_LEAD))

    def deciles(self, name: str) -> pd.DataFrame:
        """For a binary target, `accepted` is the share that scores below each decile, with its event rate."""
        rows, contender, few = self.rows, self.contenders[name], self.bootstrap.widening
        scores = contender.scores[self.source]
        table = measure.deciles(rows.target, scores, rows.weights)
        predicted = measure.deciles(contender.predictions[self.source], scores, rows.weights)["rate"]
        table.insert(table.columns.get_loc("rate") + 1, "predicted", predicted)
        curves = self.bootstrap.gains(scores)
        ends = [interval(lift, curves.lift(decile / 10), few) for decile, lift in table["cumulative_lift"].items()]
        for offset, (end, values) in enumerate(zip(("low", "high"), zip(*ends)), 1):
            table.insert(table.columns.get_loc("cumulative_lift") + offset, f"cumulative_lift_{end}", values)
        if not rows.binary:
            return table.rename(columns={"rows": "exposure"}) if rows.exposed else table
        below = table[["rows", "amount"]][::-1].cumsum().shift(fill_value=0)[::-1]
        table["accepted"] = below["rows"] / table["rows"].sum()
        table["accepted_rate"] = ratio(below["amount"], below["rows"])
        return table.rename(columns={"amount": "events"})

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
            if (family := self.rows.distribution).exponential:
                figures["deviance"] = self._mean(row_deviances(y, predictions, family.power))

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

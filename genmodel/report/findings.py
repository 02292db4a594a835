"""The tables that explain one result, for the terminal, the HTML page and Python."""

from functools import cached_property

import numpy as np
import pandas as pd

from genmodel import explain, measure
from genmodel.errors import GenmodelError
from genmodel.explain.lines import term_table
from genmodel.formula import Formula, sums
from genmodel.formula.lines import style_of
from genmodel.record.model import Calibration
from genmodel.record.summaries import sample
from genmodel.report.observed import one_way
from genmodel.report.result import FORMULA, ResultRecord
from genmodel.table.rows import Rows

SAMPLE = 20_000  # rows behind the explanations; the verdict, deciles and curves use every judged row


class Findings:
    """Each table is worked out when it is first asked for."""

    def __init__(self, result: ResultRecord) -> None:
        self.result, self.formula = result, result.model.formula
        # After cross-validation or a refit, the saved formula has been fitted on every row, so none is new to it.
        self.unseen = result.design in ("holdout", "test file") and result.refitted is None
        self._columns: dict[str, tuple[pd.DataFrame, pd.DataFrame]] = {}

    @cached_property
    def rows(self) -> Rows:
        """The rows that importance, effects and branches are measured on."""
        return self.result.judged.sample(SAMPLE, 0)

    @cached_property
    def subject(self) -> str:
        """What the sentences call the score. One that only ranks may run either way, so it stays "the score"."""
        model = self.result.model
        if model.calibration != Calibration() or model.target is None:
            return "the score"
        if model.binary:
            return "the score" if self.exponential else f"the chance of {model.target} = {model.event}"
        return (
            f"the rate of {model.target}" if self.result.weighed_by == "exposure" else f"the predicted {model.target}"
        )

    @cached_property
    def exponential(self) -> bool:
        return sums.split(self.formula.tree).exponential

    @cached_property
    def units(self) -> str:
        """A sentence on what the sizes in `lines` are measured in."""
        if self.exponential:
            return "The lines multiply, so sizes are percentages or factors."
        if self.subject == "the score":
            return "Sizes are in the score's units."
        if self.result.model.binary:
            return "Sizes are in log-odds: 0.7 higher doubles the odds."
        return f"Sizes are in the units of {self.result.model.target}."

    @cached_property
    def lines(self) -> pd.DataFrame:
        """Each line with its importance and its sentence, on the rows that the formula was fitted to."""
        rows = self.result.fitted.sample(SAMPLE, 0)
        neutral = self.result.model.roles.neutral_blanks and self.result.chosen == FORMULA
        return explain.line_table(self.formula, rows.frame, rows.weights, self.subject, rows.offset, neutral)

    @cached_property
    def terms(self) -> pd.DataFrame:
        """Each term with the number of fitted rows that its weight rests on, and their mean target."""
        rows = self.result.fitted
        return term_table(self.formula, rows.frame, rows.target, rows.weights)

    @cached_property
    def importance(self) -> pd.DataFrame:
        return explain.importance(self.formula, self.rows.frame, self.rows.target, self.rows.weights)

    @cached_property
    def branches(self) -> pd.DataFrame:
        return explain.branch_table(self.formula, self.rows.frame, self.rows.target, self.rows.weights)

    @cached_property
    def program(self) -> str:
        return explain.program(self.formula)

    @cached_property
    def versions(self) -> list[Formula]:
        """The formulas of `front`, smallest first."""
        formulas = dict.fromkeys([*(version.formula for version in self.result.model.front), self.formula])
        return sorted(formulas, key=lambda formula: formula.size)

    @cached_property
    def front(self) -> pd.DataFrame:
        """The versions that `model.pick(size)` can give. `gini` is on the judged rows; `chosen` marks the model's."""
        formulas = self.versions
        judged, training = self.result.judged, self.result.fitted.sample(SAMPLE, 0)
        if len(judged) > 10 * SAMPLE:
            judged = judged.take(sample(len(judged), 10 * SAMPLE))
        table = explain.side_by_side(formulas, judged.frame, judged.target, judged.weights)
        fitted = [measure.gini(training.target, f.evaluate(training.frame), training.weights) for f in formulas]
        table.insert(1, "training_gini", fitted)
        table.insert(1, "style", [style_of(formula.tree) for formula in formulas])
        table.insert(0, "chosen", [formula == self.formula for formula in formulas])
        return table if self.unseen else table.drop(columns="training_gini")

    def effect(self, column: str) -> pd.DataFrame:
        """The mean probability, or amount, if every row had each of the column's values in turn."""
        return self._along(column)[0].copy()

    def observed(self, column: str) -> pd.DataFrame:
        """For each level or tenth of a column: its `rows`, their `share` of the weight, `actual` and `predicted`."""
        return self._along(column)[1].copy()

    def _along(self, column: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        if column not in self.formula.columns:
            raise GenmodelError(f"the formula does not use a column {column!r}")
        if column not in self._columns:
            effect = explain.effect(
                self.formula, self.rows.frame, column, self.rows.weights, self.result.model.calibrate
            )
            self._columns[column] = effect, one_way(self.rows, column, self._predictions)
        return self._columns[column]

    @cached_property
    def _predictions(self) -> np.ndarray:
        return self.result.model.calibrate(self.formula.evaluate(self.rows.frame))

    def rank_order(self, by: Formula | str | None = None) -> pd.DataFrame:
        """The judged rows and their target, from the top down: by the score, a column, a branch's name or a formula."""
        judged = self.result.judged
        if isinstance(by, str):
            by = explain.branches(self.formula).get(by, by)
        frame = judged.frame.assign(**{self.result.model.target or "target": np.asarray(judged.target)})
        return explain.rank_order(frame, self.formula if by is None else by)

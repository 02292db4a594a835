"""The tables that explain one result, for the terminal, the HTML page and Python."""

from functools import cached_property

import numpy as np
import pandas as pd

from genmodel import explain, measure
from genmodel.errors import GenmodelError
from genmodel.formula import Formula
from genmodel.record.summaries import sample
from genmodel.report.result import ResultRecord
from genmodel.table.rows import Rows

SAMPLE = 20_000  # rows behind the explanations; the verdict, deciles and curves use every judged row


class Findings:
    """Each table is worked out when it is first asked for."""

    def __init__(self, result: ResultRecord) -> None:
        self.result, self.formula = result, result.model.formula
        # After cross-validation or a refit, the saved formula has been fitted on every row, so none is new to it.
        self.unseen = result.design in ("holdout", "test file")

    @cached_property
    def rows(self) -> Rows:
        """The rows that importance, effects and branches are measured on."""
        return self.result.judged.sample(SAMPLE, 0)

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
    def front(self) -> pd.DataFrame:
        """The versions that `model.pick(size)` can give. `gini` is on the judged rows; `chosen` marks the model's."""
        formulas = sorted(
            dict.fromkeys([*(version.formula for version in self.result.model.front), self.formula]),
            key=lambda formula: formula.size,
        )
        judged, training = self.result.judged, self.result.fitted.sample(SAMPLE, 0)
        if len(judged) > 10 * SAMPLE:
            judged = judged.take(sample(len(judged), 10 * SAMPLE))
        table = explain.side_by_side(formulas, judged.frame, judged.target, judged.weights)
        fitted = [measure.gini(training.target, f.evaluate(training.frame), training.weights) for f in formulas]
        table.insert(1, "training_gini", fitted)
        table.insert(0, "chosen", [formula == self.formula for formula in formulas])
        return table if self.unseen else table.drop(columns="training_gini")

    def effect(self, column: str) -> pd.DataFrame:
        """The mean probability, or amount, if every row had each of the column's values in turn."""
        if column not in self.formula.columns:
            raise GenmodelError(f"the formula does not use a column {column!r}")
        return explain.effect(self.formula, self.rows.frame, column, self.rows.weights, self.result.model.calibrate)

    def rank_order(self, by: Formula | str | None = None) -> pd.DataFrame:
        """The judged rows and their target, from the top down: by the score, a column, a branch's name or a formula."""
        judged = self.result.judged
        if isinstance(by, str):
            by = explain.branches(self.formula).get(by, by)
        frame = judged.frame.assign(**{self.result.model.target or "target": np.asarray(judged.target)})
        return explain.rank_order(frame, self.formula if by is None else by)

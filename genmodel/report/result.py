"""A model and its verdict as plain data. Everything else in this package is a function of it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from genmodel.formula import Formula
from genmodel.measure import Payoff
from genmodel.record.model import ModelRecord
from genmodel.table.rows import Rows
lazy from genmodel.baselines.linear import Regression

type Design = Literal["holdout", "latest rows", "test file", "cross-validation", "training rows"]
type Verdict = Literal["better", "no clear difference", "worse", "too little data"]

FORMULA, RIDGE = "formula", "ridge"
AS_TYPED = "as typed"  # a typed formula before it is rescaled to fit the target


@dataclass(frozen=True, eq=False)
class Contender:
    """One method's answers on the judged rows."""

    scores: np.ndarray  # what it ranks by
    predictions: np.ndarray  # probabilities, or amounts
    size: int
    formula: Formula | None = None  # None for boosted trees


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    measure: str  # a column of the comparison
    difference: float  # the formula's figure less ridge's
    low: float
    high: float
    sentence: str


@dataclass(frozen=True, eq=False, repr=False)
class ResultRecord:
    model: ModelRecord
    name: str  # the table's
    summary: str  # its rows, and the event or the mean target
    design: Design
    caption: str  # says which rows were judged
    training: Rows  # what `model` was fitted on; if the latest rows were judged, those before them
    judged: Rows
    contenders: dict[str, Contender]
    comparison: pd.DataFrame  # a row for each contender; `size`, then each measure with its `_low` and `_high`
    differences: pd.DataFrame  # the formula less each baseline in each measure, with paired intervals
    judgement: Judgement
    deciles: pd.DataFrame
    regression: Regression | None  # the unpenalised baseline's coefficients and test
    payoff: Payoff | None
    depth: float
    left_out: dict[str, str]  # column, and why
    notes: tuple[str, ...]
    logbook: Any = None
    chosen: str = FORMULA  # the contender that `model`, `deciles` and `payoff` are of
    refitted: Rows | None = None  # if the latest rows were judged: all rows, which `model` was then fitted on
    style: str | None = None  # of the evolved formula: "additive", "plain" or "free"; None for a typed one
    styles: str = ""  # why that style was taken, and what the others that were tried would give

    @property
    def verdict(self) -> str:
        return self.judgement.verdict

    @property
    def fitted(self) -> Rows:
        """What `model` was fitted on."""
        return self.training if self.refitted is None else self.refitted

    @property
    def formula(self) -> Formula:
        return self.model.formula

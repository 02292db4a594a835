"""A model and its verdict as plain data. Everything else in this package is a function of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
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

FORMULA, RIDGE, ADDITIVE = "formula", "ridge", "additive"
AS_TYPED = "as typed"  # a typed formula before it is rescaled to fit the target


@dataclass(frozen=True, eq=False)
class Contender:
    """One method's answers on the judged rows."""

    scores: np.ndarray  # what it ranks by
    predictions: np.ndarray  # probabilities, or amounts
    size: int
    formula: Formula | None = None  # None for boosted trees


@dataclass(frozen=True)
class Standing:
    """How the formula stands against one baseline."""

    verdict: Verdict
    measure: str  # the column of the comparison that decided
    difference: float  # the formula's figure less the baseline's
    low: float
    high: float


@dataclass(frozen=True)
class Judgement(Standing):
    sentence: str
    against: str = RIDGE  # the simple baseline that did best on the training rows
    additive: Standing | None = None  # None if there is too little data


@dataclass(frozen=True, eq=False, repr=False)
class ResultRecord:
    model: ModelRecord
    name: str  # the table's
    summary: str  # its rows, and the event or the mean target
    design: Design
    caption: str  # says which rows were judged
    training: Rows  # what `model` was fitted on; if it was `refitted`, the rows of the fit that was judged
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
    refitted: Rows | None = None  # all rows, if `model` was fitted on them after the latest rows or a holdout
    style: str | None = None  # of the evolved formula: "additive", "plain" or "free"; None for a typed one
    styles: str = ""  # why that style was taken, and what the others that were tried would give
    constants: pd.DataFrame | None = None  # by name: value, standard_error, low, high, and the line that holds it
    chi_squared: float | None = None  # per degree of freedom, if the target's errors were stated
    changes: tuple[str, ...] = ()  # what a search changed in its start, or a refit in its model
    problems: tuple[str, ...] = ()  # of a form: constants that the rows do not identify, or a failure to converge
    before: pd.DataFrame | None = None  # of a refit: each constant's `old` and `new` value, NaN where there is none
    options: Mapping[str, Any] = frozendict()  # as they were given, in plain values
    fingerprint: str = ""  # the SHA-256 of the file, or of the cells of a table in memory
    resample: Callable[[], pd.Series] | None = None  # works out `stability`; None unless there was a search

    @cached_property
    def stability(self) -> pd.Series | None:
        """Each line's share of resamples in which a search finds it. Slow, so it is worked out on first use."""
        return self.resample() if self.resample else None

    @property
    def weighed_by(self) -> str:
        """What the first column of `deciles` adds up: "rows", "weight" or "exposure"."""
        roles = self.model.roles
        return (
            "exposure"
            if "exposure" in self.deciles
            else "weight"
            if roles.weight or getattr(roles, "sigma", None)
            else "rows"
        )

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

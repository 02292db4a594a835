"""What `fit` and `compare` hand back."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from genmodel.formula import Formula
from genmodel.measure import Payoff
from genmodel.model import Model
from genmodel.table.rows import Rows
from genmodel.workflow.splits import Design

if TYPE_CHECKING:
    from genmodel.baselines.linear import Regression
    from genmodel.report import Report
    from genmodel.workflow.verdict import Judgement

FORMULA, RIDGE = "formula", "ridge"


@dataclass(frozen=True, eq=False)
class Contender:
    """One method's answers on the judged rows."""

    scores: np.ndarray  # what it ranks by
    predictions: np.ndarray  # probabilities, or amounts
    size: int
    formula: Formula | None = None  # None for boosted trees


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A model and its verdict. It prints as `genmodel fit` does, and shows in a notebook as the whole report."""

    model: Model
    name: str  # the table's
    summary: str  # its rows, and the event or the mean target
    design: Design
    caption: str  # says which rows were judged
    training: Rows  # what `model` was fitted on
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

    @property
    def verdict(self) -> str:
        return self.judgement.verdict

    @property
    def formula(self) -> Formula:
        return self.model.formula

    @cached_property
    def report(self) -> Report:
        """Importance, branches, the front, rank-order tables, plots and the HTML page, each made on first use."""
        from genmodel.report import Report

        return Report(self)

    def to_dict(self, explain: bool = False) -> dict[str, Any]:
        """Plain JSON values; a figure that is undefined or infinite is None."""
        content = {
            "formula": str(self.formula),
            "size": self.formula.size,
            "verdict": self.verdict,
            "judgement": asdict(self.judgement),
            "chosen": self.chosen,
            "target": self.model.target,
            "event": self.model.event,
            "design": self.design,
            "fitted_rows": len(self.training),
            "judged_rows": len(self.judged),
            "depth": self.depth,
            "comparison": self.comparison.to_dict("index"),
            "differences": self.differences.reset_index(),
            "deciles": self.deciles.reset_index(),
            "payoff": self.payoff and self.payoff._asdict(),
            "front": [{"size": v.formula.size, **v.measures, "formula": str(v.formula)} for v in self.model.front],
            "regression": self.regression
            and {
                "coefficients": self.regression.coefficients.reset_index(),
                **{key: getattr(self.regression, key) for key in ("name", "test", "statistic", "degrees", "p_value")},
            },
            "left_out": self.left_out,
            "notes": self.notes,
        }
        if explain:
            content |= {name: getattr(self.report, name) for name in ("importance", "branches", "program")}
        return _plain(content)

    def __repr__(self) -> str:
        from genmodel.report.terminal import text

        return text(self)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value

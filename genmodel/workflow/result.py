"""What `fit`, `compare` and `refit` hand back."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from genmodel.formula.lines import style_of
from genmodel.model import Model
from genmodel.report.document import Report
from genmodel.report.result import ResultRecord
from genmodel.report.terminal import text


@dataclass(frozen=True, eq=False, repr=False)
class Result(ResultRecord):
    """A model and its verdict. It prints as `genmodel fit` does, and shows in a notebook as the whole report."""

    model: Model

    @cached_property
    def report(self) -> Report:
        """Importance, branches, the front, rank-order tables, plots and the HTML page, each made on first use."""
        return Report(self)

    def to_dict(self, explain: bool = False) -> dict[str, Any]:
        """Plain JSON values; a figure that is undefined or infinite is None."""
        content = {
            "formula": str(self.formula),
            "size": self.formula.size,
            "style": self.style,
            "calibration": asdict(self.model.calibration),
            "verdict": self.verdict,
            "judgement": asdict(self.judgement),
            "chosen": self.chosen,
            "target": self.model.target,
            "event": self.model.event,
            "design": self.design,
            "fitted_rows": len(self.fitted),
            "judged_rows": len(self.judged),
            "depth": self.depth,
            "comparison": self.comparison.to_dict("index"),
            "differences": self.differences.reset_index(),
            "deciles": self.deciles.reset_index(),
            "payoff": self.payoff and self.payoff._asdict(),
            "lines": self.report.lines,
            "front": [
                {"size": v.formula.size, "style": style_of(v.formula.tree), **v.measures, "formula": str(v.formula)}
                for v in self.model.front
            ],
            "regression": self.regression
            and {
                "coefficients": self.regression.coefficients.reset_index(),
                **{key: getattr(self.regression, key) for key in ("name", "test", "statistic", "degrees", "p_value")},
            },
            "constants": _records(self.constants),
            "chi_squared": self.chi_squared,
            "problems": self.problems,
            "changes": self.changes,
            "before": _records(self.before),
            "options": dict(self.options),
            "fingerprint": self.fingerprint,
            "left_out": self.left_out,
            "notes": self.notes,
        }
        if self.options.get("stability") and self.stability is not None:
            content["stability"] = self.stability.to_dict()
        if explain:
            content |= {name: getattr(self.report, name) for name in ("importance", "branches", "program")}
        return _plain(content)

    def __repr__(self) -> str:
        return text(self)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def _records(table: pd.DataFrame | None) -> pd.DataFrame | None:
    return None if table is None else table.reset_index()


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value

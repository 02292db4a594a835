"""How formulas order rows: rank-order tables, and several formulas side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from genmodel import measure
from genmodel.errors import GenmodelError
from genmodel.formula import Formula
from genmodel.table import as_frame


def rank_order(frame: Any, by: Formula | str, ascending: bool = False) -> pd.DataFrame:
    """The rows in the order of a column or a formula, indexed by rank. Ties share a rank; blanks come last."""
    frame = as_frame(frame)
    if isinstance(by, str):
        if by not in frame:
            raise GenmodelError(f"the table has no column {by!r}: to rank by a formula, give Formula.parse(text)")
        values = frame[by]
    else:
        name = "score"
        while name in frame:
            name += "_"
        frame = frame.assign(**{name: by.evaluate(frame)})
        values = frame[name]
    ranks = values.rank(method="min", ascending=ascending, na_option="bottom").to_numpy(dtype=int)
    return frame.set_index(pd.Index(ranks, name="rank")).sort_index(kind="stable")


def variation(scores: np.ndarray) -> float:
    """The coefficient of variation: the sample standard deviation over the size of the mean."""
    scores = scores[~np.isnan(scores)]
    return float(scores.std(ddof=1) / abs(scores.mean())) if len(scores) > 1 and scores.mean() else np.nan


def side_by_side(
    formulas: Sequence[Formula], frame: Any, target: np.ndarray, weights: np.ndarray | None = None
) -> pd.DataFrame:
    """Formulas by size, Gini and how finely they tell rows apart: distinct scores, share of rows tied, variation."""
    frame, rows = as_frame(frame), []
    for formula in formulas:
        scores = formula.evaluate(frame)
        counts = np.unique(scores, return_counts=True)[1]
        tied = counts[counts > 1].sum() / len(scores)
        gini = measure.gini(target, scores, weights)
        rows.append((formula.size, gini, len(counts), tied, variation(scores), formula.expression))
    return pd.DataFrame(rows, columns=["size", "gini", "distinct", "tied", "variation", "formula"])

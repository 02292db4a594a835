"""What `Model.training` stores: the distribution of each column and each score, as plain JSON. No rows."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from genmodel.formula import Formula

SAMPLE = 20_000  # rows behind the deciles; ranges, blanks and levels always come from all rows
MOST_LEVELS = 20  # rarer levels share one bin
_DECILES = np.arange(1, 10) / 10
_DAY = np.timedelta64(86_400_000_000, "us")
_EPOCH = np.datetime64(0, "us")

Summary = dict[str, Any]


def summarize(frame: pd.DataFrame, formulas: Sequence[Formula], weights: np.ndarray | None = None) -> Summary:
    """Summarise the scores of `formulas`, and the columns that they use, on a typed frame."""
    rows = sample(len(frame), SAMPLE, weights)
    cells = {name: cells_of(frame[name]) for formula in formulas for name in formula.columns}
    sampled = {name: values[rows] for name, values in cells.items()}
    sampled = sampled or {"": rows}  # tells a constant formula how many rows there are
    sampled_weights = None if weights is None else weights[rows]
    return {
        "rows": round(effective_rows(len(frame), weights)),
        "columns": {name: _column(values, weights, rows) for name, values in cells.items()},
        "scores": {
            key(formula): _score(formula.evaluate(sampled), sampled_weights) for formula in dict.fromkeys(formulas)
        },
    }


def with_accuracy(training: Summary, formula: Formula, gini: float, rows: int, basis: str) -> Summary:
    """Add the Gini that `check` is to hold a formula to, measured on `rows` rows that are described by `basis`."""
    if not np.isfinite(gini):
        return training
    entry = {"gini": float(gini), "rows": int(rows), "basis": basis}
    return {**training, "accuracy": {**training.get("accuracy", {}), key(formula): entry}}


def key(formula: Formula) -> str:
    """Names a formula's summaries, so that they still apply after another version is picked from the front."""
    return hashlib.sha256(str(formula).encode(errors="replace")).hexdigest()[:12]


def sample(count: int, most: int, weights: np.ndarray | None = None) -> np.ndarray:
    """The positions of at most `most` rows that carry weight: always the same ones, in order."""
    if weights is not None and not weights.all():
        carrying = np.flatnonzero(weights)
        return carrying[sample(len(carrying), most)]
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False, shuffle=False))


def effective_rows(count: int, weights: np.ndarray | None) -> float:
    """Kish's effective sample size: the number of equal rows that would be as precise."""
    return count if weights is None else float(weights.sum() ** 2 / np.square(weights).sum())


def as_numbers(cells: Any) -> np.ndarray:
    """A column of numbers as it is, and one of dates as days since 1970."""
    values = np.asarray(cells)
    return (values.astype("datetime64[us]") - _EPOCH) / _DAY if values.dtype.kind == "M" else values


def as_dates(days: Any) -> Any:
    """The inverse of `as_numbers`, to the second."""
    return _EPOCH + np.round(np.multiply(days, 86_400.0)).astype("timedelta64[s]")


def quantiles(values: np.ndarray, shares: Any, weights: np.ndarray | None = None) -> np.ndarray:
    """Values that occur in the data, so that a column of 0 and 1 has a median of 0 or 1. None may be blank."""
    if weights is None:
        return np.sort(values)[np.maximum(np.ceil(np.multiply(shares, len(values))).astype(int) - 1, 0)]
    return np.quantile(values, shares, method="inverted_cdf", weights=weights)


def bin_shares(values: np.ndarray, edges: ArrayLike, weights: np.ndarray | None) -> np.ndarray:
    """The share of the values in each bin. A value on an edge is in the bin below."""
    totals = np.bincount(np.searchsorted(np.asarray(edges), values), weights, np.size(edges) + 1)
    return totals / totals.sum()


def cells_of(column: pd.Series) -> Any:
    """The bare array, which is much quicker to slice than a Series."""
    return column.array if isinstance(column.dtype, pd.CategoricalDtype) else column.to_numpy()


def _column(cells: Any, weights: np.ndarray | None, rows: np.ndarray) -> Summary:
    if isinstance(cells, pd.Categorical):
        totals = np.bincount(cells.codes.astype(np.intp) + 1, weights, len(cells.categories) + 1)
        filled = totals[1:]
        common = [code for code in np.argsort(-filled, kind="stable")[:MOST_LEVELS] if filled[code]]
        levels = {str(cells.categories[code]): _short(filled[code] / filled.sum()) for code in common}
        counts = filled if weights is None else np.bincount(cells.codes[cells.codes >= 0])
        return {
            "blank": _short(totals[0] / totals.sum()),
            "typical": next(iter(levels), None),
            "levels": levels,
            # Good and Turing: as many new rows will have an unseen level as had a level of their own here.
            "unseen": _short(np.count_nonzero(counts == 1) / len(cells)),
            "rows": round(effective_rows(len(cells), weights) * filled.sum() / totals.sum()),
        }
    return _spread(as_numbers(cells), weights, rows)


def _score(scores: np.ndarray, weights: np.ndarray | None) -> Summary:
    summary = _spread(scores, weights, slice(None))
    summary.pop("range", None)  # a sample's range says little
    return summary


def _spread(values: np.ndarray, weights: np.ndarray | None, rows: np.ndarray | slice) -> Summary:
    blank = np.isnan(values)
    summary: Summary = {"blank": _short(np.average(blank, weights=weights)), "typical": None}
    if blank[rows].any():
        # Sampled afresh, since a column that is nearly all blank may have no value in the common sample.
        filled = np.flatnonzero(~blank)
        rows = filled[sample(len(filled), SAMPLE, None if weights is None else weights[filled])]
    some, weights = values[rows].astype(float), None if weights is None else weights[rows]
    if not len(some):
        return summary
    deciles = quantiles(some, _DECILES, weights)
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    edges = np.unique(deciles)
    if edges[-1] == high:
        # A heap at the maximum, such as the ones of a flag, gets a bin to itself.
        edges = np.unique([*edges[:-1], np.nextafter(high, -np.inf)])
    return summary | {
        "typical": float(deciles[4]),
        "range": [low, high],
        "edges": edges.tolist(),
        "shares": [_short(share) for share in bin_shares(some, edges, weights)],
        "rows": round(effective_rows(len(some), weights)),
    }


def _short(share: Any) -> float:
    return float(f"{share:.5g}")

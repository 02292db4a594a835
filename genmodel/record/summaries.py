"""What `Model.training` stores: the distribution of each column and each score, as plain JSON. No rows."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from genmodel.formula import PRIMITIVES, Clause, Formula, Node
from genmodel.formula.tree import walk
from genmodel.record.uses import codes_of, trends
from genmodel.table.codes import detect

SAMPLE = 20_000  # rows behind the deciles; ranges, blanks, codes and levels always come from all rows
MOST_LEVELS = 20  # rarer levels share one bin
TAIL = 0.005  # the share of a column's values on either side of its "bulk"
RARE_LEVEL = "(a rare level)"  # the typical level of a column that has only rare ones
_DECILES = np.arange(1, 10) / 10
_DAY = np.timedelta64(86_400_000_000, "us")
_EPOCH = np.datetime64(0, "us")

type Summary = dict[str, Any]


def summarize(
    frame: pd.DataFrame,
    formulas: Sequence[Formula],
    weights: np.ndarray | None = None,
    *,
    withheld: Mapping[str, Collection[str]] = frozendict(),
    time: str | None = None,
) -> Summary:
    """Summarise the scores of `formulas`, and the columns that they use, on a typed frame.

    The levels in `withheld` are counted but not named. `time` is a column of times, if they are not dates.
    """
    rows = sample(len(frame), SAMPLE, weights)
    cells = {name: cells_of(frame[name]) for formula in formulas for name in formula.columns}
    codes = codes_of(*formulas)
    columns = {
        name: _levels(values, weights, withheld.get(name, ()))
        if isinstance(values, pd.Categorical)
        else _numbers(values, weights, rows, codes.get(name, ()))
        for name, values in cells.items()
    }
    sampled = {name: values[rows] for name, values in cells.items()}
    sampled = sampled or {"": rows}  # tells a constant formula how many rows there are
    scores = {}
    for formula in dict.fromkeys(formulas):
        # Time moves a trend's score for good, so what is summarised is the score at one fixed time.
        at = {name: columns[name]["typical"] for name in trends(formula, time, columns)}
        summary = _spread(scores_at(formula, sampled, at), None if weights is None else weights[rows], slice(None))
        scores[key(formula)] = {name: value for name, value in summary.items() if name not in ("range", "bulk")}
        scores[key(formula)] |= {"at": at} if at else {}
    return {"rows": round(effective_rows(len(frame), weights)), "columns": columns, "scores": scores}


def scores_at(formula: Formula, cells: Any, at: Mapping[str, float]) -> np.ndarray:
    """The scores with some columns fixed, each at a number or at a date in days since 1970."""
    fixed = {
        name: np.full(len(cells[name]), as_dates(value) if cells[name].dtype.kind == "M" else value)
        for name, value in at.items()
        if name in formula.columns
    }
    return formula.evaluate({name: cells[name] for name in formula.columns} | fixed if fixed else cells)


def with_accuracy(training: Summary, formula: Formula, gini: float, rows: int, basis: str) -> Summary:
    """Add the Gini that `check` is to hold a formula to, measured on `rows` rows that are described by `basis`."""
    if not np.isfinite(gini):
        return training
    entry = {"gini": float(gini), "rows": int(rows), "basis": basis}
    return {**training, "accuracy": {**training.get("accuracy", {}), key(formula): entry}}


def key(formula: Formula) -> str:
    """Names a formula's summaries, so that they still apply after another version is picked from the front.

    Saved models hold these keys. They depend on the tree and its clauses, and not on how either is printed.
    """

    def nodes(tree: Node) -> list[Any]:
        return [PRIMITIVES[node.op].name if node.args else [node.op, node.value] for node in walk(tree)]

    def said(clause: Clause) -> dict[str, Any]:
        return {name: value for name, value in asdict(clause).items() if value not in (None, ())}

    parts = [nodes(formula.tree), *([nodes(subject), said(clause)] for subject, clause in formula.clauses.items())]
    return hashlib.sha256(json.dumps(_canonical(parts), sort_keys=True).encode()).hexdigest()[:12]


def _canonical(value: Any) -> Any:
    """Plain JSON, in which equal numbers are written alike whatever their type."""
    if isinstance(value, dict):
        return {name: _canonical(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_canonical, value))
    return float(value) + 0.0 if isinstance(value, int | float | np.number) else str(value)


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


def _levels(cells: pd.Categorical, weights: np.ndarray | None, withheld: Collection[str]) -> Summary:
    totals = np.bincount(cells.codes.astype(np.intp) + 1, weights, len(cells.categories) + 1)
    filled = totals[1:]
    summary: Summary = {"blank": _short(totals[0] / totals.sum()), "typical": None}
    if not filled.any():
        return summary
    hidden = cells.categories.isin(withheld)
    shares = np.where(hidden, 0, filled / filled.sum())
    common = [code for code in np.argsort(-shares, kind="stable")[:MOST_LEVELS] if shares[code]]
    levels = {str(cells.categories[code]): _short(shares[code]) for code in common}
    counts = filled if weights is None else np.bincount(cells.codes[cells.codes >= 0])
    summary |= {
        "typical": next(iter(levels), RARE_LEVEL),
        "levels": levels,
        # Good and Turing: as many new rows will have an unseen level as had a level of their own here.
        "unseen": _short(np.count_nonzero(counts == 1) / len(cells)),
        "rows": round(effective_rows(len(cells), weights) * filled.sum() / totals.sum()),
    }
    if withheld:
        summary["withheld"] = {"levels": len(withheld), "share": _short(filled[hidden].sum() / filled.sum())}
    return summary


def _numbers(cells: np.ndarray, weights: np.ndarray | None, rows: np.ndarray, codes: Sequence[float]) -> Summary:
    """Codes are counted apart, each as a share of all rows: the range and the deciles are those of the other values."""
    values = as_numbers(cells)
    if cells.dtype.kind != "M":
        codes = sorted({*codes, *detect((some := values[rows])[np.isfinite(some)])})
    if not codes:
        return _spread(values, weights, rows)
    summary = _spread(np.where(np.isin(values, codes), np.nan, values), weights, rows)
    shares = [[float(code), _short(np.average(values == code, weights=weights))] for code in codes]
    return summary | {"blank": _short(np.average(np.isnan(values), weights=weights)), "codes": shares}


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
    least, *deciles, most = quantiles(some, [TAIL, *_DECILES, 1 - TAIL], weights).tolist()
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    edges = np.unique(deciles)
    if edges[-1] == high:
        # A heap at the maximum, such as the ones of a flag, gets a bin to itself.
        edges = np.unique([*edges[:-1], np.nextafter(high, -np.inf)])
    return summary | {
        "typical": deciles[4],
        "range": [low, high],
        "bulk": [least, most],
        "edges": edges.tolist(),
        "shares": [_short(share) for share in bin_shares(some, edges, weights)],
        "rows": round(effective_rows(len(some), weights)),
    }


def _short(share: Any) -> float:
    return float(f"{share:.5g}")

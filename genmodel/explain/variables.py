"""What each column does in a formula, in the company of the others: its importance and its effect."""

from collections.abc import Callable
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from genmodel import measure
from genmodel.formula import Formula
from genmodel.formula.cells import level_key
from genmodel.formula.tree import MEMBER, walk
from genmodel.record.summaries import RARE_LEVEL, as_dates, as_numbers, cells_of, quantiles, sample
from genmodel.table import as_frame
from genmodel.table.privacy import is_rare

MOST_LEVELS = 8
_SHUFFLED_ROWS = 20_000  # a larger table is sampled; a smaller one is shuffled several times over
_BACKGROUND = 200  # rows that an effect is averaged over
_GRID = np.linspace(0.01, 0.99, 50)


def importance(formula: Formula, frame: Any, target: np.ndarray, weights: np.ndarray | None = None) -> pd.DataFrame:
    """The Gini that is lost when one column is shuffled and the others stay, and its share of all that is lost.

    A column that matters only through an interaction is credited for it, as it would not be if taken alone.
    """
    frame = as_frame(frame)
    once = sample(len(frame), _SHUFFLED_ROWS, weights)
    rows = np.tile(once, ceil(_SHUFFLED_ROWS / 4 / len(once)))
    target, weights = np.asarray(target)[rows], None if weights is None else weights[rows]
    cells = {name: cells_of(frame[name])[rows] for name in formula.columns}
    generator = np.random.default_rng(0)
    if weights is None:
        donors = generator.permutation(len(rows))
    else:
        donors = generator.choice(len(rows), len(rows), p=weights / weights.sum())
    whole = measure.gini(target, formula.evaluate(cells), weights) if cells else 0.0
    # A typed formula may rank backwards; what it loses is then measured towards zero.
    lost = np.sign(whole) * np.array(
        [
            whole - measure.gini(target, formula.evaluate(cells | {name: values[donors]}), weights)
            for name, values in cells.items()
        ]
    )
    useful = lost.clip(min=0)
    table = pd.DataFrame({"column": list(cells), "gini_lost": lost, "share": useful / (useful.sum() or 1)})
    return table.sort_values("gini_lost", ascending=False, kind="stable", ignore_index=True)


def effect(
    formula: Formula,
    frame: Any,
    name: str,
    weights: np.ndarray | None = None,
    link: Callable[[np.ndarray], np.ndarray] | None = None,
) -> pd.DataFrame:
    """Partial dependence: the mean score, through `link`, if every row had each of a column's values in turn.

    A number or date runs from its 1st to its 99th percentile. A category gets the levels that the formula names and
    the commonest of the others, but no rare one by name. A last, blank value is added if the column has blanks.
    """
    frame = as_frame(frame)
    rows = sample(len(frame), _SHUFFLED_ROWS, weights)
    chances = None if weights is None else weights[rows] / weights[rows].sum()
    grid = _grid(formula, name, frame[name].iloc[rows], chances)
    if len(rows) > _BACKGROUND:
        rows = np.random.default_rng(0).choice(rows, _BACKGROUND, replace=chances is not None, p=chances)
        chances = None
    cells = {other: cells_of(frame[other])[np.tile(rows, len(grid))] for other in formula.columns}
    scores = formula.evaluate(cells | {name: cells_of(grid).repeat(len(rows))})
    values = np.ma.masked_invalid(link(scores) if link else scores).reshape(len(grid), len(rows))
    return pd.DataFrame({"value": grid, "effect": np.ma.filled(np.ma.average(values, 1, chances), np.nan)})


def _grid(formula: Formula, name: str, cells: pd.Series, weights: np.ndarray | None) -> pd.Series:
    filled = cells.notna().to_numpy()
    if cells.dtype.kind == "O":
        tests = [node for node in walk(formula.tree) if node.op == MEMBER and node.column == name]
        named = {level_key(level) for node in tests for level in node.value[1]}
        counts = cells.value_counts()
        seen = [level for level, count in counts.items() if count]
        rare = set(counts.index[is_rare(counts)])
        others = [level for level in seen if level_key(level) not in named and level not in rare]
        others = others[: max(MOST_LEVELS - len(named), 1)] or [RARE_LEVEL] * any(
            level_key(level) not in named for level in seen
        )
        grid = pd.Series([level for level in seen if level_key(level) in named] + others, dtype="category")
    elif filled.any():
        numbers = as_numbers(cells)[filled].astype(float)
        points = quantiles(numbers, _GRID, None if weights is None else weights[filled])
        if (distinct := np.unique(numbers)).size <= 12:
            points = distinct
        else:
            # Even steps as well as percentiles, or a skewed column's long tail would be drawn as one straight line.
            points = np.union1d(points, np.linspace(points[0], points[-1], 25))
        grid = pd.Series(as_dates(points) if cells.dtype.kind == "M" else points)
    else:
        grid = cells.iloc[:0].reset_index(drop=True)
    return grid if filled.all() else grid.reindex(range(len(grid) + 1))

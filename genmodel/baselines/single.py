"""Each column's power to rank on its own, and the best one as a formula."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from genmodel import measure
from genmodel.baselines import linear
from genmodel.baselines.design import Design, terms_of
from genmodel.formula import Formula
from genmodel.formula.tree import COLUMN, call
from genmodel.table import families, offsets
from genmodel.table.evidence import evidence, split
from genmodel.table.predictors import Number, Predictors
from genmodel.table.rows import Rows

_ROWS = 20_000
_PRIOR = 10  # rows' worth of the overall mean in each level's mean


class Columns:
    """Each column as a score: a number with its blanks at either end, or a category by its levels' means."""

    def __init__(self, rows: Rows, seed: int) -> None:
        rows = offsets.absorbed(families.settled(rows)).sample(_ROWS, seed)
        self._rows, self._halves = rows, halves = split(rows, evidence(rows), 2, seed)
        self._names, self._scores, self._signed, numbers = [], [], [], Predictors(rows).numbers
        for name, values in rows.frame.items():
            if name == rows.offset:
                continue
            category = isinstance(values.dtype, pd.CategoricalDtype)
            for each in (
                [_level_means(values.cat.codes.to_numpy(), rows, halves)]
                if category
                else _orders(numbers.get(name), len(rows))
            ):
                self._names.append(name)
                self._scores.append((each / (np.abs(each).max() or 1)).astype(np.float32))
                self._signed.append(category)

    @cached_property
    def powers(self) -> pd.Series:
        """Each column's Gini in the better direction, strongest first."""
        ginis = self._ginis(slice(None))
        strengths = pd.Series(np.where(self._signed, ginis, np.abs(ginis)), index=self._names)
        return strengths.groupby(level=0, sort=False).max().sort_values(ascending=False, kind="stable")

    @property
    def out_of_fold(self) -> float:
        """The Gini on each half of the rows of the column, and the direction, that is best on the other half."""
        if not np.ptp(self._halves):
            return 0.0
        ginis = np.array([self._ginis(self._halves == half) for half in (0, 1)])
        signs = np.where(self._signed, 1, np.sign(ginis))
        return float(np.mean([(signs[h] * ginis[1 - h])[(signs[h] * ginis[h]).argmax()] for h in (0, 1)]))

    def _ginis(self, part: np.ndarray | slice) -> np.ndarray:
        target, weights = self._rows.target[part], None if self._rows.weights is None else self._rows.weights[part]
        return np.nan_to_num(measure.gini(target, [scores[part] for scores in self._scores], weights))


def powers(rows: Rows, seed: int) -> pd.Series:
    return Columns(rows, seed).powers


def is_raw(rows: Rows) -> bool:
    """Whether `best_column` may be a mere order. A log link or an offset needs a sum on its own scale."""
    return rows.offset is None and not rows.distribution.exponential


def best_column(rows: Rows, name: str, seed: int) -> Formula:
    """A number or its negative, with blanks and codes at the better end; a category by its levels' shrunken effects."""
    predictors = Predictors(rows := families.settled(rows), [name])
    terms, rows = terms_of(predictors, name), rows.sample(_ROWS, seed)
    if not (terms and terms[0].op == COLUMN and is_raw(rows)):
        design = Design(rows, [name], seed)
        return design.formula(linear.ridge(design))
    clause = predictors.numbers[name].clause
    fills = clause.held if clause.held and len(terms) > 1 else [clause.fill]
    if name == rows.trend:
        clause = replace(clause, held=None)
    candidates = [
        Formula(tree, {terms[0]: replace(clause, fill=fill)})
        for tree in (terms[0], call("neg", terms[0]))
        for fill in fills
    ]
    return max(candidates, key=lambda formula: measure.gini(rows.target, formula.evaluate(rows.frame), rows.weights))


def _orders(number: Number | None, count: int) -> list[np.ndarray]:
    """The numbers, with blanks and codes lowest and then highest. Centred, or timestamps would tie in float32."""
    numbers = number.amounts(slice(None)) if number else np.full(count, np.nan)
    blank = np.isnan(numbers)
    if blank.all():
        return [np.zeros(len(numbers))]
    filled = numbers[~blank]
    fills = (filled.min(), filled.max()) if blank.any() else (0,)
    return [np.where(blank, fill, numbers) - np.median(filled[:101]) for fill in fills]


def _level_means(codes: np.ndarray, rows: Rows, halves: np.ndarray) -> np.ndarray:
    """The mean target of each row's level in the other half of the rows, so that many levels earn nothing."""
    weights, places = rows.relative_weights, 2 * (codes.astype(np.intp) + 1)
    centred = rows.target - np.average(rows.target, weights=weights)
    totals, counts = (np.bincount(places + halves, v, places.max() + 2) for v in (weights * centred, weights))
    return (totals / (counts + _PRIOR))[places + 1 - halves]

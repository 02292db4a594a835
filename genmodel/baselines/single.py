"""Each column's power to rank on its own, and the best one as a formula."""

from dataclasses import replace

import numpy as np
import pandas as pd

from genmodel import measure
from genmodel.baselines import linear
from genmodel.baselines.design import Design, terms_of
from genmodel.formula import Formula
from genmodel.formula.tree import COLUMN, call
from genmodel.table.evidence import evidence, split
from genmodel.table.predictors import Number, Predictors
from genmodel.table.rows import Rows

_ROWS = 20_000
_PRIOR = 10  # rows' worth of the overall mean in each level's mean


def powers(rows: Rows, seed: int) -> pd.Series:
    """Each column's Gini in the better direction, strongest first."""
    rows = rows.sample(_ROWS, seed)
    rows, halves = split(rows, evidence(rows), 2, seed)
    names, scores, signed, numbers = [], [], [], Predictors(rows).numbers
    for name, values in rows.frame.items():
        category = isinstance(values.dtype, pd.CategoricalDtype)
        for each in (
            [_level_means(values.cat.codes.to_numpy(), rows, halves)]
            if category
            else _orders(numbers.get(name), len(rows))
        ):
            names.append(name)
            scores.append((each / (np.abs(each).max() or 1)).astype(np.float32))
            signed.append(category)
    ginis = np.nan_to_num(measure.gini(rows.target, scores, rows.weights))
    strengths = pd.Series(np.where(signed, ginis, np.abs(ginis)), index=names)
    return strengths.groupby(level=0, sort=False).max().sort_values(ascending=False, kind="stable")


def best_column(rows: Rows, name: str, seed: int) -> Formula:
    """A number or its negative, with blanks and codes at the better end; a category by its levels' shrunken effects."""
    predictors = Predictors(rows, [name])
    terms, rows = terms_of(predictors, name), rows.sample(_ROWS, seed)
    if not (terms and terms[0].op == COLUMN):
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

"""The linear baselines' preparation: median fills, missing flags, caps and one-hot levels, all as formula terms."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from genmodel.baselines.solver import Problem
from genmodel.formula import Clause, Formula, Node, cells, sums
from genmodel.formula.evaluation import Program
from genmodel.formula.tree import COLUMN, column, constant, member, missing
from genmodel.table.rows import Rows

MAX_LEVELS = 100  # of one category; rarer ones join the commonest, which is the reference
MAX_TERMS = 2_500
_CELLS, _PRODUCTS = 15_000_000, 5_000_000_000  # of the matrix, and for its Gram matrix; past either, rows are sampled
_FOLDS = 5
_MEDIAN_ROWS = 20_000


def prepare(name: str, values: pd.Series) -> tuple[list[Node], Clause]:
    """A column's terms, and the clause that makes them finite on any row."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        blank, *counts = np.bincount(values.cat.codes.to_numpy().astype(np.intp) + 1).tolist()
        common = [code for code in np.argsort(np.negative(counts), kind="stable")[1 : MAX_LEVELS + 1] if counts[code]]
        terms, clause = [member(name, [values.cat.categories[code]]) for code in common], Clause(fill="")
    else:
        origin = values.min().date() if values.dtype.kind == "M" and values.notna().any() else None
        numbers = cells.days(values, name, origin) if origin else values.to_numpy()
        filled = numbers[~np.isnan(numbers)]
        if not len(filled):
            return [], Clause()
        blank, held = len(filled) < len(numbers), (float(filled.min()), float(filled.max()))
        median = float(np.median(filled[:: len(filled) // _MEDIAN_ROWS + 1]))
        terms, clause = [column(name)] if held[0] < held[1] else [], Clause(origin, median, held)
    return [*terms, missing(name)] if 0 < blank <= len(values) - 1 else terms, clause


class Design:
    """The standardised terms of some columns. Columns past `MAX_TERMS` are left out, so give the strongest first."""

    def __init__(self, rows: Rows, names: Iterable[str], seed: int = 0) -> None:
        self.terms: list[Node] = []
        self.clauses: dict[Node, Clause] = {}
        for name in names:
            terms, clause = prepare(name, rows.frame[name])
            if len(self.terms) + len(terms) <= MAX_TERMS:
                self.terms += terms
                self.clauses[column(name)] = clause
        place = {name: i for i, name in enumerate(rows.frame.columns)}
        self.terms.sort(key=lambda term: place[term.column])

        width = len(self.terms) + 1
        self.sampled = rows.sample(max(min(_CELLS // width, _PRODUCTS // width**2), 10_000), seed)
        folds = self.sampled.folds(_FOLDS, seed)
        self.order = np.argsort(folds.astype(np.int8), kind="stable")
        weights = self.sampled.relative_weights[self.order]
        matrix = Program([constant(1), *self.terms], self.clauses)(self.sampled.frame)
        self.centres, self.scales = np.zeros(width - 1), np.ones(width - 1)
        for i, (term, values) in enumerate(zip(self.terms, matrix[1:])):
            self.centres[i], spread = standardise(values, self.sampled.relative_weights)
            # A rare flag is scaled as a common one would be, so that the penalty shrinks it the more.
            self.scales[i] = spread if term.op == COLUMN else max(spread, 0.25)
            np.multiply(values.take(self.order), spread / self.scales[i], out=values)
        edges = np.unique(np.append(0, np.bincount(folds).cumsum()))
        self.problem = Problem(matrix, self.sampled.target[self.order], weights, rows.binary, edges)

    def in_units(self, beta: np.ndarray) -> np.ndarray:
        """Coefficients of the standardised terms, or columns of them, as those of the terms themselves."""
        slopes = (beta[1:].T / self.scales).T
        return np.concatenate([[beta[0] - self.centres @ slopes], slopes])

    def formula(self, beta: np.ndarray) -> Formula:
        slopes = [float(f"{slope:.6g}") for slope in beta[1:] / self.scales]
        intercept = beta[0] - self.centres @ slopes
        # A large intercept offsets large terms, and needs the digits that their spread calls for.
        spread = np.abs(beta[1:]).sum() or abs(intercept) or 1
        intercept = round(float(intercept), 6 - int(np.floor(np.log10(spread))))
        terms = tuple((slope, term) for slope, term in zip(slopes, self.terms) if slope)
        return Formula(sums.join(sums.Sum(intercept, terms)), self.clauses)


def standardise(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Centre and scale in place, giving the mean and the standard deviation; 1 for that if the values are constant."""
    low, high = values.min(), values.max()
    reach = max(-low, high) or 1.0  # dividing by it first keeps squares from overflowing
    values /= reach
    centre = weights @ values / weights.sum() if low < high else values[0]
    values -= centre
    spread = np.sqrt(weights @ values**2 / weights.sum()) or 1 / reach
    values /= spread
    return float(centre * reach), float(spread * reach)

"""A formula line by line: how much each moves the score, and what it says."""

import numpy as np
import pandas as pd

from genmodel.explain.sentences import sentence
from genmodel.formula import Formula, printing, sums
from genmodel.formula.lines import lines_of


def line_values(formula: Formula, frame: pd.DataFrame) -> np.ndarray:
    """What each line adds to each row's sum: a row of values for each line."""
    lines = lines_of(formula.tree)
    trees = [sums.join(sums.Sum(0, line.terms), formula.clauses) for line in lines]
    return formula.values(frame, trees) if trees else np.empty((0, len(frame)))


def line_table(
    formula: Formula, frame: pd.DataFrame, weights: np.ndarray | None = None, subject: str = "the score"
) -> pd.DataFrame:
    """A row for each line. Its `importance` is its standard deviation over the rows, as a share of all the lines'."""
    lines, values = lines_of(formula.tree), np.nan_to_num(line_values(formula, frame))
    values /= np.abs(values).max(initial=0) or 1
    values -= np.average(values, axis=1, weights=weights)[:, None]
    spreads = np.sqrt(np.average(values**2, axis=1, weights=weights))
    return pd.DataFrame(
        {
            "columns": [", ".join(line.columns) for line in lines],
            "kind": [line.kind for line in lines],
            "importance": spreads / (spreads.sum() or 1),
            "expression": [printing.show(sums.join(sums.Sum(0, line.terms))) for line in lines],
            "sentence": [sentence(line, formula, subject) for line in lines],
        }
    )

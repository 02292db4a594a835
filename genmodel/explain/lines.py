"""A formula line by line: how much each moves the score, and what it says."""

import numpy as np
import pandas as pd

from genmodel.explain.sentences import sentence
from genmodel.formula import Formula, printing, sums
from genmodel.formula.lines import Line, lines_of
from genmodel.formula.tree import CONSTANT, MISSING, column


def line_values(formula: Formula, frame: pd.DataFrame) -> np.ndarray:
    """What each line adds to each row's sum: a row of values for each line."""
    lines = lines_of(formula.tree)
    trees = [sums.join(sums.Sum(0, line.terms), formula.clauses) for line in lines]
    return formula.values(frame, trees) if trees else np.empty((0, len(frame)))


def line_table(
    formula: Formula,
    frame: pd.DataFrame,
    weights: np.ndarray | None = None,
    subject: str = "the score",
    offset: str | None = None,
    neutral_blanks: bool = False,
) -> pd.DataFrame:
    """A row for each line. Its `importance` is its standard deviation over the rows, as a share of all the lines'.

    An `offset` is given, not fitted, so it has no importance. `neutral_blanks` says that the formula was fitted so.
    """
    lines, values = lines_of(formula.tree), np.nan_to_num(line_values(formula, frame))
    weights = np.ones(len(frame)) if weights is None else weights  # NumPy cannot average no lines without them
    values /= np.abs(values).max(initial=0) or 1
    values -= np.average(values, axis=1, weights=weights)[:, None]
    spreads = np.sqrt(np.average(values**2, axis=1, weights=weights))
    given = [line.terms == ((1, column(offset)),) if offset else False for line in lines]
    spreads[given] = 0

    def said(line: Line) -> str:
        valued = tuple(entry for entry in line.terms if entry[1].op != MISSING)
        if neutral_blanks and 0 < len(valued) < len(line.terms):
            return f"{sentence(line._replace(terms=valued), formula, subject, frame)[:-1]}; a blank is neutral."
        return sentence(line, formula, subject, frame)

    return pd.DataFrame(
        {
            "columns": [", ".join(line.columns) for line in lines],
            "kind": ["offset" if fixed else line.kind for line, fixed in zip(lines, given)],
            "importance": spreads / (spreads.sum() or 1),
            "expression": [printing.show(sums.join(sums.Sum(0, line.terms))) for line in lines],
            "sentence": [
                f"{offset} is the offset: it is added as it stands." if fixed else said(line)
                for line, fixed in zip(lines, given)
            ],
        }
    )


def term_table(
    formula: Formula, frame: pd.DataFrame, target: np.ndarray, weights: np.ndarray | None = None
) -> pd.DataFrame:
    """A row for each term, with the `rows` that its weight rests on, and their `mean` target.

    Those are the rows that pass a test, the rows on the sloping side of a bend, and all rows for any other term.
    """
    weights, rows = np.ones(len(frame)) if weights is None else weights, []
    for line in lines_of(formula.tree):
        for weight, term in line.terms:
            factors = term.args if line.kind == "interaction" else (term,)
            active = np.ones(len(frame), dtype=bool)
            for factor, values in zip(factors, formula.values(frame, factors)):
                if factor.op in ("min", "max") and factor.args[1].op == CONSTANT:
                    active &= values != factor.args[1].value
                elif np.isin(values, (0, 1)).all():
                    active &= values == 1
            mean = np.average(target[active], weights=weights[active]) if active.any() else np.nan
            rows.append((", ".join(line.columns), printing.show(term), weight, int(active.sum()), mean))
    return pd.DataFrame(rows, columns=["line", "term", "weight", "rows", "mean"])

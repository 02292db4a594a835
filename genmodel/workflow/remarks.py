"""Notes on what a fit found: codes in the columns, and rules that are too good to be true."""

from collections.abc import Collection, Iterator
from itertools import combinations

import numpy as np

from genmodel.errors import counted, listed, quoted
from genmodel.formula import Formula, printing
from genmodel.table.leaks import MIN_ROWS, SLIPS
from genmodel.table.predictors import Predictors
from genmodel.table.rows import Rows

NEAR_PERFECT = 0.99  # Gini
_FEWEST_EVENTS = 20
_PAIRED_COLUMNS, _SAMPLE, _NAMED_COLUMNS = 60, 2_000, 8


def on_codes(predictors: Predictors) -> Iterator[str]:
    found = []
    for name, number in predictors.numbers.items():
        if any(number.coded):
            codes = " or ".join(printing.number(code) for code, rows in zip(number.clause.codes, number.coded) if rows)
            found.append(f"{codes} in {quoted(name)} ({counted(sum(number.coded), 'row')})")
    if found:
        more = f" and others in {counted(len(found) - _NAMED_COLUMNS, 'column')}" if found[_NAMED_COLUMNS:] else ""
        yield (
            f"Taken as codes, not amounts: {', '.join(found[:_NAMED_COLUMNS])}{more}. Each may have an effect of its "
            "own. To merge one with the blanks, give --blank COL=VALUE."
        )


def on_leaks(rows: Rows, formula: Formula, gini: float, keep: Collection[str]) -> Iterator[str]:
    """Real outcomes are uncertain: a rule that all but never errs has probably been told the answer."""
    if not rows.binary or len(rows) < MIN_ROWS or rows.rarer_count < _FEWEST_EVENTS:
        return
    advice = "If one of them is known only after the outcome, leave it out with --drop."
    if pair := _deciding_pair(rows.sample(_SAMPLE, 0), keep):
        yield f"Likely leak: comparing {quoted(pair[0])} with {quoted(pair[1])} all but tells the outcome. {advice}"
    elif gini >= NEAR_PERFECT and not set(formula.columns) & set(keep):
        yield f"Likely leak: a formula of {listed(formula.columns)} ranks almost perfectly (Gini {gini:.3f}). {advice}"


def _deciding_pair(rows: Rows, keep: Collection[str]) -> tuple[str, str] | None:
    """Two numbers, or two dates, whose order or equality gives the outcome, whether or not the search finds that."""
    usable = [name for name, kind in rows.frame.dtypes.items() if kind.kind in "fM" and name not in keep]
    columns = {name: rows.frame[name].to_numpy() for name in usable[:_PAIRED_COLUMNS]}
    event = rows.target > 0
    allowed = SLIPS * min(event.sum(), (~event).sum())
    for (first, ours), (second, theirs) in combinations(columns.items(), 2):
        if ours.dtype.kind == theirs.dtype.kind:
            for rule in (ours > theirs, ours < theirs, ours == theirs):
                errors = np.count_nonzero(rule != event)
                if min(errors, len(rows) - errors) <= allowed:
                    return first, second
    return None

"""Which rows are fitted and which are judged."""

from dataclasses import dataclass

import numpy as np

from genmodel.errors import GenmodelError
from genmodel.report.result import Design
from genmodel.table.rows import Rows

HELD_TENTHS = 3
FOLDS = 5
SMALL_UNITS, SMALL_EVENTS = 1_500, 100  # with fewer, a holdout would judge on too little
CROSS_VALIDATED_ROWS = 20_000  # with more, six searches would take too long


@dataclass(frozen=True, eq=False)
class Split:
    design: Design
    training: Rows
    judged: Rows
    folds: np.ndarray | None = None  # each row's, under cross-validation
    notes: tuple[str, ...] = ()


def split(rows: Rows, times: np.ndarray | None, test: Rows | None, seed: int) -> Split:
    if test is not None:
        return _apart("test file", rows, test, seed)
    if times is not None:
        late = _latest(times)
        return _apart("latest rows", rows.take(np.flatnonzero(~late)), rows.take(np.flatnonzero(late)), seed)
    if rows.unit_count < 2 * FOLDS or rows.rarer_count < FOLDS:
        return Split("training rows", rows, rows)
    if (rows.unit_count < SMALL_UNITS or rows.rarer_count < SMALL_EVENTS) and len(rows) <= CROSS_VALIDATED_ROWS:
        return Split("cross-validation", rows, rows, rows.folds(FOLDS, seed))
    held = rows.folds(10, seed) < HELD_TENTHS
    return _apart("holdout", rows.take(np.flatnonzero(~held)), rows.take(np.flatnonzero(held)), seed)


def _latest(times: np.ndarray) -> np.ndarray:
    """About the last three tenths of the rows. Rows of one moment stay together."""
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 2:
        raise GenmodelError("every row has the same time, so there are no later rows to judge on")
    earlier = counts.cumsum()[:-1] / len(times)
    return times > moments[np.abs(earlier - (1 - HELD_TENTHS / 10)).argmin()]


def _apart(design: Design, training: Rows, judged: Rows, seed: int) -> Split:
    """A group with rows on both sides is given to one side at random, and loses its rows on the other."""
    notes: tuple[str, ...] = ()
    if training.groups is not None and judged.groups is not None:
        both = np.random.default_rng(seed).permutation(np.intersect1d(training.groups, judged.groups))
        if len(both):
            for_judging, for_fitting = np.split(both, [max(len(both) * HELD_TENTHS // 10, 1)])
            unfitted, unjudged = np.isin(training.groups, for_judging), np.isin(judged.groups, for_fitting)
            training, judged = training.take(np.flatnonzero(~unfitted)), judged.take(np.flatnonzero(~unjudged))
            notes = (
                f"{len(both):,} groups had rows to fit and rows to judge. Each was given to one side, which leaves "
                f"out {unfitted.sum():,} rows from the fit and {unjudged.sum():,} from the judging.",
            )
    if not (len(training) and np.ptp(training.target)):
        raise GenmodelError(f"there is nothing to rank: the target does not vary in the {len(training):,} rows to fit")
    return Split(design, training, judged, notes=notes)

"""Which rows are fitted and which are judged."""

from dataclasses import dataclass, replace

import numpy as np

from genmodel.errors import GenmodelError
from genmodel.report.result import Design
from genmodel.table import families
from genmodel.table.evidence import cells, evidence
from genmodel.table.rows import Rows

HELD_TENTHS = 3
FOLDS = 5
SMALL_UNITS, SMALL_EVENTS = 1_500, 100  # with fewer, a holdout would judge on too little
CROSS_VALIDATED_ROWS = 20_000  # with more, six searches would take too long
BLOCKS = 10  # stretches of time, which are compared with each other in place of single rows


@dataclass(frozen=True, eq=False)
class Split:
    """Without `fitted`, the saved model is itself judged. With them, its method is: once for each fold."""

    design: Design
    final: Rows  # what the saved model is fitted on
    judged: Rows
    fitted: tuple[Rows, ...] = ()  # for each fold, the rows that its models are fitted on
    folds: np.ndarray | None = None  # each judged row's
    times: np.ndarray | None = None  # each judged row's, if they are the latest
    counted: bool = False  # whether a judged row's weight is so many independent observations
    notes: tuple[str, ...] = ()

    @property
    def refitted(self) -> bool:
        """Whether one fit of some rows is judged, and the saved model is a second fit, of all."""
        return len(self.fitted) == 1

    def with_family(self) -> Split:
        """Where the family or Tweedie's power is open, the rows to fit settle it for every part."""
        chosen = families.settled(self.fitted[0] if self.refitted else self.final)
        if chosen.family is None:
            return self
        parts = (self.final, self.judged, *self.fitted)
        final, judged, *fitted = (replace(rows, family=chosen.family, power=chosen.power) for rows in parts)
        for rows in (final, judged):
            families.require_possible(rows)
        return replace(self, final=final, judged=judged, fitted=tuple(fitted))

    def saving_all(self, rows: Rows) -> Split:
        """A holdout after which the saved model is fitted on all `rows`."""
        if self.design != "holdout":
            return self
        final, folds = replace(rows, weight_kind=self.final.weight_kind), np.zeros(len(self.judged), dtype=int)
        return replace(self, final=final, fitted=(self.final,), folds=folds)


def split(rows: Rows, times: np.ndarray | None, test: Rows | None, seed: int) -> Split:
    if times is not None:
        return _by_time(rows, times, seed)
    if counted := _are_counts(rows):
        rows = replace(rows, weight_kind="count")
    if test is not None:
        fitted, judged, notes = _apart(rows, test, seed)
        return Split("test file", _rankable(_part(rows, fitted)), _part(test, judged), counted=counted, notes=notes)
    if counted:
        return _by_count(rows, seed)
    whole = _with_whole_cells(rows)
    if whole.unit_count < 2 * FOLDS or whole.rarer_count < FOLDS:
        return Split("training rows", rows, whole)
    if (whole.unit_count < SMALL_UNITS or whole.rarer_count < SMALL_EVENTS) and len(rows) <= CROSS_VALIDATED_ROWS:
        folds = whole.folds(FOLDS, seed)
        others = tuple(_part(rows, folds != fold) for fold in range(FOLDS))
        return Split("cross-validation", rows, whole, others, folds)
    held = whole.folds(10, seed) < HELD_TENTHS
    return Split("holdout", _rankable(_part(rows, ~held)), _part(whole, held))


def latest(times: np.ndarray) -> np.ndarray:
    """Marks about the last three tenths of the rows. Rows of one moment stay together; those of none are early."""
    moments, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(moments) < 2:
        raise GenmodelError("every row has the same time, so there are no later rows to judge on")
    earlier = counts.cumsum()[:-1] / counts.sum()
    return times > moments[np.abs(earlier - (1 - HELD_TENTHS / 10)).argmin()]


def blocks(rows: Rows, times: np.ndarray) -> np.ndarray:
    """Each row's stretch of time. Groups stay whole, and stand in for stretches if there are too few of those."""
    moments = times[np.unique(rows.units, return_index=True)[1]][rows.units]
    edges = np.quantile(moments, np.arange(1, BLOCKS) / BLOCKS, method="lower")
    stretches = np.unique(np.searchsorted(edges, moments), return_inverse=True)[1]
    return stretches if stretches.max() + 1 >= BLOCKS / 2 else rows.units


def dealt(rows: Rows, count: int, seed: int) -> np.ndarray:
    """The weight that each row has in each of `count` parts, when those whom it counts are dealt out at random."""
    assert rows.weights is not None
    people = np.maximum(np.rint(rows.weights), 1).astype(np.int64)
    parts = np.random.default_rng(seed).multinomial(people, np.full(count, 1 / count))
    return parts * (rows.weights / people)[:, None]


def _by_time(rows: Rows, times: np.ndarray, seed: int) -> Split:
    late = latest(times)
    early, later = _part(rows, ~late), _part(rows, late)
    fitted, judged, notes = _apart(early, later, seed)
    early, folds = _part(early, fitted), np.zeros(np.count_nonzero(judged), dtype=int)
    if not (len(early) and np.ptp(early.target)):
        note = "The target does not vary in the earlier rows, so nothing could be fitted on them to judge the method."
        return Split("training rows", rows, rows, notes=(note,))
    return Split("latest rows", rows, _part(later, judged), (early,), folds, times[late][judged], notes=notes)


def _are_counts(rows: Rows) -> bool:
    """Cells that scatter more than counts would cannot be split: both sides would share each cell's own error."""
    if rows.weights is None or rows.groups is not None or rows.exposed or rows.sigma:
        return False
    people = evidence(rows).people
    return people is not None and bool(np.allclose(people, rows.weights))


def _by_count(rows: Rows, seed: int) -> Split:
    """It is the people, not the rows that count them, who are held out."""
    assert rows.weights is not None
    total, rarer = counts(rows)
    if total < 2 * FOLDS or rarer < FOLDS:
        return Split("training rows", rows, rows, counted=True)

    def weighing(weights: np.ndarray) -> Rows:
        return _part(replace(rows, weights=weights), weights > 0)

    if (total < SMALL_UNITS or rarer < SMALL_EVENTS) and len(rows) <= CROSS_VALIDATED_ROWS:
        parts = dealt(rows, FOLDS, seed)
        others = tuple(weighing(np.delete(parts, fold, axis=1).sum(axis=1)) for fold in range(FOLDS))
        row, folds = np.nonzero(parts)
        judged = replace(rows.take(row), weights=parts[row, folds])
        return Split("cross-validation", rows, judged, others, folds, counted=True)
    held, rest = np.split(dealt(rows, 10, seed), [HELD_TENTHS], axis=1)
    return Split("holdout", weighing(rest.sum(axis=1)), weighing(held.sum(axis=1)), counted=True)


def counts(rows: Rows) -> tuple[int, int]:
    """How many the rows count in all, and how many with another target than the commonest."""
    totals = np.bincount(np.unique(rows.target, return_inverse=True)[1], rows.weights)
    return round(totals.sum()), round(totals.sum() - totals.max())


def _with_whole_cells(rows: Rows) -> Rows:
    """Where a table has a weighted row for each outcome of a cell, either row alone would misstate the cell's rate."""
    if rows.weights is None or rows.groups is not None or not rows.binary:
        return rows
    cell = cells(rows)
    tabulated = cell.max() < 0.75 * len(rows) and np.bincount(2 * cell + rows.target.astype(int)).max() == 1
    return replace(rows, groups=cell) if tabulated else rows


def _apart(fitted: Rows, judged: Rows, seed: int) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """Marks the rows that stay on each side. A group with rows on both is given to one at random."""
    if fitted.groups is None or judged.groups is None or not len(both := np.intersect1d(fitted.groups, judged.groups)):
        return np.ones(len(fitted), dtype=bool), np.ones(len(judged), dtype=bool), ()
    both = np.random.default_rng(seed).permutation(both)
    for_judging, for_fitting = np.split(both, [max(len(both) * HELD_TENTHS // 10, 1)])
    unfitted, unjudged = np.isin(fitted.groups, for_judging), np.isin(judged.groups, for_fitting)
    note = (
        f"{len(both):,} groups had rows to fit and rows to judge. Each was given to one side, which leaves "
        f"out {unfitted.sum():,} rows from the fit that was judged and {unjudged.sum():,} from the judging."
    )
    return ~unfitted, ~unjudged, (note,)


def _part(rows: Rows, marked: np.ndarray) -> Rows:
    return rows if marked.all() else rows.take(np.flatnonzero(marked))


def _rankable(rows: Rows) -> Rows:
    if not (len(rows) and np.ptp(rows.target)):
        raise GenmodelError(f"there is nothing to rank: the target does not vary in the {len(rows):,} rows to fit")
    return rows

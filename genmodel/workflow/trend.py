"""Whether the time should enter a model as a trend. Only the rows that the model is fitted on have a say."""

from dataclasses import replace

import numpy as np
from scipy import special

from genmodel import measure
from genmodel.baselines import linear
from genmodel.baselines.design import Design
from genmodel.measure.errors import row_log_losses
from genmodel.table.chronology import as_times
from genmodel.table.rows import Rows
from genmodel.workflow.splits import blocks, latest

_ROWS = 20_000
_FEWEST_ROWS = 15
_LEAST_GAIN = 0.01  # of the loss on the later rows


def settled(rows: Rows, seed: int) -> Rows:
    """The rows without their column of times, unless its trend wins or it is the only column."""
    if rows.trend is None or is_alone(rows) or wins(rows, rows.trend, seed):
        return rows
    return replace(rows, frame=rows.frame.drop(columns=rows.trend), trend=None)


def is_alone(rows: Rows) -> bool:
    """Whether there is only one predictor."""
    return rows.frame.shape[1] - (rows.offset is not None) == 1


def wins(rows: Rows, name: str, seed: int) -> bool:
    """Whether ridge, fitted on the earlier rows, clearly predicts the later ones better with a straight trend."""
    rows = replace(rows.sample(_ROWS, seed), trend=name)
    times = as_times(rows.frame[name])
    if times is None or len(rows) < _FEWEST_ROWS or len(np.unique(times[~np.isnan(times)])) < 3:
        return False
    late = latest(times)
    early, later = rows.take(np.flatnonzero(~late)), rows.take(np.flatnonzero(late))
    if early.unit_count < 5 or later.unit_count < 2 or not np.ptp(early.target):
        return False
    others = [other for other in rows.frame if other not in (name, rows.offset)]
    without, with_it = (_losses(early, later, names, seed) for names in (others, [name, *others]))
    gains = np.bincount(blocks(later, times[late]), without - with_it)
    error = gains.std(ddof=1) * np.sqrt(len(gains))
    return bool(gains.sum() > max(special.stdtrit(len(gains) - 1, 0.99) * error, _LEAST_GAIN * without.sum()))


def _losses(early: Rows, later: Rows, names: list[str], seed: int) -> np.ndarray:
    design = Design(early, names, seed)
    scores = design.formula(linear.ridge(design)).evaluate(later.frame)
    losses = row_log_losses(later.target, measure.logistic(scores)) if later.binary else (later.target - scores) ** 2
    return losses * later.relative_weights

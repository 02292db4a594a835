"""From scores to what is predicted for each row: the amount for its exposure, and an interval about that."""

import warnings
from numbers import Real
from typing import Any

import numpy as np

from genmodel.errors import GenmodelError, GenmodelWarning, counted, quoted
from genmodel.formula.cells import numbers
from genmodel.record.model import ModelRecord
from genmodel.record.noise import Noise
from genmodel.record.summaries import key


def exposures(model: ModelRecord, cells: Any) -> np.ndarray | None:
    """Each row's exposure, if the model has one. One that is below 0 is a blank."""
    if (name := model.roles.exposure) is None:
        return None
    values = numbers(cells[name], name)
    return np.where((values >= 0) & (values < np.inf), values, np.nan)


def no_exposure(name: str) -> GenmodelError:
    return GenmodelError(
        f"the table has no column {quoted(name)}, the exposure that a predicted amount is for: "
        "add it, with 1 for one unit, or take the score, which is the rate"
    )


def warn_of_blank_exposures(model: ModelRecord, count: int) -> None:
    if count:
        message = f"the exposure {quoted(model.roles.exposure)} is blank or negative in {counted(count, 'row')}"
        warnings.warn(f"{message}, whose prediction is blank", GenmodelWarning, stacklevel=4)


def predictions(model: ModelRecord, scores: np.ndarray, exposed: np.ndarray | None) -> np.ndarray:
    return model.calibrate(scores) if exposed is None else model.calibrate(scores) * exposed


def noise_of(model: ModelRecord, level: float) -> Noise:
    """What gives the formula's intervals, if it can have them at this level."""
    if model.binary:
        raise GenmodelError("prediction intervals are for amounts, and this model is of an event: use its probability")
    if not (isinstance(level, Real) and 0 < level < 1):
        raise GenmodelError(f"an interval's level is between 0 and 1, such as 0.9, not {quoted(level)}")
    if (noise := model.noise.get(key(model.formula))) is None:
        raise GenmodelError(
            "the model has no record of this formula's errors, as it was typed, edited or saved in format 1: "
            "use `genmodel refit`, or `genmodel compare`, to make one that has"
        )
    return noise

"""An objective as a function of a batch of scores. Larger is better, and the built-in ones run from about 0 to 1."""

from collections.abc import Callable

import numpy as np

from genmodel import measure
from genmodel.errors import GenmodelError
from genmodel.evolve.options import Objective, Options
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.sample import Sample

LIFT_TIE = 0.01  # of the greatest possible lift: a difference of a few rows at the cut-off
Judge = Callable[[np.ndarray], np.ndarray]  # may overwrite the batch


def is_odd(options: Options) -> bool:
    """Whether turning the scores around only turns the objective's sign."""
    return options.objective in ("auc", "gini", "spearman", "mse")


def require_suited(options: Options, data: Data) -> None:
    if options.objective == "auc" and not data.binary:
        raise GenmodelError("the objective auc needs a target with two values: use gini or spearman")


def judge(options: Options, sample: Sample) -> Judge:
    target, weights, objective = sample.target, sample.weights, options.objective
    if isinstance(objective, Objective):
        sign = 1 if objective.maximize else -1
        return lambda batch: sign * np.array([objective.function(target, row.astype(float), weights) for row in batch])
    require_suited(options, sample.data)
    if objective == "spearman":
        return lambda batch: measure.spearman(target, batch, weights)
    if objective == "lift":
        mean = np.average(target, weights=weights)
        most = measure.top_mean(target, target, weights, options.depth) - mean or 1.0
        return lambda batch: (measure.top_mean(target, batch, weights, options.depth) - mean) / most
    if objective == "mse":
        return _correlation(sample)
    return lambda batch: measure.gini(target, batch, weights)


def untied(options: Options, sample: Sample) -> Judge:
    """The objective, for a single tree. Many trees can reach the greatest lift: of those, the best fit comes first."""
    objective = judge(options, sample)
    if options.objective != "lift":
        return objective
    correlation = _correlation(sample)

    def lift_then_fit(batch: np.ndarray) -> np.ndarray:
        lifts = objective(batch)
        if (full := lifts > 1 - LIFT_TIE).any():
            lifts[full] += np.nan_to_num(correlation(batch[full]))
        return lifts

    return lift_then_fit


def _correlation(sample: Sample) -> Judge:
    """Squared error after the best scale and shift is `1 - r²` of the variance, so `r` orders trees as it does."""
    weights = np.ones(sample.count) if sample.weights is None else sample.weights
    weights = weights / weights.sum()
    centred = sample.target - weights @ sample.target
    centred /= np.abs(centred).max()
    against: np.ndarray = np.array([weights, weights * centred / np.sqrt(weights @ centred**2)], sample.dtype)

    def correlation(batch: np.ndarray) -> np.ndarray:
        batch -= batch[:, :1].copy()
        mean, together = np.vecdot(batch, against[:, None])  # row by row, so that equal rows measure the same
        square = np.vecdot(batch, batch) / sample.count if sample.weights is None else batch**2 @ against[0]
        return together / np.sqrt(square - mean * mean)

    return correlation

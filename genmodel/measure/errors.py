"""How far predictions, which are probabilities or amounts, fall from the target."""

import numpy as np
from numpy.typing import ArrayLike

from genmodel.measure.ranks import Weights, ratio

_SUREST = 1e-15  # one confident miss must not make the loss infinite


def logistic(log_odds: ArrayLike) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-np.asarray(log_odds, dtype=float)))


def row_log_losses(target: ArrayLike, probabilities: ArrayLike) -> np.ndarray:
    p = np.asarray(probabilities, dtype=float)
    return -np.log(np.maximum(np.where(np.asarray(target) > 0, p, 1 - p), _SUREST))


def log_loss(target: ArrayLike, probabilities: ArrayLike, weights: Weights = None) -> float:
    return _mean(row_log_losses(target, probabilities), weights)


def mse(target: ArrayLike, predictions: ArrayLike, weights: Weights = None) -> float:
    return _mean(_errors(target, predictions) ** 2, weights)


def mae(target: ArrayLike, predictions: ArrayLike, weights: Weights = None) -> float:
    return _mean(np.abs(_errors(target, predictions)), weights)


def r2(target: ArrayLike, predictions: ArrayLike, weights: Weights = None) -> float:
    """The share of the variance explained; below 0 for predictions that do worse than the mean."""
    return float(1 - ratio(mse(target, predictions, weights), mse(target, _mean(target, weights), weights)))


def _mean(values: ArrayLike, weights: Weights) -> float:
    return float(np.average(np.asarray(values, dtype=float), weights=None if weights is None else np.asarray(weights)))


def _errors(target: ArrayLike, predictions: ArrayLike) -> np.ndarray:
    return np.asarray(target, dtype=float) - np.asarray(predictions, dtype=float)

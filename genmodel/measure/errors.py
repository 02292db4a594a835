"""How far predictions, which are probabilities or amounts, fall from the target."""

import numpy as np
from numpy.typing import ArrayLike

from genmodel.measure.ranks import Weights, ratio

_SUREST = 1e-15  # one confident miss must not make the loss infinite
_LEAST_MEAN = 1e-9  # of the mean target: nor must a prediction of 0 or less, under a log link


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


def row_deviances(target: ArrayLike, predictions: ArrayLike, power: float = 1.0) -> np.ndarray:
    """Under a variance that goes as a power of the mean: 0 is normal, 1 Poisson, 2 gamma, and between them Tweedie."""
    if not power:
        return _errors(target, predictions) ** 2
    y, mean = np.asarray(target, dtype=float), np.asarray(predictions, dtype=float)
    mean = np.maximum(mean, _LEAST_MEAN * (np.abs(y).mean() or 1.0))
    if power == 1:
        return 2 * (y * np.log(y / mean + (y == 0)) - y + mean)
    if power == 2:
        return 2 * (np.log(mean / y) + y / mean - 1)
    falling, rising = 1 - power, 2 - power
    return 2 * (y**rising / (falling * rising) - y * mean**falling / falling + mean**rising / rising)


def deviance(target: ArrayLike, predictions: ArrayLike, weights: Weights = None, power: float = 1.0) -> float:
    """The mean of `row_deviances`."""
    return _mean(row_deviances(target, predictions, power), weights)


def r2(target: ArrayLike, predictions: ArrayLike, weights: Weights = None) -> float:
    """The share of the variance explained; below 0 for predictions that do worse than the mean."""
    return float(1 - ratio(mse(target, predictions, weights), mse(target, _mean(target, weights), weights)))


def _mean(values: ArrayLike, weights: Weights) -> float:
    return float(np.average(np.asarray(values, dtype=float), weights=None if weights is None else np.asarray(weights)))


def _errors(target: ArrayLike, predictions: ArrayLike) -> np.ndarray:
    return np.asarray(target, dtype=float) - np.asarray(predictions, dtype=float)

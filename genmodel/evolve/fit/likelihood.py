"""How a sum of terms is held against the target: least squares, logistic, or a log link for `exp(sum)`."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from genmodel import glm
from genmodel.evolve.fit import tails
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.sample import Sample

Scaler = Callable[[np.ndarray], np.ndarray]
Focus = Callable[[Sample], np.ndarray]


class SoftTargets(NamedTuple):
    """A teacher's sum for every row of the table, and the dispersion of the real target around it."""

    scores: np.ndarray
    dispersion: float


class Likelihood:
    """Least squares, and the base of the others. `eta` is the sum, on a target scaled to about 1."""

    family = glm.NORMAL
    linear = True  # the sum is the mean
    exponential = False

    def __init__(
        self, sample: Sample, soft_targets: SoftTargets | None = None, focus: Focus | None = None, robust: bool = False
    ) -> None:
        """`soft_targets` replace the target; a `focus` weighs some rows more; `robust` limits an outlier's pull."""
        self.sample, self.soft_targets = sample, soft_targets
        emphasis = focus(sample) if focus else None
        even, self.observations = (
            None if values is None else values[sample.rows]
            for values in (self._prior_weights(sample.data), sample.data.observations)
        )
        # In float32 a gain is a difference of sums over all rows, each good to seven digits.
        self._noise = 2e-7 * sample.count if sample.dtype == np.float32 else 1e-22
        weights = even if emphasis is None else emphasis * (1 if even is None else even)
        self.weights = None if weights is None else (weights / weights.mean()).astype(sample.dtype)
        self.evidence = sample.data.evidence * (1 if emphasis is None else emphasis.mean() ** 2 / np.mean(emphasis**2))
        self.origin, self.unit = 0.0, 1.0  # the score is origin + unit * eta
        target = tame = self._response(sample.target)
        if bounds := tails.bounds(target) if robust and not sample.data.stated else None:
            tame = target.clip(*bounds)
        scaled = self._scaler(tame)
        self.y: np.ndarray = scaled(target).astype(sample.dtype)
        self.limit = (
            float(np.ptp(scaled(np.array(bounds)))) / 2 if bounds and not soft_targets else None
        )  # on residuals
        self._knees = self._knees_at(self.limit) if self.limit else None
        if soft_targets:
            self.y = self.mean((soft_targets.scores[sample.rows] - self.origin) / self.unit).astype(sample.dtype)
        self._saturated = self.family.least_loss(self.y) if self.family.least_loss else None
        self.start = self._intercept(float(np.average(scaled(tame) if self.limit else self.y, weights=self.weights)))
        self.null_loss = float(self.losses(np.full(sample.count, self.start, sample.dtype)).sum())

    def mean(self, eta: np.ndarray) -> np.ndarray:
        """What a sum predicts of `y`."""
        return self.family.mean(eta)

    def _intercept(self, mean: float) -> float:
        """The sum of a formula with no terms."""
        return self.family.link(mean)

    def _response(self, target: np.ndarray) -> np.ndarray:
        return target

    def _prior_weights(self, data: Data) -> np.ndarray | None:
        return data.even

    def _scaler(self, target: np.ndarray) -> Scaler:
        """Set `origin` and `unit` to suit the target."""
        reach = float(np.abs(target).max()) or 1.0
        self.origin = float(np.average(target, weights=self.weights))
        self.unit = math.sqrt(np.average(((target - self.origin) / reach) ** 2, weights=self.weights)) * reach or 1.0
        return lambda values: (values - self.origin) / self.unit

    def _knees_at(self, limit: float) -> tuple[np.ndarray, np.ndarray | None]:
        """The sums between which each row's residual is within the limit."""
        return self.y - limit, self.y + limit

    def moments(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Each row's residual, and its variance up to the dispersion (None: all 1)."""
        residual = self.y - eta
        if not self.limit:
            return residual, None
        share = self.limit / np.maximum(np.abs(residual), self.limit)  # reweighted least squares
        return residual * share, share

    def derivatives(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With `start` and `losses`, this makes it a `glm.Loss`."""
        residual, variance = self.moments(eta)
        weights = np.ones_like(residual) if self.weights is None else self.weights
        return weights * residual, weights if variance is None else weights * variance

    def _held(self, eta: np.ndarray) -> np.ndarray:
        return eta if self._knees is None else eta.clip(*self._knees)

    def unweighted_losses(self, eta: np.ndarray) -> np.ndarray:
        """Each row's half deviance, which beyond the limit goes on as a straight line."""
        losses = self.family.loss(self.y, held := self._held(eta))
        if self.limit:
            losses += self.limit * np.abs(held - eta)
        return losses if self._saturated is None else losses - self._saturated

    def score_scale(self, eta: np.ndarray) -> tuple[float, float]:
        """The origin and unit of the score for a fitted sum, with what lay beyond the limit put back."""
        if not self.limit:
            return self.origin, self.unit
        excess = self.family.mean(self._held(eta)) - self.family.mean(eta)
        shift, stretch = tails.restored(eta, excess, self.weights, self.family is glm.POISSON)
        return self.origin + self.unit * shift, self.unit * stretch

    def losses(self, eta: np.ndarray) -> np.ndarray:
        return self.unweighted_losses(eta) if self.weights is None else self.unweighted_losses(eta) * self.weights

    def gained(self, before: np.ndarray, after: np.ndarray, dispersion: float) -> tuple[float, float]:
        """The nats between two lists of losses, and those that are sure: a gain that a few rows bring is worth less."""
        change = before - after
        gain = float(change.sum(dtype=float)) / dispersion
        if gain <= 0 or self.sample.data.binary:
            return gain, gain
        return gain, min(gain, 3 * (gain * dispersion) ** 2 / (float(change @ change) or 1.0) * self.evidence)

    def dispersion(self, pearson: float, parameters: int) -> float:
        """Loss per nat. Its floor is the arithmetic's own noise, below which only size counts."""
        if self.soft_targets:
            return self.soft_targets.dispersion
        per_row = self.sample.data.per_row
        spare = max(self.sample.count - parameters / per_row, 1 / per_row)
        return max(pearson / spare / self.evidence, self._noise / min(self.evidence, 1))


class Logistic(Likelihood):
    """An offset is added here: `eta` and the score are without it."""

    family = glm.LOGISTIC
    linear = False

    def _scaler(self, target: np.ndarray) -> Scaler:
        sample, offsets = self.sample, self.sample.data.offsets
        self.origin = -sample.shift - sample.data.shift
        self._offsets: np.ndarray | None = None if offsets is None else offsets[sample.rows].astype(sample.dtype)
        return lambda values: values

    def _log_odds(self, eta: np.ndarray) -> np.ndarray:
        return eta if self._offsets is None else eta + self._offsets

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return self.family.mean(self._log_odds(eta))

    def _intercept(self, mean: float) -> float:
        if self._offsets is None:
            return self.family.link(mean)
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        loss = glm.Deviance(self.family, self.y, weights, self._offsets)
        return float(glm.fit(np.ones((1, len(self.y))), loss).beta[0])

    def unweighted_losses(self, eta: np.ndarray) -> np.ndarray:
        return self.family.loss(self.y, self._log_odds(eta))

    def moments(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        p = self.mean(eta)
        return self.y - p, np.maximum(p - p * p, 1e-5)

    def dispersion(self, pearson: float, parameters: int) -> float:
        return max(1 / self.evidence, self._noise)


class Poisson(Likelihood):
    """Quasi-likelihood for amounts that are skewed and never negative."""

    family = glm.POISSON
    linear = False
    exponential = True

    def _scaler(self, target: np.ndarray) -> Scaler:
        mean = float(np.average(target, weights=self.weights)) or 1.0
        self.origin = math.log(mean)
        return lambda values: values / mean

    def _knees_at(self, limit: float) -> tuple[np.ndarray, np.ndarray | None]:
        return np.log(np.maximum(self.y - limit, 1e-30)), None

    def moments(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        mean = np.exp(eta)
        return (self.y - mean).clip(max=self.limit) if self.limit else self.y - mean, np.maximum(mean, 1e-3)


class Tweedie(Poisson):
    """A log link with a variance that goes as a power of the mean above 1. Gamma's power is 2."""

    def _scaler(self, target: np.ndarray) -> Scaler:
        self.family = self.sample.data.family or glm.GAMMA
        return super()._scaler(target)

    def moments(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        return self.family.moments(self.y, eta)


class LogNormal(Likelihood):
    """Least squares on the logarithm of a skewed amount whose weights are inverse variances: the delta method."""

    exponential = True

    def _response(self, target: np.ndarray) -> np.ndarray:
        return np.log(target)

    def _prior_weights(self, data: Data) -> np.ndarray | None:
        return data.weighting.log_weights

    def score_scale(self, eta: np.ndarray) -> tuple[float, float]:
        """Shifted to the level that has the least weighted squares on the amounts themselves."""
        origin, unit = super().score_scale(eta)
        ratios = np.exp(origin + unit * eta.astype(float)) / self.sample.target
        level = np.average(ratios, weights=self.weights) / np.average(ratios**2, weights=self.weights)
        return origin + math.log(level), unit


def suited(data: Data) -> type[Likelihood]:
    target = data.target
    if data.binary:
        return Logistic
    if data.family is glm.NORMAL or target.min() < 0 or not target.any():
        return Likelihood
    if data.family is not None:
        return Poisson if data.family is glm.POISSON else Tweedie
    if data.weighting.rates:
        return Poisson
    centred = target / target.max()
    centred -= centred.mean()
    square = centred * centred
    if not square @ centred / len(target) > square.mean() ** 1.5:  # a skewness of 1
        return Likelihood
    if data.weighting.log_weights is not None:
        return LogNormal
    return Likelihood if data.stated else Poisson


def family_of(data: Data) -> glm.Family:
    """The family by whose deviance formulas on these rows are compared."""
    return data.family or suited(data).family

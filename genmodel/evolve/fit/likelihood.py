"""How a sum of terms is held against the target: logistic, least squares, or Poisson for `exp(sum)`."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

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

    linear = True  # the sum is the mean
    exponential = False

    def __init__(
        self, sample: Sample, soft_targets: SoftTargets | None = None, focus: Focus | None = None, robust: bool = False
    ) -> None:
        """`soft_targets` replace the target; a `focus` weighs some rows more; `robust` limits an outlier's pull."""
        self.sample, self.soft_targets = sample, soft_targets
        emphasis = focus(sample) if focus else None
        even = None if sample.data.even is None else sample.data.even[sample.rows]
        weights = even if emphasis is None else emphasis * (1 if even is None else even)
        self.weights = None if weights is None else (weights / weights.mean()).astype(sample.dtype)
        self.evidence = sample.data.evidence * (1 if emphasis is None else emphasis.mean() ** 2 / np.mean(emphasis**2))
        self.origin, self.unit = 0.0, 1.0  # the score is origin + unit * eta
        target = tame = sample.target
        if bounds := tails.bounds(target) if robust else None:
            tame = target.clip(*bounds)
        scaled = self._scaler(tame)
        self.y: np.ndarray = scaled(target).astype(sample.dtype)
        self.limit = (
            float(np.ptp(scaled(np.array(bounds)))) / 2 if bounds and not soft_targets else None
        )  # on residuals
        self._knees = self._knees_at(self.limit) if self.limit else None
        if soft_targets:
            self.y = self._mean((soft_targets.scores[sample.rows] - self.origin) / self.unit).astype(sample.dtype)
        self._saturated = self._least_loss(self.y)
        self.start = self._link(float(np.average(scaled(tame) if self.limit else self.y, weights=self.weights)))
        self.null_loss = float(self.losses(np.full(sample.count, self.start, sample.dtype)).sum())

    def _scaler(self, target: np.ndarray) -> Scaler:
        """Set `origin` and `unit` to suit the target."""
        reach = float(np.abs(target).max()) or 1.0
        self.origin, self.unit = float(target.mean()), float((target / reach).std()) * reach or 1.0
        return lambda values: (values - self.origin) / self.unit

    def _knees_at(self, limit: float) -> tuple[np.ndarray, np.ndarray | None]:
        """The sums between which each row's residual is within the limit."""
        return self.y - limit, self.y + limit

    def _link(self, mean: float) -> float:
        return mean

    def _mean(self, eta: np.ndarray) -> np.ndarray:
        return eta

    def _least_loss(self, y: np.ndarray) -> np.ndarray | None:
        """What makes a perfect prediction's loss 0."""
        return None

    def _losses(self, eta: np.ndarray) -> np.ndarray:
        return np.square(self.y - eta) / 2

    def moments(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Each row's residual, and its variance up to the dispersion (None: all 1)."""
        residual = self.y - eta
        if not self.limit:
            return residual, None
        share = self.limit / np.maximum(np.abs(residual), self.limit)  # reweighted least squares
        return residual * share, share

    def _held(self, eta: np.ndarray) -> np.ndarray:
        return eta if self._knees is None else eta.clip(*self._knees)

    def unweighted_losses(self, eta: np.ndarray) -> np.ndarray:
        """Each row's half deviance, which beyond the limit goes on as a straight line."""
        losses = self._losses(held := self._held(eta))
        if self.limit:
            losses += self.limit * np.abs(held - eta)
        return losses if self._saturated is None else losses - self._saturated

    def score_scale(self, eta: np.ndarray) -> tuple[float, float]:
        """The origin and unit of the score for a fitted sum, with what lay beyond the limit put back."""
        if not self.limit:
            return self.origin, self.unit
        excess = self._mean(self._held(eta)) - self._mean(eta)
        shift, stretch = tails.restored(eta, excess, self.weights, self.exponential)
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
        # In float32 a gain is a difference of sums over all rows, each good to seven digits.
        floor = 2e-7 * self.sample.count if self.sample.dtype == np.float32 else 1e-22
        return max(pearson / max(self.sample.count - parameters, 1), floor) / self.evidence


class Logistic(Likelihood):
    linear = False

    def _scaler(self, target: np.ndarray) -> Scaler:
        self.origin = -self.sample.shift - self.sample.data.shift
        return lambda values: values

    def _link(self, mean: float) -> float:
        return math.log((mean + 1e-9) / (1 - mean + 1e-9))

    def _mean(self, eta: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-eta))

    def _losses(self, eta: np.ndarray) -> np.ndarray:
        return np.log(1 + np.exp(-np.abs(eta))) + (np.maximum(eta, 0) - self.y * eta)

    def moments(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        p = self._mean(eta)
        return self.y - p, np.maximum(p - p * p, 1e-5)

    def dispersion(self, pearson: float, parameters: int) -> float:
        return 1 / self.evidence


class Poisson(Likelihood):
    """Quasi-likelihood for amounts that are skewed and never negative."""

    linear = False
    exponential = True

    def _scaler(self, target: np.ndarray) -> Scaler:
        mean = float(target.mean()) or 1.0
        self.origin = math.log(mean)
        return lambda values: values / mean

    def _knees_at(self, limit: float) -> tuple[np.ndarray, np.ndarray | None]:
        return np.log(np.maximum(self.y - limit, 1e-30)), None

    def _link(self, mean: float) -> float:
        return math.log(mean + 1e-30)

    def _mean(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(eta)

    def _least_loss(self, y: np.ndarray) -> np.ndarray:
        return y - y * np.log(y + (y == 0))

    def _losses(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(eta) - self.y * eta

    def moments(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        mean = np.exp(eta)
        return (self.y - mean).clip(max=self.limit) if self.limit else self.y - mean, np.maximum(mean, 1e-3)


def suited(data: Data) -> type[Likelihood]:
    target = data.target
    if data.binary:
        return Logistic
    if target.min() < 0:
        return Likelihood
    centred = target / target.max()
    centred -= centred.mean()
    square = centred * centred
    return Poisson if square @ centred / len(target) > 1.0 * square.mean() ** 1.5 else Likelihood

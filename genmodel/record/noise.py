"""How far outcomes fall from a formula's predictions: a scale for each row, and quantiles of the scaled errors."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from genmodel.formula import cells as cell_types
from genmodel.record.summaries import as_numbers


@dataclass(frozen=True)
class Curve:
    """A function of a number: straight between the knots, and level beyond them."""

    knots: tuple[float, ...]
    values: tuple[float, ...]
    blank: float = 0.0

    def __post_init__(self) -> None:
        if not 0 < len(self.knots) == len(self.values) or list(self.knots) != sorted(self.knots):
            raise ValueError("it needs rising knots, and a value for each")

    def __call__(self, cells: Any) -> np.ndarray:
        numbers = as_numbers(cells).astype(float)
        return np.where(np.isfinite(numbers), np.interp(numbers, self.knots, self.values), self.blank)


@dataclass(frozen=True)
class Noise:
    """An error is a row's scale times a draw from one distribution. The scale's logarithm is the sum of the parts."""

    tails: tuple[float, ...]  # falling shares of the rows, from a half
    below: tuple[float, ...]  # for each, the scaled distance below the prediction that this share of the rows pass
    above: tuple[float, ...]
    prediction: Curve
    growth: float = 0.0  # past its last knot, the scale grows as this power of the prediction
    exposure: Curve | None = None  # of the exposure's logarithm; an amount's scale also has its square root as a factor
    numbers: dict[str, Curve] = field(default_factory=dict)
    levels: dict[str, dict[str, float]] = field(default_factory=dict)  # by category and `level_key`; 0 if not listed
    signed: bool = True  # whether the amount can be below 0
    zeros: Curve | None = None  # the share of outcomes that are 0, by the predicted amount

    def __post_init__(self) -> None:
        if not 1 < len(self.tails) == len(self.below) == len(self.above):
            raise ValueError("it needs two or more tails, and a distance below and above for each")
        if not all(0 < later < earlier for earlier, later in zip((1, *self.tails), self.tails)):
            raise ValueError("its tails must fall, between 1 and 0")
        if any(list(side) != sorted(side) or side[0] < 0 for side in (self.below, self.above)):
            raise ValueError("its distances must rise from 0 or more")

    def scales(self, cells: Any, rates: np.ndarray, exposures: np.ndarray | None = None) -> np.ndarray:
        """`rates` are the predictions for one unit of exposure."""
        logs = self.prediction(rates)
        if self.growth and (last := self.prediction.knots[-1]) > 0:
            logs += self.growth * np.log(np.maximum(rates / last, 1))
        if self.exposure and exposures is not None:
            with np.errstate(divide="ignore"):
                logs += self.exposure(np.log(exposures)) + np.log(exposures) / 2
        for name, curve in self.numbers.items():
            logs += curve(cells[name])
        for name, values in self.levels.items():
            codes, keys = cell_types.levels(cells[name])
            logs += np.array([values.get(key, 0.0) for key in keys]).take(codes)
        return np.exp(logs)

    def bounds(
        self, cells: Any, rates: np.ndarray, level: float, exposures: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's interval, which leaves out as many outcomes below as above."""
        scales, centres = self.scales(cells, rates, exposures), rates if exposures is None else rates * exposures
        tail = (1 - level) / 2
        low = centres - self._distance(self.below, tail) * scales
        high = centres + self._distance(self.above, tail) * scales
        if self.zeros:  # where more than a tail's share of the outcomes are 0, an interval above 0 would miss them all
            low = np.where(self.zeros(centres) >= tail, np.minimum(low, 0), low)
        return (low, high) if self.signed else (np.maximum(low, 0), np.maximum(high, 0))

    def _distance(self, side: tuple[float, ...], tail: float) -> float:
        """Further out than the rows could show, the tail is taken to be exponential, which is cautious for most."""
        if tail < self.tails[-1]:
            return side[-1] * math.log(2 * tail) / math.log(2 * self.tails[-1])
        return float(np.interp(-math.log(tail), -np.log(self.tails), side))

"""What is known of a value before any row is seen. A guard that these facts prove needless is left out."""

import itertools
import math
import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genmodel.formula.intervals import node_bounds
from genmodel.formula.primitives import BUILT_IN, COMPARISON, PRIMITIVES
from genmodel.formula.shapes import ANYTHING
from genmodel.formula.tree import Node

LARGEST, SMALLEST = sys.float_info.max, math.ulp(0.0)
_NEAR_UNDERFLOW = 1e-320
_EDGES = (math.nextafter(-1, 0), -1.0, 0.0, SMALLEST, 1.0)  # where the built-in functions' domains end


class Facts(NamedTuple):
    low: float = -LARGEST
    high: float = LARGEST
    blank: bool = False  # it may be blank
    least: float = SMALLEST  # no value but 0 is smaller in size

    @property
    def constant(self) -> bool:
        return self.low == self.high and not self.blank

    def including(self, value: float) -> Facts:
        return Facts(min(self.low, value), max(self.high, value), self.blank, min(self.least, abs(value) or 1))

    def held(self, low: float, high: float) -> Facts:
        least = min(self.least, abs(low) or 1, abs(high) or 1)
        return Facts(min(max(self.low, low), high), min(max(self.high, low), high), self.blank, least)


class Forecast(NamedTuple):
    facts: Facts  # of the results that are defined
    bounded: bool  # every result is finite
    underflows: bool


def exactly(value: float) -> Facts:
    return Facts(value, value, False, abs(value) or 1)


def forecast(op: str, args: Sequence[Facts]) -> Forecast:
    """What a primitive can give for arguments that are not blank."""
    primitive = PRIMITIVES[op]
    if op not in BUILT_IN:
        return Forecast(Facts(), False, False)
    with np.errstate(all="ignore"):
        if primitive.precedence == COMPARISON:
            a, b = args
            pairs = [(a.low, b.high), (a.high, b.low), *[(0.0, 0.0)] * (a.low <= b.high and b.low <= a.high)]
            answers = primitive.function(*np.array(pairs).T)
            return Forecast(Facts(float(answers.min()), float(answers.max()), False, 1), True, False)
        low, high = node_bounds(Node(op), [(arg.low, arg.high) for arg in args])
        bounded = (low, high) != ANYTHING
        corners = np.array(list(itertools.product(*map(_landmarks, args))))
        results = primitive.function(*corners.T)
    if not bounded:
        low, high = -LARGEST, LARGEST
        ends = results[~np.isnan(results) if "overflow" in primitive.spellings else np.isfinite(results)]
        if isinstance(primitive.direction, tuple) and len(ends):
            low, high = np.clip([ends.min(), ends.max()], low, high).tolist()

    sizes = np.abs(results[np.isfinite(results)])
    underflows = False
    if "underflow" in primitive.spellings:
        least = np.abs(results[np.isfinite(results) & corners.all(axis=1)]).min(initial=1)
        underflows = bool(least < _NEAR_UNDERFLOW)
    elif op in ("+", "-"):
        # A difference is a whole number of its arguments' last bits.
        least = max(_least(arg) for arg in args if _least(arg) == min(map(_least, args)) or arg.constant) / 2**54
    else:
        least = sizes[sizes > 0].min(initial=1e-19)  # no logarithm, sine or cosine comes nearer to its other zeros
    return Forecast(Facts(low, high, False, max(float(least), SMALLEST)), bounded, underflows)


def _least(facts: Facts) -> float:
    if facts.low == facts.high == 0:
        return 0.0
    return max(facts.least, facts.low, -facts.high)


def _landmarks(facts: Facts) -> list[float]:
    """The values at which a built-in function's results are largest and smallest in size."""
    least = _least(facts)
    marks = {facts.low, facts.high, least, -least, *(edge for edge in _EDGES if not 0 < abs(edge) < least)}
    return [mark for mark in marks if facts.low <= mark <= facts.high]

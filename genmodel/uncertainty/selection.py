"""Intervals that allow for a term's having been chosen because its estimate was large.

They are the hybrid of two usual ones: conditional on the estimate's passing a bar, and within a band that holds for
all the candidates at once. A term far above the bar keeps its plain interval. One just above it reaches back to 0.
"""

import math
from collections.abc import Mapping

import numpy as np
from scipy import special

from genmodel.uncertainty.errors import LEVEL

_SHAPES = 8  # about how many distinct terms a search tries for one column
_BISECTIONS = 30


def widened(spread: np.ndarray, estimates: np.ndarray, weights: Mapping[int, int], columns: int) -> np.ndarray:
    """`spread`, as `Errors.spread` gives it, for terms that were chosen from those on so many columns.

    `weights` maps the place of each of a term's constants to that of its weight, which widens them all.
    """
    scores = np.nan_to_num(estimates / spread[0], nan=0)
    factors = inward_reach(scores, _SHAPES * columns) / special.ndtri((1 + LEVEL) / 2)
    wide = spread.copy()
    for place, weight in weights.items():
        wide[1 + int(estimates[place] < 0) if place == weight else slice(1, 3), place] *= factors[weight]
    wide[0] *= np.nan_to_num((wide[2] - wide[1]) / (spread[2] - spread[1]), nan=1)
    return wide


def inward_reach(scores: np.ndarray, candidates: int) -> np.ndarray:
    """How many standard errors each interval reaches toward 0, given the estimates' z scores."""
    tail, scores = (1 - LEVEL) / 2, np.minimum(np.abs(scores), 40)
    bar = np.minimum(math.sqrt(2 * math.log(max(candidates, 2))), scores)  # about the best that luck gives
    low, high = (np.full(len(scores), -special.ndtri(share)) for share in (tail, tail / max(candidates, 1)))
    for _ in range(_BISECTIONS):
        reach = (low + high) / 2
        truth = scores - reach
        as_large = special.ndtr(-reach) / (special.ndtr(truth - bar) + special.ndtr(-truth - bar))
        low, high = np.where(as_large > tail, reach, low), np.where(as_large > tail, high, reach)
    return high

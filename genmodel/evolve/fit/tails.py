"""Amounts with wild tails: a few huge claims, or mistyped cells, must not drown what all the other rows show.

The loss turns linear beyond a limit, as Huber's does. What the rows beyond it add on average is then put back.
"""

import math

import numpy as np

_SHARERS = 1.4  # times the root of the rows: so many rows at the limit would hold all the variance
_MOST_SHARERS = 0.3  # of the rows that differ from the median: amounts are often mostly 0
_WILD = 0.4  # the limit must leave less than this share of the variance, or its bias would outweigh the gain
_STRETCH = 0.5  # the prior deviation of the share by which the tails steepen a score


def bounds(target: np.ndarray) -> tuple[float, float] | None:
    """The median, less and plus a limit, within which no row holds much of the variance. None: the tails are tame.

    The limit widens as the rows grow, so its bias fades (after Wang, Zheng, Zhou and Zhou, 2021).
    """
    gaps = np.abs(target - (median := float(np.median(target))))
    if not (gaps := np.sort(gaps[gaps > 0])).size:
        return None
    sharers = min(_SHARERS * math.sqrt(len(target)), _MOST_SHARERS * len(gaps))
    squares = (gaps / gaps[-1]) ** 2
    within = np.cumsum(squares) + squares * np.arange(len(gaps))[::-1]
    last = np.count_nonzero(within >= sharers * squares) - 1
    return (median - gaps[last], median + gaps[last]) if within[last] < _WILD * within[-1] else None


def restored(eta: np.ndarray, excess: np.ndarray, weights: np.ndarray | None, exponential: bool) -> tuple[float, float]:
    """The shift and stretch of `eta` that put back the rows' `excess`: all of its mean, and its trend if sure."""
    weights = np.ones(len(eta)) if weights is None else weights
    mass, excess = weights * np.exp(eta) if exponential else weights, weights * excess
    total = mass.sum() + exponential * excess.sum()
    centred = eta - (centre := np.average(eta, weights=mass))
    spread, pulls = total * np.average(centred**2, weights=mass), excess * centred
    steeper = max(pulls.sum() * spread / (spread**2 + pulls @ pulls / _STRETCH**2 + 1e-300), -0.5)
    if exponential:
        return math.log(total / (mass @ np.exp(steeper * centred))) - steeper * centre, 1 + steeper
    return excess.sum() / total - steeper * centre, 1 + steeper

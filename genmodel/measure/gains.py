"""The cumulative gains curve, and what is read off it: KS, deciles, and the depth that pays best."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from genmodel.measure.ranks import Weights, rankable, ratio


class Gains(NamedTuple):
    """Running totals from the best score down: a point at 0, then one after each distinct score.

    The curve is straight between points, which is what makes it tie-safe. With a leading axis on `rows` and `amount`,
    it is one curve for each resample.
    """

    rows: np.ndarray  # their weight
    amount: np.ndarray  # events, or the sum of the target
    cutoffs: np.ndarray  # the lowest score taken so far; infinite at the first point

    def amount_at(self, depth: float) -> Any:
        """The amount in the top `depth` share of the rows."""
        wanted = depth * self.rows[..., -1:]
        after = np.maximum((self.rows < wanted).sum(axis=-1, keepdims=True), 1)
        x0, x1, y0, y1 = (np.take_along_axis(v, i, -1) for v in (self.rows, self.amount) for i in (after - 1, after))
        return (y0 + (y1 - y0) * (wanted - x0) / np.where(x1 > x0, x1 - x0, 1))[..., 0]

    def top_mean(self, depth: float) -> Any:
        return ratio(self.amount_at(depth), depth * self.rows[..., -1])

    def lift(self, depth: float) -> Any:
        return ratio(self.amount_at(depth), depth * self.amount[..., -1])

    def ks(self) -> Any:
        others = self.rows - self.amount
        return np.abs(ratio(self.amount, self.amount[..., -1:]) - ratio(others, others[..., -1:])).max(axis=-1)

    def area(self) -> Any:
        """Between the curve and the diagonal. Gini is this, over the area for the target's own order."""
        under = np.einsum("...i,...i", np.diff(self.rows), self.amount[..., 1:] + self.amount[..., :-1])
        return (under - self.rows[..., -1] * self.amount[..., -1]) / 2


class Payoff(NamedTuple):
    """Acting on every row that scores `cutoff` or more. Where nothing pays, the depth is 0 and the cut-off infinite."""

    depth: float
    cutoff: float
    rows: float
    profit: float
    profit_of_all: float  # from acting on every row


def descending(scores: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The order from the best score down, the places in it where each distinct score ends, and those scores."""
    values = rankable(scores)
    order = np.argsort(values)[::-1]
    ordered = values[order]
    lasts = np.append(np.flatnonzero(ordered[1:] != ordered[:-1]), len(order) - 1)
    return order, lasts, ordered[lasts]


def gains(target: ArrayLike, scores: ArrayLike, weights: Weights = None) -> Gains:
    order, lasts, cutoffs = descending(scores)
    w = np.ones(len(order)) if weights is None else np.asarray(weights, dtype=float)[order]
    amounts = np.asarray(target, dtype=float)[order] * w
    return Gains(np.append(0, w.cumsum()[lasts]), np.append(0, amounts.cumsum()[lasts]), np.append(np.inf, cutoffs))


def ks(target: ArrayLike, scores: ArrayLike, weights: Weights = None) -> float:
    """Kolmogorov-Smirnov: the widest gap between the shares of events and of non-events above a cut-off."""
    return float(gains(target, scores, weights).ks())


def deciles(target: ArrayLike, scores: ArrayLike, weights: Weights = None, count: int = 10) -> pd.DataFrame:
    """Equal slices from the best score down. Rows tied across a boundary are shared out in proportion."""
    curve = gains(target, scores, weights)
    depths = np.arange(1, count + 1) / count
    rows, total = curve.rows[-1], curve.amount[-1]
    running = np.interp(depths * rows, curve.rows, curve.amount)
    amounts = np.diff(running, prepend=0)
    table = {
        "rows": rows / count,
        "amount": amounts,
        "rate": amounts * count / rows,
        "lift": ratio(amounts * count, total),
        "cumulative_rate": running / (depths * rows),
        "cumulative_lift": ratio(running / depths, total),
        "captured": ratio(running, total),
        "min_score": curve.cutoffs[np.searchsorted(curve.rows, depths * rows * (1 - 1e-12))],
    }
    return pd.DataFrame(table, index=pd.RangeIndex(1, count + 1, name="decile"))


def best_depth(
    target: ArrayLike, scores: ArrayLike, weights: Weights = None, *, cost: float, value: float = 1.0
) -> Payoff:
    """The cut-off that pays best, if acting on a row costs `cost` and each event or unit of amount brings `value`."""
    curve = gains(target, scores, weights)
    profits = value * curve.amount - cost * curve.rows
    best = int(np.where(curve.cutoffs > -np.inf, profits, -np.inf).argmax())  # no cut-off takes in a blank score
    figures = curve.rows[best] / curve.rows[-1], curve.cutoffs[best], curve.rows[best], profits[best], profits[-1]
    return Payoff(*map(float, figures))

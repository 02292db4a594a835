"""Choosing a style: the simplest that no richer one clearly beats, on rows that proposed none of them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from genmodel import glm, measure
from genmodel.evolve.fit.likelihood import family_of
from genmodel.evolve.space.data import Data
from genmodel.formula import Formula
from genmodel.table import evidence
from genmodel.table.rows import Rows

# A richer style must be ahead by so many standard errors, and by this much Gini or this share of the remaining loss.
_ERRORS, _GINI, _LOSS = 2.0, 0.008, 0.1
_NODE_NATS = 0.7  # that each further node must earn where no rows can be set aside
_LUCK_NATS = 0.25  # and that each of its nodes may then owe to luck
FEWEST_OBSERVATIONS = 300  # with fewer, too few could be set aside, and size is charged for instead
_FEWEST_EVENTS = 24
_FOLDS = 4  # of which one is set aside
_MOST_ROWS = 80_000


class Trial(NamedTuple):
    """Rows on which each style is searched, and rows on which they are then compared."""

    fitted: Rows
    judged: Rows
    share: float  # of the table's evidence that the judged rows hold


def trial_of(rows: Rows, data: Data) -> Trial | None:
    """None if the table is too small to spare any rows."""
    if data.count * data.evidence < FEWEST_OBSERVATIONS:
        return None
    whole = len(rows)
    if data.weighting.people is None:
        rows = rows.sample(_MOST_ROWS, data.seed)
    share = len(rows) / whole / _FOLDS
    rows, folds = evidence.split(rows, data.weighting, _FOLDS, data.seed)
    fitted, judged = (rows.take(np.flatnonzero(side)) for side in (folds > 0, folds == 0))
    if not (len(fitted) and len(judged) and np.ptp(fitted.target) and np.ptp(judged.target)):
        return None
    return Trial(fitted, judged, share) if rows.rarer_count * data.per_row >= _FEWEST_EVENTS else None


class Standing(NamedTuple):
    size: int
    gini: float
    r2: float
    losses: np.ndarray  # of each row


class Comparison:
    """Formulas by style, simplest first. Without a trial they are compared on the rows that they were fitted to."""

    def __init__(self, formulas: Mapping[str, Formula], data: Data, rows: Rows, trial: Trial | None) -> None:
        self.formulas, self.unseen = dict(formulas), trial is not None
        self.rows = rows = trial.judged if trial else rows.sample(_MOST_ROWS, 0)
        self.observations = data.count * data.evidence * (trial.share if trial else len(rows) / data.count)
        family = family_of(data)
        self._unit = float(np.abs(rows.target).mean()) if family is not glm.LOGISTIC else 1.0
        self._deviance, self._family = (
            glm.Deviance(family, rows.target / self._unit, np.ones(len(rows)), rows.offsets),
            family,
        )
        # Where events were weighted down to a population's rate, the loss takes them as the search did.
        self._shift, self._weights = data.shift, rows.relative_weights * np.exp(data.shift * rows.target * data.binary)
        self.standings = {style: self._standing(formula) for style, formula in formulas.items()}

    def _standing(self, formula: Formula) -> Standing:
        rows = self.rows
        scores = formula.evaluate(rows.frame)
        scores = np.where(np.isnan(scores), 0 if rows.binary else self._unit, scores)
        sums = np.log(np.maximum(scores / self._unit, 0.01)) if self._family.exponential else scores / self._unit
        gini, r2 = (each(rows.target, scores + rows.offsets, rows.weights) for each in (measure.gini, measure.r2))
        return Standing(formula.size, gini, r2, self._deviance.losses(sums + self._shift).clip(min=1e-24))

    @property
    def chosen(self) -> str:
        styles = list(self.standings)
        return next(s for i, s in enumerate(styles) if not any(self._beats(richer, s) for richer in styles[i + 1 :]))

    def _beats(self, richer: str, simpler: str) -> bool:
        """Beyond noise, and by enough to matter."""
        ours, theirs = self.standings[richer], self.standings[simpler]
        loss, rival = self._mean(ours.losses), self._mean(theirs.losses)
        if richer == "plain" and ours.size < theirs.size and loss < rival:  # as where a ratio replaces two curves
            return True
        if not (ours.gini - theirs.gini >= _GINI or loss <= (1 - _LOSS) * rival):
            return False
        if self.unseen:
            spread = self._mean((theirs.losses - ours.losses - (rival - loss)) ** 2)
            return rival - loss > _ERRORS * math.sqrt(spread / self.observations)
        nats = rival - loss if self.rows.binary else math.log((rival + 1e-300) / (loss + 1e-300)) / 2
        return self.observations * nats > _NODE_NATS * max(ours.size - theirs.size, 0) + _LUCK_NATS * ours.size

    def fits_no_worse(self, style: str, other: str) -> bool:
        """On the rows that both were fitted to, where the larger formula owes a little of its fit to the noise."""
        ours, theirs = self.standings[style], self.standings[other]
        luck = max(theirs.size - ours.size, 0) / self.observations
        return self._mean(ours.losses) <= self._mean(theirs.losses) * (1.01 + luck)

    def _mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self._weights))

    def summary(self, taken: str) -> str:
        """Which style was taken, and what each would give."""
        shown: dict[Formula, str] = {}
        for style, own in self.standings.items():
            fit = "" if self.rows.binary else f", R² {own.r2:.3f}"
            shown.setdefault(self.formulas[style], f"{style} {own.gini:.3f}{fit} ({own.size:,} nodes)")
        where = f"{len(self.rows):,} " + ("rows set aside to compare them" if self.unseen else "rows that were fitted")
        same = " No interaction or derived variable paid." * (self.formulas["plain"] == self.formulas.get("additive"))
        return (
            f"Style: {taken}, the simplest that no richer one clearly beats. "
            f"Gini on the {where}: {'; '.join(shown.values())}.{same}"
        )

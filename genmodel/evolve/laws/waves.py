"""Finding oscillations: the periodogram of a residual along each of many arguments."""

from typing import NamedTuple

import numpy as np

from genmodel.evolve.laws.form import Term, monomial
from genmodel.evolve.laws.library import Library, best
from genmodel.evolve.propose.periodogram import Periodogram

_BINS = 96
_PADDED = 512
_FEWEST_CYCLES = 0.6


class Peak(NamedTuple):
    angle: Term
    phase: float  # the residual goes as cos(angle + phase)
    share: float  # of the residual's variance


class WaveFinder:
    """The arguments are the small monomials, and each difference of columns times or over a column."""

    def __init__(self, library: Library) -> None:
        self.library = library
        powers = library.powers
        plain = np.flatnonzero((np.abs(powers).sum(axis=1) <= 3) & powers.any(axis=1))[:700]
        single = np.flatnonzero((np.abs(powers).sum(axis=1) <= 1) & (powers % 1 == 0).all(axis=1))
        pairs = [(m, gap) for gap in library.gaps for m in single.tolist()][-900:]
        self.parts = [(m, -1) for m in plain.tolist()] + pairs
        values = library.monomials[[m for m, _ in self.parts]]
        values[len(plain) :] *= library.atom_values[[gap for _, gap in pairs]]
        ends = np.sort(values, axis=1)[:, [values.shape[1] // 50, -1 - values.shape[1] // 16]]
        self.periodogram = Periodogram(values, ends[:, 0], ends[:, 1], _BINS)
        self.cost = values.size / 250 + 4 * len(values)

    def _angle(self, i: int, rate: float) -> Term:
        m, gap = self.parts[i]
        angle = monomial(self.library.powers[m], rate)
        return angle if gap < 0 else angle.times(self.library.atoms[gap], free=False)

    def peaks(self, residual: np.ndarray, count: int) -> list[Peak]:
        rates, phases, shares = self.periodogram.peaks(_normalised(residual), _PADDED, _FEWEST_CYCLES)
        return [Peak(self._angle(i, rates[i]), float(phases[i]), float(shares[i])) for i in best(shares, count)]

    def smoothest(self, residual: np.ndarray, count: int) -> list[Term]:
        """The arguments whose bins explain most of the residual, whatever its shape; each scaled to one turn."""
        fine = map(self.periodogram.sums, (_normalised(residual), np.ones(len(residual))))
        sums, counts = (one.reshape(len(one), -1, 4).sum(axis=2) for one in fine)
        explained = np.nan_to_num((sums**2 / (counts + 1)).sum(axis=1))
        return [self._angle(i, 2 * np.pi / _BINS / self.periodogram.width[i]) for i in best(explained, count)]


def _normalised(residual: np.ndarray) -> np.ndarray:
    """Centred, with its outliers clipped, and of length 1."""
    residual = np.clip(residual - residual.mean(), -3 * residual.std(), 3 * residual.std())
    return residual / np.linalg.norm(residual)

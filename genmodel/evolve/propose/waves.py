"""Seasons and other waves. Small steps cannot reach a wave's frequency, but the residual's spectrum shows it."""

from collections.abc import Sequence

import numpy as np

from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.propose.periodogram import Periodogram
from genmodel.evolve.space.admissible import MOST_CYCLES
from genmodel.formula import Node
from genmodel.formula.tree import call

_BINS = 128
_PADDED = 1024
_FEWEST_CYCLES = 1.25  # over a tree's range


def waves(fit: Fit, trees: Sequence[Node], count: int) -> list[Node]:
    """The sines of some of the trees that follow the residual best."""
    sample = fit.likelihood.sample
    sample.work += len(trees) * (60 + sample.count / 150)
    if not (trees := [tree for tree in trees if np.ptp(sample(tree)) > 1e-28]):
        return []
    values = sample.matrix(trees)
    low, high = values.min(axis=1).astype(float), values.max(axis=1).astype(float)
    periodogram = Periodogram(values, low, high + 1e-6 * (high - low), _BINS)
    rates, phases, powers = periodogram.peaks(fit.residual, _PADDED, _FEWEST_CYCLES, MOST_CYCLES)
    phases = np.angle(1j * np.exp(1j * phases))  # a quarter turn on, for a sine
    strongest = np.argsort(-powers, kind="stable")[:count].tolist()
    return [call("sin", call("+", call("*", rates[i], trees[i]), phases[i])) for i in strongest]

"""Seasons and other waves. Small steps cannot reach a wave's frequency, but the residual's spectrum shows it."""

from collections.abc import Sequence

import numpy as np

from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.space.admissible import MOST_CYCLES
from genmodel.formula import Node
from genmodel.formula.tree import call

_BINS = 128
_FINER = 8  # frequencies that are tried for each further cycle
_CYCLES = np.arange(_FINER + 2, _FINER * MOST_CYCLES) / _FINER  # over a tree's range


def waves(fit: Fit, trees: Sequence[Node], count: int) -> list[Node]:
    """The sines of some of the trees that follow the residual best."""
    sample, found = fit.likelihood.sample, []
    for tree in trees:
        sample.work += 60 + sample.count / 150
        values = sample(tree)
        if (width := float(np.ptp(values)) / _BINS) > 1e-30:
            low = float(values.min())
            pulls = np.bincount(((values - low) / width).astype(np.intp), fit.residual)
            spectrum = np.fft.rfft(pulls, _FINER * _BINS)[(_CYCLES * _FINER).astype(int)]
            peak = int(np.abs(spectrum).argmax())
            rate = 2 * np.pi * _CYCLES[peak] / (_BINS * width)
            phase = np.angle(1j * spectrum[peak] * np.exp(-1j * rate * (low + width / 2)))
            found.append((abs(spectrum[peak]), call("sin", call("+", call("*", rate, tree), phase))))
    return [wave for _, wave in sorted(found, key=lambda entry: -entry[0])[:count]]

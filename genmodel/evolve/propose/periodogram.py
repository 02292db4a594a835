"""The periodogram of a residual along unevenly spaced arguments, by binning and a zero-padded FFT."""

from typing import NamedTuple

import numpy as np


class Peaks(NamedTuple):
    """For each argument, the wave `cos(rate * argument + phase)` that follows the residual best."""

    rate: np.ndarray
    phase: np.ndarray
    power: np.ndarray  # about the sum of squares that it explains


class Periodogram:
    def __init__(self, arguments: np.ndarray, low: np.ndarray, high: np.ndarray, bins: int) -> None:
        """`arguments` has a row for each. Values outside its `low` and `high` are left out."""
        self.low, self.width, self.bins = low, (high - low) / bins + 1e-300, bins
        places = np.nan_to_num(np.floor((arguments - low[:, None]) / self.width[:, None])).clip(-1, bins) + 1
        self._places = (places.astype(np.intp) + (bins + 2) * np.arange(len(low))[:, None]).ravel()

    def sums(self, values: np.ndarray) -> np.ndarray:
        """In each bin of each argument."""
        count = len(self.low)
        return np.bincount(self._places, np.tile(values, count), count * (self.bins + 2)).reshape(count, -1)[:, 1:-1]

    def peaks(self, residual: np.ndarray, padded: int, fewest: float, most: float = np.inf) -> Peaks:
        """From `fewest` up to `most` cycles between an argument's ends. A longer `padded` tries finer rates."""
        first, last = (int(min(cycles * padded / self.bins, padded)) for cycles in (fewest, most))
        spectrum = np.fft.rfft(self.sums(residual).astype(np.float32), padded)[:, first:last]
        power = np.nan_to_num(spectrum.real**2 + spectrum.imag**2)
        peak = np.arange(len(power)), power.argmax(axis=1)
        rate = 2 * np.pi * (first + peak[1]) / padded / self.width
        phase = np.angle(spectrum[peak]) - rate * (self.low + self.width / 2)
        return Peaks(rate, (phase + np.pi) % (2 * np.pi) - np.pi, power[peak] * 2 / len(residual))

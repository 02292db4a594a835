"""For lift at a depth: only the rows that may fall on either side of the cut-off decide it."""

import numpy as np

from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.space.sample import Sample


class AroundCutOff:
    """Row weights that peak where a first formula puts the cut-off. They do not look at the target, so the fitted
    probabilities and amounts stay unbiased."""

    def __init__(self, fit: Fit, depth: float) -> None:
        self.terms, self.weights = fit.terms, fit.weights
        sample = Sample(fit.likelihood.sample.data, 20_000, balanced=False)
        scores = self._scores(sample)
        shares = np.clip([1 - 2 * depth, 1 - depth, 1 - depth / 2], 0, 1)
        low, self.cut, high = np.quantile(scores, shares, method="inverted_cdf", weights=sample.weights)
        self.width = max(high - low, 0.3 * scores.std()) or 1.0

    def _scores(self, sample: Sample) -> np.ndarray:
        return np.nan_to_num(self.weights @ sample.matrix(self.terms))

    def __call__(self, sample: Sample) -> np.ndarray:
        return 0.25 + np.exp(-(((self._scores(sample) - self.cut) / self.width) ** 2) / 2)

"""The rows that a penalised baseline is fitted on, in order of their fold."""

import numpy as np

from genmodel import glm
from genmodel.baselines.solver import Problem
from genmodel.table.evidence import Evidence, split
from genmodel.table.rows import Rows

_FOLDS = 5


class Folds:
    """At most `most` of some rows, whose offset, if the target is an amount, has been absorbed."""

    def __init__(self, rows: Rows, evidence: Evidence, most: int, seed: int) -> None:
        self.sampled = rows.sample(most, seed)
        self.counted = evidence.kind == "count" and len(self.sampled) == len(rows)
        folded, folds = (
            split(rows, evidence, _FOLDS, seed) if self.counted else (self.sampled, self.sampled.folds(_FOLDS, seed))
        )
        self.rows = folded.take(np.argsort(folds.astype(np.int8), kind="stable"))
        self.edges = np.unique(np.append(0, np.bincount(folds).cumsum()))
        # Counted rows weigh in people, which is the unit of a likelihood.
        self.weights = self.rows.relative_weights * (evidence.worth * len(rows) / len(folded) if self.counted else 1)
        # Under a log link the target is scaled to a mean of 1, and this is added back to the intercept.
        self.level = 0.0
        if rows.distribution.exponential and self.rows.target.any():
            self.level = float(np.log(np.average(self.rows.target, weights=self.weights)))

    def problem(self, matrix: np.ndarray) -> Problem:
        rows = self.rows
        target = rows.target / np.exp(self.level)
        return Problem(matrix, glm.Deviance(rows.distribution, target, self.weights, rows.offsets), self.edges)

"""A line, and the loss that it is chosen by."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genmodel.formula import Node


class Line(NamedTuple):
    """The terms of one variable, with each one's values at the variable's points."""

    terms: tuple[Node, ...]
    tables: np.ndarray
    gain: float = 0.0  # nats, beside all the other lines
    cost: float = 0.0  # to its reader, in plain terms


class Quadratic(NamedTuple):
    """The nats that weights `w` save are `w @ pull - w @ gram @ w / 2`, all other lines being refitted."""

    gram: np.ndarray
    pull: np.ndarray
    alone: np.ndarray  # the diagonal of `gram` if no other line were refitted, by which to tell what is collinear

    def solved(self, chosen: Sequence[int]) -> tuple[np.ndarray, float]:
        """The best weights of some of the features, and the nats that they save."""
        chosen = list(chosen)
        weights = np.linalg.solve(self._among(chosen), self.pull[chosen])
        return weights, float(weights @ self.pull[chosen]) / 2

    def additions(self, chosen: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The nats that each feature would add to those chosen, and its weight then."""
        chosen = list(chosen)
        lean = np.linalg.solve(self._among(chosen), self.gram[chosen])
        room = self.gram.diagonal() - np.vecdot(lean.T, self.gram[chosen].T)
        pull = self.pull - self.pull[chosen] @ lean
        weights = np.where(room > 1e-6 * self.alone, pull / room, 0)
        return weights * pull / 2, weights

    def _among(self, chosen: list[int]) -> np.ndarray:
        return self.gram[chosen][:, chosen] + np.diag(1e-9 * self.alone[chosen] + 1e-300)


class PointLoss(NamedTuple):
    """The loss as a quadratic in a variable's values at its points."""

    gram: np.ndarray
    pull: np.ndarray
    mass: np.ndarray  # at each point
    whole: float = math.inf  # the weighted sum of squares of the whole score

    def beside(self, tables: np.ndarray) -> tuple[PointLoss, float]:
        """The loss that is left once these functions are in the line, and the nats that they save."""
        tables = tables - (tables @ self.mass / self.mass.sum())[:, None]
        cross = self.gram @ tables.T
        inner = tables @ cross + np.diag(1e-9 * tables**2 @ self.mass + 1e-300)
        lean, weights = np.linalg.solve(inner, cross.T), np.linalg.solve(inner, tables @ self.pull)
        rest = self._replace(gram=self.gram - cross @ lean, pull=self.pull - cross @ weights)
        return rest, float(weights @ tables @ self.pull) / 2

    def of(self, tables: np.ndarray) -> Quadratic:
        """In the weights of these functions."""
        tables = tables - (tables @ self.mass / self.mass.sum())[:, None]
        return Quadratic(tables @ self.gram @ tables.T, tables @ self.pull, tables**2 @ self.mass)

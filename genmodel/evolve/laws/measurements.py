"""The table for the law stage: numbers in their own units, on the rows that have no blanks or codes."""

from collections.abc import Sequence

import numpy as np

from genmodel.evolve.laws.fitting import Problem
from genmodel.evolve.space.data import Data
from genmodel.formula import Node
from genmodel.formula.evaluation import Program
from genmodel.formula.tree import column, columns_of

_ROWS = 20_000
_BLOCK = 100_000
_SINGLE = 3e-7  # what a few steps of arithmetic in float32 lose
_DOUBLE = 1e-11


class Measurements:
    def __init__(self, data: Data, names: Sequence[str], count: int = _ROWS) -> None:
        """Holds at most `count` rows, in random order."""
        self.data, self.names = data, list(names)
        rows = np.random.default_rng(data.seed).choice(data.count, min(count, data.count), replace=False)
        x = np.array([data.numbers[name].amounts(rows) for name in names])
        complete = np.isfinite(x).all(axis=0)
        self.rows, self.x, self.y = rows[complete], x[:, complete], data.target[rows[complete]]
        self.leaves = [column(name) for name in names]

    def problem(self, count: int) -> Problem:
        """The first rows, but for those with a rare zero, which would keep a column's exponent from being tuned."""
        zeros = self.x == 0
        usable = ~zeros[zeros.mean(axis=1) < 0.3].any(axis=0)
        rows = np.flatnonzero(usable | (usable.mean() < 0.3) | (not self.y[usable].any()))[:count]
        weights = None if self.data.weights is None else self.data.weights[self.rows[rows]]
        return Problem(
            np.ascontiguousarray(self.x[:, rows]), self.y[rows], weights, self.data.weighting.kind == "precision"
        )

    def values(self, tree: Node, x: np.ndarray) -> np.ndarray:
        return Program([tree], {})(dict(zip(self.names, x)))[0]

    def satisfy(self, tree: Node) -> bool:
        """Whether every row of the table that has the tree's columns follows it, as far as their digits can tell.

        Codes are taken for amounts here. If their rows break the law, they need a flag, which only a sum can hold.
        """
        data, names, program = self.data, columns_of(tree), Program([tree], {})
        precisions = {name: Precision(self.x[self.names.index(name)], 0.01) for name in names}
        precision, typical, checked = Precision(self.y, 0.03), float(np.median(np.abs(self.y))), 0
        for start in range(0, data.count, _BLOCK):
            rows, numbers = slice(start, start + _BLOCK), {name: data.numbers[name] for name in names}
            cells = {name: own.cells[rows].astype(float) for name, own in numbers.items()}
            y, values = data.target[rows], program(cells)[0]
            slack = precision(y) + _DOUBLE * (np.abs(y) + typical)
            for name, x in cells.items():
                slack += np.nan_to_num(np.abs(program(cells | {name: x + precisions[name](x)})[0] - values))
            complete = np.all([np.isfinite(x) for x in (y, *cells.values())], axis=0)
            if not (np.abs(y - values) <= 0.75 * slack)[complete].all():  # rounding moves half a step
                return False
            checked += int(complete.sum())
        return checked > 0.8 * data.count


class Precision:
    """The step to which a column was rounded: to decimal places, to significant digits, or to float32.

    One coarser than the share `coarsest` of the spread is no rounding: such values are counts, or settings.
    """

    def __init__(self, values: np.ndarray, coarsest: float) -> None:
        some = np.abs(values[values != 0][:200])
        mantissas = [f"{value:.14e}".partition("e") for value in some.tolist()]
        lengths = np.array([len(digits.rstrip("0")) - 1 for digits, _, _ in mantissas])
        self.digits = int(lengths.max(initial=1))
        self.computed = self.digits >= 10  # nobody measures a noisy thing so finely
        self.single = bool(self.digits >= 7 and (self.digits <= 9 or (some.astype(np.float32) == some).all()))
        self.place = 10.0 ** min((int(e) + 1 - n for (_, _, e), n in zip(mantissas, lengths.tolist())), default=0)
        reach = float(np.abs(values).max()) or 1.0
        self.counts = self.place > coarsest * reach * float(np.std(values / reach))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        size = np.abs(values)
        if self.counts:
            return np.zeros_like(size)
        steps = np.maximum(self.place, 10.0 ** (np.floor(np.log10(size + 1e-300)) + 1 - max(self.digits, 3)))
        return np.maximum(steps, _SINGLE * size) if self.single else steps

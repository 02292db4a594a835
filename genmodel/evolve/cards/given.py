"""Lines that hold terms of the user's: locked ones, which stay, and a start's, which give way only to a better line."""

import math
from collections.abc import Sequence

import numpy as np

from genmodel.evolve.cards.groups import Groups
from genmodel.evolve.cards.lines import FixedTerms
from genmodel.evolve.cards.quadratic import Line, PointLoss
from genmodel.evolve.cards.shapes import Shapes
from genmodel.formula import Node, sums
from genmodel.formula.lines import style_of

_REPLACEMENT = 3.0  # nats by which a new line must beat the start's


class GivenTerms(FixedTerms):
    """Terms that are no single variable's own line. They stay as they are."""

    def best(self, loss: PointLoss, penalty: float) -> Line:
        return Line(self.terms, np.eye(len(self.terms) + 1)[:-1], math.inf)


class GivenLine:
    """Chooses what else a column's line holds."""

    def __init__(self, chooser: Shapes | Groups, terms: Sequence[Node], rows: np.ndarray, locked: int) -> None:
        """`rows` are the values of the `terms`, of which the first so many are `locked`."""
        self.chooser, self.terms, self.locked, variable = chooser, tuple(terms), locked, chooser.variable
        gram = variable.gram(np.ones(rows.shape[1]))
        self.tables = np.linalg.lstsq(gram, variable.basis.T @ rows.T.astype(float))[0].T

    def best(self, loss: PointLoss, penalty: float) -> Line:
        line = self._around(len(self.terms), loss, penalty)
        if self.locked < len(self.terms):
            new = self._around(self.locked, loss, penalty)
            if new.gain - penalty * new.cost > line.gain - penalty * line.cost + _REPLACEMENT:
                line = new
        return line._replace(gain=math.inf)  # so that it is not among the lines that a full card sheds

    def _around(self, count: int, loss: PointLoss, penalty: float) -> Line:
        """The best line that holds the first `count` terms, at no cost, and is still one that a card can hold."""
        if not count:
            return self.chooser.best(loss, penalty)
        terms, tables = self.terms[:count], self.tables[:count]
        rest, gain = loss.beside(tables)
        lines = [line for line in self.chooser.lines(rest, penalty, terms) if _is_line([*terms, *line.terms])]
        more = max([Line((), tables[:0]), *lines], key=lambda line: line.gain - penalty * line.cost)
        return Line((*terms, *more.terms), np.vstack([tables, more.tables]), gain + more.gain, more.cost)


def _is_line(terms: Sequence[Node]) -> bool:
    tree = sums.join(sums.Sum(1.0, tuple((2.0, term) for term in terms)))
    return len(set(terms)) == len(terms) and style_of(tree) != "free"

"""Moving a threshold to its best place. It has no derivative, but one pass over the sorted rows tries every place."""

import numpy as np

from genmodel.evolve.fit.constants import places
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.propose.variation import graft
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Node
from genmodel.formula.digits import shortest
from genmodel.formula.tree import COLUMN, CONSTANT, call, columns_of, walk

_LUCK = 2.0  # nats that the best of all places may gain by chance


def sharpened(fit: Fit, tree: Node, replaces: int) -> list[Node]:
    """The tree, as it would stand in place of a term (0: none), after the move of a threshold that gains most."""
    if not any(map(_is_threshold, walk(tree))):
        return []
    sample, curvature = fit.likelihood.sample, np.float32(1) if fit.curvature is None else fit.curvature
    residual = fit.residual + curvature * float(fit.beta[replaces]) * fit.basis[replaces] if replaces else fit.residual
    values = sample(tree) - np.average(sample(tree), weights=fit.curvature)
    weight = residual @ values / (values @ (curvature * values))
    residual = residual - weight * curvature * values
    best, most = [], _LUCK * fit.dispersion
    for path, node, sensitivity in places(sample, tree, every=False):
        if _is_threshold(node):
            sample.work += 100 + sample.count / 25
            values, above = sample(node.args[0]), sample(node)
            flip = weight * sensitivity * (1 - 2 * above)  # the change in a row's sum if it changes sides
            gains, order = flip * (residual - flip * curvature / 2), values.argsort()
            totals = np.cumsum((gains * (2 * above - 1))[order], dtype=float) + gains @ (1 - above)
            values = values[order]
            totals = np.where(((gaps := np.diff(values)) > 0) & (gaps < np.inf), totals[:-1], -np.inf)
            if totals[last := int(totals.argmax())] > most:
                best, most = [graft(tree, path, _step(node.args[0], values[last], values[last + 1]))], totals[last]
    return best


def as_step(sample: Sample, term: Node) -> list[Node]:
    """The threshold that a curve in one column comes closest to, if it passes the middle of its range once."""
    leaves = list({node for node in walk(term) if node.column is not None})
    if len(leaves) != 1 or leaves[0].op != COLUMN or term.size < 4:
        return []
    values, column = sample(term), sample(leaves[0])
    high = values > (values.min() + values.max()) / 2
    sides = [(column[below].max(), column[~below].min()) for below in (high, ~high)]
    return [_step(leaves[0], low, top) for low, top in sides if low < top]


def _step(tree: Node, below: float, above: float) -> Node:
    below, above = float(below), float(above)
    return call(">", tree, shortest((below + above) / 2, below, below + 0.99 * (above - below)))


def _is_threshold(node: Node) -> bool:
    return node.op == ">" and node.args[1].op == CONSTANT and bool(columns_of(node.args[0]))

"""Finding poles and spikes: places between the training rows where a formula does what no row shows."""

from collections.abc import Iterator

import numpy as np

from genmodel.evolve.space.admissible import SPIKE
from genmodel.evolve.space.data import Data
from genmodel.formula import Formula, Node
from genmodel.formula.evaluation import Program
from genmodel.formula.tree import COLUMN, CONSTANT, constant, fold, walk

_ROWS = 2_000
_PATHS = 24  # from the row that is nearest to a pole, towards other rows
_STEPS = np.union1d(np.geomspace(1e-4, 1, 100), np.linspace(0, 1, 200))


def is_regular(formula: Formula, data: Data) -> bool:
    """Whether a formula in numbers has no pole or spike among the training rows. Its caps and fills do not count."""
    tree = formula.tree
    critical = dict.fromkeys(pair for node in walk(tree) for pair in _critical(node))
    if not critical or any(node.column is not None and node.op != COLUMN for node in walk(tree)):
        return True
    rows = data.rows(_ROWS, balanced=False)[0]
    x = np.array([data.numbers[name].amounts(rows) for name in formula.columns])
    x = x[:, np.isfinite(x).all(axis=0)]

    def values(node: Node, points: np.ndarray) -> np.ndarray:
        return Program([node], {})(dict(zip(formula.columns, points)))[0]

    with np.errstate(all="ignore"):
        if not np.isfinite(scores := values(tree, x)).all():
            return False
        if not scores.size:
            return True
        slack = SPIKE * np.ptp(scores)
        for factor, pole in critical:
            own = values(factor, x)
            nearest = x[:, [int(np.abs(own).argmin())]]
            if own.min() < 0 < own.max():  # so it is 0 somewhere between two rows
                tip = values(_zeroed(tree, factor), nearest) - values(tree, nearest)
                if pole or not abs(tip[0]) <= slack:
                    return False
            elif pole:
                ends = x[:, np.argsort(np.abs(own))[np.geomspace(1, len(own), _PATHS).astype(int) - 1]]
                between = values(tree, (nearest[..., None] + (ends - nearest)[..., None] * _STEPS).reshape(len(x), -1))
                # With several columns, a smooth formula too can be larger between two rows than on any.
                most = slack if len(x) == 1 else 20 * slack
                if not scores.min() - most <= between.min() <= between.max() <= scores.max() + most:
                    return False
    return True


def _critical(node: Node) -> Iterator[tuple[Node, bool]]:
    """The factors at whose zeros a node has a pole (True), or only a cusp."""
    power = node.args[1].value if node.op == "^" and node.args[1].op == CONSTANT else 1.0
    if node.op in ("/", "log") or power < 0:
        yield from ((factor, True) for factor in _factors(node.args[node.op == "/"]))
    elif node.op == "sqrt" or power < 1:
        yield from ((factor, False) for factor in _factors(node.args[0]))


def _factors(node: Node) -> Iterator[Node]:
    if node.op in ("*", "abs", "sqrt", "neg"):
        for arg in node.args:
            yield from _factors(arg)
    elif node.op == "/" or (node.op == "^" and node.args[1].op == CONSTANT and node.args[1].value > 0):
        yield from _factors(node.args[0])
    elif any(leaf.op == COLUMN for leaf in walk(node)):
        yield node


def _zeroed(tree: Node, part: Node) -> Node:
    return fold(tree, lambda node, args: constant(0) if node == part else Node(node.op, tuple(args), node.value))

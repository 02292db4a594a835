"""Blends of a few columns that may say more than any of them alone. The screen tries each as if it were a column."""

from collections.abc import Iterator, Sequence

import numpy as np

from genmodel.evolve.fit.weights import Fit, eliminated, standardize
from genmodel.evolve.propose.variation import Variation
from genmodel.formula import Node
from genmodel.formula.simplify import build, shifted
from genmodel.formula.tree import COLUMN, call, constant

_WIDTH = 16  # columns that are blended at one time
_NEW = 3  # places among them for columns that the formula does not use
_CURVED = 4
_MOST_PARTS = 4


def blends(fit: Fit, variation: Variation, used: Sequence[Node], count: int) -> list[Node]:
    """Weighted sums and products of powers along which the residual curves; then pairs, to make up the count."""
    rng, sample = variation.rng, variation.sample
    used = rng.sample(used, min(len(used), _WIDTH - _NEW))
    others = [leaf for leaf in (variation.pick(variation.leaves) for _ in range(_WIDTH)) if leaf.op == COLUMN]
    columns = list(dict.fromkeys([*used, *others]))[:_WIDTH]
    if len(columns) < 2:
        return []
    cloud = _Cloud(sample.matrix(columns), variation)
    trees = [_sum([columns[j] for j in chosen], weights) for chosen, weights in cloud.directions(fit)]
    positive = [leaf for leaf in columns if sample.data.numbers[leaf.value].reach[0] > 0]
    if len(positive) > 2 and rng.random() < 0.6:
        directions = _Cloud(np.log(sample.matrix(positive)), variation).directions(fit)
        trees += [_product([positive[j] for j in chosen], powers) for chosen, powers in directions]
    while len(trees) < count:
        i = rng.randrange(max(len(used), 1))
        odds = 0.1 + cloud.alike[i] ** 4  # two columns that are alike say most by how they differ
        odds[i] = 0
        (j,), u = rng.choices(range(len(columns)), odds.tolist()), rng.random()
        a, b, alike = columns[i], columns[j], cloud.alike[i, j] / cloud.alike[j, j]
        if u < 0.45 and (low := sample.data.numbers[b.value].reach[0]) >= 0:
            trees.append(call("/", a, b if low > 0 else shifted(b, float(f"{cloud.scale[j]:.1g}"))))
        elif u > 0.9:
            trees.append(call("*", a, b))
        else:
            ratio = -alike if abs(alike) > 0.6 else rng.choice((-2, -1, -1, -0.5, 0.5, 1, 1, 2))
            trees.append(_sum([a, b], np.array([1, ratio]) / cloud.scale[[i, j]]))
    return trees


class _Cloud:
    """Some columns on a common scale, their outliers held in."""

    def __init__(self, values: np.ndarray, variation: Variation) -> None:
        variation.sample.work += 900 + values.size / 90
        self.rng, self.scale = variation.rng, standardize(values)[1]
        self.values = np.nan_to_num(values, copy=False).clip(-3, 3, out=values)
        self.alike = np.cov(values[:, :: values.shape[1] // 2000 + 1]) + 1e-4 * np.eye(len(values))

    def directions(self, fit: Fit) -> Iterator[tuple[list[int], np.ndarray]]:
        """Where the residual rises most, and where it curves most (principal Hessian directions; Li, 1992).

        Each is cut down to the few columns that say most of it, the largest part first.
        """
        values, whitener = self.values, np.linalg.inv(np.linalg.cholesky(self.alike))
        bends, axes = np.linalg.eigh(whitener @ ((values * fit.residual) @ values.T) @ whitener.T)
        for axis in (*axes.T[np.argsort(-np.abs(bends))[:_CURVED]], whitener @ (values @ fit.residual)):
            chosen, weights, inverse = list(range(len(values))), axis @ whitener, whitener.T @ whitener
            for _ in range(len(chosen) - self.rng.randint(2, _MOST_PARTS)):
                del chosen[j := int((weights**2 / inverse.diagonal()).argmin())]
                weights, inverse = eliminated(weights, inverse, j)
            order = np.argsort(-np.abs(weights), kind="stable")
            yield [chosen[j] for j in order], (weights / self.scale[chosen])[order]


def _sum(columns: Sequence[Node], weights: np.ndarray) -> Node:
    """A weight that is near the first column's is made the same, which saves two nodes."""
    total = columns[0]
    for column, ratio in zip(columns[1:], (weights[1:] / weights[0]).tolist()):
        part = column if 0.8 < abs(ratio) < 1.25 else call("*", abs(ratio), column)
        total = build("+" if ratio > 0 else "-", total, part)
    return total


def _product(columns: Sequence[Node], powers: np.ndarray) -> Node:
    total = constant(1)
    for column, power in zip(columns, (powers / powers[0]).tolist()):
        size = min(abs(power), 3)
        factor = column if 0.7 < size < 1.4 else call("sqrt", column) if 0.35 < size < 1 else call("^", column, size)
        total = call("*" if power > 0 else "/", total, factor)
    return total

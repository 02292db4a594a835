"""Simple numbers, and what each costs to name, in nats."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

_PRECISE = 0.003  # a relative standard error


class Simple(NamedTuple):
    """`top / bottom * pi^pi`, under a square root if `root`."""

    top: int
    bottom: int
    pi: int
    root: bool


class Table(NamedTuple):
    values: np.ndarray
    costs: np.ndarray

    def nearest(self, value: float, error: float) -> tuple[float, float]:
        """The likeliest entry for an estimate, and its cost with that of the distance to it."""
        costs = self.costs + ((self.values - value) / error) ** 2 / 2
        best = int(costs.argmin())
        return float(self.values[best]), float(costs[best])


def _exponent_costs() -> dict[float, float]:
    costs = {0.0: 0.0}
    for bottom, extra in ((1, 0.0), (2, 1.0), (3, 3.0), (4, 3.0)):
        for top in range(1, {1: 13, 2: 8}.get(bottom, 6)):
            for sign in (1, -1):
                costs.setdefault(sign * top / bottom, 2.0 + extra + 1.5 * math.log(top))
    return costs


EXPONENT_COSTS = _exponent_costs()
EXPONENTS = Table(np.array(list(EXPONENT_COSTS)), np.array(list(EXPONENT_COSTS.values())))


@cache
def _scales() -> tuple[Table, list[Simple]]:
    sizes = (*range(1, 13), 15, 16, 24, 32, 64, 128, 180)
    entries = []
    for top, bottom in ((top, bottom) for top in sizes for bottom in sizes if math.gcd(top, bottom) == 1):
        for pi in range(-4, 5):
            cost = 1.5 * math.log(top * bottom) + (1.5 + abs(pi) if pi else 0)
            entries.append((cost, top / bottom * math.pi**pi, Simple(top, bottom, pi, False)))
            if abs(pi) < 2 and top * bottom <= 8:
                entries.append((cost + 3, math.sqrt(top / bottom * math.pi**pi), Simple(top, bottom, pi, True)))
    costs, values, names = zip(*sorted(entries))
    return Table(np.array(values), np.array(costs)), list(names)


@cache
def _rational_scales() -> Table:
    table, names = _scales()
    rational = [not (name.pi or name.root) for name in names]
    return Table(table.values[rational], table.costs[rational])


def nearest_scale(value: float, error: float) -> tuple[float, float]:
    """Multiples of pi and roots lie so densely that only a precise estimate can single one out."""
    table = _scales()[0] if error < _PRECISE * abs(value) else _rational_scales()
    size, cost = table.nearest(abs(value), error)
    return math.copysign(size, value), cost


def identified(value: float, tolerance: float = 1e-13) -> tuple[Simple, float] | None:
    """The simple number that a size is, to rounding error, and its cost."""
    table, names = _scales()
    matches = np.flatnonzero(np.abs(table.values - value) <= max(tolerance, 1e-13) * value)
    return (names[matches[0]], float(table.costs[matches[0]])) if len(matches) else None

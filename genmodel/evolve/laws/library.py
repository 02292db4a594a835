"""The building blocks of forms: small monomials, and atoms, which are simple functions of one or two columns."""

import math
from collections.abc import Iterator
from itertools import combinations, permutations, product

import numpy as np

from genmodel.evolve.laws.form import Columns, Factor, Term, monomial, one
from genmodel.evolve.laws.functions import FUNCTIONS

_MONOMIALS = 1500
_WIDEST_ANGLE = 60.0  # beyond ten turns or so, a column is no angle in radians


def exponents(width: int, patterns: list[tuple[float, ...]], most: int) -> np.ndarray:
    """A row of zeros, then every way to give each pattern's sizes to columns with either sign, while there is room."""
    rows = [np.zeros(width)]
    for pattern in patterns:
        orders = sorted(set(permutations(pattern)))
        if len(rows) + math.comb(width, len(pattern)) * len(orders) * 2 ** len(pattern) > most:
            continue
        for chosen, order in product(combinations(range(width), len(pattern)), orders):
            for signs in product((1, -1), repeat=len(pattern)):
                rows.append(row := np.zeros(width))
                row[list(chosen)] = np.multiply(order, signs)
    return np.array(rows)


class Library:
    def __init__(self, columns: Columns, ops: frozenset[str]) -> None:
        self.columns, self.ops = columns, ops
        patterns: list[tuple[float, ...]] = [
            *((1,), (2,), (1, 1), (3,), (0.5,), (2, 2), (1, 2), (1, 1, 1)),
            *((4,), (0.5, 0.5), (0.5, 1), (1, 1, 1, 1), (1, 1, 2), (1, 3), (5,), (6,)),
        ]
        powers = exponents(columns.width, patterns, _MONOMIALS)
        undefined = ((powers < 0) & ~columns.smooth) | ((powers % 1 != 0) & columns.signed)
        self.powers = powers[~undefined.any(axis=1)]
        self.monomials = columns.monomials(self.powers)
        atoms = [(atom, self.values(atom)) for atom in self._atoms() if atom.op in ops]
        atoms = [(atom, values) for atom, values in atoms if np.isfinite(values).all() and np.ptp(values) > 0]
        self.atoms = [atom for atom, _ in atoms]
        self.atom_values = np.array([values for _, values in atoms]).reshape(len(atoms), columns.count)
        self.atom_logs = np.log(np.abs(self.atom_values) + 1e-9 * np.abs(self.atom_values).mean(axis=1, keepdims=True))
        self.gaps = [i for i, (op, terms) in enumerate(self.atoms) if op == "sum" and terms[1].values[0] < 0]
        # What may be added to a sum: each monomial, each atom, and each difference squared.
        self.addends = np.vstack([self.monomials, self.atom_values, self.atom_values[self.gaps] ** 2])
        self.squares, self.bends = self.addends**2, (self.powers @ columns.centred) ** 2
        self.cost = 4 * len(powers) + 60 * len(atoms) + self.addends.size / 100

    def values(self, atom: Factor) -> np.ndarray:
        rows = self.columns.monomials(np.array([term.powers for term in atom.terms]))
        return FUNCTIONS[atom.op].value(np.array([term.values[0] for term in atom.terms]) @ rows)

    def addend(self, index: int, base: Term, scale: float) -> Term:
        """`base` times the addend of that index, as a term whose scale is to be fitted."""
        own = monomial(self.powers[index if index < len(self.powers) else 0])
        values, odd, free, tunable = base.values.copy(), base.odd.copy(), np.zeros_like(base.free), base.tunable.copy()
        span = slice(1, len(own.values))
        values[0], free[0], tunable[: span.stop] = values[0] * scale, True, True
        values[span] += own.powers
        odd[span] ^= own.odd[1:]
        term = Term(values, odd, free, tunable, base.factors)
        if (index := index - len(self.powers)) < 0:
            return term
        if index < len(self.atoms):
            return term.times(self.atoms[index], free=False)
        return term.times(self.atoms[self.gaps[index - len(self.atoms)]], 2, odd=False, free=False)

    def _atoms(self) -> Iterator[Factor]:
        x, unit = self.columns.x, np.eye(self.columns.width)
        positive, reach = x.min(axis=1) > 0, np.abs(x).max(axis=1)

        def part(powers: np.ndarray, scale: float = 1.0) -> Term:
            term = monomial(powers, scale, rigid=True)
            return term._replace(free=np.zeros_like(term.free))

        def waves(*terms: Term) -> Iterator[Factor]:
            if 0.3 < np.ptp(self.values(Factor("sum", terms))) < _WIDEST_ANGLE:
                yield from (Factor("sin", terms), Factor("cos", terms))

        for i, a in enumerate(unit):
            for rate in (1, 0.5, 2, math.pi, *([math.pi / 180] if 20 < reach[i] <= 720 else [])):
                yield from waves(part(a, rate))
            if positive[i]:
                yield Factor("log", (part(a),))
                if 0.01 < reach[i] < 30:
                    yield Factor("log", (one(len(a)), part(a)))
            if 0.03 < reach[i] < 30:
                yield from (Factor("sum", (one(len(a)), part(a, sign))) for sign in (1, -1))
                yield from (Factor("exp", (part(a, sign),)) for sign in (1, -1))
        for (i, a), (j, b) in combinations(enumerate(unit), 2):
            if 0.02 < reach[i] / reach[j] < 50:
                first = monomial(a, rigid=True, pinned=True)
                yield from (Factor("sum", (first, part(b, sign))) for sign in (1, -1))
                yield from waves(part(a), part(b, -1))
                yield from waves(part(a), part(b))
                if positive[i] and positive[j]:
                    yield Factor("log", (part(a - b),))
            yield from waves(part(a + b))
            if reach[i] * reach[j] < 2:
                yield from waves(part(a + b, math.pi))


class Screen:
    """What each of many features would save of a residual's sum of squares, the given rows being refitted with it."""

    def __init__(self, rows: np.ndarray, residual: np.ndarray) -> None:
        rows = rows / (np.sqrt(np.vecdot(rows, rows))[:, None] + 1e-300)
        sizes, turns = np.linalg.eigh(rows @ rows.T)
        kept = sizes > 1e-12
        self.basis = (turns[:, kept] / np.sqrt(sizes[kept])).T @ rows
        self.residual = residual - (self.basis @ residual) @ self.basis
        self._against = np.vstack([self.basis, self.residual])
        self.work = 100.0

    def __call__(
        self, features: np.ndarray, sensitivity: np.ndarray, squares: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The saving and the weight of each `feature * sensitivity`."""
        products = features @ (self._against * sensitivity).T
        norms = (features * features if squares is None else squares) @ (sensitivity * sensitivity)
        new = norms - np.vecdot(products[:, :-1], products[:, :-1])
        weights = products[:, -1] / new
        savings = weights * products[:, -1]
        self.work += 40 + features.size * (len(self._against) + 14) / 14_000
        return np.where((new > 1e-10 * norms) & np.isfinite(savings), savings, 0), weights


def best(scores: np.ndarray, count: int) -> list[int]:
    """The places of the highest scores above 0; of scores that are the same but for rounding, the first."""
    order = np.argsort(-scores.astype(np.float32), kind="stable")[:count]
    return order[scores[order] > 0].tolist()

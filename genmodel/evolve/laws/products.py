"""Laws that are one product: log|y| is regressed on the logarithms of columns and factors."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from genmodel.evolve.laws.fitting import Problem
from genmodel.evolve.laws.form import CompiledForm, Factor, Form, monomial, one
from genmodel.evolve.laws.functions import FUNCTIONS
from genmodel.evolve.laws.library import Library, Screen, best
from genmodel.evolve.laws.waves import WaveFinder

_RATES = np.append(np.geomspace(0.2, 2.5, 70), np.linspace(0.48, 0.52, 11))  # log|sin a| swings at twice the rate of a
_SIGNED_BASES = 8  # every way to give signs to this many is tried


class Products:
    """A factor that passes through zero is a barrier to Gauss-Newton steps, but plain to see in the logarithm."""

    def __init__(self, problem: Problem, library: Library) -> None:
        self.problem, self.library, self.columns = problem, library, problem.columns
        y = problem.y
        self.weights = problem.log_weights
        self.target = np.log(np.abs(y) + 1e-9 * problem.typical)

    def _regressors(self, factors: tuple[Factor, ...]) -> tuple[np.ndarray, np.ndarray]:
        """A row of ones and the logarithm of each base; and the bases."""
        unit = one(self.columns.width)
        forms = [CompiledForm((unit.times(factor),), self.columns) for factor in factors]
        values = np.array([compiled.now() for compiled in forms]).reshape(-1, self.columns.count)
        logs = np.nan_to_num(np.log(np.abs(values) + 1e-300), posinf=0)
        self.problem.work += 100 + 150 * len(factors)
        rows = np.vstack([np.ones(self.columns.count), self.columns.logs * self.columns.smooth[:, None], logs])
        return rows, np.vstack([self.columns.x, values])

    def fitted(self, factors: tuple[Factor, ...] = ()) -> Form:
        """The product of all columns and these factors, with the exponents and signs that fit best."""
        rows, bases = self._regressors(factors)
        centres = np.append(0, rows[1:].mean(axis=1))
        beta = np.linalg.lstsq(((rows - centres[:, None]) * self.weights).T, self.target * self.weights)[0]
        signed = np.flatnonzero((bases < 0).any(axis=1))
        signed = signed[np.argsort(-np.abs(beta[1:][signed]), kind="stable")[:_SIGNED_BASES]]
        choices = np.array(list(product((0.0, 1.0), repeat=len(signed))))
        agreement = (1 - 2 * (choices @ (bases[signed] < 0) % 2)) @ (np.sign(self.problem.y) * self.weights)
        choice, odd = int(np.abs(agreement).argmax()), np.zeros(len(beta), bool)
        odd[1 + signed] = choices[choice]
        width = self.columns.width
        term = monomial(beta[1 : 1 + width], np.copysign(np.exp(beta[0] - beta @ centres), agreement[choice]))
        for (op, inner), power in zip(factors, beta[1 + width :]):
            if op == "exp":
                inner, power = tuple(part.scaled(power) for part in inner), 1
            term = term.times(Factor(op, inner), power)
        self.problem.work += 150 + rows.size / 40
        return (term._replace(odd=odd, free=term.tunable),)

    def _screen(self, factors: tuple[Factor, ...]) -> Screen:
        return Screen(self._regressors(factors)[0] * self.weights, self.target * self.weights)

    def with_atoms(self, factors: tuple[Factor, ...], count: int, depth: int = 1) -> Iterator[Form]:
        screen = self._screen(factors)
        savings = screen(self.library.atom_logs, self.weights)[0]
        self.problem.work += screen.work
        for i in best(savings, count):
            more = (*factors, self.library.atoms[i])
            yield self.fitted(more)
            if depth > 1:
                yield from self.with_atoms(more, 1, depth - 1)

    def with_waves(self, factors: tuple[Factor, ...], wave_finder: WaveFinder) -> Iterator[Form]:
        """The periodogram names the argument. Its rate is then scanned, with a power of the argument free to enter."""
        self.problem.work += 1.5 * wave_finder.cost
        residual = self._screen(factors).residual
        for angle in [peak.angle for peak in wave_finder.peaks(residual, 2)] + wave_finder.smoothest(residual, 3):
            more = factors + (() if factors else angle.factors)
            angles, screen = _RATES[:, None] * CompiledForm((angle,), self.columns).now(), self._screen(more)
            for op in sorted({"sin", "cos"} & self.library.ops):
                savings = screen(np.log(FUNCTIONS[op].value(angles.astype(np.float32)) ** 2 + 1e-3), self.weights)[0]
                yield self.fitted((*more, Factor(op, (angle.scaled(_RATES[savings.argmax()]),))))
            self.problem.work += screen.work + angles.size / 100

    def prefactor(self) -> np.ndarray:
        """The exponents of the columns that only scale the target: log|y| is straight in their logarithms."""
        logs = self.columns.centred * self.columns.smooth[:, None]
        i, j = np.triu_indices(len(logs))
        rows = np.vstack([np.ones(self.columns.count), logs, logs[i] * logs[j]]) * self.weights
        beta = np.linalg.lstsq(rows.T, self.target * self.weights)[0]
        bends = np.zeros((len(logs), len(logs)))
        bends[i, j] = bends[j, i] = np.abs(beta[1 + len(logs) :]) * logs.std(axis=1)[i] * logs.std(axis=1)[j]
        slopes = beta[1 : 1 + len(logs)]
        rounded = np.round(2 * slopes) / 2
        self.problem.work += 200 + rows.size / 10
        return rounded * ((bends.max(axis=1) < 0.2 * bends.max()) & (np.abs(slopes - rounded) < 0.1))

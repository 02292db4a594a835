"""The shape of a law: a sum of products of powers, whose bases are columns or functions of further such sums.

Exponents are real numbers, so that Gauss-Newton steps can find which columns a product holds. A base that may be
negative is raised as `|base|^p`, times its sign if it is marked odd.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from genmodel.evolve.laws.functions import FUNCTIONS, Function

_STEEPEST = 20


class Factor(NamedTuple):
    op: str
    terms: Form


class Term(NamedTuple):
    """The arrays have an entry for the scale, then one for each column's exponent, then one for each factor's."""

    values: np.ndarray
    odd: np.ndarray
    free: np.ndarray  # is being fitted
    tunable: np.ndarray  # is set free again after a mutation
    factors: tuple[Factor, ...] = ()

    @property
    def width(self) -> int:
        return len(self.values) - len(self.factors) - 1

    @property
    def powers(self) -> np.ndarray:
        return self.values[1 : 1 + self.width]

    def times(self, factor: Factor, power: float = 1.0, odd: bool = True, free: bool = True) -> Term:
        """An `exp` has no exponent to fit: its argument's scale does that."""
        fitted = factor.op != "exp"
        entries = (power, odd, free and fitted, fitted)
        values, odds, frees, tunable = (np.append(old, new) for old, new in zip(self[:4], entries))
        return Term(values, odds, frees, tunable, (*self.factors, factor))

    def without(self, j: int) -> Term:
        values, odd, free, tunable = (np.delete(entries, 1 + self.width + j) for entries in self[:4])
        return Term(values, odd, free, tunable, self.factors[:j] + self.factors[j + 1 :])

    def scaled(self, scale: float) -> Term:
        values = self.values.copy()
        values[0] *= scale
        return self._replace(values=values)


Form = tuple[Term, ...]


def monomial(powers: np.ndarray, scale: float = 1.0, rigid: bool = False, pinned: bool = False) -> Term:
    """Its exponents start fixed, and stay so if it is `rigid`. So does the scale if it is `pinned`."""
    values = np.concatenate([[scale], powers])
    free, tunable = np.zeros(len(values), bool), np.full(len(values), not rigid)
    free[0] = tunable[0] = not pinned
    return Term(values, np.round(values) % 2 == 1, free, tunable)


def one(width: int) -> Term:
    return monomial(np.zeros(width), rigid=True, pinned=True)


def walk(form: Form) -> Iterator[Term]:
    """Every term, each before those inside it. A term's place in this order is its site."""
    for term in form:
        yield term
        for factor in term.factors:
            yield from walk(factor.terms)


def parts(form: Form) -> int:
    """A form's size: terms that have exponents to fit, and factors with none such inside."""
    return sum(
        bool(term.tunable[1 : 1 + term.width].any())
        + sum(not any(part.tunable[1 : 1 + part.width].any() for part in inner) for _, inner in term.factors)
        for term in walk(form)
    )


def rebuilt(form: Form, change: Callable[[int, Term], Sequence[Term]]) -> Form:
    """The form with each term replaced by those that `change(site, term)` gives."""
    sites = iter(range(1 << 30))

    def visit(terms: Form) -> Form:
        out: list[Term] = []
        for term in terms:
            site = next(sites)
            if term.factors:
                term = term._replace(factors=tuple(Factor(op, visit(inner)) for op, inner in term.factors))
            out += change(site, term)
        return tuple(out)

    return visit(form)


def replaced(form: Form, site: int, *terms: Term) -> Form:
    return rebuilt(form, lambda i, term: terms if i == site else (term,))


def released(form: Form) -> Form:
    return rebuilt(form, lambda _, term: (term._replace(free=term.tunable),))


def pruned(form: Form) -> Form:
    """Without the terms and factors that a zero has switched off."""

    def prune(_: int, term: Term) -> Form:
        for j in reversed(range(len(term.factors))):
            if not term.values[1 + term.width + j] or not term.factors[j].terms:
                term = term.without(j)
        return (term,) if term.values[0] else ()

    return rebuilt(form, prune)


class Columns:
    """Some rows of the columns, as the logarithms and signs that products are computed from."""

    def __init__(self, x: np.ndarray) -> None:
        self.x, self.width, self.count = x, len(x), x.shape[1]
        self.smooth = np.abs(x).min(axis=1) > 0  # a zero leaves no exponent to tune
        self.logs = np.log(np.maximum(np.abs(x), 1e-100))
        self.centre = self.logs.mean(axis=1)
        self.centred = self.logs - self.centre[:, None]
        self.signed = x.min(axis=1) < 0
        self.signs = np.where(x < 0, -1.0, 1.0)

    def monomials(self, powers: np.ndarray) -> np.ndarray:
        """A row of values for each row of exponents."""
        values = np.exp(powers @ self.logs)
        if self.signed.any():
            values *= 1 - 2 * ((np.round(powers) % 2) @ (self.x < 0) % 2)
        return values


class CompiledForm:
    """A form as flat arrays, for its values and derivatives at many values of its parameters.

    Every exponent is a parameter, even those that are 0, which no tree could hold. A product is one `exp` of a dot
    product, so a step in all its exponents costs no more than a step in one.
    """

    def __init__(self, form: Form, columns: Columns) -> None:
        self.form, self.columns = form, columns
        self.terms: list[Term] = []
        self.factors_at: list[list[tuple[Function, list[int]]]] = []
        self.roots = self._flatten(form)
        width = columns.width
        self.starts = np.cumsum([0] + [len(term.values) for term in self.terms[:-1]])
        self.theta = np.concatenate([term.values for term in self.terms])
        self.free = np.concatenate([term.free for term in self.terms])
        self._powers = self.starts[:, None] + np.arange(1, width + 1)
        self.free[self._powers] &= columns.smooth
        self._tuned = [np.flatnonzero(row) for row in self.free[self._powers]]
        self._places = self.starts.tolist()
        odd = [term.odd[1 : width + 1] & columns.signed for term in self.terms]
        self._signs = [columns.signs[mask].prod(axis=0) if mask.any() else None for mask in odd]
        self._centres = np.zeros(len(self.theta))
        self.cost = (len(self.terms) + 2 * sum(map(len, self.factors_at)) + 2) * (3 + columns.count / 130)

    def _flatten(self, terms: Form) -> list[int]:
        sites = []
        for term in terms:
            sites.append(site := len(self.terms))
            self.terms.append(term)
            self.factors_at.append([])
            self.factors_at[site] = [(FUNCTIONS[op], self._flatten(inner)) for op, inner in term.factors]
        return sites

    def __call__(self, theta: np.ndarray) -> np.ndarray:
        """The form's values. Those of its terms and factors stay in `values` and `inner`."""
        logs, count = theta[self._powers] @ self.columns.logs, len(self.terms)
        self._at, first = theta, 1 + self.columns.width
        self.units: list[Any] = [None] * count
        self.values: list[Any] = [None] * count
        self.inner: list[list[tuple[np.ndarray, np.ndarray, np.ndarray]]] = [[] for _ in range(count)]
        for i in reversed(range(count)):
            total, sign, start = logs[i], self._signs[i], self._places[i]
            for j, (function, sites) in enumerate(self.factors_at[i], first):
                argument = self._sum(sites)
                value = function.value(argument) + 1e-150
                log = np.log(np.abs(value))
                total += theta[start + j] * log
                if self.terms[i].odd[j]:
                    sign = value if sign is None else sign * np.sign(value)
                self.inner[i].append((argument, value, log))
            self.units[i] = np.exp(total) if sign is None else np.copysign(np.exp(total), sign)
            self.values[i] = theta[start] * self.units[i]
        return self._sum(self.roots)

    def now(self) -> np.ndarray:
        """The values at the form's own parameters."""
        return self(self.theta)

    def is_degenerate(self) -> bool:
        """A wave too fast for the rows is an alias of a slower one, and a huge exponent is a threshold in disguise."""
        self.now()
        return any(
            np.abs(term.values[1:]).max() > _STEEPEST
            or any(
                op in ("sin", "cos") and np.ptp(angle) > 2 * len(angle)
                for (op, _), (angle, _, _) in zip(term.factors, inner)
            )
            for term, inner in zip(self.terms, self.inner)
        )

    def _sum(self, sites: list[int]) -> np.ndarray:
        return sum((self.values[site] for site in sites[1:]), self.values[sites[0]])

    def jacobian(self, outer: np.ndarray, centred: bool = True, recentre: bool = True) -> np.ndarray:
        """`outer` times the last values' derivative in each free parameter; that in each term stays in `sensitivity`.

        If `centred`, a step in an exponent keeps its term's geometric mean, as `moved` then does through the scale.
        Unless `recentre`, the means are those of the last call.
        """
        columns, theta, free = self.columns, self._at, self.free
        self.sensitivity: list[Any] = [outer] * len(self.terms)
        rows = [np.empty((0, columns.count))]
        for i, start in enumerate(self._places):
            scaled, centre = self.sensitivity[i] * self.values[i], centred and free[start]
            if free[start]:
                rows.append((self.sensitivity[i] * self.units[i])[None])
            if len(tuned := self._tuned[i]):
                rows.append((columns.centred if centre else columns.logs)[tuned] * scaled)
                self._centres[start + 1 : start + 1 + columns.width] = columns.centre if centre else 0
            for j, ((function, sites), (argument, value, log)) in enumerate(
                zip(self.factors_at[i], self.inner[i]), start + 1 + columns.width
            ):
                if free[j]:
                    if recentre:
                        self._centres[j] = log.sum() / len(log) if centre else 0
                    rows.append(((log - self._centres[j]) * scaled)[None])
                sensitivity = scaled / value * (theta[j] * function.slope(value, argument))
                for site in sites:
                    self.sensitivity[site] = sensitivity
        return np.concatenate(rows)

    def moved(self, theta: np.ndarray, step: np.ndarray) -> np.ndarray:
        """The factors by which centring multiplied the parameters stay in `stretch`."""
        whole = np.zeros(len(theta))
        whole[self.free] = step
        self.stretch = np.ones(len(theta))
        self.stretch[self.starts] = np.exp(-np.add.reduceat(whole * self._centres, self.starts))
        return (theta + whole) * self.stretch

    def form_at(self, theta: np.ndarray, free: np.ndarray | None = None) -> Form:
        def update(site: int, term: Term) -> Form:
            span = slice(self._places[site], self._places[site] + len(term.values))
            return (term._replace(values=theta[span], free=(self.free if free is None else free)[span]),)

        return rebuilt(self.form, update)

"""A form's directed mutations. Each is screened against the residual, through the derivative where it acts."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from genmodel.evolve.laws.fitting import EXACT, Fitted
from genmodel.evolve.laws.form import (
    CompiledForm,
    Factor,
    Form,
    Term,
    monomial,
    one,
    released,
    replaced,
    walk,
)
from genmodel.evolve.laws.functions import FUNCTIONS
from genmodel.evolve.laws.library import Screen, best
from genmodel.evolve.laws.redundancy import shrunk
from genmodel.evolve.laws.workspace import Workspace

_SIZES = np.geomspace(0.05, 12, 12)  # of an argument's median
_SHARES = np.array([0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.98])  # of the way to a pole, for its largest value


class Shape(NamedTuple):
    """A factor `op(shift + c * monomial)^power`, where c has the sign and the product stays short of any pole."""

    op: str
    powers: tuple[float | None, ...]  # None: the power that fits best
    sign: int = 1
    shift: int = 0
    pole: float = 0
    centred: bool = False  # the shift is fitted, from where the argument's median is 0


_SHAPES = (
    Shape("sum", (None, -1, -0.5, 0.5), shift=1),
    Shape("sum", (None, -1, -0.5, 0.5), sign=-1, shift=1, pole=1),
    *(Shape("exp", (1,), sign) for sign in (1, -1)),
    *(Shape("expm1", (1, -1), sign) for sign in (1, -1)),
    *(Shape("1+exp", (-1,), sign, centred=True) for sign in (1, -1)),
    Shape("2cosh", (1, -1)),
    Shape("tanh", (1,)),
    Shape("log", (1, -1), shift=1),
    Shape("log", (1, -1)),
    Shape("asin", (1,), pole=1),
    Shape("sin", (1, 2), pole=np.pi),
    Shape("cos", (1,), pole=np.pi / 2),
)

Proposal = tuple[float, Hashable, Callable[[], Form]]  # its saving, its kind, and how to make it


def mutants(workspace: Workspace, parent: Fitted, leader: Form) -> list[Form]:
    """In the order in which to try them. A form that fits to the last digit can only shrink."""
    smaller = list(shrunk(released(parent.form)))
    if parent.error < EXACT:
        return smaller
    try:
        mutator = Mutator(workspace, parent, _directions(leader)[:6])
        return [form for turn in zip_longest(mutator.screened(), mutator.others(), smaller) for form in turn if form]
    except np.linalg.LinAlgError:  # the parent's derivatives overflow
        return smaller


def _directions(form: Form) -> list[np.ndarray]:
    """The exponents of the monomials inside functions, rounded to small whole numbers in the same proportions."""
    inner = [part.powers for term in walk(form) for _, terms in term.factors for part in terms if part.tunable[1]]
    ratios = [powers / np.abs(powers).max() for powers in inner if np.abs(powers).max() > 0.05]
    return [np.round(size * ratio) for ratio in ratios for size in (1, 2)]


class Mutator:
    def __init__(self, workspace: Workspace, parent: Fitted, hints: list[np.ndarray]) -> None:
        """`hints` are monomials that have served other forms as arguments."""
        problem = workspace.problem
        self.hints = np.array(hints).reshape(-1, problem.columns.width)
        self.problem, self.library = problem, workspace.library
        self.wave_finder, self.products = workspace.wave_finder, workspace.products
        self.form, self.unit = released(parent.form), one(problem.columns.width)
        self.compiled = compiled = CompiledForm(self.form, problem.columns)
        self.values = compiled.now()
        self.slope = problem.slope(self.values, parent.knee)
        rows = np.nan_to_num(compiled.jacobian(self.slope), posinf=0, neginf=0)
        self.screen = Screen(rows, problem.residual(self.values, parent.knee))

    def screened(self) -> list[Form]:
        """The few best mutations of each kind, by what they promise to save."""
        compiled, form = self.compiled, self.form
        proposals: list[Proposal] = []
        for site, term in enumerate(compiled.terms):
            sensitivity = compiled.sensitivity[site]
            if term.tunable[1 : 1 + term.width].any() or site in compiled.roots:
                proposals += self._added(site, term, sensitivity)
                proposals += self._multiplied(sensitivity * compiled.values[site], term, partial(replaced, form, site))
        if len(form) > 1:
            whole = monomial(self.unit.powers).times(Factor("sum", form), free=False)
            proposals += self._multiplied(self.slope * self.values, whole, lambda term: (term,))
        taken: dict[Hashable, int] = {}
        forms = []
        top = max((saving for saving, kind, _ in proposals if isinstance(kind, Shape)), default=0)
        for saving, kind, make in sorted(proposals, key=lambda proposal: -proposal[0]):
            taken[kind] = taken.get(kind, 0) + 1
            if taken[kind] <= 2 and saving > (top * 0.6 if isinstance(kind, Shape) else 0):
                forms.append(make())
        self.problem.work += self.screen.work + 120 * len(forms)
        return forms

    def others(self) -> Iterator[Form]:
        """Those that the screen cannot judge. One product's next factor shows best in the logarithm."""
        yield from self._waves()
        if len(self.form) == 1:
            yield from self.products.with_atoms(self.form[0].factors, 2)
            yield from self.products.with_waves(self.form[0].factors, self.wave_finder)
        yield from self._wrapped()
        yield from self._flipped()

    def _added(self, site: int, term: Term, sensitivity: np.ndarray) -> Iterator[Proposal]:
        """A new term beside this one: on its own, or as a multiple of this one, or of it times one of its factors."""
        compiled = self.compiled
        bases = [("relative", term, compiled.values[site])]
        if any(
            site == sites[0]
            for sites in [compiled.roots, *(s for factors_at in compiled.factors_at for _, s in factors_at)]
        ):
            bases.append(("term", monomial(self.unit.powers), 1.0))
        if term.factors and site in compiled.roots:
            bare = monomial(term.powers)._replace(odd=term.odd[: 1 + term.width])
            bases.append(("bare", bare, CompiledForm((bare,), self.problem.columns).now()))
            for j, (_, value, _) in enumerate(compiled.inner[site]):
                values, odd, place = term.values.copy(), term.odd.copy(), 1 + term.width + j
                values[place], odd[place] = values[place] + 1, not odd[place]
                if term.factors[j].op in ("sin", "cos", "log"):
                    bases.append(("again", term._replace(values=values, odd=odd), compiled.values[site] * value))
        for kind, base, values in bases:
            savings, weights = self.screen(self.library.addends, sensitivity * values, self.library.squares)
            count = len(self.library.powers)
            for i in [*best(savings[:count], 2), *(count + i for i in best(savings[count:], 2))]:
                new = self.library.addend(i, base, 1e-3 * weights[i])
                yield savings[i], (kind, i < count), partial(replaced, self.form, site, term, new)

    def _multiplied(self, effect: np.ndarray, term: Term, put: Callable[[Term], Form]) -> Iterator[Proposal]:
        """A new factor: an atom, or a function of one of the monomials along which the residual bends most."""
        library, count = self.library, len(self.library.powers)

        def times(factor: Factor, power: float, logs: np.ndarray, free: bool = True, odd: bool = False) -> Form:
            return put(self._levelled(term, power * logs, effect).times(factor, power, odd, free))

        savings, weights = self.screen(library.atom_logs, effect)
        for i in (i for i in best(savings, 3) if library.atoms[i].op != "exp"):
            yield savings[i], "atom", partial(times, library.atoms[i], 1e-3, library.atom_logs[i])
        savings, weights = self.screen(library.addends, effect, self.library.squares)
        for i in best(savings[count : count + len(library.atoms)], 2):
            values = library.atom_values[i] * effect
            scaled = term.scaled(values @ effect / (values @ values))
            yield savings[count + i], "whole", partial(put, scaled.times(library.atoms[i], free=False))
        if "exp" in library.ops:
            for i in [*best(savings[:count], 1), *(count + i for i in best(savings[count:], 1))]:
                factor = Factor("exp", (library.addend(i, self.unit, 1e-3 * weights[i]),))
                yield savings[i], ("exp", i < count), partial(put, term.times(factor))
        chosen = best(savings[:count], 5) + best(self.screen(library.bends, effect)[0], 3)
        powers = np.vstack([library.powers[chosen], self.hints])
        powers = np.unique(np.vstack([powers, -powers]), axis=0)
        values = self.problem.columns.monomials(powers)
        medians, tops = np.median(np.abs(values), axis=1, keepdims=True), np.abs(values).max(axis=1, keepdims=True)
        for shape in _SHAPES:
            if shape.op not in library.ops or not len(powers):
                continue
            scales = shape.sign * (_SHARES * shape.pole / tops if shape.pole else _SIZES / medians)
            offsets = np.broadcast_to(shape.shift - shape.centred * scales * medians, scales.shape)
            arguments = (scales[:, :, None] * values[:, None] + offsets[:, :, None]).reshape(scales.size, -1)
            logs = np.log(np.abs(FUNCTIONS[shape.op].value(arguments.astype(np.float32)))).astype(float)
            savings, weights = self.screen(logs, effect)
            self.screen.work += 60 + arguments.size / 150
            for given in shape.powers:
                power = np.clip(weights, -4, 4) if given is None else np.full(len(weights), given)
                kept = np.nan_to_num(savings * (1 - (1 - power / weights) ** 2)).reshape(scales.shape)
                for m in best(kept.max(axis=1), 2):
                    i = m * kept.shape[1] + int(kept[m].argmax())
                    first = (
                        (monomial(self.unit.powers, offsets.flat[i], True),)
                        if shape.centred
                        else (self.unit,) * shape.shift
                    )
                    factor = Factor(shape.op, (*first, monomial(powers[m], scales.flat[i])))
                    yield (
                        kept.flat[i],
                        shape._replace(powers=(given,)),
                        partial(times, factor, power[i], logs[i], given is None),
                    )

    def _levelled(self, term: Term, logs: np.ndarray, effect: np.ndarray) -> Term:
        """The term, less the monomial that is nearest to a new factor: together they are close to what it was."""
        columns, weights = self.problem.columns, np.abs(effect)
        tunable = np.flatnonzero(term.tunable[1 : 1 + term.width] & columns.smooth)
        rows = np.vstack([weights, columns.centred[tunable] * weights])
        beta = np.linalg.solve(rows @ rows.T + 1e-9 * (weights @ weights) * np.eye(len(rows)), rows @ (logs * weights))
        values = term.values.copy()
        values[0] *= np.exp(beta[1:] @ columns.centre[tunable] - beta[0])
        values[1 + tunable] -= beta[1:]
        return term._replace(values=values)

    def _waves(self) -> Iterator[Form]:
        """An oscillation in the residual, whose envelope is a constant or the fitted monomial of the target's size."""
        if not {"sin", "cos"} <= self.library.ops:
            return
        problem, first = self.problem, self.form[0]
        problem.work += self.wave_finder.cost
        for peak in self.wave_finder.peaks(self.screen.residual, 2):
            if peak.share > 30 / problem.count:
                nearest = "cos" if abs(np.cos(peak.phase)) > 0.7 else "sin"
                phase = monomial(self.unit.powers, peak.phase, rigid=True)
                # Until the wave has its height, its rate is not identifiable.
                angle, phase = (part._replace(free=np.zeros_like(part.free)) for part in (peak.angle, phase))
                for wave in (Factor(nearest, (angle,)), Factor("cos", (angle, phase))):
                    for envelope in (monomial(first.powers, first.values[0]), monomial(self.unit.powers)):
                        yield (*self.form, envelope.scaled(1e-6).times(wave, free=False))
                    if len(self.form) == 1:
                        yield (first.times(wave, free=False),)

    def _wrapped(self) -> Iterator[Form]:
        """The whole form inside a function that is straight near zero, or to a power."""
        reach = 1.3 * float(np.abs(self.values).max())
        if not reach:  # its terms cancel, or underflow
            return
        inner = tuple(term.scaled(1 / reach) for term in self.form)
        outer = monomial(self.unit.powers, reach)
        if all(term.tunable[0] for term in inner):
            for op in ("asin", "tanh", "sin"):
                if op in self.library.ops:
                    yield (outer.times(Factor(op, inner), free=False),)
        if len(self.form) > 1:
            yield (self.unit.times(Factor("sum", self.form)),)

    def _flipped(self) -> Iterator[Form]:
        """With the other parity for a base that changes sign."""
        compiled, columns = self.compiled, self.problem.columns
        for site, term in enumerate(compiled.terms):
            negative = np.append(columns.signed, [(value < 0).any() for _, value, _ in compiled.inner[site]])
            for j in np.flatnonzero(negative * (np.abs(term.values[1:]) > 0.2)) + 1:
                odd = term.odd.copy()
                odd[j] = not odd[j]
                yield replaced(self.form, site, term._replace(odd=odd))

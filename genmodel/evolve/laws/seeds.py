"""Forms that regression gives directly. A few join the population in each generation, the cheapest first."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import numpy as np

from genmodel.evolve.laws.candidate import Candidate, Draft
from genmodel.evolve.laws.form import Factor, Form, monomial, released
from genmodel.evolve.laws.sparse import Attempt, sparse_forms
from genmodel.evolve.laws.workspace import Workspace
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.normal import plain
from genmodel.formula import Node, sums
from genmodel.formula.simplify import simplify
from genmodel.formula.tree import call, columns_of, walk

_POWERS = (1, -1, 0.5, -0.5)
_OUTER = [*(("sum", power) for power in _POWERS), ("exp", 1), ("asin", 1), ("log", 1)]
_ATTEMPTS = [
    *(Attempt(op, power, "polynomial", scaled) for scaled in (False, True) for op, power in _OUTER[:5]),
    *(Attempt("sum", 1, "rational", scaled) for scaled in (False, True)),
    *(Attempt(op, power, "wide") for op, power in _OUTER),
    *(Attempt("sum", power, "ratio", scaled) for power in (1, 0.5) for scaled in (False, True)),
    *(Attempt(op, power, "rational", scaled) for op, power in _OUTER[2:5:2] for scaled in (False, True)),
    *(Attempt(op, 1, "logs", scaled) for op in ("sum", "exp", "expm1") for scaled in (False, True)),
    *(Attempt(op, power, "wide", True) for op, power in _OUTER[:5]),
]


def _product(workspace: Workspace) -> Iterable[Form]:
    workspace.problem.work += workspace.library.cost
    return [workspace.products.fitted(), *workspace.products.with_atoms((), 4, 3)]


def _regressed(attempts: list[Attempt], workspace: Workspace) -> Iterable[Form]:
    found = workspace.products.prefactor()
    for attempt in attempts:
        prefactor = found * attempt.scaled
        if attempt.op in workspace.ops and attempt.scaled == prefactor.any():
            yield from sparse_forms(workspace.problem, workspace.library, attempt, prefactor)


def _pairs(workspace: Workspace) -> Iterable[Form]:
    """Two products, one with a function of a column in it: where their sum changes sign, neither shows alone."""
    level = released((monomial(np.zeros(workspace.problem.columns.width), workspace.problem.typical),))[0]
    for atom in workspace.library.atoms:
        first = atom.terms[0]
        if atom.op in ("sin", "cos", "log") and len(atom.terms) == 1 == first.values[0] == np.abs(first.powers).sum():
            yield workspace.problem.fit((level, level.scaled(0.3).times(atom, free=False)), 4, 2).form


def _decays(workspace: Workspace) -> Iterable[Form]:
    """Sums of exponentials in one column. Their rates are too entangled to be found one at a time."""
    problem, columns, prefactor = workspace.problem, workspace.problem.columns, workspace.products.prefactor()
    level = monomial(prefactor, problem.typical / np.exp(prefactor @ columns.centre))
    for j in np.flatnonzero(prefactor == 0) if "exp" in workspace.ops else ():
        rate = monomial(np.eye(columns.width)[j], -1 / np.abs(columns.x[j]).mean(), rigid=True)
        slow, fast = (level.times(Factor("exp", (rate.scaled(size),))) for size in (1, 4))
        for form in (slow, fast.scaled(-1)), (slow, fast.scaled(-1), level), (slow, level):
            yield problem.fit(form, 25, 2).form


Seeder = Callable[[Workspace], Iterable[Form]]
_SPARSE = [partial(_regressed, _ATTEMPTS[i : i + 4]) for i in range(0, len(_ATTEMPTS), 4)]
SEEDERS: list[Seeder] = [_product, *_SPARSE[:2], _pairs, *_SPARSE[2:4], _decays, *_SPARSE[4:]]


def seeded(seeder: Seeder, workspace: Workspace) -> list[Candidate]:
    seeds = []
    with suppress(np.linalg.LinAlgError):  # values that overflow end only these regressions
        for form in seeder(workspace):
            seeds.append(workspace.converter.candidate(Draft(form)))
    return seeds


def terms_of(law: Node, data: Data, exponential: bool) -> list[Node]:
    """A law's terms and brackets, as seeds for the sum of terms; for a sum inside `exp`, their logarithms."""
    tree = simplify(data.adopted(law))
    parts = [term for _, term in sums.split(tree).terms] + [node for node in walk(tree) if node.args][:12]
    return [plain(call("log", part) if exponential else part) for part in dict.fromkeys(parts) if columns_of(part)]

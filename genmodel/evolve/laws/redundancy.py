"""Removing parameters that are not identifiable, since a fit does not converge in those that can offset each other.

This is no algebra: it merges terms whose fitted exponents are only close, and the form is fitted again afterwards.
"""

from collections.abc import Iterator

import numpy as np

from genmodel.evolve.laws.form import Columns, Factor, Form, Term, pruned, rebuilt, replaced, walk

_ALIKE = 0.06  # exponents that differ by less are taken for the same


def reduced(form: Form, columns: Columns) -> Form:
    """Like terms are merged, a constant leaves its `exp`, and a bracket's first monomial moves outside."""

    def reduce(_: int, term: Term) -> Form:
        values, factors = term.values.copy(), []
        for place, (op, inner) in enumerate(term.factors, 1 + term.width):
            inner = _merged(inner, columns)
            if op == "exp" and len(inner) > 1 and term.tunable[0]:
                level = [_is_level(part) for part in inner]
                values[0] *= np.exp(sum(_typical(part, columns) for part, flat in zip(inner, level) if flat))
                inner = tuple(part for part, flat in zip(inner, level) if not flat)
            if (
                op == "sum"
                and all(part.tunable[0] and part.tunable[1] for part in (term, *inner))
                and inner[0].values[0]
            ):
                common, span = inner[0].values, slice(1, 1 + term.width)
                values[0] *= abs(common[0]) ** values[place]
                values[span] += values[place] * common[span]
                inner = tuple(_divided(part, common, first=not i) for i, part in enumerate(inner))
            factors.append(Factor(op, inner))
        return (term._replace(values=values, factors=tuple(factors)),)

    return pruned(_merged(rebuilt(form, reduce), columns))


def _divided(term: Term, common: np.ndarray, first: bool) -> Term:
    values, tunable, span = term.values.copy(), term.tunable.copy(), slice(1, 1 + term.width)
    values[0] /= abs(common[0])
    values[span] -= common[span]
    tunable[: span.stop] = not first
    return term._replace(values=values, tunable=tunable, free=term.free & tunable)


def _is_level(term: Term) -> bool:
    return not term.factors and np.abs(term.powers).max() < _ALIKE


def _typical(term: Term, columns: Columns) -> float:
    return term.values[0] * np.exp(term.powers @ columns.centre)


def _merged(terms: Form, columns: Columns) -> Form:
    kept: list[Term] = []
    for term in terms:
        twin = next((i for i, other in enumerate(kept) if _alike(term, other, columns)), None)
        if twin is None:
            kept.append(term)
        else:
            kept[twin] = kept[twin].scaled(1 + _typical(term, columns) / _typical(kept[twin], columns))
    return tuple(kept)


def _alike(a: Term, b: Term, columns: Columns) -> bool:
    signs = (a.odd[1 : 1 + a.width] != b.odd[1 : 1 + b.width]) & columns.signed
    return not (a.factors or b.factors or signs.any()) and np.abs(a.powers - b.powers).max() < _ALIKE


def shrunk(form: Form) -> Iterator[Form]:
    """The form without each of its terms and factors in turn."""
    for site, term in enumerate(walk(form)):
        if term.tunable[0] and (smaller := pruned(replaced(form, site))):
            yield smaller
        for j in range(len(term.factors)):
            yield replaced(form, site, term.without(j))

"""The linear baselines' terms: each number, flags for blanks and codes, and one-hot levels, all as formula terms."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from genmodel import glm
from genmodel.baselines.folds import Folds
from genmodel.formula import Formula, Node, sums
from genmodel.formula.cells import level_key
from genmodel.formula.evaluation import Program
from genmodel.formula.tree import COLUMN, MEMBER, coded, column, constant, member, missing, walk
from genmodel.table import families, offsets
from genmodel.table.evidence import evidence
from genmodel.table.predictors import Predictors
from genmodel.table.privacy import is_rare
from genmodel.table.rows import Rows

MAX_LEVELS = 100  # of one category; rarer ones join the reference
MAX_TERMS = 2_500
_CELLS, _PRODUCTS = 15_000_000, 5_000_000_000  # of the matrix, and for its Gram matrix; past either, rows are sampled


def terms_of(
    predictors: Predictors, name: str, people: np.ndarray | None = None, named: Iterable[str] = ()
) -> list[Node]:
    """A column's terms. A rare level may identify a person, so it is not named: rare levels share the intercept.

    `people` is how many each row counts. The levels in `named` are public already, and get a term however rare.
    """
    if number := predictors.numbers.get(name):
        terms = [column(name)] if number.reach[0] < number.reach[1] else []
        terms += [coded(name, code) for code, count in zip(number.clause.codes, number.coded) if count]
        return terms + [missing(name)] * bool(number.blanks)
    if not (category := predictors.categories.get(name)):
        return []
    counts = np.bincount(category.codes.astype(np.intp) + 1, people, len(category.levels) + 1)[1:]
    rare = is_rare(counts)
    public = [category.index[key] for key in map(level_key, named) if key in category.index]
    rare[public] = False
    common = [code for code in dict.fromkeys([*category.commonest(MAX_LEVELS + 1).tolist(), *public]) if not rare[code]]
    # The reference is the commonest level, unless the rare ones together are enough to be it.
    pooled = not is_rare([counts[rare].sum(), counts[~rare].sum()])[0]
    terms = [member(name, [category.levels[code]]) for code in common[not pooled :]]
    return terms + [missing(name)] * bool(category.blanks)


def standardize_flag(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """As `glm.standardize`, but a rare flag is scaled as a common one would be, so that a penalty shrinks it more."""
    centre, spread = glm.standardize(values, weights)
    values *= spread / max(spread, 0.25)
    return centre, max(spread, 0.25)


class Terms:
    """The terms of some columns. Columns past the `most` terms are left out, so give the strongest first."""

    def __init__(self, rows: Rows, names: Iterable[str], most: int, rival: Formula | None = None) -> None:
        """`rival` is the formula to be judged. The baselines get the levels that it names, or it would win by them."""
        names = [name for name in names if name in rows.frame and name != rows.offset]
        named = defaultdict[str, list[str]](list)
        for node in walk(rival.tree) if rival else ():
            if node.op == MEMBER:
                named[node.value[0]] += node.value[1]
        self.predictors, self.evidence = Predictors(rows, names), evidence(rows)
        self.terms: list[Node] = []
        self.names: list[str] = []  # those that there was room for
        for name in names:
            terms = terms_of(self.predictors, name, self.evidence.people, named[name])
            if len(self.terms) + len(terms) <= most:
                self.terms += terms
                self.names.append(name)
        place = {name: i for i, name in enumerate(rows.frame.columns)}
        self.terms.sort(key=lambda term: place[term.column])
        self.clauses = self.predictors.clauses(*self.terms)
        if rows.trend is not None and (trend := column(rows.trend)) in self.clauses:
            self.clauses[trend] = replace(self.clauses[trend], held=None)


class Design(Terms):
    """Up to `MAX_TERMS` standardised terms, in a GLM of the rows' family."""

    def __init__(self, rows: Rows, names: Iterable[str], seed: int = 0, rival: Formula | None = None) -> None:
        self.given = families.settled(rows)
        super().__init__(rows := offsets.absorbed(self.given), names, MAX_TERMS, rival)
        width = len(self.terms) + 1
        self.folds = folds = Folds(rows, self.evidence, max(min(_CELLS // width, _PRODUCTS // width**2), 10_000), seed)
        self.sampled = folds.sampled
        matrix = Program([constant(1), *self.terms], self.clauses)(folds.rows.frame)
        self.centres, self.scales = np.zeros(width - 1), np.ones(width - 1)
        for i, (term, values) in enumerate(zip(self.terms, matrix[1:])):
            standardize = glm.standardize if term.op == COLUMN else standardize_flag
            self.centres[i], self.scales[i] = standardize(values, folds.weights)
        self.problem = folds.problem(matrix)

    def in_units(self, beta: np.ndarray) -> np.ndarray:
        """Coefficients of the standardised terms, or columns of them, as those of the terms themselves."""
        slopes = (beta[1:].T / self.scales).T
        return np.concatenate([[beta[0] - self.centres @ slopes], slopes])

    def formula(self, beta: np.ndarray) -> Formula:
        slopes = [float(f"{slope:.6g}") for slope in beta[1:] / self.scales]
        intercept = beta[0] + self.folds.level - self.centres @ slopes
        # A large intercept offsets large terms, and needs the digits that their spread calls for.
        spread = np.abs(beta[1:]).sum() or abs(intercept) or 1
        intercept = round(float(intercept), 6 - int(np.floor(np.log10(spread))))
        terms = tuple((slope, term) for slope, term in zip(slopes, self.terms) if slope)
        read = self.predictors.clauses(*(term for _, term in terms))  # a column that is only tested for blanks has none
        tree = sums.join(sums.Sum(intercept, terms, self.given.distribution.exponential))
        return offsets.restored(Formula(tree, {leaf: self.clauses[leaf] for leaf in read}), self.given)

"""Keeping a formula's terms, and estimating its constants again."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from genmodel.errors import GenmodelError, GenmodelWarning, quoted
from genmodel.evolve.changes import Constant, side_by_side
from genmodel.evolve.finish import blanks
from genmodel.evolve.finish.rounding import assembled, refitted, rounded
from genmodel.evolve.finish.totals import completed
from genmodel.evolve.fit.inner import with_best_constants
from genmodel.evolve.fit.link import likelihood_for
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.options import Options
from genmodel.evolve.space import steering
from genmodel.evolve.space.clauses import data_for
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.estimable import CONSTANT_TERM, UNDEFINED, inestimable
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Clause, Formula, Node, sums
from genmodel.formula.cells import level_key
from genmodel.formula.intervals import bounds
from genmodel.formula.lines import lines_of
from genmodel.formula.printing import show
from genmodel.formula.shapes import ANYTHING
from genmodel.formula.tree import COLUMN, MEMBER, MISSING, call, column, columns_of, member, missing, walk
from genmodel.table import families, offsets
from genmodel.table.predictors import Number
from genmodel.table.rows import Rows

__all__ = ["Constant", "Refit", "refit", "side_by_side"]

_ROWS = 500_000
_WRONG_WAY = "would run against a monotone column"
_SHRINKAGE = 0.1  # just enough to keep a weight finite where its rows have no event


def refit(
    formula: Formula, rows: Rows, options: Options | None = None, without: Sequence[str] = (), added: Sequence[str] = ()
) -> Formula:
    """The formula's terms, less those `without` and with those `added`, with their constants estimated on `rows`.

    A term is named with or without its weight. A column's name takes out every term that reads it.
    """
    rows = families.settled(rows)
    without, added = ([texts] if isinstance(texts, str) else texts for texts in (without, added))
    with np.errstate(all="ignore"):
        work = Refit(offsets.removed(formula, rows), rows, replace(options or Options(), lock=()), added)
        work.take_out(without)
        result = work.formula()
        for term, reason in work.reasons.items():
            if reason.startswith(UNDEFINED) or (term in work.added and reason != _WRONG_WAY):
                way = "take it out, or write it so that it is defined" if UNDEFINED in reason else "leave it out"
                raise GenmodelError(f"the term {show(term)} {reason}: {way}")
            fate = "keeps its weight" if term in work.carried else "is left out"
            warnings.warn(f"the term {show(term)} {reason}, so it {fate}", GenmodelWarning, stacklevel=2)
        return completed(result, rows)


class Refit:
    """A formula, which has no offset, on its way to new constants. All its trees are in the user's units."""

    def __init__(self, old: Formula, rows: Rows, options: Options, added: Sequence[str] = ()) -> None:
        self.old, self.options = old, replace(options, start=None, lock=(), ban=())
        named = [term for text in (*added, *options.lock) for term in steering.terms_in(text, list(rows.frame))]
        self.data = data = data_for(rows, options.seed, old, *map(Formula, named))
        self.exponential = _has_log_link(old.tree, data)
        total = call("+", old.tree.args[0] if self.exponential else old.tree, 0)
        self.weights = {term: weight for weight, term in sums.split(total).terms}
        self.terms = steering.distinct(steering.terms_of(total))
        self.is_proportional = not sums.split(total).intercept  # as many a law is
        self.added = steering.given_terms(added, data, options, locked=False)
        self._regrouped = {term.value for term in named if term.op == COLUMN}  # categories whose groups start afresh
        self.fixed: Sequence[Node] = ()  # terms whose inner constants stay as they are
        self.reasons: dict[Node, str] = {}  # why a term could not be estimated
        self.carried: dict[Node, float] = {}  # those that keep their old weight

    def take_out(self, texts: Sequence[str]) -> None:
        own, gone = self.terms, set[Node]()
        for text in texts:
            named = steering.terms_in(text, self.old.columns)
            if len(named) == 1 and named[0].op == COLUMN and text.strip().strip("`") == named[0].value:
                matches = [[term for term in own if named[0].value in columns_of(term)]]
            else:
                matches = [_matches(one, own) for one in named]
                if not all(matches) and len(parts := steering.terms_of(named[0])) > len(named):
                    matches = [_matches(one, own) for one in parts]
            if not all(matches):
                raise GenmodelError(
                    f"the formula has no term or column {quoted(text)}. Its terms are: {'; '.join(map(show, own))}"
                )
            gone.update(*matches)
        self.terms = [term for term in own if term not in gone]

    def constrain(self, lock: Sequence[str], bans: steering.Bans) -> None:
        """Put the locked terms in, as they are written, and take the banned ones out."""
        self.added = self.fixed = steering.given_terms(lock, self.data, self.options, locked=True)
        self.reasons |= {term: "is banned" for term in self.terms if bans.cover(term)}
        locked = {steering.identity(term): term for term in self.added}
        self.terms = [locked.get(steering.identity(term), term) for term in self.terms if term not in self.reasons]

    def formula(self, capped: bool = False) -> Formula:
        """Unless `capped`, a column that had no cap gets none, so that a law still extrapolates."""
        own = [t for t in self.terms if t.op != MEMBER or t.column not in self._regrouped or t in self.added]
        data, own = self.data, steering.distinct([*_apart_from(self.added, own), *self.added])
        for term in own:
            steering.require_usable(term, data, f"the term {show(term)}")
        self._read_as_before(own)
        grammar, sample = Grammar(data, self.options), Sample(data, _ROWS, np.float64)
        terms = grammar.as_cuts(own)
        if self.options.neutral_blanks:
            terms = [term for term in terms if not any(node.op == MISSING for node in walk(term))]
        self.reasons |= inestimable(terms, sample)
        self.reasons |= {term: "cannot be kept monotone" for term in terms if grammar.sign(term) is None}
        usable = [term for term in terms if term not in self.reasons]

        likelihood = likelihood_for(data, self.options, self.exponential)(sample)
        fit = Fit(likelihood, [], 0.0 if likelihood.linear else _SHRINKAGE)
        first = blanks.flagged(usable, sample) if self.options.neutral_blanks else usable
        fit = refitted(refitted(fit, likelihood, grammar, first), likelihood, grammar)  # from the first's dispersion
        self.reasons |= {term: _WRONG_WAY for term in usable if term not in fit.terms}
        tuned = with_best_constants(fit, self._tunable(fit.terms), grammar)
        grammar.given = {term: term for term in fit.terms}
        places = {steering.shape(term): i for i, term in reversed(list(enumerate(terms)))}
        intercept, weighted = rounded(tuned, grammar, self.is_proportional and not capped and likelihood.linear)

        for term, reason in self.reasons.items():
            if reason == CONSTANT_TERM and term in self.weights and likelihood.exponential == self.exponential:
                self.carried[term] = weight = self.weights[term]
                intercept = float(f"{intercept - weight * float(np.ravel(sample(term))[0]):.12g}")
                weighted.append((weight, term))
        weighted.sort(
            key=lambda e: terms.index(e[1]) if e[1] in terms else places.get(steering.shape(e[1]), len(terms))
        )
        result = assembled(intercept, _by_line(weighted), likelihood, grammar)
        return result if capped else self._uncapped(result)

    def _tunable(self, terms: Sequence[Node]) -> list[Node]:
        """The centres of an interaction's factors only stand for its columns' own effects."""
        lines = lines_of(sums.join(sums.Sum(1.0, tuple((2.0, term) for term in terms))))
        centred = {term for line in lines if line.kind == "interaction" for _, term in line.terms}
        return [term for term in terms if term not in centred and term not in self.fixed]

    def _read_as_before(self, terms: Sequence[Node]) -> None:
        """Columns keep their fills. They keep their caps too, where a term is not defined on the new range."""
        data, clauses = self.data, self.old.clauses
        for name, number in data.numbers.items():
            clause, fill = number.clause, clauses.get(column(name), Clause()).fill
            if isinstance(fill, float) and clause.held:
                clause = replace(clause, fill=fill, held=(min(clause.held[0], fill), max(clause.held[1], fill)))
            data.numbers[name] = replace(number, clause=clause, offset=0.0, unit=1.0)  # float64 needs no rescaling
        for name, category in data.categories.items():
            fill = clauses.get(column(name), Clause()).fill
            if isinstance(fill, str) and level_key(fill) in category.index and missing(name) not in terms:
                codes = np.where(category.codes < 0, category.index[level_key(fill)], category.codes)
                data.categories[name] = replace(category, codes=codes, clause=Clause(fill=fill))
        for term in terms:
            if bounds(term, data.clauses(term))[term] == ANYTHING != bounds(term, clauses)[term]:
                for leaf in walk(term):
                    if leaf.op == COLUMN and (held := clauses.get(leaf, Clause()).held):
                        data.numbers[leaf.value] = _held(data.numbers[leaf.value], held)

    def _uncapped(self, formula: Formula) -> Formula:
        old = self.old.clauses
        has_caps = any(subject.op == COLUMN and clause.held for subject, clause in old.items())
        free = {
            name
            for name in self.old.columns
            if not has_caps or (column(name) in old and not old[column(name)].held and name in self.data.numbers)
        }
        clauses = {
            subject: replace(clause, held=None) if free.intersection(columns_of(subject)) else clause
            for subject, clause in formula.clauses.items()
        }
        return Formula(formula.tree, {subject: clause for subject, clause in clauses.items() if clause != Clause()})


def _held(number: Number, held: tuple[float, float]) -> Number:
    is_amount = np.isfinite(number.amounts(slice(None)))
    cells = np.where(is_amount, number.cells.clip(*held), number.cells)
    return replace(number, cells=cells, clause=replace(number.clause, held=held))


def _has_log_link(tree: Node, data: Data) -> bool:
    if data.family is not None:
        return data.family.exponential and tree.op == "exp"
    return sums.split(tree).exponential and not data.binary and data.target.min() >= 0 and bool(data.target.any())


def _apart_from(added: Sequence[Node], terms: Sequence[Node]) -> Iterator[Node]:
    """A level that gets a test of its own leaves the group that it was in."""
    named = {(test.column, level_key(level)) for test in added if test.op == MEMBER for level in test.value[1]}
    for term in terms:
        if term.op != MEMBER or _matches(term, added):
            yield term
        elif levels := [level for level in term.value[1] if (term.column, level_key(level)) not in named]:
            yield member(term.value[0], levels)


def _matches(named: Node, terms: Sequence[Node]) -> list[Node]:
    return [term for term in terms if steering.identity(term) == steering.identity(named)]


def _by_line(weighted: Sequence[tuple[float, Node]]) -> list[tuple[float, Node]]:
    """A term that is put in joins the others on its columns."""
    lines: dict[frozenset[str], list[tuple[float, Node]]] = {}
    for entry in weighted:
        lines.setdefault(frozenset(columns_of(entry[1])), []).append(entry)
    return [entry for line in lines.values() for entry in line]

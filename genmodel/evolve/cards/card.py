"""From rows to a card: the teacher, the lines that follow it, and their weights."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from genmodel.evolve.cards.given import GivenLine, GivenTerms
from genmodel.evolve.cards.groups import Groups
from genmodel.evolve.cards.lines import Backfitting, Chooser, FixedTerms
from genmodel.evolve.cards.refinement import refined
from genmodel.evolve.cards.shapes import Shapes
from genmodel.evolve.cards.teacher import Block, Teacher, blocks_of
from genmodel.evolve.cards.variables import CategoryVariable, NumberVariable, Variable
from genmodel.evolve.finish.rounding import finished, refitted
from genmodel.evolve.fit import tails
from genmodel.evolve.fit.likelihood import Likelihood, Poisson, SoftTargets
from genmodel.evolve.fit.link import likelihood_for
from genmodel.evolve.fit.weights import Fit, standardize
from genmodel.evolve.options import Options
from genmodel.evolve.select.stepwise import pruned
from genmodel.evolve.space.estimable import varies
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Formula, Node
from genmodel.formula.tree import COLUMN, MEMBER, column, missing

_PENALTY = 0.2  # nats for a plain term. The teacher has little noise to chase, so this only keeps a card short
_PENALTY_SHARE = 4e-4  # of all that the teacher explains, on top of that
_STRONG = 12  # nats from which a term is beyond doubt
_SHARPER = 10  # nats that such terms must add to the teacher for the lines to be chosen again
_SIGNAL = 3  # nats that the teacher must explain for a card to have any line
_CURVED = 40  # columns that the teacher gives a curve
_STRAIGHT = 200  # and a straight line
_KEPT = 0.6  # of the penalty, that a term must still earn once all are fitted
_UNEXPLAINED = 0.5
_OVERSHOOT = 1.2  # from this far above the size cap, dropping terms does as well as choosing the lines again


class Card(NamedTuple):
    fit: Fit  # on the final rows
    formula: Formula
    likelihood: Callable[[Sample], Likelihood]


class CardFitter:
    """Holds the teacher, which grows with each compound line that is taken, and fits the card that follows it."""

    def __init__(self, grammar: Grammar, options: Options, rows: int, final_rows: int) -> None:
        self.grammar, self.options, self.data, self.final_rows = grammar, options, grammar.data, final_rows
        self.sample = sample = Sample(self.data, rows)
        kind = likelihood_for(self.data, options, grammar.exponential)
        names, passed_over = _screened(kind(sample))
        self.variables = [self._variable(name) for name in names]
        evidence = np.log(sample.count * self.data.evidence)
        bends = round(np.interp(evidence, np.log([30, 300, 3000, 30_000]), [2, 6, 12, 18]))
        blocks = [
            block
            for i, (name, variable) in enumerate(zip(names, self.variables))
            for block in blocks_of(variable, bends if i < _CURVED and name != self.data.trend else 0)
        ]
        self.likelihood, self.teacher = self._taught(kind, blocks, passed_over)
        self.choosers: dict[Variable, Chooser] = {
            v: Shapes(v, grammar) if isinstance(v, NumberVariable) else Groups(v, grammar) for v in self.variables
        }
        self._strong: set[Node] = set()
        self.given_compounds: list[frozenset[str]] = []
        self._take_given()

    def _take_given(self) -> None:
        """The user's terms join their lines, and the teacher."""
        grammar, owners = self.grammar, {variable.columns: variable for variable in self.variables}
        lines: dict[frozenset[str], list[Node]] = {}
        for term in grammar.given:
            if varies(self.sample(term)):
                lines.setdefault(grammar.facts(term).columns, []).append(term)
        for columns, terms in lines.items():
            rows = self.sample.matrix(terms)
            standardize(rows)
            if columns in owners and isinstance(chooser := self.choosers[owners[columns]], Shapes | Groups):
                locked = sum(term in grammar.locked for term in terms)
                self.choosers[owners[columns]] = GivenLine(chooser, terms, rows, locked)
            else:
                fixed = GivenTerms(terms, rows)
                self.choosers[fixed] = fixed
                self.given_compounds += [columns] * (len(columns) > 1)
        self._teach([term for terms in lines.values() for term in terms])

    def _variable(self, name: str) -> NumberVariable | CategoryVariable:
        if name in self.data.categories:
            return CategoryVariable(self.sample, name)
        flags = [leaf for leaf in self.data.leaves if leaf.column == name and leaf.op != COLUMN]
        return NumberVariable(self.sample, column(name), flags)

    def _taught(
        self, kind: type[Likelihood], blocks: Sequence[Block], passed_over: np.ndarray
    ) -> tuple[Callable[..., Likelihood], Teacher]:
        """The loss that suits the target, with its teacher: wild tails may be limited, or the link changed.

        Under the wrong link, effects that simply add up would seem to interact.
        """
        sample, data = self.sample, self.data
        teacher = Teacher(kind(sample), blocks, passed_over)
        if data.binary or self.options.objective == "mse":
            return kind, teacher
        if teacher.loss > _UNEXPLAINED * teacher.likelihood.null_loss and tails.bounds(sample.target):
            return partial(kind, robust=True), Teacher(kind(sample, robust=True), blocks, passed_over)
        if data.stated or self.grammar.exponential is not None:
            return kind, teacher
        if data.target.min() >= 0 and teacher.explained > 20 and kind in (Likelihood, Poisson):
            other = Teacher((Likelihood if kind is Poisson else Poisson)(sample), blocks, passed_over)
            if _clearly_closer(other, teacher):
                return type(other.likelihood), other
        return kind, teacher

    @property
    def penalty(self) -> float:
        """The nats that a plain term must earn: even on a large table, a small share of all that is explained."""
        return _PENALTY + _PENALTY_SHARE * self.teacher.explained

    def card(self) -> Card:
        """Its weights follow the teacher, which has shrunk them, unless there are more rows than the teacher saw."""
        data, before = self.data, self.teacher.explained
        terms = self._refined_terms()
        if self.teacher.explained > before + _SHARPER + self.penalty:  # other lines were making up for its blur
            terms = self._refined_terms()
        likelihood, teacher = self.likelihood, self.teacher
        if self.sample.count == data.count:
            origin, unit = teacher.likelihood.score_scale(teacher.eta)
            scores = origin + unit * teacher.eta.astype(float)
            likelihood = partial(likelihood, soft_targets=SoftTargets(scores, teacher.dispersion))
        fit = self._fitted(likelihood(Sample(data, max(self.final_rows, self.sample.count), np.float64)), terms)
        fit = self._fitted(fit.likelihood, self._worth_keeping(fit))
        return Card(fit, finished(fit, self.grammar), likelihood)

    def _refined_terms(self) -> list[Node]:
        real = self.teacher.likelihood
        fit = self._fitted(real, self._terms() if self.teacher.explained > _SIGNAL else list(self.grammar.given))
        gains = (fit.beta**2 / fit.inverse.diagonal())[1:] / (2 * fit.dispersion)
        strong = [term for term, gain in zip(fit.terms, gains) if gain > _STRONG and term.op != MEMBER]
        strong = [term for term in strong if term not in self.grammar.given]
        exact = refined(fit, strong, self.grammar, 3 * self.penalty + 4)
        terms = [exact[term] for term in fit.terms if not self.grammar.bans.cover(term)]
        self._teach([exact[term] for term in strong])
        return terms

    def _worth_keeping(self, fit: Fit) -> Sequence[Node]:
        """Less the terms that do not pay on the true loss, which the lines took for a parabola; within the cap."""
        terms, loss = fit.terms, fit.loss
        least = _KEPT * self.penalty * fit.dispersion * len(fit.eta) / self.sample.count
        for fewer, more in pruned(fit, [1] * len(terms), self.grammar.given):
            if more - loss > least:
                break
            terms, loss = fewer, more
        if self._excess(terms) <= 1:
            return terms
        sizes = [self.grammar.term_size(term) for term in fit.terms]
        smaller = (kept for own in (self.grammar.given, self.grammar.locked) for kept, _ in pruned(fit, sizes, own))
        return next((kept for kept in smaller if self._excess(kept) <= 1), ())

    def _terms(self) -> list[Node]:
        backfitting, penalty = Backfitting(self.teacher, self.choosers), self.penalty
        terms = backfitting.fit(penalty)
        while (excess := self._excess(terms)) > _OVERSHOOT and not all(term in self.grammar.given for term in terms):
            fewer = backfitting.fit(penalty := penalty * min(max(excess**2, 2), 6))
            if self._excess(fewer) < 0.9:
                break
            terms = fewer
        return terms

    def _excess(self, terms: Sequence[Node]) -> float:
        """The size of a card of these terms, as a multiple of the most that the user allows."""
        if self.grammar.neutral_blanks:  # any column may come to need a flag
            terms = list({*terms, *(missing(name) for term in terms for name in self.grammar.facts(term).columns)})
        size = 1 + self.teacher.likelihood.exponential + sum(map(self.grammar.term_size, terms)) if terms else 1
        return max(size / (self.options.max_nodes or math.inf), len(terms) / (self.options.max_terms or math.inf))

    def _fitted(self, likelihood: Likelihood, terms: Sequence[Node]) -> Fit:
        shrinkage = 0.3 if self.data.binary or not likelihood.soft_targets else 0.0  # finite where classes separate
        return refitted(Fit(likelihood, [], shrinkage), likelihood, self.grammar, terms)

    def _teach(self, terms: Sequence[Node]) -> None:
        """Terms that are beyond doubt join the teacher unshrunk, as its smooth curves can only come near them."""
        owners = {variable.columns: variable for variable in self.choosers}
        if new := [term for term in terms if term not in self._strong]:
            self._strong.update(new)
            rows = self.sample.matrix(new)
            standardize(rows)
            blocks = [Block(owners[self.grammar.facts(t).columns], "strong", row[None]) for t, row in zip(new, rows)]
            self.teacher.add(blocks)

    def add_derived(self, variable: NumberVariable) -> None:
        self.choosers[variable] = Shapes(variable, self.grammar)
        self.teacher.add(blocks_of(variable, 3))

    def add_interaction(self, terms: Sequence[Node], factors: Sequence[Node]) -> None:
        rows = self.sample.matrix([*terms, *factors])
        standardize(rows)
        variable = FixedTerms(terms, rows[: len(terms)])
        owners = {own.columns: own for own in self.variables}
        self.choosers[variable] = variable
        self._strong.update(terms)
        blocks = [Block(variable, "strong", rows[: len(terms)])]
        for factor, values in zip(factors, rows[len(terms) :]):
            blocks.append(Block(owners[self.grammar.facts(factor).columns], "straight", values[None]))
        self.teacher.add(blocks)


def _screened(likelihood: Likelihood) -> tuple[list[str], np.ndarray]:
    """The columns that the teacher gets, those that follow the target most first; and the others' z scores."""
    sample, leaves = likelihood.sample, likelihood.sample.data.leaves
    scores = dict.fromkeys((str(leaf.column) for leaf in leaves), 0.0)
    if len(scores) <= _CURVED:
        return list(scores), np.empty(0)
    residual = (likelihood.y - np.average(likelihood.y, weights=likelihood.weights)) * (
        1 if likelihood.weights is None else likelihood.weights
    )
    residual /= np.linalg.norm(residual)
    for start in range(0, len(leaves), 200):
        rows = sample.matrix(some := leaves[start : start + 200])
        standardize(rows)
        straight = np.abs(rows @ residual)
        standardize(np.abs(rows, out=rows))
        for leaf, z in zip(some, np.nan_to_num(np.fmax(straight, np.abs(rows @ residual) - 1.5)).tolist()):
            scores[str(leaf.column)] = max(scores[str(leaf.column)], z)
    ranked = sorted(scores, key=lambda name: -scores[name])
    return ranked[:_STRAIGHT], np.array([scores[name] for name in ranked[_STRAIGHT:]])


def _clearly_closer(other: Teacher, usual: Teacher) -> bool:
    """Whether effects add up on the other's scale: it must win by the usual teacher's loss, as well as by its own."""

    def beats(winner: Teacher, judge: Teacher, loser: Teacher) -> bool:
        losses = [
            judge.likelihood.losses(_sum_of(one, judge.likelihood)).sum(dtype=float) / judge.dispersion + one.freedom
            for one in (winner, loser)
        ]
        return bool(losses[0] < losses[1] - 3)

    return beats(other, usual, usual) and beats(other, other, usual)


def _sum_of(teacher: Teacher, judge: Likelihood) -> np.ndarray:
    """A teacher's predictions, as a sum on another likelihood's scale."""
    own = teacher.likelihood
    score = own.origin + own.unit * teacher.eta.astype(float)
    if own.exponential != judge.exponential:
        score = np.exp(score) if own.exponential else np.log(np.maximum(score, 0.02 * own.origin))
    return (score - judge.origin) / judge.unit

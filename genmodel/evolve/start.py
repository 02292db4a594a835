"""A search from the user's formula: it sets out from that formula refitted, and never returns a worse one."""

import math
from dataclasses import replace

import numpy as np

from genmodel import glm, measure
from genmodel.errors import GenmodelError
from genmodel.evolve.changes import described
from genmodel.evolve.finish.totals import completed
from genmodel.evolve.fit import objectives
from genmodel.evolve.options import Options
from genmodel.evolve.outcome import Outcome
from genmodel.evolve.refit import Refit
from genmodel.evolve.space import steering
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Formula, sums
from genmodel.formula.lines import style_of
from genmodel.table import offsets
from genmodel.table.rows import Rows

_ROWS = 500_000
_TERM_NATS = 3.0  # that each further term must gain with unshrunk weights
_LIKELIHOODS = ("likelihood", "mse")


class Start:
    """`formula` has the locked terms too, and none that is banned. It has no offset."""

    def __init__(self, rows: Rows, options: Options) -> None:
        bans = steering.Bans(options.ban, list(rows.frame))
        given = options.start if isinstance(options.start, Formula) else Formula.parse(options.start)
        given, self.rows, self.options = offsets.removed(given, rows), rows, options
        self.is_tree = options.is_one_tree
        self.is_card = options.style != "free" and not self.is_tree and style_of(given.tree) != "free"
        cap = options.max_nodes if self.is_card or options.style in ("additive", "plain") else options.node_cap
        if cap and given.size > cap:
            raise GenmodelError(f"the formula to start from has {given.size} nodes: raise max_nodes ({cap})")
        work = Refit(given, rows, options)
        steering.require_usable(given.tree, work.data, "the formula to start from")
        self.data, self.terms = work.data, work.terms
        work.constrain(options.lock, bans)
        if not self.is_tree:
            self.formula = work.formula(capped=True)
        elif work.reasons:  # a single tree has no weights to estimate
            kept = tuple(entry for entry in sums.split(given.tree).terms if not bans.cover(entry[1]))
            self.formula = given.part(sums.join(sums.Sum(0.0, kept)))
        else:
            self.formula = given
        self.reasons = work.reasons

    def settled(self, outcome: Outcome, grammar: Grammar) -> Outcome:
        """With a formula that is no worse than the refitted start, and with the changes in words."""
        is_rival = not self.is_tree and outcome.stopped != "exact" and self._is_allowed(self.formula, grammar)
        if is_rival and (best := self._best(outcome.formula, grammar)) is not outcome.formula:
            front = (*(one for one in outcome.front if one.size < best.size), best)
            style = "free" if self.options.style == "free" else style_of(best.tree)
            outcome = replace(outcome, formula=best, front=front, style=style, styles="")
        return replace(outcome, changes=described(self.terms, outcome.formula, self.reasons))

    def _best(self, found: Formula, grammar: Grammar) -> Formula:
        """A search shrinks its weights, which can cost more on these rows than its new terms gain."""
        least = self._merit(self.formula)
        if self._merit(found) > least:
            return found
        if self.options.objective not in _LIKELIHOODS:
            return self.formula
        work = Refit(found, self.rows, replace(self.options, lock=()))
        work.fixed = work.terms
        unshrunk = work.formula(capped=True)
        more = max(len(unshrunk.terms) - len(self.formula.terms), 1)
        pays = self._merit(unshrunk) > least + _TERM_NATS * more
        return unshrunk if pays and self._is_allowed(unshrunk, grammar) else self.formula

    def _is_allowed(self, formula: Formula, grammar: Grammar) -> bool:
        most_nodes, most_terms = (most or math.inf for most in (self.options.max_nodes, self.options.max_terms))
        return formula.size <= most_nodes and len(formula.terms) <= most_terms and grammar.obeys(formula.tree)

    def _merit(self, formula: Formula) -> float:
        """The objective that the user named; else, in nats, the likelihood that the start was refitted by."""
        rows, data = self.rows.sample(_ROWS, 0), self.data
        if self.options.objective not in _LIKELIHOODS:
            sample = Sample(data, _ROWS, np.float64, balanced=False)
            scores = formula.evaluate(data.frame.iloc[sample.rows])
            scores = scores if data.offsets is None else scores + data.offsets[sample.rows]
            return float(objectives.judge(self.options, sample)(scores[None])[0])
        scores, count = completed(formula, rows).evaluate(rows.frame), data.count * data.evidence
        if rows.binary:
            return -count * float(np.average(glm.LOGISTIC.loss(rows.target, scores), weights=rows.weights))
        is_quasi_poisson = sums.split(self.formula.tree).exponential and not data.stated
        power = 1.0 if is_quasi_poisson else rows.distribution.power
        return -count / 2 * math.log(max(measure.deviance(rows.target, scores, rows.weights, power), 0) + 1e-300)

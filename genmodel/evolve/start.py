"""A search from the user's formula: it sets out from that formula refitted, and never returns a worse one."""

from dataclasses import replace

import numpy as np

from genmodel import glm
from genmodel.errors import GenmodelError
from genmodel.evolve.changes import described
from genmodel.evolve.fit import objectives
from genmodel.evolve.options import Options
from genmodel.evolve.outcome import Outcome
from genmodel.evolve.refit import Refit
from genmodel.evolve.space import steering
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Formula, sums
from genmodel.formula.lines import style_of
from genmodel.formula.tree import columns_of
from genmodel.measure.errors import row_deviances
from genmodel.table import offsets
from genmodel.table.rows import Rows

_ROWS = 500_000


class Start:
    """`formula` has the locked terms too, and none that is banned. It has no offset."""

    def __init__(self, rows: Rows, options: Options) -> None:
        bans = steering.Bans(options.ban, list(rows.frame))
        given = options.start if isinstance(options.start, Formula) else Formula.parse(options.start)
        given, self.options = offsets.removed(given, rows), options
        self.is_tree = options.is_one_tree
        self.is_card = options.style != "free" and not self.is_tree and style_of(given.tree) != "free"
        cap = options.max_nodes if self.is_card or options.style in ("additive", "plain") else options.node_cap
        if cap and given.size > cap:
            raise GenmodelError(f"the formula to start from has {given.size} nodes: raise max_nodes ({cap})")
        work = Refit(given, rows, options, () if self.is_tree else options.lock)
        self.data, self.terms = work.data, work.terms
        steering.require_usable(given.tree, work.data, "the formula to start from")
        self.reasons = {term: "is banned" for term in self.terms if bans.cover(term)}
        if self.is_tree:  # it has no weights to estimate
            kept = [(w, term) for w, term in sums.split(given.tree).terms if not bans.cover(term)]
            self.formula = given.part(sums.join(sums.Sum(0.0, tuple(kept)))) if self.reasons else given
            return
        locked = {steering.identity(term): term for term in work.added}
        own = [locked.get(steering.identity(term), term) for term in self.terms if term not in self.reasons]
        work.terms, work.fixed = own, work.added
        self.formula = work.formula(capped=True)
        self.reasons |= work.reasons

    def settled(self, outcome: Outcome, rows: Rows, refitted: Formula, grammar: Grammar) -> Outcome:
        """With the `refitted` start in place of a formula that is no better, and with the changes in words."""
        options = self.options
        terms = len(sums.split(self.formula.tree).terms)
        allowed = self.formula.size <= (options.max_nodes or np.inf) and terms <= (options.max_terms or terms)
        allowed = allowed and grammar.obeys(self.formula.tree)
        if allowed and not self.is_tree and not self._merit(outcome.formula, rows) > self._merit(refitted, rows):
            front = (*(one for one in outcome.front if one.size < refitted.size), refitted)
            style = "free" if options.style == "free" else style_of(self.formula.tree)
            outcome = replace(outcome, formula=refitted, front=front, style=style, styles="")
        result = offsets.removed(outcome.formula, rows)
        return replace(outcome, changes=described([t for t in self.terms if columns_of(t)], result, self.reasons))

    def _merit(self, formula: Formula, rows: Rows) -> float:
        """By the objective that the user named; else by the likelihood that the start was refitted by."""
        if self.options.objective not in ("likelihood", "mse"):
            sample = Sample(self.data, _ROWS, np.float64, balanced=False)
            scores = offsets.removed(formula, rows).evaluate(self.data.frame.iloc[sample.rows])
            return float(objectives.judge(self.options, sample)(scores[None])[0])
        rows = rows.sample(_ROWS, 0)
        scores, family = formula.evaluate(rows.frame), rows.distribution
        if rows.binary:
            return -float(rows.relative_weights @ glm.LOGISTIC.loss(rows.target, scores))
        counts = rows.family is None and sums.split(self.formula.tree).exponential and not self.data.stated
        return -float(rows.relative_weights @ row_deviances(rows.target, scores, 1.0 if counts else family.power))

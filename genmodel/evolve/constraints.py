"""Locks and bans around a search: what is settled before it, and what is made sure of after it."""

from dataclasses import replace

import numpy as np

from genmodel.errors import GenmodelError
from genmodel.evolve.options import Options
from genmodel.evolve.outcome import Outcome
from genmodel.evolve.refit import Refit
from genmodel.evolve.space import steering
from genmodel.evolve.space.admissible import is_test
from genmodel.evolve.space.estimable import inestimable
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Node
from genmodel.formula.printing import show
from genmodel.formula.tree import MISSING, columns_of, walk
from genmodel.table.rows import Rows

_ROWS = 500_000


def without_banned_columns(rows: Rows, options: Options) -> tuple[Rows, Options]:
    """The rows without those columns, and the options with only the bans that are left to obey."""
    known = list(rows.frame)
    bans = steering.Bans(options.ban, known)
    for term in (term for text in options.lock for term in steering.terms_in(text, known)):
        if bans.cover(term):
            raise GenmodelError(f"the term {show(term)} is both locked and banned: drop one of the two")
    if not (gone := set(bans.columns) - {rows.offset}):
        return rows, options
    left = [
        show(t) for text in options.ban for t in steering.banned_terms(text, known) if gone.isdisjoint(columns_of(t))
    ]
    return replace(rows, frame=rows.frame.drop(columns=list(gone))), replace(options, ban=left)


def require_possible(grammar: Grammar, options: Options) -> None:
    """Stop before a search that could not keep the user's terms."""
    for term in grammar.given.values() if options.steps else ():
        if not _is_step(term):
            raise GenmodelError(
                f"with steps every term is a test, such as x > 5, which {show(term)} is not: take it out"
            )
    if not (locked := grammar.locked):
        return
    reasons = inestimable(locked, Sample(grammar.data, _ROWS, np.float64))
    for term in locked:
        if grammar.sign(term) is None:
            reasons[term] = "cannot be kept monotone"
        if options.neutral_blanks and any(node.op == MISSING for node in walk(term)):
            reasons[term] = "would give a blank a score of its own, which neutral_blanks forbids"
        if term in reasons:
            raise GenmodelError(
                f"the locked term {show(grammar.written(term))} {reasons[term]}: change or drop the lock"
            )
    size = sum(map(grammar.size, locked)) + (len(locked) - 1 if options.is_one_tree else 2 + 3 * len(locked))
    cap = options.max_nodes if options.style in ("additive", "plain") else options.node_cap
    if cap and size > cap:
        raise GenmodelError(f"the locked terms take {size} nodes: raise max_nodes ({cap})")
    if len(locked) > (options.max_terms or len(locked)) and not options.is_one_tree:
        raise GenmodelError(f"{len(locked)} terms are locked: raise max_terms ({options.max_terms})")


def with_locked_terms(outcome: Outcome, grammar: Grammar, rows: Rows, options: Options) -> Outcome:
    """A search that was stopped early, or that saw only some rows, may not have reached a formula that has them."""
    formula = outcome.formula
    if not grammar.obeys(formula.tree):
        work = Refit(formula, rows, options)
        work.constrain(options.lock, grammar.bans)
        formula = work.formula(capped=True)
        if lacking := grammar.lacking([part.tree for part in formula.terms]):
            raise GenmodelError(
                f"the locked term {show(lacking[0])} would run against a monotone column: "
                "drop the lock or the constraint"
            )
    others = [one for one in outcome.front if one.size != formula.size and grammar.obeys(one.tree)]
    return replace(outcome, formula=formula, front=tuple(sorted([*others, formula], key=lambda one: one.size)))


def _is_step(term: Node) -> bool:
    return all(map(_is_step, term.args)) if term.op == "*" else is_test(term)

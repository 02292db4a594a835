"""The search as named stages: prepare; laws, where the table shows signs of one; a card, a sum or a single tree."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from genmodel.errors import GenmodelError
from genmodel.evolve.cards.strategy import CardSearch
from genmodel.evolve.constraints import require_possible, with_locked_terms, without_banned_columns
from genmodel.evolve.finish.totals import completed
from genmodel.evolve.fit import objectives
from genmodel.evolve.laws.front import with_law
from genmodel.evolve.laws.signs import law_columns
from genmodel.evolve.laws.strategy import LawSearch
from genmodel.evolve.laws.sum_after_laws import SumAfterLaws
from genmodel.evolve.loop import Progress, Run
from genmodel.evolve.options import STYLES, Objective, Options
from genmodel.evolve.outcome import Outcome, Scale
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.space.clauses import data_for
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.evolve.space.steering import terms_in
from genmodel.evolve.start import Start
from genmodel.evolve.strategies.brief_sum import BriefSumSearch
from genmodel.evolve.strategies.single_tree import SingleTreeSearch
from genmodel.evolve.strategies.weighted_sum import SumSearch
from genmodel.evolve.styles import Comparison, trial_of
from genmodel.formula import Formula, Node
from genmodel.formula.lines import style_of
from genmodel.table import families, offsets
from genmodel.table.rows import Rows

_OFFSET_NODES = 2
_SHORT_LAW = 20  # nodes
_TRIAL_SECONDS = 1.0  # a shorter `max_time` leaves none to compare styles in
_YOUNG_OBJECTS = 200_000
_BLAS = ThreadpoolController()


class Found(NamedTuple):
    formula: Formula
    front: list[Formula]
    scale: Scale
    is_law: bool = False
    style: str | None = None  # None: the simplest that allows the formula


def search(rows: Rows, options: Options | None = None, progress: Progress | None = None) -> Outcome:
    """Evolve a formula on a typed frame of predictors. Ctrl-C ends the search with the best so far."""
    options, rows, began = options or Options(), families.settled(rows), time.perf_counter()
    if rows.offset is not None and options.is_one_tree and (rows.binary or options.objective != "mse"):
        raise GenmodelError("a single tree's score is only an order, to which no offset can be added: raise max_terms")
    if rows.offset is not None and options.max_nodes:
        options = replace(options, max_nodes=max(options.max_nodes - _OFFSET_NODES, 1))
    with np.errstate(all="ignore"), _BLAS.limit(limits=1, user_api="blas"), _rare_collections():
        searched, own = without_banned_columns(offsets.absorbed(rows), options)
        start = None if options.start is None else Start(rows, options)
        own = replace(own, start=start and start.formula)
        run, grammar = _prepare(searched, own, progress, began, rows)
        outcome = _in_style(run, grammar, searched, bool(start and start.is_card))
        outcome = with_locked_terms(outcome, grammar, searched, own)
        if start:
            outcome = start.settled(outcome, grammar)
        front = {formula: run.completed(formula) for formula in outcome.front}
        return replace(outcome, formula=front[outcome.formula], front=tuple(front.values()))


def _in_style(run: Run, grammar: Grammar, rows: Rows, from_card: bool) -> Outcome:
    options = run.options
    if options.style in ("additive", "plain"):
        found = _finished(run, _card(run, grammar, options.style))
        own = style_of(found.formula.tree) if grammar.given else options.style
        return _outcome(run, found, max(own, options.style, key=STYLES.index))
    if options.free_form:
        return _outcome(run, _finished(run, _single_tree(run, grammar)), "free")
    if from_card or options.needs_card:
        return _auto(run, grammar, rows, None, cards_only=True)
    laws = _laws(run, grammar)
    if options.style == "free" or grammar.start:
        return _outcome(run, _free(run, grammar, laws), "free")
    return _auto(run, grammar, rows, laws)


def _auto(run: Run, grammar: Grammar, rows: Rows, laws: LawSearch | None, cards_only: bool = False) -> Outcome:
    """A card, unless a law or a free formula is clearly better."""
    free = _free(run, grammar, laws, share=0.6) if laws else None
    if free and run.over:
        return _outcome(run, free)
    if not free and (run.options.max_time or _TRIAL_SECONDS) < _TRIAL_SECONDS:
        return _outcome(run, _finished(run, _card(run, grammar, "plain")))
    if (free and free.is_law) or not (trial := trial_of(rows, run.data)):
        return _by_size(run, grammar, rows, free, cards_only)

    formulas, scale = _tried(run, trial.fitted, cards_only)
    comparison = Comparison(formulas, run.data, rows, trial)
    style = comparison.chosen
    if run.over:
        found = Found(formulas[style], [formulas[style]], scale)
    elif style == "free":
        found = _sum_from(run, grammar, rows, formulas["free"], free)
    else:
        cards = _card(run, grammar, style)
        found = _finished(run, cards)
        if "additive" in formulas:
            formulas["additive"] = cards.additive.formula
    return _compared(run, found, comparison, formulas | {style: found.formula})


def _tried(run: Run, rows: Rows, cards_only: bool) -> tuple[dict[str, Formula], Scale]:
    """The best formula of each style on these rows alone."""
    grammar = Grammar(_data(rows, run.options), run.options)
    cards = _card(run, grammar, "plain", "trial card", share=0.2)
    formulas = cards.by_style()
    if not (run.over or cards_only):
        sums = run.stage("trial sum", lambda: BriefSumSearch(_variation(run, grammar), run.options), 0.4)
        formulas["free"] = sums.best()
    run.release("trial card", "trial sum")
    return formulas, cards.scale


def _by_size(run: Run, grammar: Grammar, rows: Rows, free: Found | None, cards_only: bool) -> Outcome:
    """Every style on all the rows. A law needs no rows set aside, and a small table has none to spare."""
    cards = _card(run, grammar, "plain", share=1 if free or cards_only else 0.4)
    formulas = cards.by_style()
    if free := free or (None if run.over or cards_only else _free(run, grammar, None)):
        formulas["free"] = free.formula
    comparison = Comparison(formulas, run.data, rows, None)
    style = comparison.chosen
    is_short_law = free and free.is_law and free.formula.size <= _SHORT_LAW
    if free and (
        style == "free" or run.stopped == "exact" or (is_short_law and comparison.fits_no_worse("free", style))
    ):
        return _compared(run, free, comparison, formulas)
    found = run.finish(lambda clock: cards.results(clock, additive=style == "additive"))
    return _compared(run, Found(*found, cards.scale), comparison, formulas)


def _prepare(
    rows: Rows, options: Options, progress: Progress | None, began: float = 0.0, given: Rows | None = None
) -> tuple[Run, Grammar]:
    """`given` are the rows with their offset."""
    data = _data(rows, options)
    objectives.require_suited(options, data)
    grammar = Grammar(data, options)
    require_possible(grammar, options)
    return Run(data, options, progress, began, partial(completed, rows=rows if given is None else given)), grammar


def _data(rows: Rows, options: Options) -> Data:
    locked = [Formula(term) for text in options.lock for term in terms_in(text, list(rows.frame))]
    return data_for(rows, options.seed, *filter(None, [options.start]), *locked)


def _laws(run: Run, grammar: Grammar) -> LawSearch | None:
    options = run.options
    if grammar.exponential or (run.data.family and run.data.family.exponential):  # a law has no link
        return None
    if isinstance(options.objective, Objective) or not (names := law_columns(run.data)):
        return None
    return run.stage("laws", lambda: LawSearch(_variation(run, grammar), options, names), share=0.8)


def _card(run: Run, grammar: Grammar, style: str, name: str = "card", share: float = 1.0) -> CardSearch:
    return run.stage(name, lambda: CardSearch(_variation(run, grammar), run.options, style == "plain"), share)


def _single_tree(run: Run, grammar: Grammar) -> SingleTreeSearch:
    return run.stage("tree", lambda: SingleTreeSearch(_variation(run, grammar), run.options, grammar.start))


def _free(run: Run, grammar: Grammar, laws: LawSearch | None, share: float = 1.0) -> Found:
    """A sum of any terms, or the law if that is the better account of the rows."""
    if not laws:
        return _sum(run, grammar, grammar.start, share=share)
    if run.over:
        return Found(formula := laws.best(), [formula], "amount", is_law=True)
    found = _finished(run, run.stage("sum", lambda: SumAfterLaws(_variation(run, grammar), run.options, laws), share))
    better = with_law(found.front, laws.law, laws.grammar, run.options)
    return Found(better[-1], better, found.scale, is_law=True) if better else found


def _sum(run: Run, grammar: Grammar, start: Node | None, name: str = "sum", share: float = 1.0) -> Found:
    return _finished(run, run.stage(name, lambda: SumSearch(_variation(run, grammar), run.options, start), share))


def _sum_from(run: Run, grammar: Grammar, rows: Rows, tried: Formula, earlier: Found | None) -> Found:
    """The trial's sum, evolved on all the rows; unless an earlier search of them all did clearly better."""
    if earlier and Comparison({"tried": tried, "earlier": earlier.formula}, run.data, rows, None).chosen == "earlier":
        return earlier
    return _sum(run, grammar, run.data.adopted(tried.tree), "second sum" if earlier else "sum")


def _finished(run: Run, strategy: CardSearch | SumSearch | SingleTreeSearch) -> Found:
    return Found(
        *run.finish(strategy.results), strategy.scale, style=None if isinstance(strategy, CardSearch) else "free"
    )


def _compared(run: Run, found: Found, comparison: Comparison, bests: dict[str, Formula]) -> Outcome:
    """The best of each other style joins the front. Of two formulas of one size, only one could be picked."""
    by_size = {formula.size: formula for formula in (*found.front, *bests.values(), found.formula)}
    outcome = _outcome(run, found._replace(front=[by_size[size] for size in sorted(by_size)]))
    return replace(outcome, styles=comparison.summary(outcome.style))


def _outcome(run: Run, found: Found, style: str | None = None) -> Outcome:
    style = style or found.style or style_of(found.formula.tree)
    return Outcome(found.formula, found.scale, tuple(found.front), run.logbook, run.stopped, style)


def _variation(run: Run, grammar: Grammar) -> Variation:
    """Each stage draws from a generator of its own, so that it does not depend on how long the last one ran."""
    return Variation(grammar, Sample(run.data, 1_000), Random(run.options.seed))


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Trees have no cycles, yet Python's collector would spend a seventh of the search looking for them."""
    usual = gc.get_threshold()
    if ours := 0 < usual[0] < _YOUNG_OBJECTS:  # if not, another thread's search has seen to it
        gc.set_threshold(_YOUNG_OBJECTS, *usual[1:])
    try:
        yield
    finally:
        if ours:
            gc.set_threshold(*usual)

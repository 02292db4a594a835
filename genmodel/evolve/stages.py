"""The search as named stages: prepare; laws, where the table shows signs of one; a sum or a single tree; choose."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random

import numpy as np
from threadpoolctl import ThreadpoolController

from genmodel.evolve.fit import objectives
from genmodel.evolve.laws.front import with_law
from genmodel.evolve.laws.signs import law_columns
from genmodel.evolve.laws.strategy import LawSearch
from genmodel.evolve.laws.sum_after_laws import SumAfterLaws
from genmodel.evolve.loop import Progress, Run
from genmodel.evolve.options import Objective, Options
from genmodel.evolve.outcome import Outcome, Scale
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.evolve.strategies.single_tree import SingleTreeSearch
from genmodel.evolve.strategies.weighted_sum import SumSearch
from genmodel.formula import Formula
from genmodel.table.rows import Rows

_YOUNG_OBJECTS = 200_000
_BLAS = ThreadpoolController()


def search(rows: Rows, options: Options | None = None, progress: Progress | None = None) -> Outcome:
    """Evolve a formula on a typed frame of predictors. Ctrl-C ends the search with the best so far."""
    with np.errstate(all="ignore"), _BLAS.limit(limits=1, user_api="blas"), _rare_collections():
        run, grammar = _prepare(rows, options or Options(), progress)
        laws = _laws(run, grammar)
        if laws and run.over:
            return _outcome(run, "amount", formula := laws.best(), [formula])
        free = _single_tree(run, grammar) if run.options.free_form else _sum(run, grammar, laws)
        return _choose(run, free, laws)


def _prepare(rows: Rows, options: Options, progress: Progress | None) -> tuple[Run, Grammar]:
    began = time.perf_counter()
    data = Data(rows, options.seed)
    objectives.require_suited(options, data)
    return Run(data, options, progress, began), Grammar(data, options)


def _laws(run: Run, grammar: Grammar) -> LawSearch | None:
    options = run.options
    if options.free_form or isinstance(options.objective, Objective) or not (names := law_columns(run.data)):
        return None
    return run.stage("laws", lambda: LawSearch(_variation(run, grammar), options, names), share=0.8)


def _sum(run: Run, grammar: Grammar, laws: LawSearch | None) -> SumSearch:
    if laws:
        return run.stage("sum", lambda: SumAfterLaws(_variation(run, grammar), run.options, laws))
    return run.stage("sum", lambda: SumSearch(_variation(run, grammar), run.options, grammar.start))


def _single_tree(run: Run, grammar: Grammar) -> SingleTreeSearch:
    return run.stage("tree", lambda: SingleTreeSearch(_variation(run, grammar), run.options, grammar.start))


def _choose(run: Run, free: SumSearch | SingleTreeSearch, laws: LawSearch | None) -> Outcome:
    formula, front = run.finish(free.results)
    if laws and (better := with_law(front, laws.law, laws.grammar, run.options)):
        formula, front = better[-1], better
    return _outcome(run, free.scale, formula, front)


def _outcome(run: Run, scale: Scale, formula: Formula, front: list[Formula]) -> Outcome:
    return Outcome(formula, scale, tuple(front), run.logbook, run.stopped)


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

"""The evolution loop. One loop serves every kind of individual: terms of a sum, candidate laws, and free trees."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random
from typing import Protocol

import numpy as np
from deap import tools
from threadpoolctl import ThreadpoolController

from genmodel.evolve.budget import Budget
from genmodel.evolve.checkpoint import Checkpoint
from genmodel.evolve.laws import sum_search
from genmodel.evolve.options import Options
from genmodel.evolve.outcome import Generation, Outcome, Scale, Stop
from genmodel.evolve.propose.breeding import Breeder
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.genes import Individual
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.evolve.strategies.islands import Island, Offshoot
from genmodel.evolve.strategies.single_tree import FreeSearch
from genmodel.formula import Formula, Node
from genmodel.table.rows import Rows

Progress = Callable[[float, str], None]
_YOUNG_OBJECTS = 200_000
_BLAS = ThreadpoolController()


class Course(Protocol):
    """A fitness, with what it knows of the search so far."""

    variation: Variation
    population: int
    brood: int
    scale: Scale
    converged: bool

    @property
    def work(self) -> float: ...
    def budget(self, rows: int) -> float: ...
    def first(self, count: int) -> list[Node]: ...
    def seeds(self) -> list[Node]: ...
    def survivors(self, individuals: Sequence[Individual], seeds: Sequence[Node], count: int) -> list[Individual]: ...
    def advance(self, done: float) -> bool: ...
    def offshoot(self) -> Offshoot | None: ...
    def welcome(self, terms: Sequence[Node]) -> None: ...
    def standing(self) -> tuple[int, float]: ...
    def best(self) -> Formula: ...
    def results(self, budget: Budget) -> tuple[Formula, list[Formula]]: ...


@dataclass
class State:
    """All that a checkpoint holds."""

    course: Course
    population: list[Individual] = field(default_factory=list)
    island: Island = field(default_factory=Island)
    logbook: tools.Logbook = field(default_factory=tools.Logbook)


def search(rows: Rows, options: Options | None = None, progress: Progress | None = None) -> Outcome:
    """Evolve a formula on a typed frame of predictors. Ctrl-C ends the search with the best so far."""
    began, options = time.perf_counter(), options or Options()
    with np.errstate(all="ignore"), _BLAS.limit(limits=1, user_api="blas"), _rare_collections():
        data = Data(rows, options.seed)
        grammar = Grammar(data, options)
        path = options.evolution.checkpoint
        checkpoint = Checkpoint(path, data, options) if path else None
        if not (state := checkpoint.load() if checkpoint else None):
            variation = Variation(grammar, Sample(data, 1_000), Random(options.seed))
            state = State((FreeSearch if options.free_form else sum_search)(variation, options, grammar.start))
        spent = state.logbook[-1]["seconds"] if state.logbook else 0.0
        budget = Budget(options, state.course.budget(data.count), began - spent)
        try:
            stopped = _evolve(state, options, budget, checkpoint, progress) if data.leaves else "budget"
        except KeyboardInterrupt:
            stopped = "interrupt"
        formula, front = state.course.results(budget)
    return Outcome(formula, state.course.scale, tuple(front), state.logbook, stopped)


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


def _evolve(
    state: State, options: Options, budget: Budget, checkpoint: Checkpoint | None, progress: Progress | None
) -> Stop:
    course, logbook, evolution = state.course, state.logbook, options.evolution
    breeder = Breeder(course.variation, evolution, course.population, course.brood)
    with state.island.at_sea(options, budget):
        while (done := budget.done(len(logbook), course.work)) < 1 or not logbook:
            state.island.land(course, done)
            if course.advance(done):
                return "exact"
            if course.converged:
                return "converged"
            state.island.launch(course, done)

            children = breeder.children(state.population) or list(map(Individual, course.first(breeder.count)))
            seeds = course.seeds()
            state.population = course.survivors(state.population + children, seeds, breeder.count)

            size, loss = course.standing()
            evals = len(children) + len(seeds)
            logbook.record(gen=len(logbook), evals=evals, seconds=budget.elapsed(), size=size, loss=loss)
            if progress:
                progress(min(done, 1.0), f"generation {len(logbook)}, {size} nodes")
            view = Generation(len(logbook) - 1, done, state.population, logbook, course.best)
            halted = bool(evolution.callback and evolution.callback(view))
            if checkpoint and (halted or checkpoint.due()):
                checkpoint.save(state)
            if halted:
                return "callback"
    return "time" if budget.seconds and budget.done(0, 0) >= 1 else "budget"

"""A second island: it sets out from the best formula, evolves apart for a while, and brings back its own best.

Breeding is Python, which threads cannot share, so the island sails in a forked process. Without a second core, or
without `fork`, it runs when it is due to land. Either way it does the same work and gives the same terms.
"""

import math
import multiprocessing
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from random import Random
from typing import Any, NamedTuple

from joblib import effective_n_jobs

from genmodel.evolve.budget import Budget
from genmodel.evolve.fit.likelihood import Likelihood
from genmodel.evolve.options import Options
from genmodel.evolve.propose.breeding import Breeder
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.select.terms import BROOD, POPULATION, TermFitness
from genmodel.evolve.space.genes import Individual
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Node

_VOYAGE = 0.15  # of the budget
_LAST_LANDING = 0.9


class Offshoot(NamedTuple):
    grammar: Grammar
    options: Options
    likelihood: Callable[[Sample], Likelihood]
    rows: int
    terms: tuple[Node, ...]
    toll: float
    opening: bool
    seed: int

    def evolve(self, work: float, seconds: float) -> tuple[Node, ...]:
        end = time.perf_counter() + seconds
        variation = Variation(self.grammar, Sample(self.grammar.data, self.rows), Random(self.seed))
        fitness = TermFitness(self.likelihood(variation.sample), variation, self.options, self.terms)
        if self.terms:
            fitness.steering.toll, fitness.steering.opening = self.toll, self.opening
        breeder = Breeder(variation, self.options.evolution, POPULATION, BROOD)
        population: list[Individual] = []
        while variation.sample.work < work and time.perf_counter() < end:
            population = fitness.survivors(population + breeder.children(population), fitness.seeds(), breeder.count)
        return fitness.best.terms


class Island:
    def __init__(self) -> None:
        self.voyage: tuple[Offshoot, float, float] | None = None
        self.due = 0.0

    def __getstate__(self) -> dict[str, Any]:
        return {"voyage": self.voyage, "due": self.due}

    @contextmanager
    def at_sea(self, options: Options, budget: Budget) -> Iterator[None]:
        self._budget, self._forks = budget, _can_fork() and effective_n_jobs(options.n_jobs) > 1
        self._ship: tuple[Any, Connection] | None = None
        # A researcher who counts generations, or brings operators, is studying one population.
        alone = options.evolution.generations or options.evolution.customize
        self._wanted = not alone and (budget.seconds is None or (self._forks and budget.seconds >= 1))
        try:
            yield
        finally:
            self._scuttle()

    def launch(self, course: Any, done: float) -> None:
        due = (math.floor(done / _VOYAGE) + 1) * _VOYAGE
        if not self._wanted or self.voyage or due > _LAST_LANDING + 0.01 or not (offshoot := course.offshoot()):
            return
        share, budget = 0.96 * (due - done), self._budget
        limits = (math.inf, share * budget.searching) if budget.seconds else (share * budget.work, math.inf)
        self.voyage, self.due = (offshoot, *limits), due
        if self._forks:
            context = multiprocessing.get_context("fork")
            shore, ship = context.Pipe(duplex=False)
            process = context.Process(target=_sail, args=(self.voyage, ship), daemon=True)
            with ship, warnings.catch_warnings(), suppress(OSError):
                warnings.simplefilter("ignore", DeprecationWarning)  # about other threads: the island takes no lock
                process.start()
                self._ship = process, shore

    def land(self, course: Any, done: float) -> None:
        if not self.voyage or done < self.due:
            return
        (offshoot, work, seconds), terms = self.voyage, None
        if self._ship:
            with suppress(EOFError):  # a ship that is lost, or long overdue, is made up for below
                shore, patience = self._ship[1], min(seconds, 10 + self._budget.elapsed())
                terms = shore.recv() if shore.poll(patience) else None
            self._scuttle()
        if terms is None and work < math.inf:
            terms = offshoot.evolve(work, seconds)
        self.voyage = None
        course.welcome(terms or ())

    def _scuttle(self) -> None:
        if self._ship:
            (process, shore), self._ship = self._ship, None
            process.kill()
            process.join()
            shore.close()


def _can_fork() -> bool:
    main = threading.current_thread() is threading.main_thread()
    return sys.platform == "linux" and main and not multiprocessing.current_process().daemon


def _sail(voyage: tuple[Offshoot, float, float], ship: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    offshoot, work, seconds = voyage
    with suppress(Exception):  # the parent then does the work itself, and the error is raised there
        ship.send(offshoot.evolve(work, seconds))

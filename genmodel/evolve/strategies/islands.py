"""A second island: it starts from the best formula, evolves on its own for a while, and its best terms migrate back.

Breeding is Python, which threads cannot share, so the island runs in a forked process. Without a second core, or
without `fork`, it runs in this process when its result is due. Either way it does the same work and gives the same
terms.
"""

import math
import multiprocessing
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection
from random import Random
from typing import Any, NamedTuple, Protocol, runtime_checkable

from joblib import effective_n_jobs

from genmodel.evolve.budget import Budget
from genmodel.evolve.fit.likelihood import Likelihood
from genmodel.evolve.options import Options
from genmodel.evolve.propose.breeding import Breeder
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.select.terms import OFFSPRING, POPULATION, TermFitness
from genmodel.evolve.space.genes import Individual
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Node

_MIGRATION_INTERVAL = 0.15  # of the budget
_LAST_MIGRATION = 0.9
_PATIENCE = 10  # seconds, beyond the length of the search so far, after which a worker is taken to be stuck


class IslandTask(NamedTuple):
    grammar: Grammar
    options: Options
    likelihood: Callable[[Sample], Likelihood]
    rows: int
    terms: tuple[Node, ...]
    node_penalty: float
    opening: bool
    seed: int

    def evolve(self, work: float, seconds: float) -> tuple[Node, ...]:
        end = time.perf_counter() + seconds
        variation = Variation(self.grammar, Sample(self.grammar.data, self.rows), Random(self.seed))
        fitness = TermFitness(self.likelihood(variation.sample), variation, self.options, self.terms)
        if self.terms:
            fitness.control.node_penalty, fitness.control.opening = self.node_penalty, self.opening
        breeder = Breeder(variation, self.options.evolution, POPULATION, OFFSPRING)
        population: list[Individual] = []
        while variation.sample.work < work and time.perf_counter() < end:
            population = fitness.survivors(population + breeder.children(population), fitness.seeds(), breeder.count)
        return fitness.best.terms


@runtime_checkable
class Migrating(Protocol):
    """A strategy with these methods gets a second island."""

    def island_task(self) -> IslandTask | None: ...
    def migrate(self, terms: Sequence[Node]) -> None: ...


class Island:
    def __init__(self) -> None:
        self.pending: tuple[IslandTask, float, float] | None = None  # with its limits of work and of seconds
        self.due = 0.0

    def __getstate__(self) -> dict[str, Any]:
        return {"pending": self.pending, "due": self.due}

    @contextmanager
    def running(self, options: Options, budget: Budget) -> Iterator[None]:
        self._budget, self._forks = budget, _can_fork() and effective_n_jobs(options.n_jobs) > 1
        self._worker: tuple[Any, Connection] | None = None
        # A researcher who counts generations, or brings operators, is studying one population.
        alone = options.evolution.generations or options.evolution.customize
        self._wanted = not alone and (budget.seconds is None or (self._forks and budget.seconds >= 1))
        try:
            yield
        finally:
            self._end_worker()

    def start(self, strategy: Migrating, done: float) -> None:
        due = (math.floor(done / _MIGRATION_INTERVAL) + 1) * _MIGRATION_INTERVAL
        if not self._wanted or self.pending or due > _LAST_MIGRATION + 0.01 or not (task := strategy.island_task()):
            return
        share, budget = 0.96 * (due - done), self._budget
        limits = (math.inf, share * budget.searching) if budget.seconds else (share * budget.work, math.inf)
        self.pending, self.due = (task, *limits), due
        if self._forks:
            self._fork(self.pending)

    def collect(self, strategy: Migrating, done: float) -> None:
        if not self.pending or done < self.due:
            return
        task, work, seconds = self.pending
        terms = self._received(seconds) if self._worker else None
        if terms is None and work < math.inf:
            terms = task.evolve(work, seconds)
        self.pending = None
        strategy.migrate(terms or ())

    def _fork(self, pending: tuple[IslandTask, float, float]) -> None:
        context = multiprocessing.get_context("fork")
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=_work, args=(pending, sender), daemon=True)
        with sender, warnings.catch_warnings():
            # Python counts the idle thread pools of Arrow and BLAS, which cannot be stopped. The worker uses neither.
            warnings.filterwarnings("ignore", r".* is multi-threaded, use of fork\(\)", DeprecationWarning)
            try:
                process.start()
            except OSError as error:
                receiver.close()
                self._go_on_alone(f"could not start ({error})")
            else:
                self._worker = process, receiver

    def _received(self, seconds: float) -> tuple[Node, ...] | None:
        """The worker's terms. None if it has died, is stuck, or is late for a `max_time`."""
        assert self._worker
        receiver, patience = self._worker[1], _PATIENCE + self._budget.elapsed()
        try:
            if receiver.poll(min(seconds, patience)):
                if isinstance(answer := receiver.recv(), Exception):
                    raise answer
                return answer
            if patience < seconds:
                self._go_on_alone("did not answer")
        except EOFError:
            self._go_on_alone("died")
        finally:
            self._end_worker()
        return None

    def _go_on_alone(self, reason: str) -> None:
        self._forks = False
        warnings.warn(f"the search's second process {reason}, so it goes on in one", RuntimeWarning, stacklevel=2)

    def _end_worker(self) -> None:
        if self._worker:
            (process, receiver), self._worker = self._worker, None
            process.kill()
            process.join()
            receiver.close()


def _can_fork() -> bool:
    main = threading.current_thread() is threading.main_thread()
    return sys.platform == "linux" and main and not multiprocessing.current_process().daemon


def _work(pending: tuple[IslandTask, float, float], sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    task, work, seconds = pending
    try:
        sender.send(task.evolve(work, seconds))
    except Exception as error:  # raised again in the parent
        sender.send(error)

"""The evolution loop. Every stage of the search runs in it, whatever its individuals are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from deap import tools

from genmodel.evolve.budget import Budget, Clock, Start
from genmodel.evolve.checkpoint import Checkpoint
from genmodel.evolve.options import Options
from genmodel.evolve.outcome import Generation, Stop
from genmodel.evolve.propose.breeding import Breeder
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.genes import Individual
from genmodel.evolve.strategies.islands import Island, Migrating
from genmodel.formula import Formula, Node

type Progress = Callable[[float, str], None]


class Strategy(Protocol):
    """What the loop asks of a stage. A checkpoint pickles it."""

    variation: Variation  # the default `select`, `mate` and `mutate`
    population: int  # the default size
    offspring: int  # children for each member of the population
    converged: bool

    @property
    def work(self) -> float:
        """That has been done so far: see `Budget`."""

    def budget(self, rows: int) -> float:
        """The work that a table of so many rows gets at effort 1."""

    def advance(self, done: float) -> bool:
        """Called before each generation with the share of the budget that is spent. True: a formula is exact."""

    def first(self, count: int) -> list[Node]:
        """The children of an empty population."""

    def seeds(self) -> Sequence[Any]:
        """What joins this generation without being bred."""

    def survivors(self, individuals: Sequence[Individual], seeds: Sequence[Any], count: int) -> list[Individual]:
        """Evaluate parents, children and seeds, and give the next population with its fitness set."""

    def standing(self) -> tuple[int, float]:
        """The size and the loss of the best formula so far."""

    def best(self) -> Formula: ...


@dataclass
class Stage:
    strategy: Any
    start: Start
    population: list[Individual] = field(default_factory=list)
    island: Island = field(default_factory=Island)
    stopped: Stop | None = None  # set once it has run to its end


@dataclass
class State:
    """All that a checkpoint holds."""

    stages: dict[str, Stage] = field(default_factory=dict)
    logbook: tools.Logbook = field(default_factory=tools.Logbook)
    done: float = 0.0  # the share of the whole search


class Run:
    """What the stages of one search share: the logbook, the clock, the callback, the checkpoint and Ctrl-C."""

    def __init__(
        self,
        data: Data,
        options: Options,
        progress: Progress | None,
        began: float,
        completed: Callable[[Formula], Formula] = lambda formula: formula,
    ) -> None:
        """`completed` gives a formula of the search what it has been without: the offset."""
        self.data, self.options, self.progress, self.completed = data, options, progress, completed
        path = options.evolution.checkpoint
        self.checkpoint = Checkpoint(path, data, options) if path else None
        self.state: State = (self.checkpoint and self.checkpoint.load()) or State()
        self.logbook = self.state.logbook
        self.clock = Clock(options.max_time, began - (self.logbook[-1]["seconds"] if self.logbook else 0.0))
        self.stopped: Stop = "budget"  # why the latest stage ended

    @property
    def over(self) -> bool:
        """Whether no further stage will evolve."""
        return self.stopped in ("exact", "callback", "interrupt")

    def stage[S: Strategy](self, name: str, make: Callable[[], S], share: float = 1.0) -> S:
        """Evolve the strategy that `make` builds, or resume the checkpoint's stage of that name, and return it.

        It has its own budget of work. Under `max_time` or `generations` it gets `share` of what is left instead.
        """
        try:
            stage = self._opened(name, make)
            if not self.over and self.data.leaves:
                budget = Budget(self.options, self.clock, stage.strategy.budget(self.data.count), stage.start, share)
                self.stopped = stage.stopped = stage.stopped or self._evolve(name, stage, budget)
        except KeyboardInterrupt:
            self.stopped = "interrupt"
        return self._opened(name, make).strategy

    def finish[T](self, results: Callable[[Clock], T]) -> T:
        """Call `results`. A first Ctrl-C during the call does not lose the search: it is made again, without time."""
        try:
            return results(self.clock)
        except KeyboardInterrupt:
            if self.stopped == "interrupt":
                raise
            self.stopped = "interrupt"
            return results(Clock(0.0, self.clock.began))

    def release(self, *names: str) -> None:
        """Free the memory of stages that are done with, unless a checkpoint needs them to resume."""
        if not self.checkpoint:
            self.state.stages = {name: stage for name, stage in self.state.stages.items() if name not in names}

    def _opened(self, name: str, make: Callable[[], Strategy]) -> Stage:
        if name not in self.state.stages:
            self.state.stages[name] = Stage(make(), Start(len(self.logbook), self.clock.elapsed(), self.state.done))
        return self.state.stages[name]

    def _evolve(self, name: str, stage: Stage, budget: Budget) -> Stop:
        strategy, logbook = stage.strategy, self.logbook
        if budget.generations == 0:
            return "budget"
        breeder = Breeder(strategy.variation, self.options.evolution, strategy.population, strategy.offspring)
        migrating = isinstance(strategy, Migrating)
        with stage.island.running(self.options, budget):
            while (done := budget.done(len(logbook), strategy.work)) < 1 or len(logbook) == stage.start.generation:
                stage.island.collect(strategy, done)
                if strategy.advance(done):
                    return "exact"
                if strategy.converged:
                    return "converged"
                if migrating:
                    stage.island.start(strategy, done)

                children = breeder.children(stage.population) or list(map(Individual, strategy.first(breeder.count)))
                seeds = strategy.seeds()
                stage.population = strategy.survivors(stage.population + children, seeds, breeder.count)

                self.state.done = budget.overall(done)
                if self._report(name, stage, len(children) + len(seeds)):
                    return "callback"
        self.state.done = budget.overall(done)
        return "time" if budget.out_of_time() else "budget"

    def _report(self, name: str, stage: Stage, evals: int) -> bool:
        """Log a generation, show it, and save it if that is due. True if the callback stops the search."""
        logbook, done, callback = self.logbook, self.state.done, self.options.evolution.callback
        number, (size, loss) = len(logbook), stage.strategy.standing()
        logbook.record(gen=number, evals=evals, seconds=self.clock.elapsed(), size=size, loss=loss)
        if self.progress:
            self.progress(done, f"generation {number + 1}, {size} nodes")
        view = Generation(number, done, stage.population, logbook, lambda: self.completed(stage.strategy.best()), name)
        halted = bool(callback and callback(view))
        if self.checkpoint and (halted or self.checkpoint.due()):
            self.checkpoint.save(self.state)
        return halted

"""When a stage ends. The default budget is counted in work, so that one seed gives one formula on any clock."""

import time
from typing import NamedTuple

from genmodel.evolve.options import Options


class Clock:
    """The one clock of a search. `max_time` covers all its stages, and the finishing of their formulas."""

    def __init__(self, max_time: float | None, began: float) -> None:
        self.max_time, self.began = max_time, began
        self.searching = 0.0 if max_time is None else max_time - min(0.12 * max_time, 0.5)  # the rest is for finishing

    def elapsed(self) -> float:
        return time.perf_counter() - self.began

    def overdue(self) -> bool:
        return self.max_time is not None and self.elapsed() > 0.95 * self.max_time


class Start(NamedTuple):
    """How far the search had come when a stage began."""

    generation: int
    seconds: float
    done: float


class Budget:
    """A stage's own work, or else its share of the seconds and generations that the earlier stages have left.

    A unit of work is about a microsecond of one core; each step of the search charges an estimate of its own.
    """

    def __init__(self, options: Options, clock: Clock, work: float, start: Start, share: float) -> None:
        self.clock, self.start, self.share = clock, start, share
        self.work, self.seconds = work * options.effort, options.max_time
        self.searching = share * max(clock.searching - start.seconds, 1e-9)
        total = options.evolution.generations
        self.generations = None if total is None else int(share * (total - start.generation))

    def elapsed(self) -> float:
        return self.clock.elapsed()

    def overdue(self) -> bool:
        return self.clock.overdue()

    def done(self, generation: int, work: float) -> float:
        """The share that is spent, given the search's count of generations and the stage's work."""
        shares = [(generation - self.start.generation) / self.generations] if self.generations else []
        if self.seconds:
            shares.append(self._time_spent())
        return max(shares, default=work / self.work)

    def overall(self, done: float) -> float:
        """The share of the whole search that is spent, when `done` of this stage is."""
        return self.start.done + (1 - self.start.done) * self.share * min(done, 1.0)

    def out_of_time(self) -> bool:
        return bool(self.seconds) and self._time_spent() >= 1

    def _time_spent(self) -> float:
        return (self.elapsed() - self.start.seconds) / self.searching

"""The search for a sum of terms, stage by stage: few rows, more rows, then a focus or a teacher."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from genmodel.evolve.budget import Clock
from genmodel.evolve.finish import front
from genmodel.evolve.finish.rounding import finished, refitted
from genmodel.evolve.fit import objectives, tails
from genmodel.evolve.fit.focus import AroundCutOff
from genmodel.evolve.fit.likelihood import Likelihood
from genmodel.evolve.fit.link import likelihood_for
from genmodel.evolve.options import Options
from genmodel.evolve.outcome import Scale
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.select import teacher
from genmodel.evolve.select.terms import OFFSPRING, POPULATION, TermFitness
from genmodel.evolve.space.genes import Individual
from genmodel.evolve.space.normal import plain
from genmodel.evolve.space.sample import Sample
from genmodel.evolve.strategies.islands import IslandTask
from genmodel.formula import Formula, Node, sums
from genmodel.formula.tree import columns_of

_FIRST_ROWS = (4_000, 12_000)
_SEARCH_ROWS = 60_000  # at the default effort
_FINAL_ROWS = 500_000
_ROWS_A_SECOND = 50_000  # what a `max_time` can afford
_USUAL_NODES = 100  # the cap that the budget is set for
_MOST_ALLOWANCE = 5  # times that budget, for a larger cap
_FIRST_LOOK = 5  # generations
_UNEXPLAINED = 0.5
_DOUBT = 0.2  # the share of the cap that doubtful terms must fill for a teacher to pay
_ROOMY = 1.0  # nats a node: below this penalty, the cap hardly binds
_ISLAND_ROWS = 600  # a smaller table is searched too briefly for a second island to pay


class SumSearch:
    population = POPULATION
    offspring = OFFSPRING

    def __init__(self, variation: Variation, options: Options, start: Node | None) -> None:
        self.variation, self.options, self.data = variation, options, variation.grammar.data
        self.scale: Scale = "log-odds" if self.data.binary else "amount"
        objectives.require_suited(options, self.data)
        most = min(self.data.count, int(_SEARCH_ROWS * max(options.effort, 1)))
        self.sizes = [size for size in _FIRST_ROWS if 1.6 * size < most] + [most]
        self.likelihood: Callable[..., Likelihood] = self.kind()
        self.tails_known = self.data.binary or options.objective == "mse"
        # A longer formula has more to find, and each of its generations costs more.
        self.allowance = min(max(options.node_cap / _USUAL_NODES, 1) ** 1.5, _MOST_ALLOWANCE)
        self.spent = self.done = 0.0
        self.focused = self.consulted = self.converged = False
        self.start = [plain(term) for _, term in sums.split(start).terms if columns_of(term)] if start else []
        self.fitness = self._stage(self.start, self.sizes.pop(0))

    def kind(self) -> type[Likelihood]:
        return likelihood_for(self.data, self.options, self.variation.grammar.exponential)

    def budget(self, rows: int) -> float:
        usual = np.interp(math.log(rows), np.log([20, 500, 5000, 40_000, 1e6]), [0.25, 1.25, 1.75, 5.2, 16])
        return 1e6 * float(usual) * self.allowance

    @property
    def work(self) -> float:
        return self.spent + self.variation.sample.work

    def first(self, count: int) -> list[Node]:
        return self.start

    def seeds(self) -> list[Node]:
        return self.fitness.seeds()

    def survivors(self, individuals: Sequence[Individual], seeds: Sequence[Node], count: int) -> list[Individual]:
        return self.fitness.survivors(individuals, seeds, count)

    def advance(self, done: float) -> bool:
        """Move on to the next stage when this one stalls or its share of the budget is spent. True: an exact law."""
        fitness, control = self.fitness, self.fitness.control
        left = (1 - done) / (done - self.done) if done > self.done > 0 else math.inf  # generations
        self.done = done
        stalls = control.stalls if control.opening else 0  # with room to spare: noise holds the formula back
        if control.settling:
            self.converged = (
                bool(fitness.likelihood.soft_targets) and control.node_penalty < fitness.least_penalty() + 0.01
            )
        elif done > 0.96 or left < 3:
            fitness.settle()
        elif fitness.likelihood.soft_targets:
            if stalls:
                fitness.settle()
        elif not self.tails_known and (control.age >= _FIRST_LOOK or done > 0.3):
            self._mind_tails()
        elif self.sizes and self._affords(self.sizes[0]):
            if (
                done > (0.6 if len(self.sizes) == 1 else 0.25)
                or stalls
                or (control.age > 20 and max(control.binding, control.node_penalty) < _ROOMY)
            ):
                self._restage(self.sizes.pop(0))
        elif self.sizes and done < 0.6 and control.opening and control.node_penalty < 0.5 and self._is_slight():
            self._restage(self.sizes[-1])
            self.sizes = []
        elif self.options.objective == "lift" and not self.focused and control.binding > _ROOMY and done > 0.45:
            self.likelihood = partial(self.likelihood, focus=AroundCutOff(fitness.best, self.options.depth))
            self.focused = True
            self._restage(fitness.likelihood.sample.count)
        elif left > 6 and not self.consulted and self._has_looked_enough(done, stalls) and self._is_noisy():
            self.consulted = True
            if taught := teacher.teach(fitness.best, fitness.pricing):
                self.likelihood = partial(self.likelihood, soft_targets=taught[0])
                self.fitness = self._stage(taught[1], self.data.count)
                self.fitness.control.node_penalty = 0.3
        return False

    def _mind_tails(self) -> None:
        """Tails that a first look leaves unexplained are noise, and from here on their pull is limited."""
        fitness, sample, self.tails_known = self.fitness, self.variation.sample, True
        if fitness.best.loss > _UNEXPLAINED * fitness.empty.loss:
            self.likelihood = partial(self.likelihood, robust=True)
            if tails.bounds(sample.target):
                self.fitness = self._stage(fitness.best.terms, sample.count)

    def _affords(self, rows: int) -> bool:
        return self.options.max_time is None or rows <= _ROWS_A_SECOND * self.options.max_time

    def _is_slight(self) -> bool:
        """Whether these rows show next to nothing, so that more are needed even if there is little time for them."""
        return self.fitness.pricing.nodes(self.fitness.best.terms) < 12

    def _has_looked_enough(self, done: float, stalls: int) -> bool:
        """More effort does not put the teacher off: on a noisy table, a longer search only finds luckier terms."""
        effort = self.options.effort * self.allowance
        return done * max(effort, 1) > 0.4 or stalls >= 4 * min(effort, 1)

    def _is_noisy(self) -> bool:
        """Whether noise, more than the size cap, limits what the formula can learn."""
        fitness = self.fitness
        roomy = (
            fitness.control.opening
            or teacher.doubtful_nodes(fitness.best, fitness.pricing) > _DOUBT * fitness.max_nodes
        )
        return (
            roomy
            and fitness.best.loss > 0.02 * fitness.empty.loss
            and teacher.can_teach(fitness.likelihood.sample, self.options.max_time)
        )

    def _stage(self, terms: Sequence[Node], rows: int) -> TermFitness:
        self.spent = self.work
        self.variation.sample = Sample(self.data, rows)
        return TermFitness(self.likelihood(self.variation.sample), self.variation, self.options, terms)

    def _restage(self, rows: int) -> None:
        old = self.fitness
        self.fitness = new = self._stage(old.best.terms, rows)
        drift = new.best.loss / (new.empty.loss or 1) - old.best.loss / (old.empty.loss or 1)
        new.front = {size: entry._replace(loss=entry.loss + drift) for size, entry in old.front.items()} | new.front
        new.control.opening = old.control.opening
        new.control.node_penalty = 0.8 * old.control.node_penalty * rows / old.likelihood.sample.count

    def island_task(self) -> IslandTask | None:
        """Where a second island sets out from, if one is worth having."""
        fitness, control = self.fitness, self.fitness.control
        if self.data.count < _ISLAND_ROWS or control.settling:
            return None
        start = (self.likelihood, len(fitness.best.eta), fitness.best.terms, control.node_penalty, control.opening)
        return IslandTask(self.variation.grammar, self.options, *start, self.variation.rng.getrandbits(32))

    def migrate(self, terms: Sequence[Node]) -> None:
        self.fitness.migrate(terms)

    def standing(self) -> tuple[int, float]:
        best = self.fitness.best
        return self.fitness.pricing.nodes(best.terms), best.loss / len(best.eta)

    def best(self) -> Formula:
        with np.errstate(all="ignore"):
            return finished(refitted(self.fitness.best, self._final(), self.variation.grammar), self.variation.grammar)

    def _final(self) -> Likelihood:
        rows = min(_FINAL_ROWS, int(_ROWS_A_SECOND * (self.options.max_time or 1e3)))
        return self.likelihood(Sample(self.data, max(rows, len(self.fitness.best.eta)), np.float64))

    def results(self, clock: Clock) -> tuple[Formula, list[Formula]]:
        grammar, final = self.variation.grammar, self._final()
        best = finished(refitted(self.fitness.best, final, grammar), grammar)
        passed = {entry.terms: entry.loss * self.fitness.empty.loss for entry in self.fitness.front.values()}
        versions = front.smaller_versions(self.fitness.best, passed, self.likelihood, final, grammar, clock)
        return front.ranked(best, versions, self.options, self.data)

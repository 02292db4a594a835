"""The law stage: a population of candidate laws, seeded by direct regressions and grown by directed mutations."""

import math
from collections.abc import Sequence

import numpy as np

from genmodel.evolve.laws.candidate import Candidate
from genmodel.evolve.laws.fitness import LawFitness
from genmodel.evolve.laws.law import Law, formula_of
from genmodel.evolve.laws.measurements import Measurements, Precision
from genmodel.evolve.laws.seeds import SEEDERS, seeded
from genmodel.evolve.laws.variation import LawVariation
from genmodel.evolve.laws.verifier import Verifier
from genmodel.evolve.laws.workspace import Workspace
from genmodel.evolve.options import Options
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.space.genes import Individual
from genmodel.formula import Formula, Node
from genmodel.formula.tree import constant

_ROWS = (400, 1600)  # that candidates are fitted on: the second only where noise hides what is left to find
_PATIENCE = 8  # generations without a better candidate, once the best leaves only noise
_GRACE = 4  # generations in which a long exact law may give way to a shorter
_LITTLE_NOISE = 0.01  # of the target's variance: above this, more rows and generations seldom show a finer point
_TRIAL = 0.35  # of the budget, after which a search that is not `_CLOSE` gives up
_CLOSE = 0.03  # of the target's variance, left unexplained


class LawSearch:
    population = 6
    offspring = 4

    def __init__(self, variation: Variation, options: Options, names: Sequence[str]) -> None:
        """`names` are the columns that a law may use."""
        self.grammar = variation.grammar
        self.measurements = measurements = Measurements(self.grammar.data, names)
        self.computed = Precision(measurements.y, 1).computed
        self.verifier = verifier = Verifier(measurements, self.grammar, options)
        most = verifier.problem.count - verifier.problem.count // 5  # some rows are always left to check a law on
        sizes = sorted({min(rows, most) for rows in _ROWS})
        self.workspaces = [Workspace(measurements, rows, verifier.primitives) for rows in sizes]
        self.fitness = LawFitness(self.workspaces.pop(0))
        self.variation: Variation = LawVariation(variation, self.fitness)
        self.converged = False
        self._seeders_used = self._waited = 0

    @property
    def law(self) -> Law | None:
        """The best that leaves nothing but noise and that the options allow."""
        return self.verifier.law

    @property
    def work(self) -> float:
        return self.variation.sample.work

    def budget(self, rows: int) -> float:
        """A target that was computed, not measured, is likelier to follow a law."""
        usual = np.interp(math.log(rows), np.log([20, 500, 5000, 40_000]), [0.25, 1.1, 1.5, 4.4])
        return 1e6 * float(usual) * (1 if self.computed else 0.6)

    def first(self, count: int) -> list[Node]:
        return [self.grammar.start] if self.grammar.start else []

    def seeds(self) -> list[Candidate]:
        if self._seeders_used == len(SEEDERS):
            return []
        self._seeders_used += 1
        return seeded(SEEDERS[self._seeders_used - 1], self.fitness.workspace)

    def survivors(self, individuals: Sequence[Individual], seeds: Sequence[Candidate], count: int) -> list[Individual]:
        population: list[Individual] = [*self.fitness.survivors([*individuals, *seeds], count)]
        self.variation.stock = [one.tree for one in population]
        if self.fitness.contender:
            self.verifier.try_form(self.fitness.contender)
        for problem in (self.fitness.problem, self.verifier.problem):
            self.variation.sample.work += problem.work
            problem.work = 0.0
        return population

    def advance(self, done: float) -> bool:
        law, leader, stalls = self.law, self.verifier.leader, self.fitness.stalls
        if law and law.exact:
            return self.is_settled(done)
        if not (leader and leader.white):
            self.converged = done > _TRIAL and self.verifier.least_unexplained > _CLOSE
        elif leader.unexplained < _LITTLE_NOISE and self.workspaces and stalls >= _PATIENCE:
            self.fitness.move_to(self.workspaces.pop(0))
            self._seeders_used = 0
        else:
            self.converged = stalls >= _PATIENCE * (1.5 if leader.unexplained < _LITTLE_NOISE else 0.75)
        return False

    def is_settled(self, done: float) -> bool:
        """Whether an exact law ends the search now. To be asked once in each generation."""
        if not (self.law and self.law.exact):
            return False
        self._waited += 1
        return self.law.simple or self._waited > _GRACE or done > 0.8

    def standing(self) -> tuple[int, float]:
        """The loss is the share of the target's variance that is left."""
        best = self.law or self.verifier.fallback
        return (best.tree.size, best.unexplained) if best else (1, 1.0)

    def best(self) -> Formula:
        data, best = self.grammar.data, self.law or self.verifier.fallback
        with np.errstate(all="ignore"):
            return (
                formula_of(best, self.grammar) if best else Formula(constant(np.average(data.target, 0, data.weights)))
            )

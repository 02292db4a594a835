"""Selection and mutation of candidate laws. Crossover is the ordinary one."""

from collections.abc import Sequence

from genmodel.evolve.laws.candidate import Candidate, Draft, Evaluation
from genmodel.evolve.laws.fitness import LawFitness
from genmodel.evolve.laws.mutation import mutants
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.space.genes import Individual


class LawVariation(Variation):
    def __init__(self, ordinary: Variation, fitness: LawFitness) -> None:
        super().__init__(ordinary.grammar, ordinary.sample, ordinary.rng)
        self.fitness = fitness

    def select(self, population: Sequence[Individual], k: int, tournsize: int = 3) -> list[Individual]:
        """Tournaments on the population's order, which is by rank within a niche, as NSGA-II's are on its own ranks."""
        places = range(len(population))
        return [population[min(self.rng.choices(places, k=tournsize))] for _ in range(k)]

    def mutate(self, parent: Individual) -> tuple[Individual]:
        """The parent's most promising directed mutation that is still untried; after the last, ordinary mutations."""
        if isinstance(parent, Candidate) and isinstance(known := parent.memory, Evaluation):
            workspace = self.fitness.workspace
            if known.mutants is None:
                known.mutants = mutants(workspace, known.fitted, (self.fitness.best or known).form)
            if known.mutants:
                return (workspace.converter.candidate(Draft(known.mutants.pop(0), known.fitted.knee)),)
        return super().mutate(parent)

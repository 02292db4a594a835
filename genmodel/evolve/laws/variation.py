"""Crossover and mutation in a population that holds candidate laws beside terms."""

from contextlib import suppress

import numpy as np

from genmodel.evolve.laws.candidate import Candidate, Draft, Record
from genmodel.evolve.laws.fitness import LawFitness
from genmodel.evolve.laws.growth import growths
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.space.genes import Individual


class LawVariation(Variation):
    """A child is of its parent's kind, whichever kind the other parent is."""

    def __init__(self, plain: Variation, laws: LawFitness) -> None:
        super().__init__(plain.grammar, plain.sample, plain.rng)
        self.laws = laws

    def mate(self, first: Individual, second: Individual) -> tuple[Individual, Individual]:
        a, b = super().mate(first, second)
        return _like(first, a), _like(second, b)

    def mutate(self, parent: Individual) -> tuple[Individual]:
        """A candidate law takes its most promising growth that is still untried, and then ordinary mutations."""
        if isinstance(parent, Candidate) and isinstance(record := parent.memory, Record):
            if record.mutants is None:
                record.mutants = []
                with suppress(np.linalg.LinAlgError):  # values that overflow
                    record.mutants = growths(self.laws.bench, record.fitted, (self.laws.best or record).form)
            if record.mutants:
                return (self.laws.bench.spelling.candidate(Draft(record.mutants.pop(0), record.fitted.knee)),)
        return (_like(parent, *super().mutate(parent)),)


def _like(parent: Individual, child: Individual) -> Individual:
    return Candidate(child.tree) if isinstance(parent, Candidate) else child

"""The search for a sum of terms on a table that showed signs of a law, where the law stage found no exact one."""

from genmodel.evolve.fit.likelihood import Likelihood
from genmodel.evolve.laws.seeds import terms_of
from genmodel.evolve.laws.signs import is_smooth
from genmodel.evolve.laws.strategy import LawSearch
from genmodel.evolve.options import Options
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.strategies.islands import IslandTask
from genmodel.evolve.strategies.weighted_sum import SumSearch
from genmodel.formula import Formula, Node

_NEARLY_EXACT = 1e-4  # of the empty formula's loss: near the limit of float32
_SEEDED_GENERATIONS = 3


class SumAfterLaws(SumSearch):
    """The parts of the best candidate law are among its first seeds, and it ends if its sum proves exact."""

    def __init__(self, variation: Variation, options: Options, laws: LawSearch) -> None:
        self.laws = laws
        super().__init__(variation, options, variation.grammar.start)
        leader, exponential = laws.verifier.leader, self.fitness.likelihood.exponential
        self._parts = terms_of(leader.tree, self.data, exponential) if leader else []
        self._generation = 0

    def kind(self) -> type[Likelihood]:
        """A computed target with little noise is more likely a plain sum than `exp` of one, however skewed."""
        additive = self.laws.computed and self.data.weighting.log_weights is None and is_smooth(self.laws.measurements)
        return Likelihood if additive else super().kind()

    def budget(self, rows: int) -> float:
        """A law that leaves only noise is seldom beaten."""
        return super().budget(rows) * (0.35 if self.laws.law else 1)

    def island_task(self) -> IslandTask | None:
        return None if self.laws.law else super().island_task()

    def seeds(self) -> list[Node]:
        self._generation += 1
        return super().seeds() + (self._parts if self._generation <= _SEEDED_GENERATIONS else [])

    def advance(self, done: float) -> bool:
        fitness, verifier = self.fitness, self.laws.verifier
        if fitness.best.loss < _NEARLY_EXACT * fitness.empty.loss and not fitness.likelihood.exponential:
            self.variation.sample.work += verifier.try_sum(fitness.best.terms)
        return self.laws.is_settled(done) or super().advance(done)

    def best(self) -> Formula:
        return self.laws.best() if self.laws.law and self.laws.law.exact else super().best()

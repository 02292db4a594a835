"""The DEAP toolbox, and one round of selection and variation with it."""

from operator import methodcaller

from deap import base

from genmodel.errors import GenmodelError
from genmodel.evolve.options import Evolution
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.space.genes import Individual, primitive_set


class Breeder:
    def __init__(self, variation: Variation, evolution: Evolution, population: int, offspring: int) -> None:
        """`population` is the default size; each member has `offspring` children."""
        self.variation, self.crossover = variation, evolution.crossover
        self.count, self.offspring = evolution.population or population, offspring
        self.toolbox = toolbox = base.Toolbox()
        toolbox.register("clone", methodcaller("__deepcopy__"))
        toolbox.register("select", variation.select, tournsize=evolution.tournament)
        toolbox.register("mate", variation.mate)
        toolbox.register("mutate", variation.mutate)
        if evolution.customize:
            toolbox.pset = primitive_set(variation.leaves, variation.grammar.ops)
            evolution.customize(toolbox)

    def children(self, population: list[Individual]) -> list[Individual]:
        """Each pair of parents is crossed, or else both are mutated."""
        toolbox, children = self.toolbox, []
        parents = (
            list(map(toolbox.clone, toolbox.select(population, self.offspring * self.count))) if population else []
        )
        self.variation.sample.work += 300 + 30 * len(parents)
        for first, second in zip(parents[::2], parents[1::2]):
            if self.variation.rng.random() < self.crossover:
                children += toolbox.mate(first, second)
            else:
                children += (*toolbox.mutate(first), *toolbox.mutate(second))
        if not all(isinstance(child, list) for child in children):
            raise GenmodelError("mate and mutate must return a tuple of trees, as DEAP's own operators do")
        return [child if isinstance(child, Individual) else Individual(child) for child in children]

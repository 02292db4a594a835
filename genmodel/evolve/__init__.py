"""The search, on DEAP."""

from genmodel.evolve.options import Evolution, Objective, Options
from genmodel.evolve.outcome import Generation, Outcome
lazy from genmodel.evolve.stages import search  # the options alone need neither DEAP nor SciPy

__all__ = ["Evolution", "Generation", "Objective", "Options", "Outcome", "search"]

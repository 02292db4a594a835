"""For tables that follow a law: whole formulas as individuals, with their seeds, mutations and constant tuning."""

from genmodel.evolve.laws.course import LawSearch
from genmodel.evolve.laws.signs import suspects
from genmodel.evolve.options import Objective, Options
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.strategies.weighted_sum import SumSearch
from genmodel.formula import Node


def sum_search(variation: Variation, options: Options, start: Node | None) -> SumSearch:
    """Only on a table that shows signs of a law does the population get candidate laws beside its terms."""
    names = [] if isinstance(options.objective, Objective) else suspects(variation.grammar.data)
    return LawSearch(variation, options, start, names) if names else SumSearch(variation, options, start)

"""The search for a card, as a stage of the evolution loop. Its individuals are derived variables, and its terms."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from genmodel.evolve.budget import Clock
from genmodel.evolve.cards.card import Card, CardFitter
from genmodel.evolve.cards.compounds import Compounds
from genmodel.evolve.cards.derived import Derivations
from genmodel.evolve.finish import front
from genmodel.evolve.options import Options
from genmodel.evolve.outcome import Scale
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.space.genes import Individual
from genmodel.formula import Formula, Node
from genmodel.formula.lines import MOST_COMPOUNDS

_ROWS = 60_000  # at the default effort
_FEWEST_ROWS = 6_000  # at a low effort
_FINAL_ROWS = 200_000
_ROWS_A_SECOND = 12_000  # what a `max_time` can afford
_GENERATIONS = 18
_PATIENCE = 2  # generations that take no line, at the default effort


class CardVariation(Variation):
    """Crossover and mutation that keep a derived variable one that a card can hold."""

    derivations: Derivations | None = None

    def mate(self, first: Individual, second: Individual) -> tuple[Individual, Individual]:
        return self._varied(first, second.tree), self._varied(second, first.tree)

    def mutate(self, parent: Individual) -> tuple[Individual]:
        return (self._varied(parent, None),)

    def _varied(self, parent: Individual, partner: Node | None) -> Individual:
        return Individual((self.derivations and self.derivations.varied(parent.tree, partner, self.rng)) or parent.tree)


class CardSearch:
    """Each generation may add one interaction or derived variable to the teacher. The card follows the teacher."""

    population = 16
    offspring = 2

    def __init__(self, variation: Variation, options: Options, compound: bool) -> None:
        """Unless `compound`, the card is additive, and there is nothing to evolve."""
        grammar, self.options = variation.grammar, options
        self.scale: Scale = "log-odds" if grammar.data.binary else "amount"
        rows, final_rows = max(int(_ROWS * options.effort), _FEWEST_ROWS), _FINAL_ROWS
        if options.max_time:
            rows = final_rows = int(np.clip(_ROWS_A_SECOND * options.max_time, 2000, _ROWS * options.effort))
        self.fitter = CardFitter(grammar, options, rows, final_rows)
        self.variation: Variation = CardVariation(grammar, self.fitter.sample, variation.rng)
        self.additive = self._card = self.fitter.card()
        self.compound = compound and len(self.fitter.variables) > 1 + bool(grammar.data.trend)
        self.work, self.converged = 0.0, False
        self._taken = len(self.fitter.given_compounds)

    @cached_property
    def compounds(self) -> Compounds:
        compounds = Compounds(self.fitter)
        assert isinstance(self.variation, CardVariation)
        self.variation.derivations = compounds.derivations
        return compounds

    def budget(self, rows: int) -> float:
        """In generations. A low effort means fewer rows, not fewer of these."""
        return _GENERATIONS / min(self.options.effort, 1)

    def advance(self, done: float) -> bool:
        full = not self.compound or len(self.compounds.taken) >= MOST_COMPOUNDS
        idle = self.compound and self.compounds.idle >= _PATIENCE * max(self.options.effort, 1)
        self.converged = bool(self.work) and (full or idle) and not self.options.evolution.generations
        return False

    def first(self, count: int) -> list[Node]:
        return []

    def seeds(self) -> list[Node]:
        """All the pairs of columns, at first and once the residual has changed much; the best of them with a third."""
        if self.compound and self.work == 1:
            return [new for tree in self.compounds.leaders for new in self.compounds.derivations.extensions(tree)]
        due = self.compound and (
            not self.work or (len(self.compounds.taken) == MOST_COMPOUNDS // 2 and not self.compounds.idle)
        )
        return list(self.compounds.derivations.pairs()) if due else []

    def survivors(self, individuals: Sequence[Individual], seeds: Sequence[Node], count: int) -> list[Individual]:
        self.work += 1
        promise: dict[Node, float] = {}
        if self.compound:
            promise = self.compounds.generation([*(one.tree for one in individuals), *seeds])
        promise |= {
            tree: 0.0 for tree in (*self._card.fit.terms, *self.variation.leaves[:count]) if tree not in promise
        }
        population = [Individual(tree) for tree in list(promise)[:count]]
        for one in population:
            one.fitness.values = (promise[one.tree],)
        return population

    def standing(self) -> tuple[int, float]:
        """The size of the latest card that was fitted, and the loss of the teacher that the next will follow."""
        teacher = self.fitter.teacher
        return self._card.formula.size, teacher.loss / len(teacher.eta)

    @property
    def card(self) -> Card:
        if self.compound and self._taken < len(self.compounds.taken):
            with np.errstate(all="ignore"):
                self._card, self._taken = self.fitter.card(), len(self.compounds.taken)
        return self._card

    def best(self) -> Formula:
        return self.card.formula

    def by_style(self) -> dict[str, Formula]:
        """There is no additive card if the user gave a term on several columns."""
        additive = {} if self.fitter.given_compounds else {"additive": self.additive.formula}
        return additive | {"plain": self.best()}

    def results(self, clock: Clock, additive: bool = False) -> tuple[Formula, list[Formula]]:
        fit, formula, likelihood = self.additive if additive else self.card
        versions = front.smaller_versions(fit, {}, likelihood, fit.likelihood, self.fitter.grammar, clock)
        return front.ranked(formula, versions, self.options, self.fitter.data)

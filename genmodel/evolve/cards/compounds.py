"""The evolution of a card's compound lines: interactions and derived variables. Each must beat the teacher."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from genmodel.evolve.cards.card import CardFitter
from genmodel.evolve.cards.derived import Derivations, recipe_of
from genmodel.evolve.cards.interactions import Interaction, Interactions
from genmodel.evolve.cards.quadratic import PointLoss
from genmodel.evolve.cards.shapes import Shapes
from genmodel.evolve.cards.teacher import blocks_of
from genmodel.evolve.cards.variables import NumberVariable, Variable
from genmodel.formula import Node
from genmodel.formula.lines import MOST_COMPOUNDS
from genmodel.formula.tree import call

_PAIRED = 40  # columns, the strongest, among which interactions are sought
_COMBINED = 14  # and derived variables
_WARM_UP = 2  # generations that take no line, so that a part of a variable is not taken before the whole is bred
_TRIED = 6  # of each kind, that are judged in full in one generation
# The nats that each kind must gain, beyond the logarithm of the number of pairs that it was picked from.
_INTERACTION_NATS, _DERIVED_NATS = 5.5, 3.0
_LEAST_SHARE = 0.003  # of all that the teacher explains


class Compounds:
    def __init__(self, fitter: CardFitter) -> None:
        self.fitter, self.teacher, self.grammar = fitter, fitter.teacher, fitter.grammar
        strength = {v: float(self.teacher.mass @ self.teacher.effect(v) ** 2) for v in fitter.variables}
        ranked = sorted(
            (v for v in fitter.variables if v.tree.value != fitter.data.trend), key=lambda variable: -strength[variable]
        )
        self.by_name = {variable.tree.value: variable for variable in ranked}
        self.interactions = Interactions(ranked[:_PAIRED], self.grammar)
        numbers = [v for v in ranked if isinstance(v, NumberVariable) and v.ordinary > 12][:_COMBINED]
        self.derivations = Derivations(numbers, fitter.sample, self.grammar)
        self.taken = list(fitter.given_compounds)
        pairs = math.log(math.comb(min(len(ranked), _PAIRED), 2) + 1)
        self._interaction_nats = pairs + _INTERACTION_NATS
        self._derived_nats = math.log(math.comb(len(numbers), 2) + 1) + _DERIVED_NATS
        self._generations, self._latest = 0, _WARM_UP
        self.leaders: list[Node] = []  # the most promising derived variables
        self._derived: dict[Node, NumberVariable] = {}

    def generation(self, trees: Sequence[Node]) -> dict[Node, float]:
        """Judge these derived variables and the most promising interactions, and take the best if it pays.

        Gives the promise of each tree that a card can hold, the highest first.
        """
        teacher, derivations, facts = self.teacher, self.derivations, self.grammar.facts
        effects = {name: teacher.effect(self.by_name[name]) for name in derivations.variables}
        written = dict.fromkeys(derivations.written(recipe_of(tree)) for tree in trees)
        promise = {
            t: derivations.promise(t, teacher, effects) for t in written if t and facts(t).columns not in self.taken
        }
        ranked = sorted(promise, key=lambda tree: -promise[tree] / (1 + 0.15 * len(facts(tree).columns)))
        self._generations, self.leaders = self._generations + 1, ranked[:2]
        if self._generations > _WARM_UP or not ranked:
            self._take_best(ranked[:_TRIED])
        return {tree: promise[tree] for tree in ranked}

    @property
    def idle(self) -> int:
        """The generations since a line was last taken, or could first be."""
        return max(self._generations - self._latest, 0)

    def _take_best(self, derived: Sequence[Node]) -> None:
        teacher, facts = self.teacher, self.grammar.facts
        least = _LEAST_SHARE * teacher.explained
        found: dict[Interaction | NumberVariable, float] = {}
        for tree in derived:
            if tree not in self._derived:
                self._derived[tree] = NumberVariable(self.fitter.sample, tree)
            found[self._derived[tree]] = self._derived_merit(self._derived[tree])
        pairs = [p for p in self.interactions.promising(teacher) if p[0].columns | p[1].columns not in self.taken]
        allowed = (pair for pair in pairs if not self.grammar.bars(call("*", pair[0].tree, pair[1].tree)))
        for pair in itertools.islice(allowed, _TRIED) if "*" in self.grammar.ops else ():
            if interaction := self.interactions.best(teacher, *pair):
                found[interaction] = self._interaction_merit(interaction)
        if found and len(self.taken) < MOST_COMPOUNDS and found[best := max(found, key=found.__getitem__)] > least:
            self._latest = self._generations
            if isinstance(best, Variable):
                self.fitter.add_derived(self._right_way_up(best))
                self.taken.append(best.columns)
            else:
                owners = [self.by_name[name] for name in sorted(facts(best.terms[0]).columns)]
                self.fitter.add_interaction(*self.interactions.oriented(best, teacher, owners))
                self.taken.append(facts(best.terms[0]).columns)

    def _right_way_up(self, variable: NumberVariable) -> NumberVariable:
        """A ratio is inverted if a simple line then follows its columns' joint effect clearly better."""
        if not (inverse := self.derivations.inverse(variable.tree)):
            return variable
        teacher, penalty = self.teacher, self.fitter.penalty
        joint = teacher.pull + teacher.mass * sum(
            teacher.effect(self.by_name[name]) for name in sorted(variable.columns)
        )

        def merit(way: NumberVariable) -> float:
            loss = PointLoss(way.gram(teacher.mass), way.basis.T @ joint, way.basis.T @ teacher.mass)
            line = Shapes(way, self.grammar).best(loss, penalty)
            return line.gain - penalty * line.cost

        other = NumberVariable(self.fitter.sample, inverse)
        return other if merit(other) > merit(variable) + _DERIVED_NATS else variable

    def _derived_merit(self, variable: NumberVariable) -> float:
        if variable.ordinary < 3:
            return -math.inf
        rows = np.vstack([block.rows for block in blocks_of(variable, 1)])
        gain = self.teacher.evidence_for(rows, instead_of=[self.by_name[name] for name in sorted(variable.columns)])
        three = len(variable.columns) > 2
        return gain * (0.7 if three else 1) - self._derived_nats * (1.6 if three else 1)

    def _interaction_merit(self, interaction: Interaction) -> float:
        terms, factors = interaction
        if any(self.grammar.sign(term) is None for term in terms):
            return -math.inf
        rows = self.fitter.sample.matrix([*factors, *terms])
        rows /= rows.std(axis=1, keepdims=True)
        return self.teacher.evidence_for(rows, len(factors)) - self._interaction_nats - 2 * (len(terms) - 1)

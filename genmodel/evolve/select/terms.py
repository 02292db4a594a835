"""The default fitness: what a tree adds to the formula, which takes in the fittest and sheds what stops paying."""

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from genmodel.evolve.fit import constants
from genmodel.evolve.fit.likelihood import Likelihood
from genmodel.evolve.fit.weights import Fit, gains
from genmodel.evolve.options import Options
from genmodel.evolve.propose.rewrites import Pruner
from genmodel.evolve.propose.seeds import Seeder
from genmodel.evolve.propose.thresholds import sharpened
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.select import stepwise
from genmodel.evolve.select.penalties import Pricing
from genmodel.evolve.select.size_control import SizeControl
from genmodel.evolve.space.admissible import Admissibility
from genmodel.evolve.space.genes import Individual
from genmodel.evolve.space.normal import plain
from genmodel.evolve.space.steering import identity
from genmodel.formula import Node

POPULATION = 32
OFFSPRING = 2  # children for each member of the population
_ELITE = 18  # trees offered to the formula in each generation
_HOPELESS = -0.6  # a merit below which a tree is not offered
_TUNED = 5  # trees whose constants are tuned in each generation
_LEAST_SHARE = 1e-4  # of all that the formula explains, that a node must bring
_SHAKEN = 0.25  # the share of its nodes that a stalled formula loses
_SHRINKAGE = 0.3  # just enough to keep the weights finite where classes separate


class Entry(NamedTuple):
    """A formula that the search has passed through."""

    terms: tuple[Node, ...]
    loss: float  # as a share of the empty formula's


class Judgement(NamedTuple):
    merit: float  # the net gain of the tree's best move, for each nat at stake
    replaces: int  # the term (from 1) that it would replace, or 0


class TermFitness:
    def __init__(self, likelihood: Likelihood, variation: Variation, options: Options, terms: Sequence[Node]) -> None:
        self.likelihood, self.variation, self.grammar = likelihood, variation, variation.grammar
        self.max_nodes, self.max_terms = options.node_cap, options.max_terms or options.node_cap
        self.shrinkage = 0.0 if likelihood.soft_targets else _SHRINKAGE
        self.fit = self.best = self.empty = Fit(likelihood, [])
        self.pricing = Pricing(self.grammar, self.empty, options, terms)
        self.control = SizeControl(
            0.002 * likelihood.sample.count * likelihood.evidence, self.max_nodes, self.max_terms
        )
        self.seeder, self.pruner = Seeder(variation), Pruner(variation)
        self.admissible = Admissibility(likelihood.sample, ">" in self.grammar.ops)
        self.front: dict[int, Entry] = {}
        self._immigrants: list[Node] = []
        self._refused: dict[Node, None] = {}
        self._damping, self._rough = 0.01, False
        self.locked: tuple[Node, ...] = ()  # those that these rows can give a weight; the final fit has them all
        for term in self.grammar.locked:
            if fit := self._fitted([*self.locked, term]):
                self.fit, self.best, self.locked = fit, fit, fit.terms
        self._record(self.fit)
        if self.grammar.locked:
            identities = set(map(identity, self.grammar.locked))
            terms = [*self.locked, *(term for term in terms if identity(term) not in identities)]
        if terms and (fit := self._fitted(self.pricing.split(terms)) or self._fitted(terms)):
            self._take(fit)

    @property
    def nodes(self) -> int:
        return self.pricing.nodes(self.fit.terms)

    def seeds(self) -> list[Node]:
        """Smaller versions of the terms; and unless the formula is over its cap, larger ones and new ones."""
        seeds, self._immigrants = self._immigrants, []
        if self.nodes > self.max_nodes:
            return seeds + self.pruner(self.fit, len(self.fit.terms))
        return (
            seeds
            + self.grammar.cuts
            + self.pruner(self.fit, 1)
            + self.seeder(self.fit, self.pricing.term / (self.control.node_penalty + 1))
        )

    def survivors(self, individuals: Sequence[Individual], seeds: Sequence[Node], count: int) -> list[Individual]:
        """Judge all against the formula, let it take the best, and keep its terms and the fittest of each niche."""
        known = {plain(one.tree): one for one in individuals}
        judged = self._judge([*known, *map(plain, seeds)])
        hopeful = self._distinct(_ranked({tree: judged[tree] for tree in judged if tree.constants}), 2 * _TUNED)
        hopeful = self.variation.rng.sample(hopeful, min(_TUNED, len(hopeful)))
        judged |= self._judge(
            [new for tree in hopeful for new in constants.tuned(self.fit, tree, judged[tree].replaces)]
        )
        ranked, before = _ranked(judged), self.fit.terms
        self._adopt(self._distinct([tree for tree in ranked[: 4 * _ELITE] if judged[tree].merit > _HOPELESS], _ELITE))
        self._steer(before)

        terms = self.variation.stock = self.fit.terms
        population = []
        for tree in dict.fromkeys([*terms, *self._distinct(ranked, count, terms)]):
            one = known[tree] if tree in known and known[tree].tree is tree else Individual(tree)
            one.fitness.values = (0.1 if tree in terms else min(judged[tree].merit, 0.0),)
            population.append(one)
        return population

    def _distinct(self, trees: Sequence[Node], count: int, taken: Sequence[Node] = ()) -> list[Node]:
        """The first admissible tree of each niche that is not taken."""
        niches, found = set(map(self._niche, taken)), []
        for tree in trees:
            if (
                (niche := self._niche(tree)) not in niches
                and not self.control.bars(tree)
                and self.admissible.allows(tree)
            ):
                niches.add(niche)
                found.append(tree)
                if len(found) == count:
                    break
        return found

    def _niche(self, tree: Node) -> Hashable:
        return self.grammar.facts(tree).columns, tree.op, tree.value, tree.size

    def _cost(self, term: Node) -> float:
        return self.pricing(term, self.control.node_penalty) + self.pricing.weight

    def _judge(self, trees: Sequence[Node]) -> dict[Node, Judgement]:
        fit, grammar = self.fit, self.grammar
        known = self._refused | dict.fromkeys(fit.terms)
        costs = {tree: cost for tree in trees if (cost := self._cost(tree)) < math.inf and tree not in known}
        if grammar.trends:
            costs = {tree: cost for tree, cost in costs.items() if grammar.sign(tree) is not None}
        if not costs:
            return {}
        saved, weight, pair = gains(fit.inverse, fit.beta, fit.products(list(costs)))
        held = np.array([0, *(-np.inf if term in self.locked else self._cost(term) for term in fit.terms)])
        change = stepwise.changes(pair, held, np.array(list(costs.values())))
        merit = (saved / (2 * fit.dispersion) - change) / (np.abs(change) + 3 * (self.control.node_penalty + 1))
        merit[change == np.inf] = -np.inf
        if grammar.trends:
            merit[weight * np.array([[grammar.sign(tree)] for tree in costs]) < 0] = -np.inf
        if len(fit.terms) >= self.max_terms:
            merit[:, 0] = -np.inf
        judgements = map(Judgement, merit.max(axis=1).tolist(), merit[:, :-1].argmax(axis=1).tolist(), strict=False)
        return {tree: judgement for tree, judgement in zip(costs, judgements) if judgement.merit > -math.inf}

    def _adopt(self, trees: Sequence[Node]) -> None:
        """Make the whole run of moves that the Gram matrix promises, or else its first; then polish the constants."""
        every, pricing = [*self.fit.terms, *trees], self.pricing
        costs = np.array([(0, 0, pricing.nodes([])), *map(pricing.parts, every)], float)
        costs[:, 0] += pricing.weight
        costs[[False, *(term in self.locked for term in every)], 0] = -np.inf
        signs = np.array([0, *(self.grammar.sign(tree) or 0 for tree in every)])
        aim, steps = self.control.aim(self.nodes, self.least_penalty(), self.variation.rng), []
        with suppress(np.linalg.LinAlgError):
            plan = stepwise.Plan(self.fit, trees, costs, signs, aim)
            steps = plan.steps
            self._refused |= dict.fromkeys(plan.rejected)
        for terms, penalty in dict.fromkeys(steps[-1:] + steps[:1]):
            if (fit := self._fitted(terms)) and self._improves(fit, penalty):
                self.control.follow(penalty)
                self._take(fit)
                self._sharpen(trees)
                break
        else:
            self._refused |= dict.fromkeys(term for step in steps[:1] for term in step.terms if term in trees)
        if self._rough:
            self._polish()

    def _sharpen(self, newcomers: Sequence[Node]) -> None:
        for j, term in enumerate(self.fit.terms):
            for new in filter(self.admissible.allows, sharpened(self.fit, term, j + 1)) if term in newcomers else ():
                fit = self._fitted([*self.fit.terms[:j], new, *self.fit.terms[j + 1 :]])
                if fit and fit.loss < self.fit.loss:
                    self._take(fit)

    def _polish(self) -> None:
        self._rough = False
        for terms in constants.polished(self.fit, self._damping, 0.5 + 0.3 * self.control.node_penalty):
            terms = [
                new if new is old or (old not in self.locked and self.admissible.allows(new)) else old
                for new, old in zip(terms, self.fit.terms)
            ]
            if (fit := self._fitted(terms)) and fit.loss < self.fit.loss:
                self._take(fit)
                self._damping = max(self._damping / 3, 1e-4)
                return
            self._damping = min(self._damping * 5, 1.0)

    def _fitted(self, terms: Sequence[Node]) -> Fit | None:
        if not all(term in terms for term in self.locked):
            return None
        try:
            fit = Fit(self.likelihood, terms, self.shrinkage, self.fit.eta)
        except np.linalg.LinAlgError:
            return None
        return fit if self.grammar.is_monotone(terms, fit.weights) else None

    def _improves(self, fit: Fit, penalty: float) -> bool:
        """Whether the leave-one-out loss agrees. The price guards against luck, so only a sure gain can pay it."""
        old, pricing = self.fit, self.pricing
        gain, sure = self.likelihood.gained(old.losses, fit.losses, min(fit.dispersion, old.dispersion))
        price = pricing.of(fit.terms, 0) - pricing.of(old.terms, 0)
        penalized = pricing.of(fit.terms, penalty) - pricing.of(old.terms, penalty) - price
        if penalized < 0:
            return gain > price + penalized * (1.5 if self.nodes > self.max_nodes else 1)
        return sure > price and gain > price + 0.7 * penalized

    def _take(self, fit: Fit) -> None:
        self.fit, self._rough = fit, True
        self._record(fit)

    def _record(self, fit: Fit) -> None:
        size, share = self.pricing.nodes(fit.terms), fit.loss / (self.empty.loss or 1.0)
        if size <= self.max_nodes and len(fit.terms) <= self.max_terms:
            if size not in self.front or share < self.front[size].loss:
                self.front[size] = Entry(fit.terms, share)
            if (lead := self._total(self.best) - self._total(fit)) > 0:
                self.best = fit
                if lead > 1:
                    self.control.stalls = 0

    def least_penalty(self) -> float:
        """Even with room to spare, a node must bring a small share of all that the formula explains."""
        best, empty = self.best, self.empty
        if self.grammar.data.binary or self.likelihood.soft_targets:
            return _LEAST_SHARE * (empty.loss - best.loss) / best.dispersion
        rows = self.likelihood.sample.count * self.likelihood.evidence
        return _LEAST_SHARE * rows / 2 * max(math.log(empty.dispersion / best.dispersion), 0)

    def _total(self, fit: Fit) -> float:
        return fit.loss / self.best.dispersion + self.pricing.of(fit.terms, self.least_penalty())

    def _steer(self, before: Sequence[Node]) -> None:
        self.control.bar(before, self.fit.terms)
        moved = self.nodes != self.pricing.nodes(before)
        if self.control.stalled(self.nodes, moved, self._total(self.fit), self.least_penalty()):
            self._shake()

    def _shake(self) -> None:
        """Go back to the best formula, less some of its terms: first those that share a column."""
        rng, kept, self._refused = self.variation.rng, [t for t in self.best.terms if t not in self.locked], {}
        before = self.pricing.nodes(kept)
        name = rng.choice(sorted(self.grammar.facts(rng.choice(kept)).columns)) if kept else None
        while kept and self.pricing.nodes(kept) > (1 - _SHAKEN) * before:
            kept.remove(rng.choice([term for term in kept if name in self.grammar.facts(term).columns] or kept))
        kept = [*self.locked, *kept]
        self.control.bar(self.best.terms, kept)
        self.fit = self._fitted(kept) or self.best

    def migrate(self, terms: Sequence[Node]) -> None:
        """Cross the best formula with another island's: go on from the better, with the terms of both to hand."""
        self._immigrants = [*self.best.terms, *terms]
        if fit := self._fitted(terms):
            self._record(fit)
        self.fit = self.best
        self.control.restart()

    def settle(self) -> None:
        self.control.settling, self.fit, self._rough = True, self.best, True


def _ranked(judged: dict[Node, Judgement]) -> list[Node]:
    return [tree for tree, _ in sorted(judged.items(), key=lambda item: -item[1].merit)]

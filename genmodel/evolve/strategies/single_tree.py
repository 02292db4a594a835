"""The search for one free-form tree, judged directly by an objective: classic genetic programming."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from operator import itemgetter

import numpy as np

from genmodel.evolve.budget import Clock
from genmodel.evolve.finish.extrapolation import without_trend_caps
from genmodel.evolve.finish.guards import guards
from genmodel.evolve.finish.rounding import finished
from genmodel.evolve.finish.wording import short_thresholds
from genmodel.evolve.fit import constants, objectives
from genmodel.evolve.fit.likelihood import Likelihood, suited
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.options import Objective, Options
from genmodel.evolve.outcome import Scale
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.space.genes import Individual
from genmodel.evolve.space.grammar import LARGEST_TREE
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Formula, Node
from genmodel.formula.digits import shortest
from genmodel.formula.simplify import build, shift_of
from genmodel.formula.tree import CONSTANT, call, constant, walk

_SEARCH_ROWS = 8_000  # at the default effort
_FINAL_ROWS = 200_000
_BLOCK_CELLS = 100_000


class SingleTreeSearch:
    population = 200
    converged = False
    offspring = 1  # children for each member of the population

    def __init__(self, variation: Variation, options: Options, start: Node | None) -> None:
        self.variation, self.options, self.start = variation, options, start
        self.grammar, data = variation.grammar, variation.grammar.data
        self.scaled = options.objective == "mse"  # the tree gets a weight and an intercept
        self.scale: Scale = "amount" if self.scaled and not data.binary else "raw"
        frame = self.scaled * (4 + bool(data.family and data.family.exponential))  # and `exp`
        self.largest = min(options.node_cap - frame, LARGEST_TREE)
        rows = int(_SEARCH_ROWS * max(options.effort, 1))
        variation.sample = self.sample = Sample(data, rows, balanced=options.objective in ("auc", "gini"))
        self.odd = objectives.is_odd(options)
        # What a node must add to the objective. A user's own has no known scale, so there size only breaks ties.
        self.node_penalty = min(0.002, 0.04 / math.sqrt(self.sample.count * data.evidence))
        self.node_penalty *= 0 if isinstance(options.objective, Objective) else 3 if options.objective == "lift" else 1
        if locked := self.grammar.locked:  # every tree must hold them, so all descend from one that does
            lacking = [term for term in locked if not start or term not in walk(start)]
            self.start = reduce(partial(call, "+"), [start, *lacking] if start else lacking)
        self.front: dict[int, tuple[float, Node]] = {}
        self.leader: tuple[float, int, Node] = (-math.inf, 0, self.start if locked and self.start else constant(0))
        self._scores: dict[Node, tuple[float, int] | None] = {}
        self._bar = -math.inf  # the fitness of the last survivor
        self._judge = objectives.untied(options, self.sample)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_judge"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._judge = objectives.untied(self.options, self.sample)

    @staticmethod
    def budget(rows: int) -> float:
        return 1e6 * float(np.interp(math.log(rows), np.log([20, 4000, 40_000]), [1.1, 2.0, 5.0]))

    @property
    def work(self) -> float:
        return self.sample.work

    def first(self, count: int) -> list[Node]:
        variation = self.variation
        trees = [*([self.start] if self.start else []), *variation.leaves[: count // 2]]
        if self.start and self.grammar.locked:
            trees = [self.start, *(call(op, self.start, leaf) for leaf in trees[1 : count // 4] for op in "+-")]
        while len(trees) < count:
            trees.append(variation.grown(variation.pick(trees) if variation.rng.random() < 0.5 else variation.piece()))
        return trees

    def seeds(self) -> list[Node]:
        return []

    def survivors(self, individuals: Sequence[Individual], seeds: Sequence[Node], count: int) -> list[Individual]:
        """Of trees that measure the same, only the smallest lives: copies would crowd out the rest."""
        known = {one.tree: one for one in individuals}
        if len(self._scores) > (0 if self.scaled else 10) * len(individuals):  # ranking is dear enough to remember
            self._scores = {tree: self._scores[tree] for tree in known if tree in self._scores}
        self._score([tree for tree in known if tree not in self._scores])
        unique: dict[float, tuple[float, int, Individual]] = {}
        for score, one in zip(map(self._scores.__getitem__, known), known.values()):
            if score and (score[0] not in unique or score[1] < unique[score[0]][1]):
                unique[score[0]] = self.node_penalty * score[1] - score[0], score[1], one
        ranked = sorted(unique.values(), key=itemgetter(0, 1))[:count]
        for cost, _, one in ranked:
            one.fitness.wvalues = (-cost,)
        self._bar = -ranked[-1][0] if len(ranked) == count else -math.inf
        self.variation.stock = [one.tree for _, _, one in ranked[: count // 4 + 1]]
        return [one for _, _, one in ranked]

    def _score(self, trees: list[Node]) -> None:
        self._scores |= dict.fromkeys(trees)
        trees = [tree for tree in trees if tree.size <= self.largest and self._keeps_locks(tree)]
        rows = self.sample.count
        self.sample.work += sum(
            20 + tree.size * (1.5 + rows / 8000) + rows / (800 if self.scaled else 45) for tree in trees
        )
        step = max(_BLOCK_CELLS // rows, 4)
        hopeful = []
        for start in range(0, len(trees), step):
            batch = self.sample.matrix(block := trees[start : start + step])
            if not (self.scaled or (finite := np.isfinite(batch).all(axis=1)).all()):
                batch, block = batch[finite], [tree for tree, ok in zip(block, finite) if ok]
            for tree, value in zip(block, self._judge(batch).tolist() if block else ()):
                # Many children could not survive, and need no closer look.
                fit = (abs(value) if self.odd else value) - self.node_penalty * tree.size >= self._bar
                if fit and math.isfinite(value):
                    hopeful.append((tree, value))
        for tree, value in hopeful:  # apart from the arithmetic, which would push the grammar's tables out of the cache
            if self.grammar.allows(tree):
                self._note(tree, value)

    def _keeps_locks(self, tree: Node) -> bool:
        return all(term in walk(tree) for term in self.grammar.locked)

    def _note(self, tree: Node, value: float) -> None:
        turned = self.odd and value < 0
        sign = self.grammar.sign(tree)
        if sign is None or sign == (1 if turned else -1):
            return
        size, value = self.grammar.size(tree), abs(value) if self.odd else value
        whole = _turned(tree) if turned and not self.scaled else tree
        if (size := size + whole.size - tree.size) > self.largest:
            return
        self._scores[tree] = value, size
        if size not in self.front or value > self.front[size][0]:
            self.front[size] = value, whole
            if (value - self.node_penalty * size, -size) > (
                self.leader[0] - self.node_penalty * self.leader[1],
                -self.leader[1],
            ):
                self.leader = value, size, whole

    def advance(self, done: float) -> bool:
        return False

    def island_task(self) -> None:
        return None

    def migrate(self, terms: Sequence[Node]) -> None:
        raise NotImplementedError

    def standing(self) -> tuple[int, float]:
        value = -self.leader[0]
        return self.leader[1] + 4 * self.scaled, value if isinstance(self.options.objective, Objective) else 1 + value

    def best(self) -> Formula:
        return self._finished(self._final(), self.leader[2])[1]

    def results(self, clock: Clock) -> tuple[Formula, list[Formula]]:
        """The front is measured again as it is printed, in float64."""
        final, best = self._final(), -math.inf
        trees = []
        for size, (value, tree) in sorted(self.front.items()):
            if size < self.leader[1] and value > best + self.node_penalty:
                best = value
                trees.append(tree)
        measured = [self._finished(final, self.leader[2])]
        measured += [self._finished(final, tree) for tree in trees[:: len(trees) // 8 + 1] if not clock.overdue()]
        least = -math.inf
        if self.start and (started := self._started(final, self.start)):
            least = started[0]
            measured.append(started)
        front: list[tuple[float, Formula]] = []
        for value, formula in sorted(measured, key=lambda entry: (entry[1].size, -entry[0])):
            if not front or value > front[-1][0]:
                front.append((value, formula))
        chosen = max(front, key=lambda entry: (entry[0] >= least, entry[0] - self.node_penalty * entry[1].size))
        return chosen[1], [formula for _, formula in front]

    def _started(self, final: Sample, start: Node) -> tuple[float, Formula] | None:
        """The start as it would be printed, if the options allow it. The result may be no worse."""
        usable = self.grammar.size(start) <= self.largest and self.grammar.sign(start) in (0, 1)
        return self._finished(final, start) if usable and np.isfinite(final(start)).all() else None

    def _final(self) -> Sample:
        return Sample(self.grammar.data, _FINAL_ROWS, np.float64, balanced=False)

    def _finished(self, final: Sample, tree: Node) -> tuple[float, Formula]:
        judge = objectives.untied(self.options, final)

        def measure(tree: Node) -> float:
            return float(np.nan_to_num(judge(final.matrix([tree]))[0], nan=-np.inf))

        if self.scaled:
            terms = [tree] if math.isfinite(measure(tree)) and measure(tree) > -1e300 else []
            likelihood = Likelihood(final) if final.data.family is None else suited(final.data)(final)
            return abs(measure(tree)) if terms else 0.0, finished(Fit(likelihood, terms), self.grammar)
        bare = shift_of(tree)[0] if self.odd and self.grammar.ops.keys() >= {"+", "-"} else tree
        if self._keeps_locks(short := self._shortened(short_thresholds(final, bare))):
            tree = short
        whole = self.grammar.written(tree)
        clauses = guards(final, tree, whole) if tree.op != CONSTANT else {}
        if whole.args and whole in clauses and clauses[whole].fill is None:
            del clauses[whole]  # a cap would tie the highest scores, and only their order matters
        return measure(tree), without_trend_caps(Formula(whole, clauses), final.data)

    def _shortened(self, tree: Node) -> Node:
        """Each constant with the fewest digits that cost no accuracy."""
        values = constants.tunable(tree)
        floor = self._judge(self.sample.matrix([tree]))[0] - self.node_penalty / 10 if values else 0.0
        for i, value in enumerate(values):
            for share in (0.05, 0.005, 1e-4):
                short = shortest(value, value - share * abs(value), value + share * abs(value))
                trial = constants.replaced(tree, iter([*values[:i], short, *values[i + 1 :]]))
                scores = self.sample.matrix([trial])
                sound = np.isfinite(scores).all() and self.grammar.sign(trial) == self.grammar.sign(tree)
                if short == value or (sound and self._keeps_locks(trial) and self._judge(scores)[0] >= floor):
                    values[i], tree = short, trial
                    break
        return tree


def _turned(tree: Node) -> Node:
    if tree.op == "-":
        return Node("-", tree.args[::-1])
    return build("*", constant(-1), tree)

"""The search for a sum of terms, on a table that may follow a law: whole candidate laws live among the terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from genmodel.evolve.budget import Budget
from genmodel.evolve.fit.likelihood import Likelihood
from genmodel.evolve.laws.bench import Bench
from genmodel.evolve.laws.candidate import Candidate
from genmodel.evolve.laws.examiner import Examiner
from genmodel.evolve.laws.fitness import LawFitness
from genmodel.evolve.laws.front import guarded, with_law
from genmodel.evolve.laws.measurements import Grain, Measurements
from genmodel.evolve.laws.seeds import SOWINGS, sown, terms_of
from genmodel.evolve.laws.signs import is_smooth
from genmodel.evolve.laws.variation import LawVariation
from genmodel.evolve.options import Options
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.space.genes import Individual
from genmodel.evolve.strategies.islands import Offshoot
from genmodel.evolve.strategies.weighted_sum import SumSearch
from genmodel.formula import Formula, Node

_ROWS = (400, 1600)  # that candidates are judged on: the second only where noise hides what is left to find
_PLACES = 1 / 2  # of the population, for candidates at their best
_BRIEF = 2.0  # seconds: a smaller budget affords fewer places, since a candidate costs what fifty terms do
_FEW = 0.25  # of those places: so few candidates are seldom parents
_TRIAL = 0.1  # of the budget: candidates that trail the sum lose half of their places in each such span
_PATIENCE = 8  # generations without a better candidate
_GRACE = 4  # generations in which a long exact law may give way to a shorter


class LawSearch(SumSearch):
    def __init__(self, variation: Variation, options: Options, start: Node | None, names: Sequence[str]) -> None:
        measurements = Measurements(variation.grammar.data, names)
        self.computed = Grain(measurements.y, 1).computed
        self.additive = self.computed and is_smooth(measurements)
        self.examiner = examiner = Examiner(measurements, variation.grammar, options)
        most = examiner.problem.count - examiner.problem.count // 5  # some rows are always left to check a law on
        sizes = sorted({min(rows, most) for rows in _ROWS})
        self.benches = [Bench(measurements, rows, examiner.primitives) for rows in sizes]
        self.laws = LawFitness(self.benches.pop(0))
        super().__init__(LawVariation(variation, self.laws), options, start)
        seconds = options.max_time or self.budget(self.data.count) * options.effort / 1e6
        self.places = _PLACES * (1 if options.evolution.generations else min(seconds / _BRIEF, 1))
        self.share = 1.0  # of the candidates' places, that they now hold
        self.sowings = self.waited = 0
        self.heirs: list[Node] = []  # the parts of a new leading candidate

    def kind(self) -> type[Likelihood]:
        """A computed target with little noise is more likely a plain sum than `exp` of one, however skewed."""
        return Likelihood if self.additive else super().kind()

    def seeds(self) -> list[Any]:
        """Those of any sum, the parts of the newest law as terms, and candidates from the next direct regressions."""
        seeds: list[Any] = super().seeds() + self.heirs
        if self.sowings < len(SOWINGS) and self.share > _FEW:
            seeds += sown(SOWINGS[self.sowings], self.laws.bench)
            self.sowings += 1
        return seeds

    def survivors(self, individuals: Sequence[Individual], seeds: Sequence[Any], count: int) -> list[Individual]:
        """Candidates are judged as whole formulas and fill the places that they have earned; terms have the rest."""
        candidates = [one for one in (*individuals, *seeds) if isinstance(one, Candidate)]
        individuals, seeds = ([one for one in some if not isinstance(one, Candidate)] for some in (individuals, seeds))
        candidates = self.laws.survivors(candidates, round(self.share * self.places * count))
        terms = super().survivors(individuals, seeds, count - len(candidates))

        self._examine()
        for problem in (self.laws.problem, self.examiner.problem):
            self.variation.sample.work += problem.work
            problem.work = 0.0
        return [*terms, *candidates]

    def _examine(self) -> None:
        """See whether this generation's best candidate, or the sum of terms, is a law on all the rows."""
        examiner, fitness, exponential = self.examiner, self.fitness, self.fitness.likelihood.exponential
        leader = examiner.try_form(self.laws.contender) if self.laws.contender else None
        self.heirs = terms_of(leader.tree, self.data, exponential) if leader else []
        if fitness.best.loss < 1e-4 * fitness.empty.loss and not exponential:  # near the limit of float32
            examiner.try_sum(fitness.best.terms)

    def advance(self, done: float) -> bool:
        law, leader = self.examiner.law, self.examiner.leader
        if law and law.exact:
            self.waited += 1
            if law.plain or self.waited > _GRACE or done > 0.8:
                return True
        elif leader and leader.white and self.laws.stalls >= _PATIENCE and self.share > _FEW and self.benches:
            self.laws.move_to(self.benches.pop(0))
            self.sowings = 0
        self.share = min(self._earned(done), 1)
        return super().advance(done)

    def _earned(self, done: float) -> float:
        """The share of their places that the candidates keep, by how their best compares with the sum of terms."""
        if not (leader := self.examiner.leader):
            return 0.5 ** (done / _TRIAL - 1)
        terms, unexplained = self.fitness.best.loss / self.fitness.empty.loss, leader.unexplained + 1e-30
        lead = (terms / unexplained) ** 4
        if leader.white:  # only finer points are left to find, and much noise hides those
            return min(lead, 0.005 / unexplained, 1) * max(1 - self.laws.stalls / (2 * _PATIENCE), 0)
        noiseless = self.computed and terms < 0.03  # then a law is there to be found, however well the sum mimics it
        return max(lead / 2, 0.5 ** (done / _TRIAL - 1), 0.8 * noiseless)

    def _is_noisy(self) -> bool:
        return self.share <= _FEW and super()._is_noisy()

    def offshoot(self) -> Offshoot | None:
        return super().offshoot() if self.share <= _FEW else None

    def best(self) -> Formula:
        with np.errstate(all="ignore"):
            law = self.examiner.law
            return guarded(law, self.variation.grammar) if law and law.exact else self._front([super().best()])[-1]

    def results(self, budget: Budget) -> tuple[Formula, list[Formula]]:
        chosen, evolved = super().results(budget)
        front = self._front(evolved)
        return (chosen, evolved) if front is evolved else (front[-1], front)

    def _front(self, evolved: list[Formula]) -> list[Formula]:
        law = self.examiner.law
        wanted = law and (law.exact or self.options.objective in ("likelihood", "mse"))
        return with_law(evolved, law, self.variation.grammar) if law and wanted else evolved

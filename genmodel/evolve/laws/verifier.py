"""From the population's best to a law: it is refitted on many rows, written out, and checked on all."""

import math
from collections.abc import Sequence

import numpy as np

from genmodel.evolve.finish.poles import is_regular
from genmodel.evolve.laws.exact import exact_law, exact_sum
from genmodel.evolve.laws.fitting import EXACT, FLOOR, Fitted, Problem
from genmodel.evolve.laws.form import CompiledForm, parts, released, walk
from genmodel.evolve.laws.law import Law, is_allowed, law_primitives
from genmodel.evolve.laws.measurements import Measurements
from genmodel.evolve.laws.signs import neighbour_correlation
from genmodel.evolve.laws.snapping import snapped
from genmodel.evolve.laws.writing import Writer, algebra_of
from genmodel.evolve.options import Options
from genmodel.evolve.space.grammar import Grammar
from genmodel.formula import Formula, Node
from genmodel.formula.tree import walk as nodes

_ROWS = 10_000
_TOLERANCES = (*(10.0**-digits for digits in (1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 10, 12, 13, 14)), 0.0)


class Verifier:
    def __init__(self, measurements: Measurements, grammar: Grammar, options: Options) -> None:
        self.measurements, self.grammar, self.options = measurements, grammar, options
        self.primitives = law_primitives(grammar, options)
        self.problem = measurements.problem(_ROWS)
        self.leader: Law | None = None  # the candidate that gives the shortest description of the rows
        self.law: Law | None = None  # the best that the options allow and that leaves only noise
        self.fallback: Law | None = None  # the best that they allow, for a search that is stopped early
        self.least_unexplained = 1.0  # by any leader so far
        self._length = math.inf
        self._terms: Sequence[Node] = ()

    def try_form(self, found: Fitted) -> None:
        """Make the candidate the leader if it describes the rows more briefly."""
        problem, data = self.problem, self.grammar.data
        fitted = problem.fit(found.form, 0 if found.error < 3 * FLOOR else 6)
        rough = fitted.error > 3 * FLOOR
        if noisy := rough and _is_white(problem, fitted):
            # More rows may show that an exponent or a scale was rounded too soon, or can be now.
            freed = snapped(problem, problem.fit(released(fitted.form), 10), 5)
            fitted = min(snapped(problem, fitted, 2), freed, key=problem.length)
        if not (length := problem.length(fitted)) < self._length:
            return
        white = noisy or fitted.error < EXACT
        tree = self._written(fitted, white)
        misses = (self.measurements.values(tree, problem.columns.x) - problem.y) / problem.typical
        unexplained = float(np.mean(misses**2) / np.var(problem.y / problem.typical))
        numbers = sum(int(term.free.sum()) for term in walk(fitted.form))
        exact = white and unexplained < 0.01 and problem.count >= numbers + 3 and self.measurements.satisfy(tree)
        problem.work += 1000 + tree.size * (data.count if exact else problem.count) / 100
        if not math.isfinite(unexplained):
            return
        branches = [node for node in nodes(tree) if node.args]
        repeats = len(set(branches)) < len(branches)
        simple = exact and not rough and not repeats and numbers + parts(fitted.form) <= 6
        self.leader = Law(tree, unexplained, white, exact, simple)
        self.least_unexplained = min(self.least_unexplained, unexplained)
        if exact or is_regular(Formula(tree), data):  # only exact rows are evidence of a pole between them
            self._length = length
            self._offer(self.leader)

    def try_sum(self, terms: Sequence[Node]) -> float:
        """Take a sum of terms for the law if it is exact. Gives the work that this took."""
        if terms == self._terms:
            return 0.0
        self._terms = terms
        if tree := exact_sum(self.grammar.data, terms, self.primitives):
            self._offer(exact_law(tree, self.grammar.data))
        return 500.0 * sum(term.size for term in terms)

    def _offer(self, law: Law) -> None:
        """Only an exact law that is no longer takes the place of an exact one."""
        if is_allowed(law.tree, self.grammar, self.options):
            self.fallback, held = law, self.law
            if law.white and not (held and held.exact and not (law.exact and law.tree.size <= held.tree.size)):
                self.law = law

    def _written(self, fitted: Fitted, white: bool) -> Node:
        """With the fewest digits that cost no accuracy. A form that leaves more than noise is written as it stands."""
        problem, leaves = self.problem, self.measurements.leaves
        terms = algebra_of(fitted.form, problem.columns)
        for tolerance in (own for own in _TOLERANCES if white and own <= 1e5 * fitted.error):
            tree = Writer(leaves, tolerance, self.primitives)(terms)
            problem.work += tree.size * (100 + problem.count / 200)
            if problem.judged((), self.measurements.values(tree, problem.columns.x)).loss < fitted.loss + 2.5:
                return tree
        return Writer(leaves, min(fitted.error, 1) / 100, self.primitives).sum(terms)


def _is_white(problem: Problem, fitted: Fitted) -> bool:
    used = np.any([term.powers != 0 for term in walk(fitted.form)], axis=0)
    residual = problem.residual(CompiledForm(fitted.form, problem.columns).now(), fitted.knee)
    problem.work += 1.5 * min(problem.count, 4000)
    x = problem.columns.x[used] if used.any() else problem.columns.x
    return neighbour_correlation(x, np.tanh(residual / residual.std())) < max(0.15, 2.5 / math.sqrt(problem.count))

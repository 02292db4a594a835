"""The fitness of a candidate law is minus its description length. Each size of form is a niche for survival."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from genmodel.evolve.laws.candidate import Candidate, Draft, Evaluation
from genmodel.evolve.laws.fitting import EXACT, Fitted
from genmodel.evolve.laws.form import CompiledForm, Form, parts, released, walk
from genmodel.evolve.laws.redundancy import reduced
from genmodel.evolve.laws.snapping import snapped
from genmodel.evolve.laws.workspace import Workspace
from genmodel.evolve.space.genes import Individual

T = TypeVar("T")
_LARGEST = 8  # parts of a form that may be a parent
_LONGEST = 100  # nodes of a tree that is still read as a form
_EFFECTIVE_ROWS = 40  # that a lack of fit counts as, when parents are ranked
_INCUMBENCY = 30  # nats: a parent with mutations left to try gives way only to a clearly better form
_NEAR = 6  # nats: a candidate that is this close to the best may prove better on more rows


class LawFitness:
    def __init__(self, workspace: Workspace) -> None:
        self.move_to(workspace)

    def move_to(self, workspace: Workspace) -> None:
        """Fit on these rows from now on."""
        self.workspace, self.problem = workspace, workspace.problem
        self.best: Evaluation | None = None
        self.contender: Fitted | None = None  # the last generation's best child, if it is near the best
        self.stalls = 0  # generations since the best last gained a nat
        self._exhausted: Counter[int] = Counter()  # parents of each size that have tried all their mutations
        self._judged: dict[tuple[int, str], Evaluation | None] = {}  # a form that is found again is not tuned again

    def survivors(self, candidates: Sequence[Individual], count: int) -> list[Candidate]:
        """Fit the new candidates. Keep the best, and the fittest of each size that have a mutation left to try."""
        known: dict[Evaluation, Candidate] = {}
        drafts = []
        for one in candidates:
            memory = one.memory if isinstance(one, Candidate) else None
            if isinstance(one, Candidate) and isinstance(memory, Evaluation) and memory.rows == self.problem.count:
                known[memory] = one
            elif form := memory.form if memory else self._read(one):
                drafts.append(memory if isinstance(memory, Draft) else Draft(form))
        found = dict.fromkeys(filter(None, self._tuned(drafts)))
        new = [evaluation for evaluation in found if evaluation not in known and evaluation is not self.best]
        self._take_best(new)
        self._exhausted.update(
            parts(evaluation.form) for evaluation in known if evaluation.exhausted and evaluation is not self.best
        )
        ranked = self._ranked([*known, *new], count)
        population = [
            known[evaluation] if evaluation in known else self.workspace.converter.candidate(evaluation)
            for evaluation in ranked
        ]
        for one, evaluation in zip(population, ranked):
            one.fitness.values = (-evaluation.length,)
        return population

    def _take_best(self, new: Sequence[Evaluation]) -> None:
        child = min(new, key=lambda evaluation: evaluation.length, default=None)
        gain = (self.best.length if self.best else math.inf) - child.length if child else -math.inf
        self.best = child if gain > 0 else self.best
        self.contender = child.fitted if child and gain > -_NEAR else None
        self.stalls = 0 if gain > 1 else self.stalls + 1

    def _ranked(self, evaluations: Sequence[Evaluation], count: int) -> list[Evaluation]:
        parents = [
            evaluation
            for evaluation in evaluations
            if not evaluation.exhausted and 0 < parts(evaluation.form) <= _LARGEST
        ]
        best, ranked = self.best, _by_niche(parents, self._niche_and_length, self._exhausted)[:count]
        if best and not best.exhausted and best.fitted.error < 1e-6:  # often the law, with a part too many
            ranked = list(dict.fromkeys([best, *ranked]))
        elif best and best not in ranked:
            ranked[count - 1 :] = [best]
        return ranked[:count]

    def _read(self, one: Individual) -> Form:
        if one.tree.size > _LONGEST:
            return ()
        self.problem.work += 15 * one.tree.size
        form = self.workspace.converter.form(one.tree)
        return form if 0 < parts(form) <= _LARGEST else ()

    def _niche_and_length(self, evaluation: Evaluation) -> tuple[int, float]:
        """Rows that share a lack of fit are not independent evidence, and taking them for such favours ornate forms."""
        length = evaluation.length - evaluation.fitted.loss * (1 - min(_EFFECTIVE_ROWS / evaluation.rows, 1))
        return parts(evaluation.form), length - _INCUMBENCY * bool(evaluation.mutants)

    def _tuned(self, drafts: Sequence[Draft]) -> Iterator[Evaluation | None]:
        """A race: all get a few steps, the best get more with their exponents free, and a few are fitted in full."""
        problem, judged = self.problem, self._judged
        rough = [fitted for form, knee in drafts if (fitted := problem.fit(form, 4, knee)).loss < math.inf]
        # A regression's long sum is best as it stands: with all its exponents free it would never settle.
        first = min(rough, key=problem.length, default=None)
        if first and (not self.best or first.loss < self.best.fitted.loss or first.error < EXACT):
            yield self._evaluated(snapped(problem, first, 6))
            if first.error < EXACT and parts(first.form) <= 2:
                return
        refined = [problem.fit(released(one.form), 8, one.knee) for one in self._promising(rough, 1 + len(drafts) // 4)]
        yield from (judged.get(_key(one)) for one in rough + refined)
        for one in self._promising(refined, 1 + len(drafts) // 12):
            if (key := _key(fitted := self._converged(one.form))) not in judged:
                close = not self.best or fitted.loss < self.best.fitted.loss + 20
                judged[key] = self._evaluated(snapped(problem, fitted, 12 if close else 3))
            yield judged[key]

    def _promising(self, rough: list[Fitted], count: int) -> list[Fitted]:
        distinct = {_key(one): one for one in reversed(rough) if one.loss < math.inf}
        new = [one for key, one in distinct.items() if key not in self._judged and key[0] <= _LARGEST + 1]
        return _by_niche(new, lambda one: (parts(one.form), one.loss), {})[:count]

    def _converged(self, form: Form) -> Fitted:
        problem, columns = self.problem, self.problem.columns
        fitted = problem.fit(released(reduced(form, columns) or form), 40)
        form = reduced(fitted.form, columns) or fitted.form
        return problem.fit(released(form), 40) if len([*walk(form)]) < len([*walk(fitted.form)]) else fitted

    def _evaluated(self, fitted: Fitted) -> Evaluation | None:
        length = self.problem.length(fitted)
        if not length < math.inf or (self.best and CompiledForm(fitted.form, self.problem.columns).is_degenerate()):
            return None
        evaluation = Evaluation(fitted, length, self.problem.count)
        return self._judged.setdefault((-parts(fitted.form), f"{length:.1f}"), evaluation)


def _key(fitted: Fitted) -> tuple[int, str]:
    """Forms of one size that fit alike are taken for the same, however they are written."""
    return parts(fitted.form), f"{fitted.loss:.0f}"


def _by_niche[T](
    items: Iterable[T], niche_and_score: Callable[[T], tuple[int, float]], ahead: Mapping[int, int]
) -> list[T]:
    """By rank among those of the same size, counting some as `ahead`, times a weight that grows with the size.

    So a small form on the right track is not crowded out by large near-misses.
    """
    ranks, placed = Counter(ahead), []
    for (size, _), item in sorted(((niche_and_score(item), item) for item in items), key=lambda entry: entry[0]):
        ranks[size] += 1
        placed.append((ranks[size] * max(size, 3) ** 1.5, item))
    return [item for _, item in sorted(placed, key=lambda entry: entry[0])]

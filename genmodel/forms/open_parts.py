"""Evolving the parts of a form that were left open.

A pilot fit gives each part a few straight and bent terms. The search then fits the part's working response, as in
local scoring. What it finds takes the part's place, and its constants are estimated together with the named ones.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from genmodel import glm
from genmodel.evolve import Options, search
from genmodel.evolve.space import steering
from genmodel.forms.estimate import Estimate
from genmodel.forms.form import Parameter
from genmodel.forms.model import FormModel
from genmodel.formula import Clause, Formula, Node, printing
from genmodel.formula.simplify import shifted
from genmodel.formula.tree import (
    COLUMN,
    CONSTANT,
    OPEN,
    call,
    column,
    columns_of,
    constant,
    fold,
    member,
    parameter,
    substituted,
    walk,
)
from genmodel.table.predictors import Predictors
from genmodel.table.rows import Rows
from genmodel.uncertainty.naming import Constant, Freed, names_of

_ROWS_A_TERM = 8  # of the pilot
_MOST_PILOT_TERMS = 60
_MOST_BENDS = 4
_MOST_LEVELS = 12
_ROUNDS = 3
_PRUNING_TRIES = 2  # of the weakest terms, before a part is left as it is
_PROGRESS = 0.5  # a round that cuts the deviance to this share of itself is followed by another
_FAINT = 1e-4  # of the mean weight: a row that the part hardly moves has a wild working response


class Filling(NamedTuple):
    """What stands in an open part. Its parameters are numbered from 0."""

    tree: Node
    constants: tuple[Constant, ...]
    clauses: Mapping[Node, Clause] = frozendict()

    def pinned(self, number: int, value: float) -> Filling:
        """With a number in place of one parameter."""
        leaves = {parameter(i): parameter(i - 1) for i in range(number + 1, len(self.constants))}
        leaves[parameter(number)] = constant(value)
        kept = tuple(
            each._replace(
                term=each.term and _plain(substituted(each.term, leaves)),
                weight=None if each.weight in (None, number) else each.weight - (each.weight > number),
            )
            for each in self.constants
        )
        clauses = {_plain(substituted(subject, leaves)): clause for subject, clause in self.clauses.items()}
        return Filling(_plain(substituted(self.tree, leaves)), kept[:number] + kept[number + 1 :], clauses)


class Filled(NamedTuple):
    model: FormModel
    estimate: Estimate
    fillings: Mapping[Node, Filling]

    def numbers(self, part: Node) -> range:
        """Of the model's parameters that belong to a part."""
        parts = list(self.fillings)
        first = len(self.model.parameters) - sum(len(self.fillings[p].constants) for p in parts[parts.index(part) :])
        return range(first, first + len(self.fillings[part].constants))

    @property
    def names(self) -> list[str]:
        """Of each entry of `theta`. Those of an open part quote its terms to four digits."""
        names = list(self.model.names)
        for part in self.fillings:
            short = [each._replace(value=float(f"{each.value:.4g}")) for each in self.filling(part).constants]
            for place, name in zip(self.places(part), names_of(short)):
                names[place] = f"{label(part)}: {name}"
        return names

    def places(self, part: Node) -> list[int]:
        """In `theta`, of a part's constants."""
        return np.searchsorted(self.model.numbers, self.numbers(part)).tolist()

    def filling(self, part: Node) -> Filling:
        """With its constants at their estimates."""
        values = self.estimate.theta[self.places(part)].tolist()
        own = self.fillings[part]
        return own._replace(constants=tuple(each._replace(value=v) for each, v in zip(own.constants, values)))


class OpenForm:
    def __init__(
        self, tree: Node, clauses: Mapping[Node, Clause], named: tuple[Parameter, ...], rows: Rows, options: Options
    ) -> None:
        self.tree, self.clauses, self.named, self.rows, self.options = tree, clauses, named, rows, options
        self.parts = list(dict.fromkeys(node for node in walk(tree) if node.op == OPEN))

    def evolved(self) -> Filled:
        level = Filling(parameter(0), (Constant(math.nan),))
        model = self._model(fillings := dict.fromkeys(self.parts, level))
        best = self._identified(Filled(model, model.estimate(self.options.seed), fillings), afresh=True)
        best = self._refitted(best, {part: self._pilot(best.filling(part), part) for part in self.parts})
        for number in range(_ROUNDS):
            found = best
            for part in self.parts:
                found = self._identified(self._refitted(found, {part: self._searched(found, part)}))
                found = found if self.options.lock else self._pruned(found, part)
            if number and self._length(found) >= self._length(best):
                break
            before, best = best.estimate.deviance, found
            if best.estimate.deviance >= _PROGRESS * before:
                break
        return best

    def _model(self, fillings: Mapping[Node, Filling]) -> FormModel:
        parameters, trees, clauses = list(self.named), {}, dict[Node, Clause]()
        for part, filling in fillings.items():
            leaves = {parameter(i): parameter(len(parameters) + i) for i in range(len(filling.constants))}
            trees[part] = substituted(filling.tree, leaves)
            clauses |= {substituted(subject, leaves): clause for subject, clause in filling.clauses.items()}
            parameters += [Parameter(label(part))] * len(filling.constants)
        clauses |= {substituted(subject, trees): clause for subject, clause in self.clauses.items()}
        return FormModel(substituted(self.tree, trees), clauses, parameters, self.rows)

    def _started(self, earlier: Filled, changed: Mapping[Node, Filling]) -> tuple[dict[Node, Filling], np.ndarray]:
        fillings = {part: changed.get(part) or earlier.filling(part) for part in self.parts}
        named = earlier.estimate.theta[earlier.model.numbers < len(self.named)]
        return fillings, np.append(named, [each.value for own in fillings.values() for each in own.constants])

    def _refitted(self, earlier: Filled, changed: Mapping[Node, Filling]) -> Filled:
        fillings, start = self._started(earlier, changed)
        model = self._model(fillings)
        if model.problem.deviance(start) == math.inf:  # the part left the form's domain: it starts from its level
            level = {part: self._response(earlier, part)[0].mean() for part in changed}
            start = self._started(earlier, {part: _flat(changed[part], level[part]) for part in changed})[1]
        return Filled(model, model.descended(start), fillings)

    def _identified(self, filled: Filled, afresh: bool = False) -> Filled:
        """An open part gives up each constant that another makes up for, so that the named ones mean something.

        Its level or scale becomes 0 or 1 where that fits as well.
        """
        for part in self.parts:
            while filled.estimate.deviance < math.inf:
                loose = filled.estimate.unidentified[filled.places(part)]
                if not loose.any():
                    break
                own = filled.filling(part)
                inner = [i for i, each in enumerate(own.constants) if loose[i] and each.term and each.weight != i]
                number = inner[-1] if inner else int(loose.argmax())
                for value in (0, 1, own.constants[number].value):
                    trial = self._with(filled, part, own.pinned(number, value), afresh)
                    if (
                        not filled.estimate.deviance * (1 + 1e-6) + trial.model.problem.rounding
                        < trial.estimate.deviance
                    ):
                        break
                filled = trial
        return filled

    def _pruned(self, filled: Filled, part: Node) -> Filled:
        """Without the terms, and the intercept, that no longer pay once all the constants are estimated together."""
        own = filled.filling(part)
        weights = [i for i, each in enumerate(own.constants) if each.term is None or each.weight == i]
        if not weights:
            return filled
        fit, variances = filled.estimate.linearised, np.full(len(filled.estimate.theta), np.inf)
        variances[fit.free] = np.vecdot(fit.root, fit.root)
        scores = (filled.estimate.theta**2 / variances)[filled.places(part)]
        for number in sorted(weights, key=lambda i: scores[i])[:_PRUNING_TRIES]:
            trial = self._identified(self._with(filled, part, own.pinned(number, 0), afresh=False))
            if self._length(trial) < self._length(filled) and trial.estimate.is_sound:
                return self._pruned(trial, part)
        return filled

    def _with(self, earlier: Filled, part: Node, filling: Filling, afresh: bool) -> Filled:
        fillings, start = self._started(earlier, {part: filling})
        model = self._model(fillings)
        return Filled(model, model.best(self.options.seed) if afresh else model.descended(start), fillings)

    def _pilot(self, level: Filling, part: Node) -> Filling:
        """The part's level, and centred terms at a weight of 0. A column of the form's own is left to the form."""
        names = [name for name in part.value if name not in columns_of(self.tree)]
        known = Predictors(self.rows, names)
        room = min(len(self.rows) // _ROWS_A_TERM, _MOST_PILOT_TERMS) // len(self.parts)
        bends = int(np.clip(room // max(len(names), 1) - 1, 0, _MOST_BENDS))
        terms = [column(name) for name in known.numbers]
        for name, category in known.categories.items():
            terms += [member(name, [category.levels[code]]) for code in category.commonest(_MOST_LEVELS)[1:]]
        for name, number in known.numbers.items():
            knots = np.unique(np.nanquantile(number.amounts(slice(None)), np.linspace(0, 1, bends + 2)))[1:-1]
            terms += [call("max", column(name), knot) for knot in knots.tolist()]
        terms = terms[: max(room, 1)]
        tree, constants, clauses = level.tree, list(level.constants), known.clauses(*terms)
        for term in terms:
            if np.ptp(values := Formula(term, clauses).evaluate(self.rows.frame)) > 0:
                tree = call("+", tree, call("*", parameter(len(constants)), call("-", term, values.mean())))
                constants.append(Constant(0.0, term, len(constants)))
        return Filling(tree, tuple(constants), _uncapped(clauses))

    def _response(self, filled: Filled, part: Node) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The part's values; those that would fit each row, to first order; and the precision of those."""
        own = filled.filling(part)
        probe = own._replace(
            tree=call("+", own.tree, parameter(len(own.constants))),
            constants=(*own.constants, Constant(0.0)),
        )
        fillings, theta = self._started(filled, {part: probe})
        model = self._model(fillings)
        gradient, curvature = model.problem.likelihood.derivatives(model.problem.eta(theta))
        number = Filled(model, filled.estimate, fillings).numbers(part)[-1]
        slope = np.broadcast_to(model.problem.curve.derivatives([number]).get(number, 0.0), len(self.rows))
        leaves = {parameter(i): constant(each.value) for i, each in enumerate(own.constants)}
        clauses = {substituted(subject, leaves): clause for subject, clause in own.clauses.items()}
        values = Formula(substituted(own.tree, leaves), {**clauses, **self.clauses}).evaluate(self.rows.frame)
        return values, values + gradient / (curvature * slope), np.nan_to_num(curvature * slope**2, posinf=0)

    def _searched(self, filled: Filled, part: Node) -> Filling:
        values, response, weights = self._response(filled, part)
        usable = np.isfinite(response) & (weights > _FAINT * weights.mean())
        if not (usable.any() and np.ptp(response[usable])):
            return self._filling(Formula(constant(values.mean())))
        even = np.ptp(weights) <= 1e-9 * weights.mean()
        rows = replace(self.rows, frame=self.rows.frame[list(part.value)], target=response, binary=False, offset=None)
        rows = replace(rows, family=None, power=None, trend=None, exposed=False, sigma=False)
        rows = replace(rows, weights=None if even else weights).take(np.flatnonzero(usable))
        outcome = search(rows, self._options(part))
        if outcome.stopped == "interrupt":
            raise KeyboardInterrupt
        return self._filling(outcome.formula)

    def _options(self, part: Node) -> Options:
        """A working response is fitted by least squares, and no two are alike enough to share a checkpoint."""
        options = self.options
        rising, falling = ([n for n in names if n in part.value] for names in (options.increasing, options.decreasing))
        known, own = list(self.rows.frame), set(part.value)
        locked = [term for term in options.lock if own.issuperset(steering.columns_named([term], known))]
        bans = [ban for ban, names in zip(options.ban, steering.banned_columns(options.ban, known)) if names <= own]
        options = replace(options, objective="likelihood", start=None, increasing=rising, decreasing=falling)
        seconds = options.max_time and options.max_time / (2 * len(self.parts))
        return replace(
            options, lock=locked, ban=bans, max_time=seconds, evolution=replace(options.evolution, checkpoint=None)
        )

    def _filling(self, found: Formula) -> Filling:
        """A column that the form also reads keeps the form's clause, and so the form's origin for its dates."""
        leaves = {}
        for leaf, clause in found.clauses.items():
            if leaf.op == COLUMN and clause.origin and (origin := self.clauses.get(leaf, clause).origin):
                leaves[leaf] = shifted(leaf, (origin - clause.origin).days)
        freed = Freed(Formula(found.tree, _uncapped(found.clauses)))
        clauses = {(s if s.op == COLUMN else substituted(s, leaves)): c for s, c in freed.clauses.items()}
        return Filling(substituted(freed.tree, leaves), tuple(freed.constants), clauses)

    def _length(self, filled: Filled) -> float:
        """The Bayesian information criterion."""
        count, problem = len(self.rows), filled.model.problem
        deviance = filled.estimate.deviance + 1e4 * problem.rounding
        misfit = deviance / problem.weights.mean() if problem.family is glm.LOGISTIC else count * math.log(deviance)
        return misfit + len(filled.estimate.theta) * math.log(count)


def label(part: Node) -> str:
    return f"?({', '.join(map(printing.name_text, part.value))})"


def _uncapped(clauses: Mapping[Node, Clause]) -> dict[Node, Clause]:
    bare = {subject: replace(clause, held=None) for subject, clause in clauses.items()}
    return {subject: clause for subject, clause in bare.items() if clause != Clause()}


def _flat(filling: Filling, level: float) -> Filling:
    """With weights of 0, and an intercept that gives this level."""
    if filling.tree.op == "exp":
        level = math.log(level) if level > 0 else 0.0
    values = [level if c.term is None else 0.0 if c.weight == i else c.value for i, c in enumerate(filling.constants)]
    return filling._replace(constants=tuple(each._replace(value=v) for each, v in zip(filling.constants, values)))


def _plain(tree: Node) -> Node:
    """Without the operations that a 0 or a 1 makes idle."""

    def tidied(node: Node, args: list[Node]) -> Node:
        numbers = [arg.value if arg.op == CONSTANT else None for arg in args]
        if node.op == "+" and 0 in numbers:
            return args[numbers[0] == 0]
        if node.op == "*" and numbers[0] in (0, 1):
            return args[numbers[0] == 1]
        if (node.op == "-" and numbers[1] == 0) or (node.op in ("*", "/") and numbers[1] == 1):
            return args[0]
        return Node(node.op, tuple(args), node.value)

    return fold(tree, tidied)

"""The best additive account of the rows: a smooth curve for each number and an effect for each level.

It is a Bayesian additive model whose prior variances are chosen by the evidence. It shrinks weak effects, which a
card then learns from it, and it is what an interaction or a derived variable has to beat.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import logsumexp

from genmodel import glm
from genmodel.evolve.cards.variables import CategoryVariable, NumberVariable, Variable
from genmodel.evolve.fit.likelihood import Likelihood

type Kind = Literal["straight", "bends", "levels", "strong"]

# Prior variances, in squared standard errors of a standardised weight. The first stands for no effect.
VARIANCES = np.concatenate([[1e-3], np.geomspace(0.1, 1e8, 28)])
_DECAY = 1.25  # the prior deviation of a cosine's weight falls as this power of its frequency
_STRONG_VARIANCE = 4.0  # of a standardised weight on a logarithm, which must stay finite where classes separate
_WILD = 6  # standard deviations
_NEWTON_STEPS = 15
_LONGEST_STEP = 15  # in one row's sum


class Block(NamedTuple):
    """Features whose weights share one prior variance. `owner` is the variable whose effect they are a part of."""

    owner: object
    kind: Kind
    rows: np.ndarray


def blocks_of(variable: Variable, bends: int) -> list[Block]:
    """A category's levels; or a number's straight line, its flags, and up to `bends` cosines of its rank."""
    if isinstance(variable, CategoryVariable):
        levels = np.eye(len(variable.counts))[variable.counts > 0]
        tables: list[tuple[Kind, np.ndarray]] = [
            ("levels", 1.5 * levels) if len(levels) > 2 else ("straight", 2 * levels[:1])
        ]
    else:
        assert isinstance(variable, NumberVariable)
        flags = [*variable.flag_tables, *[variable.points == 0] * variable.heaps_at_zero]
        tables = [*_curves(variable, bends), *(("straight", 2.0 * flag[None]) for flag in flags)]
    return [Block(variable, kind, centred(variable.rows(table))) for kind, table in tables]


def _curves(variable: NumberVariable, bends: int) -> Iterable[tuple[Kind, np.ndarray]]:
    if variable.ordinary < 2:
        return
    counts = variable.counts[: variable.ordinary].repeat(2)
    shares, points = counts / counts.sum(), variable.points[: len(counts)]

    def standard(table: np.ndarray) -> np.ndarray:
        table = table - shares @ table
        return table / (np.sqrt(shares @ table**2) or 1)

    def padded(table: np.ndarray) -> np.ndarray:
        return np.pad(np.atleast_2d(table), [(0, 0), (0, 2 * len(variable.flags))])

    straight, rank = standard(points), standard(variable.ranks)
    for _ in range(3):
        straight = standard(straight.clip(-_WILD, _WILD))
    yield "straight", padded(straight)
    if bends and shares @ (straight * rank) < 0.95:
        yield "straight", padded(rank)
    for cliff in variable.cliffs if bends and variable.ordinary > 2 else ():
        yield "straight", padded(standard(1.0 * (points.astype(np.float32) > cliff)))
    if count := min(bends, variable.ordinary - 2):
        frequencies = np.arange(1, count + 2)
        cosines = np.cos(np.pi * np.outer(frequencies, variable.ranks))
        cosines -= (cosines @ shares)[:, None] + np.outer(cosines @ (shares * straight), straight)
        yield "bends", padded(cosines * 1.5 * (2 / np.maximum(frequencies, 2)[:, None]) ** _DECAY)


def centred(rows: np.ndarray) -> np.ndarray:
    return (rows - rows.mean(axis=1, keepdims=True)).astype(np.float32, order="C")


class Teacher:
    """The posterior of the blocks' weights, about the mode. Losses and inner products are in nats."""

    def __init__(self, likelihood: Likelihood, blocks: Sequence[Block], passed_over: np.ndarray) -> None:
        """`passed_over` are the z scores of columns that a screen left out: they show how rare real effects are."""
        self.likelihood, self.passed_over = (
            likelihood,
            _log_evidence(np.ones((len(passed_over), 1)), passed_over[:, None] ** 2, VARIANCES),
        )
        self.blocks: list[Block] = []
        self.spans: list[slice] = []
        self.design = np.ones((1, likelihood.sample.count), np.float32)
        self.variances, self.beta, self.freedom = np.empty(0), np.array([likelihood.start]), 1.0
        self.eta = np.full(likelihood.sample.count, likelihood.start, np.float32)
        self._weigh()
        self.add(blocks)

    def add(self, blocks: Sequence[Block]) -> None:
        """Take more features in, and fit again."""
        start = len(self.design)
        for block in blocks:
            self.spans.append(slice(start, start := start + len(block.rows)))
        self.design = np.vstack([self.design, *(block.rows for block in blocks)])
        self.blocks += [block._replace(rows=block.rows[:, :0].copy()) for block in blocks]  # a view would keep them
        first = [1e6 if block.kind == "strong" else 10.0 for block in blocks]
        self.variances = np.append(self.variances, np.array(first) / self.mass.sum())
        self.beta = np.append(self.beta, np.zeros(start - len(self.beta)))
        self._fit()

    def _fit(self) -> None:
        """Newton's method, with the prior variances chosen anew on each step's quadratic."""
        likelihood, gram = self.likelihood, np.empty(0)
        self.eta = self.beta.astype(np.float32) @ self.design
        self._weigh()
        for _ in range(_NEWTON_STEPS):
            if not gram.size or not likelihood.linear or likelihood.limit:
                root = self.design * np.sqrt(self.mass * self.dispersion).astype(np.float32)
                gram = (root @ root.T).astype(float)
            self.gram = gram / self.dispersion
            pull = self.design @ self.pull.astype(np.float32) + self.gram @ self.beta
            for _ in range(2):
                self._solve(pull)
                self._choose_variances()
            self._solve(pull)
            move, dispersion = self.mean - self.beta, self.dispersion
            self._step(move)
            if move @ self.gram @ move < 2 + self.freedom / 10 and self.dispersion > 0.9 * dispersion:
                break
        self.gram = gram / self.dispersion
        self._solve(self.design @ self.pull.astype(np.float32) + self.gram @ self.beta)

    def _weigh(self) -> None:
        likelihood = self.likelihood
        residual, variance = likelihood.moments(self.eta)
        weights = np.ones(len(residual)) if likelihood.weights is None else likelihood.weights.astype(float)
        pearson = float((weights * residual) @ (residual if likelihood.linear else residual / variance))
        self.dispersion = likelihood.dispersion(pearson, round(self.freedom))
        if variance is not None and not likelihood.linear:
            # Where a step has overshot, the loss is nearly straight, and Newton's next step would be huge.
            overshot = residual * (self.eta - likelihood.start) < 0
            variance = np.maximum(variance, overshot * np.abs(residual) / _LONGEST_STEP)
        self.pull = weights * residual / self.dispersion  # each row's gradient,
        self.mass = (weights if variance is None else weights * variance) / self.dispersion  # and its curvature

    @property
    def _precision(self) -> np.ndarray:
        return np.append(0, np.repeat(1 / self.variances, [len(block.rows) for block in self.blocks]))

    def _solve(self, pull: np.ndarray) -> None:
        margin = 3e-5 * self.gram.diagonal()  # for float32's rounding
        self.covariance = linalg.inv(self.gram + np.diag(self._precision + margin), assume_a="pos", check_finite=False)
        self.mean = self.covariance @ (pull + margin * self.beta)
        self.freedom = float(np.vdot(self.covariance, self.gram))

    def _step(self, move: np.ndarray) -> None:
        def evaluate(beta: np.ndarray) -> glm.Point:
            eta = beta.astype(np.float32) @ self.design
            loss = self.likelihood.losses(eta).sum(dtype=float) / self.dispersion
            return glm.Point(beta, eta, float(loss + self._precision @ beta**2 / 2))

        moves = iter([move])
        self.beta, self.eta, _ = glm.newton(evaluate(self.beta), evaluate, lambda _: next(moves, None), halvings=10)
        self._weigh()

    def _choose_variances(self) -> None:
        """Each block gets the variance that shrinks it as much as averaging over all variances would.

        Blocks of one kind share a prior on their variance, so that many weak columns, or a few strong ones among
        noise, are each treated as such.
        """
        grid, widest = VARIANCES / self.mass.sum(), max((len(block.rows) for block in self.blocks), default=0)
        information, signal = np.zeros((2, len(self.blocks), widest))
        for size in {len(block.rows) for block in self.blocks}:
            alike = [i for i, block in enumerate(self.blocks) if len(block.rows) == size]
            places = np.array([self.spans[i].start for i in alike])[:, None] + np.arange(size)
            inverse = np.linalg.inv(self.covariance[places[:, :, None], places[:, None]])
            values, axes = np.linalg.eigh(inverse)  # what the rows say of a block, once its own prior is taken off
            information[alike, :size] = np.maximum(values - 1 / self.variances[alike, None], 0)
            signal[alike, :size] = (values * np.vecmat(self.mean[places], axes)) ** 2
        evidence = _log_evidence(information, signal, grid)
        freedom = (1 - 1 / (1 + information[:, :, None] * grid)).sum(axis=1)
        for kinds, priors in _PRIORS.items():
            if alike := [i for i, block in enumerate(self.blocks) if block.kind in kinds]:
                odds = _posterior(evidence[alike], self.passed_over if "straight" in kinds else evidence[:0], *priors)
                chosen = [np.interp(own @ freedom[i], freedom[i], np.log(grid)) for i, own in zip(alike, odds)]
                self.variances[alike] = np.exp(0.7 * np.array(chosen) + 0.3 * np.log(self.variances[alike]))
        wide = np.inf if self.likelihood.linear else _STRONG_VARIANCE
        self.variances[[block.kind == "strong" for block in self.blocks]] = min(grid[-1], wide)

    def effect(self, owner: object) -> np.ndarray:
        """What an owner's blocks add to each row's sum."""
        places = self._places([owner])
        return self.beta[places].astype(np.float32) @ self.design[places]

    def _places(self, owners: Sequence[object]) -> np.ndarray:
        spans = [
            np.arange(span.start, span.stop) for span, block in zip(self.spans, self.blocks) if block.owner in owners
        ]
        return np.concatenate([np.empty(0, int), *spans])

    @property
    def loss(self) -> float:
        """An estimate of the loss on as many new rows."""
        return float(self.likelihood.losses(self.eta).sum(dtype=float)) + self.freedom * self.dispersion

    @property
    def explained(self) -> float:
        """The nats by which it beats a constant."""
        likelihood = self.likelihood
        if likelihood.sample.data.binary:
            return max(likelihood.null_loss - self.loss, 0) / self.dispersion
        return len(self.eta) * likelihood.evidence / 2 * max(np.log(likelihood.null_loss / self.loss), 0)

    def evidence_for(self, rows: np.ndarray, given: int = 0, instead_of: Sequence[object] = ()) -> float:
        """The log Bayes factor for more features, the first `given` of them being taken in either way.

        The blocks of the owners in `instead_of` may give way to them. Noise that is larger on these features' rows
        than elsewhere is allowed for.
        """
        rows = centred(rows)
        weighted = rows * self.mass.astype(np.float32)
        cross = (weighted @ self.design.T).astype(float)
        share, own = cross @ self.covariance, (weighted @ rows.T).astype(float)
        information = own - share @ cross.T + 1e-5 * np.diag(own.diagonal())
        pull = rows @ self.pull - cross @ (self.mean - self.beta)
        if not (np.isfinite(information).all() and information.diagonal().min() > 0):
            return -np.inf
        lean = np.linalg.solve(information[:given, :given], information[:given, given:]).T
        information, pull = (
            information[given:, given:] - lean @ information[:given, given:],
            pull[given:] - lean @ pull[:given],
        )
        values, axes = np.linalg.eigh(information)
        if values[0] <= 0:
            return -np.inf
        direction = (axes @ (pull @ axes / values)) @ rows[given:]
        squares = direction * direction
        noise = (squares @ self.pull**2) * self.mass.sum() / ((squares @ self.mass) * (self.pull @ self.pull) + 1e-300)
        surplus = max(noise, 1.0)
        grid = VARIANCES / self.mass.sum()
        evidence = _log_evidence(values[None], (pull @ axes)[None] ** 2 / surplus, grid)[0]
        gain, variance = float(evidence.max()), grid[evidence.argmax()]
        if not instead_of or gain < 0.5:
            return gain
        spread = np.linalg.inv(information + np.eye(len(pull)) / variance)
        subsets = [self._places(some) for some in (*([owner] for owner in instead_of), instead_of)]
        before = [max(self._saved_without(places, share, 0 * spread, pull), 0) for places in subsets]
        after = [self._saved_without(places, share, spread, pull) for places in subsets]
        return gain + max(0, *np.subtract(after, before))

    def _saved_without(self, places: np.ndarray, share: np.ndarray, spread: np.ndarray, pull: np.ndarray) -> float:
        """The log Bayes factor for leaving these features out once new ones are in, by Savage and Dickey's ratio."""
        lean = share[:, places].T
        mean = self.mean[places] - lean @ spread @ pull
        covariance = self.covariance[np.ix_(places, places)] + lean @ spread @ lean.T
        narrowing = np.linalg.slogdet(covariance)[1] + np.log(self._precision[places]).sum()
        return float(-(mean @ np.linalg.solve(covariance, mean) + narrowing) / 2)


def _log_evidence(information: np.ndarray, signal: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """For each block and prior variance, against no effect, from each axis's information and squared score."""
    widening = 1 + information[:, :, None] * grid
    return (signal[:, :, None] * grid / widening - np.log(widening)).sum(axis=1) / 2


def _priors(least: float, sparse: float) -> tuple[np.ndarray, np.ndarray]:
    """Priors on a block's variance, and the log odds of each before the rows are seen.

    A prior is some share of no effect, and a bell with heavy tails in the logarithm of the variance, centred at
    `least` or more. `sparse` is the log odds against one that makes the blocks unequal.
    """
    logs, priors, odds = np.log(VARIANCES[1:]), [], []
    for absent, centre, width in itertools.product((0.001, 0.3, 0.6, 0.9, 0.99), np.arange(least, 14), (0.25, 0.8, 2)):
        bell = (1 + ((logs - centre) / width) ** 2 / 3) ** -2
        priors.append([absent, *(1 - absent) * bell / bell.sum()])
        odds.append(-sparse * ((absent > 0.1) + width / 2))
    return np.array(priors), np.array(odds)


# Until the rows say otherwise, every column is expected to matter a little, and all alike; a bend is not.
_PRIORS = {("straight", "levels"): _priors(0.5, 3), ("bends",): _priors(-2, 0)}


def _posterior(evidence: np.ndarray, others: np.ndarray, priors: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Each block's odds for each variance. The `others` only help to say which prior holds."""
    every = np.vstack([evidence, others])
    likelihoods = np.exp(every - every.max(axis=1, keepdims=True))
    marginals = likelihoods @ priors.T
    support = odds + np.log(marginals).sum(axis=0)
    return (likelihoods * ((np.exp(support - logsumexp(support)) / marginals) @ priors))[: len(evidence)]

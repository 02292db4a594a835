"""A teacher for noisy tables: the formula's terms plus a shrunken effect for every column.

Where many columns each matter a little, no single one earns its price, yet together they rank well; and weights that
were picked for being large are too large. Ridge regression with its penalty chosen by the evidence gets both right.
The formula then learns the teacher's predictions, which hold no noise to chase.
"""

import itertools
import math

import numpy as np
from scipy.linalg import qr, solve_triangular

from genmodel import glm
from genmodel.evolve.fit.likelihood import SoftTargets
from genmodel.evolve.fit.weights import Fit, standardize
from genmodel.evolve.select.penalties import Pricing
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Node
from genmodel.formula.tree import COLUMN, walk

_WORK_A_SECOND = 1e9  # of the search's time: rows, times leaves, times the rows of the design
_SECONDS = 3  # that the work is reckoned for, unless `max_time` is less
_MOST_ROWS = 300  # of the teacher's design, besides the formula's terms
_FEW_LEAVES = 64  # up to this many, a term's price covers the luck of picking it
_LARGE = 25  # nats from which a leaf is no small effect
_LUCKY = 1.3  # times their price that doubtful terms may gain by luck
_SURE = 2.7  # times its price that a term must earn to be taught
_SPREADS = np.geomspace(0.03, 30, 7)  # of a small effect, in squared standard errors
_MARGIN = 1e-5  # on the Gram matrix's diagonal, for float32's rounding
_BENDS = (0.03, 0.3)  # a bend's variance, as a share of a straight effect's


def _sure_terms(fit: Fit, pricing: Pricing) -> Fit:
    """Less the terms that do not earn their price several times over: the search's luckiest finds earn it once."""
    sure = set(pricing.grammar.locked)
    while doubted := [j for j, term in enumerate(fit.terms) if term not in sure]:
        needed = _needed(fit, pricing)
        j = doubted[int((_wald(fit) / needed)[doubted].argmin())]
        rest, earned = _without(fit, j)
        if earned < needed[j]:
            fit = rest
        else:
            sure.add(fit.terms[j])
    return fit


def doubtful_nodes(fit: Fit, pricing: Pricing) -> int:
    sure = _wald(fit) >= _needed(fit, pricing)
    return sum(pricing.grammar.term_size(term) for term, ok in zip(fit.terms, sure) if not ok)


def _needed(fit: Fit, pricing: Pricing) -> np.ndarray:
    return _SURE * (_luck(fit, pricing) + 1) + pricing.picking


def _wald(fit: Fit) -> np.ndarray:
    """What each term earns, in nats. Far too little for a term that all but separates the classes."""
    return (fit.beta**2 / fit.inverse.diagonal())[1:] / (2 * fit.dispersion)


def _without(fit: Fit, j: int) -> tuple[Fit, float]:
    """The fit with term `j`'s own leaves in its place, and what the term earns over that.

    A lucky product can carry a real main effect, and must not get the credit for it.
    """
    term = fit.terms[j]
    leaves = [leaf for leaf in walk(term) if leaf.column is not None] if term.args else []
    terms = dict.fromkeys([*fit.terms[:j], *fit.terms[j + 1 :], *leaves])
    try:
        rest = Fit(fit.likelihood, list(terms), fit.shrinkage, fit.eta)
    except np.linalg.LinAlgError:
        return fit, np.inf
    return rest, (rest.training_loss - fit.training_loss) / fit.dispersion + (len(rest.terms) + 1 - len(fit.terms)) / 2


def _luck(fit: Fit, pricing: Pricing) -> np.ndarray:
    """A term's price, in nats, is a measure of how much of its gain may be luck."""
    width = max(math.log(len(pricing.grammar.data.leaves) / _FEW_LEAVES), 0)  # the best of many looks better than it is
    return np.array([pricing(term, 0) - pricing.picking + width for term in fit.terms])


def can_teach(sample: Sample, seconds: float | None) -> bool:
    leaves = len(sample.data.leaves)
    work = sample.count * leaves * min(leaves, _MOST_ROWS)
    return sample.count == sample.data.count and work <= _WORK_A_SECOND * min(seconds or _SECONDS, _SECONDS)


def teach(best: Fit, pricing: Pricing) -> tuple[SoftTargets, tuple[Node, ...]] | None:
    """Soft targets and the terms to start from, unless the formula's doubtful terms predict better than they do."""
    sure = _sure_terms(best, pricing)
    try:
        soft_targets, loss = _soft_targets(sure, pricing)
    except np.linalg.LinAlgError:
        return None
    luck = (_luck(best, pricing) + 1).sum() - (_luck(sure, pricing) + 1).sum()
    return (soft_targets, sure.terms) if (loss - best.loss) / best.dispersion < _LUCKY * luck else None


def _soft_targets(fit: Fit, pricing: Pricing) -> tuple[SoftTargets, float]:
    """With an estimate of its loss on new rows."""
    likelihood = fit.likelihood
    small, spreads, bent = _small_effects(likelihood.sample)
    rows, count = np.vstack([fit.basis, small]), len(fit.terms)
    spreads, bent = np.append(np.ones(count), spreads), np.append(np.zeros(count, bool), bent)
    gains = np.array([max(_without(fit, j)[1], 1e-9) for j in range(count)])
    # A leaf is among the small effects already. Setting the larger ones apart would make the rest look smaller still.
    doubts = np.where([bool(term.args) for term in fit.terms], 2 * _luck(fit, pricing), _LARGE)
    earned = np.zeros(len(spreads))
    earned[:count] = fit.beta[1:] ** 2 * np.maximum(1 - doubts / gains, 0) / 2
    unit = fit.dispersion / fit.gram[0, 0]
    priors = [
        np.append(1e4, earned + unit * spread * np.where(bent, bend, spreads))
        for spread, bend in itertools.product(_SPREADS, _BENDS)
    ]
    eta, beta = fit.eta, np.append(fit.beta, np.zeros(len(small)))
    for _ in range(1 if likelihood.linear else 2):  # the evidence is approximated about the latest fit
        model = glm.Quadratic.about(rows, likelihood, eta)
        gram, pull = model.hessian / fit.dispersion, model.pull / fit.dispersion
        evidence = np.array([_log_evidence(gram, pull, prior) for prior in priors])
        prior = np.average(priors, axis=0, weights=np.exp(evidence - evidence.max()))
        precision = 1 / prior + _MARGIN * gram.diagonal()
        beta, eta, _ = glm.fit(rows, likelihood, glm.Ridge(fit.dispersion * precision[1:]), beta, tolerance=1e-2)
    freedom = np.trace(np.linalg.solve(gram + np.diag(precision), gram))
    loss = float(likelihood.losses(eta).sum()) + freedom * fit.dispersion
    origin, unit = likelihood.score_scale(eta)
    return SoftTargets(origin + unit * eta.astype(float), fit.dispersion), loss


def _small_effects(sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scaled rows for each leaf and for each column's bends at its quartiles; their relative variances; which bend."""
    leaves = sample.data.leaves
    straight, bends = sample.matrix(leaves), []
    for leaf, values in zip(leaves, straight):
        knots = np.unique(np.quantile(values[:: sample.count // 2000 + 1], [0.005, 0.25, 0.5, 0.75, 0.995]))
        if leaf.op == COLUMN and len(knots) > 2 and leaf.value != sample.data.trend:
            line = np.clip(values, knots[0], knots[-1], out=values) - values.mean()
            hinges = [np.minimum(values, knot) - knot for knot in knots[1:-1]]
            bends += [hinge - line * (hinge @ line / (line @ line)) for hinge in hinges]
    bends = bends if len(leaves) + len(bends) <= _MOST_ROWS else []
    rows = np.vstack([straight, *bends])
    _, scale = standardize(rows)
    flags = np.array([leaf.op != COLUMN for leaf in leaves] + [False] * len(bends))
    usable = np.isfinite(rows[:, 0]) & (scale > 0)
    # A rare level is not expected to matter as much as a whole column.
    rows, spreads = rows[usable], np.where(flags, 2 * scale, 1)[usable]
    if len(rows) > _MOST_ROWS:
        rows = _components(rows * np.sqrt(spreads).astype(rows.dtype)[:, None], sample.data.seed)
        return rows, np.ones(len(rows)), np.zeros(len(rows), bool)
    return rows, spreads, (np.arange(len(usable)) >= len(leaves))[usable]


def _components(rows: np.ndarray, seed: int) -> np.ndarray:
    """The rows turned towards their leading principal directions. A rotation leaves a ridge regression as it is."""
    mixed = np.random.default_rng(seed).standard_normal((_MOST_ROWS, len(rows)), np.float32) @ rows
    return qr(rows @ mixed.T, mode="economic", check_finite=False)[0].T @ rows


def _log_evidence(gram: np.ndarray, pull: np.ndarray, prior: np.ndarray) -> float:
    """The log marginal likelihood of independent normal priors of these variances."""
    root = np.sqrt(prior)
    scaled = gram * root * root[:, None]
    lower = np.linalg.cholesky(scaled + np.diag(1 + _MARGIN * scaled.diagonal()))
    half = solve_triangular(lower, pull * root, lower=True, check_finite=False)
    return float(half @ half / 2 - np.log(lower.diagonal()).sum())

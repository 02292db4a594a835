"""The weights of a list of terms, and what any other tree would gain beside them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genmodel import glm
from genmodel.evolve.fit.likelihood import Likelihood
from genmodel.formula import Node

_LEAST_CURVATURE = 0.1  # of a row, as a share of the mean
_BLOCK_CELLS = 400_000  # a batch of candidates is multiplied in blocks that fit the processor's cache


class Products(NamedTuple):
    """Candidates' weighted inner products: with the formula's rows, with themselves, and with the residual."""

    cross: np.ndarray
    norm: np.ndarray
    along: np.ndarray


class Fit:
    """`intercept + Σ weight * term` by Newton's method, on terms scaled to unit variance.

    Raises `np.linalg.LinAlgError` where a term is constant or not finite, or the terms are collinear.
    """

    def __init__(
        self, likelihood: Likelihood, terms: Sequence[Node], shrinkage: float = 0.0, eta: np.ndarray | None = None
    ) -> None:
        """`shrinkage` is the precision of a normal prior on each scaled weight; `eta` is a sum to start from."""
        sample = likelihood.sample
        self.likelihood, self.terms, self.shrinkage = likelihood, tuple(terms), shrinkage
        self.basis: np.ndarray = np.empty((len(terms) + 1, sample.count), sample.dtype)
        self.basis[0] = 1
        for i, term in enumerate(terms, 1):
            self.basis[i] = sample(term)
        self.mean, self.scale = standardize(self.basis[1:])
        if not np.all((self.scale > 1e-6 * np.abs(self.mean)) & np.isfinite(self.scale)):
            raise np.linalg.LinAlgError("a term is constant or not finite")
        self._solve(np.full(sample.count, likelihood.start, sample.dtype) if eta is None else eta)
        self._judge()

    def _solve(self, eta: np.ndarray) -> None:
        likelihood, basis = self.likelihood, self.basis
        self._weigh(eta)
        ridge = np.full(len(basis), self.shrinkage * self.dispersion + 10 * np.finfo(basis.dtype).eps * self._mass)
        ridge[0] = 0
        self.ridge = ridge
        self._factor()
        # The first step projects the starting sum, which these terms may not span.
        point = self._tried(self.inverse @ (basis @ self.residual + self.weighted @ eta))
        if not likelihood.linear and not point.loss < likelihood.null_loss:
            point = self._tried(np.append(likelihood.start, np.zeros(len(basis) - 1)))
        self.beta, self.eta, _ = glm.newton(point, self._tried, self._step, halvings=12)

    def _step(self, point: glm.Point) -> np.ndarray | None:
        """Newton's step. Unlike `glm.fit`, it keeps the factors that the search goes on to use."""
        self._weigh(point.eta)
        self.slack = self.basis @ self.residual - self.ridge * point.beta  # the gradient that Newton has left
        if self.likelihood.limit or not self.likelihood.linear:
            self._factor()
        move, enough = self.inverse @ self.slack, 0.002 if self.basis.dtype == float else 0.3  # nats
        return move if move @ self.slack > 2 * enough * self.dispersion else None

    def _factor(self) -> None:
        self.likelihood.sample.work += 50 + self.basis.size / 1000
        self.weighted = self.basis if self.curvature is None else self.basis * self.curvature
        self.gram = (self.weighted @ self.basis.T).astype(float) + np.diag(self.ridge)
        self.inverse = np.linalg.inv(self.gram)
        if not self.inverse.diagonal().min() > 0:
            raise np.linalg.LinAlgError("the terms are collinear")

    def _tried(self, beta: np.ndarray) -> glm.Point:
        self.likelihood.sample.work += 30 + len(self.basis[0]) / 150
        eta = beta.astype(self.basis.dtype) @ self.basis
        return glm.Point(beta, eta, float(self.likelihood.losses(eta).sum()) + self.ridge @ beta**2 / 2)

    def _weigh(self, eta: np.ndarray) -> None:
        likelihood, weights = self.likelihood, self.likelihood.weights
        residual, variance = likelihood.moments(eta)
        self.residual = residual if weights is None else residual * weights
        pearson = float(self.residual @ (residual if likelihood.linear else residual / variance))
        self.dispersion = likelihood.dispersion(pearson, len(self.basis))
        searching = eta.dtype == np.float32  # the final weights are in float64
        if searching and variance is not None and not likelihood.linear:
            # Where a row is all but certain, Newton's parabola is flat: it promises the world for mending one such
            # row that is wrong, and asks nothing for spoiling many that are right. This one never dips below zero.
            variance = np.maximum(variance, residual * residual / (2 * likelihood.unweighted_losses(eta) + 1e-3))
            variance = np.maximum(
                variance, _LEAST_CURVATURE * (variance if weights is None else variance * weights).mean()
            )
        self.working = residual if variance is None else residual / variance
        self.curvature = variance if weights is None else weights if variance is None else variance * weights
        self._mass = len(eta) if self.curvature is None else float(self.curvature.sum())

    def _judge(self) -> None:
        """The loss that each row would have if it were left out of the fit, by one Newton step."""
        self.likelihood.sample.work += 80 + self.basis.size / 900
        leverage = np.einsum("ij,ij->j", self.inverse.astype(self.basis.dtype) @ self.basis, self.weighted)
        if self.likelihood.observations is not None:  # one person leaves a count; a row leaves with its copies
            leverage /= self.likelihood.observations
        leverage = leverage.clip(0, 0.999)
        shift = leverage / (1 - leverage) * self.working
        self.losses = self.likelihood.losses(self.eta - (shift if self.likelihood.linear else shift.clip(-12, 12)))
        self.loss = float(self.losses.sum(dtype=float))
        if not np.isfinite(self.loss):
            raise np.linalg.LinAlgError("the loss is not finite")

    @property
    def weights(self) -> np.ndarray:
        """Of the terms as they are, in the units of `eta`."""
        return self.beta[1:] / self.scale

    @property
    def training_loss(self) -> float:
        return float(self.likelihood.losses(self.eta).sum(dtype=float))

    def products(self, trees: Sequence[Node]) -> Products:
        """One matrix product for a whole batch of candidates."""
        sample = self.likelihood.sample
        sample.work += len(trees) * (42 + sample.count * (len(self.basis) + 30) / 22_000)
        against = np.vstack([self.weighted, self.residual]).T
        out, norm = np.empty((len(trees), against.shape[1])), np.empty(len(trees))
        step = max(_BLOCK_CELLS // sample.count, 8)
        for start in range(0, len(trees), step):
            block = sample.matrix(trees[start : start + step])
            centre = block[:, :: sample.count // 64 + 1].mean(axis=1, keepdims=True)
            block -= centre
            out[start : start + step] = block @ against
            size = np.vecdot(block, block if self.curvature is None else block * self.curvature)
            # What varies only by rounding error is constant.
            norm[start : start + step] = np.where(size > 1e-10 * self._mass * centre[:, 0] ** 2, size, np.nan)
        cross = out[:, :-1]
        return Products(
            cross, norm * (1 + self.ridge[-1] / self._mass), out[:, -1] - cross @ (self.inverse @ self.slack)
        )


def standardize(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scale each row, in place, to mean 0 and variance 1; return its mean and deviation."""
    mean = rows.mean(axis=1, keepdims=True)
    rows -= mean
    scale = np.sqrt(np.vecdot(rows, rows) / rows.shape[1])
    rows *= 1 / scale[:, None]
    return mean[:, 0].astype(float), scale.astype(float)


def eliminated(weights: np.ndarray, inverse: np.ndarray, j: int) -> tuple[np.ndarray, np.ndarray]:
    """Least-squares weights and their inverse Gram matrix, once row `j` is left out."""
    lean, kept = inverse[j] / inverse[j, j], np.arange(len(weights)) != j
    return (weights - lean * weights[j])[kept], (inverse - np.outer(lean, inverse[j]))[kept][:, kept]


class Gains(NamedTuple):
    """Twice the loss that each candidate saves, all weights refitted, and the weight that it would get."""

    saved: np.ndarray  # column 0: added; column j: swapped for term j; last: swapped for the two terms in `pair`
    weight: np.ndarray
    pair: np.ndarray


def gains(inverse: np.ndarray, beta: np.ndarray, products: Products) -> Gains:
    """Closed form, from the inverse Gram matrix of the formula's rows (the intercept first) and their weights."""
    cross, norm, along = products
    share = cross @ inverse  # each candidate, regressed on the formula's rows
    new = norm - np.vecdot(share, cross)
    own = inverse.diagonal()
    # Taking terms out frees the directions that only they spanned: a candidate's part in them, and what they earned.
    part, overlap, earned = (np.zeros((len(norm), len(beta) + 1)) for _ in range(3))
    part[:, 1:-1], overlap[:, 1:-1] = share[:, 1:] ** 2 / own[1:], share[:, 1:] * (beta / own)[1:]
    earned[:, 1:-1] = (beta**2 / own)[1:]
    pair = np.zeros((len(norm), 2), int)
    if len(beta) > 2:
        pair = np.argpartition(-np.abs(overlap[:, 1:-1]) / np.sqrt(earned[:, 1:-1] + 1e-300), 1, axis=1)[:, :2] + 1
        (i, j), every = pair.T, np.arange(len(norm))
        ii, jj, ij, si, sj = own[i], own[j], inverse[i, j], share[every, i], share[every, j]
        det = ii * jj - ij * ij
        u, v = (jj * beta[i] - ij * beta[j]) / det, (ii * beta[j] - ij * beta[i]) / det
        part[:, -1] = (jj * si * si - 2 * ij * si * sj + ii * sj * sj) / det
        overlap[:, -1], earned[:, -1] = si * u + sj * v, beta[i] * u + beta[j] * v
    else:
        earned[:, -1] = np.inf
    room, pull = new[:, None] + part, along[:, None] + overlap
    weight = pull / room
    saved = pull * weight - earned
    return Gains(np.where((room > 2e-4 * norm[:, None]) & np.isfinite(saved), saved, -np.inf), weight, pair)

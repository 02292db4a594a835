"""Standard errors of a problem's parameters: classical, robust, or from stated errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from genmodel import glm
from genmodel.table.evidence import evidence
from genmodel.table.rows import Rows
from genmodel.uncertainty.problem import Problem

LEVEL = 0.95
_SINGULAR = 1e-9  # of the largest singular value, once each parameter's derivatives have a norm of 1
_INVOLVED = 1e-5  # the part of a parameter that lies in a singular direction
_MISFIT = 0.001  # the p-value at which the residuals' scatter overrules a stated one
_FEWEST_UNITS = 5  # that a parameter must rest on for a robust error alone


@dataclass(frozen=True, eq=False)
class Sampling:
    """What the rows stand for."""

    people: np.ndarray  # the observations in each row: 1, unless the weights are counts
    groups: np.ndarray | None  # numbered from 0
    robust: bool
    dispersion: float | None  # where it is known
    sigma: bool = False
    expansion: np.ndarray | float = 1.0  # of a sample: the inverse of each row's chance to be in it

    @classmethod
    def of(cls, rows: Rows) -> Sampling:
        """Weights are precisions, counts, or else relative. Only the last need robust errors, as groups do."""
        people, known = np.ones(len(rows)), rows.binary or rows.sigma or rows.family == "poisson"
        dispersion, relative = 1.0 if known else None, False
        if rows.weights is not None and not (rows.sigma or rows.exposed):
            counts = rows.weights if rows.weight_kind == "count" else evidence(rows).people
            if counts is None:
                relative = bool(np.ptp(rows.weights))
            else:
                people = counts
            dispersion = dispersion and float(rows.weights.sum() / people.sum())
        groups = rows.units if rows.groups is not None and rows.unit_count > 1 else None
        return cls(people, groups, relative or groups is not None, dispersion, rows.sigma)


class Linearised:
    """A problem's first-order expansion in the `free` parameters."""

    def __init__(self, problem: Problem, theta: np.ndarray, free: np.ndarray) -> None:
        self.problem, self.free = problem, free
        eta = problem.eta(theta)
        residual, variance = problem.family.moments(problem.target, eta)
        self.gradient = problem.weights * residual
        self.curvature = problem.weights if variance is None else problem.weights * variance
        self.rows = np.nan_to_num(problem.curve.jacobian(len(theta))[free], copy=False, posinf=0, neginf=0)
        self.pearson = float(self.gradient @ (self.gradient / np.maximum(self.curvature, 1e-300)))
        scaled = self.rows * np.sqrt(self.curvature)
        norms = np.sqrt(np.vecdot(scaled, scaled))
        norms[~((norms > 0) & (norms < math.inf))] = math.inf
        upper = np.linalg.qr(np.nan_to_num(scaled / norms[:, None], copy=False).T, mode="r")
        _, sizes, vectors = np.linalg.svd(upper)
        self.rank = int(np.count_nonzero(sizes > _SINGULAR * sizes.max(initial=0)))
        self.unidentified = np.linalg.norm(vectors[self.rank :], axis=0) > _INVOLVED
        self.root = (vectors[: self.rank] / sizes[: self.rank, None] / norms).T  # of the inverse of the information

    @cached_property
    def _pull(self) -> np.ndarray:
        return self.root.T @ (self.rows @ self.gradient)

    @property
    def step(self) -> np.ndarray:
        """Newton's."""
        return self.root @ self._pull

    @property
    def gain(self) -> float:
        """The deviance that the step would save."""
        return float(self._pull @ self._pull)


class Errors(NamedTuple):
    standard: np.ndarray  # of each free parameter; NaN if it is not identified
    multiplier: np.ndarray | float  # of a standard error, for half an interval
    dispersion: float  # the deviance that one unit of chi-squared stands for
    freedom: float
    method: str

    def spread(self, free: np.ndarray) -> np.ndarray:
        """For all the parameters: a row of standard errors, and two of the intervals' ends less the estimates."""
        spread = np.full((3, len(free)), np.nan)
        spread[:, free] = self.standard, -self.multiplier * self.standard, self.multiplier * self.standard
        return spread


def errors_of(fit: Linearised, sampling: Sampling, others: int = 0, cautious: bool = False) -> Errors:
    """`others` counts fitted parameters that are not free. `cautious` takes the greater of robust and classical."""
    count, size = float(np.sum(sampling.people * sampling.expansion)), fit.rank + others
    if (freedom := count - size) < 1 and sampling.dispersion is None:
        return Errors(np.full(len(fit.rows), np.nan), math.nan, math.nan, 0, "No rows are left to measure errors by.")
    dispersion, method, is_known = _dispersion(fit, sampling, freedom)
    variances = classical = dispersion * np.vecdot(fit.root, fit.root)
    multiplier: Any = special.stdtrit(1e12 if is_known else freedom, (1 + LEVEL) / 2)
    if (sampling.robust or cautious) and freedom >= 1:
        variances, multipliers, support = _sandwich(fit, sampling, count, freedom)
        # A parameter that rests on one row or group leaves no residual there, so its robust error would be 0.
        thin = support < _FEWEST_UNITS
        variances = np.where(cautious | thin, np.maximum(variances, classical), variances)
        multiplier = np.where(thin, multiplier, multipliers) if sampling.robust else multiplier
        method = (
            "Robust (sandwich) errors" if sampling.groups is None else "Errors that are robust to clustering by group"
        )
        dispersion *= float(np.median(np.nan_to_num(variances / classical, nan=1))) if len(variances) else 1
    standard = np.where(fit.unidentified, np.nan, np.sqrt(variances))
    return Errors(standard, multiplier, dispersion, freedom, f"{method}.")


def _sandwich(fit: Linearised, sampling: Sampling, count: float, freedom: float) -> tuple[np.ndarray, ...]:
    """For each parameter: its robust variance, its interval's multiplier, and the rows or groups that it rests on.

    The variances have the usual small-sample factors. Those are too small where a few units hold most of the leverage,
    so a multiplier corrects each unit's residual for its leverage, and takes the effective number of units.
    """
    groups, people = sampling.groups, sampling.people * sampling.expansion

    def by_unit(values: np.ndarray) -> np.ndarray:
        if groups is None:
            return values
        return np.array([np.bincount(groups, row) for row in values]).reshape(len(values), groups.max() + 1)

    effects = fit.root @ (fit.root.T @ fit.rows)
    pulls = effects * np.sqrt(fit.curvature)
    shares = by_unit(pulls**2) + by_unit(pulls) ** 2  # of the variance, if a group's errors correlate by a half
    shares /= shares.sum(axis=1, keepdims=True) + 1e-300
    if groups is None:
        copies, factor = people, count / freedom if fit.problem.family is glm.NORMAL else 1
    else:
        units = groups.max() + 1
        copies, factor = np.bincount(groups, people / sampling.people) / np.bincount(groups), units / (units - 1)
        factor *= (count - 1) / freedom
    squares, leverages = by_unit(effects * fit.gradient) ** 2 / copies, shares / copies
    variances = factor * squares.sum(axis=1)
    corrected = np.sum(squares / np.maximum(1 - leverages, 0.25), axis=1)
    effective = np.maximum(1 / (np.vecdot(shares, leverages) + 1e-300) - 1, 1)
    stretch = np.sqrt(np.fmax(corrected / (variances + 1e-300), 1))
    support = np.sum((by_unit(1.0 * (fit.rows != 0)) > 0) * copies, axis=1)
    return variances, stretch * special.stdtrit(np.minimum(effective, 1e12), (1 + LEVEL) / 2), support


def _dispersion(fit: Linearised, sampling: Sampling, freedom: float) -> tuple[float, str, bool]:
    """The known one, unless the residuals clearly contradict it; how that is said; and whether it was kept."""
    known, family = sampling.dispersion, fit.problem.family
    usual = "Least-squares errors" if family is glm.NORMAL else "Maximum-likelihood errors"
    if known is None:
        return fit.pearson / freedom, usual, False
    if family is not glm.LOGISTIC and freedom >= 1:
        above = float(special.chdtrc(freedom, fit.pearson / known))
        # A Poisson target that is not made of whole counts may have any dispersion, however small.
        if above < _MISFIT or (not sampling.sigma and fit.pearson < known * freedom / 4 and above > 1 - _MISFIT):
            stated = "the stated errors imply" if sampling.sigma else "a Poisson count's"
            ratio = fit.pearson / freedom / known
            return (
                known * ratio,
                f"Errors scaled to the residuals' variance, which is {ratio:.3g} times {stated}",
                False,
            )
    return known, "Errors propagated from the stated errors" if sampling.sigma else usual, True


def table(
    names: Sequence[str], values: np.ndarray, spread: np.ndarray, lines: Sequence[str], method: str
) -> pd.DataFrame:
    """`spread` has three rows: standard errors, and the intervals' lower and upper ends."""
    columns = {"value": values, "standard_error": spread[0], "low": spread[1], "high": spread[2], "line": list(lines)}
    frame = pd.DataFrame(columns, index=pd.Index(names, name="name"))
    frame.attrs["method"] = method
    return frame

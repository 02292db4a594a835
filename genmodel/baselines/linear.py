"""A GLM of the rows' family: plain, with its coefficient table, and ridge and lasso, cross-validated."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, special

from genmodel.baselines.design import Design
from genmodel.baselines.solver import Choice, Lasso, Problem, Ridge
from genmodel.formula import Formula, printing
from genmodel.table.rows import Rows

_NAMES: dict[str | None, str] = {
    "poisson": "Poisson regression",
    "gamma": "gamma regression",
    "tweedie": "Tweedie regression",
}


@dataclass(frozen=True, eq=False)
class Regression:
    """An unpenalised fit, and the test of all its terms against the intercept alone."""

    name: str
    formula: Formula
    coefficients: pd.DataFrame  # by term: coefficient, standard_error, statistic, p_value
    test: str
    statistic: float
    degrees: tuple[int, ...]
    p_value: float

    @property
    def sentence(self) -> str:
        chance = "p < 1e-300" if self.p_value < 1e-300 else f"p = {self.p_value:.3g}"
        degrees = " and ".join(f"{count:,}" for count in self.degrees)
        return f"{self.test}: {self.statistic:,.1f} on {degrees} degrees of freedom, {chance}."


def regress(rows: Rows) -> Regression:
    """An unpenalised GLM on all the columns: logistic regression or least squares, unless the rows have a family."""
    return unpenalised(Design(rows, rows.frame.columns))


def ridge(design: Design) -> np.ndarray:
    return validated_ridge(design)[0]


def validated_ridge(design: Design) -> tuple[np.ndarray, Choice]:
    problem = design.problem
    beta = problem.null
    # Any loss but least squares is modelled poorly about the intercept alone, and well about a fit.
    for _ in range(1 if problem.linear else 2):
        choice = problem.choose(Ridge, beta)
        beta = problem.fit(choice.penalty, beta)
    return beta, choice


def lasso(design: Design, start: np.ndarray) -> np.ndarray:
    return design.problem.fit(design.problem.choose(Lasso, start).penalty, start)


def unpenalised(design: Design, start: np.ndarray | None = None) -> Regression:
    """Terms that repeat others are dropped. With survey weights or groups, errors and test are sandwich ones.

    An amount's dispersion is Pearson's estimate, for a count too.
    """
    full, rows = design.problem, design.sampled
    start = full.null if start is None else start
    kept = _independent(full.whole(start).hessian)
    whole = len(kept) == len(start)
    problem = full if whole else Problem(full.matrix[kept], full.deviance)
    beta = problem.fit(Ridge(0.0), start if whole else None)
    beta = problem.fit(Ridge(0.0), beta)  # a further step, since these coefficients are read to their last digit
    observations = round(problem.weights.sum()) if design.folds.counted else rows.unit_count
    terms, spare = len(kept) - 1, observations - len(kept)
    # The sandwich is far too hopeful where a few rows hold most of the weight, so it is used only where it must be.
    surveyed = rows.weights is not None and design.evidence.kind != "precision"
    robust = not design.folds.counted and (surveyed or rows.groups is not None)
    covariance = linalg.pinvh(problem.whole(beta).hessian)
    gain = 2 * (problem.loss(problem.null) - problem.loss(beta))
    test = "Likelihood-ratio test" if rows.binary else "F test"

    with np.errstate(all="ignore"):  # a perfect fit has no error to divide by
        if robust:
            spare = rows.unit_count - 1
            covariance = covariance @ _scatter(problem, beta, design.folds.rows.units) @ covariance
            covariance *= np.divide(rows.unit_count, spare)
            test, gain = (
                f"Robust {'Wald' if rows.binary else 'F'} test",
                beta[1:] @ linalg.pinvh(np.nan_to_num(covariance[1:, 1:])) @ beta[1:],
            )
        elif not rows.binary:
            pulls, curvatures = problem.deviance.derivatives(beta @ problem.matrix)
            variance = np.divide(pulls @ (pulls / curvatures), max(spare, 0))
            covariance, gain = covariance * variance, gain / variance
        statistic = gain if rows.binary else np.divide(gain, terms)
        chance = special.chdtrc(terms, statistic) if rows.binary else special.fdtrc(terms, spare, statistic)

        placed = np.eye(len(start))[:, kept]
        to_units = design.in_units(placed)[kept]
        values, errors = to_units @ beta, np.sqrt(((to_units @ covariance) * to_units).sum(axis=1))
        values[0] += design.folds.level
        ratios = values / errors
    tails = special.ndtr(-np.abs(ratios)) if rows.binary else special.stdtr(spare, -np.abs(ratios))
    table = pd.DataFrame(
        {"coefficient": values, "standard_error": errors, "statistic": ratios, "p_value": 2 * tails},
        index=pd.Index(["(intercept)", *(printing.show(design.terms[i - 1]) for i in kept[1:])], name="term"),
    )
    name = "logistic regression" if rows.binary else _NAMES.get(rows.family, "least squares")
    degrees = (terms,) if rows.binary else (terms, spare)
    return Regression(name, design.formula(placed @ beta), table, test, float(statistic), degrees, float(chance))


def _independent(hessian: np.ndarray) -> np.ndarray:
    """The intercept, and each term that is not a combination of those before it."""
    lower, kept = np.zeros_like(hessian), []
    for i in range(len(hessian)):
        rest = hessian[:, i] - lower[:, :i] @ lower[i, :i]
        if rest[i] > 1e-10 * hessian[i, i]:
            lower[:, i] = rest / np.sqrt(rest[i])
            kept.append(i)
    return np.array(kept)


def _scatter(problem: Problem, beta: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The sum over independent units of the outer product of each one's gradient."""
    pulls = problem.deviance.derivatives(beta @ problem.matrix)[0]
    gradients = np.empty((len(beta), units.max() + 1))
    for gradient, values in zip(gradients, problem.matrix):
        gradient[:] = np.bincount(units, values * pulls)
    return gradients @ gradients.T

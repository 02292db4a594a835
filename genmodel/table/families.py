"""The family of an amount: which targets it can have, and the choices that the training rows settle."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import optimize, special

from genmodel import glm
from genmodel.errors import GenmodelError, counted, quoted
from genmodel.table import offsets, pilot
from genmodel.table.column import number_in
from genmodel.table.options import FAMILIES
from genmodel.table.predictors import Predictors
from genmodel.table.rows import Rows

_LARGEST_LOG_OFFSET = 50  # `exp` of more is no exposure or premium, but one whose logarithm was not taken
_POWERS = (1.05, 1.95)
_POWER_ROWS, _POWER_AMOUNTS = 30_000, 1_500  # the pilot's rows, and those above 0, whose density is slow to compute


def parse(text: str | None) -> tuple[str | None, float | None]:
    """The family and Tweedie's power, from `poisson`, `tweedie` or `tweedie:1.6`."""
    if text is None:
        return None, None
    name, colon, stated = (part.strip() for part in str(text).lower().partition(":"))
    name = "normal" if name == "gaussian" else name
    if name not in FAMILIES or (colon and name != "tweedie"):
        raise GenmodelError(f"--family takes {', '.join(FAMILIES)} or tweedie:POWER, not {quoted(text)}")
    power = number_in(stated)
    if colon and not (power is not None and 1 < power < 2):
        raise GenmodelError(
            f"Tweedie's power must lie between 1 and 2, as in tweedie:1.5, not {quoted(stated)}: "
            "for 1 give --family poisson, and for 2 --family gamma"
        )
    return name, power


def exposures(values: pd.Series, usable: np.ndarray) -> np.ndarray:
    """The cells of an exposure, which must be above 0 on the `usable` rows."""
    name = quoted(values.name)
    if values.dtype.kind != "f":
        raise GenmodelError(f"the exposure {name} must be numbers, such as the years that each policy was in force")
    amounts = values.to_numpy(float)
    if bad := int(np.count_nonzero(usable & ~(amounts > 0))):
        raise GenmodelError(
            f"the exposure {name} is blank, 0 or less in {counted(bad, 'row')}, which can have no rate: "
            "correct or remove those rows, or give them a --weight of 0"
        )
    return amounts


def require_possible(rows: Rows, target: str | None = None) -> None:
    """Raise unless the family can have this target, and every row has an offset on its scale."""
    subject, family = "the target" if target is None else f"the target {quoted(target)}", rows.family
    if family is not None and rows.binary:
        raise GenmodelError(f"{subject} is an event, which is fitted by its log-odds: leave out --family {family}")
    if rows.distribution.exponential and (bad := int(np.count_nonzero(rows.target < 0))):
        raise GenmodelError(
            f"{subject} is negative in {counted(bad, 'row')}, which --family {family} cannot have: "
            "correct or remove those rows, or give --family normal"
        )
    if family == "gamma" and (bad := int(np.count_nonzero(rows.target == 0))):
        raise GenmodelError(
            f"{subject} is 0 in {counted(bad, 'row')}, which --family gamma cannot have: "
            "give --family tweedie, or fit only the rows above 0"
        )
    if rows.offset is None:
        return
    name = quoted(rows.offset)
    if rows.frame[rows.offset].dtype.kind not in "fiu":
        raise GenmodelError(f"the offset {name} must be numbers")
    if bad := int(np.count_nonzero(~np.isfinite(rows.offsets))):
        raise GenmodelError(f"the offset {name} is blank in {counted(bad, 'row')}: fill those rows, or remove them")
    if rows.distribution is not glm.NORMAL and not _could_be_logarithms(rows):
        scale = "log-odds" if rows.binary else "logarithm of the mean"
        way = "give it in log-odds" if rows.binary else "give its logarithm, or give it as --exposure"
        raise GenmodelError(
            f"the offset {name} reaches {np.abs(rows.offsets).max():,.6g}, but is added to the {scale}: {way}"
        )


def settled(rows: Rows) -> Rows:
    """These rows with a family, if an exposure or an offset needs one, and with a power if it is Tweedie's."""
    require_possible(rows)
    if rows.family is None and not rows.binary and (rows.exposed or rows.offset is not None):
        rows = replace(rows, family="poisson" if _has_log_link(rows) else "normal")
        require_possible(rows)
    if rows.family == "tweedie" and rows.power is None:
        rows = replace(rows, power=_likeliest_power(offsets.absorbed(rows)))
    return rows


def _could_be_logarithms(rows: Rows) -> bool:
    return bool(np.abs(rows.offsets).max() <= _LARGEST_LOG_OFFSET)


def _has_log_link(rows: Rows) -> bool:
    """A rate has one. An offset is taken on the scale on which it fits the target better."""
    if rows.target.min() < 0 or not rows.target.any():
        return False
    if rows.offset is None:
        return True
    if not _could_be_logarithms(rows):
        return False
    some = rows.take(pilot.spaced(len(rows)))
    matrix, weights = pilot.matrix(Predictors(some), np.arange(len(some))), some.relative_weights

    def error(family: glm.Family) -> float:
        eta = glm.fit(matrix, glm.Deviance(family, some.target, weights, some.offsets), glm.Ridge(1e-3)).eta
        return float(weights @ (some.target - family.mean(eta + some.offsets)) ** 2)

    return error(glm.POISSON) < error(glm.NORMAL)


def _likeliest_power(rows: Rows) -> float:
    """By the profile likelihood about a pilot's means, which the power hardly moves."""
    most = min(_POWER_ROWS, math.ceil(_POWER_AMOUNTS * len(rows) / max(int(np.count_nonzero(rows.target)), 1)))
    rows = rows.sample(most, 0)
    if not rows.target.any():
        return 1.5
    weights, target = rows.relative_weights, rows.target / np.average(rows.target, weights=rows.weights)
    matrix = pilot.matrix(Predictors(rows), np.arange(len(rows)))
    eta = glm.fit(matrix, glm.Deviance(glm.tweedie(1.5), target, weights), glm.Ridge(1.0)).eta
    precisions, counts = (weights, np.ones(len(rows))) if rows.exposed else (np.ones(len(rows)), weights)

    def loss(point: np.ndarray) -> float:
        with np.errstate(all="ignore"):
            value = -counts @ tweedie_log_density(target, eta, np.exp(point[1]) / precisions, point[0])
        return float(value) if np.isfinite(value) else math.inf

    start = math.log(2 * np.average(precisions * glm.tweedie(1.5).half_deviance(target, eta), weights=counts) + 1e-6)
    simplex = [[1.5, start], [1.65, start], [1.5, start + 0.7]]
    options = {"initial_simplex": simplex, "xatol": 0.01, "fatol": 0.1, "maxfev": 80}
    best = optimize.minimize(loss, simplex[0], method="Nelder-Mead", bounds=[_POWERS, (None, None)], options=options)
    return round(float(best.x[0]), 2)


def tweedie_log_density(target: np.ndarray, eta: np.ndarray, dispersions: np.ndarray, power: float) -> np.ndarray:
    """Of a Poisson number of gamma amounts: the sum over that number is Wright's generalised Bessel function."""
    logs = -glm.tweedie(power).loss(target, eta) / dispersions
    above, shape = target > 0, (2 - power) / (power - 1)
    amounts, dispersions = target[above], dispersions[above]
    argument = (amounts / ((power - 1) * dispersions)) ** shape / ((2 - power) * dispersions)
    logs[above] += special.log_wright_bessel(shape, 0, argument) - np.log(amounts)
    return logs

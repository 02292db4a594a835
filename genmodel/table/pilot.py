"""The design of a small GLM with each column's main effect, whose residuals show what kind of noise a table has."""

import itertools

import numpy as np

from genmodel import glm
from genmodel.table.predictors import Predictors

ROWS = 5_000
TERMS = 150


def spaced(count: int, most: int = ROWS) -> np.ndarray:
    """At most `most` of `count` rows, evenly spaced."""
    return np.arange(0, count, -(-count // most))


def matrix(predictors: Predictors, rows: np.ndarray) -> np.ndarray:
    """The intercept, and as many main effects as these rows can bear."""
    return with_intercept(main_effects(predictors, rows)[: len(rows) // 3], len(rows))


def main_effects(predictors: Predictors, rows: np.ndarray) -> list[np.ndarray]:
    """Each number, standardised, and a flag for each level but the commonest."""
    numbers = [number.take(rows) for number in itertools.islice(predictors.numbers.values(), TERMS)]
    for values in numbers:
        glm.standardize(values, np.ones(len(rows)))
    flags = (
        1.0 * (category.codes[rows] == code)
        for category in predictors.categories.values()
        for code in category.commonest(TERMS)[not category.blanks :]
    )
    return [*numbers, *itertools.islice(flags, TERMS - len(numbers))]


def with_intercept(terms: list[np.ndarray], count: int) -> np.ndarray:
    return np.array([np.ones(count), *terms])

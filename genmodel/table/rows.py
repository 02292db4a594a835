"""Predictors with their target, weights and groups, kept in step."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from genmodel import glm
from genmodel.errors import GenmodelError
from genmodel.table.column import Column


@dataclass(frozen=True, eq=False)
class Rows:
    frame: pd.DataFrame  # typed, predictors only
    target: np.ndarray  # floats; 0 or 1 if binary
    binary: bool
    weights: np.ndarray | None = None  # all above 0
    groups: np.ndarray | None = None  # integer codes; the rows of one group are not independent
    weight_kind: Literal["count", "relative"] | None = None  # None leaves it to the residuals' dispersion
    codes: Mapping[str, tuple[float, ...]] = frozendict()  # by column: numbers that the user declared to be codes
    trend: str | None = None  # a column of times, which may enter a formula only as one straight term with no cap
    family: str | None = None  # normal, or with a log link poisson, gamma or tweedie. None leaves it to the search
    power: float | None = None  # of Tweedie's variance; `families.settled` chooses it
    offset: str | None = None  # a column that enters every sum with a weight of 1 and no cap, and is no predictor
    ordered: Mapping[str, tuple[str, ...]] = frozendict()  # by category: its levels, lowest first
    exposed: bool = False  # the target is a rate and the weights are exposures, so they are precisions
    sigma: bool = False  # the weights are the inverse squares of stated errors

    def __len__(self) -> int:
        return len(self.target)

    def take(self, index: np.ndarray) -> Rows:
        weights, groups = (None if values is None else values[index] for values in (self.weights, self.groups))
        return replace(self, frame=self.frame.take(index), target=self.target[index], weights=weights, groups=groups)

    @property
    def distribution(self) -> glm.Family:
        """The family's link and loss. With no family, an amount's are those of least squares."""
        if self.binary:
            return glm.LOGISTIC
        if self.family == "tweedie":
            return glm.tweedie(self.power or 1.5)
        return {"poisson": glm.POISSON, "gamma": glm.GAMMA}.get(self.family or "", glm.NORMAL)

    @property
    def offsets(self) -> np.ndarray | float:
        return 0.0 if self.offset is None else self.frame[self.offset].to_numpy(float)

    @cached_property
    def units(self) -> np.ndarray:
        """Each row's independent unit, which is its group or itself, numbered in order of appearance."""
        return np.arange(len(self)) if self.groups is None else pd.factorize(self.groups)[0]

    @property
    def unit_count(self) -> int:
        return int(self.units.max()) + 1

    @cached_property
    def rarer_count(self) -> int:
        """How many units have the rarer outcome, or an amount other than the commonest."""
        values, counts = np.unique(self.target, return_counts=True)
        unusual = self.target != values[counts.argmax()]
        sides = (unusual, ~unusual) if self.binary else (unusual,)
        return min(int(np.count_nonzero(np.bincount(self.units, side))) for side in sides)

    @cached_property
    def relative_weights(self) -> np.ndarray:
        """Weights with a mean of 1."""
        return np.ones(len(self)) if self.weights is None else self.weights / self.weights.mean()

    def folds(self, count: int, seed: int) -> np.ndarray:
        """Each row's fold. A group stays whole, and every fold gets its share of high and of low targets."""
        random = np.random.default_rng(seed)
        means = np.bincount(self.units, self.target) / np.bincount(self.units)
        shuffled = random.permutation(len(means))
        order = shuffled[np.argsort(means[shuffled], kind="stable")]
        rounds = random.permuted(np.tile(np.arange(count), (len(means) // count + 1, 1)), axis=1)
        fold = np.empty(len(means), dtype=int)
        fold[order] = rounds.ravel()[: len(means)]
        return fold[self.units]

    def sample(self, most: int, seed: int) -> Rows:
        """At most `most` rows. A rare outcome is kept as far as half of them, and the weights make up for that."""
        if len(self) <= most:
            return self
        random = np.random.default_rng(seed)
        strata = [np.flatnonzero(self.target == value) for value in (0, 1)] if self.binary else [np.arange(len(self))]
        scale, chosen = np.ones(len(self)), []
        for left, stratum in zip(range(len(strata), 0, -1), sorted(strata, key=len)):
            count = min(len(stratum), most // left)
            chosen.append(random.choice(stratum, count, replace=False))
            scale[stratum], most = len(stratum) / count, most - count
        weights = scale * self.relative_weights if self.binary else self.weights
        return replace(self, weights=weights).take(np.sort(np.concatenate(chosen)))


def declared_codes(columns: Mapping[str, Column]) -> Mapping[str, tuple[float, ...]]:
    return frozendict({name: column.codes for name, column in columns.items() if column.codes})


def require_weight_kind(kind: object) -> None:
    if kind not in (None, "count", "relative"):
        raise GenmodelError(f"the kind of weight is count or relative, not {kind!r}")


def weights_of(values: pd.Series, usable: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "f":
        raise GenmodelError(f"the weights in {values.name!r} must be numbers")
    weights = values.to_numpy(float)
    if bad := np.count_nonzero(usable & ~(weights >= 0)):
        raise GenmodelError(
            f"the weight {values.name!r} is blank or negative in {bad:,} rows: use 0 to leave a row out"
        )
    return weights

"""A fitted model as plain data: a formula, and what is needed to apply and to monitor it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from genmodel.errors import GenmodelError, counted
from genmodel.formula import Formula
from genmodel.record.constants import Constants
from genmodel.record.noise import Noise
from genmodel.record.novelty import Range
from genmodel.record.uses import codes_of, levels_of, quantities
from genmodel.table.column import Column


@dataclass(frozen=True)
class Calibration:
    """`intercept + slope * score` is the log-odds of the event, or the predicted amount."""

    intercept: float = 0.0
    slope: float = 1.0
    floor: float | None = None  # the least amount


@dataclass(frozen=True)
class Version:
    """Another formula for the same job: one on the front, or the linear baseline."""

    formula: Formula
    calibration: Calibration = Calibration()
    measures: dict[str, float] = field(default_factory=dict)  # on the training rows


@dataclass(frozen=True)
class Roles:
    """What the fit was told about its columns, under the names of its options. `check` reads new rows the same way."""

    weight: str | None = None
    weight_kind: Literal["count", "relative"] | None = None
    group: str | None = None
    time: str | None = None
    population_rate: float | None = None
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    target_blanks: tuple[str, ...] = ()  # values of the target that were declared to be no outcome
    target_as_is: bool = False  # whether its values far from the rest were taken as real, not as codes or typos
    exposure: str | None = None  # the score is a rate, and the prediction is that times this column
    offset: str | None = None  # a term of the formula, with a weight of 1
    sigma: str | None = None  # the column of stated errors
    family: Literal["normal", "poisson", "gamma", "tweedie"] | None = None
    power: float | None = None  # of Tweedie's variance
    ordered: Mapping[str, tuple[str, ...]] = frozendict()  # by category: its levels, lowest first
    form: str | None = None
    params: tuple[str, ...] = ()  # the form's, as on the command line
    steps: bool = False
    neutral_blanks: bool = False


@dataclass(frozen=True, repr=False)
class ModelRecord:
    formula: Formula
    columns: dict[str, Column]  # all that the formula, the front and the baseline use
    target: str | None = None
    event: str | None = None  # the event's label; None for a continuous target
    calibration: Calibration = Calibration()
    front: tuple[Version, ...] = ()
    baseline: Version | None = None
    training: dict[str, Any] = field(default_factory=dict)  # plain-JSON summaries for `check` and for reasons
    seed: int | None = None
    versions: dict[str, str] = field(default_factory=dict)
    roles: Roles = Roles()
    constants: Constants | None = None  # of `formula`
    noise: dict[str, Noise] = field(default_factory=dict)  # for prediction intervals, by each formula's key
    fingerprint: str | None = None  # of the training data

    @classmethod
    def from_formula(cls, formula: Formula | str) -> Self:
        """A model of a formula alone, whose columns' kinds are those that it uses them as."""
        formula = Formula.parse(formula) if isinstance(formula, str) else formula
        kinds, named = quantities(formula), levels_of(formula)
        columns = {
            name: Column(kinds[name]) if name in kinds else Column("category").tested_for(named.get(name, ()))
            for name in formula.columns
        }
        return cls(formula, columns)

    @property
    def binary(self) -> bool:
        return self.event is not None

    @property
    def predicted(self) -> str | None:
        """The name of the output that follows from the score, if it is not the score itself."""
        if self.binary:
            return "probability"
        return "prediction" if self.calibration != Calibration() or self.roles.exposure is not None else None

    @cached_property
    def used(self) -> dict[str, Column]:
        """The columns that scoring needs."""
        return {name: self.columns[name] for name in self.formula.columns}

    @cached_property
    def inputs(self) -> dict[str, Column]:
        """The columns that predicting needs: those, and the exposure."""
        name = self.roles.exposure
        return self.used if name is None else self.used | {name: self.columns.get(name, Column("number"))}

    @cached_property
    def ranges(self) -> dict[str, Range]:
        """The training range of each column of numbers or dates that the formula computes with."""
        summaries, codes = self.training.get("columns", {}), codes_of(self.formula)
        ranges = {
            name: Range.of(summaries.get(name, {}), (*codes.get(name, ()), *self.columns[name].codes), kind == "date")
            for name, kind in quantities(self.formula).items()
        }
        return {name: each for name, each in ranges.items() if each}

    def calibrate(self, scores: np.ndarray) -> np.ndarray:
        """Scores as probabilities, or as amounts for one unit of exposure."""
        with np.errstate(over="ignore"):
            if self.calibration != Calibration():
                scores = self.calibration.intercept + self.calibration.slope * scores
            if self.calibration.floor is not None:
                scores = np.maximum(scores, self.calibration.floor)
            return 1 / (1 + np.exp(-scores)) if self.binary else scores

    def pick(self, version: int | str) -> Self:
        """This model with another formula: "baseline", or the largest on the front that has at most so many nodes."""
        if version == "baseline":
            if self.baseline is None:
                raise GenmodelError("the model has no baseline")
            return self._with(self.baseline)
        if not (str(version).isdecimal() and len(str(version)) < 10):
            raise GenmodelError(f"pick a size, such as 20, or 'baseline', not {version!r}")
        front = (Version(self.formula, self.calibration), *self.front)
        if not (small := [each for each in front if each.formula.size <= int(version)]):
            sizes = ", ".join(map(str, sorted({each.formula.size for each in front})))
            raise GenmodelError(f"the model has no formula of size {version} or less: its sizes are {sizes}")
        return self._with(max(small, key=lambda each: each.formula.size))

    def _with(self, version: Version) -> Self:
        constants = self.constants if version.formula == self.formula else None
        return replace(self, formula=version.formula, calibration=version.calibration, constants=constants)

    def __str__(self) -> str:
        return str(self.formula)

    def __repr__(self) -> str:
        target = "" if self.target is None else f" of {self.target}" + (f" = {self.event}" if self.binary else "")
        return f"<Model{target}, {counted(self.formula.size, 'node')}>\n{self.formula}"

"""What a caller can ask of the search. Light to import: no DEAP, no NumPy."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from genmodel.errors import GenmodelError

OBJECTIVES = ("likelihood", "auc", "gini", "spearman", "lift", "mse")
STYLES = ("auto", "additive", "plain", "free")
FREE_NODES = 100  # the size cap of a free formula, unless `max_nodes` is given


@dataclass(frozen=True)
class Objective:
    """A fitness of your own: `function(target, scores, weights)` gives a number, `weights` being None if unweighted."""

    function: Callable[..., float]
    maximize: bool


@dataclass(frozen=True)
class Evolution:
    """The researcher's settings. None leaves a number to the search, which sets it by the fitness and the table."""

    population: int | None = None
    generations: int | None = None  # replaces the work budget
    tournament: int = 3  # 1 makes selection random
    crossover: float = 0.3  # the share of children that are crossed; the rest are mutated
    customize: Callable[[Any], None] | None = None  # is handed the DEAP toolbox, to register operators of its own
    callback: Callable[[Any], bool | None] | None = None  # is handed each `Generation`; True stops the search
    checkpoint: str | Path | None = None  # the search saves itself here, and resumes from here

    def __post_init__(self) -> None:
        _require_count("population", self.population, 2)
        _require_count("generations", self.generations, 1)
        _require_count("tournament", self.tournament, 1)
        if not (isinstance(self.crossover, Real) and 0 <= self.crossover <= 1):
            raise GenmodelError(f"crossover must be a share from 0 to 1, not {self.crossover!r}")


@dataclass(frozen=True)
class Options:
    """The search's options, under the names that the command line and the estimators use too."""

    objective: str | Objective = "likelihood"
    depth: float = 0.1  # the top share of rows that lift is measured on
    max_nodes: int | None = None  # None leaves a card to be bounded by its lines
    max_terms: int | None = None  # 1, with an objective other than likelihood, evolves one free-form tree
    primitives: Sequence[str] | None = None
    effort: float = 1.0
    max_time: float | None = None
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    start: Any = None  # a Formula, or its text, to start from
    seed: int = 0
    n_jobs: int = -1
    evolution: Evolution = field(default_factory=Evolution)
    style: str = "auto"

    def __post_init__(self) -> None:
        if not isinstance(self.objective, Objective) and self.objective not in OBJECTIVES:
            raise GenmodelError(
                f"unknown objective {self.objective!r}: choose from {', '.join(OBJECTIVES)}, "
                "or give genmodel.Objective(function, maximize=True or False)"
            )
        if self.style not in STYLES:
            raise GenmodelError(f"unknown style {self.style!r}: choose from {', '.join(STYLES)}")
        _require_count("max_nodes", self.max_nodes, 1)
        _require_count("max_terms", self.max_terms, 1)
        _require_count("seed", self.seed, 0)
        for name in ("effort", "max_time", "depth"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise GenmodelError(f"{name} must be a number above 0, not {value!r}")
        if self.depth > 1:
            raise GenmodelError(f"depth is a share of the rows, such as 0.1 for the top 10%, not {self.depth!r}")
        for name in ("increasing", "decreasing", "primitives"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, (value,))
        if both := sorted(set(self.increasing) & set(self.decreasing)):
            raise GenmodelError(f"column {both[0]!r} cannot be both increasing and decreasing")

    @property
    def node_cap(self) -> int:
        """The greatest size of a free formula or a law."""
        return self.max_nodes or FREE_NODES

    @property
    def free_form(self) -> bool:
        return self.max_terms == 1 and self.objective != "likelihood"


def _require_count(name: str, value: Any, least: int) -> None:
    if value is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise GenmodelError(f"{name} must be a whole number of at least {least}, not {value!r}")

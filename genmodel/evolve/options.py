"""What a caller can ask of the search. Light to import: no DEAP, no NumPy."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

lazy from msgspec import Meta

from genmodel.errors import GenmodelError
from genmodel.evolve.validation import check_fields

OBJECTIVES = ("likelihood", "auc", "gini", "spearman", "lift", "mse")
STYLES = ("auto", "additive", "plain", "free")
FREE_NODES = 100  # the size cap of a free formula, unless `max_nodes` is given

# Each kind of value, with the words that an error message uses for it.
type Count = Annotated[int, Meta(ge=1), "a whole number of at least 1"]
type Population = Annotated[int, Meta(ge=2), "a whole number of at least 2"]
type Seed = Annotated[int, Meta(ge=0), "a whole number of at least 0"]
type Jobs = Annotated[int, "a whole number, or -1 for all cores"]
type Positive = Annotated[float, Meta(gt=0, le=sys.float_info.max), "a number above 0"]
type Share = Annotated[float, Meta(ge=0, le=1), "a share from 0 to 1"]
type Depth = Annotated[float, Meta(gt=0, le=1), "a share of the rows, such as 0.1 for the top 10%"]
type Names = Annotated[Sequence[str], "a name or a list of names"]
type Terms = Annotated[Sequence[str], "a term or a list of terms, as text"]
type Switch = Annotated[bool, "True or False"]


@dataclass(frozen=True)
class Objective:
    """A fitness of your own: `function(target, scores, weights)` gives a number, `weights` being None if unweighted."""

    function: Callable[..., float]
    maximize: bool


@dataclass(frozen=True)
class Evolution:
    """The researcher's settings. None leaves a number to the search, which sets it by the fitness and the table."""

    population: Population | None = None
    generations: Count | None = None  # replaces the work budget
    tournament: Count = 3  # 1 makes selection random
    crossover: Share = 0.3  # the share of children that are crossed; the rest are mutated
    customize: Callable[[Any], None] | None = None  # is handed the DEAP toolbox, to register operators of its own
    callback: Callable[[Any], bool | None] | None = None  # is handed each `Generation`; True stops the search
    checkpoint: str | Path | None = None  # the search saves itself here, and resumes from here

    def __post_init__(self) -> None:
        check_fields(self)


@dataclass(frozen=True)
class Options:
    """The search's options, under the names that the command line and the estimators use too."""

    objective: str | Objective = "likelihood"
    depth: Depth = 0.1  # the top share of rows that lift is measured on
    max_nodes: Count | None = None  # None leaves a card to be bounded by its lines
    max_terms: Count | None = None  # 1, with an objective other than likelihood, evolves one free-form tree
    primitives: Names | None = None
    effort: Positive = 1.0
    max_time: Positive | None = None
    increasing: Names = ()
    decreasing: Names = ()
    start: Any = None  # a Formula, or its text, to start from
    seed: Seed = 0
    n_jobs: Jobs | None = -1
    evolution: Evolution = field(default_factory=Evolution)
    style: str = "auto"
    lock: Terms = ()  # in every formula, as they are written; only their weights are estimated
    ban: Terms = ()  # terms, columns, or pairs of columns written `a:b`
    steps: Switch = False  # every line is a step function
    neutral_blanks: Switch = False  # a blank scores as its line's training average

    def __post_init__(self) -> None:
        if not isinstance(self.objective, Objective) and self.objective not in OBJECTIVES:
            raise GenmodelError(
                f"unknown objective {self.objective!r}: choose from {', '.join(OBJECTIVES)}, "
                "or give genmodel.Objective(function, maximize=True or False)"
            )
        if self.style not in STYLES:
            raise GenmodelError(f"unknown style {self.style!r}: choose from {', '.join(STYLES)}")
        for name in ("increasing", "decreasing", "primitives", "lock", "ban"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, (value,))
        check_fields(self)
        if both := sorted(set(self.increasing) & set(self.decreasing)):
            raise GenmodelError(f"column {both[0]!r} cannot be both increasing and decreasing")
        if self.needs_card and (self.style == "free" or self.is_one_tree):
            raise GenmodelError(
                f"{'steps' if self.steps else 'neutral_blanks'} applies to the lines of a card, which a free formula "
                "or a single tree does not have: use the style additive or plain"
            )

    @property
    def is_one_tree(self) -> bool:
        return self.free_form and self.style in ("auto", "free")

    @property
    def needs_card(self) -> bool:
        return self.steps or self.neutral_blanks

    @property
    def node_cap(self) -> int:
        """The greatest size of a free formula or a law."""
        return self.max_nodes or FREE_NODES

    @property
    def free_form(self) -> bool:
        return self.max_terms == 1 and self.objective != "likelihood"

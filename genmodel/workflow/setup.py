"""What the user says of a table, and what a method asks of it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal

import numpy as np

from genmodel.errors import GenmodelError
from genmodel.table.column import Column
from genmodel.table.options import ReadOptions
from genmodel.table.rows import require_weight_kind
from genmodel.workflow.declarations import Declarations


@dataclass(frozen=True)
class Setup(Declarations):
    """What the columns mean, how the rows were drawn, and what acting on a row is worth."""

    target: str
    positive: Any = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    test: Any = None
    population_rate: float | None = None
    cost: float | None = None
    value: float | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    weight_kind: Literal["count", "relative"] | None = None
    independent: bool = False  # True stops the search for copies, keys and time order

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("drop", "keep"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, (value,))
        for name, top in (("population_rate", 1), ("cost", np.inf), ("value", np.inf)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < top):
                wanted = "a share between 0 and 1, such as 0.02" if top == 1 else "a number above 0"
                raise GenmodelError(f"{name} must be {wanted}, not {value!r}")
        require_weight_kind(self.weight_kind)
        if self.weight_kind is not None and self.weight is None:
            raise GenmodelError("a kind of weight needs weights: name their column with --weight")
        if self.value is not None and self.cost is None:
            raise GenmodelError("a value needs a cost to be set against: give the cost of acting on one row")
        if self.time is not None and self.test is not None:
            raise GenmodelError("give a time column or a test file, not both: each says which rows are judged")


@dataclass(frozen=True)
class Needs:
    """What a method asks of the table."""

    columns: Callable[[Collection[str]], Collection[str]] = lambda _: ()  # of all, those that must be predictors
    categories: Sequence[str] = ()
    trusted: bool = False  # the user wrote the terms: their columns are not screened, and may be the group or the time
    kinds: Mapping[str, Column] | None = None  # a model's columns, which are read as it reads them. No others predict


NO_NEEDS = Needs()

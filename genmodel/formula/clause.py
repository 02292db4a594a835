"""What a formula's `where` clause says about one column or expression."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from genmodel.formula.tree import Node


@dataclass(frozen=True)
class Clause:
    """Applied in this order, wherever its subject occurs: date conversion, fill (of blanks and codes), cap."""

    origin: date | None = None  # the column holds dates, read as days (with their fraction) since this one
    fill: float | str | None = None  # stands in for a blank; a level for a category, "" being no level at all
    held: tuple[float, float] | None = None  # one end may be infinite: "at least 0", "at most 1"
    codes: tuple[float, ...] = ()  # values of a column that are not amounts, and so take the fill


Clauses = Mapping[Node, Clause]

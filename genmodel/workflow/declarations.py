"""What a user may declare of the target and the levels: exposure, offset, stated errors, family and orders."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from genmodel.errors import GenmodelError, counted, quoted
from genmodel.table import families, ordered
from genmodel.table.options import ReadOptions
from genmodel.table.reading import Table
from genmodel.table.rows import Rows

COLUMN_ROLES = ("exposure", "offset", "sigma")  # each names a column that is no predictor


@dataclass(frozen=True, kw_only=True)
class Declarations:
    exposure: str | None = None
    offset: str | None = None
    sigma: str | None = None
    family: str | None = None
    ordered: Any = ()  # texts such as "size=small,large", or a mapping from columns to their levels

    def __post_init__(self) -> None:
        for role in COLUMN_ROLES:
            if not isinstance(name := getattr(self, role), str | None):
                raise GenmodelError(f"{role} takes the name of a column, not a {type(name).__name__}")
        family, _ = families.parse(self.family)
        if self.sigma is not None and (self.exposure is not None or family not in (None, "normal")):
            other = "--exposure" if self.exposure is not None else f"--family {family}"
            raise GenmodelError(f"give --sigma or {other}, not both: each says how precise a row is")

    @property
    def of_an_amount(self) -> str | None:
        """An option that makes the target an amount, even if it has only two values, as a count of claims may."""
        return next((name for name in ("exposure", "family", "sigma") if getattr(self, name) is not None), None)

    def columns(self) -> dict[str, str]:
        """By role, the column that was named for it."""
        return {role: name for role in COLUMN_ROLES if (name := getattr(self, role)) is not None}

    def reading_levels(self, reading: ReadOptions, *others: str) -> ReadOptions:
        """These options, under which the ordered columns and the `others` are categories even if they hold numbers."""
        return replace(reading, category=(*reading.category, *ordered.columns(self.ordered), *others))

    def applied(self, rows: Rows, table: Table, usable: np.ndarray, target: str | None) -> Rows:
        """`rows`, which are the `usable` ones of `table`, with all that was declared but the orders."""
        cells = {role: table.frame[table.find(name)] for role, name in self.columns().items()}
        family, power = families.parse(self.family)
        rows, weights = replace(rows, family=family, power=power), 1.0 if rows.weights is None else rows.weights
        if "exposure" in cells:
            exposures = families.exposures(cells["exposure"], usable)[usable]
            rows = replace(rows, target=rows.target / exposures, weights=weights * exposures, exposed=True)
        if "sigma" in cells:
            if rows.weights is not None:
                raise GenmodelError("give --sigma or weights, not both: the stated errors weigh the rows")
            rows = replace(rows, weights=_precisions(cells["sigma"][usable]), sigma=True)
        if (offset := cells.get("offset")) is not None:
            rows = replace(rows, frame=rows.frame.assign(**{offset.name: offset[usable]}), offset=offset.name)
        families.require_possible(rows, target)
        return rows

    def orders(self, table: Table, predictors: pd.DataFrame) -> Mapping[str, tuple[str, ...]]:
        orders = ordered.parse(self.ordered, table.frame)
        return frozendict({name: levels for name, levels in orders.items() if name in predictors})


def _precisions(errors: pd.Series) -> np.ndarray:
    name = quoted(errors.name)
    if errors.dtype.kind != "f":
        raise GenmodelError(f"the errors in {name} must be numbers: standard deviations, in the target's units")
    values = errors.to_numpy(float)
    if bad := int(np.count_nonzero(~(values > 0))):
        raise GenmodelError(
            f"the error {name} is blank, 0 or less in {counted(bad, 'row')}: --sigma needs a standard deviation "
            "above 0 for each row. Correct or remove those rows"
        )
    return values**-2.0

"""A data set of an experiment, and its splits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
lazy from sklearn.model_selection import GroupShuffleSplit, train_test_split

from genmodel.errors import GenmodelError
from genmodel.runner.fingerprint import content, digest
from genmodel.table.column import Column
from genmodel.table.rows import Rows


@dataclass(frozen=True, eq=False, init=False)
class Data(Rows):
    """Rows that are ready to fit: floats, categories and dates, with blanks. A target of zeros and ones is binary.

    The other fields of `Rows`, such as `weight_kind` and `codes`, are given by keyword.
    """

    seeds: Sequence[int] | None = None  # in place of the plan's
    names: tuple[str, str | None] = ("target", None)  # of the target and its event, for saved models
    columns: Mapping[str, Column] | None = None  # how the file was read, so that saved models read it alike
    roles: Mapping[str, Any] = frozendict()  # fields of `Roles`, such as the weight column, for saved models

    def __init__(
        self,
        frame: pd.DataFrame,
        target: Any,
        weights: Any = None,
        groups: Any = None,
        seeds: Sequence[int] | None = None,
        names: tuple[str, str | None] = ("target", None),
        *,
        columns: Mapping[str, Column] | None = None,
        roles: Mapping[str, Any] = frozendict(),
        **others: Any,
    ) -> None:
        target = np.asarray(target, float)
        weights = None if weights is None else np.asarray(weights, float)
        groups = None if groups is None else np.asarray(groups)
        if any(values is not None and len(values) != len(frame) for values in (target, weights, groups)):
            raise GenmodelError("the target, weights and groups must have one value for each row")
        if not np.isfinite(target).all():
            raise GenmodelError("the target has blanks")
        if len(np.unique(target)) < 2:
            raise GenmodelError("the target is constant: there is nothing to rank")
        if weights is not None and not (np.isfinite(weights) & (weights >= 0)).all():
            raise GenmodelError("a weight is blank, infinite or negative")
        others.setdefault("binary", bool(np.isin(target, (0, 1)).all()))
        super().__init__(frame, target, weights=weights, groups=groups, **others)
        vars(self).update(seeds=seeds, names=names, columns=columns, roles=roles)

    @cached_property
    def fingerprint(self) -> str:
        return digest(*map(content, row_fields(self).values()), self.names, self.columns, self.roles)

    def split(self, holdout: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the training rows and of the held-out ones, exactly as scikit-learn draws them."""
        rows = np.arange(len(self), dtype=np.int32)
        try:
            if self.groups is not None:
                splitter = GroupShuffleSplit(1, test_size=holdout, random_state=seed)
                return next(splitter.split(rows, groups=self.groups))
            strata = self.target if self.binary else None
            train, test = train_test_split(rows, test_size=holdout, random_state=seed, stratify=strata)
        except ValueError as error:
            raise GenmodelError(f"too few rows, events or groups to hold out {holdout:.0%}") from error
        return train, test

    def part(self, positions: np.ndarray) -> Rows:
        """One side of a split. Unlike a data set, it may have a constant target."""
        rows = Rows(**row_fields(self)).take(positions)
        return replace(rows, frame=rows.frame.reset_index(drop=True))


def row_fields(rows: Rows) -> dict[str, Any]:
    """The fields of `Rows` by name, without those that a subclass adds."""
    return {field.name: getattr(rows, field.name) for field in fields(Rows)}

"""What a method is handed, and what it hands back. A method is any function `(trial, **options) -> Fitted`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from genmodel.table.column import Column
from genmodel.table.rows import Rows
lazy from genmodel.model import Model


@dataclass(frozen=True, eq=False, init=False)
class Trial(Rows):
    """The training rows of one split. A method never sees a held-out target.

    The other fields of `Rows`, such as `weight_kind` and `codes`, are given by keyword.
    """

    data: str = ""  # the data set's name
    seed: int = 0
    threads: int = 1
    key: str = ""  # names this run's files
    names: tuple[str, str | None] = ("target", None)  # of the target and its event
    columns: Mapping[str, Column] | None = None  # how the file was read, if there was one
    roles: Mapping[str, Any] = frozendict()  # fields of `Roles`, such as the weight column, for saved models

    def __init__(
        self,
        data: str,
        frame: pd.DataFrame,
        target: np.ndarray,
        binary: bool,
        weights: np.ndarray | None = None,
        groups: np.ndarray | None = None,
        seed: int = 0,
        threads: int = 1,
        key: str = "",
        names: tuple[str, str | None] = ("target", None),
        *,
        columns: Mapping[str, Column] | None = None,
        roles: Mapping[str, Any] = frozendict(),
        **others: Any,
    ) -> None:
        super().__init__(frame, target, binary, weights, groups, **others)
        vars(self).update(data=data, seed=seed, threads=threads, key=key, names=names, columns=columns, roles=roles)


@dataclass
class Fitted:
    """Only `score` is needed. It maps predictors to scores, which for a continuous target are predicted amounts."""

    score: Callable[[pd.DataFrame], Any]
    size: int | None = None
    formula: str | None = None
    model: Model | None = None  # is saved, and its variables and terms are counted
    history: list[dict[str, Any]] = field(default_factory=list)  # a record for each generation
    columns: dict[str, Any] = field(default_factory=dict)  # numbers or text of your own, for the run's row
    seconds: float | None = None  # the time to fit, if not that of the whole call


type Method = Callable[..., Fitted]

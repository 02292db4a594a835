"""What a method is handed, and what it hands back. A method is any function `(trial, **options) -> Fitted`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from genmodel.model import Model


@dataclass(frozen=True)
class Trial:
    """The training rows of one split. A method never sees a held-out target."""

    data: str  # the data set's name
    frame: pd.DataFrame  # predictors: floats, categories and dates, with blanks
    target: np.ndarray  # floats; 0 and 1 if binary
    binary: bool
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    seed: int = 0
    threads: int = 1
    key: str = ""  # names this run's files
    names: tuple[str, str | None] = ("target", None)  # of the target and its event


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


Method = Callable[..., Fitted]

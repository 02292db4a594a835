"""What the runners of all engines share."""

import ast
import csv
import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from genmodel import GenmodelWarning
from genmodel.export import export
from genmodel.model import Model

ADDED = re.compile(r"(score|probability|prediction|(reason|effect|term)_\d+)(_1)?")
_LITERAL = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""


@dataclass(frozen=True)
class File:
    """A CSV file for an engine's own loader. A loader that guesses no types is given these, and text otherwise."""

    path: Path
    types: dict[str, str] = field(default_factory=dict)  # as PostgreSQL names them

    def text(self) -> pd.DataFrame:
        with self.path.open(encoding="utf-8", newline="") as file:
            header, *rows = csv.reader(file)
        return pd.DataFrame(rows, columns=header, dtype=object)


type Rows = pd.DataFrame | File


def exported(model: Model, to: str, **options: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "in this export", GenmodelWarning)
        return export(model, to, **options)


def renamed(text: str) -> dict[str, str]:
    """The mapping of names that an export's opening comment shows."""
    pairs = re.findall(f"Column {_LITERAL} is named {_LITERAL} here", text)
    return {ast.literal_eval(old): ast.literal_eval(new) for old, new in pairs}


def cells(frame: pd.DataFrame) -> list[list[Any]]:
    """The rows as plain Python values, with None for a blank."""
    return [
        [None if pd.isna(cell) else cell.to_pydatetime() if isinstance(cell, pd.Timestamp) else cell for cell in row]
        for row in frame.astype(object).to_numpy().tolist()
    ]


def typed(added: pd.DataFrame) -> pd.DataFrame:
    """An export's outputs, which are numbers but for the reasons."""
    return added.astype({name: "str" if name.startswith("reason_") else float for name in added})

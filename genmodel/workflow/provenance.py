"""What a report needs to be a record of its fit: which data, and which options."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from genmodel.formula import Formula
from genmodel.table.sources import is_path


def fingerprint(source: Any, frame: pd.DataFrame) -> str:
    """The SHA-256 of a file, as `sha256sum` gives it; of any other table, that of its typed `frame`."""
    if is_path(source) and source != "-" and (path := Path(source).expanduser()).is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    digest = hashlib.sha256()
    for name, cells in frame.items():
        category = isinstance(cells.dtype, pd.CategoricalDtype)
        digest.update(ascii((name, str(cells.dtype), cells.cat.categories.tolist() if category else None)).encode())
        digest.update(np.ascontiguousarray(cells.cat.codes if category else cells).view(np.uint8))
    return digest.hexdigest()


def as_given(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that were given, as JSON values. Those of `reading` and `evolution` stand beside the others."""
    given: dict[str, Any] = {}
    for name, value in settings.items():
        if name in ("reading", "evolution") and is_dataclass(value):
            own = ((field, getattr(value, field.name)) for field in fields(value))
            given |= as_given({field.name: each for field, each in own if each != field.default})
        elif name == "test" and value is not None and not is_path(value):
            given[name] = "a table in memory"
        elif (plain := _plain(value)) is not None and plain is not False and plain not in ([], {}):
            given[name] = plain
    return given


def _plain(value: Any) -> Any:
    match value:
        case np.generic():
            return _plain(value.item())
        case None | str() | bool() | int() | float():
            return value
        case Formula() | PurePath():
            return str(value)
        case Mapping():
            return {str(name): _plain(each) for name, each in value.items()}
        case list() | tuple():
            return list(map(_plain, value))
    return getattr(value, "__name__", f"<{type(value).__name__}>")

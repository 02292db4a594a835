"""A formula's fitted constants with their uncertainty, as plain data."""

import math
from dataclasses import astuple, dataclass, fields

import pandas as pd

_FIGURES = ["value", "standard_error", "low", "high"]


@dataclass(frozen=True)
class Constant:
    """A figure that could not be determined is None."""

    name: str
    value: float | None
    standard_error: float | None
    low: float | None  # of the 95% interval
    high: float | None
    line: str = ""  # the columns of the line that it is on


@dataclass(frozen=True)
class Constants:
    entries: tuple[Constant, ...]
    method: str = ""  # a sentence on how the errors were computed

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Constants:
        """The inverse of `frame`."""
        lines = frame["line"] if "line" in frame else [""] * len(frame)
        entries = (
            Constant(str(name), *(value if math.isfinite(value) else None for value in figures), str(line))  # type: ignore[call-arg, arg-type]
            for name, figures, line in zip(frame.index, frame[_FIGURES].to_numpy(float).tolist(), lines)
        )
        return cls(tuple(entries), frame.attrs.get("method", ""))

    def frame(self) -> pd.DataFrame:
        """Indexed by name, with NaN for what was not determined, and the method in `attrs`."""
        table = pd.DataFrame(map(astuple, self.entries), columns=[each.name for each in fields(Constant)])
        table = table.astype(dict.fromkeys(_FIGURES, float)).set_index("name")
        table.attrs["method"] = self.method
        return table

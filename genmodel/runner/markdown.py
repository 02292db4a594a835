"""Tables as Markdown, in which every name stays text."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd
from tabulate import tabulate


def markdown(table: pd.DataFrame, formats: Mapping[str, str] | None = None, default: str = ".3f") -> str:
    """The table without its index. `formats` holds format specifications by column; other floats take `default`."""
    columns, sides = [], []
    for name, values in table.items():
        numeric = pd.api.types.is_numeric_dtype(values)
        spec = (formats or {}).get(str(name), default if values.dtype.kind == "f" else ",")
        columns.append(
            ["" if pd.isna(value) else format(value, spec) if numeric else escape(value) for value in values]
        )
        sides.append("right" if numeric else "left")
    # Without `disable_numparse`, a name such as 007 or 1e5 would be rewritten as a number.
    return tabulate(list(zip(*columns)), list(map(escape, table)), "pipe", colalign=sides, disable_numparse=True)


def escape(value: Any) -> str:
    """Marks that stand alone, as in `a * b`, or an underscore inside a word, mean nothing to Markdown and are left."""
    text = "".join(char if char.isprintable() else " " for char in str(value))
    return re.sub(r"[\\`|\[\]&~$]|<(?!=? )|(?<! )\*|\*(?! )|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)

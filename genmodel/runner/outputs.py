"""The reports in a results folder. An experiment replaces these and no other file, so it must know its own."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from genmodel.errors import GenmodelError
from genmodel.table.files import replacing, require_safe
from genmodel.table.writing import inert

SUMMARY = "summary.md"
# Each picture, with the column that it shows.
PICTURES = {"convergence.png": "loss", "growth.png": "size", "by_size.png": "size", "by_time.png": "seconds"}
PICTURE_MARK = "genmodel experiment"  # in a picture's metadata
_FIRST_LINES = {
    "runs.csv": rb"data,setting,seed,.*formula,model,warning,error,key",
    "history.csv": rb"data,setting,seed(,.*)?",
    "recurrence.csv": rb"data,setting,kind,part,seeds,share",
    "tests.csv": rb"data,setting,against,difference,low,high,wins,losses,p",
    SUMMARY: rb"# Held-out .+, [\d,]+ runs",
}
_HEAD = 2**16  # the bytes by which a file is known


def require_replaceable(folder: Path, inputs: Collection[Any]) -> None:
    """Stop if a report would replace one of `inputs`, or a file that no experiment wrote."""
    for name in (*_FIRST_LINES, *PICTURES):
        path = folder / name
        if path.exists():
            require_safe(path, None, inputs)
            if not (path.is_file() and _is_report(path)):
                raise GenmodelError(
                    f"cannot write {path}: it is not an experiment's report, and would be lost. "
                    "Name another folder for the results, or move that file"
                )


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD)
    if not head:
        return True  # nothing would be lost
    if path.name in _FIRST_LINES:
        return bool(re.fullmatch(_FIRST_LINES[path.name], head.splitlines()[0]))
    summary = path.with_name(SUMMARY)  # which is checked before the pictures
    shown = summary.exists() and picture_link(path.name).encode() in summary.read_bytes()
    return PICTURE_MARK.encode() in head or (shown and b"Matplotlib" in head)


def picture_link(name: str) -> str:
    return f"![{Path(name).stem}]({name})"


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """As CSV, in which no name or message is live in a spreadsheet. Formulas stay as they are, to be parsed again."""
    texts = [name for name in table.select_dtypes(["str", "object"]) if name not in ("formula", "part")]
    table = table.assign(**{name: table[name].map(_inert) for name in texts}).rename(columns=_inert)
    write_text(path, table.to_csv(index=False, lineterminator="\n"))


def _inert(cell: Any) -> Any:
    return inert(pa.scalar(cell)).as_py() if isinstance(cell, str) and not cell[:1].isalnum() else cell

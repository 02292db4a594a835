"""What kind of thing an existing file holds, so that an output replaces only its like."""

import csv
import re
import zlib
from pathlib import Path
from typing import Literal
lazy import zipfile

type Kind = Literal[
    "model",
    "report",
    "csv",
    "sql",
    "excel",
    "sas",
    "python",
    "c",
    "sympy",
    "latex",
    "scorecard",
    "workbook",
    "text",
    "binary",
]

DESCRIPTIONS: frozendict[str, str] = frozendict(
    model="a model",
    report="an HTML page",
    csv="a table",
    sql="SQL",
    excel="an exported workbook",
    sas="a SAS program",
    python="Python code",
    c="C code",
    sympy="a SymPy expression",
    latex="LaTeX",
    scorecard="a scorecard",
    workbook="a workbook",
    text="other text",
    binary="binary data",
)
_HEAD = 1 << 20  # bytes that are looked at
_ROWS = 20
_EXPORTS: tuple[Kind, ...] = ("sql", "sas", "python", "c", "sympy", "latex")
_LANGUAGES: dict[str, tuple[Kind, ...]] = {
    ".sql": ("sql",),
    ".sas": ("sas",),
    ".py": ("python", "sympy"),
    ".c": ("c",),
    ".h": ("c",),
    ".tex": ("latex",),
}
_EXPORTED = re.compile(r"(--|#|/\*|%) Written by genmodel|\\begin\{aligned\}|.*\bSymbol\(['\"]|[-+.e0-9]+\s*\Z")


def kinds_of(path: Path) -> tuple[Kind, ...]:
    """What a regular file can be taken for, the likeliest first; nothing if it is empty.

    The content decides. The suffix only tells apart kinds of plain text that the content leaves open.
    """
    with path.open("rb") as file:
        head = file.read(_HEAD)
    if head.startswith(b"PK\x03\x04"):
        return (_archive(path),)
    suffix = path.suffix.lower()
    if head.startswith(b"\x1f\x8b"):
        try:
            head, suffix = zlib.decompressobj(wbits=31).decompress(head, _HEAD), Path(path.stem).suffix.lower()
        except zlib.error:
            return ("binary",)
    elif suffix in (".bz2", ".zst", ".lz4") and path.stem.lower().endswith(".csv"):  # `score` writes these too
        return ("csv",)
    if b"\0" in head[:4096]:
        return ("binary",)
    text = head.decode("utf-8-sig", "replace").lstrip()
    return _kinds_of_text(text, suffix) if text else ()


def _kinds_of_text(text: str, suffix: str) -> tuple[Kind, ...]:
    if re.match(r'\{\s*["}]|\[\s*[\[{"]', text):
        is_model = text[0] == "{" and re.search(r'"format"\s*:\s*\d', text) and re.search(r'"formula"\s*:', text)
        return ("model",) if is_model else ("text",)
    if re.match(r"<(!doctype html|html)", text, re.IGNORECASE):
        return ("report",)
    if re.match(r"Scorecard\r?\nWritten by genmodel|line,variable,kind,bin,low,high,", text):
        return ("scorecard",)
    if _EXPORTED.match(text):
        return _LANGUAGES.get(suffix, _EXPORTS)
    if suffix in (".csv", ".tsv") or _is_table(text):
        return ("csv",)
    return _LANGUAGES.get(suffix, ("text",))


def _is_table(text: str) -> bool:
    """Whether some delimiter splits the first rows into equal numbers of cells."""
    lines = text[: csv.field_size_limit()].splitlines(keepends=True)
    for delimiter in ",;\t|":
        rows = [row for row, _ in zip(filter(None, csv.reader(lines, delimiter=delimiter)), range(_ROWS))]
        whole = rows[:-1] if len(text) > csv.field_size_limit() and len(rows) > 1 else rows
        is_prose = len(rows) == 1 and f"{delimiter} " in text
        if len(rows[0]) > 1 and rows[0][-1] and len(set(map(len, whole))) == 1 and not is_prose:
            return True
    return False


def _archive(path: Path) -> Kind:
    try:
        with zipfile.ZipFile(path) as archive, archive.open("xl/workbook.xml") as index:
            sheets = re.findall(rb'<sheet name="([^"]*)"', index.read(_HEAD))
    except zipfile.BadZipFile, zlib.error, KeyError:
        return "binary"
    return "excel" if sheets[:2] == [b"Scores", b"Formula"] or sheets[:1] == [b"Scorecard"] else "workbook"

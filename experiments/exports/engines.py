"""Running exports in real engines, as a user would. Each engine scores one frame or file with any number of models.

`.ci/engines` installs them, and gives the servers' ports on loopback in the environment.
"""

import ctypes
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import openpyxl

from experiments.exports.common import ADDED, File, Rows, cells, exported, typed
from experiments.exports.databases import database
from genmodel import table
from genmodel.model import Model

Engine = Callable[..., list[pd.DataFrame]]  # (models, frame, **options) -> the columns that each export adds
_STRICT_C = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror")


_PYTHON_RUNNER = """
import json, pickle, runpy, sys
rows = pickle.load(sys.stdin.buffer)
answers = []
for path in sys.argv[1:]:
    found = runpy.run_path(path)
    called = [name for name in ("score", "probability", "prediction") if name in found]
    more = found.get("terms") or found.get("reasons") or (lambda row: {})
    answers.append([{name: found[name](row) for name in called} | more(row) for row in rows])
json.dump(answers, sys.stdout)
"""


def python(models: Sequence[Model], rows: Rows, **options: Any) -> list[pd.DataFrame]:
    """A fresh interpreter that can import nothing but the standard library."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"model{i}.py") for i in range(len(models))]
        for path, model in zip(paths, models):
            path.write_bytes(exported(model, "python", **options).encode())
        frame = rows.text() if isinstance(rows, File) else rows
        given = pickle.dumps([dict(zip(frame, row)) for row in cells(frame)])
        answers = _run(sys.executable, "-I", "-S", "-c", _PYTHON_RUNNER, *paths, given=given)
    return [typed(pd.DataFrame(answer)) for answer in json.loads(answers)]


def c(models: Sequence[Model], rows: Rows, **options: Any) -> list[pd.DataFrame]:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for i, model in enumerate(models):
            library = f"{folder}/model{i}.so"
            _run(
                "cc",
                *_STRICT_C,
                "-shared",
                "-fPIC",
                "-xc",
                "-",
                "-o",
                library,
                "-lm",
                given=exported(model, "c", **options).encode(),
            )
            results.append(_call(ctypes.CDLL(library), model, _parsed(rows, model)))
    return results


def _parsed(rows: Rows, model: Model) -> pd.DataFrame:
    """C has no loader: its caller parses numbers and dates, and passes a category's text as it is."""
    if not isinstance(rows, File):
        return rows
    quantities = {name: column for name, column in model.inputs.items() if column.kind != "category"}
    # Declared numbers and dates are left for the export to find.
    words = {name: replace(each, blanks=tuple(filter(str.isalpha, each.blanks))) for name, each in quantities.items()}
    return rows.text().assign(**table.conform(rows.path, words))


def _call(library: Any, model: Model, frame: pd.DataFrame) -> pd.DataFrame:
    def argument(cell: Any, kind: str) -> Any:
        if kind == "category":
            return ctypes.c_char_p(None if cell is None else str(cell).encode())
        if cell is None or not str(cell).strip():
            return ctypes.c_double(np.nan)
        return ctypes.c_double(pd.Timestamp(cell).timestamp() if kind == "date" else float(cell))

    kinds = [column.kind for column in model.used.values()]
    rows = [list(map(argument, row, kinds, strict=False)) for row in cells(frame[list(model.used)])]
    if hasattr(library, "terms"):
        out = np.empty((len(rows), len(model.formula.terms)))
        for row, values in zip(rows, out):
            library.terms(*row, values.ctypes)
        return pd.DataFrame(out, columns=[f"term_{j + 1}" for j in range(out.shape[1])])
    library.score.restype = ctypes.c_double
    added = {"score": [library.score(*row) for row in rows]}
    for name in "probability", "prediction":
        if function := getattr(library, name, None):
            function.restype = ctypes.c_double
            exposures = cells(frame[[model.roles.exposure] if model.roles.exposure else []]) or [[]] * len(frame)
            added[name] = [
                function(ctypes.c_double(score), *(argument(cell, "number") for cell in exposure))
                for score, exposure in zip(added["score"], exposures)
            ]
    return pd.DataFrame(added)


def libreoffice(models: Sequence[Model], rows: Rows, **options: Any) -> list[pd.DataFrame]:
    """The cells are typed over the sheet's. Saving drops the cached values, so all are worked out anew."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(rows, File):
            _convert(folder, "--infilter=CSV:44,34,76", rows.path)
            header, *given = openpyxl.load_workbook(Path(folder, "done", f"{rows.path.stem}.xlsx")).active.values
        else:
            header, given = list(rows), cells(rows)
        empty = pd.DataFrame(None, range(len(given)), list(header))
        paths = [Path(folder, f"model{i}.xlsx") for i in range(len(models))]
        for path, model in zip(paths, models):
            path.write_bytes(exported(model, "excel", rows=empty, **options))
            book = openpyxl.load_workbook(path)
            for row, values in zip(book["Scores"].iter_rows(2), given):
                for cell, value in zip(row, values):
                    cell.value = value
                    cell.data_type = "s" if isinstance(value, str) else cell.data_type
            book.save(path)
        _convert(folder, *paths)
        return [workbook_values(Path(folder, "done", path.name), len(header)) for path in paths]


def _convert(folder: str, *arguments: Any) -> None:
    profile = f"-env:UserInstallation={Path(_profile().name).as_uri()}"
    _run("soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", f"{folder}/done", *arguments)


@cache
def _profile() -> tempfile.TemporaryDirectory[str]:
    """LibreOffice's settings, apart from the user's own. Making them takes longer than a run."""
    return tempfile.TemporaryDirectory()


def workbook_values(source: Any, given: int) -> pd.DataFrame:
    """The values that a workbook holds for its outputs, which follow the `given` columns."""
    header, *rows = openpyxl.load_workbook(source, data_only=True)["Scores"].iter_rows(
        min_col=given + 1, values_only=True
    )
    added = {name: [row[j] for row in rows] for j, name in enumerate(header) if ADDED.fullmatch(str(name))}
    return pd.DataFrame({name: [np.nan if v in (None, "") else float(v) for v in added[name]] for name in added})


def _run(*command: Any, given: bytes = b"") -> bytes:
    done = subprocess.run(list(map(str, command)), input=given, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stderr.decode(errors='replace')}")
    return done.stdout


ENGINES: dict[str, Engine] = {
    **{
        name: partial(database, name)
        for name in ("sqlite", "duckdb", "postgres", "mysql", "mariadb", "zetasql", "spark")
    },
    "libreoffice": libreoffice,
    "python": python,
    "c": c,
}


def is_installed(name: str) -> bool:
    if name in ("postgres", "mysql", "mariadb"):
        return f"GENMODEL_{name.upper()}_PORT" in os.environ
    if name == "zetasql":  # which takes half a minute to start the first time, so it must be asked for
        return "GENMODEL_ZETASQL" in os.environ
    if name in ("duckdb", "spark"):
        return find_spec({"spark": "pyspark"}.get(name, name)) is not None
    programs = {"libreoffice": "soffice", "c": "cc", "tex": "latex"}
    return name not in programs or shutil.which(programs[name]) is not None

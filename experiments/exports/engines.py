"""Running exports in real engines, as a user would. Each engine scores one frame with any number of models.

`.ci/engines` installs them, and gives the two servers' ports on loopback in the environment.
"""

import ast
import ctypes
import json
import os
import pickle
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genmodel import GenmodelWarning
from genmodel.export import export
from genmodel.model import Model

Engine = Callable[..., list[pd.DataFrame]]  # (models, frame, **options) -> the columns that each export adds
_ADDED = re.compile(r"(score|probability|prediction|term_\d+)(_1)?")
_STRICT_C = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror")
_LITERAL = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""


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


def _types(frame: pd.DataFrame, double: str, moment: str, text: str) -> list[str]:
    by_kind = {"f": double, "i": "INTEGER", "b": "BOOLEAN", "M": moment}
    return [by_kind.get(dtype.kind, text) for dtype in frame.dtypes]


def _connect(dialect: str) -> Any:
    if dialect == "sqlite":
        return sqlite3.connect(":memory:")
    if dialect == "duckdb":
        import duckdb

        return duckdb.connect(config={"threads": 1})
    if dialect == "postgres":
        import pg8000.dbapi

        port = int(os.environ["GENMODEL_POSTGRES_PORT"])
        return pg8000.dbapi.connect("genmodel", "127.0.0.1", "postgres", port)
    import pymysql

    return pymysql.connect(host="127.0.0.1", port=int(os.environ["GENMODEL_MARIADB_PORT"]), database="genmodel")


def _load(cursor: Any, dialect: str, frame: pd.DataFrame, names: Sequence[str]) -> None:
    mark = "`" if dialect == "mysql" else '"'
    types = _types(frame, "DOUBLE PRECISION", "DATETIME(6)" if dialect == "mysql" else "TIMESTAMP", "TEXT")
    columns = ", ".join(f"{mark}{name.replace(mark, 2 * mark)}{mark} {kind}" for name, kind in zip(names, types))
    cursor.execute(f"CREATE TEMPORARY TABLE data (row_id INTEGER, {columns})")
    rows = [[i, *row] for i, row in enumerate(cells(frame))]
    if dialect == "duckdb":
        cursor.register("given", pd.DataFrame(rows, dtype=object).map(str, na_action="ignore"))
        cursor.execute("INSERT INTO data SELECT * FROM given")
        return
    if dialect == "sqlite":
        rows = [[str(cell) if hasattr(cell, "isoformat") else cell for cell in row] for row in rows]
    marks = "(" + ", ".join(["?" if dialect == "sqlite" else "%s"] * len(rows[0])) + ")"
    for start in range(0, len(rows), 100):
        batch = rows[start : start + 100]
        cursor.execute(f"INSERT INTO data VALUES {', '.join([marks] * len(batch))}", [c for row in batch for c in row])


def _queries(dialect: str, models: Sequence[Model], frame: pd.DataFrame, **options: Any) -> tuple[list[str], list[str]]:
    queries = [exported(model, "sql", dialect=dialect, **options) for model in models]
    mapping = renamed("".join(queries))
    return queries, [mapping.get(name, name) for name in frame]


def _added(rows: Sequence[Sequence[Any]], header: Sequence[str], given: int) -> pd.DataFrame:
    """The columns after the table's own, which must be outputs: no step may show."""
    added = header[given + 1 :]
    if not all(map(_ADDED.fullmatch, added)):
        raise AssertionError(f"the query adds the columns {added}")
    return pd.DataFrame([row[given + 1 :] for row in sorted(rows, key=lambda row: row[0])], None, added, float)


def database(dialect: str, models: Sequence[Model], frame: pd.DataFrame, **options: Any) -> list[pd.DataFrame]:
    queries, names = _queries(dialect, models, frame, **options)
    with closing(_connect(dialect)) as connection:
        cursor = connection.cursor()
        _load(cursor, dialect, frame, names)
        results = []
        for query in queries:
            cursor.execute(query)
            results.append(_added(cursor.fetchall(), [column[0] for column in cursor.description], len(names)))
    return results


def spark(models: Sequence[Model], frame: pd.DataFrame, **options: Any) -> list[pd.DataFrame]:
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[1]")
    settings = {"driver.host": "127.0.0.1", "driver.bindAddress": "127.0.0.1", "ui.enabled": "false"}
    for key, value in (settings | {"sql.session.timeZone": "UTC"}).items():
        builder = builder.config(f"spark.{key}", value)
    session = builder.getOrCreate()
    queries, names = _queries("spark", models, frame, **options)
    types = _types(frame, "DOUBLE", "TIMESTAMP_NTZ", "STRING")
    schema = ", ".join(["row_id INT", *(f"c{j} {kind}" for j, kind in enumerate(types))])
    table = session.createDataFrame([[i, *row] for i, row in enumerate(cells(frame))], schema)
    table.toDF("row_id", *names).cache().createOrReplaceTempView("data")
    return [_added(answer.collect(), answer.columns, len(names)) for answer in map(session.sql, queries)]


_PYTHON_RUNNER = """
import json, pickle, runpy, sys
rows = pickle.load(sys.stdin.buffer)
answers = []
for path in sys.argv[1:]:
    found = runpy.run_path(path)
    called = [name for name in ("score", "probability", "prediction") if name in found]
    answers.append([{name: found[name](row) for name in called} or found["terms"](row) for row in rows])
json.dump(answers, sys.stdout)
"""


def python(models: Sequence[Model], frame: pd.DataFrame, **options: Any) -> list[pd.DataFrame]:
    """A fresh interpreter that can import nothing but the standard library."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"model{i}.py") for i in range(len(models))]
        for path, model in zip(paths, models):
            path.write_bytes(exported(model, "python", **options).encode())
        rows = pickle.dumps([dict(zip(frame, row)) for row in cells(frame)])
        answers = _run(sys.executable, "-I", "-S", "-c", _PYTHON_RUNNER, *paths, given=rows)
    return [pd.DataFrame(answer, dtype=float) for answer in json.loads(answers)]


def c(models: Sequence[Model], frame: pd.DataFrame, **options: Any) -> list[pd.DataFrame]:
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
            results.append(_call(ctypes.CDLL(library), model, frame))
    return results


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
            added[name] = [function(ctypes.c_double(score)) for score in added["score"]]
    return pd.DataFrame(added)


def libreoffice(models: Sequence[Model], frame: pd.DataFrame, **options: Any) -> list[pd.DataFrame]:
    """The frame's own cells are typed over the sheet's. Saving drops the cached values, so all are worked out anew."""
    import openpyxl

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"model{i}.xlsx") for i in range(len(models))]
        for path, model in zip(paths, models):
            path.write_bytes(exported(model, "excel", rows=frame, **options))
            book = openpyxl.load_workbook(path)
            for row, values in zip(book["Scores"].iter_rows(2), cells(frame)):
                for cell, value in zip(row, values):
                    cell.value = str(value) if isinstance(value, bool) else value
                    cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type
            book.save(path)
        profile = f"-env:UserInstallation={Path(_profile().name).as_uri()}"
        _run("soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", f"{folder}/done", *paths)
        return [workbook_values(Path(folder, "done", path.name), frame.shape[1]) for path in paths]


@cache
def _profile() -> tempfile.TemporaryDirectory[str]:
    """LibreOffice's settings, apart from the user's own. Making them takes longer than a run."""
    return tempfile.TemporaryDirectory()


def workbook_values(source: Any, given: int) -> pd.DataFrame:
    """The values that a workbook holds for its outputs, which follow the `given` columns."""
    import openpyxl

    header, *rows = openpyxl.load_workbook(source, data_only=True)["Scores"].iter_rows(
        min_col=given + 1, values_only=True
    )
    added = {name: [row[j] for row in rows] for j, name in enumerate(header) if _ADDED.fullmatch(str(name))}
    return pd.DataFrame({name: [np.nan if v in (None, "") else float(v) for v in added[name]] for name in added})


def _run(*command: Any, given: bytes = b"") -> bytes:
    done = subprocess.run(list(map(str, command)), input=given, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stderr.decode(errors='replace')}")
    return done.stdout


ENGINES: dict[str, Engine] = {
    "sqlite": partial(database, "sqlite"),
    "duckdb": partial(database, "duckdb"),
    "postgres": partial(database, "postgres"),
    "mariadb": partial(database, "mysql"),
    "spark": spark,
    "libreoffice": libreoffice,
    "python": python,
    "c": c,
}


def is_installed(name: str) -> bool:
    if name in ("postgres", "mariadb"):
        return f"GENMODEL_{name.upper()}_PORT" in os.environ
    if name in ("duckdb", "spark"):
        return find_spec({"spark": "pyspark"}.get(name, name)) is not None
    programs = {"libreoffice": "soffice", "c": "cc", "tex": "latex"}
    return name not in programs or shutil.which(programs[name]) is not None

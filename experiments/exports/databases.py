"""Running the SQL export in real engines. No session is in UTC, so that a query that depends on the zone shows it.

A table's first column numbers its rows: it is added to a frame, and a file must have it.
"""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from typing import Any
from unittest.mock import patch

import pandas as pd
lazy import duckdb
lazy import pg8000.dbapi
lazy import pymysql
lazy import wasmtime
lazy from pyspark.sql import SparkSession
lazy from zetasql import api as zeta
lazy from zetasql import types as zeta_types

from experiments.exports.common import ADDED, File, Rows, cells, exported, renamed, typed
from genmodel.model import Model

type Answer = tuple[Sequence[str], Sequence[Sequence[Any]]]  # a query's header and rows
_ZONE = "America/New_York"
_KINDS = {"f": "FLOAT8", "i": "INTEGER", "b": "BOOLEAN", "M": "TIMESTAMP"}
_DECIMAL = "DECIMAL(12, 2)"
# Each engine's names for PostgreSQL's types. One that it lacks is held as text.
_MYSQL = {"FLOAT8": "DOUBLE", "INTEGER": "INTEGER", _DECIMAL: _DECIMAL, "DATE": "DATE", "TIMESTAMP": "DATETIME(6)"}
_BIGQUERY = {"FLOAT8": "FLOAT64", "INTEGER": "INT64", _DECIMAL: "NUMERIC", "BOOLEAN": "BOOL", "DATE": "DATE"}
_BIGQUERY |= {"TIMESTAMP": "DATETIME", "TIMESTAMPTZ": "TIMESTAMP"}
_SPARK = {"FLOAT8": "DOUBLE", "INTEGER": "INTEGER", "BOOLEAN": "BOOLEAN", "TIMESTAMP": "TIMESTAMP_NTZ"}


def database(engine: str, models: Sequence[Model], rows: Rows, **options: Any) -> list[pd.DataFrame]:
    dialect = {"mariadb": "mysql", "zetasql": "bigquery"}.get(engine, engine)
    queries = [exported(model, "sql", dialect=dialect, **options) for model in models]
    if isinstance(rows, File):
        types = {name: rows.types.get(name, "TEXT") for name in rows.text()}
    else:
        rows = rows.rename(columns=renamed("".join(queries))).reset_index(drop=True).reset_index(names="row_id")
        types = {name: _KINDS.get(dtype.kind, "TEXT") for name, dtype in rows.dtypes.items()}
    run = {"spark": _spark, "zetasql": _zetasql, "duckdb": _duckdb}.get(engine)
    answers = run(queries, rows, types) if run else _through_a_cursor(engine, queries, rows, types)
    return [_added(*answer, len(types)) for answer in answers]


def _added(header: Sequence[str], rows: Sequence[Sequence[Any]], given: int) -> pd.DataFrame:
    """The columns after the table's own, which must be outputs: no step may show."""
    if not all(map(ADDED.fullmatch, added := header[given:])):
        raise AssertionError(f"the query adds the columns {added}")
    return typed(pd.DataFrame([row[given:] for row in sorted(rows, key=lambda row: int(row[0]))], None, added))


def connect(engine: str) -> Any:
    if engine == "sqlite":
        return sqlite3.connect(":memory:")
    port = int(os.environ[f"GENMODEL_{engine.upper()}_PORT"])
    if engine == "postgres":
        return pg8000.dbapi.connect("genmodel", "127.0.0.1", "postgres", port, startup_params={"TimeZone": _ZONE})
    settings = {"local_infile": True, "init_command": "SET time_zone = '-05:00'"}
    return pymysql.connect(host="127.0.0.1", port=port, user="root", database="genmodel", **settings)


def _declared(types: dict[str, str], mark: str = '"') -> str:
    return ", ".join(f"{mark}{name.replace(mark, 2 * mark)}{mark} {kind}" for name, kind in types.items())


def _through_a_cursor(engine: str, queries: list[str], rows: Rows, types: dict[str, str]) -> Iterator[Answer]:
    is_mysql = engine in ("mysql", "mariadb")
    if is_mysql:  # whose loader does not know yes and no, nor in MariaDB a zone
        own = _MYSQL | ({"BOOLEAN": "BIT"} if isinstance(rows, pd.DataFrame) else {})
        own |= {"TIMESTAMPTZ": "TIMESTAMP(6) NULL"} if engine == "mysql" else {}
        types = {name: own.get(kind, "TEXT") for name, kind in types.items()}
    with closing(connect(engine)) as connection:
        cursor = connection.cursor()
        cursor.execute(f"CREATE TEMPORARY TABLE data ({_declared(types, '`' if is_mysql else '"')})")
        if isinstance(rows, pd.DataFrame) or engine == "sqlite":  # whose `.import` inserts each cell's text
            _insert(cursor, engine, cells(rows.text() if isinstance(rows, File) else rows))
        elif is_mysql:
            cursor.execute(
                "LOAD DATA LOCAL INFILE %s INTO TABLE data CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' "
                f"ENCLOSED BY '\"' ESCAPED BY '' IGNORE 1 LINES ({', '.join(f'@{name}' for name in types)}) "
                f"SET {', '.join(f"`{name}` = NULLIF(@{name}, '')" for name in types)}",
                [str(rows.path)],
            )
        else:
            with rows.path.open("rb") as file:
                cursor.execute("COPY data FROM STDIN (FORMAT CSV, HEADER)", stream=file)
        for query in queries:
            cursor.execute(query)
            yield [column[0] for column in cursor.description], cursor.fetchall()


def _insert(cursor: Any, engine: str, rows: list[list[Any]]) -> None:
    if engine == "sqlite":
        rows = [[str(cell) if hasattr(cell, "isoformat") else cell for cell in row] for row in rows]
    marks = "(" + ", ".join(["?" if engine == "sqlite" else "%s"] * len(rows[0])) + ")"
    for start in range(0, len(rows), 100):
        batch = rows[start : start + 100]
        cursor.execute(f"INSERT INTO data VALUES {', '.join([marks] * len(batch))}", [c for row in batch for c in row])


def _duckdb(queries: list[str], rows: Rows, types: dict[str, str]) -> Iterator[Answer]:
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute(f"SET TimeZone = '{_ZONE}'")
        if isinstance(rows, File):
            guessed = "read_csv(?)" if rows.types else "read_csv(?, all_varchar = true)"
            connection.execute(f"CREATE TABLE data AS FROM {guessed}", [str(rows.path)])
        else:
            connection.execute(f"CREATE TABLE data ({_declared(types)})")
            connection.register("given", pd.DataFrame(cells(rows), dtype=object).map(str, na_action="ignore"))
            connection.execute("INSERT INTO data FROM given")
        for query in queries:
            answer = connection.execute(query).df()
            yield list(answer), cells(answer)


def _spark(queries: list[str], rows: Rows, types: dict[str, str]) -> Iterator[Answer]:
    settings = {"driver.host": "127.0.0.1", "driver.bindAddress": "127.0.0.1", "ui.enabled": "false"}
    settings = {f"spark.{key}": value for key, value in (settings | {"sql.session.timeZone": _ZONE}).items()}
    session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    if isinstance(rows, File):
        table = session.read.csv(str(rows.path), header=True, inferSchema=bool(rows.types), escape='"')
    else:
        schema = ", ".join(f"c{j} {_SPARK.get(kind, 'STRING')}" for j, kind in enumerate(types.values()))
        table = session.createDataFrame(cells(rows), schema).toDF(*types)
    table.cache().createOrReplaceTempView("data")
    for answer in map(session.sql, queries):
        yield answer.columns, answer.collect()


def _zetasql(queries: list[str], rows: Rows, types: dict[str, str]) -> Iterator[Answer]:
    """ZetaSQL has no loader, so each cell is cast from its text, as BigQuery's loader does."""

    def value(cell: Any, kind: str) -> str:
        if cell is None or (cell == "" and isinstance(rows, File)):
            return f"CAST(NULL AS {kind})"
        text = str(str(cell).lower() in ("true", "t", "yes", "y", "1")) if kind == "BOOL" else str(cell)
        return f"CAST({json.dumps(text, ensure_ascii=False)} AS {kind})"

    kinds = [_BIGQUERY.get(kind, "STRING") for kind in types.values()]
    lines = (
        f"STRUCT({', '.join(map(value, row, kinds, strict=True))})"
        for row in cells(rows.text() if isinstance(rows, File) else rows)
    )
    fields = ", ".join(f"`{name}` {kind}" for name, kind in zip(types, kinds))
    table = f"SELECT * FROM UNNEST(ARRAY<STRUCT<{fields}>>[{', '.join(lines)}])"
    options, catalog = _zetasql_settings()
    for query in queries:
        builder = zeta.PreparedQuery.builder().set_analyzer_options(options).set_catalog(catalog)
        with builder.set_sql(f"WITH data AS ({table}) SELECT * FROM (\n{query})").prepare() as prepared:
            numbers = [list(map(_zetasql_number, row.cell)) for row in prepared.execute().content.table_data.row]
            yield [column.name for column in prepared.columns], numbers


def _zetasql_number(cell: Any) -> Any:
    """A number, or the text of a row's number; None for any other cell."""
    return next((each for each in (cell.double_value, cell.int64_value, cell.string_value) if each is not None), None)


@cache
def _zetasql_settings() -> tuple[Any, Any]:
    config = wasmtime.Config()
    config.cache = True  # compiling ZetaSQL takes half a minute, and its client has no setting to keep the result
    config.max_wasm_stack = 2_000_000
    with patch("zetasql.core.wasm_client.Config", return_value=config):
        language = zeta_types.LanguageOptions.maximum_features()
    language.product_mode = zeta_types.ProductMode.PRODUCT_EXTERNAL
    functions = zeta_types.ZetaSQLBuiltinFunctionOptions(language_options=language)
    catalog = zeta.CatalogBuilder("genmodel").with_builtin_functions(functions).build()
    return zeta_types.AnalyzerOptions(language_options=language, default_timezone=_ZONE), catalog

"""The SQL dialects. sqlglot quotes their names and text; what their engines do with numbers is here."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlglot import exp

from genmodel.export.facts import LARGEST
from genmodel.export.language import Language, chain, spliced
from genmodel.export.names import Names, unaccented
from genmodel.export.sql_reader import ASCII_CASES, NUMBER_PATTERN, MySqlReader, SqlReader
from genmodel.formula import printing
from genmodel.formula.spelling import TINY

_FINITE = f"CASE WHEN ABS({{0}}) <= {LARGEST} THEN {{0}} END"
_BOOLEANS = "WHEN {1} = 'true' THEN 1 WHEN {1} = 'false' THEN 0"
_MOMENT = "^[0-9]{4,}-(0[1-9]|1[0-2])-[0-3][0-9] [0-9:.]+$"  # for engines that stop on other text, or guess


@dataclass(frozen=True)
class Dialect:
    language: Language
    names: Callable[[], Names]
    # How a layer of steps is joined to the table, and the most that may be; or the word that takes the steps out of
    # `*` again; or neither, for a subquery of each row.
    join: str | None = None
    layers: float = float("inf")
    without: str | None = None
    repeat: int = 24


def quoted_name(name: str, dialect: str) -> str:
    return exp.to_identifier(name, quoted=True).sql(dialect)


def quoted_text(text: str, dialect: str) -> str:
    def quote(piece: str) -> str:
        plain = exp.Literal.string(piece).sql(dialect)
        if dialect == "postgres" and "\\" in piece:
            return "E" + plain.replace("\\", "\\\\")  # the same whatever `standard_conforming_strings` is
        if dialect == "spark":
            return plain.replace("${", "$\\u007B")  # which Spark would take for a variable, even in a literal
        return f"N{plain}" if dialect == "tsql" else plain

    function = {"sqlite": "CHAR", "mysql": "CHAR", "tsql": "NCHAR"}.get(dialect, "CHR")
    pieces = spliced(text, quote, lambda char: f"{function}({ord(char)})")
    if len(pieces) == 1:
        return pieces[0]
    return f"CONCAT({', '.join(pieces)})" if dialect in ("mysql", "tsql") else " || ".join(pieces)


def _double(number: float) -> str:
    """With an exponent, a literal is a double in every engine that has one."""
    text = printing.number(number)
    return text if "e" in text else f"{text}e0"


def _short_or_double(number: float) -> str:
    """A literal without an exponent is a decimal, and only a short one is sure to convert to the same double."""
    text = printing.number(number)
    return text if len(text) <= 12 else _double(number)


def _language(dialect: str, double: str, reading: dict[str, Any], **own: Any) -> Language:
    shared: dict[str, Any] = {
        "blank": f"CAST(NULL AS {double})",  # which also makes a double of a CASE whose other branches are whole
        "is_blank": "{0} IS NULL",
        "fill": "COALESCE({0}, {1})",
        "indicator": "CASE WHEN {0} THEN 1e0 ELSE 0e0 END",
        "choose": chain("WHEN {0} THEN {1} ", "ELSE {0}", "CASE {0} END"),
        "constant": _short_or_double,
    } | own
    reader = MySqlReader if dialect == "mysql" else SqlReader
    quote = partial(quoted_text, dialect=dialect)
    return Language(
        targets=(dialect, "sql"), reader=reader(quote=quote, constant=shared["constant"], **reading), **shared
    )


def _names(illegal: str = "", **rules: Any) -> Callable[[], Names]:
    return partial(Names, partial(re.sub, "[\x00-\x1f\x7f]" + (illegal and f"|{illegal}"), "_"), **rules)


def _ascii_lower(name: str) -> str:
    return name.encode().lower().decode()


_SQLITE = {
    "text": "LOWER(TRIM({0}))",
    "level": "LOWER(TRIM({0}))",
    "is_text": "TYPEOF({0}) = 'text'",
    "numeric": "CASE WHEN CAST({0} AS NUMERIC) = {0} AND ABS({0} + 0.0) < 9e999 THEN {0} + 0.0"
    " WHEN LOWER({0}) IN ('true', 'false') THEN (LOWER({0}) = 'true') + 0.0 END",
    "digits": "CAST({0} AS REAL)",
    "micros": "CASE WHEN {0} NOT GLOB '*[a-z]*'"
    " THEN 1e6 * STRFTIME('%s', SUBSTR({0}, 1, 19)) + ROUND(1e6 * ('0' || SUBSTR({0}, 20))) END",
    "matches": None,
    "is_code": "{0} GLOB '[-0-9]*' AND {0} NOT GLOB '0[0-9]*'",
    "is_duration": "{0} NOT GLOB '*[^-+0-9:., days]*' AND {0} NOT GLOB '*s -*'"
    " AND ({0} GLOB '*[0-9] day*' OR {0} GLOB '[0-9]*:??:??*' AND {0} NOT GLOB '*[- ]*')",
    "position": "INSTR({0}, {1})",
}
_DUCKDB = {
    "text": "LOWER(TRIM(CAST({0} AS VARCHAR)))",
    "level": f"TRANSLATE(TRIM(CAST({{0}} AS VARCHAR), ' '), {ASCII_CASES})",
    "is_text": "TYPEOF({0}) = 'VARCHAR'",
    "numeric": "TRY_CAST({0} AS DOUBLE)",
    "finite": "CASE WHEN ISFINITE({0}) THEN {0} END",
    "digits": "TRY_CAST({0} AS DOUBLE)",
    "micros": "EPOCH_US(TRY_CAST(REGEXP_EXTRACT({0}, '^[-0-9 :.]+$') AS TIMESTAMP))",
    "matches": "REGEXP_MATCHES({0}, {1})",
}
_POSTGRES = {
    "text": "LOWER(TRIM(CAST({0} AS TEXT)))",
    "level": 'LOWER(TRIM(CAST({0} AS TEXT)) COLLATE "C")',
    "is_text": "CAST(PG_TYPEOF({0}) AS TEXT) ~ 'text|char'",
    "numeric": f"CASE WHEN {{1}} ~ '{NUMBER_PATTERN}' THEN CAST({{1}} AS FLOAT8) {_BOOLEANS} END",
    "finite": f"CASE WHEN ABS({{0}}) < {TINY} THEN 0 ELSE {{0}} END",
    "least": TINY,
    "digits": "CAST({0} AS FLOAT8)",
    "micros": f"CASE WHEN {{0}} ~ '{_MOMENT}'"
    " THEN CAST(1e6 * EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMP)) AS FLOAT8) END",
    "matches": "{0} ~ {1}",
    "is_one_of": "({0} IN ({1})) IS TRUE",
}
_MYSQL = {
    "text": "LOWER(TRIM(CONVERT({0} USING utf8mb4)))",
    "zoned_text": "LOWER(TRIM(CONVERT(IF(CHARSET({0}) = 'binary', CONVERT_TZ({0}, @@time_zone, '+00:00'), {0})"
    " USING utf8mb4)))",
    "level": "TRIM(CONVERT({0} USING utf8mb4))",
    "is_text": "CHARSET({0}) <> 'binary'",
    "numeric": f"CASE WHEN {{1}} REGEXP '{NUMBER_PATTERN}' OR HEX({{1}}) IN ('00', '01') THEN CAST({{0}} AS DOUBLE)"
    f" {_BOOLEANS} END",
    "digits": "CAST({0} AS DOUBLE)",
    "micros": f"CASE WHEN {{0}} REGEXP '{_MOMENT}' THEN TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {{0}}) END",
    "matches": "{0} REGEXP {1}",
    "position": "INSTR({0}, {1})",
    "concat": None,
}
_SPARK = {
    "text": "LOWER(TRIM(CAST({0} AS STRING)))",
    "zoned_text": "LOWER(TRIM(IF(TYPEOF({0}) = 'timestamp',"
    " DATE_FORMAT(TRY_CAST({0} AS TIMESTAMP), 'yyyy-MM-dd HH:mm:ss.SSSSSSXXXXX'), CAST({0} AS STRING))))",
    "level": f"TRANSLATE(TRIM(CAST({{0}} AS STRING)), {ASCII_CASES})",
    "is_text": "TYPEOF({0}) RLIKE 'string|char'",
    "numeric": "TRY_CAST({0} AS DOUBLE)",
    "finite": _FINITE,
    "digits": "TRY_CAST({0} AS DOUBLE)",
    "micros": "UNIX_MICROS(TRY_CAST({0} || 'Z' AS TIMESTAMP))",
    "matches": "{0} RLIKE {1}",
    "position": "INSTR({0}, {1})",
}
_BIGQUERY = {
    "text": "LOWER(TRIM(CAST({0} AS STRING)))",
    "level": f"TRANSLATE(TRIM(CAST({{0}} AS STRING), ' '), {ASCII_CASES})",
    "is_text": "TYPEOF({0}) = 'STRING'",
    "numeric": f"CASE {_BOOLEANS} ELSE SAFE_CAST({{1}} AS FLOAT64) END",  # a BOOL cannot be cast to a float
    "finite": _FINITE,
    "digits": "SAFE_CAST({0} AS FLOAT64)",
    "micros": "UNIX_MICROS(SAFE_CAST(SUBSTR({0}, 1, 26) || '+00' AS TIMESTAMP))",
    "matches": "REGEXP_CONTAINS({0}, {1})",
}
_SNOWFLAKE = {
    "text": "LOWER(TRIM(CAST({0} AS VARCHAR)))",
    "level": f"TRANSLATE(TRIM(CAST({{0}} AS VARCHAR)), {ASCII_CASES})",
    "is_text": "IS_VARCHAR(TO_VARIANT({0}))",
    # A float's text has too few digits, and only as a variant can every type be cast.
    "numeric": f"CASE {_BOOLEANS} WHEN TRY_TO_DOUBLE({{1}}) IS NOT NULL THEN TO_DOUBLE(TO_VARIANT({{0}})) END",
    "finite": _FINITE,
    "digits": "TRY_TO_DOUBLE({0})",
    "micros": f"CASE WHEN {{0}} RLIKE '{_MOMENT}' THEN DATE_PART(EPOCH_MICROSECOND, TRY_TO_TIMESTAMP_NTZ({{0}})) END",
    "matches": "{0} RLIKE {1}",
    "position": "CHARINDEX({1}, {0})",
}
_TSQL = {
    "text": "LOWER(TRIM(CONVERT(NVARCHAR(99), {0}, 126)))",  # the style gives a date as ISO 8601, and a float in full
    "level": f"TRANSLATE(TRIM(CAST({{0}} AS NVARCHAR(4000))) COLLATE Latin1_General_100_BIN2, {ASCII_CASES})",
    "is_text": "CAST(SQL_VARIANT_PROPERTY({0}, 'BaseType') AS NVARCHAR(99)) LIKE '%char'",
    "numeric": f"CASE {_BOOLEANS} WHEN {{1}} LIKE '%[0-9]%' THEN TRY_CAST({{0}} AS FLOAT) END",
    "digits": "TRY_CAST({0} AS FLOAT)",
    "micros": "DATEDIFF_BIG(MICROSECOND, CAST('1970-01-01' AS DATETIME2), TRY_CAST({0} AS DATETIME2))",
    "matches": None,
    "is_code": "{0} NOT LIKE '%[^-+.0-9e]%' AND {0} NOT LIKE '0[0-9]%'",
    "is_duration": "({0} LIKE '%[0-9] day%' OR {0} LIKE '[0-9]%:__:__%' AND {0} NOT LIKE '%[- ]%')",
    "position": "CHARINDEX({1}, {0})",
    "substring": "SUBSTRING",
    "length": "LEN",
    "concat": " + ",
}

DIALECTS = {
    "sqlite": Dialect(
        _language(
            "sqlite",
            "REAL",
            _SQLITE,
            constant=repr,  # a whole number would make a division whole
            finite="NULLIF(NULLIF({0}, 9e999), -9e999)",
        ),
        _names(same=_ascii_lower),
    ),
    "duckdb": Dialect(
        _language("duckdb", "DOUBLE", _DUCKDB, finite=_DUCKDB["finite"]), _names(same=_ascii_lower), without="EXCLUDE"
    ),
    "postgres": Dialect(
        _language(
            "postgres",
            "FLOAT8",
            _POSTGRES,
            indicator="CAST(CAST({0} AS INTEGER) AS FLOAT8)",
            underflows=("*", "/", "^", "exp"),
        ),
        _names(same=str, longest=63, encoding="utf-8"),
        join="CROSS JOIN LATERAL (SELECT\n{steps}\n  OFFSET 0) AS {name}",  # OFFSET keeps the planner from inlining
    ),
    "mysql": Dialect(
        _language("mysql", "DOUBLE", _MYSQL),
        _names("[\U00010000-\U0010ffff]| $", same=lambda name: unaccented(name).lower(), longest=64),
        # MariaDB has no LATERAL, and MySQL's limit is 61 tables to a join.
        join="CROSS JOIN JSON_TABLE(JSON_ARRAY(\n{values}\n  ), '$' COLUMNS ({paths})) AS {name}",
        layers=60,
        repeat=40,
    ),
    "spark": Dialect(_language("spark", "DOUBLE", _SPARK, finite=_FINITE), _names(r"(?<=\$)\{"), without="EXCEPT"),
    "bigquery": Dialect(
        _language("bigquery", "FLOAT64", _BIGQUERY),
        _names(r"[!\"$()*,./;?@\[\\\]^`{}~]", longest=300),
        without="EXCEPT",
    ),
    "snowflake": Dialect(
        _language("snowflake", "DOUBLE", _SNOWFLAKE, indicator="CAST(IFF({0}, 1, 0) AS DOUBLE)"),
        _names(same=str),
        without="EXCLUDE",
    ),
    "tsql": Dialect(
        _language("tsql", "FLOAT", _TSQL, constant=_double),  # POWER's result has the type of its base
        _names(" $", longest=128),
        join="CROSS APPLY (SELECT\n{steps}\n  ) AS {name}",
    ),
}

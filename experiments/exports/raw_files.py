"""Seeded CSV files with every kind of column, and models of them that use each column."""

import random
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from experiments.exports.common import File
from genmodel import Formula, table
from genmodel.formula.printing import level_text
from genmodel.model import Model

_OPTIONS = table.ReadOptions(blank=["declared=-999", "declared=refused", "until=9999-12-31", "plan=-1"], code="late=98")
_CATEGORIES = ("plan", "big_code", "bit_level")


class Kind(NamedTuple):
    type: str  # that a user would declare, as PostgreSQL names it
    draw: Callable[[random.Random], object]


def _one_of(*cells: object) -> Callable[[random.Random], object]:
    return lambda rng: rng.choice(cells)


def _moment(*forms: str) -> Callable[[random.Random], str]:
    """In summer and in winter, but at no hour that a change of clocks skips."""

    def draw(rng: random.Random) -> str:
        day = datetime(2019, 1, 1) + timedelta(rng.randrange(700), rng.randrange(4 * 3600, 86400), rng.randrange(10**6))
        return day.strftime(rng.choice(forms))

    return draw


def _amount(form: str, marks: str = ",.") -> Callable[[random.Random], str]:
    return lambda rng: form.format(10 ** rng.uniform(0, 7)).translate(str.maketrans(",.", marks))


PLAIN = {
    "amount": Kind("FLOAT8", lambda rng: round(rng.gauss(0, 50), 3)),
    "gaps": Kind("TEXT", _one_of(1.5, -2, " 3 ", "1e3", "NA", "n/a", "?", "#DIV/0!", "null", "inf")),
    "declared": Kind("TEXT", _one_of(1, 2.5, 3, -999, "-999.0", "Refused")),
    "late": Kind("INTEGER", _one_of(0, 1, 5, 98)),
    "bit": Kind("BOOLEAN", _one_of(0, 1)),
    "bit_level": Kind("BOOLEAN", _one_of(0, 1)),
    "yes_no": Kind("BOOLEAN", _one_of("yes", "no")),
    "y_n": Kind("BOOLEAN", _one_of("Y", "N")),
    "t_f": Kind("BOOLEAN", _one_of("t", "f")),
    "true_false": Kind("BOOLEAN", _one_of("True", "False")),
    "any_flag": Kind("BOOLEAN", _one_of("yes", "No", "Y", "n", "TRUE", "f", 1, 0)),
    "plan": Kind("DECIMAL(12, 2)", _one_of(7, "7.0", "7.00", 8, 1.5, 70, -1)),
    "big_code": Kind("FLOAT8", _one_of("12345678.0", "12345679.0", "20000000.0")),
    "postcode": Kind("INTEGER", _one_of("01234", "00501", "90210")),
    "agent": Kind("TEXT", _one_of("007", "7", "7D", "x")),
    "job": Kind("TEXT", _one_of("Owner's", "Owner’s", "New York", "New\xa0York", "Sa\u0303o", "São", "NA", "\xa0")),
    "slot": Kind("TEXT", _one_of("08:00", "12:30")),
    "day": Kind("DATE", _moment("%Y-%m-%d")),
    "until": Kind("DATE", _one_of("2020-05-06", "2021-01-01", "9999-12-31")),
    "month": Kind("TEXT", _moment("%Y-%m")),
    "stamp": Kind("TIMESTAMP", _moment("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S.%f")),
    "minute": Kind("TEXT", _moment("%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M", "%Y-%m-%d", "NA")),
    "zoned": Kind("TIMESTAMPTZ", _moment("%Y-%m-%d %H:%M:%S+05:30", "%Y-%m-%d %H:%M:%S-08:00")),
    "utc": Kind("TEXT", _moment("%Y-%m-%dT%H:%M:%SZ")),
    "wait": Kind("INTERVAL", lambda rng: pd.Timedelta(seconds=rng.randrange(10**6))),
}
FORMATTED = {
    "price": Kind("TEXT", _amount("${:,.2f}")),
    "euros": Kind("TEXT", _amount("{:,.1f} €", ".,")),
    "thousands": Kind("TEXT", lambda rng: rng.choice(["1.200", "12", "3.456.789", "0,125", "1,234"])),
    "share": Kind("TEXT", lambda rng: f"{rng.uniform(-9, 99):.1f}%"),
    "weight": Kind("TEXT", lambda rng: f"{rng.uniform(1, 99):.1f} kg"),
    "opened": Kind("TEXT", _moment("%d/%m/%Y")),
    "closed": Kind("TEXT", _moment("%-m/%-d/%Y %-H:%M")),
    "offsets": Kind("TEXT", _moment("%Y-%m-%d %H:%M:%S+0530", "%Y-%m-%d %H:%M-03", "%Y-%m-%d %H:%M:%S UTC")),
    "clock": Kind("TEXT", lambda rng: f"{rng.randrange(120)}:{rng.randrange(60):02}:{rng.randrange(60):02}"),
}


def raw_file(path: Path, kinds: dict[str, Kind], rows: int, seed: int) -> tuple[File, Model]:
    """A file in which a tenth of the cells are empty, and a model with a term for each number, date and level."""
    rng = random.Random(seed)
    cells = {
        name: ["" if rng.random() < 0.1 else str(kind.draw(rng)) for _ in range(rows)] for name, kind in kinds.items()
    }
    pd.DataFrame(cells).to_csv(path, index_label="row_id", lineterminator="\n")
    declared = {
        option: [each for each in getattr(_OPTIONS, option) if each.split("=")[0] in kinds]
        for option in ("blank", "code")
    }
    options = table.ReadOptions(category=[name for name in _CATEGORIES if name in kinds], **declared)
    columns = table.read(path, options, drop=["row_id"]).columns
    terms, clauses = [], []
    for name, column in columns.items():
        if column.kind == "category":
            terms += [f"({name} = {level_text(level)})" for level in column.levels]
            clauses.append(f'{name}: blank is ""')
        else:
            terms += [name, *(f"({name} is {code})" for code in column.codes)]
            origin = "days since 2019-01-01, " * (column.kind == "date")
            clauses.append(
                f"{name}: {origin}blank{''.join(f' or {code}' for code in column.codes)} is -7, held to -1e9..1e9"
            )
        terms.append(f"missing({name})")
    weighted = " + ".join(f"{rng.uniform(1, 2):.3f} * {term}" for term in terms)
    model = Model(Formula.parse(f"{weighted} where {'; '.join(clauses)}"), columns)
    return File(path, {"row_id": "INTEGER"} | {name: kind.type for name, kind in kinds.items()}), model

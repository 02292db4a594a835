"""Scores a row from a scorecard's CSV by the table of kinds in docs/exports.md. It uses nothing of genmodel."""

import csv
import io
import math
import re
from collections import defaultdict
from datetime import datetime, timedelta

FUNCTIONS = {name: getattr(math, name) for name in ("exp", "log", "log1p", "sqrt", "sin", "cos", "tanh")}
TOKEN = re.compile(
    r'missing\((?P<blank>`[^`]*`|\w+)\)|(?P<coded>`[^`]*`|\w+) is (?P<code>-?[\d.]+)|(?P<level>"[^"]*")'
    r"|(?P<number>[\d.]+(e-?\d+)?)|(?P<word>\w+\(|and\b|in\b)|(?P<name>`[^`]*`|\w+)|(?P<sign>[<>]=|[=^])"
)


class Card:
    def __init__(self, text):
        rows = [
            {name: cell.removeprefix("'") for name, cell in row.items()} for row in csv.DictReader(io.StringIO(text))
        ]
        self.unit = next(name for name in ("points", "relativity", "amount") if name in rows[0])
        self.settings = {row["variable"]: row["value"] for row in rows if row["kind"] == "setting"}
        self.lines = defaultdict(list)
        for row in rows:
            if row["line"]:
                self.lines[row["line"]].append(row)

    def total(self, cells):
        total = 1.0 if self.unit == "relativity" else 0.0
        for rows in self.lines.values():
            if rows[0]["kind"] in ("no total", "limit", "calibration", "exposure"):
                for row in rows:
                    total = self._adjusted(total, row, cells)
            else:
                entry = self._entry(rows, cells)
                total = total * entry if self.unit == "relativity" else total + entry
        return total

    def _adjusted(self, total, row, cells):
        match row["kind"]:
            case "no total":
                return float(row[self.unit]) if math.isnan(total) else total
            case "limit":
                return _held(total, row)
            case "exposure":
                return total * cells[row["variable"]]
        return _value(row["rule"].partition(" = ")[2], {"total": total}, {})

    def _entry(self, rows, cells):
        raw, taken, origins = dict(cells), dict(cells), {}
        for row in rows:
            name, value = row["variable"], row["value"]
            if name not in cells:
                continue
            if row["kind"] == "declared" and _same(raw[name], value):
                raw[name] = taken[name] = None
            elif row["kind"] == "days":
                origins[name] = datetime.fromisoformat(value)
                taken[name] = raw[name] and (raw[name] - origins[name]) / timedelta(1)
            elif row["kind"] == "fill":
                fill = float(value) if re.fullmatch(r"[-\d.e]+", value) else value
                taken[name] = fill if taken[name] is None else taken[name]
            elif row["kind"] == "filled code" and _same(raw[name], value):
                taken[name] = fill
            elif row["kind"] == "cap" and taken[name] is not None:
                taken[name] = _held(taken[name], row, origins.get(name))

        name = rows[-1]["variable"]
        cell = raw.get(name)
        if name not in raw and any(row["kind"] == "range" for row in rows):
            cell = None if math.isnan(derived := _value(name, taken, raw)) else derived
        tests = {
            "base": lambda row: True,
            "blank": lambda row: _same(cell, row["value"]) if row["value"] else cell is None,
            "code": lambda row: _same(cell, row["value"]),
            "level": lambda row: _same(cell, row["value"]),
            "range": lambda row: cell is not None and _within(cell, row),
            "if": lambda row: _value(row["value"], taken, raw) > 0,
            "other": lambda row: True,
            "otherwise": lambda row: True,
        }
        for kind, test in tests.items():
            if found := [row for row in rows if row["kind"] == kind and test(row)]:
                [row] = found  # the bins are disjoint
                return (
                    _value(row["rule"].partition(" = ")[2], taken, raw)
                    if row["rule"]
                    else float(row[self.unit] or "nan")
                )
        assert cell is None, f"no bin of {name} has {cell}"
        return math.nan


def _same(cell, text):
    if isinstance(cell, float):
        return bool(re.fullmatch(r"[-\d.e]+", text)) and cell == float(text)
    return isinstance(cell, str) and cell.strip().lower() == text.lower()


def _within(cell, row):
    low, high = (
        (datetime.fromisoformat if isinstance(cell, datetime) else float)(row[end]) if row[end] else None
        for end in ("low", "high")
    )
    above = low is None or cell > low or (cell == low and row["ends"][0] == "[")
    return above and (high is None or cell < high or (cell == high and row["ends"][1] == "]"))


def _held(value, row, origin=None):
    for end, bound in ("low", max), ("high", min):
        if row[end] and not math.isnan(value):
            value = bound(
                value, (datetime.fromisoformat(row[end]) - origin) / timedelta(1) if origin else float(row[end])
            )
    return value


def _value(expression, taken, raw):
    def translated(token):
        if token["blank"]:
            return repr(raw[token["blank"].strip("`")] is None)
        if token["coded"]:
            return repr(raw[token["coded"].strip("`")] == float(token["code"]))
        if token["name"]:
            cell = taken[token["name"].strip("`")]
            return repr(cell.strip().lower()) if isinstance(cell, str) else f"({math.nan if cell is None else cell})"
        return {"=": "==", "^": "**"}.get(token[0], token[0].lower())

    try:
        return float(eval(TOKEN.sub(translated, expression), FUNCTIONS | {"nan": math.nan}))  # noqa: S307
    except ValueError:
        return math.nan

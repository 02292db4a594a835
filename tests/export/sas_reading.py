"""The DATA step's rules as SAS's documentation gives them, for the little of the language that the export uses.

This is a reading, and no SAS. A missing value is less than every number and equal to itself; arithmetic passes it
on; MIN and MAX pass it over; an overflow is missing; `**` binds tighter than a sign; text is padded with spaces.
"""

import math
import operator
import re
from datetime import datetime

import pandas as pd

from experiments.exports.common import File, cells, exported, renamed

TOKEN = re.compile(r"/\*.*?\*/|'(?:[^']|'')*'x?|\d+\.?\d*(?:e-?\d+)?|\w+|\*\*|[<>]=|\S", re.ASCII)
MISSING = -math.inf


def numeric(function):
    def apply(*args):
        try:
            value = MISSING if MISSING in args else function(*args)
        except OverflowError:  # a domain error is not caught: it would fill the log, so the export must foresee it
            return MISSING
        return value if math.isfinite(value) else MISSING

    return apply


class Formatted(float):
    """A number in a variable that has a format."""

    def __new__(cls, value, name):
        number = super().__new__(cls, value)
        number.format = name
        return number


def seconds(cell):
    return (pd.to_datetime(cell, utc=True) - pd.Timestamp("1960-01-01T00:00Z").as_unit("s")).total_seconds()


def text(cell):
    return cell.strip(" ") if isinstance(cell, str) else "." if cell == MISSING else f"{cell:.15g}"


def unpadded(cell):
    return cell.rstrip(" ") if isinstance(cell, str) else cell


FUNCTIONS = {
    **{
        name: numeric(getattr(math, name))
        for name in ("sqrt", "log", "exp", "sin", "cos", "tanh", "atan", "erf", "log10")
    },
    "abs": numeric(abs),
    "arsin": numeric(math.asin),
    "log1px": numeric(math.log1p),
    "intz": numeric(lambda a: float(math.trunc(a))),
    "sign": numeric(lambda a: float((a > 0) - (a < 0))),
    "min": lambda *args: min((arg for arg in args if arg != MISSING), default=MISSING),
    "max": max,
    "coalesce": lambda a, b: b if a == MISSING else a,
    "missing": lambda a: text(a) == "" or a == MISSING,
    "ifn": lambda test, a, b: a if test else b,
    "cats": lambda *args: "".join(map(text, args)),
    "lowcase": lambda a: text(a).lower(),
    "compress": lambda a, chars: a.translate(str.maketrans("", "", chars)),
    "substrn": lambda a, start: a[int(start) - 1 :],
    "lengthn": lambda a: len(a.rstrip(" ")),
    "not": operator.not_,
    "index": lambda source, piece: source.find(piece) + 1,
    "vtype": lambda a: "C" if isinstance(a, str) else "N",
    "vformatn": lambda a: getattr(a, "format", "BEST"),
    "prxmatch": lambda pattern, a: bool(re.search(f"(?{pattern.split('/')[2]}:{pattern.split('/')[1]})", a)),
    "inputn": lambda a, informat: {"best32.": float, "e8601dt26.": seconds}[informat](a),
    "translate": lambda source, to, old: source.translate(str.maketrans(old, to)),
}
COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "=": "eq", "ne": "ne"}
INFIX = {
    "or": (1, lambda a, b: bool(a or b)),
    "and": (2, lambda a, b: bool(a and b)),
    **{sign: (3, getattr(operator, name)) for sign, name in COMPARISONS.items()},
    "in": (3, lambda a, items: unpadded(a) in map(unpadded, items)),
    "+": (4, numeric(operator.add)),
    "-": (4, numeric(operator.sub)),
    "*": (5, numeric(operator.mul)),
    "/": (5, numeric(operator.truediv)),
    "**": (6, numeric(math.pow)),
}


class DataStep:
    def __init__(self, program):
        self.tokens = [token for token in TOKEN.findall(program) if not token.startswith("/*")][::-1]
        self.expect("data", "scored", ";", "set", "data", ";")
        self.statements, self.dropped, self.needed = [], [], []
        if self.tokens[-4:] == ["set", "then", "0", "if"]:
            self.expect("if", "0", "then", "set", "data", "(", "keep", "=")
            self.needed += iter(self.tokens.pop, ")")
            self.expect(";")
        while not self.accept("run"):
            if self.accept("drop"):
                self.dropped += iter(self.tokens.pop, ";")
            else:
                self.statements.append(self.statement())
        assert self.tokens == [";"]

    def __call__(self, row):
        values = {name.lower(): cell for name, cell in row.items()}
        assert len(values) == len(row)
        assert self.needed == list(row)
        for statement in self.statements:
            statement(values)
        hidden = {name.lower() for name in [*row, *self.dropped]}
        return {name: math.nan if value == MISSING else value for name, value in values.items() if name not in hidden}

    def accept(self, token):
        return self.tokens[-1] == token and self.tokens.pop()

    def expect(self, *tokens):
        assert tuple(self.tokens.pop() for _ in tokens) == tokens

    def statement(self):
        if self.accept("if"):
            test, _, then, _ = self.expression(), self.expect("then"), self.statement(), self.expect("else")
            otherwise = self.statement()
            return lambda row: then(row) if test(row) else otherwise(row)
        name, _, value, _ = self.tokens.pop(), self.expect("="), self.expression(), self.expect(";")
        assert re.fullmatch(r"[A-Za-z_]\w{0,31}", name)
        return lambda row: row.update({name.lower(): found if isinstance(found := value(row), str) else float(found)})

    def expression(self, binding=1):
        left = self.operand()
        while self.tokens[-1] in INFIX and INFIX[self.tokens[-1]][0] >= binding:
            sign = self.tokens.pop()
            own, function = INFIX[sign]
            right = self.arguments() if sign == "in" else self.expression(own + (sign != "**"))
            left = (lambda f, a, b: lambda row: f(a(row), b(row)))(function, left, right)
        return left

    def arguments(self):
        self.expect("(")
        args = [self.expression()]
        while self.accept(","):
            args.append(self.expression())
        self.expect(")")
        return lambda row: [arg(row) for arg in args]

    def operand(self):
        if self.tokens[-1] == "(":
            inner = self.arguments()
            return lambda row: inner(row)[0]
        token = self.tokens.pop()
        if token == "-":
            inner = self.expression(6)
            return lambda row: numeric(operator.neg)(inner(row))
        if token[0] == "'":
            value = bytes.fromhex(token[1:-2]).decode() if token[-1] == "x" else token[1:-1].replace("''", "'")
            return lambda row: value
        if token == "." or token[0].isdigit():
            return lambda row: MISSING if token == "." else float(token)
        if self.tokens[-1] == "(":
            args = self.arguments()
            return lambda row: FUNCTIONS[token](*args(row))
        return lambda row: row[token.lower()]


def imported(cells, column):
    """A variable as PROC IMPORT makes it: numeric if every cell is a number, a date or a time, else character."""

    def converted(cell):
        if cell is None or not str(cell).strip():
            return MISSING
        if column.kind == "date" or isinstance(cell, datetime):
            if isinstance(cell, str) and not re.match("[0-9]{4}-", cell):
                raise ValueError(cell)
            if all(len(str(each or "")) <= 10 for each in cells):
                return Formatted(seconds(cell) / 86400, "YYMMDD")
            return Formatted(seconds(cell), "E8601DT")
        if column.notation == "duration" and ":" in str(cell):
            return Formatted(pd.Timedelta(cell).total_seconds(), "TIME")
        if isinstance(cell, str) and not re.fullmatch("[-+0-9.e ]+", cell):
            raise ValueError(cell)
        return float(cell) if math.isfinite(float(cell)) else MISSING

    try:
        return list(map(converted, cells))
    except ValueError:
        return ["" if cell is None else str(cell) for cell in cells]


def sas(models, rows, **options):
    frame, results = rows.text() if isinstance(rows, File) else rows, []
    for model in models:
        program = exported(model, "sas", **options)
        step, names = DataStep(program), renamed(program)
        given = zip(*cells(frame[list(model.inputs)]))
        variables = {
            names.get(name, name): imported(each, column) for (name, column), each in zip(model.inputs.items(), given)
        }
        results.append(
            pd.DataFrame(step({name: each[i] for name, each in variables.items()}) for i in range(len(frame)))
        )
    return results

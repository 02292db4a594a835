"""The DATA step's rules as SAS's documentation gives them, for the little of the language that the export uses.

This is a reading, and no SAS. A missing value is less than every number and equal to itself; arithmetic passes it
on; MIN and MAX pass it over; an overflow is missing; `**` binds tighter than a sign; text is padded with spaces.
"""

import math
import operator
import re

import pandas as pd

from experiments.exports.engines import cells, exported, renamed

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


def text(cell):
    return cell.strip(" ") if isinstance(cell, str) else "." if cell == MISSING else f"{cell:g}"


FUNCTIONS = {
    **{name: numeric(getattr(math, name)) for name in ("sqrt", "log", "exp", "sin", "cos", "tanh")},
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
    "cats": text,
    "translate": lambda source, to, old: source.translate(str.maketrans(old, to)),
}
COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "=": "eq", "ne": "ne"}
INFIX = {
    "or": (1, lambda a, b: bool(a or b)),
    "and": (2, lambda a, b: bool(a and b)),
    **{sign: (3, getattr(operator, name)) for sign, name in COMPARISONS.items()},
    "in": (3, lambda a, levels: a.rstrip(" ") in [level.rstrip(" ") for level in levels]),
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
        return lambda row: row.update({name.lower(): float(value(row))})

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


def sas(models, frame, **options):
    def stored(cell, kind):
        if kind == "category":
            return "" if cell is None else cell
        if cell is None or not str(cell).strip():
            return MISSING
        if kind == "date":  # a date at midnight, and otherwise a datetime
            since = pd.Timestamp(cell) - pd.Timestamp("1960-01-01")
            return since.total_seconds() if since.seconds else float(since.days)
        return float(cell) if math.isfinite(float(cell)) else MISSING

    results = []
    for model in models:
        program = exported(model, "sas", **options)
        step, names = DataStep(program), renamed(program)
        rows = [
            {names.get(name, name): stored(cell, column.kind) for (name, column), cell in zip(model.used.items(), row)}
            for row in cells(frame[list(model.used)])
        ]
        results.append(pd.DataFrame(map(step, rows)))
    return results

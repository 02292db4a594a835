"""Random formulas over every primitive, awkward rows for them, and the slow, obvious way to score one row."""

import math
import operator

import pandas as pd
from hypothesis import strategies as st

from genmodel import Formula
from genmodel.formula import PRIMITIVES, Clause
from genmodel.formula.tree import call, coded, column, constant, member, missing, steps

ROWS = pd.DataFrame(
    {
        "a": [0, 1, -2.7, 0.1, None, 3, 0.5, -1],
        "rate `%`": [2, 0, 0.3, None, 4, 3, -0.5, 7.25],
        "max": ["A", " a ", 'it\'s "x"', None, "größe", "", "Z", "b"],
    }
)

PLAIN = {
    **{name: getattr(math, name) for name in ("sqrt", "log", "log1p", "exp", "sin", "cos", "tanh", "asin")},
    **dict(zip(("+", "-", "*", "neg"), (operator.add, operator.sub, operator.mul, operator.neg))),
    **dict(zip((">", ">=", "<", "<="), (operator.gt, operator.ge, operator.lt, operator.le))),
    **{"=": operator.eq, "!=": operator.ne, "^": math.pow, "min": min, "max": max, "abs": abs, "int": math.trunc},
    "/": lambda a, b: a / b if b else 1,
    "ssqrt": lambda a: math.copysign(math.sqrt(abs(a)), a),
    "slog": lambda a: math.copysign(math.log1p(abs(a)), a),
}

_numbers = st.sampled_from([0, 1, 2, -1, -3, 0.5, 0.125, 1.75, math.pi])
_leaves = st.one_of(
    st.sampled_from(["a", "rate `%`"]).map(column),
    _numbers.map(constant),
    st.sampled_from(list(ROWS)).map(missing),
    st.builds(coded, st.sampled_from(["a", "rate `%`"]), _numbers),
    st.lists(st.sampled_from(["a", "B", 'it\'s "x"', "größe"]), min_size=1, max_size=3).map(lambda v: member("max", v)),
)


def _operations(args):
    def applied(op):
        # The parser reads a minus sign before a number as part of it.
        usable = args.filter(lambda arg: op != "neg" or arg.op != "constant")
        return st.tuples(*[usable] * PRIMITIVES[op].arity).map(lambda chosen: call(op, *chosen))

    return st.sampled_from([*PLAIN, *"+-*" * 4]).flatmap(applied)


@st.composite
def formulas(draw):
    tree, clauses = draw(st.recursive(_leaves, _operations, max_leaves=8)), {}
    for node in steps(tree):
        if node.op == "in" and draw(st.booleans()):
            clauses[column("max")] = Clause(fill=draw(st.sampled_from(["", "b"])))
        elif (node.op == "column" and draw(st.integers(0, 3))) or (node.args and not draw(st.integers(0, 9))):
            low, high = sorted(map(float, draw(st.tuples(_numbers, _numbers))))
            held = draw(st.sampled_from([(low, high), (low, high), (low, math.inf), (-math.inf, high)]))
            codes = () if node.args else tuple(map(float, draw(st.lists(_numbers, max_size=2))))
            clauses[node] = Clause(fill=float(draw(_numbers)), held=held, codes=codes)
    return Formula(tree, clauses)


def reference(formula, row):
    def cell(name):
        return None if pd.isna(row[name]) or row[name] == "" else row[name]

    def fold(text):
        return "".join(c.lower() if c.isascii() else c for c in text.strip(" "))

    def bare(node):
        if node.op == "constant":
            return node.value
        if node.op == "column":
            return cell(node.value)
        if node.op == "missing":
            return float(cell(node.value) is None)
        if node.op == "is":
            return float(cell(node.column) == node.value[1])
        if node.op == "in":
            level = cell("max") or formula.clauses.get(column("max"), Clause()).fill
            return None if level is None else float(fold(level) in map(fold, node.value[1]))
        args = [held(arg) for arg in node.args]
        try:
            result = None if None in args else float(PLAIN[node.op](*args))
        except ValueError, OverflowError:
            return None
        return result if result is not None and math.isfinite(result) else None

    def held(node):
        clause, result = formula.clauses.get(node, Clause()), bare(node)
        result = clause.fill if result is None or result in clause.codes else result
        return min(max(result, clause.held[0]), clause.held[1]) if clause.held and result is not None else result

    return math.nan if (score := held(formula.tree)) is None else score

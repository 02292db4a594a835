"""Formulas as SymPy expressions, built from objects: a column may be called `N`, `gamma` or `lambda`.

SymPy knows no blanks, levels or dates, so a few functions of our own stand for them. They work with `subs` and
`lambdify`, and their arithmetic is the evaluator's.
"""

import math
from datetime import date
from typing import Any

import numpy as np
import sympy
from sympy.core.symbol import Str

from genmodel.formula import intervals, shapes, spelling
from genmodel.formula.clause import Clause, Clauses
from genmodel.formula.evaluation import Program
from genmodel.formula.primitives import COMPARISON, PRIMITIVES
from genmodel.formula.sums import summands
from genmodel.formula.tree import CODE, COLUMN, CONSTANT, MISSING, Node, call, coded, column, member, missing, steps

_A, _B = column("a"), column("b")
_BY_SIGN = ("int", "ssqrt", "slog")
_SMALL = 1000  # larger numbers are floats: SymPy would work out a whole power to its last digit


class Text(Str):
    """A level or a date, as an argument or as a value for `subs`."""

    def _code(self, printer: Any) -> str:
        return repr(self.name)

    _pythoncode = _numpycode = _mpmathcode = _lambdacode = _code


def _evaluate(tree: Node, *cells: Any, clause: Clause | None = None) -> Any:
    arrays = np.broadcast_arrays(*map(np.atleast_1d, cells))
    values = Program([tree], {_A: clause} if clause else {})(dict(zip("ab", arrays)))[0]
    return values if any(map(np.ndim, cells)) else float(values[0])


def _function(name: str, implementation: Any) -> Any:
    def at_values(cls: Any, *args: Any) -> Any:
        if all(isinstance(arg, Text) or arg.is_number for arg in args):
            return _number(implementation(*map(_plain, args)))
        return None

    members = {"_imp_": staticmethod(implementation), "eval": classmethod(at_values), "__module__": __name__}
    return type(name, (sympy.Function,), {**members, "is_real": True, "is_commutative": True})


def _plain(arg: Any) -> float | str:
    return arg.name if isinstance(arg, Text) else float(arg) if arg.is_real else math.nan


fill = _function("fill", lambda a, value: _evaluate(_A, a, clause=Clause(fill=float(value))))
is_missing = _function("is_missing", lambda a: _evaluate(missing("a"), a))
one_of = _function("one_of", lambda a, *levels: _evaluate(member("a", levels), a))
is_code = _function("is_code", lambda a, code: _evaluate(coded("a", code), a))
without_codes = _function("without_codes", lambda a, *codes: np.where(np.isin(a, codes), np.nan, a))
days_since = _function("days_since", lambda a, day: _evaluate(_A, a, clause=Clause(origin=date.fromisoformat(day))))
primitive = _function("primitive", lambda op, *args: _evaluate(call(op, *(_A, _B)[: len(args)]), *args))

# What `sympy.sympify(text, locals=NAMES)` needs to read an export.
NAMES = {
    item.__name__: item for item in (Text, fill, is_missing, one_of, is_code, without_codes, days_since, primitive)
}


def to_sympy(tree: Node, clauses: Clauses, bare: bool = False) -> sympy.Expr:
    """Each column is a real symbol of its own name. If `bare`, fills, caps and the guard on division are left out."""
    known = intervals.bounds(tree, clauses)
    nodes = steps(tree)
    # A chain of sums is added at once, as link by link takes quadratic time.
    whole = {tree, *clauses}
    whole.update(arg for node in nodes for arg in node.args[node.op in ("+", "-") :])
    built: dict[Node, Any] = {}
    for node in nodes:
        if node.op in ("+", "-"):
            if node not in whole:
                continue
            parts = summands(node)
            first, start = node, len(parts)
            while first.op in ("+", "-") and first not in built:
                first, start = first.args[0], start - 1
            value = sympy.Add(built[first], *(sign * built[part] for sign, part in parts[start:]))
        elif node.args:
            safe = bare or not shapes.spans_zero(known[node.args[-1]])
            value = _apply(node.op, [built[arg] for arg in node.args], safe)
        else:
            value = _leaf(node, clauses, bare)
        if not bare and (clause := clauses.get(node)):
            value = _filled_and_held(value, clause)
        built[node] = value
    return built[tree]


def _number(value: float) -> sympy.Expr:
    if value == math.pi:
        return sympy.pi
    if float(value).is_integer() and abs(value) <= _SMALL:
        return sympy.Integer(int(value))
    return sympy.Float(value, 15 if float(f"{value:.15g}") == value else 17)  # `lambdify` keeps only these digits


def _leaf(node: Node, clauses: Clauses, bare: bool) -> sympy.Expr:
    if node.op == CONSTANT:
        return _number(node.value)
    name = str(node.column)
    symbol, clause = sympy.Symbol(name, real=True), clauses.get(column(name), Clause())
    if node.op == MISSING:
        return is_missing(symbol)
    if node.op == CODE:
        return is_code(symbol, _number(node.value[1]))
    if node.op == COLUMN:
        return days_since(symbol, Text(clause.origin.isoformat())) if clause.origin else symbol
    test = one_of(symbol, *map(Text, node.value[1]))
    if bare or clause.fill is None:
        return test
    return fill(test, _number(_evaluate(member("a", node.value[1]), "", clause=clause)))


def _apply(op: str, args: list[Any], safe: bool) -> sympy.Expr:
    spellings = PRIMITIVES[op].spellings
    if "sympy" not in spellings:
        if "formula" not in spellings:
            raise spelling.unspelled(op, "sympy")
        return spelling.definition(spellings["formula"], args, _number, lambda op, a: _apply(op, a, False))
    if any(arg.is_number and not arg.is_real for arg in args):
        return sympy.nan
    test, guarded = PRIMITIVES[op].precedence == COMPARISON, op == "/" and not safe
    # SymPy's forms for these name an argument twice, so one within another would double the text at each level.
    if (test or guarded or op in _BY_SIGN) and any(arg.has(sympy.Piecewise, sympy.sign) for arg in args):
        return primitive(Text(op), *args)
    if op == "^":
        args = [arg.evalf() if arg.is_Rational and abs(arg) > _SMALL else arg for arg in args]
    value = spellings["sympy"](sympy, *args)
    if test:
        return sympy.Piecewise((1, value), (0, True))
    return sympy.Piecewise((1, sympy.Eq(args[1], 0)), (value, True)) if guarded else value


def _filled_and_held(value: sympy.Expr, clause: Clause) -> sympy.Expr:
    if clause.codes:
        value = without_codes(value, *map(_number, clause.codes))
    if isinstance(clause.fill, float | int):
        value = fill(value, _number(clause.fill))
    for op, bound in zip(("max", "min"), clause.held or ()):
        if math.isfinite(bound):
            value = _apply(op, [value, _number(bound)], True)
    return value

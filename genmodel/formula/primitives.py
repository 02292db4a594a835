"""The primitive table: everything that the toolkit knows about an operator is in its entry.

`function` is the bare arithmetic. The evaluator adds the one rule that all share: a blank argument, or a result that
is not finite, gives a blank.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy from scipy import special

from genmodel.errors import GenmodelError
from genmodel.formula import shapes, templates
from genmodel.formula.shapes import Interval
from genmodel.formula.templates import HUGE, TINY
from genmodel.formula.tree import CODE, COLUMN, CONSTANT

# How tightly each written form binds.
COMPARISON, SUM, PRODUCT, NEGATION, POWER, ATOM = range(1, 7)

KEYWORDS = frozenset({"score", "where", "in", "missing", "pi"})


@dataclass(frozen=True)
class Primitive:
    """One operator. Only `name`, `arity` and `function` are needed; the rest let the toolkit do more with it."""

    name: str
    arity: int
    function: Callable[..., Any]  # elementwise on NumPy arrays and scalars, keeping their float type
    price: float = 2.0  # nats of likelihood that each use must earn
    # Per argument: 1 rising, -1 falling, 0 neither. A function of the arguments' intervals where it depends on them.
    direction: tuple[int, ...] | Callable[..., tuple[int, ...]] | None = None
    # The partial derivatives, given the result and the arguments. Without them, differences are taken.
    slopes: Callable[..., tuple[Any, ...]] | None = None
    # The result's interval, given the arguments'. Not needed where `direction` is fixed and never 0.
    bounds: Callable[..., Interval] | None = None
    precedence: int = ATOM  # below ATOM, the name is written as an operator
    spellings: Mapping[str, Any] = field(default_factory=dict)  # by export target: see spelling.py

    def derivatives(self, value: Any, args: Sequence[Any], step: float) -> tuple[Any, ...]:
        """Of `value`, the result, in each argument. Without `slopes`, differences are taken over a relative `step`."""
        if self.slopes:
            return self.slopes(value, *args)
        steps = [step * (np.abs(arg) + 1e-3) for arg in args]
        return tuple((self.function(*args[:i], args[i] + h, *args[i + 1 :]) - value) / h for i, h in enumerate(steps))


def _divide(a: Any, b: Any) -> Any:
    zero = b == 0
    if not np.count_nonzero(zero):
        return np.divide(a, b)
    if np.result_type(a, b) != np.float32:
        return np.where(zero, 1, a / (b + zero))
    one = zero.astype(np.float32)  # for the search: twice as fast, and the same wherever `a` is finite
    return (a - a * one + one) / (b + one)


def _log1p(a: Any) -> Any:
    """NumPy's own is not vectorised on most processors. The search's float32 does not need its last digits."""
    return np.log(1 + a) if getattr(a, "dtype", None) == np.float32 else np.log1p(a)


def _comparison(name: str, test: np.ufunc, direction: tuple[int, int], **signs: str) -> Primitive:
    def function(a: Any, b: Any) -> Any:
        return test(a, b).astype(np.result_type(a, b))

    return Primitive(
        name, 2, function, 1.2, direction, lambda y, a, b: (0, 0), lambda a, b: (0, 1), COMPARISON,
        templates.relation(name, **signs),
    )  # fmt: skip


_TABLE = (
    Primitive(
        "+", 2, np.add, 1.0, (1, 1), lambda y, a, b: (1, 1), precedence=SUM,
        spellings=templates.operator("{0} + {1}", lambda _, a, b: a + b, overflow=f"abs(a / 2 + b / 2) > {HUGE / 2}"),
    ),
    Primitive(
        "-", 2, np.subtract, 1.0, (1, -1), lambda y, a, b: (1, -1), precedence=SUM,
        spellings=templates.operator("{0} - {1}", lambda _, a, b: a - b, overflow=f"abs(a / 2 - b / 2) > {HUGE / 2}"),
    ),
    Primitive(
        "*", 2, np.multiply, 1.2, shapes.product_direction, lambda y, a, b: (b, a), shapes.product, PRODUCT,
        templates.operator(
            "{0} * {1}", lambda _, a, b: a * b, latex=r"{0} \cdot {1}", overflow=f"abs(b) > {HUGE} / max(abs(a), 1)",
            underflow=f"abs(b) < {TINY} / min(max(abs(a), {TINY}), 1)",
        ),
    ),
    Primitive(
        "/", 2, _divide, 1.2, shapes.ratio_direction,
        lambda y, a, b: (inverse := _divide(b != 0, b) * (b != 0), -y * inverse), shapes.ratio, PRODUCT,
        templates.operator(
            "{0} / {1}", lambda _, a, b: a / b, latex=r"\frac{{0}}{{1}}", cases={"b = 0": 1},
            overflow=f"abs(a) > {HUGE} * min(abs(b), 1)", underflow=f"abs(a) < {TINY} * max(abs(b), 1)",
        ),
    ),
    Primitive(
        "^", 2, np.power, 1.2, shapes.power_direction,
        lambda y, a, b: (b * y / (safe := a + (a == 0)), y * np.log(np.abs(safe))), shapes.power, POWER,
        templates.operator(
            "POWER({0}, {1})", lambda _, a, b: a**b, sas="{0} ** {1}", python="math.pow({0}, {1})", c="pow({0}, {1})",
            latex="{{0}}^{{1}}", keeps_blanks=False,
            cases={"b = 0": 1, "a = 0 and b < 0": None, "a < 0 and b != int(b)": None},
            overflow=f"{templates.LOG_POWER} > 709.782712893", underflow=f"{templates.LOG_POWER} < -707",
        ),
    ),
    Primitive(
        "neg", 1, np.negative, 0.5, (-1,), lambda y, a: (-1,), precedence=NEGATION,
        spellings=templates.operator("-{0}", lambda _, a: -a),
    ),
    Primitive(
        "min", 2, np.minimum, 1.2, (1, 1), lambda y, a, b: (first := a < b, ~first),
        spellings=templates.extreme("min", sql="LEAST"),
    ),
    Primitive(
        "max", 2, np.maximum, 1.2, (1, 1), lambda y, a, b: (first := a > b, ~first),
        spellings=templates.extreme("max", sql="GREATEST"),
    ),
    _comparison(">", np.greater, (1, -1)),
    _comparison(">=", np.greater_equal, (1, -1), latex=r"\geq"),
    _comparison("<", np.less, (-1, 1)),
    _comparison("<=", np.less_equal, (-1, 1), latex=r"\leq"),
    _comparison("=", np.equal, (0, 0), python="==", c="=="),
    _comparison("!=", np.not_equal, (0, 0), sql="<>", excel="<>", sas="ne", latex=r"\neq"),
    Primitive(
        "abs", 1, np.abs, 1.2, shapes.even_direction, lambda y, a: (np.sign(a),), shapes.magnitude,
        spellings=templates.function(
            "abs", python="abs({0})", c="fabs({0})", latex=r"\left|{0}\right|", sympy=lambda _, a: abs(a)
        ),
    ),
    Primitive(
        "sqrt", 1, np.sqrt, 1.0, (1,), lambda y, a: (0.5 / (y + (y == 0)),),
        spellings=templates.function("sqrt", latex=r"\sqrt{{0}}", cases={"a < 0": None}),
    ),
    Primitive(
        "log", 1, np.log, 1.0, (1,), lambda y, a: (1 / a,),
        spellings=templates.function(
            "log", sql="LN({0})", tsql="LOG({0})", excel="LN({0})", latex=r"\ln\left({0}\right)",
            cases={"a <= 0": None},
        ),
    ),
    Primitive(
        "log1p", 1, _log1p, 1.0, (1,), lambda y, a: (1 / (1 + a),),
        spellings={**templates.LOG1P, "cases": {"a <= -1": None}},
    ),
    Primitive(
        "exp", 1, np.exp, 2.0, (1,), lambda y, a: (y,),
        spellings=templates.function("exp", overflow="a > 709.782712893", underflow="a < -707"),
    ),
    Primitive("sin", 1, np.sin, 4.0, None, lambda y, a: (np.cos(a),), shapes.wave, spellings=templates.function("sin")),
    Primitive(
        "cos", 1, np.cos, 4.0, None, lambda y, a: (-np.sin(a),), shapes.wave, spellings=templates.function("cos")
    ),
    Primitive(
        "tanh", 1, np.tanh, 2.0, (1,), lambda y, a: (1 - y * y,),
        spellings=templates.function("tanh", mysql=templates.TANH_BY_EXP, tsql=templates.TANH_BY_EXP),
    ),
    Primitive(
        "asin", 1, np.arcsin, 4.0, (1,), lambda y, a: (1 / np.sqrt(1 - a * a),),
        spellings=templates.function(
            "asin", sas="arsin({0})", latex=r"\arcsin\left({0}\right)", cases={"abs(a) > 1": None}
        ),
    ),
    Primitive(
        "int", 1, np.trunc, 4.0, (1,), lambda y, a: (0,),
        spellings=templates.function(
            "trunc", mysql="TRUNCATE({0}, 0)", spark="{0} - {0} % 1", tsql="ROUND({0}, 0, 1)", sas="intz({0})",
            python="math.modf({0})[1]", latex=r"\mathrm{int}\left({0}\right)",
            sympy=lambda sympy, a: sympy.sign(a) * sympy.floor(abs(a)),
        ),
    ),
    # The guarded root and log: defined everywhere, and odd, so that they keep the order of their argument.
    Primitive(
        "ssqrt", 1, lambda a: np.copysign(np.sqrt(np.abs(a)), a), 1.5, (1,),
        lambda y, a: (0.5 / (np.abs(y) + (y == 0)),),
        spellings=templates.odd("ssqrt", templates.function("sqrt")),
    ),
    Primitive(
        "slog", 1, lambda a: np.copysign(_log1p(np.abs(a)), a), 1.5, (1,), lambda y, a: (1 / (1 + np.abs(a)),),
        spellings=templates.odd("slog", templates.LOG1P),
    ),
)  # fmt: skip

# For people to type. These names are not reserved: a registered primitive takes their place, and a column needs no
# backticks.
UNRESERVED = frozendict({each.name: each for each in (
    Primitive(
        "atan", 1, np.arctan, 4.0, (1,), lambda y, a: (1 / (1 + a * a),),
        spellings=templates.function("atan", latex=r"\arctan\left({0}\right)"),
    ),
    Primitive(
        "erf", 1, lambda a: special.erf(a), 4.0, (1,), lambda y, a: (2 / math.sqrt(math.pi) * np.exp(-a * a),),
        spellings=templates.ERF,
    ),
    Primitive(
        "log10", 1, np.log10, 1.0, (1,), lambda y, a: (1 / (math.log(10) * a),),
        spellings=templates.function(
            "log10", latex=r"\log_{ 10}\left({0}\right)", sympy=lambda sympy, a: sympy.log(a, 10),
            cases={"a <= 0": None},
        ),  # without its space, the base would be read as an argument's slot
    ),
)})  # fmt: skip


class Defined(str):
    """An `op` that brings its own primitive, as from a model file. It never enters the table, so it cannot clash."""

    primitive: Primitive


class _Table(dict[str, Primitive]):
    def __missing__(self, op: str) -> Primitive:
        return op.primitive if isinstance(op, Defined) else UNRESERVED[op]


PRIMITIVES: dict[str, Primitive] = _Table({primitive.name: primitive for primitive in _TABLE})
BUILT_IN = frozenset(PRIMITIVES)


def is_primitive(name: str) -> bool:
    return name in PRIMITIVES or name in UNRESERVED


def is_provided(primitive: Primitive) -> bool:
    """Whether every installation has it, unlike a user's own."""
    return primitive.name in BUILT_IN or UNRESERVED.get(primitive.name) is primitive


def register(primitive: Primitive) -> Primitive:
    """Add a function of your own to the table, for parsing, scoring, the search and the exports."""
    require_valid(primitive.name, primitive.arity)
    PRIMITIVES[primitive.name] = primitive
    return primitive


def require_valid(name: str, arity: int) -> None:
    if not (name.isascii() and name.isidentifier()) or name in BUILT_IN | KEYWORDS | {CONSTANT, COLUMN, CODE}:
        raise GenmodelError(f"a primitive cannot be named {name!r}: use a plain identifier that is not built in")
    if arity < 1:
        raise GenmodelError(f"the primitive {name} needs at least one argument")

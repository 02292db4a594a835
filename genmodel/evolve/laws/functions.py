"""The functions that a form may apply to a sum: primitives of the one table, and short compositions of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from genmodel.formula import PRIMITIVES, Node
from genmodel.formula.tree import call


class Function(NamedTuple):
    spell: Callable[[Node], Node]  # in primitives, given the argument
    value: Callable[[Any], Any]
    slope: Callable[[Any, Any], Any]  # given the value and the argument
    primitive: str  # that the options must allow
    positive: bool = False  # whatever the argument


def _primitive(name: str, positive: bool = False) -> Function:
    primitive = PRIMITIVES[name]
    slopes: Any = primitive.slopes
    return Function(lambda a: call(name, a), primitive.function, lambda y, a: slopes(y, a)[0], name, positive)


_LOG, _ASIN = _primitive("log"), _primitive("asin")

FUNCTIONS = {
    "sum": Function(lambda a: a, lambda a: a, lambda y, a: 1.0, "+"),
    "exp": _primitive("exp", positive=True),
    **{name: _primitive(name) for name in ("sin", "cos", "tanh")},
    # A step of the solver must not leave a function's domain, so these two are extended beyond it.
    "log": _LOG._replace(spell=lambda a: _LOG.spell(call("abs", a)), value=lambda a: _LOG.value(np.abs(a))),
    "asin": _ASIN._replace(
        value=lambda a: _ASIN.value(np.clip(a, -1, 1)), slope=lambda y, a: np.where(abs(a) < 1, _ASIN.slope(y, a), 0)
    ),
    # Fitted as one function, each of these has a single argument to tune and loses no digits near zero.
    "expm1": Function(lambda a: call("-", call("exp", a), 1), np.expm1, lambda y, a: y + 1, "exp"),
    "1+exp": Function(lambda a: call("+", call("exp", a), 1), lambda a: 1 + np.exp(a), lambda y, a: y - 1, "exp", True),
    "2cosh": Function(
        lambda a: call("+", call("exp", a), call("exp", call("neg", a))),
        lambda a: 2 * np.cosh(a),
        lambda y, a: y * np.tanh(a),
        "exp",
        True,
    ),
}

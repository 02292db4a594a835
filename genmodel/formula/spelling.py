"""What a primitive's `spellings` say, and shorthand for those of the built-in ones.

A primitive's spellings are a mapping. Under a target (`sql`, `excel`, `sas`, `python`, `c`, `latex`) or a SQL dialect
stands a template, with `{0}`, `{1}`... for the arguments; under `sympy`, a function of the module and the arguments.
The other keys hold for every target, and are written in the formula language over the arguments `a`, `b`, `c`...

    formula       a definition by other primitives, for the targets that have no template
    cases         {condition: value}, tried in order before the template; a value of None is a blank
    overflow      the condition under which the result is too large, for engines that would stop
    underflow     the same for too small. Neither condition may itself overflow or leave a domain
    keeps_blanks  True if every template gives a blank for a blank unaided
"""

import string
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from genmodel.errors import GenmodelError
from genmodel.formula.tree import COLUMN, CONSTANT, Node, fold

T = TypeVar("T")

HUGE = 1.797693134862315e308  # a little under the largest double, so that rounding in a condition errs on the safe side
TINY = 1e-307  # where an underflow is an error, anything smaller is taken for 0

# The logarithm of a power's size.
LOG_POWER = f"min(max(b, -1e300), 1e300) * log(max(abs(a), {TINY}))"


def definition[T](
    text: str, args: Sequence[T], constant: Callable[[float], T], apply: Callable[[str, list[T]], T]
) -> T:
    """Build what a spelling in the formula language says of these arguments."""
    named = dict(zip(string.ascii_lowercase, args))

    def build(node: Node, below: list[T]) -> T:
        if node.args:
            return apply(node.op, below)
        if node.op == CONSTANT:
            return constant(node.value)
        if node.op != COLUMN or node.value not in named:
            raise GenmodelError(f"the spelling {text!r} may use only the arguments {', '.join(named)}")
        return named[node.value]

    return fold(_parsed(text), build)


@cache
def _parsed(text: str) -> Node:
    from genmodel.formula.parsing import parse  # the parser imports the table, which imports this

    return parse(text)[0]


def unspelled(name: str, target: str) -> GenmodelError:
    return GenmodelError(
        f"the primitive {name} has no spelling for {target}: give it one, or a 'formula', in spellings"
    )


def operator(template: str, sympy: Callable[..., Any], **others: Any) -> dict[str, Any]:
    """An operator that the targets write alike, but for `others`."""
    alike = dict.fromkeys(("sql", "excel", "sas", "python", "c", "latex"), template)
    return {**alike, "sympy": sympy, "keeps_blanks": True, **others}


def function(name: str, **others: Any) -> dict[str, Any]:
    """A function of one argument that the targets call by this name, but for `others`."""
    upper, lower = name.upper() + "({0})", name + "({0})"
    return {
        "sql": upper,
        "excel": upper,
        "sas": lower,
        "python": f"math.{lower}",
        "c": lower,
        "latex": rf"\{name}\left({{0}}\right)",
        "sympy": lambda sympy, a: getattr(sympy, name)(a),
        "keeps_blanks": True,
        **others,
    }


def extreme(name: str, sql: str) -> dict[str, Any]:
    upper, lower = name.upper() + "({0}, {1})", name + "({0}, {1})"
    return {
        "sql": sql + "({0}, {1})",
        "sqlite": upper,
        "excel": upper,
        "sas": lower,
        "python": lower,
        "c": f"f{lower}",
        "latex": rf"\{name}\left({{0}}, {{1}}\right)",
        "sympy": lambda sympy, a, b: getattr(sympy, name.title())(a, b, evaluate=False),
    }


def relation(sign: str, **others: str) -> dict[str, Any]:
    """A comparison is spelled as a condition; each target turns that into 1 or 0."""
    templates = {target: f"{{0}} {own} {{1}}" for target, own in others.items()}
    spelled = operator(f"{{0}} {sign} {{1}}", lambda sympy, a, b: sympy.Rel(a, b, others.get("python", sign)))
    return {**spelled, **templates, "keeps_blanks": False}


def odd(name: str, half: dict[str, Any]) -> dict[str, Any]:
    """The odd function that is spelled `half` for positive arguments."""
    forms = {
        "sas": ("sign({0}) * @", "abs({0})"),
        "python": ("math.copysign(@, {0})", "abs({0})"),
        "c": ("copysign(@, {0})", "fabs({0})"),
    }
    spelled = dict(half)
    for target, template in half.items():
        if isinstance(template, str):
            outer, size = forms.get(target, ("SIGN({0}) * @", "ABS({0})"))
            spelled[target] = outer.replace("@", template.replace("{0}", size).replace(f"ABS({size})", size))
    return spelled | {
        "latex": rf"\mathrm{{{name}}}\left({{0}}\right)",
        "sympy": lambda sympy, a: sympy.sign(a) * half["sympy"](sympy, abs(a)),
    }


# Near 0, where 1 + a drops digits, the targets without log1p use a Padé approximant that is good to 1e-11.
LOG1P = function(
    "log1p",
    sql="CASE WHEN ABS({0}) < 1e-5 THEN {0} / (1 + {0} / 2) ELSE LN(1 + {0}) END",
    tsql="CASE WHEN ABS({0}) < 1e-5 THEN {0} / (1 + {0} / 2) ELSE LOG(1 + {0}) END",
    spark="LOG1P({0})",
    excel="IF(ABS({0}) < 1e-5, {0} / (1 + {0} / 2), LN(1 + {0}))",
    sas="log1px({0})",
    latex=r"\ln\left(1 + {0}\right)",
    sympy=lambda sympy, a: sympy.log(1 + a),
)

TANH_BY_EXP = "CASE WHEN ABS({0}) < 1e-5 THEN {0} WHEN ABS({0}) > 20 THEN SIGN({0}) ELSE 1 - 2 / (EXP(2 * {0}) + 1) END"

"""Shorthand for the spellings of the built-in primitives. `spelling.py` says what the keys mean."""

from collections.abc import Callable
from typing import Any

HUGE = 1.797693134862315e308  # a little under the largest double, so that rounding in a condition errs on the safe side
TINY = 1e-307  # where an underflow is an error, anything smaller is taken for 0

# The logarithm of a power's size.
LOG_POWER = f"min(max(b, -1e300), 1e300) * log(max(abs(a), {TINY}))"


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


def _in_squares(variable: str, *coefficients: float) -> str:
    """A polynomial in the square of a variable, by Horner's rule."""
    first, *rest = coefficients
    return f"({first} + {variable}^2 * {_in_squares(variable, *rest)})" if rest else str(first)


# Most SQL engines have no erf. They get the tanh of a rational function, fitted to a relative error of 1e-12.
_WITHIN_6 = "min(max(a, -6), 6)"
_ERF_ABOVE = _in_squares(
    _WITHIN_6, 1.128379167096395, 0.41913691715967166, 0.08934482482310586, 0.010639923833522597,
    0.0007059331006014466, 1.9426116542190808e-05, 7.380118998878515e-08,
)  # fmt: skip
_ERF_BELOW = _in_squares(
    _WITHIN_6, 1, 0.28037057325241105, 0.05382907336857229, 0.005101608153156925, 0.00026038730623060847,
    3.482800686292386e-06,
)  # fmt: skip
ERF = {key: spelled for key, spelled in function("erf").items() if key != "sql"} | {
    "latex": r"\operatorname{erf}\left({0}\right)",
    "formula": f"tanh({_WITHIN_6} * {_ERF_ABOVE} / {_ERF_BELOW})",
}

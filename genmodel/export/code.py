"""Expressions in a target language, and their layout as named steps.

A guard names its argument more than once. Giving such an argument a step of its own keeps the text in line with the
formula's size, however deep the guards are nested.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from math import inf
from typing import Any, NamedTuple

from genmodel.formula.primitives import ATOM, COMPARISON, SUM

RESULT = "\0"  # in a statement, the variable that it sets; no literal holds a control character
_SLOT = re.compile(r"\{(\d+)\}")
# Engines limit both the length of a chain `a + b + c` and, far more tightly, nesting.
_LINK, _NESTING, _HEIGHT = 1, 24, 200


@dataclass(frozen=True, eq=False)
class Code:
    parts: tuple[str | tuple[Code, int], ...]  # text, or an argument and how tightly it must bind
    binding: int = ATOM
    movable: bool = False  # safe to compute on any row, and so ahead of the guards that use it
    label: str = "step"  # what to call it if it becomes a step
    named: bool = False  # it is to be a step, whether or not it must
    cells: Any = None  # its values on a workbook's rows
    text: bool = False  # its value is text, not a number

    @property
    def args(self) -> list[Code]:
        return [part[0] for part in self.parts if not isinstance(part, str)]


class Step(NamedTuple):
    name: str
    text: str
    layer: int  # it uses only the steps of lower layers
    code: Code


def literal(text: str) -> Code:
    return Code((text,), SUM if text.startswith("-") else ATOM)


def fill_in(template: str, *args: Code) -> Code:
    """The template with its arguments, bracketed wherever the template does not enclose them itself."""
    pieces, binding = _analysed(template)
    return Code(tuple(piece if isinstance(piece, str) else (args[piece[0]], piece[1]) for piece in pieces), binding)


def infix(template: str, binding: int, left: Code, right: Code) -> Code:
    """An operator that groups from the left."""
    sign = template.removeprefix("{0}").removesuffix("{1}")
    return Code(((left, binding + (binding == COMPARISON)), sign, (right, binding + 1)), binding)


def joined(separator: str, items: Iterable[Code]) -> Code:
    return Code(tuple(part for item in items for part in (separator, (item, 0)))[1:], 0)


@cache
def _analysed(template: str) -> tuple[list[str | tuple[int, int]], int]:
    split = _SLOT.split(template)
    pieces: list[str | tuple[int, int]] = [split[0]]
    for before, slot, after in zip(split[::2], split[1::2], split[2::2]):
        enclosed = re.search(r"([(,:]|WHEN|THEN|ELSE) ?$", before) and re.match(r"[),]| (AS|THEN|WHEN|ELSE|END)", after)
        pieces += [(int(slot), 0 if enclosed else ATOM), after]
    outline, found = re.sub(r"\bEND\b", ")", re.sub(r"\bCASE\b", "(", template)), 1
    while found:
        outline, found = re.subn(r"\([^()]*\)|\[\d\]|\{\d+\}", "", outline)
    return pieces, ATOM if re.fullmatch(r"[\w.]*", outline) else SUM if outline == "-" else 0


def lay_out(
    outputs: Sequence[Code], name: Callable[[Code], str], repeat: float, longest: float = inf, tallest: float = _HEIGHT
) -> tuple[list[Step], list[str]]:
    """The steps, in order, and each output's text. Text of up to `repeat` characters is repeated rather than named."""
    order = _in_order(outputs)
    uses = Counter(outputs)
    for code in reversed(order):
        for arg in code.args:
            uses[arg] += 1 if code.movable else uses[code]

    steps: list[Step] = []
    written: dict[Code, tuple[str, int, int, int]] = {}  # text, binding, height, layer
    last = {code for code in outputs if uses[code] == 1}
    for code in order:
        text, height, layer = "", 0, 0
        for i, part in enumerate(code.parts):
            if isinstance(part, str):
                text += part
                continue
            inner, binding, below, after = written[part[0]]
            text += inner if binding >= part[1] else f"({inner})"
            height = max(height, below + (_LINK if i == 0 and binding >= part[1] else _NESTING))
            layer = max(layer, after)
        tall = height > tallest * (2 if code.binding == SUM else 1)  # so that a term is named before half a sum is
        large = tall or len(text) > longest or (uses[code] > 1 and len(text) > repeat)
        if code.movable and (RESULT in text or (code not in last and (code.named or large))):
            steps.append(Step(name(code), text, layer + 1, code))
            written[code] = steps[-1].name, ATOM, 0, layer + 1
        else:
            written[code] = text, code.binding, height, layer
    return steps, [written[code][0] for code in outputs]


def written_out(code: Code) -> str:
    """A small expression in one piece, whatever it repeats."""
    return lay_out([code], str, inf, inf, inf)[1][0]


def _in_order(outputs: Sequence[Code]) -> list[Code]:
    done: dict[Code, None] = {}
    stack = list(reversed(outputs))
    while stack:
        if waiting := [arg for arg in stack[-1].args if arg not in done]:
            stack += reversed(waiting)
        else:
            done[stack.pop()] = None
    return list(done)

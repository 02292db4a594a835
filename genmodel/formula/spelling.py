"""What a primitive's `spellings` say.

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

from genmodel.errors import GenmodelError
from genmodel.formula.parsing import parse
from genmodel.formula.templates import TINY
from genmodel.formula.tree import COLUMN, CONSTANT, Node, steps

__all__ = ["TINY", "definition", "unspelled"]


def definition[T](
    text: str, args: Sequence[T], constant: Callable[[float], T], apply: Callable[[str, list[T]], T]
) -> T:
    """Build what a spelling in the formula language says of these arguments. A repeated part is built once."""
    named = dict(zip(string.ascii_lowercase, args))

    def build(node: Node, below: list[T]) -> T:
        if node.args:
            return apply(node.op, below)
        if node.op == CONSTANT:
            return constant(node.value)
        if node.op != COLUMN or node.value not in named:
            raise GenmodelError(f"the spelling {text!r} may use only the arguments {', '.join(named)}")
        return named[node.value]

    built: dict[Node, T] = {}
    for node in steps(tree := _parsed(text)):
        built[node] = build(node, [built[arg] for arg in node.args])
    return built[tree]


@cache
def _parsed(text: str) -> Node:
    return parse(text)[0]


def unspelled(name: str, target: str) -> GenmodelError:
    return GenmodelError(
        f"the primitive {name} has no spelling for {target}: give it one, or a 'formula', in spellings"
    )

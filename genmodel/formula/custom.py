"""A user's own primitives, in a process that has not registered them.

One with a `formula` spelling travels as a `Definition`, which is data. Any other travels only as code, in a pickle.
"""

import string
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
lazy import cloudpickle

from genmodel.errors import GenmodelError, quoted
from genmodel.formula import parsing, printing, spelling
from genmodel.formula.evaluation import Program
from genmodel.formula.primitives import (
    BUILT_IN,
    PRIMITIVES,
    UNRESERVED,
    Defined,
    Primitive,
    is_provided,
    register,
    require_valid,
)
from genmodel.formula.tree import Node, call, column, constant, steps

MAX_NODES = 500  # in one definition, written out in the built-in primitives


@dataclass(frozen=True)
class Definition:
    arity: int
    formula: str  # over the arguments a, b, c..., in the built-in primitives alone


def definitions(*trees: Node) -> dict[str, Definition]:
    """By name, those of the trees' primitives that are not built in and can be written in the ones that are."""
    primitives = (PRIMITIVES[op] for op in dict.fromkeys(node.op for node in steps(*trees) if node.args))
    return {each.name: found for each in primitives if (found := _definition(each))}


def operators(defined: Mapping[str, Definition]) -> dict[str, str]:
    """The `op` for each name: the registered primitive's if that has the same definition, or else one of its own."""
    return {
        name: name
        if name in PRIMITIVES and _definition(PRIMITIVES[name]) == definition
        else _operator(name, definition)
        for name, definition in defined.items()
    }


def export_note(names: Iterable[str]) -> str | None:
    """A sentence for before a search, if some of these primitives have no spelling for any export."""
    ours = [PRIMITIVES[name] for name in names if name in PRIMITIVES]
    if unspelled := [primitive.name for primitive in ours if not _has_spelling(primitive)]:
        return (
            f"No export can spell {', '.join(unspelled)}, and a model that uses it loads only where it is registered. "
            "Give the primitive a 'formula' in its spellings."
        )
    return None


class Carried:
    """Primitives to go in a pickle, before anything that uses them: unpickling this registers them."""

    def __init__(self, names: Iterable[str]) -> None:
        found = {name: PRIMITIVES[name] for name in names if name in PRIMITIVES and name not in BUILT_IN}
        if any("formula" in primitive.spellings for primitive in found.values()):  # which may use any other
            found = {name: primitive for name, primitive in PRIMITIVES.items() if name not in BUILT_IN}
        self.primitives = tuple(found.values())

    def __reduce__(self) -> tuple[Any, ...]:
        return (_registered, (cloudpickle.dumps(self.primitives),)) if self.primitives else (Carried, ((),))

    def __deepcopy__(self, memo: Any) -> Carried:
        return self


def _registered(pickled: bytes) -> Carried:
    return Carried([register(primitive).name for primitive in cloudpickle.loads(pickled)])


def _has_spelling(primitive: Primitive, within: tuple[str, ...] = ()) -> bool:
    """Whether it has a template, or a `formula` whose primitives all have a spelling."""
    if primitive.spellings.keys() - {"formula", "cases", "overflow", "underflow", "keeps_blanks"}:
        return True
    if "formula" not in primitive.spellings or primitive.name in within:
        return False
    used = (PRIMITIVES[node.op] for node in steps(parsing.parse(primitive.spellings["formula"])[0]) if node.args)
    return all(_has_spelling(each, (*within, primitive.name)) for each in used)


def _arguments(arity: int) -> list[Node]:
    return list(map(column, string.ascii_lowercase[:arity]))


def _definition(primitive: Primitive) -> Definition | None:
    if is_provided(primitive) or (tree := _written_out(primitive, _arguments(primitive.arity))) is None:
        return None
    return Definition(primitive.arity, printing.show(tree))


def _written_out(primitive: Primitive, args: list[Node], within: tuple[str, ...] = ()) -> Node | None:
    """None if its `formula` spelling, or one that it rests on, is absent, circular or too long."""
    if is_provided(primitive):
        return call(primitive.name, *args)
    if "formula" not in primitive.spellings or primitive.name in within:
        return None

    def apply(op: str, below: list[Any]) -> Any:
        return None if None in below else _written_out(PRIMITIVES[op], below, (*within, primitive.name))

    tree = spelling.definition(primitive.spellings["formula"], args, constant, apply)
    return tree if tree is not None and tree.size <= MAX_NODES else None


class _Operator(Defined):
    definition: Definition

    def __reduce__(self) -> tuple[Any, ...]:
        return _operator, (self.primitive.name, self.definition)


@lru_cache(maxsize=256)
def _operator(name: str, definition: Definition) -> Defined:
    require_valid(name, definition.arity)
    where = f"in the definition of {quoted(name)}"
    try:
        tree, clauses = parsing.parse(definition.formula)
    except GenmodelError as error:
        raise GenmodelError(f"{where}: {error}") from None
    args = _arguments(definition.arity)
    allowed = all(
        node.op in BUILT_IN or node.op in UNRESERVED if node.args else node.column is None or node in args
        for node in steps(tree)
    )
    if clauses or not allowed or len(args) < definition.arity or tree.size > MAX_NODES:
        raise GenmodelError(
            f"{where}: use only its arguments a, b..., numbers and built-in primitives, {MAX_NODES} at most"
        )
    program = Program([tree], {})

    def function(*values: Any) -> np.ndarray:
        arrays = np.broadcast_arrays(*values)
        return program({arg.value: array.ravel() for arg, array in zip(args, arrays)})[0].reshape(arrays[0].shape)

    op = _Operator(f"{name}({', '.join(arg.value for arg in args)}) = {definition.formula}")
    op.primitive = Primitive(name, definition.arity, function, spellings={"formula": definition.formula})
    op.definition = definition
    return op

"""What makes a term harder to read than its size says, counted in nodes. The search pays for it as it does for size."""

from functools import lru_cache
from typing import NamedTuple

from genmodel.evolve.space.admissible import is_test
from genmodel.formula import Node
from genmodel.formula.sums import summands, unweighted
from genmodel.formula.tree import COLUMN, CONSTANT

_BURIED_TEST = 10  # inside a function, a comparison or a divisor
_TEST_PLUS_AMOUNT = 6
_STEP = 1  # a threshold, where a bend may do
_FREE_BRACKETS = 2
_BRACKET = 4  # for each level deeper
_FREE_FACTORS = 3
_FACTOR = 6  # for each one more


class _Look(NamedTuple):
    clutter: float
    brackets: int  # the deepest nesting
    tests: bool  # it holds a test
    amounts: bool  # it holds a column outside any test


def clutter(term: Node) -> float:
    return _look(term).clutter


def addends(tree: Node) -> list[Node]:
    """The parts of a sum, through any brackets, without their weights and its constant. Any other tree is one part."""
    if tree.op in ("+", "-"):
        return [part for arg in tree.args if arg.op != CONSTANT for part in addends(arg)]
    return addends(tree.args[1]) if tree.op == "*" and tree.args[0].op == CONSTANT else [tree]


@lru_cache(maxsize=20_000)
def shared_weights(term: Node) -> tuple[tuple[Node, ...], ...]:
    """For each sum among a product's factors, the parts that have no weight of their own, if there are several."""
    if term.op not in ("*", "/"):
        return ()
    found = [parts for arg in term.args for parts in shared_weights(arg)]
    for arg in term.args:
        bare = [part for _, part in summands(arg) if part.op != CONSTANT and unweighted(part)[1] is part]
        found += [tuple(bare)] * (len(bare) > 1)
    return tuple(found)


@lru_cache(maxsize=20_000)
def _look(tree: Node) -> _Look:
    op = tree.op
    if not tree.args:
        return _Look(0, 0, is_test(tree), op == COLUMN)
    total, brackets, tests, amounts = 0.0, 0, False, False
    looks = [_look(arg) for arg in tree.args]
    for arg, look in zip(tree.args, looks):
        total, tests, amounts = total + look.clutter, tests or look.tests, amounts or look.amounts
        if op in ("*", "/") and arg.op in ("+", "-"):
            total += _BRACKET * max(look.brackets + 1 - _FREE_BRACKETS, 0)
            brackets = max(brackets, look.brackets + 1)
        else:
            brackets = max(brackets, look.brackets)
    if op in ("*", "/"):
        total += _FACTOR * (_factors(tree) > _FREE_FACTORS)
    if op in ("+", "-"):
        if amounts and any(look.tests and not look.amounts for look in looks):
            total += _TEST_PLUS_AMOUNT
    elif op == "/":
        total += _BURIED_TEST * looks[1].tests
    elif op not in ("*", "neg"):
        brackets += op != "^" or bool(tree.args[0].args)
        total += _BURIED_TEST * tests + _BRACKET * max(brackets - _FREE_BRACKETS, 0)
        if is_test(tree):
            return _Look(total + _STEP, brackets, True, False)
    return _Look(total, brackets, tests, amounts)


def _factors(tree: Node) -> int:
    return sum(map(_factors, tree.args)) if tree.op in ("*", "/") else tree.op != CONSTANT

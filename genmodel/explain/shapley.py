"""Why a row got its score: each column's Shapley value, measured from a reference row."""

from collections.abc import Mapping
from functools import cache
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from genmodel.errors import GenmodelError
from genmodel.formula import Formula, Node, printing, sums
from genmodel.formula.evaluation import Program
from genmodel.formula.tree import CONSTANT, columns_of
from genmodel.record.model import ModelRecord
from genmodel.record.summaries import as_dates, cells_of
from genmodel.table import as_frame

MOST_EXACT = 10  # columns in one term; beyond it, orders of entry are sampled
_ORDERS = 32
_CELLS = 1 << 19  # values held at once, over all the coalitions of a term

Move = tuple[int, int, float]  # a column, the coalition that it joins (as bits), and the weight of that step


def reference(model: ModelRecord) -> dict[str, Any]:
    """The typical training row: the median of each number and date, the commonest level of each category."""
    summaries = model.training.get("columns", {})
    if any(name not in summaries for name in model.formula.columns):
        raise GenmodelError("reasons are measured from the typical training row, and this model was never fitted")
    row = {name: summaries[name]["typical"] for name in model.formula.columns}
    for name, value in row.items():
        if value is not None and model.columns[name].kind == "date":
            row[name] = pd.Timestamp(as_dates(value))
    return row


def describe_reference(model: ModelRecord) -> str:
    """One sentence that says what the reasons are measured from, and in which units."""
    row = reference(model)
    cells = ", ".join(f"{printing.name_text(name)} = {_cell_text(value)}" for name, value in row.items())
    total = inner_sum(model.formula)
    what = (
        "score"
        if total == model.formula
        else "sum inside exp"
        if total.tree != model.formula.tree
        else "uncapped score"
    )
    value = printing.number(total.evaluate(repeated(row, 1))[0])
    described = f" That row has {cells}." if cells else ""
    return f"Effects are changes in the {what} from that of the typical training row, {value}.{described}"


def inner_sum(formula: Formula) -> Formula:
    """What contributions add up to: a sum before its `exp` and its cap, or else the formula itself."""
    top = formula.tree.args[0] if sums.split(formula.tree).exponential else formula.tree
    if top.op not in ("+", "-"):
        return formula
    return Formula(top, {subject: clause for subject, clause in formula.clauses.items() if subject != top})


def contributions(formula: Formula, frame: Any, reference: Mapping[str, Any]) -> pd.DataFrame:
    """A column of Shapley values for each of the formula's. A row's add up to its `inner_sum` less the reference's.

    Shapley values are linear, so each term is split among its own few columns, however many the formula has.
    """
    formula, frame = inner_sum(formula), as_frame(frame)
    formula.evaluate(frame.iloc[:0])  # names any absent column
    if absent := [name for name in formula.columns if name not in reference]:
        raise GenmodelError(f"the reference row has no value for {absent[0]!r}")
    position = {name: i for i, name in enumerate(formula.columns)}
    effects = np.zeros((len(position), len(frame)))
    blank = np.zeros(len(frame), dtype=bool)
    for factor, tree in addends(formula):
        program = Program([tree], formula.clauses)
        origin = at_reference(formula, tree, reference)
        cells = {name: cells_of(frame[name]) for name in program.names}
        moves = moves_of(len(cells))
        coalitions = {joined | 1 << i for i, joined, _ in moves}
        block = max(_CELLS // len(coalitions), 256)
        for start in range(0, len(frame), block):
            rows = slice(start, min(start + block, len(frame)))
            fixed = repeated({name: reference[name] for name in cells}, rows.stop - start)
            worth = {0: origin}
            for bits in coalitions:
                value = program(
                    {name: cells[name][rows] if bits >> i & 1 else fixed[name] for i, name in enumerate(cells)}
                )[0]
                undefined = np.isnan(value)
                if bits.bit_count() == len(cells):
                    blank[rows] |= undefined
                # A typed formula may be undefined on a mixture of two good rows; that mixture then moves nothing.
                value[undefined] = origin
                worth[bits] = value
            for i, joined, weight in moves:
                effects[position[program.names[i]], rows] += factor * weight * (worth[joined | 1 << i] - worth[joined])
    effects[:, blank] = np.nan
    return pd.DataFrame(effects.T, index=frame.index, columns=list(position), copy=False)


def at_reference(formula: Formula, tree: Node, reference: Mapping[str, Any]) -> float:
    value = float(formula.values(repeated({name: reference[name] for name in columns_of(tree)}, 1), [tree])[0, 0])
    if np.isnan(value):
        raise GenmodelError(f"no reasons can be given: {printing.show(tree)} is blank on the reference row")
    return value


def addends(formula: Formula) -> list[tuple[float, Node]]:
    """The sum as multiples of the smallest parts that it is linear in."""
    found, stack = [], [(1.0, formula.tree)]
    while stack:
        factor, node = stack.pop()
        linear = node not in formula.clauses
        if linear and node.op in ("+", "-"):
            stack += [(factor if node.op == "+" else -factor, node.args[1]), (factor, node.args[0])]
        elif linear and node.op == "*" and node.args[0].op == CONSTANT:
            stack.append((factor * node.args[0].value, node.args[1]))
        elif columns_of(node):
            found.append((factor, node))
    return found


@cache
def moves_of(count: int) -> list[Move]:
    if count <= MOST_EXACT:
        return [
            (i, joined, 1 / (count * comb(count - 1, joined.bit_count())))
            for joined in range(1 << count)
            for i in range(count)
            if not joined >> i & 1
        ]
    # Each order's steps add up to the whole, so a sample of orders still adds up. With each order goes its reverse,
    # which makes the split of every two-way interaction exact.
    generator = np.random.default_rng(0)
    orders = [generator.permutation(count).tolist() for _ in range(_ORDERS // 2)]
    return [
        (i, sum(1 << j for j in order[:place]), 1 / _ORDERS)
        for order in orders + [order[::-1] for order in orders]
        for place, i in enumerate(order)
    ]


def repeated(row: Mapping[str, Any], count: int) -> dict[str, Any]:
    return {name: _repeat(value, count) for name, value in row.items()}


def _repeat(value: Any, count: int) -> Any:
    """A column that holds one value throughout."""
    if isinstance(value, str):
        return pd.Categorical.from_codes(np.zeros(count, dtype=np.int8), [value], validate=False)
    return np.broadcast_to(pd.Series([np.nan if value is None else value]).to_numpy(), count)


def _cell_text(value: Any) -> str:
    if isinstance(value, str):
        return printing.level_text(value)
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return "blank" if value is None else printing.number(value)

"""Scoring a table in float64, block by block. A row scores the same alone as in a batch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow as pa

from genmodel.errors import GenmodelError
from genmodel.formula import cells
from genmodel.formula.clause import Clause, Clauses
from genmodel.formula.primitives import BUILT_IN, PRIMITIVES
from genmodel.formula.tree import CODE, COLUMN, CONSTANT, MEMBER, MISSING, Node, column, steps

BLOCK = 16_384  # rows: a block's intermediate values stay in the processor's cache
Reader = Callable[[slice], np.ndarray]


class Program:
    """Trees compiled to one list of steps, in which a shared subtree is computed once."""

    def __init__(self, trees: Sequence[Node], clauses: Clauses) -> None:
        self.nodes = steps(*trees)
        self.clauses = clauses
        slot = {node: i for i, node in enumerate(self.nodes)}
        self.outputs = [slot[tree] for tree in trees]
        self.names = list(dict.fromkeys(node.column for node in self.nodes if node.column is not None))
        last_use = {slot[arg]: i for i, node in enumerate(self.nodes) for arg in node.args}
        kept = set(self.outputs)
        self.steps = []
        for i, node in enumerate(self.nodes):
            args = [slot[arg] for arg in node.args]
            self.steps.append((node, args, clauses.get(node), [j for j in args if last_use[j] == i and j not in kept]))

    def __call__(self, table: Any) -> np.ndarray:
        """One row of values for each tree. `table` is a DataFrame, or a mapping from names to columns or cells."""
        columns, count = _columns(table, self.names)
        readers = self._readers(columns)
        out = np.empty((len(self.outputs), count))
        for start in range(0, count, BLOCK):
            rows = slice(start, start + BLOCK)
            for values, result in zip(out, self._block(readers, rows)):
                values[rows] = result
        return out

    def _readers(self, columns: dict[str, Any]) -> dict[int, Reader]:
        readers: dict[int, Reader] = {}
        coded: dict[str, tuple[np.ndarray, list[str]]] = {}
        for i, node in enumerate(self.nodes):
            if (name := node.column) is None:
                continue
            clause = self.clauses.get(column(name)) or Clause()
            if node.op == MEMBER:
                if name not in coded:
                    coded[name] = cells.levels(columns[name])
                readers[i] = _membership(*coded[name], node.value[1], clause.fill)
            elif node.op == MISSING:
                readers[i] = _slices(cells.blanks(columns[name]))
            elif node.op == CODE:
                readers[i] = _slices(cells.numbers(columns[name], name) == node.value[1])
            elif clause.origin:
                readers[i] = _slices(cells.days(columns[name], name, clause.origin))
            else:
                readers[i] = _slices(cells.numbers(columns[name], name))
        return readers

    def _block(self, readers: dict[int, Reader], rows: slice) -> list[Any]:
        """The bare arithmetic runs until the first sign of a blank; only from there on is each result checked."""
        values: list[Any] = []
        signs: list[Any] = []
        with np.errstate(all="call", under="ignore", call=lambda *sign: signs.append(sign)):
            for i, (node, slots, clause, spent) in enumerate(self.steps):
                fill: Any = clause.fill if clause else None
                if node.op == CONSTANT:
                    value: Any = np.float64(node.value)
                elif not slots:
                    value = readers[i](rows)
                    if clause and clause.codes:
                        value = _codes_filled(value, clause.codes, fill)
                    if node.op != MISSING and not (finite := np.isfinite(value)).all():
                        filled = node.op == COLUMN and fill is not None
                        value = np.where(finite, value, fill if filled else np.nan)
                        if not filled:
                            signs.append(node)
                else:
                    args = [values[j] for j in slots]
                    value = PRIMITIVES[node.op].function(*args)
                    if signs or node.op not in BUILT_IN:
                        signs.append(node)
                        value = _blank_where_undefined(value, args)
                    for j in spent:
                        values[j] = None
                if signs and fill is not None:
                    value = np.where(np.isnan(value), fill, value)
                if clause and clause.held:
                    value = value.clip(*clause.held)
                values.append(value)
        return [values[i] for i in self.outputs]


def _codes_filled(value: np.ndarray, codes: Sequence[float], fill: float) -> np.ndarray:
    for code in codes:
        value = np.where(value == code, fill, value)
    return value


def _blank_where_undefined(value: Any, args: list[Any]) -> np.ndarray:
    defined = np.isfinite(value)
    for arg in args:
        defined = defined & ~np.isnan(arg)
    return np.where(defined, value, np.nan)


def _slices(values: np.ndarray) -> Reader:
    return lambda rows: np.ascontiguousarray(values[rows], dtype=float)


def _membership(codes: np.ndarray, keys: list[str], levels: Sequence[str], fill: Any) -> Reader:
    wanted = set(map(cells.level_key, levels))
    blank = np.nan if fill is None else float(cells.level_key(fill) in wanted)
    answers = np.array([float(key in wanted) if key else blank for key in keys])
    return lambda rows: answers.take(codes[rows])


def _columns(table: Any, names: list[str]) -> tuple[dict[str, Any], int]:
    if not hasattr(table, "keys"):
        table = _as_frame(table)
    if absent := [name for name in names if name not in table]:
        raise GenmodelError(f"the table has no column {', '.join(map(repr, absent))}, which the formula uses")
    if isinstance(table, pd.DataFrame):
        columns = {name: table[name] for name in names}
        if twice := [name for name, values in columns.items() if values.ndim > 1]:
            raise GenmodelError(f"the table has two columns named {twice[0]!r}")
        return columns, len(table)
    columns = {name: _as_column(table[name]) for name in names or table}
    lengths = {len(values) for values in columns.values()}
    if len(lengths) > 1:
        raise GenmodelError("the table's columns differ in length")
    return columns, lengths.pop() if lengths else 1


def _as_frame(table: Any) -> pd.DataFrame:
    """An Arrow or Polars table, records, or an array whose columns are x0, x1..."""
    if hasattr(table, "__arrow_c_stream__"):
        return pa.table(table).to_pandas(date_as_object=False)
    if isinstance(table, list | tuple) or (isinstance(table, np.ndarray) and table.ndim in (1, 2)):
        frame = pd.DataFrame(table if isinstance(table, np.ndarray) else list(table))
        return frame.add_prefix("x") if isinstance(frame.columns, pd.RangeIndex) else frame
    raise GenmodelError("a formula scores a table in memory: for a file, use Model.from_formula(formula).score(path)")


def _as_column(values: Any) -> Any:
    if getattr(values, "ndim", 0):
        return values
    if isinstance(values, float | int):
        return np.array([values])
    return pd.Series(values if pd.api.types.is_list_like(values) else [values])

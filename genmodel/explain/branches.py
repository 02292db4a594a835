"""A formula's branches: the new variables that the search made."""

from typing import Any

import numpy as np
import pandas as pd

from genmodel import measure
from genmodel.explain.program import free_prefix
from genmodel.formula import Formula, Node, sums
from genmodel.formula.tree import COLUMN, CONSTANT, columns_of, steps
from genmodel.table import as_frame


def branches(formula: Formula) -> dict[str, Formula]:
    """The terms and their subtrees, by name. Bare columns, and mere shifts or multiples of a branch, are left out."""
    terms = [term for _, term in sums.split(formula.tree).terms]
    found = [node for node in steps(*terms) if node.op != COLUMN and columns_of(node) and not _rescales(node)]
    prefix = free_prefix("branch_", formula.columns)
    return {f"{prefix}{number}": formula.part(node) for number, node in enumerate(found, 1)}


def branch_values(formula: Formula, frame: Any) -> pd.DataFrame:
    """The branches as new columns, for the rows of `frame`."""
    frame = as_frame(frame)
    named = branches(formula)
    values = formula.values(frame, [branch.tree for branch in named.values()])
    return pd.DataFrame(values.T, index=frame.index, columns=list(named))


def branch_table(formula: Formula, frame: Any, target: np.ndarray, weights: np.ndarray | None = None) -> pd.DataFrame:
    """Each branch with its own Gini, strongest first. A negative Gini means that low values go with the target."""
    values = branch_values(formula, frame)
    rows = [
        (name, branch.expression, branch.size, measure.gini(target, values[name].to_numpy(), weights))
        for name, branch in branches(formula).items()
    ]
    rows.sort(key=lambda row: -abs(row[-1]))
    return pd.DataFrame(rows, columns=["name", "expression", "size", "gini"])


def _rescales(node: Node) -> bool:
    constants = [arg.op == CONSTANT for arg in node.args]
    return node.op == "neg" or (node.op in ("+", "-", "*") and any(constants)) or (node.op == "/" and constants[1])

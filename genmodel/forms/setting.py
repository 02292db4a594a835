"""A form set against a table: its clauses, the rows that can inform it, and the levels of its constants."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from genmodel.errors import GenmodelError, counted, listed, quoted
from genmodel.formula import Clause, Node, cells, printing, sums
from genmodel.formula.clause import Clauses
from genmodel.formula.evaluation import Program
from genmodel.formula.tree import (
    CODE,
    COLUMN,
    CONSTANT,
    MEMBER,
    MISSING,
    OPEN,
    PARAMETER,
    call,
    column,
    constant,
    member,
    steps,
)
from genmodel.table.predictors import Predictors
from genmodel.table.rows import Rows

_MOST_LEVELS = 500


def clauses_of(tree: Node, typed: Clauses, rows: Rows) -> dict[Node, Clause]:
    """Each column's fill, date conversion and declared codes, where the form's own clauses do not give them."""
    leaves = [node for node in steps(tree) if node.op in (COLUMN, MEMBER)]
    known = Predictors(replace(rows, offset=None), dict.fromkeys(str(leaf.column) for leaf in leaves))
    clauses = dict(typed)
    for leaf in leaves:
        name, own = str(leaf.column), typed.get(column(str(leaf.column)), Clause())
        if name not in known.numbers and name not in known.categories:
            raise GenmodelError(f"column {quoted(name)}, which the form uses, is blank in every row")
        if leaf.op == COLUMN and name in known.categories:
            raise GenmodelError(
                f"column {quoted(name)} is a category, but the form uses it as a number: test it for a level, as in "
                f"({printing.show(member(name, known.categories[name].levels[:1]))}), or let a constant vary by it, "
                f"as in --param k@{printing.name_text(name)}"
            )
        if leaf.op == MEMBER:
            _require_levels(leaf, rows.frame[name])
            usual = known.categories[name].clause if name in known.categories else Clause(fill="")
        else:
            usual = replace(known.numbers[name].clause, codes=tuple(map(float, rows.codes.get(name, ()))))
        fill = usual.fill if own.fill is None else own.fill
        clauses[column(name)] = Clause(own.origin or usual.origin, fill, own.held, own.codes or usual.codes)
    return clauses


def _require_levels(test: Node, values: pd.Series) -> None:
    """Against all the levels that the column is known to have, since a part of the rows may lack one."""
    name, wanted = test.value
    if isinstance(values.dtype, pd.CategoricalDtype) and set(cells.levels(values)[1]).isdisjoint(
        map(cells.level_key, wanted)
    ):
        levels = listed(values.cat.categories.tolist())
        raise GenmodelError(f"the form tests {quoted(name)} for {listed(wanted)}, but its levels are {levels}")


def informative(tree: Node, clauses: Clauses, typed: Clauses, rows: Rows, least: int) -> tuple[np.ndarray, list[str]]:
    """The rows to estimate from, and notes on the others. A made-up fill would bias the constants."""
    nodes, usable, notes = steps(tree), np.ones(len(rows), bool), []
    handled = {node.column for node in nodes if node.op in (MISSING, CODE)}
    handled |= {subject.value for subject, clause in typed.items() if subject.op == COLUMN and clause.fill is not None}
    for leaf in (node for node in nodes if node.op == COLUMN and node.value not in handled):
        values = rows.frame[leaf.value]
        blank = values.isna().to_numpy() if values.dtype.kind == "M" else cells.blanks(values)
        if codes := clauses[leaf].codes:
            blank = blank | np.isin(values, codes)
        if blank.any() and np.count_nonzero(usable & ~blank) > least:
            usable &= ~blank
            notes.append(
                f"The constants were estimated without {counted(int(blank.sum()), 'row')} in which "
                f"{quoted(leaf.value)} is blank. Such a row is scored with the fill."
            )
    fixed: dict[Node, bool] = {}
    for node in nodes:
        fixed[node] = node.op not in (PARAMETER, OPEN) and all(fixed[arg] for arg in node.args)
    parts = [arg for node in nodes if not fixed[node] for arg in node.args if arg.args and fixed[arg]]
    divisors = [
        node.args[1] for node in nodes if node.op == "/" and fixed[node.args[1]] and node.args[1].op != CONSTANT
    ]
    values = Program([*parts, *divisors], clauses)(rows.frame) if parts or divisors else []
    for i, (part, own) in enumerate(zip([*parts, *divisors], values)):
        if (bad := usable & (np.isnan(own) if i < len(parts) else own == 0)).any():
            usable &= ~bad
            fault = "is undefined" if i < len(parts) else "is a divisor of 0"
            outcome = "Such a row has no score" if i < len(parts) else "A division by 0 gives 1 when it is scored"
            where = f"{counted(int(bad.sum()), 'row')} in which {quoted(printing.show(part))} {fault}"
            if not usable.any():
                raise GenmodelError(f"no row is left to fit the form to, without the {where}")
            notes.append(f"The constants were estimated without {where}. {outcome}.")
    return np.flatnonzero(usable), notes


class Levels(NamedTuple):
    """Of a category by which a constant varies."""

    name: str
    labels: list[str]  # "" stands for a blank
    codes: np.ndarray  # of each row

    @classmethod
    def of(cls, values: pd.Series) -> Levels:
        codes, keys = cells.levels(values)
        name = str(values.name)
        shown = [*map(str, values.cat.categories), ""] if isinstance(values.dtype, pd.CategoricalDtype) else keys
        first = {key: i for i, key in reversed(list(enumerate(keys)))}
        seen, codes = np.unique(np.array([first[key] for key in keys])[codes], return_inverse=True)
        if len(seen) > _MOST_LEVELS:
            raise GenmodelError(
                f"a constant can vary by at most {_MOST_LEVELS} levels, and {quoted(name)} has {len(seen):,}"
            )
        return cls(name, [shown[i] if keys[i] else "" for i in seen.tolist()], codes)

    def tree(self, values: Sequence[float]) -> Node:
        """Each level's value. Any other level gets the blanks' value, or else the mean."""
        named = {label: value for label, value in zip(self.labels, values) if label}
        other = values[self.labels.index("")] if "" in self.labels else float(np.mean(values))
        if not named:
            return constant(other)
        terms = [(value, member(self.name, [label])) for label, value in named.items()]
        rest = call("-", 1, member(self.name, named))
        return call("+", sums.join(sums.Sum(0, tuple(terms))), call("*", other, rest))

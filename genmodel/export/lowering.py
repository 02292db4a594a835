"""A formula to code in any language: its cells, its category tests, and each subtree under its clause."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from genmodel.export.cells import Cells
from genmodel.export.code import Code, fill_in
from genmodel.export.facts import LARGEST, Facts
from genmodel.export.guards import Guards, Value
from genmodel.export.language import Language
from genmodel.formula import Clause, Formula
from genmodel.formula.cells import level_key
from genmodel.formula.evaluation import Program
from genmodel.formula.tree import CODE, COLUMN, MEMBER, Node, column, columns_of, steps
from genmodel.table.column import Column

_NO_CLAUSE = Clause()
_LONG_SUM = 5  # additions


class Lowering(Guards):
    """`cells` has the code for each column's cell. With `rows`, every step is given its values on them."""

    def __init__(
        self,
        language: Language,
        formula: Formula,
        columns: Mapping[str, Column],
        cells: Mapping[str, Code],
        rows: Any = None,
    ) -> None:
        super().__init__(language, rows is not None)
        self.formula, self.columns, self.rows = formula, columns, rows
        self.cells = Cells(language, formula, columns, cells)
        self.labels: dict[Node, str] = {}  # of the subtrees that are to be steps
        self.values: dict[Node, Value] = {}
        self.quantities: dict[str, Code] = {}
        self.unreadable: Code | None = None  # how many of the cells that `outputs` read cannot be read
        top = _links(formula.tree.args[0] if formula.tree.op == "exp" else formula.tree)
        self.breaks = set(top if len(top) > 1 else ())  # the top-level sum is written a term to a line

    def outputs(self, trees: Iterable[Node]) -> list[Value]:
        """Each tree's value, which is blank on a row with text that cannot be read: such text never takes a fill."""
        values = [self.value(tree) for tree in trees]
        self.unreadable = self.cells.count_unreadable()
        if self.unreadable is None:
            return values
        branches = [(fill_in("{0} > 0", self.unreadable), self.blank.code)]
        return [
            Value(replace(self.language.choose(branches, code), cells=code.cells), facts._replace(blank=True))
            for code, facts, _ in values
        ]

    def exposure(self, name: str) -> Value:
        """A column's own number, with no fill or cap. One below 0 is a blank."""
        cell = self._quantity(name, _NO_CLAUSE)
        code = self.language.choose([(fill_in("{0} < 0", cell), self.blank.code)], cell)
        cells = None if cell.cells is None else np.where(cell.cells < 0, np.nan, cell.cells)
        return self.step(code, Facts(low=0, blank=True, least=self.language.reader.least), cells)

    def value(self, tree: Node, fixed: Mapping[Node, float] = frozendict()) -> Value:
        """`fixed` gives some leaves a value, their clauses already applied, in place of the row's."""
        nodes = steps(tree)
        values = self.values
        if fixed:
            self.value(tree)
            names = {leaf.column for leaf in fixed}
            values = {node: self.values[node] for node in nodes if names.isdisjoint(columns_of(node))}
            values |= {leaf: self.constant(number) for leaf, number in fixed.items()}
        room = {} if self.language.finite else _room_in_long_sums(nodes)
        for node in nodes:
            if node in values:
                continue
            args = [values[arg] for arg in node.args]
            if node in room:
                first = args[0] if node.args[0] in room else self.within(args[0], room[node])
                args = [first, self.within(args[1], room[node])]
            value = self.apply(node.op, args, node in self.breaks) if args else self._leaf(node)
            clause = self.formula.clauses.get(node, _NO_CLAUSE)
            value = self.held(self.filled(value, clause.fill), clause.held)
            label = node.value if node.op == COLUMN and clause != _NO_CLAUSE else self.labels.get(node)
            if label is not None and value.code.movable and value.code.args:
                value = Value(replace(value.code, label=label, named=True), value.facts)
            values[node] = value
        return values[tree]

    def _leaf(self, node: Node) -> Value:
        if (name := node.column) is None:
            return self.constant(node.value)
        clause = self.formula.clauses.get(column(name), _NO_CLAUSE)
        if node.op == COLUMN:
            code = self.cells.without(self._quantity(name, clause), clause.codes)
            least = 1e-12 if clause.origin else self.language.reader.least
            return Value(code, Facts(blank=True, least=least))
        cells = self._on_rows(node, clause)
        if node.op == MEMBER:
            return self._member(name, node.value[1], clause.fill, cells)
        if node.op == CODE:
            test = self.language.reader.one_of(self._quantity(name, clause), [node.value[1]])
        elif self.columns[name].kind == "category":
            test = self.cells.is_level(name, [""])
        else:
            test = fill_in(self.language.is_blank, self._quantity(name, clause))
        return self.step(fill_in(self.language.indicator, test), Facts(0, 1, least=1), cells)

    def _on_rows(self, leaf: Node, clause: Clause) -> Any:
        return None if self.rows is None else Program([leaf], {column(str(leaf.column)): clause})(self.rows)[0]

    def _member(self, name: str, levels: Sequence[str], fill: Any, cells: Any) -> Value:
        wanted = dict.fromkeys(map(level_key, levels))
        keys = [key for key in wanted if key]
        if fill is not None and level_key(fill) in wanted:
            keys.append("")
        code = fill_in(self.language.indicator, self.cells.is_level(name, keys)) if keys else self.constant(0).code
        if fill is None:
            code = self.language.choose([(self.cells.is_level(name, [""]), self.blank.code)], code)
        return self.step(code, Facts(0, float(bool(keys)), fill is None, 1), cells)

    def _quantity(self, name: str, clause: Clause) -> Code:
        if name not in self.quantities:
            label = f"{name}_given" if clause != _NO_CLAUSE else name
            values = self._on_rows(column(name), Clause(clause.origin))
            self.quantities[name] = self.cells.quantity(name, clause.origin, label, values)
        return self.quantities[name]


def _links(tree: Node) -> list[Node]:
    """The additions of a chain `a + b - c`, the last first."""
    links = []
    while tree.op in ("+", "-"):
        links.append(tree)
        tree = tree.args[0]
    return links


def _room_in_long_sums(nodes: Sequence[Node]) -> dict[Node, float]:
    """For each addition of a long sum, a size of its terms at which the sum cannot overflow.

    Foreseeing an overflow at each addition would nest the guards as deep as the sum is long.
    """
    room: dict[Node, float] = {}
    for node in reversed(nodes):
        if node not in room and len(links := _links(node)) >= _LONG_SUM:
            room |= dict.fromkeys(links, float(f"{LARGEST / (2 * len(links)):.0e}"))
    return room

"""A formula to code in any language: its cells, its category tests, and each subtree under its clause."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

from genmodel.export.code import Code, fill_in
from genmodel.export.facts import LARGEST, Facts
from genmodel.export.guards import Guards, Value
from genmodel.export.language import Language
from genmodel.formula import Clause, Formula
from genmodel.formula.cells import level_key
from genmodel.formula.evaluation import Program
from genmodel.formula.tree import COLUMN, MEMBER, Node, column, steps
from genmodel.table.column import Column

_NO_CLAUSE = Clause()
_NOT_NUMBERS = ("nan", "inf", "-inf", "infinity", "-infinity")  # as engines print them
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
        self.formula, self.columns, self.cells, self.rows = formula, columns, cells, rows
        self.labels: dict[Node, str] = {}  # of the subtrees that are to be steps
        self.values: dict[Node, Value] = {}
        self.read: dict[str, Code] = {}
        self.categories = {node.column for node in steps(formula.tree) if node.op == MEMBER}
        top = _links(formula.tree.args[0] if formula.tree.op == "exp" else formula.tree)
        self.breaks = set(top if len(top) > 1 else ())  # the top-level sum is written a term to a line

    def value(self, tree: Node) -> Value:
        nodes = steps(tree)
        room = {} if self.language.finite else _room_in_long_sums(nodes)
        for node in nodes:
            if node in self.values:
                continue
            args = [self.values[arg] for arg in node.args]
            if node in room:
                first = args[0] if node.args[0] in room else self.within(args[0], room[node])
                args = [first, self.within(args[1], room[node])]
            value = self.apply(node.op, args, node in self.breaks) if args else self._leaf(node)
            clause = self.formula.clauses.get(node, _NO_CLAUSE)
            value = self.held(self.filled(value, clause.fill), clause.held)
            label = node.value if node.op == COLUMN and clause != _NO_CLAUSE else self.labels.get(node)
            if label is not None and value.code.movable and value.code.args:
                value = Value(replace(value.code, label=label, named=True), value.facts)
            self.values[node] = value
        return self.values[tree]

    def _leaf(self, node: Node) -> Value:
        if (name := node.column) is None:
            return self.constant(node.value)
        clause = self.formula.clauses.get(column(name), _NO_CLAUSE)
        if node.op == COLUMN:
            least = 1e-12 if clause.origin else self.language.least
            return Value(self._quantity(name, clause), Facts(blank=True, least=least))
        cells = self._on_rows(node, clause)
        if node.op == MEMBER:
            return self._member(name, node.value[1], clause.fill, cells)
        if self.columns[name].kind != "category":
            test = fill_in(self.language.is_blank, self._quantity(name, clause))
        else:
            # Of a column that a typed formula only asks `missing` about, the kind is not known.
            unknown = not (self.columns[name].levels or name in self.categories)
            test = self._among(name, ["", *(_NOT_NUMBERS if unknown else ())])
        return self.step(fill_in(self.language.indicator, test), Facts(0, 1, least=1), cells)

    def _on_rows(self, leaf: Node, clause: Clause) -> Any:
        return None if self.rows is None else Program([leaf], {column(str(leaf.column)): clause})(self.rows)[0]

    def _member(self, name: str, levels: Sequence[str], fill: Any, cells: Any) -> Value:
        wanted = dict.fromkeys(map(level_key, levels))
        keys = [alias for key in wanted if key for alias in _aliases(key, self.columns[name])]
        if fill is not None and level_key(fill) in wanted:
            keys.append("")
        code = fill_in(self.language.indicator, self._among(name, keys)) if keys else self.constant(0).code
        if fill is None:
            code = self.language.choose([(self._among(name, [""]), self.blank.code)], code)
        return self.step(code, Facts(0, float(bool(keys)), fill is None, 1), cells)

    def _among(self, name: str, keys: Sequence[str]) -> Code:
        if self.language.key and name not in self.read:
            self.read[name] = replace(self.language.key(self.cells[name]), movable=True, label=name, named=True)
        return self.language.among(self.read.get(name, self.cells[name]), keys)

    def _quantity(self, name: str, clause: Clause) -> Code:
        """The number in a cell, or its days; blank for anything else."""
        if name in self.read:
            return self.read[name]
        language, stored, code, origin = self.language, self.columns[name], self.cells[name], None
        if stored.kind == "date":
            origin = clause.origin or date(2000, 1, 1)  # any day will do for `missing`
            code = language.days(code, origin)
        else:
            for stage in language.number:
                code = fill_in(stage, replace(code, movable=bool(code.args), label=f"{name}_cell"))
            for marker in _markers(stored):
                test = self.bare("=", [Value(code, Facts()), self.constant(marker)]).code
                code = replace(language.choose([(test, self.blank.code)], code), movable=True)
        cells = self._on_rows(column(name), Clause(origin))
        label = f"{name}_given" if clause != _NO_CLAUSE else name
        self.read[name] = replace(code, movable=True, label=label, cells=cells)
        return self.read[name]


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


def _markers(stored: Column) -> Iterator[float]:
    """The numbers, such as -999, that the user declared to mean a blank."""
    for word in stored.blanks:
        with suppress(ValueError):
            if math.isfinite(marker := float(word)):
                yield marker


def _aliases(key: str, stored: Column) -> list[str]:
    """A level, and how engines print it when they hold the column as decimals or as bits."""
    aliases = [key]
    if re.fullmatch("0|-?[1-9][0-9]*", key):
        aliases.append(f"{key}.0")
    elif key in ("true", "false") and stored.keys <= {"true", "false", ""} and stored.levels:
        aliases.append("1" if key == "true" else "0")
    return [alias for alias in aliases if alias == key or alias not in stored.keys]

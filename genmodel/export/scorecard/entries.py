"""The rows of a scorecard for each kind of line."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import reduce

import numpy as np
import pandas as pd

from genmodel.export.scorecard.bins import Bin, Curve, Part
from genmodel.export.scorecard.scale import Scale
from genmodel.formula import Clause, Formula, Node, printing, sums
from genmodel.formula.cells import level_key
from genmodel.formula.intervals import bounds
from genmodel.formula.lines import Line
from genmodel.formula.primitives import COMPARISON, PRIMITIVES
from genmodel.formula.tree import CODE, COLUMN, MEMBER, MISSING, call, column, constant, steps
from genmodel.record.model import ModelRecord
from genmodel.record.uses import codes_of, levels_of
from genmodel.table.column import Column

type Cell = float | str | None
_LISTED = 8  # of the levels that a line does not name


@dataclass(frozen=True)
class Entry:
    """The table of kinds in docs/exports.md says what each field holds."""

    variable: str
    kind: str
    words: str
    values: tuple[Cell, ...] = (None,)  # a row of the CSV for each
    low: Cell = None
    high: Cell = None
    ends: str = ""
    points: float | None = None  # in the scale's unit; NaN for no score
    rule: str = ""
    error: float = 0.0  # the most that rounding has changed it by


@dataclass(frozen=True)
class Section:
    title: str
    entries: tuple[Entry, ...]
    centre: float = 0.0  # what was moved from each of its entries to the base


@dataclass(frozen=True)
class Sections:
    """`formula` is the model's, without the clauses on its whole sum. `typical` is the row that scores the base."""

    model: ModelRecord
    formula: Formula
    scale: Scale
    typical: dict[str, object] | None

    def of(self, line: Line, parts: Sequence[Part]) -> Section:
        name = line.columns[0]
        if len(line.columns) == 1 and self.model.columns[name].kind == "category":
            return self._category(name, parts)
        variable = line.variable if len(line.columns) > 1 else column(name)
        inner = {node for node in steps(*(part for _, part in parts)) if node.args and node in self.formula.clauses}
        inner -= {variable, *(term for _, term in line.terms)}
        if variable is None or inner or not all(self._is_separable(part, variable) for _, part in parts):
            return self._rules(line, parts)
        # `2 * a / b` has no subtree `a / b` until its weight is taken out.
        whole = [(1, call("*", weight, term)) for weight, term in line.terms] if variable.args else parts
        curve = Curve(whole, variable, self.formula.clauses)
        return self._curve(line, parts, curve) if curve.has_bins else self._rules(line, parts)

    def _category(self, name: str, parts: Sequence[Part]) -> Section:
        stored = self.model.columns[name]
        spelled = {level_key(level): level for level in levels_of(self.formula).get(name, []) if level_key(level)}
        other = "?" * (1 + max(map(len, spelled), default=0))
        cells = pd.Series([*spelled.values(), other, None], dtype=object)
        *values, rest, blank = self._values(parts, {name: cells}).tolist()
        centre = self._centre(parts, blank)
        groups: dict[float, list[str]] = {}
        for level, value in zip(spelled.values(), values):
            groups.setdefault(value, []).append(level)
        entries = []
        for value, levels in sorted(groups.items()):
            alike = [cell for cell in stored.spellings if stored.level_of(cell) in levels]
            words = ", ".join(map(printing.level_text, levels))
            entries.append(self._fixed(Entry(name, "level", words, (*levels, *alike)), value - centre))
        known = [printing.level_text(level) for level in stored.levels if level_key(level) not in spelled]
        examples = ", ".join(known[:_LISTED]) + (f" and {len(known) - _LISTED:,} more" if len(known) > _LISTED else "")
        words = f"any other level ({examples}, or a new one)" if known else "any other level"
        entries += [self._fixed(Entry(name, "other", words), rest - centre), self._blank(name, stored, blank - centre)]
        return Section(name, tuple(entries), centre)

    def _curve(self, line: Line, parts: Sequence[Part], curve: Curve) -> Section:
        variable = curve.variable
        clause = self.formula.clauses.get(variable, Clause())
        name = printing.show(variable) if variable.args else variable.value
        centre = 0.0 if name == self.model.roles.offset else self._centre(parts, curve.at(math.nan))
        entries = list(self._inputs(line.columns, ()) if variable.args else ())
        entries += self._preparation(name, replace(clause, fill=None))
        entries += [self._range(name, curve, piece, centre, clause.origin) for piece in curve.bins()]
        if not variable.args:
            for code in codes_of(self.formula).get(name, ()):
                entry = Entry(name, "code", f"the code {printing.number(code)}", (code,))
                entries.append(self._fixed(entry, curve.at(code) - centre))
            entries.append(self._blank(name, self.model.columns[name], curve.at(math.nan) - centre))
        elif math.isfinite(curve.at(math.nan)):
            entries.append(self._fixed(Entry(name, "blank", "cannot be computed"), curve.at(math.nan) - centre))
        return Section(name, tuple(entries), centre)

    def _range(self, name: str, curve: Curve, piece: Bin, centre: float, origin: date | None) -> Entry:
        low, high = (_place(end, origin) for end in (piece.low, piece.high))
        ends = "(["[piece.has_low] + ")]"[piece.has_high]
        entry = Entry(name, "range", _range_words(low, high, ends), low=low, high=high, ends=ends)
        if piece.constant:
            return self._fixed(entry, piece.value - centre)
        rule, error = self.scale.rule(piece.value - centre, curve.terms(piece))
        return replace(entry, rule=rule, error=error)

    def _rules(self, line: Line, parts: Sequence[Part]) -> Section:
        """An interaction: a row for each condition. Any other line that has no bins is one rule."""
        title, entries = " × ".join(line.columns), list(self._inputs(line.columns, parts))
        known = bounds(self.formula.tree, self.formula.clauses)
        whole = [node for node in steps(*(part for _, part in parts)) if node.args and node in self.formula.clauses]
        if line.kind != "interaction" or whole or not all(self._is_separable(part, None) for _, part in parts):
            terms = [(sign, self._capped(part), self._reach(part, known)) for sign, part in parts]
            rule, error = self.scale.rule(0.0, terms)
            return Section(title, (*entries, Entry(title, "otherwise", "every row", rule=rule, error=error)))
        for weight, term in line.terms:
            tests = [factor for factor in term.args if _is_test(factor)]
            shapes = [factor for factor in term.args if factor not in tests]
            condition = " and ".join(map(printing.show, tests))
            entry = Entry(title, "if", condition, (condition,)) if tests else Entry(title, "otherwise", "every row")
            if shapes:
                shape = reduce(lambda a, b: call("*", a, b), shapes)
                rule, error = self.scale.rule(0.0, [(weight, shape, self._reach(shape, known))])
                entries.append(replace(entry, rule=rule, error=error))
            else:
                entries.append(self._fixed(entry, weight))
        if entries[-1].kind == "if":
            entries.append(self._fixed(Entry(title, "otherwise", "otherwise"), 0.0))
        return Section(title, tuple(entries))

    def _inputs(self, names: Sequence[str], parts: Sequence[Part]) -> Iterator[Entry]:
        """What is done to the cells before an expression takes them."""
        for name in names:
            clause, declared = self.formula.clauses.get(column(name), Clause()), self.model.columns[name].blanks
            if declared:
                yield Entry(name, "declared", f"{name}: {', '.join(declared)} is a blank", declared)
            yield from self._preparation(name, clause)
        for node in steps(*(part for _, part in parts)):
            if node.args and (fill := self.formula.clauses.get(node, Clause()).fill) is not None:
                yield from self._preparation(printing.show(node), Clause(fill=fill))

    def _preparation(self, name: str, clause: Clause) -> Iterator[Entry]:
        if clause.origin:
            yield Entry(name, "days", f"in a rule, {name} is days since {clause.origin}", (str(clause.origin),))
        if clause.fill is not None:
            fill = printing.level_text(clause.fill) if isinstance(clause.fill, str) else printing.number(clause.fill)
            yield Entry(
                name, "fill", f"a blank {name} is taken as {fill if clause.fill != '' else 'no level'}", (clause.fill,)
            )
            for code in clause.codes:
                yield Entry(name, "filled code", f"so is the code {printing.number(code)}", (code,))
        if clause.held:
            low, high = (_place(end, clause.origin) for end in clause.held)
            yield Entry(
                name, "cap", f"{name} is capped: {_range_words(low, high, '[]')}", low=low, high=high, ends="[]"
            )

    def _blank(self, name: str, stored: Column, value: float) -> Entry:
        words = "not supplied" + (f" (or {', '.join(stored.blanks)})" if stored.blanks else "")
        return self._fixed(Entry(name, "blank", words, (None, *stored.blanks)), value)

    def _fixed(self, entry: Entry, value: float) -> Entry:
        points, error = self.scale.entry(value)
        return replace(entry, points=points, error=error)

    def _values(self, parts: Sequence[Part], cells: object) -> np.ndarray:
        return np.array([sign for sign, _ in parts]) @ self.formula.values(cells, [part for _, part in parts])

    def _centre(self, parts: Sequence[Part], blank: float) -> float:
        if self.model.roles.neutral_blanks and math.isfinite(blank):
            return blank
        return float(np.nan_to_num(self._values(parts, self.typical)[0])) if self.typical else 0.0

    def _capped(self, tree: Node) -> Node:
        """With the caps of its inner parts written out."""
        capped = Node(tree.op, tuple(map(self._capped, tree.args)), tree.value)
        held = self.formula.clauses.get(tree, Clause()).held if tree.args else None
        for op, end in zip(("max", "min"), held or ()):
            capped = call(op, capped, constant(end)) if math.isfinite(end) else capped
        return capped

    def _reach(self, tree: Node, known: dict[Node, tuple[float, float]]) -> float:
        return max(map(abs, known.get(tree) or bounds(tree, self.formula.clauses)[tree]))

    def _is_separable(self, part: Node, variable: Node | None) -> bool:
        """Whether a weight can be taken out of its term. `2 * a / 0` is 1, where `2 * (a / 0)` is 2."""
        if variable is not None and variable.op == COLUMN:
            return True  # a bin of its own is made for the pole
        if variable in steps(part) or sums.unweighted(part)[0] == 1:
            return True
        known = bounds(part, self.formula.clauses)
        while part.op in ("*", "/"):
            if part.op == "/" and known[part.args[1]][0] <= 0 <= known[part.args[1]][1]:
                return False
            part = part.args[0]
        return True


def _is_test(factor: Node) -> bool:
    return factor.op in (MEMBER, MISSING, CODE) or bool(factor.args and PRIMITIVES[factor.op].precedence == COMPARISON)


def _place(value: float, origin: date | None) -> Cell:
    if not math.isfinite(value):
        return None
    if origin is None or not (date.min - origin).days <= value <= (date.max - origin).days:
        return value
    return str(datetime.combine(origin, time()) + timedelta(value)).removesuffix(" 00:00:00")


def _range_words(low: Cell, high: Cell, ends: str) -> str:
    start, end = (printing.number(each) if isinstance(each, float | int) else each for each in (low, high))
    if low is None and high is None:
        return "any value"
    if low is None:
        return f"{end} or less" if ends[1] == "]" else f"below {end}"
    if high is None:
        return f"{start} or more" if ends[0] == "[" else f"above {start}"
    if low == high:
        return f"exactly {start}"
    return f"{'above ' * (ends[0] == '(')}{start} to {'below ' * (ends[1] == ')')}{end}"

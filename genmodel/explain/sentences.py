"""What a line of a formula says, as a sentence in the data's own terms. It is made from the line's structure."""

import itertools
import math
from collections.abc import Sequence
from datetime import datetime, time, timedelta
from functools import cache

import numpy as np
import pandas as pd

from genmodel.formula import Clause, Formula, Node, printing, sums
from genmodel.formula.cells import level_key
from genmodel.formula.lines import Line, form_of, values_at
from genmodel.formula.tree import CODE, MEMBER, MISSING, column, columns_of, walk
from genmodel.table.privacy import is_rare

type Terms = Sequence[tuple[float, Node]]

_LISTED = 5  # levels of a group
_SIDES = {">": "above {}", ">=": "at least {}", "<": "below {}", "<=": "at most {}", "=": "{}"}
_DATE_SIDES = {">": "after {}", ">=": "{} or later", "<": "before {}", "<=": "{} or earlier", "=": "{}"}
_PERCENTAGE_PACES = ", at a growing percentage rate", ", at a shrinking percentage rate"
_TESTS = (MEMBER, MISSING, CODE)


@np.errstate(all="ignore")
def sentence(line: Line, formula: Formula, subject: str, frame: pd.DataFrame | None = None) -> str:
    """`subject` is what the score stands for. Sizes are in the score's units, or percentages under a log link.

    `frame` tells which columns are flags, what a usual range is, and which levels the formula does not name.
    """
    writer = _Writer(formula, subject, frame)
    if line.kind == "category":
        text = writer.groups(line)
    elif line.kind == "interaction":
        text = "; ".join(writer.product(weight, term) for weight, term in line.terms)
    elif variable := line.variable or _only_number(line):
        text = writer.curve(line, variable)
    else:
        text = f"{subject} depends on {_joined(line.columns, 'and')}, in a way that only the formula states"
    ours = text.startswith(("the ", "where ", "compared ", "as "))  # a column's name keeps its case
    return f"{text[0].upper()}{text[1:]}." if ours else f"{text}."


class _Writer:
    def __init__(self, formula: Formula, subject: str, frame: pd.DataFrame | None) -> None:
        self.formula, self.subject, self.frame = formula, subject, frame
        self.relative = sums.split(formula.tree).exponential
        self.seen = cache(self._seen)

    def clause(self, variable: Node) -> Clause:
        return self.formula.clauses.get(variable, Clause())

    def _seen(self, variable: Node) -> np.ndarray:
        """The variable's values in the table; without one, values across its cap."""
        if self.frame is not None:
            values = self.formula.values(self.frame, [variable])[0]
            if np.isfinite(values).any():
                return values[np.isfinite(values)]
        held = self.clause(variable).held
        return np.linspace(*held, 21) if held and np.isfinite(held).all() else np.empty(0)

    def is_flag(self, variable: Node) -> bool:
        return not variable.args and not self.clause(variable).origin and set(np.unique(self.seen(variable))) == {0, 1}

    def usual(self, variable: Node) -> tuple[float, float] | None:
        """Round ends of the range that holds nine rows in ten, or of the whole range if that is one value."""
        seen = self.seen(variable)
        for shares in ([0.05, 0.95], [0, 1]) if seen.size else ():
            low, high = np.quantile(seen, shares, method="nearest").tolist()
            if low < high:
                places = 1 - math.floor(math.log10(high - low))
                return round(low, places) or float(f"{low:.1g}"), round(high, places)
        return None

    def size(self, effect: float) -> str:
        if not math.isfinite(effect):
            return "more than 1e308"
        if not self.relative:
            return _short(abs(effect), 2)
        if abs(effect) > math.log(3):
            return f"a factor of {_short(math.exp(min(abs(effect), 700)), 2)}"
        return f"{_short(abs(math.expm1(effect)) * 100, 2)}%"

    def change(self, effect: float, further: bool = False) -> str:
        size, way = self.size(effect), "higher" if effect > 0 else "lower"
        if size.startswith("a factor"):
            return f"{way} by {size.replace('a ', 'a further ' if further else 'a ', 1)}"
        return f"{'a further ' * further}{size} {way}"

    def place(self, variable: Node, value: float) -> str:
        origin = self.clause(variable).origin
        if origin and abs(value) < 5e5:
            moment = datetime.combine(origin, time()) + timedelta(minutes=round(value * 1440))
            return moment.isoformat(" ", "minutes").removesuffix(" 00:00")
        return f"{value:.0f}" if value % 1 == 0 and 1900 <= value <= 2100 else _short(value, 12)  # perhaps a year

    def stride(self, variable: Node, slope: float) -> float:
        """A power of ten to quote a slope over: a small part of the usual range, and whole for whole numbers."""
        low, high = self.usual(variable) or (0, 4)
        stride = 10.0 ** math.floor(math.log10((high - low) / 4))
        if self.relative and abs(slope * stride) > 1:
            stride = 10.0 ** math.floor(-math.log10(abs(slope)))
        seen = self.seen(variable)
        return max(stride, 1.0) if seen.size and not (seen % 1).any() else stride

    def per(self, variable: Node, stride: float) -> str:
        if self.clause(variable).origin:
            return "per day" if stride == 1 else f"per {_short(stride, 1)} days"
        return "per unit" if stride == 1 else f"per {_short(stride, 1)}"

    def groups(self, line: Line) -> str:
        name = line.columns[0]
        named = {level_key(level): w for w, term in line.terms if term.op == MEMBER for level in term.value[1]}
        filled = named.get(level_key(self.clause(column(name)).fill or ""), 0)  # a blank is in its fill's group too
        groups = [
            (w + filled, "a blank") if term.op == MISSING else (w, _levels(term.value[1])) for w, term in line.terms
        ]
        if len(groups) == 1:
            return f"{self.subject} is {self.change(groups[0][0])} where {name} is {groups[0][1]}"
        parts = [f"{self.change(w) if w else 'the same'} for {levels}" for w, levels in sorted(groups, reverse=True)]
        rest = f"any other {name}"
        if self.frame is not None:
            counts = self.frame[name].value_counts().loc[lambda counts: counts > 0]
            others = np.array([level_key(level) not in named for level in counts.index], dtype=bool)
            if 0 < others.sum() <= 3 and not is_rare(counts)[others].any():
                rest = f"{name} {_levels([str(level) for level in counts.index[others]])}"
        listed = "; ".join(parts) if any(" or " in part for part in parts) else _joined(parts, "and")
        return f"compared with {rest}, {self.subject} is {listed}"

    def curve(self, line: Line, variable: Node) -> str:
        by_form: dict[str, list[tuple[float, Node]]] = {}
        for weight, term in line.terms:
            by_form.setdefault(form_of(term, variable), []).append((weight, term))
        flags, steps = by_form.pop("flag", []), by_form.pop("step", [])
        sloped = [entry for terms in by_form.values() for entry in terms]
        if not (sloped or steps):
            said = [f"{self.change(weight)} where {self.condition(term)}" for weight, term in flags]
            return f"{self.subject} is {_joined(said, 'and')}"
        if not sloped:
            parts = [self._steps_alone(steps, variable)]
        else:
            straight = by_form.keys() <= {"straight", "bend"}
            wave = by_form.keys() <= {"straight", "wave"} and len(by_form.get("wave", ())) == 1
            shape = self._piecewise if straight else self._wave if wave else self._smooth
            parts = [f"{self.subject} {shape(sloped, variable)}"]
            parts += [f"it also {jumps}"] if (jumps := self._jumps(steps, variable)) else []
        return "; ".join([*parts, *(self._flag(weight, term, variable) for weight, term in flags)])

    def _flag(self, weight: float, term: Node, variable: Node) -> str:
        if term.op == "=":
            return f"exactly {self.place(variable, _knot(term, variable))} counts as {self.change(weight, True)}"
        clause = self.clause(variable)
        filled = isinstance(clause.fill, float | int) and (term.op == MISSING or term.value[1] in clause.codes)
        if not filled:
            return f"{_special(term)} counts as {self.change(weight, True)}"
        usual = self.place(variable, float(clause.fill or 0))
        return f"{_special(term)} counts as {self.change(weight)} than {_name(variable)} = {usual}"

    def _steps_alone(self, steps: Terms, variable: Node) -> str:
        if len(steps) == 1:
            return f"{self.subject} is {self.change(steps[0][0])} where {self.condition(steps[0][1], variable)}"
        rising = "passes" if self.clause(variable).origin else "rises"
        return f"as {_name(variable)} {rising}, {self.subject} {self._jumps(steps, variable) or 'stays level'}"

    def _jumps(self, steps: Terms, variable: Node) -> str:
        """From left to right. Three or more in a row that go one way are given as their total."""
        jumps: dict[tuple[float, bool], float] = {}  # by place, and by whether the jump comes just after that value
        for weight, test in steps:
            knot = _knot(test, variable)
            before, after = values_at(test, variable, knot + (abs(knot) + 1) * np.array([-1.0, 1.0])).astype(float)
            key = knot, test.op in ("<=", ">") if (after > before) == (test.op[0] == ">") else test.op in (">=", "<")
            jumps[key] = jumps.get(key, 0) + weight * (after - before)
        parts, later = [], "after" if self.clause(variable).origin else "above"
        ordered = sorted((key, jump) for key, jump in jumps.items() if jump)
        for up, group in itertools.groupby(ordered, lambda entry: entry[1] > 0):
            run, way = list(group), "up" if up else "down"
            if len(run) > 2:
                first, last = (self.place(variable, run[end][0][0]) for end in (0, -1))
                total = self.size(sum(jump for _, jump in run))
                parts.append(f"{way} at {len(run)} points from {first} to {last} (by {total} in all)")
            else:
                sizes = (
                    f"by {self.size(j)} {later if past else 'at'} {self.place(variable, k)}" for (k, past), j in run
                )
                parts.append(f"{way} {' and '.join(sizes)}")
        return f"steps {', then '.join(parts)}" if parts else ""

    def _piecewise(self, terms: Terms, variable: Node) -> str:
        name, (low, high) = _name(variable), self.clause(variable).held or (-math.inf, math.inf)
        knots = sorted({_knot(term, variable) for _, term in terms if term.op in ("min", "max")})
        reach = max(map(abs, knots), default=0) + 1
        ends = np.array([knots[0] - reach, *knots, knots[-1] + reach] if knots else [0.0, 1.0])
        slopes = np.diff(_total(terms, variable, ends)) / np.diff(ends)
        slopes = slopes[sum(knot <= low for knot in knots) :][: sum(low < knot < high for knot in knots) + 1]
        knots, steepest = [knot for knot in knots if low < knot < high], np.abs(slopes).max()
        if not 0 < steepest < math.inf:
            return f"{'depends on' if steepest else 'does not change with'} {name}"
        if self.is_flag(variable):
            gap = np.diff(_total(terms, variable, np.array([0.0, 1.0])))[0]
            return f"is {self.change(gap)} where {name} is 1 than where it is 0"
        stride = self.stride(variable, steepest)
        per = self.per(variable, stride)
        if not knots:
            return f"{_way(slopes[0])} with {name}, by {self.size(slopes[0] * stride)} {per}"
        parts, before = [], 0.0
        for i, slope in enumerate(np.where(np.abs(slopes) < 1e-9 * steepest, 0, slopes).tolist()):
            place = self.place(variable, knots[i]) if i < len(knots) else None
            if not i:
                text = (
                    f"{_way(slope)} with {name} up to {place}" if slope else f"stays level until {name} reaches {place}"
                )
            else:
                pace = "faster" if abs(slope) > abs(before) else "more slowly"
                text = "stays level" if not slope else pace if slope * before > 0 else _way(slope)
                text += f" until {place}" if place else ""
            parts.append(f"{text} (by {self.size(slope * stride)} {per})" if slope else text)
            before = slope
        return ", ".join(parts[:-1]) + f", then {parts[-1]}"

    def _smooth(self, terms: Terms, variable: Node) -> str:
        """Told from the curve's values, so it holds for any function of the variable."""
        name, seen, usual = _name(variable), self.seen(variable), self.usual(variable)
        if usual is None:
            return f"follows a curve in {name}"
        points = np.linspace(seen.min(), seen.max(), 2001)
        values = _total(terms, variable, points)
        points, values = points[np.isfinite(values)], values[np.isfinite(values)]
        rises = np.diff(values)
        moving = np.flatnonzero(np.abs(rises) > 1e-9 * np.abs(rises).max(initial=0))
        turns = moving[1:][np.diff(np.sign(rises[moving])) != 0]
        if not moving.size or len(turns) > 1:
            return f"{'rises and falls repeatedly' if moving.size else 'does not change'} with {name}"
        way, places = rises[moving[0]], 2 - math.floor(math.log10(np.ptp(seen)))

        def near(index: int) -> str:
            return self.place(variable, round(float(points[index]), places))

        if len(turns):
            return f"is {'highest' if way > 0 else 'lowest'} where {name} is near {near(turns[0])}"
        speeds = np.abs(rises)
        gains, steepest = np.diff(speeds) / speeds.max(), int(speeds.argmax())
        # Under a log link only the percentages slow down: the amount itself may still speed up.
        faster, slower = _PERCENTAGE_PACES if self.relative else (", ever faster", ", ever more slowly")
        pace = faster if gains.max(initial=0) > 1e-7 else ""
        if gains.min(initial=0) < -1e-7:
            inside = 0 < steepest < len(speeds) - 1
            pace = slower if not pace else f", fastest near {near(steepest)}" if inside else ""
        gap = np.diff(_total(terms, variable, np.array(usual, dtype=float)))[0]
        ends = " and ".join(self.place(variable, end) for end in usual)
        size = f" (by {self.size(gap)} between {ends})" if 0 < gap * np.sign(way) < math.inf else ""
        return f"{_way(way)} with {name}{pace}{size}"

    def _wave(self, terms: Terms, variable: Node) -> str:
        weight, wave = next(entry for entry in terms if form_of(entry[1], variable) == "wave")
        rate = np.diff(values_at(wave.args[0], variable, np.array([0.0, 1.0])))[0]
        period = _short(2 * math.pi / abs(rate), 3) if rate else "0"
        unit = "days" if self.clause(variable).origin else "units"
        size = f"by {self.size(abs(weight))} either way, in a cycle of {period} {unit}"
        if trend := [entry for entry in terms if entry[1] is not wave]:
            return f"{self._piecewise(trend, variable)}; it also swings {size}"
        return f"swings with {_name(variable)}, {size}"

    def condition(self, test: Node, variable: Node | None = None) -> str:
        names = columns_of(test)
        if test.op in _TESTS:
            return f"{names[0]} is " + (
                _levels(test.value[1]) if test.op == MEMBER else _special(test).removeprefix("a ")
            )
        if not test.args:
            return f"{names[0]} is 1"
        variable = variable or (column(names[0]) if len(names) == 1 else test.args[0])
        backwards = np.diff(values_at(test.args[0], variable, np.array([0.0, 1e6])))[0] < 0
        sides = _DATE_SIDES if self.clause(variable).origin else _SIDES
        side = sides[test.op.translate(str.maketrans("<>", "><")) if backwards else test.op]
        return f"{_name(variable)} is {side.format(self.place(variable, _knot(test, variable)))}"

    def product(self, weight: float, term: Node) -> str:
        tests = [f for f in term.args if f.op in (*_TESTS, *_SIDES) or self.is_flag(f)]
        shapes = [factor for factor in term.args if factor not in tests]
        where = f"where {' and '.join(map(self.condition, tests))}, {self.subject}"
        if not shapes:
            return f"{where} is {self.change(weight, True)}"
        pieces = [self._piece(factor) for factor in shapes]
        names = [columns_of(factor)[0] for factor in shapes]
        sign = weight * math.prod(slope for slope, _ in pieces)
        if not sign or not math.isfinite(sign):
            return f"{self.subject} depends on {_joined(columns_of(term), 'and')} together"
        if tests and form_of(shapes[0], variable := column(names[0])) != "smooth":
            stride, side = self.stride(variable, sign), pieces[0][1]
            unit = f"{self.per(variable, stride)} of {names[0]}"
            if side.startswith("below"):
                return f"{where} is {self.change(-sign * stride, True)} {unit} {side}"
            return f"{where} is {self.change(sign * stride, True)} {unit} {side}".rstrip()
        first = f"{names[0]} {pieces[0][1]}".rstrip()
        more, less = ("rises", "falls") if sign > 0 else ("falls", "rises")
        if tests:
            return f"{where} {more} more (or {less} less) with {first}"
        if all(side.startswith(("above", "below")) for _, side in pieces):
            both = " and ".join(f"{name} is {side}" for name, (_, side) in zip(names, pieces))
            way = "higher" if weight > 0 else "lower"
            return f"where {both}, {self.subject} is {way}, and the more so the further they are from those values"
        second = f"{names[1]} is" + (f" ({pieces[1][1]})" if pieces[1][1] else "")
        return f"the higher {second}, the more {self.subject} {more} (or the less it {less}) with {first}"

    def _piece(self, factor: Node) -> tuple[float, str]:
        """A factor's slope where it varies, and where that is. "above" and "below" say that it is 0 elsewhere.

        The slope is 0 if the factor both rises and falls.
        """
        variable = column(columns_of(factor)[0])
        if factor.op not in ("min", "max"):
            low, high = self.usual(variable) or (1, 2)
            points = np.linspace(low, high, 50)
            slopes = np.diff(_total([(1, factor)], variable, points)) / np.diff(points)
            return (float(slopes.mean()) if (slopes >= 0).all() or (slopes <= 0).all() else 0), ""
        knot = _knot(factor, variable)
        reach = abs(knot) + 1
        below, above = np.diff(values_at(factor, variable, knot + reach * np.array([-1.0, 0.0, 1.0]))) / reach
        hinge = factor.op == "max" and factor.args[1].value == 0
        sides = ("above", "below") if hinge else ("beyond", "up to")
        return float(above + below), f"{sides[bool(abs(above) < abs(below))]} {self.place(variable, knot)}"


def _only_number(line: Line) -> Node | None:
    """The column of a line that is any function of one number, with or without its flags."""
    inner = (node for _, term in line.terms for node in walk(term) if node.op == MEMBER or node is not term)
    return column(line.columns[0]) if len(line.columns) == 1 and not any(n.op in _TESTS for n in inner) else None


def _total(terms: Terms, variable: Node, points: np.ndarray) -> np.ndarray:
    return np.sum([weight * values_at(term, variable, points) for weight, term in terms], axis=0)


def _knot(term: Node, variable: Node) -> float:
    """Where a bend or a test changes: the value at which its straight first argument reaches its second."""
    start, end = values_at(term.args[0], variable, np.array([0.0, 1e6]))
    return float(f"{(term.args[1].value - start) / (end - start) * 1e6:.12g}") + 0.0 if end != start else 0.0


def _name(variable: Node) -> str:
    return printing.show(variable) if variable.args else variable.value


def _special(term: Node) -> str:
    return "a blank" if term.op == MISSING else f"the code {printing.number(term.value[1])}"


def _levels(levels: Sequence[str]) -> str:
    more = [f"{len(levels) - _LISTED + 1} more"] if len(levels) > _LISTED else []
    return _joined([*itertools.islice(map(printing.level_text, levels), _LISTED - len(more)), *more], "or")


def _joined(texts: Sequence[str], word: str) -> str:
    return f"{', '.join(texts[:-1])} {word} {texts[-1]}" if len(texts) > 1 else "".join(texts)


def _way(slope: float) -> str:
    return "rises" if slope > 0 else "falls"


def _short(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):z,.15g}"

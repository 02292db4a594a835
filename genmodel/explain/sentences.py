"""What a line of a formula says, as a sentence in the data's own terms. It is made from the line's structure."""

import itertools
import math
from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from genmodel.formula import Clause, Formula, Node, printing, sums
from genmodel.formula.lines import Line, form_of, values_at
from genmodel.formula.tree import CODE, MEMBER, MISSING, column, columns_of

_LISTED = 5  # levels of a group
_SIDES = {">": "above {}", ">=": "at least {}", "<": "below {}", "<=": "at most {}", "=": "{}"}


def sentence(line: Line, formula: Formula, subject: str) -> str:
    """`subject` is what the score stands for. Sizes are in the score's units, or percentages under a log link."""
    writer = _Writer(formula, subject)
    if line.kind == "category":
        text = writer.groups(line)
    elif line.kind == "interaction":
        text = "; ".join(writer.product(weight, term) for weight, term in line.terms)
    elif line.variable:
        text = writer.curve(line, line.variable)
    else:
        text = f"{subject} depends on {_joined(line.columns, 'and')}, in a way that only the formula states"
    return f"{text[0].upper()}{text[1:]}." if text.startswith(("the ", "where ")) else f"{text}."


class _Writer:
    def __init__(self, formula: Formula, subject: str) -> None:
        self.clauses, self.subject, self.relative = formula.clauses, subject, sums.split(formula.tree).exponential

    def size(self, effect: float) -> str:
        return f"{_short(abs(math.expm1(min(effect, 50))) * 100, 2)}%" if self.relative else _short(abs(effect), 2)

    def change(self, effect: float) -> str:
        return f"{self.size(effect)} {'higher' if effect > 0 else 'lower'}"

    def place(self, variable: Node, value: float) -> str:
        origin = self.clauses.get(variable, Clause()).origin
        return str(origin + timedelta(round(value))) if origin and abs(value) < 5e5 else _short(value, 7)

    def groups(self, line: Line) -> str:
        parts = [
            f"{self.change(weight)} for {'a blank' if term.op == MISSING else _levels(term)}"
            for weight, term in sorted(line.terms, key=lambda entry: -entry[0])
        ]
        return f"{self.subject} is {'; '.join(parts)}, than for any other {line.columns[0]}".replace(
            ", than", " than", len(parts) == 1
        )

    def curve(self, line: Line, variable: Node) -> str:
        forms = [form_of(term, variable) for _, term in line.terms]
        terms = [entry for entry, form in zip(line.terms, forms) if form != "flag"]
        flags = [entry for entry, form in zip(line.terms, forms) if form == "flag"]
        if not terms:
            return "; ".join(f"{self.subject} is {self.change(w)} where {self.condition(t)}" for w, t in flags)
        shape = self._wave if "wave" in forms else self._smooth if "smooth" in forms else self._piecewise
        said = [f"{_flag(term)} counts as {self.change(weight)}" for weight, term in flags]
        return "; ".join([f"{self.subject} {shape(terms, variable)}", *said])

    def _piecewise(self, terms: Sequence[tuple[float, Node]], variable: Node) -> str:
        name, forms = _name(variable), [form_of(term, variable) for _, term in terms]
        knots = sorted({_knot(term, variable) for (_, term), form in zip(terms, forms) if form != "straight"})
        steps = [(w, t) for (w, t), form in zip(terms, forms) if form == "step"]
        sloped = [entry for entry, form in zip(terms, forms) if form != "step"]
        jumps = _joined([f"{self.change(w)} {self._side(t, variable)}" for w, t in steps], "and a further")
        if not sloped:
            return f"is {jumps.replace(' where it is ', f' where {name} is ', 1)}"
        knots = [knot for knot in knots if any(_knot(t, variable) == knot for _, t in sloped if t.op in ("min", "max"))]
        reach = max(map(abs, knots), default=0) + 1
        ends = np.array([knots[0] - reach, *knots, knots[-1] + reach] if knots else [0.0, 1.0])
        slopes = (np.diff(_total(sloped, variable, ends)) / np.diff(ends)).tolist()
        text = self._slopes(slopes, knots, variable) if knots else self._straight(slopes[0], variable)
        return f"{text}, and is {jumps}" if steps else text

    def _straight(self, slope: float, variable: Node) -> str:
        held = self.clauses.get(variable, Clause()).held
        if held == (0, 1):
            return f"is {self.change(slope)} where {_name(variable)} is 1 than where it is 0"
        if not slope or not math.isfinite(slope):
            return f"does not change with {_name(variable)}"
        span = held[1] - held[0] if held and math.isfinite(held[1] - held[0]) else 1
        step = 10.0 ** math.floor(math.log10(min(span / 4, 1 / abs(slope)) if self.relative else span / 4 or 1))
        step = max(step, 1.0) if span >= 2 or not held else step
        step = step / 10 ** max(math.ceil(math.log10(abs(slope * step))), 0) if self.relative else step
        days = " days" if self.clauses.get(variable, Clause()).origin else ""
        return f"{_way(slope)} with {_name(variable)}, by {self.size(slope * step)} for each {_short(step, 1)}{days}"

    def _slopes(self, slopes: Sequence[float], knots: Sequence[float], variable: Node) -> str:
        steepest, parts, before = max(map(abs, slopes)), [], 0.0
        for i, slope in enumerate(slopes):
            if abs(slope) < 0.05 * steepest:
                text, slope = "stays level" if abs(slope) < 1e-6 * steepest else "hardly changes", 0.0
            else:
                text = _way(slope) + (
                    "" if slope * before <= 0 else " faster" if slope / before > 1 else " more slowly"
                )
            until = "" if i == len(knots) else f" {'to' if i else 'up to'} {self.place(variable, knots[i])}"
            parts.append(text + ("" if i else f" with {_name(variable)}") + until)
            before = slope
        return ", ".join(parts[:-1]) + f", then {parts[-1]}"

    def _smooth(self, terms: Sequence[tuple[float, Node]], variable: Node) -> str:
        name, (low, high) = _name(variable), self.clauses.get(variable, Clause()).held or (-math.inf, math.inf)
        ((weight, term),) = terms
        inner = term.args[0].args[0] if term.op == "exp" and term.args[0].op == "neg" else term
        centre = _root(inner.args[0], variable) if inner.op == "^" and inner.args[1].value == 2 else math.nan
        if low < centre < high and (centre or not variable.args):
            top = (weight > 0) == (inner is not term)
            return f"is {'highest' if top else 'lowest'} where {name} is near {self.place(variable, centre)}"
        if term.op == "tanh":
            centre = _root(term.args[0], variable)
            slope = np.diff(_total(terms, variable, np.array([centre - 1, centre + 1])))[0]
            return f"{_way(slope)} with {name}, mostly around {self.place(variable, centre)}"
        start = max(low, 0) if high > 0 else low
        points = start + (high - start if math.isfinite(high - start) else 1) * np.array([0.01, 0.02, 0.03])
        first, second = np.diff(_total(terms, variable, points))
        if not np.isfinite([first, second]).all():
            return f"follows a curve in {name}"
        return f"{_way(first)} with {name}, ever {'faster' if abs(second) > abs(first) else 'more slowly'}"

    def _wave(self, terms: Sequence[tuple[float, Node]], variable: Node) -> str:
        weight, wave = next(entry for entry in terms if form_of(entry[1], variable) == "wave")
        rate = np.diff(values_at(wave.args[0], variable, np.array([0.0, 1.0])))[0]
        days = " days" if self.clauses.get(variable, Clause()).origin else ""
        text = f"swings by {self.size(abs(weight))} either way, every {_short(2 * math.pi / abs(rate), 3)}{days}"
        trend = [entry for entry in terms if entry[1] is not wave]
        return f"{self._piecewise(trend, variable)}, and {text}" if trend else f"{text} of {_name(variable)}"

    def _side(self, test: Node, variable: Node) -> str:
        return "where it is " + _SIDES[test.op].format(self.place(variable, _knot(test, variable)))

    def condition(self, test: Node) -> str:
        names = columns_of(test)
        if not test.args:
            return f"{names[0]} is " + (_levels(test) if test.op == MEMBER else _flag(test).removeprefix("a "))
        variable = column(names[0]) if len(names) == 1 else test.args[0]
        return self._side(test, variable).replace("where it", _name(variable), 1)

    def product(self, weight: float, term: Node) -> str:
        tests = [factor for factor in term.args if self._is_test(factor)]
        shapes = [self._shape(factor) for factor in term.args if not self._is_test(factor)]
        where = " and ".join(f"{f.value} is 1" if f == column(f.column or "") else self.condition(f) for f in tests)
        if not shapes:
            return f"where {where}, {self.subject} is a further {self.change(weight)}"
        sign = weight * math.prod(way for _, way in shapes)
        steeper = "rises more, or falls less," if sign > 0 else "falls more, or rises less,"
        if tests:
            return f"where {where}, {self.subject} {steeper} with {shapes[0][0]}"
        return f"{self.subject} {steeper} with {shapes[0][0]} as {shapes[1][0]} rises"

    def _is_test(self, factor: Node) -> bool:
        flag = self.clauses.get(factor, Clause()).held == (0, 1) and not factor.args
        return flag or factor.op in (MEMBER, MISSING, CODE, *_SIDES)

    def _shape(self, factor: Node) -> tuple[str, float]:
        """A factor in words, and 1 if it rises with its column or -1 if it falls."""
        variable = column(name := columns_of(factor)[0])
        if factor.op not in ("min", "max"):
            return name, float(np.sign(np.diff(values_at(factor, variable, np.array([1.0, 2.0])))[0]))
        knot = _knot(factor, variable)
        below, above = np.diff(values_at(factor, variable, knot + (abs(knot) + 1) * np.array([-1.0, 0.0, 1.0])))
        side = "above" if abs(above) > abs(below) else "below"
        return f"{name} ({side} {self.place(variable, knot)})", float(np.sign(above + below))


def _total(terms: Sequence[tuple[float, Node]], variable: Node, points: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.sum([weight * values_at(term, variable, points) for weight, term in terms], axis=0)


def _root(straight: Node, variable: Node, level: float = 0.0) -> float:
    """Where a straight function of the variable reaches a level."""
    start, end = values_at(straight, variable, np.array([0.0, 1e6]))
    return float(f"{(level - start) / (end - start) * 1e6:.12g}") + 0.0 if end != start else 0.0


def _knot(term: Node, variable: Node) -> float:
    return _root(term.args[0], variable, term.args[1].value)


def _name(variable: Node) -> str:
    return printing.show(variable) if variable.args else variable.value


def _flag(term: Node) -> str:
    if term.op == MISSING:
        return "a blank"
    return f"the code {_short(term.value[1], 15)}" if term.op == CODE else f"exactly {_short(term.args[1].value, 7)}"


def _levels(test: Node) -> str:
    levels = test.value[1]
    more = [f"{len(levels) - _LISTED + 1} more"] if len(levels) > _LISTED else []
    return _joined([*itertools.islice(map(printing.level_text, levels), _LISTED - len(more)), *more], "or")


def _joined(texts: Sequence[str], word: str) -> str:
    return f"{', '.join(texts[:-1])} {word} {texts[-1]}" if len(texts) > 1 else "".join(texts)


def _way(slope: float) -> str:
    return "rises" if slope > 0 else "falls"


def _short(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):,.15g}"

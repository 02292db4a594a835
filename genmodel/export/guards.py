"""Primitives, fills and caps in any language, with the evaluator's rules spelled out wherever they can matter."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from genmodel.export.code import Code, fill_in, infix, literal
from genmodel.export.facts import Facts, exactly, forecast
from genmodel.export.language import Language, combined
from genmodel.formula import spelling
from genmodel.formula.evaluation import Program
from genmodel.formula.primitives import BUILT_IN, COMPARISON, PRIMITIVES, PRODUCT, SUM
from genmodel.formula.tree import call, column
from genmodel.record.model import Calibration

_SURE = 700.0  # log-odds beyond which a probability is 0 or 1, and its `exp` would leave the doubles
_STAY_INFINITE = ("+", "-", "*")  # none makes an infinity finite, so one check will do for a run of them


class Value(NamedTuple):
    code: Code
    facts: Facts
    unchecked: Code | None = None  # the same, but that an overflow is still infinite


class Guards:
    def __init__(self, language: Language, with_cells: bool) -> None:
        """`with_cells` gives every step its values, from those of its arguments."""
        self.language, self.with_cells = language, with_cells
        self.every_step = False
        self.blank = Value(literal(language.blank), Facts(blank=True))

    def calibrated(self, score: Value, calibration: Calibration, binary: bool) -> Value:
        """The probability, or the predicted amount, of a score."""
        intercept, slope = calibration.intercept, calibration.slope
        if binary and slope:
            low, high = sorted((limit - intercept) / slope for limit in (-_SURE, _SURE))
            score = self.held(score, (low, high))
        if slope != 1:
            score = self.apply("*", [self.constant(slope), score])
        if intercept:
            score = self.apply("+", [self.constant(intercept), score])
        if calibration.floor is not None:
            score = self.held(score, (calibration.floor, math.inf))
        return spelling.definition("1 / (1 + exp(-a))", [score], self.constant, self.apply) if binary else score

    def constant(self, number: float) -> Value:
        if math.isnan(number):
            return self.blank
        return Value(replace(literal(self.language.constant(number + 0.0)), cells=number), exactly(number))

    def apply(self, op: str, args: list[Value], broken: bool = False) -> Value:
        """A primitive under the rule that all share: a blank argument, or a result that is not finite, is a blank."""
        language, spellings = self.language, PRIMITIVES[op].spellings
        if any(arg is self.blank for arg in args):
            return self.blank
        if all(arg.facts.constant for arg in args):
            return self.constant(float(_compute(op, [arg.facts.low for arg in args])[0]))
        if self._template(op) is None:
            if "formula" not in spellings:
                raise spelling.unspelled(op, " or ".join(language.targets))
            defined = spelling.definition(spellings["formula"], args, self.constant, self.apply)
            unused = [arg for name, arg in zip("abcdefgh", args) if not re.search(rf"\b{name}\b", spellings["formula"])]
            return self._unless_blank(unused, defined)

        facts, bounded, underflows = forecast(op, [arg.facts for arg in args])
        risky = not bounded and ("overflow" in spellings or op not in BUILT_IN)
        if risky and op in _STAY_INFINITE and language.finite not in (None, "{0}"):
            return self._checked_last(op, args, broken, facts)
        result = self.bare(op, args, broken).code
        if PRIMITIVES[op].precedence == COMPARISON:
            result = fill_in(language.indicator, result)
        cases = dict(spellings.get("cases", {}))
        if risky and language.finite:
            result, facts = fill_in(language.finite, result), facts._replace(blank=True)
        elif risky and "overflow" in spellings:
            cases[spellings["overflow"]] = None
        if underflows and op in language.underflows:
            cases[spellings["underflow"]] = 0
            facts = facts._replace(least=spelling.TINY / 2)

        branches = []
        for condition, outcome in cases.items():
            tests = [self._test(part, args) for part in condition.split(" and ")]
            if any(test.facts.high == 0 for test in tests):
                continue
            facts = facts._replace(blank=True) if outcome is None else facts.including(outcome)
            answer = self.constant(math.nan if outcome is None else float(outcome)).code
            if not (open_tests := [test.code for test in tests if test.facts.low == 0]):
                result = answer
                break
            branches.append((combined(language.both, open_tests), answer))
        blanks = [arg for arg in args if arg.facts.blank]
        answers = [result, *(answer for _, answer in branches)]
        if blanks and (not spellings.get("keeps_blanks") or any(answer.cells is not None for answer in answers)):
            branches.insert(0, (self._any_blank(blanks), self.blank.code))
        code = language.choose(branches, result) if branches else result
        facts = facts._replace(blank=facts.blank or bool(blanks))
        return self.step(code, facts, None if not self.with_cells else _compute(op, [a.code.cells for a in args]))

    def within(self, value: Value, size: float) -> Value:
        """The value, or a blank where it is larger than this."""
        test = self._test(f"abs(a) > {size}", [value])
        if test.facts.constant or value is self.blank:
            return value
        code = self.language.choose([(test.code, self.blank.code)], value.code)
        return self.step(code, value.facts.held(-size, size)._replace(blank=True), value.code.cells)

    def _checked_last(self, op: str, args: list[Value], broken: bool, facts: Facts) -> Value:
        unchecked = [Value(arg.unchecked or arg.code, arg.facts) for arg in args]
        result = replace(self.bare(op, unchecked, broken).code, movable=True, named=self.every_step)
        code = replace(fill_in(str(self.language.finite), result), movable=True)
        return Value(code, facts._replace(blank=True), result)

    def step(self, code: Code, facts: Facts, cells: Any) -> Value:
        if facts.constant:
            return self.constant(facts.low)
        return Value(replace(code, movable=True, cells=cells, label="step", named=self.every_step), facts)

    def _template(self, op: str) -> str | None:
        spellings = PRIMITIVES[op].spellings
        return next((spellings[target] for target in self.language.targets if target in spellings), None)

    def bare(self, op: str, args: list[Value], broken: bool = False) -> Value:
        """A primitive with no guard, for arguments that are known to be safe."""
        template, binding = self._template(op), PRIMITIVES[op].precedence
        if template is None:
            raise spelling.unspelled(op, self.language.targets[0])
        codes = [arg.code for arg in args]
        if binding in (COMPARISON, SUM, PRODUCT):
            code = infix(template.replace(" ", "\n", broken), binding, *codes)
        else:
            code = fill_in(template, *codes)
        return Value(code, forecast(op, [arg.facts for arg in args]).facts)

    def _test(self, condition: str, args: list[Value]) -> Value:
        def apply(op: str, below: list[Value]) -> Value:
            if all(arg.facts.low == arg.facts.high for arg in below):
                return self.constant(float(_compute(op, [arg.facts.low for arg in below])[0]))
            return self.bare(op, below)

        return spelling.definition(condition, args, self.constant, apply)

    def _any_blank(self, values: Sequence[Value]) -> Code:
        return combined(self.language.either, [fill_in(self.language.is_blank, value.code) for value in values])

    def _unless_blank(self, inputs: Sequence[Value], value: Value) -> Value:
        if not (blanks := [each for each in inputs if each.facts.blank]):
            return value
        code = self.language.choose([(self._any_blank(blanks), self.blank.code)], value.code)
        cells = value.code.cells
        if self.with_cells:
            cells = cells + 0 * sum(each.code.cells for each in blanks)
        return self.step(code, value.facts._replace(blank=True), cells)

    def filled(self, value: Value, fill: Any) -> Value:
        if fill is None or not value.facts.blank:
            return value
        if value is self.blank:
            return self.constant(fill)
        code = fill_in(self.language.fill, value.code, self.constant(fill).code)
        cells = None if not self.with_cells else np.nan_to_num(value.code.cells, nan=fill)
        return self.step(code, value.facts.including(fill)._replace(blank=False), cells)

    def held(self, value: Value, held: tuple[float, float] | None) -> Value:
        if held is None or value is self.blank or held[0] <= value.facts.low <= value.facts.high <= held[1]:
            return value
        capped = value
        for op, bound, binds in (
            ("max", held[0], value.facts.low < held[0]),
            ("min", held[1], value.facts.high > held[1]),
        ):
            if binds:
                capped = self.bare(op, [capped, self.constant(bound)])
        cells = None if not self.with_cells else np.clip(value.code.cells, *held)
        facts = value.facts.held(*held)._replace(blank=False)
        if value.facts.blank:
            return self._unless_blank([value], Value(replace(capped.code, cells=cells), facts))
        return self.step(capped.code, facts, cells)


def _compute(op: str, args: Sequence[Any]) -> np.ndarray:
    arrays = {str(i): array for i, array in enumerate(np.broadcast_arrays(*map(np.atleast_1d, args)))}
    return Program([call(op, *map(column, arrays))], {})(arrays)[0]

"""The units of a scorecard, and its rounding."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

from genmodel.errors import GenmodelError, quoted
from genmodel.export.request import Request
from genmodel.formula import Node, printing, sums
from genmodel.formula.tree import CONSTANT, call, constant
from genmodel.record.model import ModelRecord
from genmodel.record.summaries import key

_POINTS = frozendict(base_score=600, base_odds=50, double_odds=20, points_for="non-event")
_MOST_DECIMALS = 12
_RULE_ERROR = 0.05  # of the last decimal place: what rounding a rule's weights may add to its error

type Term = tuple[float, Node, float]  # a weight, a term, and the term's greatest size where it applies


@dataclass(frozen=True)
class Scale:
    """A total is `origin + factor * sum`, or for relativities `exp` of the sum."""

    unit: Literal["points", "relativity", "amount"]
    decimals: int
    origin: float = 0.0
    factor: float = 1.0
    settings: frozendict[str, Any] = frozendict()  # of points

    @classmethod
    def of(cls, request: Request, exponential: bool) -> Scale:
        model, decimals = request.model, request.decimals
        if decimals is not None and not (isinstance(decimals, Integral) and 0 <= decimals <= _MOST_DECIMALS):
            raise GenmodelError(
                f"the decimals must be a whole number from 0 to {_MOST_DECIMALS}, not {quoted(decimals)}"
            )
        given = {name: value for name in _POINTS if (value := getattr(request, name)) is not None}
        intercept, slope = model.calibration.intercept, model.calibration.slope
        if model.binary:
            settings = _checked(_POINTS | given)
            factor = settings["double_odds"] / math.log(2)
            origin = settings["base_score"] - factor * math.log(settings["base_odds"])
            factor *= 1 if settings["points_for"] == "event" else -1
            # Whole points suit the usual 20 or so to double the odds. A finer scale needs more places.
            decimals = max(0, math.ceil(math.log10(10 / settings["double_odds"]))) if decimals is None else decimals
            return cls("points", decimals, origin + factor * intercept, factor * slope, settings)
        if given:
            raise GenmodelError(
                f"--{next(iter(given)).replace('_', '-')} scales the odds of an event, and this model has none: "
                "leave it out, and the scorecard is in the amount's own units, or in relativities"
            )
        if exponential:
            return cls("relativity", 4 if decimals is None else decimals)
        return cls("amount", _decimals(model) if decimals is None else decimals, intercept, slope)

    @property
    def relative(self) -> bool:
        return self.unit == "relativity"

    def total(self, value: float) -> float:
        """A value of the whole sum, in the scorecard's units and unrounded."""
        return _exp(value) if self.relative else self.origin + self.factor * value

    def entry(self, value: float, origin: float = 0.0, finer: int = 0) -> tuple[float, float]:
        """A part of the sum as it is printed, and the error of that: for a relativity, in its logarithm."""
        decimals = self.decimals + finer
        if not math.isfinite(value):
            return math.nan, 0.0
        if not self.relative:
            exact = origin + self.factor * value
            return round(exact, decimals) + 0.0, abs(round(exact, decimals) - exact)
        exact = _exp(value)
        if not 0 < exact < math.inf:
            raise GenmodelError(
                f"a relativity of exp({value:.6g}) is too far from 1 to write: cap the formula's columns"
            )
        shown = round(exact, decimals) if exact >= 0.1 and decimals else float(f"{exact:.{max(decimals, 1)}g}")
        return shown, abs(math.log(shown) - value)

    def rule(self, value: float, terms: Sequence[Term]) -> tuple[str, float]:
        """`value + Σ weight * term` as an equation in these units, and the most that its rounding can be off."""
        start, error = self.entry(value, finer=1)
        allowed, shown = _RULE_ERROR * 10.0**-self.decimals / len(terms), []
        for weight, term, reach in terms:
            exact = float(f"{self.factor * weight:.15g}")
            candidates = (float(f"{exact:.{digits}g}") for digits in range(2, 17))
            short = next((each for each in candidates if each == exact or abs(each - exact) * reach <= allowed), exact)
            error += abs(short - exact) * reach if short != exact else 0.0
            shown.append((short, term))
        whole = [term for _, term in shown if _stays_whole(term)]
        tree = sums.join(sums.Sum(0 if self.relative else start, tuple(shown)), whole)
        if self.relative:
            tree = call("exp", tree) if start == 1 else call("*", constant(start), call("exp", tree))
        return f"{self.unit} = {printing.show(tree)}", error


def _stays_whole(term: Node) -> bool:
    """A weight stays outside a quotient, since `x / 0` is 1, and outside a product that has a weight of its own."""
    while term.op == "*":
        term = term.args[0]
    return term.op in ("/", CONSTANT)


def _exp(value: float) -> float:
    return math.exp(value) if value < 709 else math.inf


def _checked(settings: frozendict) -> frozendict:
    for name in ("base_score", "base_odds", "double_odds"):
        value, least = settings[name], -1e12 if name == "base_score" else 1e-12
        if not (isinstance(value, Real) and least <= float(value) <= 1e12):
            wanted = "a number" if name == "base_score" else "a number above 0"
            raise GenmodelError(
                f"--{name.replace('_', '-')} must be {wanted}, such as {_POINTS[name]}, not {quoted(value)}"
            )
    if settings["points_for"] not in ("event", "non-event"):
        raise GenmodelError(f"points are for the 'event' or the 'non-event', not {quoted(settings['points_for'])}")
    return settings


def _decimals(model: ModelRecord) -> int:
    """Enough for four digits of the spread of the training scores."""
    edges = model.training.get("scores", {}).get(key(model.formula), {}).get("edges", [])
    weights = [abs(weight) for weight, _ in sums.split(model.formula.tree).terms]
    spread = (edges[-1] - edges[0] if len(edges) > 2 else min(weights, default=1)) * abs(model.calibration.slope)
    return max(0, 3 - math.floor(math.log10(spread))) if 0 < spread < math.inf else 4

"""A model's scorecard: its base, a section for each line, the limits on the total, and how to read it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from genmodel.errors import GenmodelError, listed
from genmodel.explain.shapley import reference, repeated
from genmodel.export.request import Request
from genmodel.export.scorecard.bins import Part
from genmodel.export.scorecard.entries import Entry, Section, Sections
from genmodel.export.scorecard.scale import Scale
from genmodel.formula import Clause, Formula, printing, sums
from genmodel.formula.lines import Line, form_of, lines_of
from genmodel.formula.tree import COLUMN, MEMBER, MISSING, column, columns_of, steps, walk
from genmodel.record.model import ModelRecord

_WAY_ON = (
    "fit with --style plain or --style additive (add --steps for bins alone), or export this one --to sql or excel"
)


@dataclass(frozen=True)
class Scorecard:
    scale: Scale
    notes: tuple[str, ...]
    settings: tuple[Entry, ...]  # what the notes say, for a program
    sections: tuple[Section, ...]  # in the order in which they enter the total, from the base


def scorecard(request: Request) -> Scorecard:
    model = request.model
    formula, tree = model.formula, model.formula.tree
    total = sums.split(tree)
    lines = lines_of(tree)
    if total.exponential and model.binary:
        raise GenmodelError(f"a scorecard is a sum of log-odds, and this formula is the exp of a sum: {_WAY_ON}")
    if free := next((line for line in lines if not _has_table(line)), None):
        raise GenmodelError(
            f"a scorecard needs a card, and this is a free formula: its terms in {listed(free.columns)} make no line. "
            + _WAY_ON.capitalize()
        )
    scale, top = Scale.of(request, total.exponential), tree.args[0] if total.exponential else tree
    # A cap may stand before an offset, which is then the last line.
    before_offset = top.args[0] if top.op == "+" and top.args[1] == column(model.roles.offset or "") else None
    totals = [
        node
        for node in dict.fromkeys((before_offset, top, tree))
        if node and node in formula.clauses and node.op != COLUMN
    ]
    parts: dict[frozenset[str], list[Part]] = {}
    for sign, part in sums.summands(top):
        parts.setdefault(frozenset(columns_of(part)), []).append((sign, part))
    within = set(steps(*(part for _, part in sums.summands(top))))
    if astray := [node for node in formula.clauses if node.args and node not in within and node not in totals]:
        raise GenmodelError(f"a scorecard cannot cap a part of the sum, such as {printing.show(astray[0])}: {_WAY_ON}")

    bare = Formula(tree, {subject: clause for subject, clause in formula.clauses.items() if subject not in totals})
    fitted = formula.columns and model.training.get("columns", {}).keys() >= set(formula.columns)
    maker = Sections(model, bare, scale, repeated(reference(model), 1) if fitted else None)
    sections = [maker.of(line, parts[frozenset(line.columns)]) for line in lines]
    for node in totals:
        limit = _limit(formula.clauses[node], scale, is_sum=node != tree or not total.exponential)
        sections.insert(len(sections) - (node == before_offset), limit)
    points, error = scale.entry(total.intercept + sum(each.centre for each in sections), scale.origin)
    base = Section("Base", (Entry("", "base", "every row", points=points, error=error),))
    sections = [base, *sections, *_last_steps(model, scale)]

    error = sum(max(entry.error for entry in each.entries) for each in sections)
    rounding = _rounded_up(math.expm1(error) if scale.relative else error)
    settings = [
        Entry(name, "setting", "", (value,)) for name, value in (scale.settings | {"rounding": rounding}).items()
    ]
    return Scorecard(scale, (*request.heading(), *_notes(model, scale, rounding)), tuple(settings), tuple(sections))


def _has_table(line: Line) -> bool:
    """One column's line may have more groups or bends than a card's, as the linear baseline's do."""
    terms = [term for _, term in line.terms]
    if len(line.columns) != 1:
        return bool(line.columns) and line.kind != "free"
    tests = all(term.op in (MEMBER, MISSING) for term in terms)
    return tests or all(form_of(term, column(line.columns[0])) != "free" for term in terms)


def _limit(clause: Clause, scale: Scale, is_sum: bool) -> Section:
    """`is_sum` is false for the clause of `exp(sum)`, which is in a relativity's units already."""

    def shown(value: float) -> float:
        return float(f"{scale.total(value) if is_sum else value:.13g}")

    entries = []
    if isinstance(clause.fill, float | int):
        words = "the total so far, if a line above gives no score"
        entries.append(Entry("", "no total", words, points=shown(clause.fill)))
    if clause.held:
        entries.append(_held(*sorted(map(shown, clause.held))))
    return Section("Total", tuple(entries))


def _held(low: float, high: float) -> Entry:
    ends = {"at least": low, "at most": high}
    words = " and ".join(f"{side} {printing.number(end)}" for side, end in ends.items() if math.isfinite(end))
    start, end = (each if math.isfinite(each) else None for each in (low, high))
    return Entry("", "limit", f"the total so far is held to {words}", low=start, high=end, ends="[]")


def _last_steps(model: ModelRecord, scale: Scale) -> Iterator[Section]:
    """From the total of an amount to its prediction."""
    calibration, entries = model.calibration, []
    if scale.relative and (calibration.intercept, calibration.slope) != (0, 1):
        line = sums.join(sums.Sum(calibration.intercept, ((calibration.slope, column("total")),)))
        entries.append(Entry("", "calibration", "the total is then rescaled", rule=f"total = {printing.show(line)}"))
    if calibration.floor is not None:
        entries.append(_held(calibration.floor, math.inf))
    if (name := model.roles.exposure) is not None:
        entries.append(Entry(name, "exposure", f"the total is a rate: multiply it by {name}"))
    if entries:
        yield Section("Prediction", tuple(entries))


def _notes(model: ModelRecord, scale: Scale, rounding: float) -> Iterator[str]:
    verb = "Multiply the base by" if scale.relative else "Add to the base"
    yield f"{verb} one entry from each line. A blank or a code takes its own entry, and no range's."
    if scale.unit == "points":
        score, odds, double = (
            printing.number(scale.settings[name]) for name in ("base_score", "base_odds", "double_odds")
        )
        side = "on" if scale.settings["points_for"] == "event" else "against"
        yield f"{score} points are odds of {odds} to 1 {side} the event, and every {double} more double those odds."
        chance = f"1 / (1 + {odds} * 2^((points - {score}) / {double}))"
        yield f"The probability of the event is {f'1 - {chance}' if side == 'on' else chance}."
    margin = f"{rounding * 100:.2g}%" if scale.relative else f"{rounding:g}" + " points" * (scale.unit == "points")
    yield f"Entries are rounded, so a total is within {margin} of the model's." if rounding else "No entry is rounded."
    if any(node.op == MEMBER for node in walk(model.formula.tree)):
        yield "Levels match whatever their case, and whatever spaces surround them."
    if any(node.op == "/" for node in walk(model.formula.tree)):
        yield "A division by 0 gives 1."


def _rounded_up(value: float) -> float:
    if not 0 < value < math.inf:
        return value
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(value / unit) * unit:.2g}")

"""A result as plain text, and the progress bar. Nothing in a column's name or a level is ever obeyed."""

import math
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
lazy from rich import progress
lazy from rich.console import Console

from genmodel.errors import counted, printable
from genmodel.explain import drawing
from genmodel.formula import printing
from genmodel.formula.cells import level_key
from genmodel.formula.lines import lines_of
from genmodel.formula.tree import MEMBER, walk
from genmodel.record.model import Calibration
from genmodel.report import constants
from genmodel.report.findings import Findings
from genmodel.report.result import AS_TYPED, ResultRecord
from genmodel.table.aligned import table
from genmodel.table.privacy import is_rare

LABELS = {
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
    "lift": "lift",
    "top_mean": "top mean",
    "log_loss": "log loss",
    "r2": "R²",
    "mae": "MAE",
    "mse": "MSE",
    "deviance": "deviance",
    "spearman": "Spearman",
    "objective": "objective",
}
_LISTED = 6  # columns that were left out
_RANKED = 20  # rows of a rank-order table
_SMALL = 30  # nodes of a formula that is shown as a tree and as a program
_FEW = 10  # columns by importance, versions of the front, or coefficients of the baseline
_WHOLE = 200  # characters of a version that is written out


def text(result: ResultRecord, findings: Findings | None = None) -> str:
    """The formula, the comparison, the deciles and the verdict; with `findings`, what the formula found as well."""
    left_out = [f"{name} ({why})" for name, why in result.left_out.items()]
    if len(left_out) > _LISTED:
        left_out[_LISTED - 1 :] = [f"and {len(left_out) - _LISTED + 1:,} more"]
    formula, sentence = str(result.formula), result.judgement.sentence
    accepted = ' ("accepted": the rows below the lowest score)' if "accepted" in result.deciles else ""
    blocks = [
        _wrap(result.summary + (f" Left out: {', '.join(left_out)}." if left_out else "")),
        (formula if formula.startswith("score = ") else f"score = {formula}").split("\n"),
        [rescaling(result)] if result.model.calibration != Calibration() else [],
        _lines(findings or Findings(result)),
        _constants(result),
        _changes(result),
        _wrap(result.styles) if result.styles else [],
        [result.caption, *table(comparison_cells(result, ends=True), index=True)],
        [f"Deciles of the {result.chosen} score{accepted}", *table(decile_cells(result), index=True)],
        _wrap(payoff_sentence(result)) if result.payoff else [],
        *(_findings(findings) if findings else ()),
        _wrap(f"Verdict: {sentence[0].lower()}{sentence[1:]}"),
    ]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def _lines(report: Findings) -> list[str]:
    lines, result = report.lines, report.result
    stability = result.stability if result.options.get("stability") else None
    if stability is None and (lines["kind"] == "free").all() and len(lines) < 2:
        return []  # there is nothing to add to the formula itself
    shares = lines["importance"].map(partial(_percent, decimals=0))
    heading = "Line by line, with each line's importance"
    if stability is not None:
        heading += " and, in brackets, the share of resamples that find it"
        shares += lines["columns"].map(stability).map(lambda share: f"({_percent(share, 0)})".rjust(7))
    width = shares.str.len().max()
    said = (_hanging(f"  {share:>{width}}  ", sentence) for share, sentence in zip(shares, lines["sentence"]))
    return [*_wrap(f"{heading}. {report.units}"), *chain.from_iterable(said)]


def _constants(result: ResultRecord) -> list[str]:
    block, figures = [line for problem in result.problems for line in _wrap(problem)], result.constants
    if figures is not None and len(figures):
        if constants.are_named(figures) or len(figures) <= _FEW // 2:
            block += ["Constants", *table(constants.cells(figures), index=True)]
        else:
            rows = constants.by_line(figures)
            width = min(max(map(len, rows)), 24)
            said = (_hanging(f"  {line:<{width}}  ", text) for line, text in rows.items())
            block += [
                "Constants: each line's weights in order, ± standard error [95% interval]",
                *chain.from_iterable(said),
            ]
        block += _wrap(figures.attrs["method"]) if figures.attrs.get("method") else []
    return block + ([] if result.chi_squared is None else _wrap(chi_squared_sentence(result.chi_squared)))


def chi_squared_sentence(figure: float) -> str:
    return f"χ² per degree of freedom: {figure:.3g}. It is near 1 if the formula and the stated errors are both right."


def _changes(result: ResultRecord) -> list[str]:
    block = []
    if result.before is not None:
        block += ["Old beside new", *table(constants.old_beside_new(result.before), index=True)]
    if result.changes:
        block += ["Changes", *chain.from_iterable(_hanging("  ", change) for change in result.changes)]
    return block


def rescaling(result: ResultRecord) -> str:
    """How a score that only ranks becomes a prediction."""
    line, what = result.model.calibration, "log-odds" if result.judged.binary else "prediction"
    return (
        f"Rescaled to fit: {what} = {line.intercept:.6g} {'-' if line.slope < 0 else '+'} {abs(line.slope):.6g} * score"
    )


def comparison_cells(result: ResultRecord, ends: bool = False) -> pd.DataFrame:
    """The comparison as text: a row for each contender, ending in its paired difference from the verdict's baseline.

    With `ends`, two rows under the formula's give the ends of its intervals.
    """
    figures, deciding, against = result.comparison, result.judgement.measure, result.judgement.against
    cells = {"size": figures["size"].map("{:,}".format)}
    extra = {"  95% from": "low", "      to": "high"} if ends else {}
    for name in figures.columns.intersection(list(LABELS), sort=False):
        label = f"{100 * result.depth:g}% {LABELS[name]}" if name in ("lift", "top_mean") else None
        values = dict(figures[name]) | {row: figures[f"{name}_{end}"].iloc[0] for row, end in extra.items()}
        decimals = 2 if name == "lift" else 3
        if name == "deviance" and (least := figures[name].min()) > 0:  # methods may differ only in the fourth digit
            decimals = max(3 - math.floor(math.log10(least)), 3) if 1e-5 < least < 1 else 3
        usual = writer(figures[name].drop(AS_TYPED, errors="ignore"), decimals)
        texts = {row: usual(value) for row, value in values.items()}
        if AS_TYPED in values and abs(values[AS_TYPED]) >= 1000:  # its error may be of any size
            texts[AS_TYPED] = writer([values[AS_TYPED]], decimals)(values[AS_TYPED])
        cells[label or LABELS[name]] = pd.Series(texts)
    gaps = figures[["difference", "difference_low", "difference_high"]]
    write = writer(gaps.drop(AS_TYPED, errors="ignore").to_numpy().ravel(), 3, "+")
    cells[f"{LABELS[deciding]} less {against}'s (95%)"] = pd.Series(
        {name: "" if name == against else "{} ({} to {})".format(*map(write, row)) for name, row in gaps.iterrows()}
    )
    return pd.DataFrame(cells, index=[figures.index[0], *extra, *figures.index[1:]]).fillna("")


def decile_cells(result: ResultRecord) -> pd.DataFrame:
    deciles, binary = result.deciles, result.judged.binary
    amounts, lifts = deciles["events" if binary else "amount"], writer([1], 2)
    rare = deciles["cumulative_rate"].iloc[-1] < 0.02
    rate = partial(_percent, decimals=2 if rare else 1) if binary else writer(deciles["rate"], 1)
    mean = "rate" if binary or result.weighed_by == "exposure" else "mean"
    ends = zip(deciles["cumulative_lift"], deciles["cumulative_lift_low"], deciles["cumulative_lift_high"])
    cells = {
        result.weighed_by: deciles.iloc[:, 0].map(writer(deciles.iloc[:, 0], 0)),
        amounts.name: amounts.map(writer(amounts, 0)),
        **({"predicted": deciles["predicted"].map(rate)} if "predicted" in deciles else {}),
        mean: deciles["rate"].map(rate),
        f"cum. {mean}": deciles["cumulative_rate"].map(rate),
        "cum. lift (95%)": ["-" if math.isnan(end[0]) else "{} ({} to {})".format(*map(lifts, end)) for end in ends],
        "captured": deciles["captured"].map(_percent),
        "lowest score": deciles["min_score"].map(writer(deciles["min_score"], 2)),
    }
    if "accepted" in deciles:
        cells["accepted"] = deciles["accepted"].map(partial(_percent, decimals=0))
        cells["its rate"] = deciles["accepted_rate"].map(rate)
    return pd.DataFrame(cells)


def payoff_sentence(result: ResultRecord) -> str:
    payoff = result.payoff
    assert payoff is not None
    money = writer([payoff.profit, payoff.profit_of_all], 0)
    if not payoff.depth:
        return f"No depth pays at this cost and value. Acting on every row makes {money(payoff.profit_of_all)}."
    # Any number above the next score down takes the same rows, so the shortest such is shown.
    scores = result.contenders[result.chosen].scores
    below = scores[scores < payoff.cutoff].max(initial=-math.inf)
    middle = (payoff.cutoff + below) / 2 if below > -math.inf else payoff.cutoff
    roundings = (float(f"{middle:.{digits}g}") for digits in range(3, 18))
    cutoff = next((value for value in roundings if below < value <= payoff.cutoff), payoff.cutoff)
    return (
        f"Best depth: the top {_percent(payoff.depth)}, scoring {printing.number(cutoff)} or more. On the judged rows "
        f"that makes {money(payoff.profit)}, against {money(payoff.profit_of_all)} from acting on every row."
    )


def writer(values: Any, decimals: int, sign: str = "") -> Callable[[float], str]:
    """One format for a column of figures: at least `decimals` places, and more if the figures are small."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0) or 1
    places = max(decimals if largest < 1000 else 0, min(decimals + 1, 2) - math.floor(math.log10(largest)), 0)
    places = decimals if decimals == 3 and 0.005 < largest < 1000 else places
    style = f"{sign}z,.{places}f" if 1e-5 < largest < 1e13 else f"{sign}z.2e"
    return lambda value: format(value, style) if math.isfinite(value) else "-"


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None] | None]:
    """A function that moves a bar on stderr, or None if that is no terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    columns = (
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=5) as bar:
        task = bar.add_task("reading", total=1.001)  # never quite full, which would stop the clock
        yield lambda done, text: bar.update(task, completed=done, description=printable(text))


def _findings(report: Findings) -> Iterator[list[str]]:
    """What fits on a screen or two. The page and `result.report` have the rest."""
    result = report.result
    if len(importance := report.importance):
        cells = _figures(importance.head(_FEW), share=_percent)
        more = [f"  and {len(importance) - _FEW:,} more"] if len(importance) > _FEW else []
        yield ["Importance, when one column is shuffled", *table(cells, left=("column",)), *more]
    if small := result.formula.size <= _SMALL:
        yield ["As a tree", *(f"  {line}" for line in drawing(result.formula).split("\n"))]
        yield ["As a program", *(f"  {line}" for line in report.program.split("\n"))]
        if len(branches := report.branches):
            cells = _figures(branches[["name", "size", "gini", "expression"]])
            yield ["Branches, each on its own", *table(cells, left=("name", "expression"))]
    yield _front(report)
    if small and (result.style is None or len(result.judged) <= _RANKED):
        yield _ranked(report)
    if regression := result.regression:
        short = "{:.4g}".format
        cells = _figures(regression.coefficients, coefficient="{:.7g}".format, standard_error=short, p_value=_chance)
        listed = table(cells, index=True) if len(cells) <= _FEW else []
        yield [regression.name[0].upper() + regression.name[1:], *listed, *_wrap(regression.sentence)]


def _front(report: Findings) -> list[str]:
    """Versions spread over the front, with the chosen one and the largest of each style."""
    front = report.front
    spread = np.linspace(0, len(front) - 1, _FEW).round()
    shown = front[front["chosen"] | front.index.isin(spread) | ~front["style"].duplicated(keep="last")]
    heading = f"Versions, on the {'judged' if report.unseen else 'training'} rows"
    if len(shown) < len(front):
        heading += f" ({len(shown)} of {len(front)})"
    shown = shown.assign(chosen=shown["chosen"].map({True: "*", False: ""}))
    figures = shown.drop(columns=["formula", *(["distinct", "tied", "variation"] if len(front) > 1 else [])])
    top, *rows = table(_figures(figures, tied=_percent).rename(columns={"chosen": ""}), left=("style",))
    block = [heading, f"{top}  formula"]
    before: list[str] = []
    for place, row, expression, chosen in zip(shown.index, rows, shown["formula"], shown["chosen"]):
        lines = [" with ".join(line.columns) for line in lines_of(report.versions[place].tree)]
        if len(expression) > _WHOLE:
            expression = "the formula above" if chosen else _difference(expression, lines, before)
        block += _hanging(f"{row:<{len(top)}}  ", expression)
        before = lines
    return block


def _difference(expression: str, lines: list[str], before: list[str]) -> str:
    """A long version's beginning, and how its lines differ from those of the version before."""
    start = textwrap.shorten(expression, _WHOLE // 3, placeholder=" ...", break_on_hyphens=False)
    parts = [counted(len(lines), "line")]
    for word, ours, theirs in (("adds", lines, before), ("drops", before, lines)):
        if names := [name for name in ours if name not in theirs]:
            parts.append(f"{word} {', '.join(names[:_LISTED])}{' and others' * (len(names) > _LISTED)}")
    return f"{start} ({'; '.join(parts)})"


def _ranked(report: Findings) -> list[str]:
    ranked = report.rank_order()
    shown = ranked[[*report.formula.columns[:_LISTED], *ranked.columns[-2:]]].head(_RANKED)
    cells = (
        _without_rare_levels(shown, report.result)
        .astype(object)
        .map(lambda cell: "" if pd.isna(cell) else f"{cell:.7g}" if isinstance(cell, float) else cell)
    )
    return [f"Rank order, {len(shown):,} of {len(ranked):,} rows", *table(cells, index=True)]


def _without_rare_levels(shown: pd.DataFrame, result: ResultRecord) -> pd.DataFrame:
    """A level of few rows may name a person, so it is shown only if the formula names it."""
    hidden = {}
    for name in shown.select_dtypes("category"):
        tests = (node for node in walk(result.formula.tree) if node.op == MEMBER and node.column == name)
        named = {level_key(level) for node in tests for level in node.value[1]}
        counts = result.fitted.frame[name].value_counts()
        known = named | set(map(level_key, counts.index[~is_rare(counts)]))
        hidden[name] = [cell if pd.isna(cell) or level_key(cell) in known else "(rare)" for cell in shown[name]]
    return shown.assign(**hidden)


def _figures(frame: pd.DataFrame, **formats: Callable[[float], str]) -> pd.DataFrame:
    """Floats as text, and names as headings."""
    cells = {
        name: values.map(formats.get(name) or (writer(values, 3) if values.dtype.kind == "f" else "{:,}".format))
        if values.dtype.kind in "fi"
        else values
        for name, values in frame.items()
    }
    return pd.DataFrame(cells).rename(columns=lambda name: name.replace("_", " ").replace("gini", "Gini"))


def _chance(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _wrap(sentence: str) -> list[str]:
    return _hanging("", sentence)


def _hanging(start: str, sentence: str) -> list[str]:
    """Wrapped only for a terminal: in a file or a pipe, a sentence is one line to search for."""
    if not (sys.stdout and sys.stdout.isatty()):
        return [start + sentence]
    width = max(min(shutil.get_terminal_size().columns, 120 if start else 100) - len(start), 30)
    first, *rest = textwrap.wrap(sentence, width, break_on_hyphens=False) or [""]
    return [start + first, *(" " * len(start) + line for line in rest)]


def _percent(share: float, decimals: int = 1) -> str:
    return "-" if math.isnan(share) else f"{100 * share:z.{decimals}f}%"

"""A result as plain text, and the progress bar. Nothing in a column's name or a level is ever obeyed."""

import math
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pandas as pd
lazy from rich import progress
lazy from rich.console import Console

from genmodel.errors import printable
from genmodel.explain import drawing
from genmodel.formula import printing
from genmodel.formula.cells import level_key
from genmodel.formula.tree import MEMBER, walk
from genmodel.record.model import Calibration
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
    "spearman": "Spearman",
    "objective": "objective",
}
_LISTED = 6  # columns that were left out
_RANKED = 20  # rows of a rank-order table


def text(result: ResultRecord, findings: Findings | None = None) -> str:
    """The formula, the comparison, the deciles and the verdict; with `findings`, what the formula found as well."""
    left_out = [f"{name} ({why})" for name, why in result.left_out.items()]
    if len(left_out) > _LISTED:
        left_out[_LISTED - 1 :] = [f"and {len(left_out) - _LISTED + 1:,} more"]
    formula, sentence = str(result.formula), result.judgement.sentence
    blocks = [
        _wrap(result.summary + (f" Left out: {', '.join(left_out)}." if left_out else "")),
        (formula if formula.startswith("score = ") else f"score = {formula}").split("\n"),
        [rescaling(result)] if result.model.calibration != Calibration() else [],
        _wrap(result.styles) if result.styles else [],
        [result.caption, *table(comparison_cells(result, ends=True), index=True)],
        [f"Deciles of the {result.chosen} score", *table(decile_cells(result), index=True)],
        _wrap(payoff_sentence(result)) if result.payoff else [],
        *(_findings(findings) if findings else ()),
        _wrap(f"Verdict: {sentence[0].lower()}{sentence[1:]}"),
    ]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def rescaling(result: ResultRecord) -> str:
    """How a score that only ranks becomes a prediction."""
    line, what = result.model.calibration, "log-odds" if result.judged.binary else "prediction"
    return (
        f"Rescaled to fit: {what} = {line.intercept:.6g} {'-' if line.slope < 0 else '+'} {abs(line.slope):.6g} * score"
    )


def comparison_cells(result: ResultRecord, ends: bool = False) -> pd.DataFrame:
    """The comparison as text: a row for each contender, ending in its paired difference from ridge.

    With `ends`, two rows under the formula's give the ends of its intervals.
    """
    figures, deciding = result.comparison, result.judgement.measure
    cells = {"size": figures["size"].map("{:,}".format)}
    extra = {"  95% from": "low", "      to": "high"} if ends else {}
    for name in figures.columns.intersection(list(LABELS), sort=False):
        label = f"{100 * result.depth:g}% {LABELS[name]}" if name in ("lift", "top_mean") else None
        values = dict(figures[name]) | {row: figures[f"{name}_{end}"].iloc[0] for row, end in extra.items()}
        decimals = 2 if name == "lift" else 3
        usual = writer(figures[name].drop(AS_TYPED, errors="ignore"), decimals)
        texts = {row: usual(value) for row, value in values.items()}
        if AS_TYPED in values and abs(values[AS_TYPED]) >= 1000:  # its error may be of any size
            texts[AS_TYPED] = writer([values[AS_TYPED]], decimals)(values[AS_TYPED])
        cells[label or LABELS[name]] = pd.Series(texts)
    gaps = figures[["difference", "difference_low", "difference_high"]]
    write = writer(gaps.drop(AS_TYPED, errors="ignore").to_numpy().ravel(), 3, "+")
    cells[f"{LABELS[deciding]} less ridge's (95%)"] = pd.Series(
        {name: "" if name == "ridge" else "{} ({} to {})".format(*map(write, row)) for name, row in gaps.iterrows()}
    )
    return pd.DataFrame(cells, index=[figures.index[0], *extra, *figures.index[1:]]).fillna("")


def decile_cells(result: ResultRecord) -> pd.DataFrame:
    deciles, binary = result.deciles, result.judged.binary
    amounts, lifts = deciles["events" if binary else "amount"], writer([1], 2)
    rare = deciles["cumulative_rate"].iloc[-1] < 0.02
    rate = partial(_percent, decimals=2 if rare else 1) if binary else writer(deciles["rate"], 1)
    ends = zip(deciles["cumulative_lift"], deciles["cumulative_lift_low"], deciles["cumulative_lift_high"])
    cells = {
        "rows": deciles["rows"].map(writer(deciles["rows"], 0)),
        amounts.name: amounts.map(writer(amounts, 0)),
        "rate" if binary else "mean": deciles["rate"].map(rate),
        "cum. rate" if binary else "cum. mean": deciles["cumulative_rate"].map(rate),
        "cum. lift (95%)": ["-" if math.isnan(end[0]) else "{} ({} to {})".format(*map(lifts, end)) for end in ends],
        "captured": deciles["captured"].map(_percent),
        "lowest score": deciles["min_score"].map(writer(deciles["min_score"], 2)),
    }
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
    result = report.result
    if len(importance := report.importance):
        cells = _figures(importance, share=_percent)
        yield ["Importance, when one column is shuffled", *table(cells, left=("column",))]
    yield ["As a tree", *(f"  {line}" for line in drawing(result.formula).split("\n"))]
    yield ["As a program", *(f"  {line}" for line in report.program.split("\n"))]
    if len(branches := report.branches):
        cells = _figures(branches[["name", "size", "gini", "expression"]])
        yield ["Branches, each on its own", *table(cells, left=("name", "expression"))]
    front = report.front.assign(chosen=report.front["chosen"].map({True: "*", False: ""})).drop(columns="formula")
    rows = "judged" if report.unseen else "training"
    yield [f"Versions, on the {rows} rows", *table(_figures(front, tied=_percent).rename(columns={"chosen": ""}))]
    ranked = report.rank_order()
    shown = ranked[[*result.formula.columns[:_LISTED], *ranked.columns[-2:]]].head(_RANKED)
    cells = (
        _without_rare_levels(shown, result)
        .astype(object)
        .map(lambda cell: "" if pd.isna(cell) else f"{cell:.7g}" if isinstance(cell, float) else cell)
    )
    yield [f"Rank order, {len(shown):,} of {len(ranked):,} rows", *table(cells, index=True)]
    if regression := result.regression:
        short = "{:.4g}".format
        cells = _figures(regression.coefficients, coefficient="{:.7g}".format, standard_error=short, p_value=_chance)
        yield [regression.name.capitalize(), *table(cells, index=True), regression.sentence]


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
    """Only for a terminal: in a file or a pipe, a sentence is one line to search for."""
    if not (sys.stdout and sys.stdout.isatty()):
        return [sentence]
    return textwrap.wrap(sentence, min(shutil.get_terminal_size().columns, 100), break_on_hyphens=False)


def _percent(share: float, decimals: int = 1) -> str:
    return "-" if math.isnan(share) else f"{100 * share:z.{decimals}f}%"

"""The plots of a report."""

from collections.abc import Callable
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from genmodel import measure
from genmodel.explain.variables import MOST_LEVELS
from genmodel.record.summaries import as_dates, as_numbers, quantiles, sample
from genmodel.report import tree
from genmodel.report.figure import BLUE, FULL, HALF, INK, MUTED, ORANGE, Figure, panel, short, styled, tick
from genmodel.report.findings import Findings
from genmodel.report.result import FORMULA, RIDGE

MOST_COLUMNS = 24
_DEPTHS = np.linspace(0, 1, 201)
_LINES: dict[str, dict] = {
    FORMULA: {"color": BLUE, "linewidth": 2.2, "zorder": 4},
    RIDGE: {"color": ORANGE, "linewidth": 1.5, "zorder": 3},
    "boosted trees": {"color": MUTED, "linewidth": 1.2, "linestyle": ":"},
}
_CHANCE: dict = {"color": MUTED, "linewidth": 0.7, "linestyle": "--"}


@styled()
def gains(report: Findings) -> Figure:
    """The share of all events, or of the whole amount, in the top rows. A total that is not above 0 has no shares."""
    curves, mean = _running_means(report)
    what = "events" if report.result.judged.binary else "the amount"
    title = f"Gains: share of {what} captured" if mean > 0 else "Gains: amount captured, per row of the table"
    figure, axes = _by_depth(title)
    scale = mean if mean > 0 else 1
    for name, running in curves.items():
        axes.plot(_DEPTHS, running / scale, label=name, **_LINES[name])
    axes.plot([0, 1], [0, mean / scale], **_CHANCE)
    axes.yaxis.set_major_formatter(PercentFormatter(1) if mean > 0 else tick)
    axes.legend(loc="lower right" if mean > 0 else "lower left")
    return figure


@styled()
def lift(report: Findings) -> Figure:
    curves, mean = _running_means(report)
    figure, axes = _by_depth("Cumulative lift" if mean > 0 else "Mean amount in the top rows")
    scale = mean if mean > 0 else 1
    shown = max(0.02, min(20 / len(report.result.judged), 0.1)) <= _DEPTHS  # the first few rows are mostly noise
    for name, running in curves.items():
        axes.plot(_DEPTHS[shown], running[shown] / _DEPTHS[shown] / scale, label=name, **_LINES[name])
    axes.axhline(mean / scale, **_CHANCE)
    axes.yaxis.set_major_formatter(tick)
    axes.legend(loc="upper right")
    return figure


@styled()
def deciles(report: Findings) -> Figure:
    table, binary = report.result.deciles, report.result.judged.binary
    figure, axes = panel("Event rate by decile" if binary else "Mean amount by decile", "Decile, highest scores first")
    axes.bar(table.index, table["rate"], 0.72, color=BLUE)
    axes.axhline(table["rate"].mean(), label="all rows", **_CHANCE)
    axes.set_xticks(table.index)
    axes.yaxis.set_major_formatter(PercentFormatter(1) if binary else tick)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.legend(loc="upper right")
    return figure


@styled()
def calibration(report: Findings) -> Figure:
    judged = report.result.judged
    what = "rate" if judged.binary else "amount"
    figure, axes = panel(f"Calibration: actual {what} by decile", f"Predicted {what}")
    for name in _contenders(report)[:2]:
        predictions = report.result.contenders[name].predictions
        known = np.isfinite(predictions)
        predicted, actual = (
            measure.deciles(values[known], predictions[known], judged.relative_weights[known])["rate"]
            for values in (predictions, judged.target)
        )
        axes.plot(predicted, actual, marker="o", markersize=4, label=name, **_LINES[name])
    ends = [min(axes.dataLim.x0, axes.dataLim.y0), max(axes.dataLim.x1, axes.dataLim.y1)]
    axes.plot(ends, ends, label="perfect", **_CHANCE)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1) if judged.binary else tick)
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.legend(loc="upper left")
    return figure


@styled()
def residuals(report: Findings) -> Figure:
    """Actual less predicted, as bands and not as points: the page shows no single row."""
    judged, predictions = report.result.judged, report.result.contenders[report.result.chosen].predictions
    known = np.flatnonzero(np.isfinite(predictions))
    rows = known[sample(len(known), 200_000)]
    rows = rows[np.argsort(predictions[rows], kind="stable")]
    errors, weights = judged.target - predictions, judged.relative_weights
    slices = np.array_split(rows, np.clip(len(rows) // 25, min(3, len(rows)), 20))
    middles = [np.average(predictions[part], weights=weights[part]) for part in slices]
    spread = np.array([quantiles(errors[part], [0.1, 0.25, 0.75, 0.9], weights[part]) for part in slices]).T
    figure, axes = panel("Residuals: actual less predicted", "Predicted")
    axes.fill_between(middles, spread[0], spread[3], color=BLUE, alpha=0.12, linewidth=0, label="middle 80%")
    axes.fill_between(middles, spread[1], spread[2], color=BLUE, alpha=0.25, linewidth=0, label="middle 50%")
    axes.plot(middles, [np.average(errors[part], weights=weights[part]) for part in slices], color=BLUE, label="mean")
    axes.axhline(0, **_CHANCE)
    axes.xaxis.set_major_formatter(tick)
    axes.yaxis.set_major_formatter(tick)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.margins(y=0.2)
    axes.legend(loc="upper left", ncols=3, columnspacing=1, handlelength=1.2, borderaxespad=0)
    return figure


@styled()
def importance(report: Findings) -> Figure:
    table = report.importance.head(MOST_COLUMNS)
    names = [short(name, 34) for name in table["column"]]
    left = 0.25 + 0.075 * max(map(len, names), default=0)
    figure, axes = panel("Gini lost when the column is shuffled", "", FULL, 0.7 + 0.22 * len(table), left)
    bars = axes.barh(range(len(table)), table["gini_lost"].clip(lower=0), 0.68, color=BLUE)
    axes.bar_label(bars, [f"{round(lost, 3) + 0:.3f}" for lost in table["gini_lost"]], padding=4, color=MUTED)
    axes.set_yticks(range(len(table)), names, color=INK)
    axes.set(xticks=[], ylim=(max(len(table), 1) - 0.4, -0.6), xlim=(0, 1.07 * max([1e-3, *table["gini_lost"]])))
    axes.set_frame_on(False)
    axes.grid(False)
    return figure


@styled()
def effects(report: Findings) -> Figure:
    """One small plot for each column, the most important first, all on one scale."""
    tables = {name: report.effect(name) for name in report.importance["column"].head(MOST_COLUMNS)}
    across = 4 if len(tables) > 6 or len(tables) == 4 else 3
    down, width, tall = max(ceil(len(tables) / across), 1), (FULL - 0.55) / across, 1.85
    figure = Figure((FULL, down * tall))
    values = pd.Series([value for table in tables.values() for value in table["effect"]], dtype=float).dropna()
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    pad = 0.08 * (high - low) or 0.5
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high)
    ticks = [value for value in ticks if low - pad <= value <= high + pad]
    for place, (name, table) in enumerate(tables.items()):
        row, column = divmod(place, across)
        box = (0.55 + column * width) / FULL, 1 - ((row + 1) * tall - 0.45) / (down * tall)
        axes = figure.add_axes(
            (*box, (width - 0.25) / FULL, (tall - 0.8) / (down * tall)), ylim=(low - pad, high + pad)
        )
        axes.set_title(short(name, round(width * 10.5)), size=9)
        (_levels if isinstance(table["value"].dtype, pd.CategoricalDtype) else _curve)(axes, table)
        axes.tick_params(labelsize=8, labelleft=column == 0)
        axes.set_yticks(ticks)
        axes.yaxis.set_major_formatter(PercentFormatter(1) if report.result.judged.binary else tick)
    return figure


@styled()
def front(report: Findings) -> Figure:
    table, comparison = report.front, report.result.comparison
    figure, axes = panel("Gini against size", "Size, in nodes", FULL)
    if report.unseen:
        axes.plot(table["size"], table["training_gini"], "o-", color=BLUE, alpha=0.3, ms=3, label="training rows")
    label = "judged rows" if report.unseen else "training rows"
    axes.plot(table["size"], table["gini"], "o-", color=BLUE, ms=4, label=label)
    chosen = table[table["chosen"]]
    axes.plot(chosen["size"], chosen["gini"], "o", color=BLUE, ms=11, mfc="none", label="this formula")
    if report.unseen:  # beside in-sample figures, the baselines' honest ones would mislead
        for name in _contenders(report)[1:]:
            axes.axhline(
                comparison.loc[name, "gini"], label=f"{name}, size {comparison.loc[name, 'size']:,}", **_LINES[name]
            )
    axes.set_xlim(left=0)
    axes.margins(y=0.1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.legend(loc="lower right")
    return figure


PLOTS: dict[str, Callable[[Findings], Figure]] = {
    "tree": lambda report: tree.draw(report.formula),
    **{plot.__name__: plot for plot in (gains, lift, deciles, calibration, residuals, importance, effects, front)},
}


def _contenders(report: Findings) -> list[str]:
    return [name for name in _LINES if name in report.result.contenders]


def _running_means(report: Findings) -> tuple[dict[str, np.ndarray], float]:
    """For each contender, the amount down to each depth, over the weight of all rows; and the mean target."""
    judged, curves = report.result.judged, {}
    for name in _contenders(report):
        curve = measure.gains(judged.target, report.result.contenders[name].scores, judged.weights)
        curves[name] = np.interp(_DEPTHS * curve.rows[-1], curve.rows, curve.amount) / curve.rows[-1]
    return curves, curves[FORMULA][-1]


def _by_depth(title: str) -> tuple[Figure, Axes]:
    figure, axes = panel(title, "Share of rows, highest scores first", HALF)
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    return figure, axes


def _curve(axes: Axes, table: pd.DataFrame) -> None:
    blank = table["value"].isna()
    x, y = as_numbers(table["value"][~blank]), table["effect"][~blank]
    axes.plot(x, y, "o-" if len(x) <= 12 else "-", color=BLUE, ms=3.5)
    if table["value"].dtype.kind == "M" and len(x):
        axes.set_xticks(x[[0, -1]] + np.ptp(x) * np.array([0.15, -0.15]))
        axes.xaxis.set_major_formatter(lambda days, _: str(as_dates(days))[:10])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=bool((x % 1 == 0).all()), steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(tick)
    for level in table["effect"][blank].dropna():
        axes.axhline(level, color=ORANGE, linewidth=1, linestyle="--")
        axes.text(
            1, level, "blank", color=ORANGE, size=7.5, ha="right", va="bottom", transform=axes.get_yaxis_transform()
        )


def _levels(axes: Axes, table: pd.DataFrame) -> None:
    table = table.sort_values("effect", kind="stable")
    if len(table) > MOST_LEVELS:
        table = table.iloc[np.linspace(0, len(table) - 1, MOST_LEVELS).round().astype(int)]
    blank = table["value"].isna().to_numpy()
    axes.scatter(range(len(table)), table["effect"], 26, np.where(blank, ORANGE, BLUE).tolist(), zorder=3)
    labels = ["blank" if pd.isna(level) else str(level) for level in table["value"]]
    slanted = len(labels) > 2 and max(map(len, labels)) > 28 // len(labels)
    labels = [short(label, 11 if slanted else 14) for label in labels]
    axes.set_xticks(range(len(table)), labels, rotation=30 * slanted, ha="right" if slanted else "center")
    axes.set_xlim(-0.6, len(table) - 0.4)

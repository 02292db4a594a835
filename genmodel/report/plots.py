"""The plots of a report."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from genmodel import measure
from genmodel.record.summaries import quantiles, sample
from genmodel.report import tree
from genmodel.report.effects import MOST_COLUMNS, effects
from genmodel.report.figure import BLUE, FULL, HALF, INK, MUTED, ORANGE, TEAL, Figure, panel, short, styled, tick
from genmodel.report.findings import Findings
from genmodel.report.result import ADDITIVE, FORMULA

_DEPTHS = np.linspace(0, 1, 201)
_LINES: dict[str, dict] = {
    FORMULA: {"color": BLUE, "linewidth": 2.2, "zorder": 4},
    ADDITIVE: {"color": TEAL, "linewidth": 1.2, "linestyle": "-."},
    "boosted trees": {"color": MUTED, "linewidth": 1.2, "linestyle": ":"},
}
_BASELINE: dict = {"color": ORANGE, "linewidth": 1.5, "zorder": 3}  # the one that the verdict names
_CHANCE: dict = {"color": MUTED, "linewidth": 0.7, "linestyle": "--"}


@styled()
def gains(report: Findings) -> Figure:
    """The share of all events, or of the whole amount, in the top rows. A total that is not above 0 has no shares."""
    curves, mean = _running_means(report)
    what = "events" if report.result.judged.binary else "the amount"
    title = f"Gains: share of {what} captured" if mean > 0 else "Gains: amount captured, per row of the table"
    figure, axes = _by_depth(title, report)
    scale = mean if mean > 0 else 1
    for name, running in curves.items():
        axes.plot(_DEPTHS, running / scale, label=name, **_contenders(report)[name])
    axes.plot([0, 1], [0, mean / scale], **_CHANCE)
    axes.yaxis.set_major_formatter(PercentFormatter(1) if mean > 0 else tick)
    axes.legend(loc="lower right" if mean > 0 else "lower left")
    return figure


@styled()
def lift(report: Findings) -> Figure:
    curves, mean = _running_means(report)
    figure, axes = _by_depth("Cumulative lift" if mean > 0 else "Mean amount in the top rows", report)
    scale = mean if mean > 0 else 1
    shown = max(0.02, min(20 / len(report.result.judged), 0.1)) <= _DEPTHS  # the first few rows are mostly noise
    for name, running in curves.items():
        axes.plot(_DEPTHS[shown], running[shown] / _DEPTHS[shown] / scale, label=name, **_contenders(report)[name])
    axes.axhline(mean / scale, **_CHANCE)
    axes.yaxis.set_major_formatter(tick)
    axes.legend(loc="upper right")
    return figure


@styled()
def deciles(report: Findings) -> Figure:
    table, binary = report.result.deciles, report.result.judged.binary
    figure, axes = panel("Event rate by decile" if binary else "Mean amount by decile", "Decile, highest scores first")
    axes.bar(table.index, table["rate"], 0.72, color=BLUE, label="actual")
    axes.plot(table.index, table["predicted"], "_", color=ORANGE, markersize=18, mew=2, label="predicted")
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
    for name in list(_contenders(report))[:2]:
        predictions = report.result.contenders[name].predictions
        known = np.isfinite(predictions)
        predicted, actual = (
            measure.deciles(values[known], predictions[known], judged.relative_weights[known])["rate"]
            for values in (predictions, judged.target)
        )
        axes.plot(predicted, actual, marker="o", markersize=4, label=name, **_contenders(report)[name])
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
def front(report: Findings) -> Figure:
    table, comparison = report.front, report.result.comparison
    figure, axes = panel("Gini against size", "Size, in nodes", FULL)
    if report.unseen:
        axes.plot(table["size"], table["training_gini"], "o-", color=BLUE, alpha=0.3, ms=3, label="training rows")
    label = "judged rows" if report.unseen else "training rows"
    axes.plot(table["size"], table["gini"], "o-", color=BLUE, ms=4, label=label)
    for style, marker in (("plain", "s"), ("free", "^")):
        if len(some := table[table["style"] == style]) and table["style"].nunique() > 1:
            axes.plot(some["size"], some["gini"], marker, color=INK, ms=5, label=f"style: {style}")
    chosen = table[table["chosen"]]
    axes.plot(chosen["size"], chosen["gini"], "o", color=BLUE, ms=11, mfc="none", label="this formula")
    if report.unseen:  # beside in-sample figures, the baselines' honest ones would mislead
        for name in list(_contenders(report))[1:]:
            axes.axhline(
                comparison.loc[name, "gini"],
                label=f"{name}, size {comparison.loc[name, 'size']:,}",
                **_contenders(report)[name],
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


def _contenders(report: Findings) -> dict[str, dict]:
    """The methods that are drawn, each with its style: the formula first, then the verdict's baseline."""
    against = report.result.judgement.against
    styles: dict[str, dict] = {FORMULA: {}, against: {}} | _LINES | {against: _BASELINE}
    return {name: style for name, style in styles.items() if name in report.result.contenders}


def _running_means(report: Findings) -> tuple[dict[str, np.ndarray], float]:
    """For each contender, the amount down to each depth, over the weight of all rows; and the mean target."""
    judged, curves = report.result.judged, {}
    for name in _contenders(report):
        curve = measure.gains(judged.target, report.result.contenders[name].scores, judged.weights)
        curves[name] = np.interp(_DEPTHS * curve.rows[-1], curve.rows, curve.amount) / curve.rows[-1]
    return curves, curves[FORMULA][-1]


def _by_depth(title: str, report: Findings) -> tuple[Figure, Axes]:
    figure, axes = panel(title, f"Share of {report.result.weighed_by}, highest scores first", HALF)
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    return figure, axes

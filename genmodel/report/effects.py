"""Each column's effect, drawn over the rates and the volumes that the rows show."""

from collections.abc import Iterable, Sequence
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from genmodel.formula.cells import level_key
from genmodel.record.summaries import as_dates, as_numbers
from genmodel.record.uses import levels_of
from genmodel.report.figure import BLUE, FULL, INK, ORANGE, RULE, Figure, short, styled, tick
from genmodel.report.findings import Findings
from genmodel.report.observed import OTHERS

MOST_COLUMNS = 30
ACROSS = 3
_TALL, _LEGEND = 2.1, 0.35  # inches
_BARS = 0.3  # the height of the tallest bar, as a share of the panel's
_ACTUAL: dict = {"marker": "o", "markersize": 4, "linestyle": "", "color": INK, "zorder": 4, "label": "actual"}
_PREDICTED: dict = _ACTUAL | {"marker": "_", "markersize": 10, "mew": 1.6, "color": ORANGE, "label": "predicted"}
_EFFECT: dict = {"color": BLUE, "zorder": 3, "label": "effect"}
_POINT: dict = _EFFECT | {"marker": "D", "markersize": 5, "linestyle": ""}


def columns(report: Findings) -> list[str]:
    return list(report.importance["column"].head(MOST_COLUMNS))


@styled()
def effects(report: Findings, part: slice = slice(None)) -> Figure:
    """One panel for each column, the most important first. A `part` of them is on the scale of them all."""
    every = columns(report)
    names, legend = every[part], 0 if part.start else _LEGEND
    drawn = [report.effect(name)["effect"] for name in every]
    drawn += [report.observed(name)[kind] for name in every for kind in ("actual", "predicted")]
    values = pd.Series([value for column in drawn for value in column], dtype=float).dropna()
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    pad = 0.06 * (high - low) or 0.5
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high)
    down, width = max(ceil(len(names) / ACROSS), 1), (FULL - 0.55) / ACROSS
    height = down * _TALL + legend
    figure = Figure((FULL, height))
    for place, name in enumerate(names):
        row, column = divmod(place, ACROSS)
        corner = (0.55 + column * width) / FULL, ((down - row - 1) * _TALL + 0.5) / height
        axes = figure.add_axes((*corner, (width - 0.25) / FULL, (_TALL - 0.8) / height), ylim=(low - pad, high + pad))
        axes.set_title(short(name, 30), size=9)
        if report.rows.frame[name].dtype.kind == "O":
            _levels(axes, report.effect(name), report.observed(name), levels_of(report.formula).get(name, ()))
        else:
            _curve(
                axes, report.effect(name), report.observed(name), report.rows.frame[name], report.rows.relative_weights
            )
        axes.tick_params(labelsize=8, labelleft=column == 0)
        axes.set_yticks([value for value in ticks if low - pad <= value <= high + pad])
        axes.yaxis.set_major_formatter(PercentFormatter(1) if report.result.judged.binary else tick)
    if legend:
        marks = [Line2D([], [], **style) for style in (_EFFECT | {"marker": "D", "markersize": 4}, _ACTUAL, _PREDICTED)]
        figure.legend(handles=[*marks, Patch(color=RULE, label=report.result.weighed_by)], loc="upper left", ncols=4)
    return figure


def _bars(axes: Axes, places: np.ndarray, volumes: np.ndarray, width: float) -> None:
    heights = _BARS * volumes / (volumes.max(initial=0) or 1)
    corners = np.add.outer(places, width * np.array([-0.5, -0.5, 0.5, 0.5])).ravel()
    outline = np.outer(heights, [0, 1, 1, 0]).ravel()  # one shape, as a patch for each bar is slow to draw
    axes.fill(corners, outline, color=RULE, linewidth=0, transform=axes.get_xaxis_transform(), zorder=0.4)


def _observed(axes: Axes, places: Sequence[float] | np.ndarray, observed: pd.DataFrame) -> None:
    axes.plot(places, observed["predicted"], **_PREDICTED)
    axes.plot(places, observed["actual"], **_ACTUAL)


def _curve(axes: Axes, effect: pd.DataFrame, observed: pd.DataFrame, cells: pd.Series, weights: np.ndarray) -> None:
    """Blanks have a place of their own, to the right of the numbers."""
    blank, filled = effect["value"].isna(), cells.notna().to_numpy()
    x = as_numbers(effect["value"][~blank]).astype(float)
    low, high = (x[0], x[-1]) if len(x) else (0, 0)
    span = high - low or 1
    aside, numbers = high + 0.22 * span, as_numbers(cells)[filled].astype(float)
    if few := len(x) <= 12:
        places, step = x, min(np.diff(x).min(initial=span), span / 8)
    else:  # whole numbers get bars of a whole width, or some bars would hold more values than others
        step = span / 20 if (numbers % 1).any() else ceil(span / 20)
        places = np.arange(low, high + step / 2, step)
    nearest = np.searchsorted((places[1:] + places[:-1]) / 2, numbers)
    volumes = np.bincount(nearest, weights[filled], len(places))
    _bars(axes, np.append(places, aside), np.append(volumes, weights[~filled].sum()), 0.85 * step)
    axes.plot(x, effect["effect"][~blank], **_EFFECT, marker="D" if few else "", markersize=4)
    axes.plot([aside] * blank.sum(), effect["effect"][blank], **_POINT)
    _observed(axes, np.where(observed["value"].isna(), aside, as_numbers(observed["value"]).clip(low, high)), observed)
    if cells.dtype.kind == "M":
        ticks = list(low + span * np.array([0.15, 0.75])) if len(x) else []
        labels = [str(as_dates(days))[:10] for days in ticks]
    else:
        found = MaxNLocator(4, integer=not (numbers % 1).any(), steps=[1, 2, 5, 10]).tick_values(low, high)
        ticks = [value for value in found if low - 0.04 * span <= value <= high + 0.02 * span]
        labels = list(map(tick, ticks))
    axes.set_xticks(ticks + [aside] * blank.sum(), labels + ["blank"] * blank.sum())
    axes.set_xlim(low - 0.08 * span, (aside if blank.any() else high) + 0.08 * span)


def _levels(axes: Axes, effect: pd.DataFrame, observed: pd.DataFrame, named: Iterable[str]) -> None:
    def key(level: object) -> object:
        return None if pd.isna(level) else level_key(level)

    effects = {key(level): value for level, value in zip(effect["value"], effect["effect"])}
    # All levels that the formula does not name have one effect, and `effect` lists only some of them.
    apart = {None, *map(level_key, named)}
    unnamed = next((value for level, value in effects.items() if level not in apart), np.nan)
    effects.setdefault(level_key(OTHERS), np.nan)
    places = np.arange(len(observed))
    _bars(axes, places, observed["share"].to_numpy(), 0.7)
    axes.plot(places, [effects.get(key(level), unnamed) for level in observed["value"]], **_POINT)
    _observed(axes, places, observed)
    labels = ["blank" if pd.isna(level) else str(level) for level in observed["value"]]
    slanted = len(labels) > 2 and max(map(len, labels)) > 36 // len(labels)
    labels = [short(label, 11 if slanted else 14) for label in labels]
    axes.set_xticks(places, labels, rotation=35 * slanted, ha="right" if slanted else "center", rotation_mode="anchor")
    axes.set_xlim(-0.6, len(labels) - 0.4)

"""The summary's pictures."""

import math
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from genmodel.report.figure import Figure, short, styled
from genmodel.runner.outputs import PICTURE_MARK
from genmodel.table.files import replacing

_MOST_PANELS = 30


@styled()
def by_generation(history: pd.DataFrame, name: str, path: Path) -> None:
    """A panel for each data set: each setting's median over the seeds, in a band from the least to the greatest."""
    sets = list(history["data"].unique())[:_MOST_PANELS]
    across = min(len(sets), 3 if len(sets) < 10 else 5)
    down = math.ceil(len(sets) / across)
    figure = Figure((3.6 * across + 1.5, 2.7 * down + 0.4), layout="constrained")
    colours = {setting: f"C{place}" for place, setting in enumerate(history["setting"].unique())}
    lines = {}
    for place, data in enumerate(sets, 1):
        axes = figure.add_subplot(down, across, place, title=short(data, 36))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        for setting, rows in history[history["data"] == data].groupby("setting", sort=False):
            seeds = rows.pivot_table(name, "gen", "seed").ffill()  # a search that has ended keeps its last figure
            [lines[setting]] = axes.plot(seeds.median(axis=1), color=colours[setting])
            axes.fill_between(seeds.index, seeds.min(axis=1), seeds.max(axis=1), color=colours[setting], alpha=0.15)
    figure.supxlabel("generation")
    figure.supylabel(f"{name} of the best formula")
    figure.legend(lines.values(), [short(name, 30) for name in lines], loc="outside right upper", frameon=False)
    save(figure, path)


@styled()
def trade_off(overall: pd.DataFrame, measure: str, cost: str, path: Path) -> None:
    """Each setting's mean measure against its median size or time."""
    figure = Figure((7.5, 4.5), layout="constrained")
    axes: Axes = figure.add_subplot(xscale="log", xlabel=f"median {cost}", ylabel=f"mean held-out {measure}")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter("")
    axes.grid(axis="both")
    shown = overall[overall[cost] > 0]
    # A legend, since labels beside the points would cover each other just where settings are close.
    points = [
        axes.scatter(x, y, s=55, color=f"C{place}", marker="os^Dv"[(place + place // 10) % 5], zorder=3)
        for place, x, y in zip(shown.index, shown[cost], shown[measure])
    ]
    figure.legend(points, [short(name, 30) for name in shown["setting"]], loc="outside right upper", frameon=True)
    save(figure, path)


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110, metadata={"Software": PICTURE_MARK})

"""The look that all plots share. Nothing here touches pyplot or the user's matplotlib settings."""

import io
import warnings
from typing import Any

import matplotlib
import matplotlib.figure
from matplotlib.axes import Axes

from genmodel.errors import printable

INK, MUTED, RULE, PALE = "#1c2733", "#66727f", "#dde2e8", "#e8f0fa"
BLUE, ORANGE, TEAL = "#1f62b4", "#d9822b", "#2a9d8f"
HALF, FULL = 4.5, 9.2  # inches: widths on the page

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a column may be named `$ in, $ out`
    "text.usetex": False,
    "text.color": INK,
    "svg.fonttype": "none",  # text stays text, to be searched and copied
    "svg.hashsalt": "genmodel",
    "font.size": 9,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titley": 1.02,  # fixed, since finding room for a title lays the ticks out once more
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "xtick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.left": False,
    "ytick.labelcolor": MUTED,
    "legend.frameon": False,
    "lines.linewidth": 1.8,
}


def styled() -> Any:
    """A context, or a decorator, for code that builds a plot."""
    return matplotlib.rc_context(_STYLE)


class Figure(matplotlib.figure.Figure):
    """A figure that keeps its style whenever it is drawn, and shows in a notebook."""

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def _repr_svg_(self) -> str:
        text = io.StringIO()
        with styled(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the browser's fonts draw the text
            self.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return text.getvalue()[text.getvalue().index("<svg") :]


def panel(title: str, xlabel: str, width: float = HALF, height: float = 3.1, left: float = 0.62) -> tuple[Figure, Axes]:
    """One set of axes. The margins are fixed, in inches: automatic layout would double the time to draw."""
    figure = Figure((width, height))
    bottom = 0.5 if xlabel else 0.05
    axes = figure.add_axes((left / width, bottom / height, 1 - (left + 0.22) / width, 1 - (bottom + 0.4) / height))
    figure.text(0, 1 - 0.17 / height, title, size=10, weight="bold")
    axes.set_xlabel(xlabel)
    return figure, axes


def short(text: object, most: int) -> str:
    """A user's text as a label of at most `most` characters. The end is kept, since names often differ only there."""
    text = printable(text)
    tail = most // 3
    return text if len(text) <= most else f"{text[: most - tail - 1]}…{text[-tail:]}"


def tick(value: float, _: Any = None) -> str:
    """A number in few characters: 1500, 200k, 1.5M."""
    for scale, least, suffix in ((1e9, 1e9, "B"), (1e6, 1e6, "M"), (1e3, 1e5, "k")):
        if least <= abs(value) < 1e12:
            return f"{value / scale:.6g}{suffix}".replace("-", "−")
    return f"{value:.6g}".replace("-", "−")

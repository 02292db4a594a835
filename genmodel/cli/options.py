"""The options that `fit`, `refit` and `compare` share."""

from collections.abc import Callable
from typing import Any

import click

option = click.option
file_argument = click.argument("file")
target_option = option("--target", required=True, metavar="COL", help="The column to rank by.")
out_option = option(
    "--out", metavar="MODEL.json", help="Where to save. [default: model.json, or model-2.json if that exists...]"
)
_SHARED = [
    option("--positive", metavar="VALUE", help="Which of a two-valued target's values is the event."),
    option("--drop", multiple=True, metavar="COL", help="Leave a column out. May be repeated."),
    option("--keep", multiple=True, metavar="COL", help="Take a suspect column, or the target, as it is."),
    option("--weight", metavar="COL", help="Each row's weight."),
    option("--weight-kind", metavar="count|relative", help="Whether weights count people. [default: found out]"),
    option("--exposure", metavar="COL", help="Such as years insured: the target is a rate times this column."),
    option("--offset", metavar="COL", help="Enters the sum with a weight of 1; under a log link, as a logarithm."),
    option("--family", metavar="NAME", help="normal, poisson, gamma, tweedie or tweedie:POWER. [default: found out]"),
    option("--sigma", metavar="COL", help="Each row's measurement error, as a standard deviation."),
    option("--ordered", multiple=True, metavar="COL=LEVEL,LEVEL...", help="A category's levels, lowest first."),
    option("--group", metavar="COL", help="Rows with one value, such as a customer's, are held out together."),
    option("--time", metavar="COL", help="Judge on the latest 30% of the rows, then refit on all."),
    option("--test", metavar="FILE", help="Fit on all of the file, and judge on this one."),
    option("--independent", is_flag=True, help="Do not look for copies, repeating keys or an order in time."),
    option("--population-rate", type=float, metavar="RATE", help="The true share of events, if they were oversampled."),
    option("--objective", metavar="NAME", help="likelihood (the default), auc, gini, spearman, lift or mse."),
    option("--depth", type=float, metavar="SHARE", help="The top share of rows for lift. [default: 0.1]"),
    option("--cost", type=float, help="The cost of acting on one row: shows the depth and cut-off that pay best."),
    option("--value", type=float, help="What one event, or one unit of the target, brings."),
    option("--seed", type=int, metavar="N", help="[default: 0]"),
    option("--report", metavar="FILE.html", help="Write a report as one offline page."),
    option("--json", "as_json", is_flag=True, help="Print one JSON object in place of the tables."),
]


def judging_options(command: Callable[..., None]) -> Callable[..., None]:
    for decorate in reversed(_SHARED):
        command = decorate(command)
    return command


def given(settings: dict[str, Any]) -> dict[str, Any]:
    """The options that were typed, so that the library's defaults are the only ones."""
    return {name: value for name, value in settings.items() if value is not None and value is not False and value != ()}

"""What `fit` and `compare` share: their options, and how they deliver a result."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from genmodel.errors import GenmodelError, printable
from genmodel.table.files import require_writable

if TYPE_CHECKING:
    from genmodel.workflow import Result

option = click.option
_SHARED = [
    click.argument("file"),
    option("--target", required=True, metavar="COL", help="The column to rank by."),
    option("--positive", metavar="VALUE", help="Which of a two-valued target's values is the event."),
    option("--drop", multiple=True, metavar="COL", help="Leave a column out. May be repeated."),
    option("--keep", multiple=True, metavar="COL", help="Use a column that looks like a leak or an identifier."),
    option("--weight", metavar="COL", help="Each row's weight."),
    option("--group", metavar="COL", help="Rows with one value, such as a customer's, are held out together."),
    option("--time", metavar="COL", help="Judge on the latest 30% of the rows."),
    option("--test", metavar="FILE", help="Fit on all of the file, and judge on this one."),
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
    return {name: value for name, value in settings.items() if value is not None}


def check_outputs(outputs: list[str | None], inputs: list[str | None]) -> None:
    """Refuse now what would fail, or destroy a file, after the search."""
    taken = {Path(path).resolve() for path in inputs if path}
    for path in (path for path in outputs if path is not None):
        require_writable(path)
        if Path(path).resolve() in taken:
            raise GenmodelError(f"cannot write {path}: this command already uses that file")
        taken.add(Path(path).resolve())


def deliver(result: Result, out: str | None, report: str | None, *, as_json: bool, explain: bool) -> None:
    """Save first: a closed pipe must not cost the model or the report."""
    from genmodel.report.terminal import text

    if out is not None:
        result.model.save(out)
    for note in result.notes:
        click.echo(f"Note: {printable(note)}", err=True)
    if report is not None:
        result.report.write(report)
    if as_json:
        click.echo(json.dumps(result.to_dict(explain) | {"model": out, "report": report}, indent=2))
    else:
        click.echo(text(result, result.report if explain else None))
    if out is not None:
        saved = "the model" if result.chosen == "formula" else "the ridge baseline, shown above,"
        click.echo(f"Saved {saved} as {printable(out)}.", err=True)
    if report is not None:
        click.echo(f"Wrote the report to {printable(report)}.", err=True)

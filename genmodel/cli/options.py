"""What `fit`, `refit` and `compare` share: their options, and how they deliver a result."""

import json
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import click

from genmodel.cli.streams import remark
from genmodel.table.files import require_safe
lazy from genmodel.report.terminal import text
lazy from genmodel.workflow.interruption import Interruption
lazy from genmodel.workflow.job import Job

INTERRUPTED = 130  # the shell's status for Ctrl-C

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


def unused_name() -> str:
    names = ("model.json" if number == 1 else f"model-{number}.json" for number in count(1))
    return next(name for name in names if not Path(name).exists())


def check_outputs(out: str | None, report: str | None, inputs: list[str | None]) -> None:
    """Refuse now what would fail, or destroy a file, after the search."""
    if out is not None:
        require_safe(out, "model", inputs)
    if report is not None:
        require_safe(report, "report", [*inputs, out])


def deliver(job: Job, out: Callable[[], str | None], report: str | None, *, as_json: bool, explain: bool) -> None:
    """Run the job and write its files. Nothing is printed before that, so a closed pipe costs neither of them."""
    with Interruption() as interruption:
        try:
            result = job.run(interruption)
            if (path := out()) is not None:
                result.model.save(path)
        except KeyboardInterrupt:
            if interruption.unsaved is None or (path := out()) is None:
                raise
            interruption.unsaved().save(path)
            remark(f"Interrupted. Saved the model as {path}, without a verdict.")
            raise SystemExit(INTERRUPTED) from None
        if report is not None:
            result.report.write(report)
    for note in result.notes:
        remark(f"Note: {note}")
    if as_json:
        click.echo(json.dumps(result.to_dict(explain) | {"model": path, "report": report}, indent=2))
    else:
        click.echo(text(result, result.report if explain else None))
    if path is not None:
        remark(f"Saved {'the model' if result.chosen == 'formula' else 'the ridge baseline, shown above,'} as {path}.")
    if report is not None:
        remark(f"Wrote the report to {report}.")

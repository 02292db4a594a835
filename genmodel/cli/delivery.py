"""How a command runs its job, saves the model and the report, and prints the result."""

import json
from collections.abc import Callable
from itertools import count
from pathlib import Path

import click

from genmodel.cli.streams import remark
from genmodel.table.files import require_safe
lazy from genmodel.report.terminal import text
lazy from genmodel.workflow.interruption import Interruption
lazy from genmodel.workflow.job import Job

INTERRUPTED = 130  # the shell's status for Ctrl-C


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

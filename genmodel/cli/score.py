"""`genmodel score`."""

from pathlib import Path
from typing import Literal

import click

from genmodel.errors import GenmodelError, printable
from genmodel.table.files import require_safe
from genmodel.table.options import ReadOptions, reading_options
lazy from genmodel.explain import describe_reference
lazy from genmodel.model import load
lazy from genmodel.scoring.files import score_file

_NOT_CSV = (".xlsx", ".xls", ".xlsm", ".ods", ".parquet", ".json")


@click.command("score")
@click.argument("model_file", metavar="MODEL.json", type=click.Path(path_type=Path))
@click.argument("file")
@click.option("--out", metavar="FILE", default="-", help="Write here, not to standard output.")
@click.option("--score-name", default="score", metavar="NAME", help="The new column's name, if not 'score'.")
@click.option("--reasons", type=click.IntRange(1), metavar="K", help="Add the K columns that moved each score most.")
@click.option(
    "--adverse",
    type=click.Choice(["high", "low"]),
    help="Which scores count against a row. Only reasons that moved it that way are given, in words.",
)
@click.option("--interval", type=float, metavar="LEVEL", help="Add a prediction interval for an amount, such as 0.9.")
@click.option("--pick", metavar="SIZE|baseline", help="Use a smaller formula from the front, or the linear baseline.")
@reading_options
def command(
    model_file: Path,
    file: str,
    out: str,
    score_name: str,
    reasons: int | None,
    adverse: Literal["high", "low"] | None,
    interval: float | None,
    pick: str | None,
    reading: ReadOptions,
) -> None:
    """Add a score to each row of FILE ('-' for standard input), as CSV."""
    if adverse and not reasons:
        raise GenmodelError("--adverse chooses among the reasons: give --reasons K too")
    path = None if out == "-" else Path(out)
    if path:
        require_safe(path, "csv", [model_file, file])
        if path.suffix.lower() in _NOT_CSV:
            raise GenmodelError(f"cannot write {out}: score writes CSV, so name the file .csv or .csv.gz")
    model = load(model_file)
    if pick is not None:
        model = model.pick(pick)
    notes = score_file(model, file, path, reading, score_name, reasons or 0, adverse, interval)
    if reasons:
        notes.append(describe_reference(model))
    for note in notes:
        click.echo(printable(note), err=True)

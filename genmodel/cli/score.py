"""`genmodel score`."""

from pathlib import Path

import click

from genmodel.errors import GenmodelError, printable
from genmodel.table.options import ReadOptions, reading_options


@click.command("score")
@click.argument("model_file", metavar="MODEL.json", type=click.Path(path_type=Path))
@click.argument("file")
@click.option("--out", metavar="FILE", default="-", help="Write here, not to standard output.")
@click.option("--score-name", default="score", metavar="NAME", help="The new column's name, if not 'score'.")
@click.option("--reasons", type=click.IntRange(1), metavar="K", help="Add the K columns that moved each score most.")
@click.option("--pick", metavar="SIZE|baseline", help="Use a smaller formula from the front, or the linear baseline.")
@reading_options
def command(
    model_file: Path, file: str, out: str, score_name: str, reasons: int | None, pick: str | None, reading: ReadOptions
) -> None:
    """Add a score to each row of FILE ('-' for standard input), as CSV."""
    from genmodel.model import load
    from genmodel.scoring.files import score_file

    model = load(model_file)
    if pick is not None:
        model = model.pick(pick)
    path = None if out == "-" else Path(out)
    if path and path.exists() and path.samefile(model_file):
        raise GenmodelError(f"cannot write {out}: it is the model")
    notes = score_file(model, file, path, reading, score_name, reasons or 0)
    if reasons:
        from genmodel.explain import describe_reference

        notes.append(describe_reference(model))
    for note in notes:
        click.echo(printable(note), err=True)

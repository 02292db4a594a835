"""`genmodel check`."""

import click

from genmodel.table.options import ReadOptions, reading_options


@click.command("check")
@click.argument("model", metavar="MODEL.json")
@click.argument("file")
@click.option("--weight", metavar="COL", help="The column of row weights.")
@click.option("--group", metavar="COL", help="Rows with one value, such as a customer's, are not taken as independent.")
@click.option("--pick", metavar="SIZE|baseline", help="Check a smaller formula from the front, or the baseline.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@reading_options
def command(
    model: str, file: str, weight: str | None, group: str | None, pick: str | None, as_json: bool, reading: ReadOptions
) -> None:
    """Does the model still hold on this file?

    Compares the scores and each column used with the training rows and, if the file has outcomes, the accuracy with
    the build's. Exits 3 on drift, and 4 if the model ranks worse than it did.
    """
    from genmodel.model import load
    from genmodel.monitor import check, display

    found = check(model if pick is None else load(model).pick(pick), file, weight=weight, group=group, reading=reading)
    click.echo(display.as_json(found) if as_json else display.text(found))
    raise SystemExit(found.exit_code)

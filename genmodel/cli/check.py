"""`genmodel check`."""

import click

from genmodel.table.options import ReadOptions, reading_options
lazy from genmodel.model import load
lazy from genmodel.monitor import check
lazy from genmodel.monitor.display import as_json as json_text
lazy from genmodel.monitor.display import text


@click.command("check")
@click.argument("model", metavar="MODEL.json")
@click.argument("file")
@click.option("--weight", metavar="COL", help="The column of row weights, if not the one that the fit had.")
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
    found = check(model if pick is None else load(model).pick(pick), file, weight=weight, group=group, reading=reading)
    click.echo(json_text(found) if as_json else text(found))
    raise SystemExit(found.exit_code)

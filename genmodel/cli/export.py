"""`genmodel export`."""

from pathlib import Path
from typing import Any

import click

from genmodel.errors import GenmodelError
from genmodel.export import TARGETS, export
from genmodel.table.contents import Kind
from genmodel.table.files import replacing, require_safe
from genmodel.table.options import reading_options
lazy from genmodel.model import Model, load


@click.command("export")
@click.argument("model_file", metavar="[MODEL.json]", required=False, type=click.Path(path_type=Path))
@click.option("--to", required=True, type=click.Choice(TARGETS, case_sensitive=False), help="The language.")
@click.option("--formula", metavar="TEXT", help="Export a formula of your own, in place of a model.")
@click.option("--pick", metavar="SIZE|baseline", help="Use a smaller formula from the front, or the linear baseline.")
@click.option(
    "--dialect",
    metavar="NAME",
    help="postgres (the default), sqlite, duckdb, mysql, spark, bigquery, snowflake or tsql.",
)
@click.option("--table", metavar="NAME", help="The SQL table or SAS data set to score, if not 'data'.")
@click.option("--terms", is_flag=True, help="Add each term as a column, in place of the score.")
@click.option("--steps", is_flag=True, help="One assignment a line (sas, python, c).")
@click.option("--rows", metavar="FILE", help="The rows for the workbook's sheet (excel).")
@click.option("--score-name", default="score", metavar="NAME", help="The new column's name, if not 'score'.")
@click.option("--out", metavar="FILE", type=click.Path(path_type=Path), help="Write here, not to standard output.")
@reading_options
def command(
    model_file: Path | None, to: Kind, formula: str | None, pick: str | None, out: Path | None, **settings: Any
) -> None:
    """Write a model as SQL, a workbook, a program or maths, with every fill, cap and guard."""
    if (model_file is None) == (formula is None):
        raise GenmodelError("give either a saved model or --formula")
    out = None if out == Path("-") else out
    if out is None and to == "excel":
        raise GenmodelError("a workbook needs --out FILE.xlsx")
    if out:
        require_safe(out, to, [model_file, settings["rows"]])
    model = load(model_file) if model_file else Model.from_formula(str(formula))
    result = export(model if pick is None else model.pick(pick), to, **settings)
    content = result if isinstance(result, bytes) else result.encode()
    if out is None:
        click.echo(content, nl=False)
    else:
        with replacing(out) as scratch:
            scratch.write_bytes(content)

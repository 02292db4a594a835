"""`genmodel export`."""

from pathlib import Path
from typing import Any

import click

from genmodel.errors import GenmodelError
from genmodel.export import CHOICES, export
from genmodel.table.files import replacing, require_safe
from genmodel.table.options import reading_options
lazy from genmodel.model import Model, load

_FORMATS = {".csv": "csv", ".xlsx": "excel"}


@click.command("export")
@click.argument("model_file", metavar="[MODEL.json]", required=False, type=click.Path(path_type=Path))
@click.option(
    "--to", required=True, type=click.Choice(CHOICES, case_sensitive=False), help="The language, or scorecard."
)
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
@click.option("--reasons", type=click.IntRange(1), metavar="K", help="Add each row's K main reasons (sql, python).")
@click.option(
    "--adverse", type=click.Choice(["high", "low"]), help="Only reasons that moved a score this way, in words."
)
@click.option(
    "--format",
    type=click.Choice(["text", "csv", "excel"]),
    help="Of a scorecard.  [default: as --out ends, .csv or .xlsx; else text]",
)
@click.option(
    "--base-score", type=float, metavar="POINTS", help="A scorecard's points at the base odds.  [default: 600]"
)
@click.option(
    "--base-odds", type=float, metavar="ODDS", help="The odds at the base score, as ODDS to 1.  [default: 50]"
)
@click.option("--double-odds", type=float, metavar="POINTS", help="The points that double the odds.  [default: 20]")
@click.option(
    "--points-for",
    type=click.Choice(["non-event", "event"]),
    help="What more points make more likely.  [default: non-event]",
)
@click.option("--decimals", type=int, metavar="N", help="The decimal places of a scorecard's entries.")
@click.option("--out", metavar="FILE", type=click.Path(path_type=Path), help="Write here, not to standard output.")
@reading_options
def command(
    model_file: Path | None, to: str, formula: str | None, pick: str | None, out: Path | None, **settings: Any
) -> None:
    """Write a model as SQL, a workbook, a program, maths or a scorecard, with every fill, cap and guard."""
    if (model_file is None) == (formula is None):
        raise GenmodelError("give either a saved model or --formula")
    out = None if out == Path("-") else out
    kind: Any = to
    if to == "scorecard":
        settings["format"] = settings["format"] or _FORMATS.get(out.suffix.lower() if out else "", "text")
        kind = "excel" if settings["format"] == "excel" else "scorecard"
    if out is None and kind == "excel":
        raise GenmodelError("a workbook needs --out FILE.xlsx")
    if out:
        require_safe(out, kind, [model_file, settings["rows"]])
    model = load(model_file) if model_file else Model.from_formula(str(formula))
    result = export(model if pick is None else model.pick(pick), to, **settings)
    content = result if isinstance(result, bytes) else result.encode()
    if out is None:
        click.echo(content, nl=False)
    else:
        with replacing(out) as scratch:
            scratch.write_bytes(content)

"""`genmodel refit`."""

from typing import Any

import click

from genmodel.cli.delivery import check_outputs, deliver, unused_name
from genmodel.cli.options import file_argument, given, judging_options, option, out_option
from genmodel.table.options import reading_options
lazy from genmodel.workflow.api import refit_job


@click.command("refit")
@click.argument("model")
@file_argument
@option("--without", multiple=True, metavar="TERM", help="Take a term out, or all of a column's. May be repeated.")
@option("--with", "with_", multiple=True, metavar="TERM", help="Put a term in, such as 'log(income)'. May be repeated.")
@out_option
@option("--explain", is_flag=True, help="Add each column's importance.")
@option("--target", metavar="COL", help="[default: the model's, as for the other roles of columns]")
@judging_options
@reading_options
def command(
    model: str, file: str, out: str | None, report: str | None, as_json: bool, explain: bool, **settings: Any
) -> None:
    """Keep a model's terms, estimate its constants again on a table, and judge it."""
    tables = [file, settings["test"]]
    check_outputs(out or unused_name(), None, tables)  # only `--out` can name the model's own file
    check_outputs(None, report, [*tables, model, out or unused_name()])
    job = refit_job(model, file, **given(settings))
    deliver(job, lambda: out or unused_name(), report, as_json=as_json, explain=explain)

"""`genmodel compare`."""

from typing import Any

import click

from genmodel.cli.delivery import check_outputs, deliver
from genmodel.cli.options import file_argument, given, judging_options, option, target_option
from genmodel.table.options import reading_options
lazy from genmodel.workflow.api import compare_job


@click.command("compare")
@file_argument
@target_option
@judging_options
@option("--formula", required=True, metavar="TEXT", help="Such as 'sin(AGE) - PERCENT_FAT'. Higher ranks first.")
@option("--out", metavar="MODEL.json", help="Save the formula, calibrated, as a model.")
@reading_options
def command(file: str, out: str | None, report: str | None, as_json: bool, **settings: Any) -> None:
    """Judge a formula of your own against the baselines."""
    check_outputs(out, report, [file, settings["test"]])
    deliver(compare_job(file, **given(settings)), lambda: out, report, as_json=as_json, explain=True)

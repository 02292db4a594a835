"""`genmodel fit`."""

from typing import Any

import click

from genmodel.cli.delivery import check_outputs, deliver, unused_name
from genmodel.cli.options import file_argument, given, judging_options, option, out_option, target_option
from genmodel.table.options import reading_options
lazy from genmodel.workflow.api import fit_job


@click.command("fit")
@file_argument
@target_option
@judging_options
@out_option
@option("--pick", metavar="SIZE|baseline", help="Save the front's largest formula within SIZE, or the ridge baseline.")
@option("--explain", is_flag=True, help="Add each column's importance and the front's formulas.")
@option("--form", metavar="TEXT", help="Fit the constants of your own formula, such as 'Vm * conc / (K + conc)'.")
@option("--param", "params", multiple=True, metavar="NAME[=START]", help="A constant of the form. May be repeated.")
@option("--style", metavar="NAME", help="auto (the default), additive, plain or free: what the formula may hold.")
@option("--increasing", multiple=True, metavar="COL", help="The score never falls as this column rises.")
@option("--decreasing", multiple=True, metavar="COL", help="The score never rises as this column rises.")
@option("--start", metavar="TEXT", help="A formula for the search to start from.")
@option("--lock", multiple=True, metavar="TERM", help="Keep this term in the formula. May be repeated.")
@option("--ban", multiple=True, metavar="TERM", help="Keep out a term, a column, or a pair of columns written a:b.")
@option("--steps", is_flag=True, help="Make every line a step function, for a pure look-up table.")
@option("--neutral-blanks", is_flag=True, help="Let a blank earn nothing: it gets no effect of its own.")
@option("--stability", is_flag=True, help="Add the share of resamples that find each line. Repeats the search.")
@option("--max-nodes", type=int, metavar="N", help="The formula's greatest size. [default: 100 if free, else none]")
@option("--max-terms", type=int, metavar="N", help="The most terms. 1, with a rank objective, evolves one free tree.")
@option("--primitives", metavar="LIST", help="The operators to build from, such as '+,-,*,/,log'.")
@option("--effort", type=float, help="A multiple of the default work. [default: 1]")
@option("--max-time", type=float, metavar="SECONDS", help="Search for this long in all, in place of a set effort.")
@option("--n-jobs", type=int, metavar="N", help="Cores for the search, which uses two at most. [default: all]")
@reading_options
def command(file: str, out: str | None, report: str | None, as_json: bool, explain: bool, **settings: Any) -> None:
    """Evolve a formula for a table's target, or fit your own, and judge it."""
    check_outputs(unused_name() if out is None else out, report, [file, settings["test"]])
    if settings["primitives"] is not None:
        settings["primitives"] = settings["primitives"].replace(",", " ").split()
    if (settings["pick"] or "").isdecimal():
        settings["pick"] = int(settings["pick"])

    job = fit_job(file, **given(settings))
    # The name is chosen again, since another fit may have taken it meanwhile.
    deliver(job, lambda: out or unused_name(), report, as_json=as_json, explain=explain)

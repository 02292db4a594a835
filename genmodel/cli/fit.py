"""`genmodel fit`."""

from itertools import count
from pathlib import Path
from typing import Any

import click

from genmodel.cli.options import check_outputs, deliver, given, judging_options, option
from genmodel.table.options import reading_options
lazy from genmodel.workflow.api import fit_job


@click.command("fit")
@judging_options
@option("--out", metavar="MODEL.json", help="Where to save. [default: model.json, or model-2.json if that exists...]")
@option("--pick", metavar="SIZE|baseline", help="Save the front's largest formula within SIZE, or the ridge baseline.")
@option("--explain", is_flag=True, help="Add importance, branches, the front and the baseline's coefficients.")
@option("--style", metavar="NAME", help="auto (the default), additive, plain or free: what the formula may hold.")
@option("--increasing", multiple=True, metavar="COL", help="The score never falls as this column rises.")
@option("--decreasing", multiple=True, metavar="COL", help="The score never rises as this column rises.")
@option("--start", metavar="TEXT", help="A formula for the search to start from.")
@option("--max-nodes", type=int, metavar="N", help="The formula's greatest size. [default: 100 if free, else none]")
@option("--max-terms", type=int, metavar="N", help="The most terms. 1, with a rank objective, evolves one free tree.")
@option("--primitives", metavar="LIST", help="The operators to build from, such as '+,-,*,/,log'.")
@option("--effort", type=float, help="A multiple of the default work. [default: 1]")
@option("--max-time", type=float, metavar="SECONDS", help="Search for this long in all, in place of a set effort.")
@option("--n-jobs", type=int, metavar="N", help="Cores for the search, which uses two at most. [default: all]")
@reading_options
def command(file: str, out: str | None, report: str | None, as_json: bool, explain: bool, **settings: Any) -> None:
    """Evolve a formula that ranks a table's target, and judge it."""
    check_outputs(_unused_name() if out is None else out, report, [file, settings["test"]])
    if settings["primitives"] is not None:
        settings["primitives"] = settings["primitives"].replace(",", " ").split()
    if (settings["pick"] or "").isdecimal():
        settings["pick"] = int(settings["pick"])

    job = fit_job(file, **given(settings))
    # The name is chosen again, since another fit may have taken it meanwhile.
    deliver(job, lambda: out or _unused_name(), report, as_json=as_json, explain=explain)


def _unused_name() -> str:
    names = ("model.json" if number == 1 else f"model-{number}.json" for number in count(1))
    return next(name for name in names if not Path(name).exists())

"""`genmodel experiment`: data sets x settings x seeds."""

from pathlib import Path

import click

from genmodel.errors import printable
lazy from genmodel.runner import experiment


@click.command()
@click.argument("plan", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), help="The results folder.  [default: results/PLAN]")
@click.option("--workers", type=click.IntRange(0), help="Local processes; 0 runs in this one.  [default: all cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler, such as tcp://host:8786.")
@click.option("--stored-only", is_flag=True, help="Run nothing, and report on the runs that are finished.")
def command(plan: Path, out: Path | None, workers: int | None, scheduler: str | None, stored_only: bool) -> None:
    """Run a plan of data sets, settings and seeds.

    Finished runs are kept: after a stop, or a change to the plan, the same command does only what is missing.
    """

    def say(line: str) -> None:
        click.echo(printable(line), err=True)

    results = experiment(plan, out, workers=workers, scheduler=scheduler, stored_only=stored_only, progress=say)
    click.echo(repr(results))
    say(f"The full summary is in {results.folder / 'summary.md'}")
    if failed := len(results.failed):
        raise click.ClickException(f"{failed:,} of {len(results.runs):,} runs failed; the summary lists them")

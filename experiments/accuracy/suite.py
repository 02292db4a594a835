"""A folder of tables as data sets, and the options that every benchmark on it shares."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import Any

import click
import pandas as pd

from genmodel.errors import GenmodelError
from genmodel.runner import Data, Results, experiment
from genmodel.runner.markdown import markdown
from genmodel.runner.outputs import write_table, write_text
from genmodel.runner.plan import require_known

SMALL = 6000  # a set with fewer rows gets three splits


def tables(folder: Path, names: Iterable[str] = ()) -> dict[str, Path]:
    """The CSV files that have a column `target`, by name."""
    files = sorted([*folder.glob("*.csv"), *folder.glob("*.csv.gz")])
    found = {file.name.partition(".csv")[0]: file for file in files if "target" in pd.read_csv(file, nrows=0)}
    if not found:
        raise GenmodelError(f"{folder} has no CSV file with a column named target")
    require_known("set", list(names), found)
    return {name: found[name] for name in names or found}


def load(file: Path, first_seed: int = 0, splits: int | None = None) -> Data:
    """Read by pandas, not by genmodel, so that what the peers are given owes nothing to it."""
    frame = pd.read_csv(file, keep_default_na=False, na_values=[""])
    target = frame.pop("target")
    if target.nunique() == 2:
        target = target.map(dict(zip(sorted(target.dropna().unique()), (0, 1))))
    if not pd.api.types.is_numeric_dtype(target):
        raise GenmodelError(f"{file}: the target is neither a number nor one of two values")
    frame = frame.astype({name: float if cells.dtype.kind in "biuf" else "category" for name, cells in frame.items()})
    count = splits or (3 if len(frame) < SMALL else 1)
    return Data(frame, target.to_numpy(float), seeds=range(first_seed, first_seed + count))


@dataclass
class Suite:
    folder: Path
    out: Path
    sets: list[str]
    seed: int
    splits: int | None
    threads: int
    workers: int | None
    scheduler: str | None
    stored_only: bool

    @cached_property
    def data(self) -> dict[str, Data]:
        return {name: load(file, self.seed, self.splits) for name, file in tables(self.folder, self.sets).items()}

    def run(self, settings: dict[str, Any]) -> Results:
        plan = {"data": self.data, "settings": settings, "threads": self.threads, "baseline": False}
        where: dict[str, Any] = {"workers": self.workers, "scheduler": self.scheduler, "stored_only": self.stored_only}
        results = experiment(plan, self.out, **where, progress=lambda line: click.echo(line, err=True))
        if results.summary.by_data.empty:
            raise GenmodelError(f"no split has a result for every setting: see {self.out / 'summary.md'}")
        return results


def publish(name: str, results: Results, parts: list[str]) -> None:
    """Under a name of its own, since the benchmarks share one folder so as to share the peers' runs."""
    if len(results.failed):
        parts = ["## Failed runs", markdown(results.failed), *parts]
    if left_out := results.summary.left_out:
        parts.append(f"{left_out} runs are left out, as another setting has no result on their split.")
    text = "\n\n".join(parts) + "\n"
    write_text(results.folder / f"{name}.md", text)
    write_table(results.folder / f"{name}.csv", results.runs)
    click.echo(text)
    if len(results.failed):
        raise GenmodelError(f"{len(results.failed)} runs failed")


def commas(context: click.Context, parameter: click.Parameter, text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def on_suite(function: Callable[..., None]) -> Callable[..., None]:
    """Give a click command the shared options, as its first argument."""

    @click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
    @click.option("--out", type=Path, default="results/benchmark", show_default=True, help="Where runs are kept.")
    @click.option("--sets", default="", callback=commas, help="Names, with commas.  [default: all]")
    @click.option("--seed", type=click.IntRange(0), default=0, help="The first split's seed. Tune on 10 and up.")
    @click.option("--splits", type=click.IntRange(1), help=f"For each set.  [default: 3 under {SMALL} rows, else 1]")
    @click.option("--threads", type=click.IntRange(1), default=1, show_default=True, help="For each run.")
    @click.option("--workers", type=click.IntRange(0), help="Runs at a time.  [default: as the cores allow]")
    @click.option("--scheduler", help="A Dask scheduler's address.")
    @click.option("--stored-only", is_flag=True, help="Run nothing; report on the runs that are finished.")
    @wraps(function)
    def command(**options: Any) -> None:
        suite = Suite(**{name: options.pop(name) for name in Suite.__dataclass_fields__})
        try:
            function(suite, **options)
        except GenmodelError as error:
            raise click.ClickException(str(error)) from None

    return command

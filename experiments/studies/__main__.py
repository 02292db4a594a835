"""Run the five studies, and write them up as one page: `python -m experiments.studies --fish FILE`."""

from collections.abc import Callable
from pathlib import Path

import click
import pandas as pd
from joblib import Parallel, delayed

from experiments.studies import abalone, age_and_fat, body_fat, boys, bream
from experiments.studies.page import Page
from genmodel import GenmodelError
from genmodel.report.figure import styled
from genmodel.runner.outputs import write_text

INTRODUCTION = """\
# Five published studies

Each study recomputes the figures of a published analysis, then evolves a formula and sets it beside the classical fit
on rows that neither was fitted on. The searches use seed 0 and, except for the free tree of the first study, default
settings. The tests check every expected figure to its last digit. The scripts are in `experiments/studies`, and this
page is their output:

```text
pip install -e ".[studies]"
python -m experiments.studies --fish Fish.csv --out docs
```

`Fish.csv` is the public "Fish market" file, which does not ship with genmodel. Without it, that study is skipped."""


STUDIES = {"age_and_fat": age_and_fat, "body_fat": body_fat, "bream": bream, "boys": boys, "abalone": abalone}


@click.command()
@click.option("--fish", type=click.Path(path_type=Path), help='The public "Fish market" file.')
@click.option("--out", type=click.Path(path_type=Path), default="results", show_default=True, help="For studies.md.")
@click.option("--only", type=click.Choice(list(STUDIES)), multiple=True, help="Run this study alone; may be repeated.")
def main(fish: Path | None, out: Path, only: tuple[str, ...]) -> None:
    names = [name for name in STUDIES if name in only or not only]
    if "bream" in names and not fish:
        click.echo("bream: skipped, as --fish is not given", err=True)
        names.remove("bream")
    try:
        tables = {name: bream.load(fish) if name == "bream" else STUDIES[name].load() for name in names}
        pages = {name: Page(out) for name in names}
    except ImportError as error:
        raise click.ClickException(f'{error}: pip install -e ".[studies]"') from None
    except (GenmodelError, OSError) as error:
        raise click.ClickException(str(error)) from None
    if names:
        sections = Parallel(-1)(delayed(section)(STUDIES[name].run, pages[name], tables[name]) for name in names)
        write_text(out / "studies.md", "\n\n".join([INTRODUCTION, *sections]) + "\n")
        click.echo(out / "studies.md")


def section(run: Callable[[Page, pd.DataFrame], None], page: Page, table: pd.DataFrame) -> str:
    with styled():
        run(page, table)
    return "\n\n".join(page.parts)


if __name__ == "__main__":
    main()

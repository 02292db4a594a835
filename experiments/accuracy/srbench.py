"""SRBench's black-box sets, beside its published results: `python -m experiments.accuracy.srbench FOLDER`.

FOLDER holds sets from PMLB as NAME.tsv.gz, and published.csv with the columns dataset, friedman, operon, xgboost and
best: median test R² in La Cava and others (2021). As there, the split is 75/25, with 10,000 training rows at most.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from experiments.accuracy.suite import commas, publish
from genmodel.errors import GenmodelError
from genmodel.evolve.options import STYLES
from genmodel.runner import Data, Fitted, Trial, evolve, experiment
from genmodel.runner.markdown import markdown
from genmodel.runner.plan import require_known

SEEDS = "23654,15795,860"  # the first three of SRBench's ten
HOLDOUT = 0.25
MOST_ROWS = 10_000
LEVEL = 0.005  # of R²: this little below Operon counts as level with it
PUBLISHED = ["operon", "xgboost", "best"]


def load(file: Path) -> Data:
    frame = pd.read_csv(file, sep="\t").astype(float)
    # Every set is a regression, those with two values too.
    return Data(frame.drop(columns="target"), frame["target"], binary=False)


def subsampled(trial: Trial, most_rows: int, **options: Any) -> Fitted:
    sample = trial.sample(most_rows, trial.seed)
    return evolve(replace(sample, frame=sample.frame.reset_index(drop=True)), **options)


def by_set(runs: pd.DataFrame, data: dict[str, Data], published: pd.DataFrame) -> pd.DataFrame:
    """Each set's median test R², size and seconds, beside the published R²."""
    variances = [
        data[name].target[data[name].split(HOLDOUT, seed)[1]].var() for name, seed in zip(runs.data, runs.seed)
    ]
    runs = runs.assign(genmodel=1 - runs["rmse"] ** 2 / np.array(variances))
    runs["genmodel"] = runs["genmodel"].fillna(-np.inf)  # a failed run is the worst, not one fewer
    ours = runs.groupby("data", sort=False)[["genmodel", "size", "seconds"]].median()
    return ours.join(published)[["friedman", "genmodel", *PUBLISHED, "size", "seconds"]]


def report(sets: pd.DataFrame) -> list[str]:
    friedman, scores = sets["friedman"], sets[["genmodel", *PUBLISHED]]
    rows = [
        {"sets": f"{kind} ({len(part)})", "R²": figure, **values}
        for kind, part in (("all", scores), ("Friedman", scores[friedman]), ("others", scores[~friedman]))
        if len(part)
        for figure, values in (("median", part.median()), ("mean", part.clip(lower=0).mean()))
    ]
    level = (sets["genmodel"] >= sets["operon"] - LEVEL)[friedman]
    return [
        "## Test R² over the sets; a negative one counts as 0 in the mean",
        markdown(pd.DataFrame(rows)),
        f"Within {LEVEL} of Operon, or ahead of it, on {level.sum()} of {len(level)} Friedman sets.",
        "## Each set: medians over the splits",
        markdown(sets.drop(columns="friedman").reset_index(names="set"), {"size": ".0f", "seconds": ".3g"}),
    ]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=Path, default="results/srbench", show_default=True, help="Where runs are kept.")
@click.option("--sets", default="", callback=commas, help="Names, with commas.  [default: all]")
@click.option("--seeds", default=SEEDS, show_default=True, callback=commas, help="Of the splits. Tune on others.")
@click.option("--style", type=click.Choice(STYLES), default="auto", show_default=True)
@click.option("--effort", default=1.0, show_default=True)
@click.option("--workers", type=click.IntRange(0), help="Runs at a time.  [default: as the cores allow]")
def main(folder: Path, out: Path, sets: list[str], seeds: list[str], workers: int | None, **options: Any) -> None:
    try:
        published = pd.read_csv(folder / "published.csv", index_col="dataset")
        require_known("set", sets, list(published.index))
        data = {name: load(folder / f"{name}.tsv.gz") for name in sets or published.index}
        plan = {
            "data": data,
            "settings": {"genmodel": {"method": subsampled, "most_rows": MOST_ROWS, **options}},
            "seeds": [int(seed) if seed.isdecimal() else seed for seed in seeds],
            "holdout": HOLDOUT,
            "baseline": False,
            "measure": "rmse",
        }
        results = experiment(plan, out, workers=workers, progress=lambda line: click.echo(line, err=True))
        publish("srbench", results, report(by_set(results.runs, data, published)) if "rmse" in results.runs else [])
    except (GenmodelError, OSError) as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()

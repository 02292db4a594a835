"""Laws recovered by genmodel and by Operon, on the same rows and time: `python -m experiments.laws [FILE]`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from experiments.accuracy import peers
from experiments.accuracy.suite import commas
from experiments.laws.equations import OTHER_FIELDS, Equation, read_equations
from genmodel.formula import Formula
from genmodel.runner import Data, Fitted, Trial, experiment
from genmodel.runner.markdown import markdown
from genmodel.runner.outputs import write_text
from genmodel.runner.plan import require_known

VARIANTS: dict[str, dict[str, Any]] = {"exact": {}, "noise": {"noise": 0.01}, "irrelevant": {"irrelevant": 2}}
OPERON_SYMBOLS = "add,sub,mul,div,square,sqrt,exp,log,sin,cos,tanh,asin,constant,variable"
HOLDOUT = 0.2


def operon(trial: Trial, max_time: int) -> Fitted:
    """With the functions that laws use and with its constants tuned. It is scored by the text that is judged."""
    fitted = peers.operon(trial, max_time, prepared=False, allowed_symbols=OPERON_SYMBOLS, optimizer_iterations=5)
    formula = Formula.parse(str(fitted.formula))
    return replace(fitted, score=lambda frame: np.nan_to_num(formula.evaluate(frame)))


METHODS: dict[str, dict[str, Any]] = {"genmodel": {}, "operon": {"method": operon}}


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path), default=OTHER_FIELDS)
@click.option("--out", type=Path, default="results/laws", show_default=True, help="Where runs are kept.")
@click.option("--methods", default="genmodel,operon", show_default=True, callback=commas)
@click.option("--variants", default="exact", show_default=True, callback=commas, help=f"Of {', '.join(VARIANTS)}.")
@click.option("--seconds", type=click.IntRange(1), default=10, show_default=True, help="Each run's max_time.")
@click.option("--rows", type=click.IntRange(8), default=10_000, show_default=True, help="To train on.")
@click.option("--only", default="", callback=commas, help="Names of equations, with commas.  [default: all]")
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the rows and the search. Tune on 10 and up.")
@click.option("--workers", type=click.IntRange(0), help="Runs at a time.  [default: as the cores allow]")
def main(
    file: Path,
    out: Path,
    methods: list[str],
    variants: list[str],
    seconds: int,
    rows: int,
    only: list[str],
    seed: int,
    workers: int | None,
) -> None:
    """Fit rows drawn from each equation of FILE, by default the laws from other fields than physics."""
    equations = read_equations(file)
    for kind, given, known in (
        ("equation", only, equations),
        ("method", methods, METHODS),
        ("variant", variants, VARIANTS),
    ):
        require_known(kind, given, known)
    settings = {name: METHODS[name] | {"max_time": seconds} for name in methods}
    for variant in variants:
        data = {
            name: Data(*equations[name].rows(round(rows / (1 - HOLDOUT)), seed, **VARIANTS[variant]))
            for name in only or equations
        }
        plan = {"data": data, "settings": settings, "seeds": [seed], "holdout": HOLDOUT, "baseline": False}
        runs = experiment(plan, out, workers=workers, progress=lambda line: click.echo(line, err=True)).runs
        runs = judged(runs, equations)
        name = f"{file.stem}_{variant}_{seconds}s_{'_'.join(methods)}"
        write_text(out / f"{name}.csv", runs.to_csv(index=False))
        write_text(out / f"{name}.md", text := f"## {file.stem}: {variant}, {seconds} s\n\n{report(runs)}\n")
        click.echo(text)


def judged(runs: pd.DataFrame, equations: dict[str, Equation]) -> pd.DataFrame:
    """A run that failed has no formula, and counts as a miss."""
    pairs = zip(runs["data"], runs["formula"])
    return runs.assign(
        recovered=[isinstance(text, str) and equations[name].is_recovered_by(text) for name, text in pairs]
    )


def report(runs: pd.DataFrame) -> str:
    groups = runs.groupby("setting", sort=False)
    table = groups.agg(
        equations=("recovered", "size"),
        recovered=("recovered", "sum"),
        failed=("formula", lambda texts: texts.isna().sum()),
        median_seconds=("seconds", "median"),
        slowest=("seconds", "max"),
    )
    missed = [f"Missed by {name}: {', '.join(own['data'][~own['recovered']]) or 'none'}." for name, own in groups]
    return "\n\n".join([markdown(table.reset_index()), *missed])


if __name__ == "__main__":
    main()

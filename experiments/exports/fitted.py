"""Fitted models in every engine, against `score`: `python -m experiments.exports.fitted FOLDER [--models FOLDER]`.

Source `.ci/engines` first for the servers. Engines that are not installed are named and left out.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import genmodel
from experiments.accuracy.suite import tables
from experiments.exports.agreement import compare, differ
from experiments.exports.engines import ENGINES, is_installed
from genmodel import table
from genmodel.model import Model
from genmodel.runner.markdown import markdown


def model_for(path: Path, file: Path | None) -> Model:
    """The saved model; if there is none, one is fitted, and saved for the next run."""
    if file and file.exists():
        return genmodel.load(file)
    model = genmodel.fit(path, target="target").model
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        model.save(file)
    return model


def rows_for(path: Path, model: Model, count: int) -> pd.DataFrame:
    """A sample of the table. In a tenth of its cells stands a blank, a zero, a far-off value or a new level."""
    frame = table.conform(path, model.columns)
    frame = frame.sample(min(count, len(frame)), random_state=0).reset_index(drop=True)
    rng = np.random.default_rng(0)
    odd: dict[str, Any] = {"number": [np.nan, 0, -1e9, 1e300], "category": [None, "", "never seen"], "date": [pd.NaT]}
    for name, column in model.columns.items():
        cells = frame[name].astype(object) if column.kind == "category" else frame[name]
        frame[name] = cells.mask(rng.random(len(frame)) < 0.1, pd.Series(rng.choice(odd[column.kind], len(frame))))
    return frame


def check(model: Model, frame: pd.DataFrame, engines: list[str]) -> Iterator[dict[str, Any]]:
    """The formula, the smallest on its front and its baseline, in each engine."""
    versions = [model]
    if model.front:
        versions.append(model.pick(min(each.formula.size for each in model.front)))
    if model.baseline:
        versions.append(model.pick("baseline"))
    for engine in engines:
        for version, added in zip(versions, ENGINES[engine](versions, frame)):
            scores, expected = added["score"].to_numpy(), version.formula.evaluate(frame)
            wrong, excused = compare(version.formula, frame, scores, engine)
            miscalibrated = differ(added.iloc[:, -1].to_numpy(), version.calibrate(scores))
            errors = (np.abs(scores - expected) / np.maximum(1, np.abs(expected)))[~differ(scores, expected)]
            yield {
                "engine": engine,
                "formulas": 1,
                "scores": len(frame),
                "wrong": len({*wrong, *np.flatnonzero(miscalibrated)}),
                "last bit": excused,
                "largest error": np.nanmax(errors, initial=0),
            }


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--models", type=click.Path(path_type=Path), help="NAME.json for each table; missing ones are fitted.")
@click.option("--rows", default=500, show_default=True, help="From each table.")
@click.option("--engine", "chosen", multiple=True, type=click.Choice(list(ENGINES)), help="All that are installed.")
def main(folder: Path, models: Path | None, rows: int, chosen: tuple[str, ...]) -> None:
    warnings.simplefilter("ignore", genmodel.GenmodelWarning)
    engines = list(chosen or filter(is_installed, ENGINES))
    click.echo(f"Not run: {', '.join(name for name in ENGINES if name not in engines) or 'none'}", err=True)
    results = []
    for name, path in tables(folder).items():
        model = model_for(path, models / f"{name}.json" if models else None)
        found = list(check(model, rows_for(path, model, rows), engines))
        failed = sorted({each["engine"] for each in found if each["wrong"]})
        click.echo(f"{name}: {'WRONG in ' + ', '.join(failed) if failed else 'agrees'}", err=True)
        results += found
    by_engine = pd.DataFrame(results).groupby("engine", sort=False)
    totals = by_engine.sum().assign(**{"largest error": by_engine["largest error"].max()})
    click.echo(markdown(totals.reset_index(), default=".0e"))
    sys.exit(int(totals["wrong"].any()))


if __name__ == "__main__":
    main()

"""Coverage and width of prediction intervals, on rows that neither the fit nor its calibration saw."""

import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd

import genmodel
from experiments.accuracy.suite import commas, load, tables
from genmodel.runner.markdown import markdown

HELD_OUT = 0.25
LEAST_COVERAGE = 0.87  # of a 90% interval


def figures(model: genmodel.Model, frame: pd.DataFrame, target: np.ndarray, level: float) -> dict[str, float]:
    """The constant band is told the answers: it is the narrowest about the predictions that covers as many rows."""
    bounds, predictions = model.interval(frame, level), model.predict(frame)
    covered = float(np.mean((bounds["low"] <= target) & (target <= bounds["high"])))
    reach = np.quantile(np.abs(target - predictions), covered, method="inverted_cdf")
    floor = 0 if target.min() >= 0 else -np.inf
    width = float(np.mean(bounds["high"] - bounds["low"]))
    floored = np.mean(np.maximum(predictions + reach, floor) - np.maximum(predictions - reach, floor))
    return {"coverage": covered, "width": width, "to constant": width / (2 * reach), "to floored": width / floored}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--sets", default="", callback=commas, help="Names, with commas.  [default: all of an amount]")
@click.option("--style", default="auto", show_default=True, help="Of the fits; additive is the quickest.")
@click.option("--level", default=0.9, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, help="The first split's seed. Tune on 10 and up.")
@click.option("--splits", type=click.IntRange(1), default=1, show_default=True, help="For each set.")
def main(folder: Path, sets: list[str], style: str, level: float, seed: int, splits: int) -> None:
    warnings.simplefilter("ignore", genmodel.GenmodelWarning)
    runs = []
    for name, file in tables(folder, sets).items():
        data = load(file)
        if len(np.unique(data.target)) == 2:
            continue
        for each in range(seed, seed + splits):
            held = np.random.default_rng(each).random(len(data.target)) < HELD_OUT
            training = data.frame[~held].assign(target=data.target[~held])
            model = genmodel.fit(training, "target", style=style, seed=each, keep=["target"]).model
            runs.append({"set": name} | figures(model, data.frame[held], data.target[held], level))
    if not runs:
        raise click.ClickException("none of the sets has an amount as its target")
    table = pd.DataFrame(runs).groupby("set", as_index=False).mean()
    click.echo(markdown(table))
    ratios = table[["to constant", "to floored"]].median()
    click.echo(
        f"\nLeast coverage: {table['coverage'].min():.1%}. Width, in the median set: {ratios.iloc[0]:.3f} of a "
        f"constant band that covers as much, and {ratios.iloc[1]:.3f} of one that is also cut off at 0."
    )
    if level == 0.9 and (table["coverage"].min() < LEAST_COVERAGE or ratios.iloc[0] >= 1):
        raise click.ClickException(
            f"the goal is {LEAST_COVERAGE:.0%} on each set, and a width below the constant band's"
        )


if __name__ == "__main__":
    main()

"""What the search makes of noise, and of three real columns among many: `python -m experiments.accuracy.restraint`."""

import click
import numpy as np
import pandas as pd

import genmodel


def columns_found(rows: int, width: int, real: int, seed: int, effort: float) -> tuple[int, int]:
    """How many of the real columns the formula uses, and how many others."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, width)), columns=[f"x{i}" for i in range(width)])
    chosen = random.choice(frame.columns, real, replace=False).tolist()
    target = frame[chosen].sum(axis=1) + random.normal(size=rows)
    used = set(genmodel.FormulaRegressor(effort=effort, random_state=seed).fit(frame, target).formula_.columns)
    return len(used & set(chosen)), len(used - set(chosen))


@click.command()
@click.option("--seeds", default=10, show_default=True)
@click.option("--effort", default=1.0, show_default=True)
def main(seeds: int, effort: float) -> None:
    click.echo("| Table | Real columns found | False columns | Tables with none false |\n|---|---|---|---|")
    for rows, width, real in ((200, 100, 0), (1000, 1000, 3)):
        found, false = np.transpose([columns_found(rows, width, real, seed, effort) for seed in range(seeds)])
        counts = f"{found.mean():.1f} of {real} | {false.mean():.1f} | {(false == 0).sum()} of {seeds}"
        click.echo(f"| {rows:,} x {width:,} | {counts} |")


if __name__ == "__main__":
    main()

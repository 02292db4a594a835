"""Made-up tables that mislead a search, whose true means are known: `python -m experiments.accuracy.awkward`."""

from collections.abc import Callable
from functools import partial

import click
import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV

import genmodel
from genmodel import measure
from genmodel.runner.markdown import markdown

Table = tuple[np.ndarray, np.ndarray, np.ndarray]  # the columns, the target's mean on each row, and the target
_NEW_ROWS = 5_000


def _bent(random: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
    x = random.normal(size=(30, rows))
    return x, 0.5 * x[0] + 0.4 * np.abs(x[1]) + 0.25 * x[2] * x[3] + 0.2 * x[4]


def mistyped(random: np.random.Generator, rows: int) -> Table:
    x, signal = _bent(random, rows)
    slips = np.where(random.random(rows) < 0.002, 100, 1)
    return x, signal + 5, (signal + 5 + random.normal(0, 0.5, rows)) * slips


def fat_tailed(random: np.random.Generator, rows: int) -> Table:
    x, signal = _bent(random, rows)
    return x, signal, signal + 0.75 * random.standard_t(1.5, rows)


def claims(random: np.random.Generator, rows: int) -> Table:
    x, signal = _bent(random, rows)
    chance = measure.logistic(signal - 3)
    return x, chance, (random.random(rows) < chance) * random.lognormal(0, 1.3, rows)


def echoes(random: np.random.Generator, rows: int, width: int, strength: float) -> Table:
    """Every column is a faint echo of five hidden causes, two of which decide the outcome."""
    causes = random.normal(size=(5, rows))
    x = 0.35 * random.normal(size=(width, 5)) @ causes + random.normal(size=(width, rows))
    chance = measure.logistic(strength * (1.5 * causes[0] + causes[1]) - 1)
    return x, chance, (random.random(rows) < chance) * 1.0


def needle(random: np.random.Generator, rows: int, width: int = 2_000) -> Table:
    """A product of two columns that say nothing alone. Every tenth column has blanks."""
    x = random.normal(size=(width, rows))
    chance = measure.logistic(x[0] * x[1] - 0.7 * x[2] - 1)
    x[9::10][random.random(x[9::10].shape) < 0.05] = np.nan
    return x, chance, (random.random(rows) < chance) * 1.0


TABLES: dict[str, tuple[Callable[[np.random.Generator, int], Table], int]] = {
    "One target in 500 is typed 100 times too large": (mistyped, 4_000),
    "Noise of infinite variance": (fat_tailed, 4_000),
    "Rare claims of widely spread sizes": (claims, 4_000),
    "600 weak, correlated columns": (partial(echoes, width=600, strength=1), 300),
    "400 very weak, correlated columns": (partial(echoes, width=400, strength=0.2), 4_000),
    "One product among 2,000 columns": (needle, 2_000),
}


def ginis(table: Table, rows: int, seed: int, effort: float = 1) -> dict[str, float]:
    """Of a formula and of ridge regression that learn from the first rows, against the true means of the others."""
    x, mean, target = table
    frame, target = pd.DataFrame(x.T).add_prefix("x"), target[:rows]
    estimator = genmodel.FormulaClassifier if len(np.unique(target)) == 2 else genmodel.FormulaRegressor
    formula = estimator(effort=effort, random_state=seed).fit(frame[:rows], target).formula_
    filled = np.nan_to_num(x.T)
    ridge = RidgeCV(np.geomspace(0.1, 1e6, 15)).fit(filled[:rows], target)
    scores = {"genmodel": formula(frame[rows:]), "ridge": ridge.predict(filled[rows:])}
    return {name: measure.gini(mean[rows:], values) for name, values in scores.items()}


@click.command()
@click.option("--seeds", default=5, show_default=True)
def main(seeds: int) -> None:
    lines = []
    for name, (make, rows) in TABLES.items():
        runs = [ginis(make(np.random.default_rng(seed), rows + _NEW_ROWS), rows, seed) for seed in range(seeds)]
        lines.append({"table": name, "rows": rows, **pd.DataFrame(runs).mean()})
    click.echo(markdown(pd.DataFrame(lines), {"rows": ","}, ".2f"))


if __name__ == "__main__":
    main()

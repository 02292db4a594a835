"""Held-out Poisson deviance beside statsmodels' GLM: `python -m experiments.accuracy.tariffs TARIFF.csv`."""

import math
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd
import statsmodels.api as sm

import genmodel
from genmodel.measure.errors import row_deviances
from genmodel.runner.markdown import markdown

type Split = tuple[pd.DataFrame, pd.DataFrame]
REGIONS = {"city": 0.35, "suburb": 0.15, "town": 0.0, "coast": -0.05, "country": -0.25}
BANDS = 8


class Standing(NamedTuple):
    """Deviances are means over the held-out rows."""

    formula: float
    glm: float
    difference: float
    standard_error: float
    imbalance: float  # the largest share by which a formula's total misses the claims of its training rows


def policies(count: int, seed: int, curved: bool) -> pd.DataFrame:
    """Motor policies, with about one claim in eight years. Unless `curved`, a plain GLM is exactly their law."""
    random = np.random.default_rng(seed)
    age, power = random.integers(18, 85, count), random.lognormal(4.5, 0.35, count).round()
    region = random.choice(list(REGIONS), count, p=[0.25, 0.25, 0.25, 0.1, 0.15])
    bonus, years = random.binomial(9, np.clip((age - 16) / 40, 0, 0.8)), random.uniform(0.05, 1.3, count).clip(max=1)
    if curved:
        risk = 0.9 * np.exp((18 - age) / 7) + 0.02 * np.maximum(age - 70, 0) + 0.5 * np.log(power / 90)
    else:
        risk = 0.01 * (50 - age) + 0.005 * (power - 90)
    rates = np.exp(-1.8 + risk - 0.07 * bonus + pd.Series(region).map(REGIONS).to_numpy())
    columns = {"age": age, "power": power, "bonus": bonus, "region": region}
    unrelated = {"colour": random.choice(["dark", "light", "red"], count), "car_age": random.integers(0, 20, count)}
    return pd.DataFrame({**columns, **unrelated, "exposure": years, "claims": random.poisson(rates * years)})


def simulated(count: int, seeds: Iterable[int], curved: bool, held_out: int = 50_000) -> Iterator[Split]:
    for seed in seeds:
        table = policies(count + held_out, seed, curved)
        yield table[:count], table[count:]


def folds(file: Path, seed: int, count: int = 8) -> Iterator[Split]:
    """Of the 64 cells of Baxter, Coutts and Ross's table, whose file has holders and their claim frequency."""
    cells = pd.read_csv(file).rename(columns={"Holders": "exposure"})
    cells = cells.assign(
        District="d" + cells["District"].astype(str), claims=(cells["freq"] * cells["exposure"]).round()
    )
    cells, fold = cells.drop(columns="freq"), np.random.default_rng(seed).permutation(len(cells)) % count
    return ((cells[fold != each], cells[fold == each]) for each in range(count))


def glm_claims(train: pd.DataFrame, test: pd.DataFrame, banded: bool) -> np.ndarray:
    """The test rows' expected claims by a Poisson GLM of all main effects, with numbers straight or in bands."""
    predictors = pd.concat([train, test]).drop(columns=["exposure", "claims"])
    for name in predictors.select_dtypes("number") if banded else ():
        edges = np.unique(np.quantile(train[name], np.arange(1, BANDS) / BANDS, method="lower"))
        predictors[name] = np.searchsorted(edges, predictors[name]).astype(str)
    matrix = sm.add_constant(pd.get_dummies(predictors, drop_first=True).to_numpy(float))
    model = sm.GLM(train["claims"], matrix[: len(train)], sm.families.Poisson(), exposure=train["exposure"])
    return model.fit().predict(matrix[len(train) :], exposure=test["exposure"].to_numpy())


def standing(splits: Iterable[Split], **settings: Any) -> Standing:
    """Beside whichever of the straight and the banded GLM does better on the held-out rows."""
    deviances, imbalance = [], 0.0
    for train, test in splits:
        model = genmodel.fit(train, "claims", exposure="exposure", family="poisson", test=test, **settings).model
        imbalance = max(imbalance, abs(float(model.predict(train).sum() / train["claims"].sum()) - 1))
        expected = model.predict(test), glm_claims(train, test, False), glm_claims(train, test, True)
        deviances.append([row_deviances(test["claims"], claims) for claims in expected])
    ours, *peers = np.hstack(deviances)
    gaps = ours - (theirs := min(peers, key=np.mean))
    return Standing(ours.mean(), theirs.mean(), gaps.mean(), gaps.std(ddof=1) / math.sqrt(len(gaps)), imbalance)


@click.command()
@click.argument("tariff", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--seed", default=0, help="The first seed. Tune on 10 and up.")
@click.option("--style", default="auto", show_default=True)
def main(tariff: Path, seed: int, style: str) -> None:
    """Print each table's held-out deviance, the difference from the GLM with its noise, and the totals' balance."""
    tables = {f"{tariff.name}, 8 folds": folds(tariff, seed)} | {
        f"{count:,} policies, {'curved' if curved else 'straight'}": simulated(count, range(seed, seed + 3), curved)
        for curved in (False, True)
        for count in (5_000, 50_000)
    }
    warnings.filterwarnings("ignore", "values far outside the training range")
    rows = []
    for name, splits in tables.items():
        found = standing(splits, style=style, seed=seed, n_jobs=1)
        difference = f"{found.difference:+.5f} ± {2 * found.standard_error:.5f}"
        rows.append([name, f"{found.formula:.5f}", f"{found.glm:.5f}", difference, f"{found.imbalance:.3%}"])
    headers = ["Table", "Formula", "GLM", "Difference ± 2 standard errors", "Training total off by"]
    click.echo(markdown(pd.DataFrame(rows, columns=headers)))


if __name__ == "__main__":
    main()

"""How often the verdict is `better` when it should not be, and whether it is when it should.

python -m experiments.accuracy.verdicts [--suite FOLDER] [--sets 100] [--workers 2]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal, special

import genmodel

type Draw = tuple[np.ndarray, np.ndarray, dict[str, Any]]  # predictors, standard normal noise, and other columns

ROWS = (200, 500, 2_000, 5_000, 10_000)  # the first two are cross-validated
NONLINEAR = ("magic", "airfoil", "kin8nm")
MOST_FALSE = 0.05


def null_table(seed: int) -> tuple[str, str, pd.DataFrame]:
    """Noise, or a linear truth on some of the columns. In 100 seeds, each truth, target, kind and size meets each."""
    random = np.random.default_rng(seed)
    linear, binary, kind, rows = seed % 2, seed // 2 % 2, list(KINDS)[seed // 4 % 5], ROWS[seed // 20 % 5]
    width = random.integers(3, 21)
    x, noise, extras = KINDS[kind](random, rows, width)
    slopes = random.normal(size=width) * (np.arange(width) < random.integers(1, width + 1))
    link = linear * random.uniform(0.5, 2) * (x @ slopes) / (x @ slopes).std()
    y = (link - 1 + special.logit(special.ndtr(noise)) > 0).astype(int) if binary else link + noise
    table = pd.DataFrame(x).add_prefix("x").assign(**extras, target=y)
    if kind == "coded blanks":
        for name in table.columns[: random.integers(1, 4)]:
            code = random.choice([-999, 9999, -99])
            table[name] = table[name].mask(random.random(rows) < random.uniform(0.02, 0.15), code)
    return "linear" if linear else "noise", kind, table


def independent(random: np.random.Generator, rows: int, width: int) -> Draw:
    return (
        random.normal(size=(rows, width)) + random.random() * random.normal(size=(rows, 1)),
        random.normal(size=rows),
        {},
    )


def copies(random: np.random.Generator, rows: int, width: int) -> Draw:
    which = random.integers(0, rows // random.integers(2, 7), rows)
    x, noise, _ = independent(random, rows, width)
    return x[which], noise[which], {}


def keyed(random: np.random.Generator, rows: int, width: int) -> Draw:
    """Customers with a few rows each, and a column that varies within them. The key's name may not give it away."""
    which = random.integers(0, rows // random.integers(2, 7), rows)
    x, noise, _ = independent(random, rows, width)
    key = {"customer_id": 1000 + which} if random.random() < 0.5 else {"client": [f"K{each}" for each in which]}
    return x[which], noise[which], {**key, "spend": random.gamma(2, 20, rows).round(2)}


def series(random: np.random.Generator, rows: int, width: int) -> Draw:
    """Random walks, or series that revert slowly, with a date, a counter or only the order of the file."""
    memory = random.choice([0.95, 0.99, 1.0])
    walks = signal.lfilter([1], [1, -memory], random.normal(size=(rows, width + 1)), axis=0)
    walks = (walks - walks.mean(axis=0)) / walks.std(axis=0)
    clocks: list[dict[str, Any]] = [{"date": pd.date_range("1995-01-01", periods=rows)}, {"row": np.arange(rows)}, {}]
    return walks[:, 1:], walks[:, 0], clocks[random.choice([0, 0, 1, 2])]


KINDS = {
    "independent": independent,
    "repeated rows": copies,
    "repeated keys": keyed,
    "time series": series,
    "coded blanks": independent,
}


def judge_null(seed: int, effort: float) -> dict[str, object]:
    truth, kind, table = null_table(seed)
    try:
        result = genmodel.fit(table, "target", seed=seed, effort=effort, n_jobs=1)
    except genmodel.GenmodelError as error:  # a slow walk may cross its threshold once, so that the date tells all
        print(f"seed {seed}, {kind}: {error}")
        return {"seed": seed, "truth": truth, "kind": kind, "verdict": "stopped"}
    facts = {"seed": seed, "truth": truth, "kind": kind, "design": result.design, "rows": len(table)}
    return facts | vars(result.judgement)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--suite", type=Path, help=f"the folder that holds {', '.join(NONLINEAR)}")
    parser.add_argument("--sets", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--workers", type=int, default=1)
    given = parser.parse_args()

    with ProcessPoolExecutor(given.workers) as pool:
        seeds = range(given.first_seed, given.first_seed + given.sets)
        runs = pd.DataFrame(pool.map(partial(judge_null, effort=given.effort), seeds))
    print(pd.crosstab([runs["kind"], runs["truth"]], runs["verdict"]), end="\n\n")
    false = runs[runs["verdict"] == "better"]
    for run in false.itertuples():
        print(f"seed {run.seed}, {run.kind}, {run.truth}, {run.rows:,.0f} rows, {run.design}: {run.sentence}")
    print(f"`better` on {len(false)} of {len(runs)} tables that are noise or linear")

    passed = len(false) <= MOST_FALSE * len(runs)
    for name in NONLINEAR if given.suite else ():
        result = genmodel.fit(given.suite / f"{name}.csv.gz", "target", effort=given.effort)
        print(f"{name}: {result.judgement.sentence}")
        passed &= result.verdict == "better"
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())

"""How often the verdict is `better` when it should not be, and whether it is when it should.

python -m experiments.accuracy.verdicts [--suite FOLDER] [--sets 100] [--workers 2]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import genmodel
from genmodel.measure import logistic

ROWS = (200, 500, 2_000, 5_000, 10_000)  # the first two are cross-validated
NONLINEAR = ("hmeq", "magic", "concrete")
MOST_FALSE = 0.05


def null_table(seed: int) -> tuple[str, pd.DataFrame]:
    """Noise, or a linear truth on some of the columns: each pairing of truth, target and size comes up in turn."""
    random = np.random.default_rng(seed)
    linear, binary, rows = seed % 2, seed // 2 % 2, ROWS[seed // 4 % len(ROWS)]
    width = random.integers(3, 21)
    x = random.normal(size=(rows, width)) + random.random() * random.normal(size=(rows, 1))
    slopes = random.normal(size=width) * (np.arange(width) < random.integers(1, width + 1))
    link = linear * random.uniform(0.5, 2) * (x @ slopes) / (x @ slopes).std()
    y = (random.random(rows) < logistic(link - 1)).astype(int) if binary else link + random.normal(size=rows)
    return "linear" if linear else "noise", pd.DataFrame(x).add_prefix("x").assign(target=y)


def judge_null(seed: int, effort: float) -> dict[str, object]:
    truth, table = null_table(seed)
    result = genmodel.fit(table, "target", seed=seed, effort=effort, n_jobs=1)
    return {"seed": seed, "truth": truth, "design": result.design, "rows": len(table), **vars(result.judgement)}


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
    print(pd.crosstab([runs["truth"], runs["design"]], runs["verdict"]), end="\n\n")
    false = runs[runs["verdict"] == "better"]
    for run in false.itertuples():
        print(f"seed {run.seed}, {run.truth}, {run.rows:,} rows: {run.sentence}")
    print(f"`better` on {len(false)} of {len(runs)} tables that are noise or linear")

    passed = len(false) <= MOST_FALSE * len(runs)
    for name in NONLINEAR if given.suite else ():
        result = genmodel.fit(given.suite / f"{name}.csv.gz", "target", effort=given.effort)
        print(f"{name}: {result.judgement.sentence}")
        passed &= result.verdict == "better"
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())

"""What the report, reasons and `check` cost, how often `check` is right, and the demo over 20 seeds.

python -m experiments.speed.reporting [ROWS]
"""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
import pandas as pd

import genmodel
from genmodel import demo, measure, table
from genmodel.monitor import summarize
from genmodel.workflow.result import Result


def customers(rows: int, seed: int, signal: float = 1.0) -> pd.DataFrame:
    """Twelve columns that all matter. `signal` scales their hold on the outcome."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 10)), columns=[f"x{i}" for i in range(10)])
    frame["income"] = random.lognormal(8, 0.5, rows)
    frame["region"] = pd.Categorical(random.choice(["north", "south", "east", "west"], rows))
    odds = 0.25 * frame.iloc[:, :10].sum(axis=1) + 0.5 * frame.x0 * frame.x1 - np.log(frame.income / 3000)
    odds += 0.7 * (frame.region == "north")
    return frame.assign(bad=(random.random(rows) < measure.logistic(signal * odds - 1)).astype(float))


def timed(label: str, work: Callable[[], object]) -> None:
    start = time.process_time()
    work()
    print(f"{label:<56}{time.process_time() - start:8.3f} s of CPU")


def costs(result: Result, rows: int) -> None:
    model = result.model
    with tempfile.TemporaryDirectory() as folder:
        timed(
            f"report of a fit on {rows:,} rows, with its imports", lambda: result.report.write(Path(folder, "r.html"))
        )
    formulas = [version.formula for version in (*model.front, model.baseline)]
    for count in (500, 20 * rows):
        frame = table.read(customers(count, 1)).frame
        timed(f"summaries of {len(formulas)} formulas, {count:,} rows", lambda frame=frame: summarize(frame, formulas))
    timed(f"scores of {model.formula.size} nodes, {len(frame):,} rows", lambda: model.score(frame))
    timed(f"3 reasons, {len(frame):,} rows", lambda: model.reasons(frame, 3))
    timed(f"check with outcomes, {len(frame):,} rows", lambda: genmodel.check(model, frame))


def verdicts(model: genmodel.Model, files: int) -> None:
    months = {
        "no change": lambda rows, seed: customers(rows, seed),
        "income up by half": lambda rows, seed: customers(rows, seed).assign(income=lambda frame: 1.5 * frame.income),
        "signal halved": lambda rows, seed: customers(rows, seed, 0.5),
    }
    for name, month in months.items():
        for rows in (200, 2000):
            found = Counter(genmodel.check(model, month(rows, seed)).verdict for seed in range(100, 100 + files))
            print(f"{name}, {rows:,} rows: {dict(found.most_common())}")


def demo_seeds(count: int) -> None:
    people = demo.people()
    formulas = [demo.evolve_sex(people, seed) for seed in range(count)]
    perfect = sum(formula.size <= 8 and measure.auc(people["MALE"], formula(people)) == 1 for formula in formulas)
    print(f"demo: a perfect ranking in at most 8 nodes on {perfect} of {count} seeds")


@click.command(help=__doc__)
@click.argument("rows", default=50_000)
def main(rows: int) -> None:
    result = genmodel.fit(customers(rows, 0), "bad")
    costs(result, rows)
    verdicts(result.model, 100)
    demo_seeds(20)


if __name__ == "__main__":
    main()

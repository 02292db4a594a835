"""The time and memory of each way in, as a user meets them: `python -m experiments.speed.interfaces FOLDER`."""

import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import genmodel
from experiments.accuracy import peers
from experiments.accuracy.suite import Suite, on_suite, publish
from genmodel.runner import Fitted, Trial, evolve
from genmodel.runner.markdown import markdown

# A process's peak memory starts at its parent's, so commands are started by a parent that holds nothing.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
Timing = tuple[str, float, float]


def customers(rows: int) -> pd.DataFrame:
    """Amounts, a count, blanks and a category, with a ratio and a threshold behind the target `bad`."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.lognormal(5, 0.6, (rows, 8)).round(2), columns=[f"amount_{i}" for i in range(8)])
    frame["visits"] = random.poisson(3, rows).astype(float)
    frame["region"] = pd.Categorical.from_codes(random.integers(0, 4, rows), ["north", "south", "east", "west"])
    signal = np.log(frame.amount_0 / frame.amount_1) + (frame.visits > 4) + 0.002 * frame.amount_2
    signal += 0.7 * (frame.region == "east")
    frame["amount_2"] = frame.amount_2.mask(random.random(rows) < 0.1)
    return frame.assign(bad=(signal + random.logistic(size=rows) > 2).astype(int))


def command(label: str, *arguments: object, repeats: int = 3) -> Timing:
    """The quickest of some runs of Python in a new process, and its peak memory in MB."""
    line = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    runs = [subprocess.run(line, capture_output=True, text=True) for _ in range(repeats)]
    if failed := [run for run in runs if run.returncode]:
        raise click.ClickException(f"{label} failed:\n{failed[0].stderr}")
    seconds, peak = min(tuple(map(float, run.stdout.split())) for run in runs)
    return label, seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def quickest(call: Callable[[], Any], repeats: int = 3) -> float:
    return min(timeit.repeat(call, number=1, repeat=repeats))


def commands(folder: Path, large: int) -> Iterator[Timing]:
    tool, model, scores = ("-m", "genmodel"), folder / "model.json", folder / "scores.csv"
    yield command("genmodel --help", *tool, "--help")
    yield command("import genmodel", "-c", "import genmodel")
    yield command("genmodel demo", *tool, "demo", repeats=1)
    for rows in (large // 200, large // 20):
        customers(rows).to_csv(file := folder / "train.csv", index=False)
        yield command(f"genmodel fit, {rows:,} rows", *tool, "fit", file, "--target=bad", f"--out={model}", repeats=1)
    # Memory rises until the reader's buffers are full, at some millions of rows, so two of the files are past that.
    for rows, copies in ((1000, 1), (large, 1), (large, 4), (large, 16)):
        header, _, body = customers(rows).to_csv(index=False).partition("\n")
        with (file := folder / "new.csv").open("w", newline="") as out:
            out.writelines([header, "\n", *[body] * copies])
        label, repeats = f"genmodel score, {rows * copies:,} rows", 3 if rows == 1000 else 1
        yield command(label, *tool, "score", model, file, "--out", scores, repeats=repeats)


def calls(folder: Path, large: int) -> Iterator[Timing]:
    """In a warm process."""
    x = customers(10 * large)
    y, few, some = x.pop("bad"), large // 200, large // 20
    classifier = genmodel.FormulaClassifier().fit(x[:few], y[:few])
    transformer = genmodel.FormulaTransformer().fit(x[:few], y[:few])
    model, one = genmodel.load(folder / "model.json"), x[:1]
    timed: dict[str, tuple[Callable[[], Any], int]] = {
        f"estimator's fit, {few:,} rows": (lambda: genmodel.FormulaClassifier().fit(x[:few], y[:few]), 1),
        f"estimator's fit, {some:,} rows": (lambda: genmodel.FormulaClassifier().fit(x[:some], y[:some]), 1),
        "the same on one thread": (lambda: genmodel.FormulaClassifier(n_jobs=1).fit(x[:some], y[:some]), 1),
        "load": (lambda: genmodel.load(folder / "model.json"), 20),
        "model's predict, 1 row": (lambda: model.predict(one), 200),
        "estimator's predict, 1 row": (lambda: classifier.predict(one), 200),
        f"model's predict, {len(x):,} rows": (lambda: model.predict(x), 2),
        f"transform, {large:,} rows": (lambda: transformer.transform(x[:large]), 2),
    }
    yield from ((label, quickest(*arguments), np.nan) for label, arguments in timed.items())


def _batch(trial: Trial, rows: int) -> pd.DataFrame:
    return trial.frame.sample(rows, replace=True, random_state=0, ignore_index=True)


def our_batch(trial: Trial, rows: int) -> Fitted:
    fitted, batch = evolve(trial), _batch(trial, rows)
    fitted.columns["batch"] = quickest(lambda: fitted.model.predict(batch))
    return fitted


def lightgbm_batch(trial: Trial, rows: int) -> Fitted:
    """Its trees alone: the time to fill, scale and encode the table is taken off."""
    fitted, batch, prepare = peers.lightgbm(trial), _batch(trial, rows), peers.preparation().fit(trial.frame)
    fitted.columns["batch"] = quickest(lambda: fitted.score(batch), 2) - quickest(lambda: prepare.transform(batch))
    return fitted


@click.command()
@click.option("--large", default=1_000_000, show_default=True, help="Rows; the other tables are scaled from this one.")
@on_suite
def main(suite: Suite, large: int) -> None:
    """Time the commands and calls on a made-up table, then batch prediction beside LightGBM's on FOLDER's sets."""
    with tempfile.TemporaryDirectory() as folder:
        timings = [*commands(Path(folder), large), *calls(Path(folder), large)]
    table = markdown(pd.DataFrame(timings, columns=["what", "seconds", "peak MB"]), {"peak MB": ".0f"}, ".3g")
    click.echo(table, err=True)
    rows = large // 20
    results = suite.run(
        {"genmodel": {"method": our_batch, "rows": rows}, "lightgbm": {"method": lightgbm_batch, "rows": rows}}
    )
    batch = 1000 * results.summary.per_data("batch")
    batch["speed-up"] = batch["lightgbm"] / batch["genmodel"]
    batch.loc["median"] = batch.median()
    parts = ["## Commands and calls", table, f"## Milliseconds to predict {rows:,} rows"]
    publish("interfaces", results, [*parts, markdown(batch.reset_index(names="set"), default=".1f")])


if __name__ == "__main__":
    main()

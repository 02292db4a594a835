"""Time reading, screening and scoring on a generated table: `python -m experiments.speed.reading [ROWS [COLUMNS]]`."""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from genmodel import table
from genmodel.model import Model
from genmodel.scoring.files import score_file
from genmodel.table.column import Column

FORMULA = '0.5 * x0 + x1 / (2 + abs(x2)) - 0.3 * max(x3, 1) + (region = "north")'


def generated(rows: int, columns: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(columns - 2, rows)).round(4).T, copy=False).add_prefix("x")
    regions = pd.Categorical.from_codes(random.integers(4, size=rows), ["east", "north", "south", "west"])
    return frame.assign(region=regions, y=(frame["x0"] + random.normal(size=rows) > 1).astype(float))


def model() -> Model:
    typed = Model.from_formula(FORMULA)
    return Model(typed.formula, typed.columns | {"region": Column("category", ("east", "north", "south", "west"))})


def write(folder: Path, rows: int, columns: int) -> None:
    frame = generated(rows, columns)
    frame.to_parquet(folder / "t.parquet")
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame), folder / "t.csv")


def timed(label: str, work: Callable[[], Any], repeats: int = 1) -> Any:
    start = time.process_time()
    for _ in range(repeats):
        result = work()
    print(f"{label:42}{(time.process_time() - start) / repeats * 1000:12,.2f} ms", flush=True)
    return result


def read_and_screen(path: Path) -> None:
    read = timed(f"read {path.suffix}", lambda: table.read(path))
    values = table.target(read, "y").values
    timed("screen", lambda: table.screen(read.frame.drop(columns="y"), values, binary=True))
    print_peak()


def score(path: Path) -> None:
    timed(
        f"score {path.suffix} to a file",
        lambda: score_file(model(), str(path), path.with_name("out.csv"), table.ReadOptions()),
    )
    print_peak()


def print_peak() -> None:
    unit = 1 if sys.platform == "darwin" else 1024
    print(
        f"{'  peak memory':42}{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6:12,.0f} MB", flush=True
    )


def apart(work: Callable[..., None], *args: Any) -> None:
    """In a process of its own, so that its peak memory is its own."""
    process = multiprocessing.get_context("spawn").Process(target=work, args=args)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(process.exitcode)


@click.command(help=__doc__)
@click.argument("rows", default=1_000_000)
@click.argument("columns", default=50)
def main(rows: int, columns: int) -> None:
    print(f"{rows:,} rows, {columns:,} columns; processor time")
    with tempfile.TemporaryDirectory() as folder:
        apart(write, Path(folder), rows, columns)
        for work in (read_and_screen, score):
            for name in ("t.parquet", "t.csv"):
                apart(work, Path(folder, name))
    frame, fitted = generated(10 * rows, 6), model()
    for part, repeats in ((frame[:1], 1000), (frame, 3)):
        timed(f"the formula alone, {len(part):,} rows", lambda part=part: fitted.formula(part), repeats)
        timed(f"Model.score, {len(part):,} rows", lambda part=part: fitted.score(part), repeats)


if __name__ == "__main__":
    main()

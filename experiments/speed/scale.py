"""Wall time and peak memory of `genmodel fit`, from a Parquet file to a saved model, on tables of several shapes.

    python -m experiments.speed.scale [--shapes 500x20,1000000x50] [--folder DIR] [--overhead ROWS]

The file of 10,000,000 x 50 takes 2 GB of disk.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

import genmodel
from genmodel.measure import logistic
lazy from genmodel import table

SHAPES = "500x20,50000x20,5000x250,5000x500,5000x1000,5000x2000,1000000x50,10000000x50"
_BLOCK = 50_000


def write_table(folder: Path, rows: int, width: int) -> Path:
    """A product, a threshold, a category and a slope decide the target. Every tenth column has blanks."""
    path = folder / f"{rows}x{width}.parquet"
    if path.exists():
        return path
    random, scratch = np.random.default_rng(0), path.with_suffix(".part")
    with ExitStack() as stack:
        for start in range(0, rows, _BLOCK):
            x = random.normal(size=(width - 1, min(_BLOCK, rows - start))).round(4)
            region = random.integers(0, 8, x.shape[1])
            link = x[0] * x[1] + 1.5 * (x[2] > 0.5) - 0.7 * x[3] + (region < 2) - 2
            x[9::10][random.random(x[9::10].shape) < 0.05] = np.nan
            columns = {f"x{i}": pa.array(values, from_pandas=True) for i, values in enumerate(x)}
            columns["region"] = pa.array(list("ABCDEFGH")).take(region)
            columns["target"] = (random.random(len(link)) < logistic(link)).astype(int)
            block = pa.table(columns)
            if not start:
                writer = stack.enter_context(pyarrow.parquet.ParquetWriter(scratch, block.schema))
            writer.write_table(block)
    return scratch.replace(path)


def measure_fit(path: Path, effort: float) -> tuple[float, float, dict]:
    """Seconds, peak gigabytes and the JSON of one fit in a new process."""
    command = [sys.executable, "-m", "genmodel", "fit", str(path), "--target", "target", "--json"]
    command += ["--effort", str(effort), "--out", str(path.with_suffix(".json"))]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"the fit of {path.name} failed, with wait status {status}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - began, usage.ru_maxrss * unit / 1e9, json.loads(output)


def measure_overhead(path: Path, effort: float) -> tuple[float, float, float]:
    """Seconds to read and search, to reach the verdict, and to report; each with the libraries that it imports."""
    began = time.perf_counter()
    import_module("genmodel.evolve.loop")
    frame = table.read(path).frame
    read = time.perf_counter()
    result = genmodel.fit(frame, "target", effort=effort)
    fitted = time.perf_counter()
    result.report.write(path.with_suffix(".html"))
    searching = result.logbook[-1]["seconds"]
    return read - began + searching, fitted - read - searching, time.perf_counter() - fitted


def growth(costs: dict[tuple[int, int], tuple[float, float]]) -> Iterator[str]:
    """How seconds and peak memory grow from each shape to the next, where only its length or its width is greater."""
    for (small, before), (large, after) in pairwise(costs.items()):
        if small < large and (small[0] == large[0] or small[1] == large[1]):
            data, seconds, peak = np.prod(large) / np.prod(small), *np.divide(after, before)
            axis = "columns" if small[0] == large[0] else "rows"
            yield (
                f"- {small[0]:,} x {small[1]:,} to {large[0]:,} x {large[1]:,}: {data:g} times the "
                f"{axis}, {seconds:.2f} times the time, {peak:.2f} times the memory"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shapes", default=SHAPES, help="ROWSxCOLUMNS, with commas between")
    parser.add_argument("--overhead", type=int, default=50_000, help="rows to time the verdict and report on, or 0")
    parser.add_argument("--folder", type=Path, help="keep the tables here, for the next run")
    parser.add_argument("--effort", type=float, default=1.0)
    given = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = given.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        print("| Rows | Columns | Judged by | Seconds | Peak GB | Gini | Ridge's Gini |\n|---|---|---|---|---|---|---|")
        costs = {}
        for shape in filter(None, given.shapes.split(",")):
            rows, width = map(int, shape.split("x"))
            seconds, peak, result = measure_fit(write_table(folder, rows, width), given.effort)
            costs[rows, width] = seconds, peak
            ginis = " | ".join(f"{result['comparison'][name]['gini']:.3f}" for name in ("formula", "ridge"))
            print(f"| {rows:,} | {width:,} | {result['design']} | {seconds:.1f} | {peak:.2f} | {ginis} |", flush=True)
        print("", *growth(costs), sep="\n")
        if given.overhead:
            search, rest, report = measure_overhead(write_table(folder, given.overhead, 20), given.effort)
            print(
                f"\n{given.overhead:,} rows: reading and search {search:.1f} s; baselines and verdict "
                f"{rest:.1f} s; report {report:.1f} s. Together they add {(rest + report) / search:.0%}."
            )


if __name__ == "__main__":
    main()

"""The runner's own cost, and what a second worker gains: `python -m experiments.speed.runner`."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
lazy from distributed import Client

from genmodel.runner import Data, Fitted, Trial, experiment
from genmodel.runner.fingerprint import PACKAGE
from genmodel.runner.markdown import markdown


def first_column(trial: Trial) -> Fitted:
    """A method that costs nothing, so that all the time is the runner's."""
    return Fitted(lambda frame: frame["a"], size=1)


def table(rows: int) -> Data:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 5)), columns=list("abcde"))
    return Data(frame, frame.a * frame.b + np.maximum(frame.c, 0) + random.logistic(size=rows) > 0)


@contextmanager
def cluster(count: int) -> Iterator[tuple[str, list[subprocess.Popen[bytes]]]]:
    """A Dask scheduler's address, and its worker processes: all on loopback, each in a folder of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        processes: list[subprocess.Popen[bytes]] = []

        def start(*arguments: str) -> None:
            folder = tempfile.mkdtemp(dir=scratch)
            shutil.copytree(PACKAGE, Path(folder, "genmodel"))  # as if installed on another machine
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
            # Dask serves HTTP even with the dashboard off, by default on every interface.
            command += ["--dashboard-address", "127.0.0.1:0"]
            environment = os.environ | {"PYTHONPATH": "", "DASK_TEMPORARY_DIRECTORY": folder}
            processes.append(subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL))

        file = str(Path(scratch, "scheduler.json"))
        try:
            start("scheduler", "--port", "0", "--scheduler-file", file)
            for _ in range(count):
                start("worker", "--scheduler-file", file, "--nthreads", "1", "--no-nanny")
            deadline = time.monotonic() + 120
            while not Path(file).exists():
                if processes[0].poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("the Dask scheduler did not start")
                time.sleep(0.05)
            with Client(scheduler_file=file, set_as_default=False) as client:
                client.wait_for_workers(count, timeout=120)
                address = client.scheduler.address
            yield address, processes[1:]
        finally:
            for process in processes:
                process.kill()
                process.wait()


def timed(plan: dict[str, Any], **where: Any) -> float:
    """All of a fresh experiment: checking the plan, starting local workers, the runs, the summary and its plots."""
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        results = experiment(plan, out, **where)
        if len(results.failed):
            raise click.ClickException(results.failed["error"].iloc[0])
        return time.perf_counter() - start


@click.command()
@click.option("--tiny", default=1000, show_default=True, help="Runs that do nothing, for the overhead.")
@click.option("--searches", default=40, show_default=True, help="Default searches on 5,000 rows, for the speed-up.")
@click.option("--dask/--no-dask", default=True, help="Time a cluster on loopback too.")
def main(tiny: int, searches: int, dask: bool) -> None:
    """Give it two idle cores."""
    idle = {"data": {"t": table(200)}, "settings": {"s": {"method": first_column}}, "seeds": tiny, "baseline": False}
    busy = {"data": {"t": table(5000)}, "seeds": searches, "baseline": False}
    timed(idle | {"seeds": 1}, workers=0)  # the client's imports would count against whichever came first
    rows = [("local", count, timed(idle, workers=count), timed(busy, workers=count)) for count in (1, 2)]
    for count in (1, 2) if dask else ():
        with cluster(count) as (address, _):
            rows.append(("dask", count, timed(idle, scheduler=address), timed(busy, scheduler=address)))
    figures = pd.DataFrame(rows, columns=["on", "workers", "ms a tiny run", "seconds for the searches"])
    figures["ms a tiny run"] *= 1000 / tiny
    seconds = figures["seconds for the searches"]
    figures["speed-up"] = seconds.groupby(figures["on"]).transform("first") / seconds
    click.echo(markdown(figures, default=".2f"))


if __name__ == "__main__":
    main()

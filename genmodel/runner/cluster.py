"""Runs on a Dask cluster, whose workers need genmodel and nothing of the client's disk."""

import logging
from collections.abc import Generator, Mapping, Sequence
from importlib.util import find_spec
from threading import Lock

lazy from dask import delayed
lazy from distributed import Client, as_completed
lazy from distributed.utils import silence_logging_cmgr

from genmodel.errors import GenmodelError
from genmodel.runner import fingerprint
from genmodel.runner.data import Data
from genmodel.runner.run import Finished, Run, execute, failure

CONNECT_SECONDS = 10  # to wait for the scheduler
# Thread limits, warnings and stock DEAP operators' random numbers all belong to the whole process.
_one_at_a_time = Lock()


def run_on_dask(runs: Sequence[Run], data: Mapping[str, Data], scheduler: str) -> Generator[tuple[Run, Finished]]:
    """Each run as it finishes. The scheduler hands a lost worker's run to another."""
    if find_spec("distributed") is None:
        raise GenmodelError("a scheduler needs Dask: pip install 'genmodel[dask]'")
    try:
        client = Client(scheduler, set_as_default=False, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise GenmodelError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        # Tables go as tasks, not by scatter: the scheduler then keeps them, and they survive the worker that held them.
        tables = {
            name: client.compute(delayed(data[name], name=f"table-{data[name].fingerprint}", traverse=False))
            for name in {run.data for run in runs}
        }
        source = fingerprint.source()
        pending = {client.submit(_execute, run, tables[run.data], source, key=f"run-{run.key}"): run for run in runs}
        for future in as_completed(list(pending), loop=client.loop):
            if future.status not in ("finished", "error"):
                with silence_logging_cmgr(logging.CRITICAL):  # Dask logs a traceback as it gives up reconnecting
                    client.close()
                raise GenmodelError(f"lost the Dask scheduler at {scheduler}; finished runs are kept")
            try:
                finished = future.result()
            except Exception as error:  # the run killed each worker that tried it, or could not be unpacked there
                finished = failure(error)
            yield pending.pop(future), finished
            future.release()


def _execute(run: Run, data: Data, source: str) -> Finished:
    if source != fingerprint.LOADED:
        return failure("the worker's copy of genmodel differs from the client's")
    with _one_at_a_time:
        return execute(run, data)

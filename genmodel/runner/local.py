"""Runs on this machine's cores."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait

from joblib.externals.loky import ProcessPoolExecutor

from genmodel.runner.data import Data
from genmodel.runner.run import Finished, Run, execute, failure

_held: dict[str, Data] = {}  # in a worker: the data set that it was last sent


def run_locally(runs: Sequence[Run], data: Mapping[str, Data], workers: int) -> Generator[tuple[Run, Finished]]:
    """Each run as it finishes. With no workers, they are run in this process."""
    if not workers:
        yield from ((run, execute(run, data[run.data])) for run in runs)
        return
    waiting = deque(runs)
    pool = [_Worker() for _ in runs[:workers]]
    busy: dict[Future[Finished | None], tuple[_Worker, Run]] = {}

    def feed(worker: _Worker) -> None:
        if waiting:
            run = waiting.popleft()
            busy[worker.submit(run, data[run.data])] = worker, run

    try:
        for worker in pool:
            feed(worker)
        while busy:
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                worker, run = busy.pop(future)
                try:
                    finished = future.result()
                except BrokenExecutor:
                    finished = failure("the worker process died: it crashed, was killed or ran out of memory")
                    worker.stop()
                if finished is None:  # the pool replaces a process whose memory has grown, and the new one has no rows
                    busy[worker.submit(run, data[run.data], resend=True)] = worker, run
                    continue
                feed(worker)
                yield run, finished
    finally:
        for worker in pool:
            worker.stop()


class _Worker:
    """A pool of one process, so that a crash is pinned on its run and costs no other."""

    def __init__(self) -> None:
        self._executor: ProcessPoolExecutor | None = None
        self._holds: str | None = None

    def submit(self, run: Run, data: Data, resend: bool = False) -> Future[Finished | None]:
        if self._executor is None:
            self._executor = ProcessPoolExecutor(1, initializer=_start, initargs=(os.getpid(),))
        held, self._holds = self._holds, run.data
        return self._executor.submit(_execute, run, None if held == run.data and not resend else data)

    def stop(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
        self._executor = self._holds = None


def _start(parent: int) -> None:
    """Ctrl-C is the parent's to handle, and a worker does not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _execute(run: Run, data: Data | None) -> Finished | None:
    if data is not None:
        _held.clear()
        _held[run.data] = data
    return execute(run, _held[run.data]) if run.data in _held else None

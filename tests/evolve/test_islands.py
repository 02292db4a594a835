"""The second island's worker hides no failure."""

import os
import sys
import time
from types import SimpleNamespace

import pytest

from genmodel.evolve import Options
from genmodel.evolve.budget import Budget, Clock, Start
from genmodel.evolve.strategies import islands

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks a worker")


def migrants(evolve, monkeypatch):
    monkeypatch.setattr(islands, "effective_n_jobs", lambda jobs: 2)
    monkeypatch.setattr(islands, "_can_fork", lambda: True)
    arrived, island = [], islands.Island()
    strategy = SimpleNamespace(island_task=lambda: SimpleNamespace(evolve=evolve), migrate=arrived.extend)
    with island.running(Options(), Budget(Options(), Clock(None, time.perf_counter()), 1, Start(0, 0, 0), 1)):
        island.start(strategy, 0)
        island.collect(strategy, 1)
    return arrived


def test_an_error_in_the_worker_is_raised(monkeypatch):
    parent = os.getpid()
    with pytest.raises(ZeroDivisionError):
        migrants(lambda work, seconds: [1 / (os.getpid() == parent)], monkeypatch)


def test_a_worker_that_dies_is_reported_and_its_work_is_done(monkeypatch):
    parent = os.getpid()
    with pytest.warns(RuntimeWarning, match="second process died"):
        assert migrants(lambda work, seconds: ["term"] if os.getpid() == parent else os._exit(1), monkeypatch) == [
            "term"
        ]

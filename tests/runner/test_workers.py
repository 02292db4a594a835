"""Real processes: local workers, a client that is killed, and a Dask cluster on loopback."""

import os
import socket
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

from experiments.speed.runner import cluster, first_column, table
from genmodel import GenmodelError, experiment

SAME = ["data", "setting", "seed", "gini", "lift_10", "size", "formula", "key"]


@pytest.fixture
def plan(tmp_path):
    """Its table and its method are in files that only the client can see."""
    data = table(200)
    data.frame.assign(y=data.target).to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "mine.py").write_text(
        "import time\n"
        "lazy import os\n"
        "lazy import xml.dom.minidom\n"
        "lazy from math import floor\n"
        "from genmodel.runner import Fitted\n"
        "def slow(trial):\n"
        "    time.sleep(0.1 * floor(1.5))\n"
        "    xml.dom.minidom.parseString('<a/>')\n"
        "    return Fitted(lambda frame: frame['c'], columns={'pid': os.getpid()})\n"
    )
    (tmp_path / "plan.toml").write_text(
        'code = "mine.py"\nseeds = 4\n[data.t]\nfile = "table.csv"\ntarget = "y"\n'
        '[settings.quick]\npopulation = 10\ngenerations = 2\nstyle = "free"\n[settings.slow]\nmethod = "slow"\n'
    )
    return tmp_path / "plan.toml"


def test_a_worker_that_has_lost_its_rows_is_sent_them_again(tmp_path):
    def forget(trial):
        sys.modules["genmodel.runner.local"]._held.clear()  # as when the pool replaces a process that has grown
        return first_column(trial)

    plan = {"seeds": 3, "baseline": False, "data": {"t": table(200)}, "settings": {"s": {"method": forget}}}
    assert experiment(plan, tmp_path, workers=1).runs["gini"].notna().tolist() == [True] * 3


def test_a_crashed_worker_costs_only_its_run(tmp_path):
    def crash(trial):
        return first_column(trial) if trial.seed else os._exit(9)

    plan = {"data": {"t": table(100)}, "settings": {"s": {"method": crash}}, "baseline": False}
    plan["data"]["u"] = {"file": table(60).frame.assign(y=table(60).target), "target": "y", "seeds": [1, 2]}
    runs = experiment(plan | {"seeds": 3}, tmp_path / "two", workers=2).runs
    assert runs.error.notna().tolist() == [True, False, False, False, False]
    assert "died" in runs.error[0]
    assert (
        runs.gini[1:].tolist() == experiment(plan | {"seeds": [1, 2]}, tmp_path / "here", workers=0).runs.gini.tolist()
    )


def test_a_killed_experiment_loses_no_run_repeats_none_and_leaves_no_process(plan, tmp_path):
    command = [sys.executable, "-m", "genmodel", "experiment", plan, "--out", tmp_path / "out", "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as client:
        assert any(line.startswith("[4/12]") for line in client.stderr)
        children = psutil.Process(client.pid).children()
        client.kill()
    stored = {path: path.stat().st_mtime_ns for path in (tmp_path / "out" / "runs").glob("?" * 20 + ".json")}
    assert 4 <= len(stored) < 12

    lines = []
    resumed = experiment(plan, tmp_path / "out", workers=0, progress=lines.append)
    assert len(lines) - 1 == 12 - len(stored)
    assert stored == {path: path.stat().st_mtime_ns for path in stored}
    pd.testing.assert_frame_equal(resumed.runs[SAME], experiment(plan, tmp_path / "whole", workers=0).runs[SAME])

    deadline = time.monotonic() + 20
    while alive := [child for child in children if _running(child)]:
        assert time.monotonic() < deadline, alive
        time.sleep(0.1)


def _running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_dask_gives_the_same_results_though_a_worker_is_killed(plan, tmp_path):
    lines = []
    with cluster(2) as (address, workers):

        def kill_one(line):
            lines.append(line)
            if line.startswith("[5/"):
                workers[0].kill()

        listening = [
            c.laddr.ip for w in workers for c in psutil.Process(w.pid).net_connections() if c.status == "LISTEN"
        ]
        assert set(listening) == {"127.0.0.1"}
        remote = experiment(plan, tmp_path / "remote", scheduler=address, progress=kill_one)
        assert workers[0].wait() and workers[1].poll() is None
    assert len(lines) == 13 and remote.failed.empty
    assert set(remote.runs.pid.dropna()) <= {worker.pid for worker in workers}
    local = experiment(plan, tmp_path / "local", workers=0)
    pd.testing.assert_frame_equal(remote.runs[SAME], local.runs[SAME])
    pd.testing.assert_frame_equal(remote.history.drop(columns="seconds"), local.history.drop(columns="seconds"))
    for model in local.runs.model.dropna():
        assert (remote.folder / model).read_text() == (local.folder / model).read_text()


def test_an_absent_scheduler_gets_one_line(plan, tmp_path, monkeypatch):
    monkeypatch.setattr("genmodel.runner.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held, and never listened on
        with pytest.raises(GenmodelError, match="cannot reach a Dask scheduler"):
            experiment(plan, tmp_path / "out", scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}")


def test_a_worker_with_other_code_refuses():
    from genmodel.runner.cluster import _execute

    assert "differs" in _execute(None, None, "another version").row["error"]

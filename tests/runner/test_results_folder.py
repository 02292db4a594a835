"""An experiment replaces its own reports, and no other file."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import genmodel
from experiments.speed.runner import first_column, table
from genmodel import GenmodelError, experiment
from genmodel.report.figure import Figure
from genmodel.runner import outputs, plots

RELEASED = Path(__file__).with_name("released_results")  # one brief search, as the first release stored it


def plan(**entries):
    return {"data": {"t": table(60)}, "settings": {"s": {"method": first_column}}, "seeds": 1} | entries


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["runs.csv", "history.csv", "tests.csv", "recurrence.csv", "summary.md", "growth.png"])
def test_a_file_of_the_users_stops_it_before_any_run(tmp_path, name):
    (tmp_path / name).write_text("data,my notes\n")
    with pytest.raises(GenmodelError, match=f"{name}: it is not an experiment's report"):
        experiment(plan(), tmp_path, workers=0)
    assert contents(tmp_path) == {name: b"data,my notes\n"}


def test_an_input_is_kept_though_it_looks_like_a_report_and_has_another_name(tmp_path):
    frame = table(60).frame.set_axis(["data", "setting", "seed", "a", "y"], axis=1)
    frame.to_csv(tmp_path / "history.csv", index=False)
    (tmp_path / "link.csv").symlink_to("history.csv")
    before = contents(tmp_path)
    with pytest.raises(GenmodelError, match="already uses that file"):
        experiment(plan(data={"t": {"file": tmp_path / "link.csv", "target": "y"}}), tmp_path, workers=0)
    assert contents(tmp_path) == before


def test_a_file_that_appears_during_the_runs_is_kept(tmp_path):
    with pytest.raises(GenmodelError, match=r"summary\.md"):
        experiment(plan(), tmp_path, workers=0, progress=lambda line: (tmp_path / "summary.md").write_text("mine"))
    assert (tmp_path / "summary.md").read_text() == "mine"
    assert len(list(tmp_path.glob("runs/*.scores.npy"))) == 2


def test_it_shares_a_folder_with_other_files_and_knows_its_own(tmp_path):
    (tmp_path / "notes.md").write_text("mine")
    experiment(plan(), tmp_path, workers=0)
    plots.save(Figure((1, 1)), tmp_path / "growth.png")
    (tmp_path / "summary.md").unlink()
    assert len(experiment(plan(seeds=2), tmp_path, workers=0).runs) == len(pd.read_csv(tmp_path / "runs.csv")) == 4
    assert (tmp_path / "notes.md").read_text() == "mine"
    Figure((1, 1)).savefig(tmp_path / "growth.png")
    with pytest.raises(GenmodelError, match=r"growth\.png"):
        outputs.require_replaceable(tmp_path, [])


def test_a_folder_of_the_first_release_is_taken_up_and_its_models_open(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "results")
    old, stored = pd.read_csv(folder / "runs.csv").dropna(subset="model"), contents(folder / "runs")
    assert experiment(plan(), folder, workers=0).failed.empty
    assert stored.items() < contents(folder / "runs").items()
    assert [str(genmodel.load(folder / path).formula) for path in old.model] == old.formula.tolist() != []


def test_names_are_not_live_in_a_spreadsheet(tmp_path):
    experiment(plan(settings={"=1+1": {"method": first_column}}, baseline=False), tmp_path, workers=0)
    assert pd.read_csv(tmp_path / "runs.csv").setting.tolist() == ["'=1+1"]

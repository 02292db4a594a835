from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import genmodel
from experiments.speed.runner import first_column, table
from genmodel import GenmodelError, GenmodelWarning, experiment
from genmodel.cli import main
from genmodel.evolve import search
from genmodel.runner import Data, Fitted, Trial, fingerprint
from genmodel.runner.methods import SEARCH_OPTIONS, search_options
from genmodel.runner.plan import read_plan

QUICK = {"population": 10, "generations": 3, "style": "free"}
PLAN = """
seeds = 2
[data.loans]
file = "loans.csv"
target = "status"
positive = "bad"
[settings.quick]
population = 10
generations = 3
style = "free"
"""


@pytest.fixture
def folder(tmp_path):
    data = table(200)
    data.frame.assign(status=np.where(data.target, "bad", "good")).to_csv(tmp_path / "loans.csv", index=False)
    return tmp_path


def run(plan, out, **where):
    """The results, and how many runs were carried out."""
    lines = []
    return experiment(plan, out, progress=lines.append, **{"workers": 0} | where), len(lines) - 1


def run_file(folder, text):
    (folder / "plan.toml").write_text(text)
    return run(folder / "plan.toml", folder / "out")


def own(*methods, **entries):
    settings = {method.__name__: {"method": method} for method in methods}
    return {"data": {"t": table(100)}, "settings": settings, "seeds": 2, "baseline": False} | entries


@pytest.mark.pictures
def test_the_command_writes_rows_histories_models_and_a_summary(folder):
    (folder / "plan.toml").write_text(PLAN.replace("settings.quick", 'settings."$\\\\x$ | <b>"'))
    out = folder / "out"
    done = CliRunner().invoke(main, ["experiment", str(folder / "plan.toml"), "--out", str(out), "--workers", "0"])
    assert done.exit_code == 0, done.output
    runs, history = pd.read_csv(out / "runs.csv"), pd.read_csv(out / "history.csv")
    assert list(zip(runs.setting, runs.seed)) == [(name, seed) for seed in (0, 1) for name in (r"$\x$ | <b>", "linear")]
    assert history.groupby("seed").gen.nunique().ge(3).tolist() == [True, True]
    assert r"\$\\x\$ \| \<b>" in (out / "summary.md").read_text()
    assert {path.stem for path in out.glob("*.png")} == {"convergence", "growth", "by_size", "by_time"}

    loans = pd.read_csv(folder / "loans.csv")
    _, held_out = train_test_split(loans, test_size=0.3, random_state=1, stratify=loans.status == "bad")
    model = genmodel.load(out / runs.model[2])
    assert (model.target, model.event, str(model.formula)) == ("status", "bad", runs.formula[2])
    assert runs.gini[2] == pytest.approx(2 * roc_auc_score(held_out.status == "bad", model.score(held_out)) - 1)


def test_only_what_changed_is_run_again(folder):
    first, count = run_file(folder, PLAN)
    assert count == 4
    again, count = run_file(folder, PLAN)
    assert count == 0
    pd.testing.assert_frame_equal(again.runs, first.runs)
    pd.testing.assert_frame_equal(again.history, first.history)
    assert run_file(folder, PLAN.replace("quick", "renamed"))[1] == 0
    assert run_file(folder, PLAN.replace("seeds = 2", "seeds = 3"))[1] == 2
    assert run_file(folder, PLAN + "crossover = 0")[1] == 2
    assert run_file(folder, "holdout = 0.4" + PLAN)[1] == 4
    assert run_file(folder, PLAN.replace('"bad"', '"good"'))[1] == 4
    loans = pd.read_csv(folder / "loans.csv")
    loans.loc[7, "e"] += 1e-6
    loans.to_csv(folder / "loans.csv", index=False)
    assert run_file(folder, PLAN)[1] == 4


def test_a_change_to_genmodel_spares_only_the_methods_that_do_not_use_it(tmp_path, monkeypatch):
    def wrapped(trial):
        return genmodel.runner.linear(trial)

    plan = own(first_column, wrapped, baseline=True, seeds=1)
    before, _ = run(plan, tmp_path)
    monkeypatch.setattr(fingerprint, "PACKAGE", tmp_path)  # as if edited
    after, count = run(plan, tmp_path)
    assert count == 2
    assert (before.runs.key == after.runs.key).tolist() == [True, False, False]


@pytest.mark.parametrize("suffix", [".json", ".scores.npy", ".model.json"])
def test_a_run_with_a_file_missing_is_done_again(tmp_path, suffix):
    plan = own(settings={"quick": QUICK}, seeds=1)
    key = run(plan, tmp_path)[0].runs.key[0]
    (tmp_path / "runs" / f"{key}{suffix}").unlink()
    assert run(plan, tmp_path)[1] == 1


def test_failures_are_recorded_and_tried_again_while_the_rest_go_on(tmp_path):
    def fragile(trial):
        return Fitted(lambda frame: frame["b"] * (1 // trial.seed))

    def blank(trial):
        return Fitted(lambda frame: frame["b"] * np.nan)

    results, _ = run(own(first_column, fragile, blank), tmp_path)
    assert results.failed.error.tolist() == [
        "ZeroDivisionError: division by zero",
        *["30 held-out scores are blank or infinite"] * 2,
    ]
    assert "in <lambda>" in (tmp_path / "runs" / f"{results.runs.key[1]}.error.txt").read_text()
    assert results.summary.by_data.loc["t", "first_column"] == results.runs.gini[3]  # the split that both finished
    assert run(own(first_column, fragile, blank), tmp_path)[1] == 3
    assert len(run(own(blank), tmp_path)[0].failed) == 2


def test_stored_only_runs_nothing(tmp_path):
    with pytest.raises(GenmodelError, match="holds no run"):
        run(own(first_column), tmp_path, stored_only=True)
    run(own(first_column), tmp_path)
    results, count = run(own(first_column, seeds=5), tmp_path, stored_only=True)
    assert (count, results.runs.seed.tolist()) == (0, [0, 1])


def test_a_plan_brings_its_own_methods_columns_fitness_and_callback(folder):
    (folder / "mine.py").write_text(
        "import genmodel.measure\n"
        "from genmodel.runner import Fitted\n"
        "ranking = genmodel.Objective(genmodel.measure.auc, maximize=True)\n"
        "def stop(generation): return True\n"
        "def one(trial, name):\n"
        "    return Fitted(lambda frame: frame[name], columns={'rows': len(trial.frame), 'seed': 9})\n"
    )
    extra = 'objective = "ranking"\nmax_terms = 1\ncallback = "stop"\n[settings.c]\nmethod = "one"\nname = "c"'
    plan = 'code = "mine.py"\nbaseline = false\nmeasure = "rows"' + PLAN + extra
    results, _ = run_file(folder, plan)
    assert results.runs.stopped.dropna().tolist() == ["callback"] * 2
    assert results.runs.seed.tolist() == [0, 0, 1, 1]
    assert results.summary.by_data.to_dict() == {"c": {"loans": 140}}
    (folder / "mine.py").write_text((folder / "mine.py").read_text().replace("frame[name]", "-frame[name]"))
    changed, count = run_file(folder, plan)
    assert count == 2
    assert changed.runs.gini[1] == pytest.approx(-results.runs.gini[1])


def test_every_option_reaches_the_search_and_each_run_has_its_own_checkpoint(tmp_path, monkeypatch):
    given = QUICK | {"objective": "lift", "depth": 0.25, "max_nodes": 20, "max_terms": 3, "primitives": ["+", "*"]}
    given |= {
        "effort": 2,
        "max_time": 9,
        "increasing": ["a"],
        "decreasing": ["b"],
        "start": "c",
        "seed": 7,
        "n_jobs": 2,
        "style": "plain",
        "lock": ["a > 0"],
        "ban": ["a:b"],
        "steps": True,
        "neutral_blanks": True,
    }
    given |= {
        "tournament": 1,
        "crossover": 0,
        "customize": id,
        "callback": callable,
        "checkpoint": str(tmp_path / "saved"),
    }
    assert {*given, "form", "params"} == set(SEARCH_OPTIONS)
    seen, real = [], search
    monkeypatch.setattr(
        "genmodel.workflow.method.search",
        lambda rows, options, _: seen.append(options) or real(rows, search_options(QUICK)),
    )
    runs = run(own(settings={"all": given}), tmp_path)[0].runs
    assert seen == [search_options(given | {"checkpoint": tmp_path / "saved" / key}) for key in runs.key]
    assert runs[["lift_10", "lift_20", "lift_25"]].notna().all(axis=None)


def test_groups_stay_whole_and_weights_count(tmp_path):
    frame = pd.DataFrame({"a": np.arange(90.0) % 30})
    data = Data(frame, frame.a**2, weights=1 + frame.a.to_numpy(), groups=np.arange(90) % 30)
    train, test = data.split(0.3, 0)
    assert not set(frame.a[train]) & set(frame.a[test])
    rmse = np.sqrt(np.average((frame.a**2 - frame.a)[test] ** 2, weights=1 + frame.a[test]))
    assert run(own(first_column, data={"t": data}), tmp_path)[0].runs.rmse[0] == pytest.approx(rmse)


def test_a_method_and_its_saved_model_get_the_data_sections_reading_and_weights(tmp_path):
    def seen(trial):
        return Fitted(lambda frame: frame["c"], columns={"kind": trial.weight_kind, "codes": trial.codes["a"]})

    frame = table(200).frame.round(2).assign(n=1 + np.arange(200) % 3)
    frame = frame.assign(y=3 * frame.a + 3 * frame.b + frame.c)
    frame.loc[:9, "a"], frame.loc[10:19, "b"] = 98, -999
    section = {"file": frame, "target": "y", "weight": "n", "weight_kind": "count", "code": "a=98", "blank": -999}
    runs = run(own(data={"t": section}, settings={"seen": {"method": seen}, "q": QUICK}, seeds=1), tmp_path)[0].runs
    assert runs.error.dropna().tolist() == []
    assert (runs.kind[0], runs.codes[0]) == ("count", [98])
    model = genmodel.load(tmp_path / runs.model[1])
    assert "b" in model.formula.columns and (model.roles.weight, model.roles.weight_kind) == ("n", "count")
    np.testing.assert_array_equal(model.score(frame[10:20]), model.score(frame[10:20].assign(b=np.nan)))
    other = own(seen, data={"t": section | {"weight_kind": "relative"}}, seeds=1)
    assert run(other, tmp_path)[1] == 1


def test_data_and_trials_are_rows_that_keep_their_own_fields():
    frame = pd.DataFrame({"a": [1.0, 2.0, 3.0]})
    data = Data(frame, [0, 1, 2], [1, 2, 3], None, [7], ("y", None), weight_kind="count").take(np.arange(2))
    assert (data.binary, data.seeds, data.weight_kind, data.weights.tolist()) == (False, [7], "count", [1, 2])
    trial = Trial("t", frame, np.arange(3.0), False, None, None, 5, 2, "key").take(np.arange(2))
    assert (trial.data, len(trial), trial.seed, trial.threads, trial.key) == ("t", 2, 5, 2, "key")


def test_a_method_may_be_imported_lazily_and_a_missing_package_is_named(folder):
    (folder / "mine.py").write_text(
        "lazy import absent_package\n"
        "lazy from genmodel.runner import linear as ridge\n"
        "def broken(trial): return absent_package.fit(trial)\n"
    )
    plan = 'code = "mine.py"\nbaseline = false' + PLAN.partition("population")[0]
    assert run_file(folder, plan + 'method = "ridge"')[0].runs.gini.notna().all()
    with pytest.raises(GenmodelError, match=r"settings\.quick: .* not installed: .*absent_package"):
        run_file(folder, plan + 'method = "broken"')


def test_copies_are_held_out_together_unless_the_rows_are_called_independent():
    data = table(100)
    section = {"file": pd.concat([data.frame.assign(y=data.target)] * 3), "target": "y"}
    with pytest.warns(GenmodelWarning, match="not independent"):
        copies = read_plan(own(first_column, data={"t": section})).data["t"]
    train, test = copies.split(0.3, 0)
    assert not set(train % 100) & set(test % 100)
    assert read_plan(own(first_column, data={"t": section | {"independent": True}})).data["t"].groups is None


def test_a_time_series_is_not_said_to_be_judged_on_its_latest_rows():
    walks = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)).cumsum(axis=0), columns=["a", "y"])
    section = {"file": walks.assign(day=pd.date_range("2020-01-01", periods=500)), "target": "y"}
    with pytest.warns(GenmodelWarning) as caught:
        read_plan(own(first_column, data={"t": section}))
    said = " ".join(str(warning.message) for warning in caught)
    assert "Splits are random" in said and "latest" not in said


def test_a_table_is_screened_as_fit_screens_it(tmp_path):
    data = table(200)
    frame = data.frame.assign(y=data.target, row=np.arange(1, 201))
    with pytest.warns(GenmodelWarning, match="left out row"):
        run(own(first_column, data={"t": {"file": frame, "target": "y"}}), tmp_path)
    with pytest.raises(GenmodelError, match="paid"):
        run(
            own(first_column, data={"t": {"file": frame.assign(paid=frame.y * (5 + frame.a)), "target": "y"}}), tmp_path
        )


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (PLAN + "max_node = 5", "settings.quick: unknown option 'max_node': did you mean 'max_nodes'"),
        (PLAN + "max_nodes = 0", "max_nodes must be a whole number"),
        (PLAN + "primitives = ['sine']", "unknown primitive 'sine'"),
        (PLAN + "primitives = 3", "primitives must be a name or a list of names, not 3"),
        (PLAN + "increasing = ['z']", "settings.quick on data.loans: unknown column 'z'"),
        (PLAN + "start = 'a +'", "settings.quick on data.loans"),
        (PLAN + "method = 'forest'", "unknown method 'forest'"),
        (PLAN + "method = 'linear'", "cannot be called with these options"),
        (PLAN + "callback = 'watch'", "unknown function for callback 'watch'"),
        (PLAN + "[settings.linear]", "the baseline's"),
        (PLAN + "[data.second]\nfile = 'absent.csv'\ntarget = 'y'", "data.second: .*absent.csv"),
        (PLAN + "[data.second]\nfile = 'loans.csv'", "data.second: target is missing"),
        (PLAN + "[[data", "not a TOML file"),
        (PLAN.replace('"status"', '"state"'), "data.loans: .*'state'"),
        (PLAN.replace("seeds = 2", "seed = 2"), "did you mean 'seeds'"),
        (PLAN.replace("seeds = 2", "seeds = [1, 1]"), "listed twice"),
        (PLAN.replace("seeds = 2", "seeds = 0"), "seeds must be"),
        (PLAN.replace("seeds = 2", "seeds = 20240101"), "the limit is 100,000"),
        ("holdout = 30" + PLAN, "holdout must be a share of the rows, such as 0.3, not 30"),
        ("holdout = 0.001" + PLAN, "data.loans: too few rows"),
        ("measure = 'rmse'" + PLAN, "unknown measure 'rmse'"),
        ("code = 'absent.py'" + PLAN, "cannot load the code"),
        ("code = [-999]" + PLAN, r"a column's codes go in \[data.NAME\]"),
        ("threads = true" + PLAN, "threads must be a whole number of at least 1, not True"),
        ("baseline = 'no'" + PLAN, "baseline must be true or false"),
        (PLAN.replace("free", "short"), "settings.quick: unknown style 'short'"),
        (PLAN.replace("positive", "weight_kind"), "data.loans: .*count or relative"),
        (PLAN.replace("positive", "header_row"), "data.loans: header_row cannot be 'bad'"),
        (PLAN.replace('positive = "bad"', "drop = 3"), "drop must be a name or a list of names"),
        ("data = 'loans.csv'", "named sections"),
        ("", "has no data"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_mistake_is_reported_before_anything_runs(folder, plan, message):
    with pytest.raises(GenmodelError, match=message):
        run_file(folder, plan)
    assert not (folder / "out").exists()


def test_an_unusable_folder_is_refused(folder):
    with pytest.raises(GenmodelError, match="cannot write"):
        run(own(first_column), folder / "loans.csv")


def test_the_example_plan_is_sound():
    plan = read_plan(Path(__file__).parents[2] / "experiments" / "plans" / "abalone.toml")
    assert (len(plan.data["rings"].frame), len(plan.settings)) == (4177, 5)

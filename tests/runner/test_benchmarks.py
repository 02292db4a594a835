"""One small case of each script in `experiments`."""

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

from experiments.accuracy import operon_environment, peers, race_gplearn, race_operon, ranking, srbench, suite
from experiments.speed import interfaces, scale
from experiments.speed import runner as runner_speed
from genmodel import Formula, experiment
from genmodel.runner import Fitted, Trial
from genmodel.runner.methods import search_options

needs_operon = pytest.mark.skipif(not operon_environment.folder().exists(), reason="a benchmark makes its environment")


@pytest.fixture
def folder(tmp_path):
    frame = interfaces.customers(300)[["amount_0", "amount_1", "amount_2", "region", "bad"]]
    frame["bad"] = (frame["amount_0"] > frame["amount_1"]).astype(int)
    frame["region"] = frame["region"].cat.rename_categories({"north": "NA"})
    frame.rename(columns={"bad": "target"}).to_csv(tmp_path / "loans.csv.gz", index=False)
    (tmp_path / "index.csv").write_text("name,rows\nloans,300\n")
    return tmp_path


def call(script, folder, *options):
    done = CliRunner().invoke(script.main, [str(folder), f"--out={folder / 'out'}", "--workers=0", *options])
    assert done.exit_code == 0, done.output
    name = "benchmark" if script is ranking else script.__name__.rpartition(".")[2]
    return pd.read_csv(folder / "out" / f"{name}.csv"), done.stdout


def test_the_splits_are_scikit_learns(folder):
    assert list(suite.tables(folder)) == ["loans"]
    data = suite.load(folder / "loans.csv.gz")
    assert list(data.seeds) == [0, 1, 2] and "NA" in data.frame["region"].cat.categories
    expected = train_test_split(data.frame, test_size=0.3, random_state=2, stratify=data.target)
    assert [rows.tolist() for rows in data.split(0.3, 2)] == [part.index.tolist() for part in expected]


def test_the_benchmark_writes_tables_and_plots(folder, monkeypatch):
    for name, setting in ranking.SETTINGS.items():
        if "method" not in setting:
            search_options(setting)  # is valid
            monkeypatch.setitem(ranking.SETTINGS, name, setting | {"population": 6, "generations": 1})
    settings = "--settings=genmodel,free,for_lift_10,linear,unpenalised"
    runs, page = call(ranking, folder, settings, "--seed=10", "--splits=1")
    assert len(runs) == 5 and set(runs.seed) == {10} and runs.lift_20.notna().all()
    assert f"{runs.gini[0]:.4f}" in page and "Held-out lift_10" in page
    assert runs["style"][1] == "free" and "The style that the default took" in page
    assert (folder / "out" / "benchmark_seconds.png").exists() and (folder / "out" / "benchmark_size.png").exists()


@pytest.mark.parametrize(
    ("package", "setting"),
    [
        ("lightgbm", {"method": peers.lightgbm}),
        ("interpret", ranking.SETTINGS["ebm_additive"]),
        ("gplearn", {"method": peers.gplearn, "population_size": 200, "generations": 3}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_peer_learns_from_a_table_with_blanks_and_text(folder, package, setting):
    pytest.importorskip(package)
    plan = {"data": {"t": suite.load(folder / "loans.csv.gz", splits=1)}, "settings": {"s": setting}, "baseline": False}
    [run] = experiment(plan, folder / "out", workers=0).runs.itertuples()
    assert run.gini > 0.5 and run.size > 0, run.error


@needs_operon
def test_operon_scores_by_its_formula_in_the_tables_own_columns():
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (50, 2)), columns=["a", "b"])
    trial = Trial("t", frame, (frame.a * frame.b).to_numpy(), False)
    fitted = peers.operon(trial, prepared=False, allowed_symbols="add,mul,constant,variable", generations=3)
    np.testing.assert_allclose(fitted.score(frame), Formula.parse(fitted.formula).evaluate(frame), rtol=1e-3)
    assert np.corrcoef(fitted.score(frame), trial.target)[0, 1] > 0.95


@needs_operon
def test_the_race_holds_us_to_operons_size(folder):
    runs, page = call(race_operon, folder, "--splits=1", "--operon-time=1", "--ladder=0.1,0.05")
    assert runs.setting.tolist() == ["operon", "0.05 s", "0.1 s"] and "seconds to reach" in page
    assert runs["size"].max() == runs["size"][0]


def test_a_lucky_run_is_no_win():
    reached = pd.DataFrame([[True, False, True], [True, True, True], [True, True, False]])
    seconds = pd.DataFrame([[1.0, 2.0, 4.0]] * 3)
    np.testing.assert_array_equal(race_operon.time_to_reach(reached, seconds), [4, 1, np.nan])


def test_the_free_form_race(folder):
    pytest.importorskip("gplearn")
    runs, page = call(race_gplearn, folder, "--splits=1", "--population=30", "--generations=2")
    assert f"is {runs.seconds[1] / runs.seconds[0]:.1f} times as fast" in page


def test_a_set_counts_by_the_style_of_most_of_its_splits():
    runs = pd.DataFrame({"data": list("aaabbc"), "style": ["additive", "additive", "free", "additive", "free", "free"]})
    assert ranking.styles_taken(runs).to_numpy().tolist() == [
        ["additive", 1, "a"],
        ["plain", 0, ""],
        ["free", 2, "b, c"],
    ]


def test_srbench_gives_test_r2_beside_the_published(tmp_path, monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), columns=["a", "b"])
    for name, target in (("near", frame.a + 0.3 * frame.b), ("wrong", -frame.a)):
        frame.assign(target=target).to_csv(tmp_path / f"{name}.tsv.gz", sep="\t", index=False)
    (tmp_path / "published.csv").write_text(
        "dataset,friedman,operon,xgboost,best\nnear,True,0.5,0.4,1\nwrong,True,-1,0.2,1\n"
    )
    monkeypatch.setattr(srbench, "MOST_ROWS", 50)
    monkeypatch.setattr(srbench, "evolve", lambda trial, **_: Fitted(lambda rows: rows["a"], size=len(trial)))
    runs, page = call(srbench, tmp_path, "--seeds=11")
    _, test = train_test_split(frame, test_size=0.25, random_state=11)
    near, wrong = r2_score(test.a + 0.3 * test.b, test.a), r2_score(-test.a, test.a)
    assert runs["size"].tolist() == [50, 50] and "on 1 of 2 Friedman sets" in page
    assert f"|all(2)|median|{(near + wrong) / 2:.3f}|-0.250|" in page.replace(" ", "")
    assert f"|all(2)|mean|{near / 2:.3f}|0.250|" in page.replace(" ", "")


def test_growth_is_given_in_length_and_in_width():
    costs = {(500, 20): (2, 1), (5000, 20): (8, 2), (5000, 40): (12, 3), (9000, 50): (1, 1)}
    assert list(scale.growth(costs)) == [
        "- 500 x 20 to 5,000 x 20: 10 times the rows, 4.00 times the time, 2.00 times the memory",
        "- 5,000 x 20 to 5,000 x 40: 2 times the columns, 1.50 times the time, 1.50 times the memory",
    ]


def test_a_shortfall_is_beyond_noise_only_on_ten_splits():
    rows = [
        (data, seed, setting, gini)
        for data, count, gap in (("few", 3, 0.05), ("many", 10, 0.05), ("level", 10, 0.005))
        for seed in range(count)
        for setting, gini in (("ours", 0.5 - gap), ("linear", 0.5))
    ]
    found = ranking.shortfalls(pd.DataFrame(rows, columns=["data", "seed", "setting", "gini"]), "ours", "linear")
    assert dict(zip(found["set"], found["beyond two errors"])) == {"few": "needs ten splits", "many": "yes"}


def test_what_fails_is_not_reported_as_quick():
    plan = {"data": {"t": runner_speed.table(50)}, "settings": {"s": {"method": lambda trial: None}}}
    with pytest.raises(click.ClickException, match="returned NoneType"):
        runner_speed.timed(plan, workers=0)
    assert interfaces.command("nothing", "-c", "pass", repeats=1)[0] == "nothing"
    with pytest.raises(click.ClickException, match="broken failed"):
        interfaces.command("broken", "-c", "1 / 0", repeats=1)

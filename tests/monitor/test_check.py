import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import genmodel
from genmodel import Formula, GenmodelError, measure, table
from genmodel.cli import main
from genmodel.model import Model
from genmodel.monitor import summarize, with_accuracy
from genmodel.monitor.drift import stability
from genmodel.record.model import Version

FORMULA = Formula.parse(
    '1 - 0.001 * income + 1.5 * (late = "yes") where income: blank is 3000, held to 0..20000; late: blank is "no"'
)
SMALLER = Formula.parse("1.5 - 0.001 * income where income: blank is 3000")


def month(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"income": rng.lognormal(8, 0.4, rows).round(), "late": rng.choice(["yes", "no", "no"], rows)})
    frame.loc[rng.random(rows) < 0.03, "income"] = np.nan
    return frame.assign(status=np.where(rng.random(rows) < measure.logistic(FORMULA(frame)), "bad", "good"))


@pytest.fixture(scope="module")
def model():
    built = table.read(month(4000, 0))
    target = (built.frame.status == "bad").to_numpy(float)
    gini, smaller = (measure.gini(target, formula(built.frame)) for formula in (FORMULA, SMALLER))
    training = with_accuracy(summarize(built.frame, [FORMULA, SMALLER]), FORMULA, gini, 4000, "held out")
    front = (Version(SMALLER, measures={"gini": smaller}), Version(FORMULA))
    columns = {name: built.columns[name] for name in FORMULA.columns}
    return Model(FORMULA, columns, "status", "bad", front=front, training=training)


@pytest.fixture
def run(model, tmp_path):
    def run(frame, *options):
        model.save(tmp_path / "model.json")
        frame.to_csv(tmp_path / "next.csv", index=False)
        return CliRunner().invoke(main, ["check", str(tmp_path / "model.json"), str(tmp_path / "next.csv"), *options])

    return run


def test_a_like_month_holds(run):
    done = run(month(3000, 1))
    assert (done.exit_code, "holds" in done.output) == (0, True)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.drop(columns="status"),
        lambda frame: frame.assign(status=None),
        lambda frame: frame.assign(status="good"),
        lambda frame: frame.assign(status=frame.status.head(10)),
    ],
)
def test_nothing_holds_without_outcomes(run, change):
    done = run(change(month(3000, 1)))
    assert done.exit_code == 0
    assert "holds" not in done.output.lower()
    assert "not checked" in done.output


def test_a_changed_file(model, run):
    frame = month(2000, 2)
    shouted = genmodel.check(model, frame.assign(late=frame.late.str.upper()))
    assert (shouted.verdict, shouted.columns["late"].new_levels) == ("holds", 0)
    assert shouted.score.psi == genmodel.check(model, frame).score.psi
    yearly = frame.assign(income=frame.income * 12).drop(columns="status")
    done = run(yearly)
    assert done.exit_code == 3
    assert "OUT OF RANGE" in done.output
    share = (yearly.income > month(4000, 0).income.max()).mean()
    assert json.loads(run(yearly, "--json").stdout)["columns"]["income"]["out_of_range"] == pytest.approx(share)


def test_blanks_new_levels_and_shifts_are_counted_apart(model):
    frame = month(4000, 3)
    frame.loc[:799, "late"] = "maybe"
    frame.loc[800:1199, "late"] = None
    late = genmodel.check(model, frame).drift.loc["late"]
    assert [late.new_levels, late.blank, late.status] == [pytest.approx(0.2), 0.1, "drifted"]
    assert late.psi < 0.01
    assert "'maybe'" in late.findings[1]
    shifted = genmodel.check(model, month(4000, 3).query("late == 'yes' or income > 5000")).columns["late"]
    assert (shifted.status, shifted.new_levels) == ("drifted", 0)


def test_a_model_that_ranks_worse_has_weakened(run):
    frame = month(3000, 4)
    frame.loc[::2, "status"] = frame.status.sample(1500, random_state=0).to_numpy()
    done = run(frame, "--json")
    assert (done.exit_code, json.loads(done.stdout)["verdict"]) == (4, "weakened")


def test_a_change_of_rate_is_drift_though_the_order_is_good(model):
    frame = month(8000, 5)
    chance = measure.logistic(FORMULA(frame) - 0.7)
    found = genmodel.check(
        model, frame.assign(status=np.where(np.random.default_rng(0).random(8000) < chance, "bad", "good"))
    )
    assert found.verdict == "drifted"
    assert found.accuracy.predicted > 1.3 * found.accuracy.actual


@pytest.mark.parametrize("rows", [1, 12, 60, 400])
def test_small_files_raise_few_false_alarms(model, rows):
    verdicts = [genmodel.check(model, month(rows, seed)).exit_code for seed in range(100, 115)]
    assert np.count_nonzero(verdicts) <= 1


def test_weights_count_as_repeated_rows(model):
    frame = month(600, 6).assign(times=lambda frame: np.where(frame.late == "yes", 3, frame.index % 2))
    weighted = genmodel.check(model, frame, weight="times")
    repeated = genmodel.check(model, frame.loc[frame.index.repeat(frame.times)])
    assert weighted.accuracy.gini == pytest.approx(repeated.accuracy.gini)
    assert weighted.drift.psi.tolist() == pytest.approx(repeated.drift.psi.tolist())


def panel(customers, seed):
    return month(customers, seed).reset_index(names="customer").pipe(lambda frame: pd.concat([frame] * 12))


def test_a_customer_on_many_rows_is_one_piece_of_evidence(model):
    def width(frame, **options):
        accuracy = genmodel.check(model, frame, **options).accuracy
        return accuracy.change_high - accuracy.change_low

    frame = panel(300, 8)
    widened = np.sqrt((4000 + 3600) / (4000 + 300))  # the build is taken to be grouped alike
    assert width(frame, group="customer") == pytest.approx(widened * width(month(300, 8)))
    assert width(frame, group="customer") > 3 * width(frame)
    assert width(frame.assign(customer=np.nan), group="customer") == pytest.approx(width(frame))


def test_groups_stop_false_alarms_and_keep_true_ones(model, run):
    frames = [panel(60, seed).drop(columns="status") for seed in range(20)]
    assert sum(genmodel.check(model, frame).verdict == "drifted" for frame in frames) >= 3
    assert {genmodel.check(model, frame, group="customer").verdict for frame in frames} == {"stable"}
    done = run(frames[0].assign(income=12 * frames[0].income), "--group", "customer")
    assert (done.exit_code, "720 rows in 60 groups" in done.output) == (3, True)
    assert "fewer than 50 groups" in run(panel(30, 0).assign(w=2), "--group=customer", "--weight=w").output
    assert [run(frames[0], "--group", name).exit_code for name in ("absent", "status")] == [1, 1]


def test_a_picked_version_is_held_to_its_own_build(model):
    found = genmodel.check(model.pick(SMALLER.size), month(3000, 7).drop(columns="late"))
    assert (found.verdict, found.accuracy.basis) == ("holds", "training rows")


def test_capped_dates_past_the_build_are_out_of_range():
    built = table.read(pd.DataFrame({"opened": pd.date_range("2024-01-01", periods=300)}))
    formula = Formula.parse("opened where opened: days since 2024-01-01, held to 0..299")
    model = Model(formula, built.columns, training=summarize(built.frame, [formula]))
    found = genmodel.check(model, built.frame + pd.Timedelta(days=150)).columns["opened"]
    assert (found.out_of_range, found.status) == (0.5, "drifted")
    assert "2024-01-01 to 2024-10-26" in found.findings[0]


def test_bad_input_gets_one_line(model, run):
    done = run(month(100, 0).drop(columns="income"))
    assert (done.exit_code, len(done.output.splitlines())) == (1, 1)
    with pytest.raises(GenmodelError, match="no training summaries"):
        genmodel.check(replace(model, training={}), month(100, 0))


def test_the_stability_index():
    assert stability(np.array([0.2, 0.8]), 100, np.array([0.5, 0.5]), 100) == pytest.approx(0.3 * np.log(4))
    assert np.isfinite(stability(np.array([0.0, 1.0]), 100, np.array([1.0, 0.0]), 100))

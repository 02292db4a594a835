import numpy as np
import pandas as pd
import pytest
from described_models import model_of

import genmodel
from genmodel import GenmodelWarning, Model, measure
from genmodel.record import storage
from genmodel.record.model import Roles
from genmodel.table.options import ReadOptions


def people(count, seed, intercept=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=count)
    return pd.DataFrame({"x": x, "y": 1 * (rng.random(count) < measure.logistic(intercept + 2 * x))})


def saved(model):
    return Model(**vars(storage.loads(model.to_json())))


def test_the_weight_is_remembered_and_its_absence_is_said():
    frame = people(3000, 0).assign(w=lambda rows: np.exp(rows.x.clip(-2, 2)) * (1 + 3 * rows.y))
    model = saved(model_of("2 * x + 1.39", frame, binary=True, roles=Roles(weight="w")))
    assert (found := genmodel.check(model, frame)).verdict == "holds"
    assert found.accuracy == genmodel.check(model, frame, weight="w").accuracy
    population = frame.sample(3000, weights="w", replace=True, random_state=0)
    for rows, verdict in (frame, "holds"), (population, "holds"), (frame.assign(x=frame.x - 1), "drifted"):
        with pytest.warns(GenmodelWarning, match="fitted with the weight 'w'"):
            found = genmodel.check(model, rows.drop(columns="w"))
        assert (found.verdict, "lacks the weight" in found.sentence) == (verdict, True)


def test_a_table_of_counts_is_as_many_people():
    counts = people(20_000, 1).round().value_counts().reset_index()
    model = saved(model_of("1.8 * x", counts, binary=True, roles=Roles("count", "count")))
    assert (genmodel.check(model, counts).verdict, genmodel.check(model, counts).rows) == ("holds", len(counts))
    assert genmodel.check(model, counts.assign(x=counts.x + 1)).verdict == "drifted"


def test_the_group_is_remembered():
    frame = people(300, 2).reset_index(names="customer").pipe(lambda rows: pd.concat([rows] * 4))
    model = saved(model_of("2 * x", frame, binary=True, roles=Roles(group="customer")))
    assert [genmodel.check(model, rows).groups for rows in (frame, frame[["x", "y"]])] == [300, None]


def test_oversampled_events_hold_on_the_sample_and_on_the_population():
    population = people(40_000, 3, -4)
    sample, rate = population.groupby("y").head(1500), population.y.mean()
    weights = np.where(sample.y, rate, 1 - rate)
    model = saved(model_of("2 * x - 4", sample, binary=True, roles=Roles(population_rate=rate), weights=weights))
    files = sample, sample[["x"]], population[:8000], population[["x"]]
    assert [genmodel.check(model, rows).verdict for rows in files] == ["holds", "stable", "holds", "stable"]
    assert genmodel.check(model, people(8000, 4, -3)).verdict == "drifted"


@pytest.mark.parametrize("binary", [True, False])
def test_declared_blanks_of_the_target_are_no_outcomes(binary):
    frame = people(400, 5).assign(y=lambda rows: rows.y.mask(rows.index < 100, 2))
    model = saved(model_of("x", frame, binary=binary, reading=ReadOptions(blank={"y": 2})))
    assert genmodel.check(model, frame).accuracy.rows == 300


def test_far_outcomes_that_the_fit_took_as_real_are_checked_too():
    frame = people(400, 6).assign(y=lambda rows: (100 + rows.x).mask(rows.index < 4, 999_999))
    assert genmodel.check(saved(model_of("x", frame, roles=Roles(target_as_is=True))), frame).accuracy.rows == 400
    with pytest.warns(GenmodelWarning, match="left out"):
        assert genmodel.check(model_of("x", frame), frame).accuracy.rows == 396


def sales(start, seed):
    rng, day = np.random.default_rng(seed), np.arange(start, start + 365)
    frame = pd.DataFrame(
        {"t": day, "date": np.datetime64("2023-01-01") + day.astype("m8[D]"), "x": rng.normal(size=365)}
    )
    return frame.assign(y=100 + 0.5 * day + 20 * frame.x + rng.normal(0, 5, 365))


@pytest.mark.parametrize(
    ("time", "clause"), [("date", "where date: days since 2023-01-01, held to 0..1800"), ("t", "")]
)
def test_a_trend_passing_the_end_of_the_build_is_no_drift(time, clause):
    roles = Roles(time="t") if time == "t" else None
    model, later = saved(model_of(f"100 + 0.5 * {time} + 20 * x {clause}", sales(0, 0), roles=roles)), sales(365, 1)
    found = genmodel.check(model, later)
    assert (found.verdict, found.columns[time].out_of_range) == ("holds", 1)
    assert genmodel.check(model, later[:90]).verdict == "holds"  # in which the trend itself ranks little
    assert genmodel.check(model, later.assign(x=later.x.to_numpy()[::-1])).verdict == "weakened"
    assert genmodel.check(model, later.assign(x=later.x + 1).drop(columns="y")).score.status == "drifted"
    assert genmodel.check(model, later.assign(y=later.y - 120)).verdict == "drifted"  # the trend did not go on
    assert genmodel.check(model, sales(40_000, 1)).columns[time].status == "drifted"


@pytest.mark.parametrize(
    ("code", "at_build", "low", "high"),
    [(-999, 0, 10, 50), (-1, 0, 0, 900), (0, 0, 300, 850), (99, 0, 18, 90), (-999, 2, 10, 50), (9999, 40, 10, 50)],
)
def test_a_few_percent_of_a_column_turning_into_a_code_is_drift(code, at_build, low, high):
    def month(seed, coded):
        x = np.random.default_rng(seed).integers(low, high, 2000)
        return pd.DataFrame({"x": np.where(np.arange(2000) < coded, code, x), "y": x})

    model = saved(model_of(f"x where x: held to {low}..{high}", month(0, at_build)))
    assert genmodel.check(model, month(1, at_build)[["x"]]).verdict == "stable"
    found = genmodel.check(model, month(1, at_build + 80)[["x"]])
    assert (found.verdict, "CODE" in found.columns["x"].findings[0]) == ("drifted", True)


def test_long_tails_and_counts_are_not_taken_for_codes():
    def month(seed, rows):
        rng = np.random.default_rng(seed)
        spend = rng.pareto(1.2, rows).round(1) * rng.integers(0, 2, rows)
        return pd.DataFrame({"spend": spend, "n": rng.negative_binomial(1, 0.3, rows), "y": rng.normal(size=rows)})

    models = [model_of("spend + n", month(seed, rows)) for seed, rows in enumerate([60, 200, 2000])]
    files = [month(seed, rows).drop(columns="y") for seed, rows in enumerate([60, 500, 5000] * 5, 10)]
    drifts = [each for model in models for rows in files for each in genmodel.check(model, rows).columns.values()]
    assert [finding for each in drifts for finding in each.findings if not finding.startswith("PSI")] == []

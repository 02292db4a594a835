"""Tables of counts are judged by the people that they count, and `time` saves a model of the present."""

import numpy as np
import pandas as pd
import pytest

import genmodel
from genmodel import GenmodelError, measure
from genmodel.record.model import Roles
from genmodel.table.rows import Rows
from genmodel.workflow import trend
from genmodel.workflow.comparison import on_one_scale
from genmodel.workflow.preparation import prepare
from genmodel.workflow.setup import Setup
from genmodel.workflow.splits import split

QUICK = {"style": "additive", "effort": 0.05, "n_jobs": 1}
CURVE = "0.002 * (age - 45)^2 - 1"


def people(count):
    random = np.random.default_rng(10)
    frame = pd.DataFrame({"age": random.choice(np.arange(20, 75, 5), count), "owner": random.integers(0, 2, count)})
    return frame.assign(y=1 * (random.random(count) < measure.logistic(genmodel.Formula.parse(CURVE)(frame))))


def tabulated(frame):
    return frame.value_counts().rename("n").reset_index()


def split_of(frame, **settings):
    return split(*prepare(frame, Setup("y", **settings))[1:], seed=0)


def test_counts_are_judged_as_the_people_that_they_count():
    listed = genmodel.compare(people(12_000), "y", CURVE)
    counted = genmodel.compare(tabulated(people(12_000)), "y", CURVE, weight="n")
    for each in (counted, listed):
        assert (each.design, each.judgement.against, each.verdict) == ("holdout", "additive", "no clear difference")
        assert each.differences.at[("ridge", "gini"), "difference_low"] > 0
    assert counted.training.weights.sum() + counted.judged.weights.sum() == 12_000
    ours, theirs = (each.comparison.loc["formula"] for each in (counted, listed))
    assert ours["gini"] == pytest.approx(theirs["gini"], abs=0.06)
    assert ours["gini_high"] - ours["gini_low"] == pytest.approx(theirs["gini_high"] - theirs["gini_low"], rel=0.25)
    assert counted.model.roles == Roles(weight="n", weight_kind="count")


def test_few_counted_people_are_cross_validated():
    done = split_of(tabulated(people(600)), weight="n", weight_kind="count")
    held = np.bincount(done.folds, done.judged.weights)
    assert held.sum() == 600
    assert [rows.weights.sum() for rows in done.fitted] == pytest.approx(600 - held)


def test_relative_weights_are_never_split_and_a_cell_stays_whole():
    table = tabulated(people(12_000))
    done = split_of(table, weight="n", weight_kind="relative")
    assert not done.counted
    assert table.assign(fold=done.folds).groupby(["age", "owner"])["fold"].nunique().max() == 1


def test_tariff_cells_are_held_out_whole():
    cells = people(12_000).groupby(["age", "owner"], as_index=False).agg(y=("y", "mean"), n=("y", "size"))
    done = split_of(cells, weight="n", weight_kind="count")
    assert (done.design, len(done.judged), done.counted) == ("cross-validation", len(cells), False)


@pytest.mark.parametrize("settings", [{"weight_kind": "count"}, {"weight": "age", "weight_kind": "survey"}])
def test_a_kind_of_weight_is_checked(settings):
    with pytest.raises(GenmodelError, match="kind of weight"):
        genmodel.fit(people(50), "y", **settings)


def sales(slope, seed=10):
    random, day = np.random.default_rng(seed), np.arange(600)
    frame = pd.DataFrame({"date": pd.date_range("2023-01-01", periods=600), "promo": random.integers(0, 2, 600)})
    return frame.assign(y=100 + slope(day) + 20 * frame["promo"] + random.normal(0, 10, 600))


def test_the_saved_model_is_refitted_with_a_trend_that_carries_on():
    frame = sales(lambda day: 0.5 * day)
    result = genmodel.fit(frame, "y", time="date", **QUICK)
    assert (len(result.training), len(result.judged), len(result.fitted)) == (420, 180, 600)
    later = pd.DataFrame({"date": [frame["date"][0] + pd.Timedelta(days=800)], "promo": [0]})
    assert result.model.predict(later)[0] == pytest.approx(500, abs=15)
    assert any("enters as a straight trend" in note for note in result.notes)
    assert "the method was judged" in result.caption
    assert (result.model.roles.time, result.left_out) == ("date", {})


def test_the_latest_rows_have_no_say_in_what_is_judged():
    """A rise that begins in the latest rows reaches the saved model, and must not improve the verdict's figures."""
    flat, rising = sales(lambda day: 0 * day), sales(lambda day: np.maximum(day - 420, 0))
    ours, theirs = (genmodel.fit(frame, "y", time="date", **QUICK) for frame in (flat, rising))
    assert (ours.contenders["formula"].predictions == theirs.contenders["formula"].predictions).all()
    assert theirs.model.predict(rising).mean() == pytest.approx(rising["y"].mean(), abs=1)
    assert "date" not in ours.formula.columns
    assert ours.left_out == {"date": "the time"}


def test_a_trend_wins_only_where_there_is_one():
    def wins(frame):
        return trend.wins(
            Rows(frame.drop(columns="y").astype({"promo": float}), frame["y"].to_numpy(), False), "date", 0
        )

    assert not any(wins(sales(lambda day: 0 * day, seed)) for seed in range(10, 30))
    assert all(wins(sales(lambda day: 0.03 * day, seed)) for seed in range(10, 15))
    assert not wins(sales(lambda day: -0.2 * np.abs(day - 400)))


def test_folds_lose_their_levels_and_keep_their_order():
    x = np.random.default_rng(10).normal(size=50)
    scores = on_one_scale(np.array([x, 2000 + 30 * x, np.exp(x), np.full(50, -7.0)]))
    np.testing.assert_allclose(scores[1:3], [scores[0], scores[0]])
    assert (np.argsort(scores[0]) == np.argsort(x)).all()
    assert scores[3] == pytest.approx(np.median(scores[0]))

"""Copies, the rows of one key and series in time are not judged as independent rows; ordinary tables are."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import genmodel
from genmodel.table.chronology import effective_rows
from genmodel.table.repeats import combinations
from genmodel.workflow.preparation import prepare
from genmodel.workflow.setup import Setup


def noise(count=300, seed=10):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 4)).round(2), columns=list("abcd"))
    return frame.assign(y=random.integers(0, 2, count))


def repeated(frame, times=4):
    """Shuffled, with the position of each row's original as the index."""
    return frame.loc[frame.index.repeat(times)].sample(frac=1, random_state=0)


def walks(count=600, seed=10):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(count, 2)).cumsum(axis=0), columns=["x", "y"])


def prepared(frame, **settings):
    return prepare(frame.reset_index(drop=True), Setup("y", **settings))


def keeps_together(frame, rows):
    return rows.groups is not None and pd.Series(rows.groups).groupby(frame.index).nunique().max() == 1


def spend(frame):
    return frame.assign(spend=np.random.default_rng(1).gamma(2, 20, len(frame)).round(2))


def new_outcomes(frame):
    return frame.assign(y=np.random.default_rng(2).integers(0, 2, len(frame)))


DEPENDENT = {
    "copies": lambda: repeated(noise()),
    "copied events": lambda: repeated(base := noise(), 1 + 2 * base["y"]),
    "copies with a row counter": lambda: repeated(noise()).assign(row=np.arange(1200)),
    "an identifier": lambda: new_outcomes(spend(repeated(noise().assign(customer_id=np.arange(300) * 7)))),
    "a key by another name": lambda: spend(repeated(noise().assign(who=[f"p{i}" for i in range(300)]))),
    "a key that is not in the table": lambda: spend(repeated(noise(2000))),
    "one subject's measurements": lambda: spend(repeated(noise())).eval("y = 100 * y + spend").drop(columns="spend"),
}


@pytest.mark.parametrize("kind", DEPENDENT)
def test_rows_of_one_origin_form_a_group(kind):
    frame = DEPENDENT[kind]()
    table, rows, times, _ = prepared(frame)
    assert keeps_together(frame, rows)
    assert rows.unit_count >= 0.9 * frame.index.nunique()
    assert times is None
    assert "who" not in rows.frame
    assert any("not independent" in note for note in table.notes)
    assert prepared(frame.drop(columns="who", errors="ignore"), independent=True)[1].groups is None


def test_copies_are_seen_among_natural_repeats():
    frame = repeated(noise(500).assign(a=lambda f: f.a > 0, b=lambda f: f.b.round(), c=lambda f: f.c > 0, d=1), 3)
    assert set(np.bincount(prepared(frame)[1].groups)) == {3}


def test_a_placeholder_key_joins_nobody():
    frame = repeated(noise().assign(customer_id=np.arange(300) * 7 + 1))
    guests = noise(400, seed=11).assign(customer_id=0)
    assert prepared(pd.concat([frame, guests]))[1].unit_count == 300 + 400


def ordinary_tables():
    random = np.random.default_rng(10)
    small = pd.DataFrame({"a": random.integers(0, 4, 2000), "b": random.choice(list("xyz"), 2000)})
    yield "small categories", small.assign(y=random.integers(0, 2, 2000))
    yield "a rule of small categories", small.assign(y=small["a"] ** 2 + 3.0 * (small["b"] == "x"))
    stores = noise(60).drop(columns="y").assign(store=[f"s{i}" for i in range(60)], level=random.normal(size=60))
    sales = repeated(stores, 30)
    yield "stores", sales.assign(y=sales.pop("level") + random.normal(size=1800))
    x = np.linspace(0, 20, 400)
    yield "a measured curve", pd.DataFrame({"time": x, "y": np.sin(x) + random.normal(0, 0.1, 400)})
    grid = pd.MultiIndex.from_product([range(30), range(30)], names=["u", "v"]).to_frame(index=False) / 3
    yield "a grid", grid.assign(y=grid["u"] * np.sin(grid["v"]))
    linear = noise(1000).eval("y = a + 0.3 * b")
    yield "sorted by the target", linear.sort_values("y")
    yield "sorted by a column", linear.sort_values("a")
    age = random.integers(0, 20_000, 1000)
    born = pd.Timestamp("2005-01-01") - pd.to_timedelta(age, "D")
    yield "birthdays", linear.assign(born=born, y=linear["y"] + age / 2000)
    week = random.integers(1, 53, 1000)
    yield "weeks of the year", linear.assign(week=week, y=linear["y"] + 5 * (week % 13 < 3))
    code = random.integers(0, 40, 1000)
    yield "postcodes", linear.assign(zip=[f"0{2000 + i}" for i in code], y=linear["y"] + np.sin(code))
    abalone = pd.read_csv(Path(__file__).parents[2] / "data" / "abalone.csv")
    yield "batches of like animals", abalone.rename(columns={"Rings": "y"})
    yield "dates without a bearing", linear.assign(date=pd.date_range("2020-01-01", periods=1000))


@pytest.mark.parametrize("frame", [pytest.param(frame, id=name) for name, frame in ordinary_tables()])
def test_ordinary_tables_are_left_alone(frame):
    table, rows, times, _ = prepared(frame)
    assert (rows.groups, times, table.left_out) == (None, None, {})


def test_combinations_match_a_plain_groupby():
    random = np.random.default_rng(10)
    for width in range(1, 8):
        frame = pd.DataFrame(random.choice([0, 1, 2, np.nan], (300, width)))
        assert (combinations(frame) == frame.groupby(list(frame), dropna=False, sort=False).ngroup()).all()


def test_copies_are_judged_as_the_rows_that_they_copy():
    frame = noise(400)
    once, copied = (genmodel.compare(each, "y", "a") for each in (frame, repeated(frame, 5)))
    columns = ["gini", "gini_low", "gini_high"]
    np.testing.assert_allclose(*(each.comparison.loc["formula", columns] for each in (once, copied)), atol=0.02)
    assert copied.comparison.at["boosted trees", "gini"] < 0.2


def test_test_rows_that_copy_fitted_ones_are_not_judged():
    frame = repeated(noise(), 2)
    test = prepared(frame, test=pd.concat([frame.head(50), noise(80, seed=11)]))[3]
    assert len(test) == 80


@pytest.mark.parametrize(
    ("clock", "column"),
    [
        ({"date": pd.date_range("2020-01-01", periods=600)}, "date"),
        ({"week": np.arange(600) // 3}, "week"),
        ({"when": [f"{1900 + i // 4}Q{i % 4 + 1}" for i in range(600)]}, "when"),
        ({"row_id": np.arange(600)}, "row_id"),
        ({}, None),
    ],
)
def test_a_series_is_found_by_its_dates_periods_counter_or_order(clock, column):
    frame = walks().assign(**clock)
    frame = frame.sample(frac=1, random_state=0) if clock else frame
    table, rows, times, _ = prepared(frame)
    assert table.order.column == column
    assert (np.diff(times[np.argsort(frame.index)]) >= 0).all()
    assert rows.trend is None
    assert column not in ("date", "week") or column in rows.frame  # still a predictor


def test_a_series_for_each_store_is_found():
    days = pd.date_range("2020-01-01", periods=100)
    frame = pd.concat(walks(100, seed).assign(store=f"s{seed}", date=days) for seed in range(30))
    assert prepared(frame.sample(frac=1, random_state=0))[0].order.column == "date"


def test_an_unrelated_walk_is_never_better():
    results = [genmodel.compare(walks(seed=seed), "y", "x * x") for seed in range(10, 13)]
    assert {result.design for result in results} == {"latest rows"}
    assert "better" not in {result.verdict for result in results}


def test_a_real_effect_in_a_series_is_still_better():
    frame = noise(900).assign(date=pd.date_range("2020-01-01", periods=900))
    judged = genmodel.compare(frame.assign(y=walks(900)["y"] / 5 + 2 * frame["a"] * frame["b"]), "y", "a * b")
    assert (judged.design, judged.verdict) == ("latest rows", "better")


def test_effective_rows_match_the_theory_of_an_autoregression():
    shocks = pd.DataFrame(np.random.default_rng(10).normal(size=(20_000, 2)))
    assert effective_rows(*shocks.to_numpy().T) == pytest.approx(20_000, rel=0.01)
    slow = shocks.ewm(alpha=0.2).mean().to_numpy().T
    assert effective_rows(*slow) == pytest.approx(20_000 * (1 - 0.8**2) / (1 + 0.8**2), rel=0.1)

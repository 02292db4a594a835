"""Codes and typos in a target are found; heavy tails, counts and prices are left alone."""

import numpy as np
import pandas as pd
import pytest

from genmodel.errors import GenmodelError
from genmodel.table import find_strays, read, target

RANDOM = np.random.default_rng(10)
ROWS = 500
EVENT = 1.0 * (RANDOM.random(ROWS) < 0.3)
NEAR_100 = RANDOM.normal(100, 20, ROWS).round(2)
INCOME = RANDOM.lognormal(10, 0.8, ROWS).round()
RATING = RANDOM.integers(1, 6, ROWS).astype(float)
DAYS = RANDOM.integers(0, 400, ROWS).astype(float)


def spoiled(clean, counts):
    return np.concatenate([np.repeat(list(counts), list(counts.values())), clean])


def of(values, *args, **settings):
    return target(read(pd.DataFrame({"net y": values})), "net y", *args, **settings)


@pytest.mark.parametrize(
    ("clean", "counts"),
    [
        (EVENT, {-999: 10}),
        (EVENT, {-999: 900}),
        (EVENT, {-1: 10}),
        (EVENT, {9: 25}),
        (EVENT, {11: 1}),
        (EVENT, {-999: 4, 98: 2, 99: 7}),
        (RATING, {9: 20}),
        (RATING, {55: 1}),
        (NEAR_100, {999999: 1}),
        (NEAR_100, {10450: 1}),
        (NEAR_100, {-99: 15, 999: 15}),
        (NEAR_100, {1e308: 2}),
        (NEAR_100[:20], {999999: 1}),
        (NEAR_100 * EVENT, {99999: 5}),
        (INCOME, {-999: 1}),
        (INCOME, {9999999: 12}),
        (DAYS, {-1: 60}),
    ],
)
def test_codes_and_typos_are_found(clean, counts):
    found = find_strays(spoiled(clean, counts))
    assert found.counts == counts
    assert found.rows.tolist() == [True] * sum(counts.values()) + [False] * len(clean)


REAL = {
    "lognormal": lambda random, n: random.lognormal(5, 2.5, n).round(2),
    "Pareto": lambda random, n: (100 * random.pareto(0.8, n)).round(),
    "mostly zero": lambda random, n: (random.random(n) < 0.05) * random.lognormal(7, 1.5, n).round(),
    "rarely zero": lambda random, n: (random.random(n) > 0.01) * random.normal(1e6, 10, n),
    "Cauchy": lambda random, n: random.standard_cauchy(n),
    "across a pole": lambda random, n: 1 / np.append(random.uniform(0, 1, n), -0.01),
    "counts": lambda random, n: random.negative_binomial(0.1, 0.2, n),
    "many decades": lambda random, n: 10 ** random.uniform(-30, 30, n),
    "whole degrees": lambda random, n: random.normal(3, 2, n).round(),
    "capped": lambda random, n: np.minimum(random.lognormal(10, 1, n).round(), 99999),
    "prices": lambda random, n: random.choice([9, 19, 29, 49, 99, 199, 999], n),
    "three classes": lambda random, n: random.choice([-1, 0, 1], n, p=[0.2, 0.5, 0.3]),
    "bets": lambda random, n: np.where(random.random(n) < 0.3, -1, random.gamma(2, 0.5, n).round(2)),
}


@pytest.mark.parametrize("kind", REAL)
def test_real_values_pass(kind):
    random = np.random.default_rng(11)
    for rows in (15, 60, 500, 5000) * 5:
        assert find_strays(REAL[kind](random, rows).astype(float)) is None


def test_a_fit_stops_with_the_value_its_count_and_the_way_on():
    values = spoiled(EVENT, {-999: 10})
    for positive in (None, 1):
        with pytest.raises(GenmodelError, match=r"-999 in 10 rows.*\(0 to 1\).*--blank 'net y=-999'.*--keep 'net y'"):
            of(values, positive)
    assert of(values, as_is=True).values.min() == -999
    assert of(values, -999).values.sum() == 10


def test_later_rows_with_a_code_are_not_counted_as_non_events():
    found = of(spoiled(EVENT, {-999: 10}), "1", fitting=False)
    np.testing.assert_array_equal(found.values[found.keep], EVENT)
    [note] = found.notes
    assert "-999 in 10 rows" in note


def test_class_codes_are_noted():
    [note] = of(np.minimum(RATING, 4)).notes
    assert "1, 2, 3, 4" in note and "ordered amount" in note and "--positive" in note
    assert of(RATING, 4).notes == of(DAYS).notes == of(EVENT).notes == []


def test_no_public_target_has_strays(shared):
    paths = [*(shared / "nist").glob("[A-Z]*.csv"), *(shared / "suite").glob("*_cost.csv.gz")]
    assert len(paths) > 27
    assert [path.name for path in paths if find_strays(pd.read_csv(path)["target"].to_numpy(float))] == []

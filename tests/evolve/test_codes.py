"""Codes among a column's numbers: found, flagged, and kept out of the column's curve."""

import numpy as np
import pandas as pd
import pytest

from genmodel import Formula
from genmodel.baselines import linear, single
from genmodel.baselines.boosted import Boosted
from genmodel.evolve import Options, search
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.sample import Sample
from genmodel.formula.tree import coded, column
from genmodel.table.codes import detect
from genmodel.table.rows import Rows

COLUMNS = {
    "age": lambda rng, n: rng.integers(18, 85, n),
    "normal": lambda rng, n: rng.normal(50, 10, n).round(1),
    "count": lambda rng, n: rng.negative_binomial(0.4, 0.4, n),
    "rating": lambda rng, n: rng.integers(1, 6, n),
    "flag": lambda rng, n: rng.integers(0, 2, n),
    "income": lambda rng, n: rng.lognormal(10, 0.7, n).round(),
    "spend": lambda rng, n: (rng.random(n) < 0.3) * rng.gamma(20, 5, n).round(2),
    "gift": lambda rng, n: rng.choice(
        [5, 10, 15, 20, 25, 50, 100, 250], n, p=[0.3, 0.3, 0.1, 0.1, 0.1, 0.06, 0.03, 0.01]
    ),
    "dose": lambda rng, n: 10.0 ** rng.integers(-3, 4, n),
    "claims": lambda rng, n: (10 * rng.pareto(1.1, n)).round(),
    "change": lambda rng, n: rng.normal(6, 3, n).round(),
    "arrears": lambda rng, n: rng.choice([-2, -1, 0, 1, 2, 3, 8], n),
    "capped": lambda rng, n: rng.normal(80, 20, n).round().clip(0, 100),
    "percent": lambda rng, n: rng.integers(0, 100, n),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_ordinary_columns_have_no_codes(name):
    for seed, rows in enumerate([20, 60, 300, 2000] * 8):
        assert detect(COLUMNS[name](np.random.default_rng(seed), rows).astype(float)) == ()


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        *((name, (-999,)) for name in ("age", "normal", "count", "rating", "flag", "income", "spend", "change")),
        ("count", (96, 98)),
        ("rating", (9,)),
        ("rating", (97, 98, 99)),
        ("age", (-9, -8, -7)),
        ("age", (255,)),
        ("normal", (-9999, -8888, 9999)),
        ("normal", (999.9,)),
        ("income", (9999999,)),
        ("income", (-1,)),
    ],
)
@pytest.mark.parametrize("share", [0.02, 0.6])
def test_spikes_far_from_the_rest_are_codes(name, codes, share):
    rng = np.random.default_rng(10)
    values = np.where(rng.random(2000) < share, rng.choice(codes, 2000), COLUMNS[name](rng, 2000))
    assert detect(values.astype(float)) == codes


def test_a_rare_code_is_found_in_a_long_column():
    values = np.random.default_rng(10).normal(50, 10, 300_000)
    values[[1, 7]] = -999
    assert detect(values) == (-999,)


def test_a_price_of_999_is_an_amount_if_the_target_follows_it():
    rng = np.random.default_rng(10)
    price = np.where(rng.random(500) < 0.05, 999, rng.uniform(10, 200, 500))
    assert detect(price, price * rng.integers(1, 9, 500)) == ()
    assert detect(price, np.where(price == 999, 100, price) + rng.normal(size=500)) == (999,)


def coded_rows():
    rng = np.random.default_rng(10)
    months, kind = rng.integers(0, 61, 600), rng.choice(3, 600, p=[0.8, 0.1, 0.1])
    frame = pd.DataFrame({"months": np.choose(kind, [months, -999, 30.5])})
    target = np.choose(kind, [0.1 * months, 9, -4]) + rng.normal(0, 0.3, 600)
    return Rows(frame, target, False, codes={"months": (30.5,)})


def test_the_search_sees_codes_as_scoring_does():
    rows = coded_rows()
    data, leaves = Data(rows, 0), [column("months"), coded("months", -999), coded("months", 30.5)]
    assert data.leaves == leaves
    scored = [Formula(leaf, data.clauses(leaf))(rows.frame) for leaf in leaves]
    np.testing.assert_array_equal(Sample(data, 600, np.float64).matrix(leaves), scored)


@pytest.mark.parametrize(
    "fitted",
    [
        lambda rows: search(rows, Options(effort=0.1)).formula,
        lambda rows: linear.regress(rows).formula,
        lambda rows: Boosted(rows, ["months"], 0).score,
    ],
)
def test_declared_and_detected_codes_have_their_own_level(fitted):
    scores = fitted(coded_rows())(pd.DataFrame({"months": [5, 31, 55, -999, 30.5]}))
    assert scores == pytest.approx([0.5, 3.1, 5.5, 9, -4], abs=0.4)


def test_the_best_single_column_ranks_a_code_at_its_better_end():
    scores = single.best_column(coded_rows(), "months", 0)(pd.DataFrame({"months": [5, 55, -999]}))
    assert scores[0] < scores[1] and abs(scores[2]) <= 60

"""The additive baseline, and the choice of the best simple baseline on training rows."""

import numpy as np
import pandas as pd
import pytest

from genmodel import measure, table
from genmodel.baselines import simple
from genmodel.baselines.additive import Additive
from genmodel.table.rows import Rows


def table_of(count, seed, effect, width=4):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, width))).add_prefix("x")
    return Rows(frame, np.asarray(effect(frame) + random.normal(size=count)), False)


def test_it_follows_curves_heaps_blanks_codes_and_levels():
    random = np.random.default_rng(10)
    age, late = random.uniform(18, 80, 6000), random.poisson(0.2, 6000)
    income, shop = np.where(random.random(6000) < 0.1, np.nan, random.lognormal(8, 1.5, 6000)), np.arange(6000) % 3
    coded = random.random(6000) < 0.05
    truth = ((age - 45) / 20) ** 2 + np.where(coded, -1, np.sqrt(late)) + np.nan_to_num(np.log(income) / 3) + shop
    frame = pd.DataFrame(
        {"age": age, "late": np.where(coded, 98.0, late), "income": income, "shop": pd.Categorical(shop.astype(str))}
    )
    rows = Rows(frame, truth + random.normal(size=6000) / 2, False, codes={"late": (98.0,)})
    scores = Additive(rows.take(np.arange(4000)), frame).score(frame[4000:])
    assert np.sqrt(measure.mse(truth[4000:], scores)) < 0.08


def test_weights_decide_whose_curve_it_follows():
    rows = table_of(1000, 10, lambda x: x.x0**2 * np.resize([1, -1], 1000))
    rows = Rows(rows.frame, rows.target, False, np.resize([1, 1e-3], 1000), np.arange(1000) // 4)
    assert measure.r2(rows.frame.x0**2, Additive(rows, rows.frame).score(rows.frame)) > 0.85


@pytest.mark.parametrize("count", [2, 5, 60])
@pytest.mark.parametrize("family", [None, "poisson", "binary"])
def test_awkward_columns_give_finite_scores(count, family):
    x = np.arange(float(count))
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(x**2, "D")
    raw = pd.DataFrame({"huge": x**2 * 1e200, "tiny": x * 1e-200, "flat": 7.0, "day": days, "name": x.astype(str)})
    frame = table.read(raw.assign(name="n" + raw.name)).frame
    for names in (list(frame), ["flat"]):
        rows = Rows(frame[names], x % 2, family == "binary", family=None if family == "binary" else family)
        found = simple.fit(rows, 0)
        assert np.isfinite(found.additive.score(frame.reindex([0, -1]))).all()
        assert np.isfinite(list(found.ginis.values())).all()


def test_the_choice_finds_curves_and_is_not_fooled_by_noise():
    assert simple.fit(table_of(500, 10, lambda x: x.x0**2 + x.x1), 0).best == "additive"
    ginis = [list(simple.fit(table_of(200, seed, lambda x: 0, 30), 0).ginis.values()) for seed in range(10, 14)]
    assert np.mean(ginis, axis=0).max() < 0.1  # on its own rows, the best of these columns has about 0.17


def test_out_of_fold_figures_foretell_new_rows():
    rows, new = (table_of(count, count, lambda x: np.abs(x.x0) + x.x1 / 2 + x.x2 / 2) for count in (3000, 9000))
    found = simple.fit(rows, 0)
    scorers = {name: formula.evaluate for name, formula in found.formulas.items()} | {"additive": found.additive.score}
    held_out = {name: measure.gini(new.target, score(new.frame)) for name, score in scorers.items()}
    assert found.ginis == pytest.approx(held_out, abs=0.04)


def test_a_u_shape_is_found_among_many_columns():
    rows = table_of(600, 10, lambda x: x.x59**2, 60)
    assert measure.r2(rows.frame.x59**2, Additive(rows, rows.frame).score(rows.frame)) > 0.5


def test_where_all_rank_an_amount_alike_the_least_error_is_best():
    found = simple.fit(table_of(500, 10, lambda x: 100 * np.exp(x.x0), 1), 0)
    assert np.ptp(list(found.ginis.values())) < 0.005
    assert found.best == "additive"

"""What weights and groups are worth."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from genmodel import measure
from genmodel.baselines import linear
from genmodel.baselines.boosted import Boosted
from genmodel.baselines.design import Design
from genmodel.evolve import Options, search
from genmodel.evolve.fit.likelihood import Likelihood, Poisson, suited
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.sample import Sample
from genmodel.formula.tree import call, column
from genmodel.table.evidence import evidence, split
from genmodel.table.rows import Rows


def counts(seed=10, people=5000, signal=1.0):
    """Twenty cells, as a row for each outcome; and each row's true rate."""
    frame = pd.DataFrame(itertools.product("ABCD", [20.0, 30, 40, 50, 60]), columns=["region", "age"])
    frame["region"] = frame.region.astype("category")
    rate = measure.logistic(signal * (0.4 * frame.region.cat.codes - 0.03 * frame.age).to_numpy())
    events = np.random.default_rng(seed).binomial(people, rate)
    frame, weights = pd.concat([frame, frame], ignore_index=True), 1.0 * np.append(events, people - events)
    return Rows(frame, np.repeat([1.0, 0.0], 20), True, weights), np.tile(rate, 2)


def survey(seed, binary, levels):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(1.0 * rng.integers(0, levels, (300, 2)), columns=["a", "b"])
    target = 1.0 * rng.integers(0, 2, 300) if binary else rng.normal(size=300)
    return Rows(frame, target, binary, rng.lognormal(6, 1, 300).round())


def test_counts_are_worth_their_people_as_far_as_the_dispersion_allows():
    rows, _ = counts()
    assert (evidence(rows).kind, evidence(rows).worth) == ("count", 2500)
    inflated = replace(rows, weights=1000 * rows.weights)
    assert 1000 < evidence(inflated).worth < 8000
    assert evidence(replace(inflated, weight_kind="count")).worth == 2_500_000
    assert evidence(replace(rows, weight_kind="relative")).worth <= 1


def test_a_frequency_table_of_an_amount_is_counted():
    rng = np.random.default_rng(10)
    people = pd.DataFrame(1.0 * rng.integers(0, 4, (20_000, 2)), columns=["a", "b"])
    table = people.assign(y=1.0 * rng.binomial(4, 0.3 + 0.05 * people.a)).value_counts().reset_index()
    found = evidence(Rows(table[["a", "b"]], table.y.to_numpy(), False, table["count"].to_numpy(float)))
    assert found.worth * len(table) == pytest.approx(20_000)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("levels", [2, 4, 12, 1000])
def test_survey_weights_are_worth_their_effective_rows(binary, levels):
    ratios = []
    for seed in range(10, 30):
        rows = survey(seed, binary, levels)
        ratios.append(evidence(rows).worth / (rows.weights.mean() ** 2 / np.mean(rows.weights**2)))
    assert np.median(ratios) == pytest.approx(1)
    assert np.sort(ratios)[-3] < 1.3 and max(ratios) < 5


def test_inverse_variances_make_every_row_count():
    rng = np.random.default_rng(10)
    frame, weights = pd.DataFrame({"x": rng.normal(size=60)}), rng.lognormal(0, 2, 60)
    found = evidence(Rows(frame, frame.x.to_numpy() + rng.normal(size=60) / np.sqrt(weights), False, weights))
    assert (found.kind, found.worth) == ("precision", pytest.approx(1))


def test_rates_with_their_exposures_get_a_log_link():
    rng = np.random.default_rng(10)
    frame, exposure = pd.DataFrame({"x": rng.uniform(-1, 1, 200)}), rng.lognormal(6, 1.5, 200)
    rates = rng.poisson(exposure * np.exp(0.6 * frame.x - 2)) / exposure
    assert suited(Data(Rows(frame, rates, False, exposure), 0)) is Poisson
    assert suited(Data(Rows(frame, rates, False), 0)) is Likelihood


def test_a_steep_curve_is_fitted_to_its_relative_errors():
    frame = pd.DataFrame({"T": np.linspace(300, 600, 19)})
    rate = np.exp(20 - 9000 / frame["T"].to_numpy()) * np.random.default_rng(10).normal(1, 0.03, 19)
    data = Data(Rows(frame, rate, False, rate**-2), 0)
    fit = Fit(suited(data)(Sample(data, 19, np.float64)), [call("/", 1, column("T"))])
    origin, unit = fit.likelihood.score_scale(fit.eta)
    assert origin + unit * fit.eta == pytest.approx(20 - 9000 / frame["T"].to_numpy(), abs=0.03)


def test_copies_in_a_group_count_as_one_row():
    rows = replace(survey(10, False, 1000), weights=None).take(np.arange(40))
    copies = replace(rows, groups=np.arange(40)).take(np.arange(40).repeat(7))
    nats = []
    for data in (Data(rows, 0), Data(copies, 0)):
        fit = Fit(Likelihood(Sample(data, data.count, np.float64)), [column("a"), column("b")])
        nats.append((data.count * data.evidence, fit.loss / fit.dispersion))
    assert nats[0] == pytest.approx(nats[1])


def test_a_split_of_counts_deals_out_every_person():
    rows, _ = counts()
    dealt, folds = split(rows, evidence(rows), 5, 0)
    assert np.bincount(dealt.frame.index, dealt.weights) == pytest.approx(rows.weights)
    assert np.bincount(folds, dealt.weights) == pytest.approx([20_000] * 5, rel=0.03)


def ridge(rows):
    design = Design(rows, rows.frame)
    return design.formula(linear.ridge(design))


@pytest.mark.parametrize(
    "fitted",
    [
        lambda rows: search(rows, Options(effort=0.3)).formula,
        ridge,
        lambda rows: Boosted(rows, list(rows.frame), 0).score,
    ],
)
def test_a_table_of_counts_is_fitted(fitted):
    rows, rate = counts()
    assert measure.logistic(fitted(rows)(rows.frame)) == pytest.approx(rate, abs=0.03)


def test_the_standard_errors_of_counts_are_those_of_their_people():
    rows, _ = counts(people=50)
    people = replace(rows, weights=None).take(np.arange(40).repeat(rows.weights.astype(int)))
    np.testing.assert_allclose(
        linear.regress(rows).coefficients,
        linear.regress(people).coefficients.loc[linear.regress(rows).coefficients.index],
        rtol=1e-3,
    )


@pytest.mark.parametrize(
    "rows", [counts(signal=0)[0], replace(counts(signal=0)[0], weight_kind="relative"), survey(10, False, 1000)]
)
def test_weights_on_noise_buy_nothing(rows):
    assert len(search(rows, Options(effort=0.2)).formula.terms) <= 1

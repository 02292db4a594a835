"""Poisson, gamma and Tweedie, with exposures and offsets, in the solver, the baselines and the search's likelihoods."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import integrate
from sklearn.metrics import mean_tweedie_deviance

from genmodel import Formula, GenmodelError, measure
from genmodel.baselines import linear, simple
from genmodel.baselines.boosted import Boosted
from genmodel.evolve.fit.likelihood import suited
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.sample import Sample
from genmodel.formula.tree import column
from genmodel.table import families, offsets
from genmodel.table.evidence import evidence
from genmodel.table.rows import Rows

LOG = sm.families.links.Log()
PEERS = {
    "normal": sm.families.Gaussian(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(LOG),
    "tweedie": sm.families.Tweedie(LOG, var_power=1.4),
    None: sm.families.Binomial(),
}


def compound(random, means, dispersions, power):
    counts = random.poisson(means ** (2 - power) / (dispersions * (2 - power)))
    return random.gamma(counts * (2 - power) / (power - 1), dispersions * (power - 1) * means ** (power - 1))


def rows_of(family, count=600, seed=10):
    """With the offset `o`. No family means a binary target."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 3)) * [1, 1, 0.7] + [0, 0, 1], columns=["a", "b", "o"])
    link = (0.5 * frame.a - 0.3 * frame.b + frame.o - 1).to_numpy()
    target = {
        "normal": link + random.normal(size=count),
        "poisson": random.poisson(np.exp(link)),
        "gamma": random.gamma(3, 1000 * np.exp(link)),
        "tweedie": compound(random, np.exp(link), 1.0, 1.4),
        None: random.random(count) < measure.logistic(link),
    }[family]
    power = 1.4 if family == "tweedie" else None
    return Rows(frame, 1.0 * target, family is None, family=family, power=power, offset="o")


def peer(rows):
    model = sm.GLM(rows.target, sm.add_constant(rows.frame[["a", "b"]]), PEERS[rows.family], offset=rows.offsets)
    return model.fit(scale=None if rows.binary else "X2", tol=1e-12)


@pytest.mark.parametrize("family", PEERS)
def test_the_unpenalised_baseline_is_statsmodels_glm(family):
    rows = rows_of(family)
    ours, theirs = linear.regress(rows), peer(rows)
    assert ours.coefficients["coefficient"].tolist() == pytest.approx(theirs.params.tolist(), abs=2e-4)
    assert ours.coefficients["standard_error"].tolist() == pytest.approx(theirs.bse.tolist(), rel=1e-3)
    scores = ours.formula.evaluate(rows.frame)
    assert (measure.logistic(scores) if rows.binary else scores) == pytest.approx(theirs.mu, rel=1e-3, abs=1e-4)


def test_an_exposure_is_an_offset_of_its_logarithm():
    rows = rows_of("poisson")
    years = np.exp(rows.offsets)
    rates = Rows(rows.frame[["a", "b"]], rows.target / years, False, years, exposed=True)
    assert (found := linear.regress(rates)).name == "Poisson regression"
    assert found.coefficients["coefficient"].tolist() == pytest.approx(peer(rows).params.tolist(), abs=1e-5)
    assert found.formula.evaluate(rates.frame) @ years == pytest.approx(rows.target.sum(), rel=1e-5)


@pytest.mark.parametrize("family", PEERS)
def test_the_search_fits_the_same_glm(family):
    rows = rows_of(family)
    data = Data(rows, 0)
    assert data.leaves == [column("a"), column("b")]
    fit = Fit(suited(data)(Sample(data, len(rows), np.float64), robust=not rows.binary), data.leaves)
    origin, unit = fit.likelihood.score_scale(fit.eta)
    assert unit * fit.weights == pytest.approx(peer(rows).params[1:].to_numpy(), abs=3e-3)
    means = rows.distribution.mean(origin + unit * fit.eta + rows.offsets)
    assert means == pytest.approx(peer(rows).mu, rel=0.02, abs=1e-3)


@pytest.mark.parametrize("family", PEERS)
def test_every_baseline_follows_the_offset_beyond_its_range(family):
    rows, new = rows_of(family), rows_of(family, 1500, 11)
    found = simple.fit(rows, 0)
    assert set(found.powers.index) == {"a", "b"}
    scorers = [*(formula.evaluate for formula in found.formulas.values()), found.additive.score]
    scorers += [] if rows.binary else [Boosted(rows, ["a", "b"], 0).score]
    link, truth = np.log if rows.distribution.exponential else np.asarray, peer(rows).params.to_numpy()
    for score in scorers:
        sums = link(score(new.frame))
        assert link(score(new.frame.assign(o=new.frame.o + 9))) - sums == pytest.approx(np.full(1500, 9))
        assert np.abs(sums - new.offsets - truth[0] - new.frame[["a", "b"]] @ truth[1:]).mean() < 0.33


@pytest.mark.parametrize("family", [None, "poisson"])
def test_the_trees_learn_from_an_offset_and_a_trend(family):
    rows, new = (replace(rows_of(family, 1000, seed), trend="a") for seed in (10, 11))
    sums = Boosted(rows, ["a", "b"], 0).score(new.frame)
    truth = 0.5 * new.frame.a - 0.3 * new.frame.b + new.frame.o - 1
    sums = sums if rows.binary else np.log(sums)
    assert abs((sums - truth).mean()) < 0.15
    assert np.polyfit(new.frame.a, sums, 1)[0] == pytest.approx(0.5, abs=0.15)
    assert np.polyfit(new.frame.o, sums, 1)[0] > 0.5


@pytest.mark.parametrize("power", [0, 1, 1.3, 2])
def test_deviance_is_scikit_learns(power):
    rows = rows_of("gamma" if power == 2 else "tweedie")
    means, weights = np.exp(rows.offsets), 1.0 + np.arange(len(rows)) % 3
    expected = mean_tweedie_deviance(rows.target, means, sample_weight=weights, power=power)
    assert measure.deviance(rows.target, means, weights, power) == pytest.approx(expected)
    assert np.isfinite(measure.deviance(rows.target, means - 2, weights, power))


def test_tweedies_density_sums_to_one():
    def density(y):
        return np.exp(families.tweedie_log_density(np.array([y]), np.array([0.4]), np.array([1.3]), 1.35))[0]

    assert density(0.0) + integrate.quad(density, 0, 60)[0] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("power", [1.2, 1.7])
def test_tweedies_power_is_found_unless_stated(power):
    random = np.random.default_rng(10)
    x, years = random.normal(size=2000), random.uniform(0.1, 1, 2000)
    rates = 300 * compound(random, np.exp(0.5 * x), 3 / years, power)
    rows = Rows(pd.DataFrame({"x": x}), rates, False, years, family="tweedie", exposed=True)
    assert families.settled(rows).power == pytest.approx(power, abs=0.04)
    assert families.settled(replace(rows, power=1.5)).power == 1.5


@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_an_offset_with_no_family_is_taken_on_the_scale_that_fits(family):
    rows = rows_of(family)
    rows = replace(rows, target=rows.target + 10 * (family == "normal"), family=None)
    assert families.settled(rows).family == family


@pytest.mark.parametrize(
    ("family", "text"),
    [
        ("poisson", "exp(1 + 2 * a) where exp(1 + 2 * a): held to 0.5..9"),
        ("poisson", "3 * abs(a)"),
        ("normal", "1 - 2 * a"),
    ],
)
def test_an_offset_goes_into_a_formula_outside_its_cap(family, text):
    rows, formula = rows_of(family), Formula.parse(text)
    whole, values = offsets.restored(formula, rows), formula.evaluate(rows.frame)
    expected = values + rows.offsets if family == "normal" else values * np.exp(rows.offsets)
    assert Formula.parse(str(whole)).evaluate(rows.frame) == pytest.approx(expected, rel=1e-5)
    assert offsets.removed(whole, rows).tree == formula.tree


def test_stated_errors_are_precisions_however_the_rows_scatter():
    rows = rows_of("normal")
    rows = Rows(rows.frame, rows.target, False, np.exp(2 * rows.frame.a.to_numpy()))
    assert evidence(rows).kind == "relative"
    stated = evidence(replace(rows, sigma=True))
    assert (stated.kind, stated.worth) == ("precision", pytest.approx(1))


@pytest.mark.parametrize(
    ("rows", "way"),
    [
        (replace(rows_of("normal"), family="poisson"), "negative in .* --family normal"),
        (replace(rows_of("poisson"), family="gamma"), "is 0 in .* --family tweedie"),
        (replace(rows_of(None), family="gamma"), "leave out --family"),
        (replace(rows_of("poisson"), frame=rows_of("poisson").frame * 1000), "--exposure"),
        (replace(rows_of("poisson"), frame=rows_of("poisson").frame.shift()), "blank in 1 row"),
    ],
)
def test_what_a_family_cannot_have_is_named(rows, way):
    with pytest.raises(GenmodelError, match=way):
        families.require_possible(rows, "claims")


def test_bad_exposures_and_family_names_are_named():
    years = pd.Series([1, 0, -1, np.nan, 0], name="years")
    with pytest.raises(GenmodelError, match="'years' is blank, 0 or less in 3 rows"):
        families.exposures(years, np.arange(5) < 4)
    assert families.parse("Tweedie:1.6") == ("tweedie", 1.6)
    for text in ("binomial", "tweedie:3", "tweedie:", "gamma:1.5"):
        with pytest.raises(GenmodelError, match="gamma"):
            families.parse(text)


def test_the_trees_learn_a_small_table_of_cells():
    random = np.random.default_rng(10)
    codes = np.indices((4, 4, 4)).reshape(3, -1)
    frame = pd.DataFrame({name: pd.Categorical(each.astype(str)) for name, each in zip("abc", codes)})
    years, rates = random.lognormal(5.5, 1.2, 64), 0.1 * np.exp(0.3 * (codes[0] % 2) + 0.2 * codes[1])
    rows = Rows(frame, random.poisson(rates * years) / years, False, years, exposed=True)
    rows = rows.take(np.flatnonzero(np.arange(64) % 5))
    assert measure.r2(rates, Boosted(rows, list("abc"), 0).score(frame), years) > 0.6

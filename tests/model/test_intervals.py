import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from described_models import model_of

import genmodel
from genmodel import GenmodelError, GenmodelWarning, Model, table
from genmodel.record import intervals, storage
from genmodel.record.model import Roles
from genmodel.scoring.files import score_file
from genmodel.table.options import ReadOptions
from genmodel.table.rows import Rows

TEXT = '10 + 2 * x + 0.001 * z + 0.001 * (g = "a")'


def sample(count, seed, spread=lambda rows: 1):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {"x": random.uniform(0, 9, count), "z": random.random(count), "g": random.choice([*"ab"], count)}
    )
    return rows.assign(y=10 + 2 * rows.x + spread(rows) * random.normal(size=count))


def fitted(frame, text=TEXT, **options):
    rows = Rows(table.read(frame).frame, frame.y.to_numpy(float), False, options.get("weights"))
    return intervals.fitted(model_of(text, frame, **options), rows, Model.from_formula(text).score(frame))


def covered(model, frame, level=0.9):
    bounds = model.interval(frame, level)
    return frame.y.between(bounds.low, bounds.high)


@pytest.mark.parametrize(
    "spread", [lambda rows: 0.1 + rows.x / 4, lambda rows: 0.2 + 2 * rows.z, lambda rows: 0.3 + 2 * (rows.g == "b")]
)
def test_intervals_cover_both_where_the_noise_is_small_and_where_it_is_large(spread):
    model, later = fitted(sample(3000, 10, spread)), sample(20_000, 11, spread)
    quiet = spread(later) <= spread(later).quantile(0.25)
    noisy = spread(later) >= spread(later).quantile(0.75)
    for level in 0.5, 0.83, 0.9, 0.99:
        inside = covered(model, later, level)
        assert level - 0.02 < inside.mean() < level + 0.03
        assert abs(inside[quiet].mean() - inside[noisy].mean()) < 0.06
    widths = [np.diff(model.interval(later[:1], level).to_numpy()).item() for level in (0.01, 0.5, 0.999, 0.999999)]
    assert (np.diff([0, *widths]) > 0).all()


def test_few_training_rows_give_wide_intervals_not_short_ones():
    later, shares = sample(500, 9), []
    for seed in range(10, 40):
        frame = sample(15, seed)
        slope, intercept = np.polyfit(frame.x, frame.y, 1)
        model = model_of(f"{intercept} + {slope} * x", frame)
        shares.append(covered(intervals.fitted(model, Rows(frame, frame.y.to_numpy(), False)), later).mean())
    assert 0.88 < np.mean(shares) < 0.98


def test_a_count_has_an_interval_for_its_exposure_that_is_never_below_zero():
    def policies(seed):
        frame, random = sample(6000, seed), np.random.default_rng(seed + 50)
        years = random.choice([0.1, 20], len(frame))
        return frame.assign(years=years, y=random.poisson(years * (1 + frame.x)))

    frame, later = policies(10), policies(11)
    rates = frame.assign(y=frame.y / frame.years)
    model = fitted(rates, "1 + x", roles=Roles(exposure="years"), weights=frame.years.to_numpy())
    bounds = model.interval(later)
    inside = covered(model, later)
    assert inside.mean() > 0.885 and inside.groupby(later.years).mean().min() > 0.85
    assert (bounds.low[later.years < 1] == 0).all() and (bounds.low[later.years > 1] > 5).all()
    assert fitted(frame.assign(y=frame.y - 1.0), "x").interval(later).low.min() < 0


def test_each_version_has_its_own_and_a_saved_model_keeps_them_without_rows():
    frame = sample(2000, 10)
    model = fitted(frame, front=["19"])
    again = Model(**vars(storage.loads(model.to_json())))
    for size in 1, 100:
        pd.testing.assert_frame_equal(again.pick(size).interval(frame), model.pick(size).interval(frame))
        assert 0.88 < covered(model.pick(size), sample(2000, 11)).mean() < 0.93
    assert len(json.dumps(json.loads(model.to_json())["noise"])) < 2000


@pytest.mark.parametrize("damage", [{"tails": [0.5]}, {"growth": float("nan")}, {"levels": {"x": {}}}, {"below": "a"}])
def test_damaged_noise_is_refused_by_name(damage):
    document = json.loads(fitted(sample(100, 10)).to_json())
    [noise] = document["noise"].values()
    noise |= damage
    with pytest.raises(GenmodelError, match="field 'noise"):
        storage.loads(json.dumps(document))


def test_what_can_have_no_interval_is_refused():
    frame = sample(100, 10)
    for model, level, message in (
        (fitted(frame), 90, "between 0 and 1"),
        (replace(fitted(frame), event="1"), 0.9, "for amounts"),
        (Model.from_formula(TEXT), 0.9, "genmodel refit"),
    ):
        with pytest.raises(GenmodelError, match=message):
            model.interval(frame, level)


def test_a_tariff_is_scored_and_checked_by_its_exposure(tmp_path):
    random, frame = np.random.default_rng(10), sample(3000, 10)[["x"]]
    frame["years"] = random.uniform(0.1, 3, len(frame))
    frame["claims"] = random.poisson(frame.years * np.exp(0.2 * frame.x - 1))
    model = genmodel.fit(frame, "claims", exposure="years", family="poisson", style="additive", seed=10).model
    amounts = model.score(frame) * frame.years.to_numpy()

    def scored(rows, **options):
        rows.to_csv(tmp_path / "rows.csv", index=False)
        notes = score_file(model, str(tmp_path / "rows.csv"), tmp_path / "out.csv", ReadOptions(), **options)
        return pd.read_csv(tmp_path / "out.csv"), " ".join(notes)

    written, _ = scored(frame, level=0.8)
    np.testing.assert_allclose(written.prediction, amounts)
    np.testing.assert_allclose(written[["prediction_low", "prediction_high"]], model.interval(frame, 0.8))
    written, notes = scored(frame[["x"]])
    assert "prediction" not in written and "no exposure 'years'" in notes
    with pytest.raises(GenmodelError, match="no column 'years'"):
        model.predict(frame[["x"]])
    with pytest.warns(GenmodelWarning, match="blank or negative in 1 row"):
        assert np.isnan(model.predict({"x": 1, "years": -1}))

    found = genmodel.check(model, frame)
    deviance = 2 * (frame.claims * np.log(frame.claims / amounts + (frame.claims == 0)) - frame.claims + amounts)
    assert found.verdict == "holds"
    assert found.accuracy.actual == pytest.approx(frame.claims.sum() / frame.years.sum())
    assert found.accuracy.deviance == pytest.approx(deviance.sum() / frame.years.sum())
    assert found.accuracy.deviance_at_build == pytest.approx(found.accuracy.deviance, rel=0.05)
    assert genmodel.check(model, frame.assign(years=frame.years * 2)).accuracy.biased
    assert genmodel.check(model, frame[["x"]]).verdict == "stable"
    with pytest.raises(GenmodelError, match="outcomes but no column 'years'"):
        genmodel.check(model, frame[["x", "claims"]])

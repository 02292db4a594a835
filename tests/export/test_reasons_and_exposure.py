from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from described_models import model_of

from genmodel import GenmodelError, Model
from genmodel.record.model import Calibration, Roles

pytestmark = pytest.mark.filterwarnings("ignore::genmodel.GenmodelWarning")
GIVING_REASONS = ["python", "sqlite", "duckdb", "postgres", "mariadb", "mysql", "zetasql"]
# Ties between columns and within a product, a code, a date, a level that needs quoting, and a domain error.
CARD = """1 + 0.3 * debt + 2 * missing(debt) + 0.6 * (job = "it's") - 0.4 * (job = "office") + 0.6 * owner
    + 0.1 * late + 1.5 * (late is 98) + 0.002 * opened + 0.7 * (job = "sales") * (debt > 6) + log(age / debt)
    where debt: blank is 5, held to 1..9; job: blank is ""; late: blank or 98 is 0; owner: blank is 0;
    opened: days since 2020-01-01, blank is 100"""


def applicants(count, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "debt": random.integers(0, 11, count).astype(float),
            "job": random.choice(["it's", "office", "sales", "other", "other", "other"], count),
            "owner": (random.random(count) < 0.3).astype(float),
            "late": random.choice([0.0, 0, 0, 1, 6, 98], count),
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 600, count), "D"),
            "age": random.integers(-3, 60, count).astype(float),
        }
    )
    return frame.mask(random.random(frame.shape) < 0.08).assign(y=random.integers(0, 2, count))


@pytest.fixture(scope="module")
def model():
    return model_of(CARD, applicants(300, 10), binary=True)


@pytest.mark.parametrize("engine", GIVING_REASONS, indirect=True)
@pytest.mark.parametrize("adverse", [None, "high", "low"])
def test_an_export_gives_the_reasons_that_scoring_does(engine, model, adverse):
    frame = applicants(80, 11).drop(columns="y")
    frame.loc[:3, "job"] = "new"
    expected = model.reasons(frame, 3, adverse=adverse)
    [added] = engine([model], frame, reasons=3, adverse=adverse)
    assert expected.reason_1.isna().any() and expected.reason_3.notna().any()
    for name, cells in expected.items():
        if name.startswith("reason"):
            assert added[name].fillna("").tolist() == cells.astype("str").fillna("").tolist()
        else:
            np.testing.assert_allclose(added[name], cells, rtol=1e-9)
    np.testing.assert_allclose(added.probability, model.predict(frame), rtol=1e-9)


def test_adverse_reasons_go_one_way_and_tell_a_blank_or_a_code_from_a_value(model):
    typical = {"debt": 5, "job": "other", "owner": 0, "late": 0, "opened": "2020-10-01", "age": 30}
    said = {
        "debt not supplied": {"debt": None},
        "debt higher than typical": {"debt": 9},
        "late has the code 98": {"late": 98},
        "late higher than typical": {"late": 6},
        "job is it's": {"job": "IT'S"},
        "owner is 1": {"owner": 1},
        "opened later than typical": {"opened": "2022-01-01"},
    }
    frame = pd.DataFrame([typical | change for change in said.values()])
    assert model.reasons(frame, 1, adverse="high").reason_1.tolist() == list(said)
    assert model.reasons(typical | {"job": "office"}, 1, adverse="low").reason_1[0] == "job is office"

    frame = applicants(200, 12)
    every = model.reasons(frame, 6).filter(like="effect").to_numpy()
    for adverse, sign in ("high", 1), ("low", -1):
        effects = sign * model.reasons(frame, 6, adverse=adverse).filter(like="effect").to_numpy()
        np.testing.assert_allclose(effects, -np.sort(-np.where(sign * every > 0, sign * every, np.nan)))


def test_reasons_that_cannot_be_given_are_refused(model):
    with pytest.raises(GenmodelError, match="never fitted"):
        Model.from_formula("2 * x").export("sql", reasons=1)
    with pytest.raises(GenmodelError, match="is for sql and python, not for c"):
        model.export("c", reasons=1)
    with pytest.raises(GenmodelError, match="give --reasons K too"):
        model.export("sql", adverse="high")
    with pytest.raises(GenmodelError, match="'high' or 'low', not 'up'"):
        model.reasons(applicants(5, 0), adverse="up")


def test_the_prediction_is_for_the_exposure_and_not_below_the_floor(engine):
    frame = pd.DataFrame({"x": [1, 2, -4, np.nan, 1, 1, 1], "years": [0.5, 3, 2, 1, 0, -1, np.nan]})
    rate = replace(Model.from_formula("2 * x"), roles=Roles(exposure="years"))
    floored = replace(rate, calibration=Calibration(1, 2, floor=0.0))
    both = replace(Model.from_formula("x + years where years: blank is 1, held to 1..2"), roles=rate.roles)
    expected = [1, 12, -16, np.nan, 0], [2.5, 27, 0, np.nan, 0], [1, 12, -4, np.nan, 0]
    for model, added, amounts in zip((rate, floored, both), engine([rate, floored, both], frame), expected):
        np.testing.assert_allclose(model.predict(frame), [*amounts, np.nan, np.nan])
        np.testing.assert_allclose(added.prediction, model.predict(frame))
        np.testing.assert_allclose(added.score, model.score(frame))

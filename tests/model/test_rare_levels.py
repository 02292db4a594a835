import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from described_models import model_of

import genmodel
from genmodel import GenmodelWarning, explain, table
from genmodel.monitor import display

FORMULA = 'x + (mail = "mail7@x.org") + (town = "Oslo") where mail: blank is ""; town: blank is ""'


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    towns = [*rng.choice(["Oslo", "Bergen"], 554), *["Hamlet"] * 3, *["Croft"] * 3, *["Late"] * 40]
    frame = pd.DataFrame(
        {"mail": [f"mail{i % 200}@x.org" for i in range(600)], "town": towns, "x": rng.normal(size=600)}
    )
    return frame.assign(y=frame.x + (frame.town == "Oslo") + rng.normal(size=600))


@pytest.fixture(scope="module")
def model(frame):
    return model_of(FORMULA, frame, part=slice(560))  # "Late" is held out


def test_only_the_rare_levels_that_a_formula_names_are_kept(model, frame):
    shown = display.text(genmodel.check(model, frame)) + explain.describe_reference(model)
    shown += "".join(explain.effect(model.formula, table.read(frame).frame, name).to_csv() for name in ("mail", "town"))
    for text in model.to_json(), pickle.dumps(model).decode("latin-1"), shown:
        assert [level for level in {*frame.mail, "Hamlet", "Croft"} if level in text] == ["mail7@x.org"]
    assert model.columns["town"].levels == ("Bergen", "Late", "Oslo")


def test_a_column_of_rare_levels_alone_still_has_a_typical_row(frame):
    model = model_of("x + missing(mail)", frame)
    assert "@" not in model.to_json()
    assert model.reasons(frame[:1].assign(mail=None), 2).iloc[0].tolist().count("mail") == 1
    assert genmodel.check(model, frame).columns["mail"].status == "stable"


def test_its_own_file_raises_no_alarm(model, frame):
    with warnings.catch_warnings(action="error", category=GenmodelWarning):
        for rows in frame, frame[554:560], frame[555:556]:
            np.testing.assert_array_equal(model.score(rows), model.formula(rows))
    found = genmodel.check(model, frame[:560])
    assert (found.verdict, found.drift.new_levels.max()) == ("holds", 0)
    assert genmodel.check(model, frame).drift.new_levels.max() == 0


def test_new_levels_are_still_noticed(model, frame):
    common = frame.assign(town=frame.town.mask(frame.index < 60, "Paris"))
    with pytest.warns(GenmodelWarning, match=r"'town' has a new category in 60 rows \(.(?i:paris).\)"):
        model.score(common)
    assert (
        genmodel.check(model, common).columns["town"].findings[0] == "10.0% of rows have a NEW LEVEL, such as 'Paris'"
    )

    scattered = frame.assign(town=frame.town.mask(frame.index < 60, frame.mail))
    with pytest.warns(GenmodelWarning, match="'town' has a new category, or a rare one, in 66 rows"):
        model.score(scattered)
    town = genmodel.check(model, scattered).columns["town"]
    assert (town.status, "@" in "".join(town.findings)) == ("drifted", False)

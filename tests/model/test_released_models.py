"""Models that release 7fc026b saved, with what it made of some rows. Never regenerate these files."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import genmodel
from genmodel.record import storage

FOLDER = Path(__file__).parent / "fixtures" / "release"
ROWS = FOLDER / "rows.csv"
PREDICTIONS = pd.read_csv(FOLDER / "predictions.csv")
CHECKS = pd.read_csv(FOLDER / "checks.csv", index_col="version")
NAMES = ["binary", "amount", "typed", "experiment"]

pytestmark = pytest.mark.filterwarnings("ignore::genmodel.GenmodelWarning")


@pytest.mark.parametrize("version", CHECKS.index)
def test_every_version_predicts_and_checks_as_it_did(version):
    name, _, pick = version.partition(" ")
    model, then = genmodel.load(FOLDER / f"{name}.json"), CHECKS.loc[version]
    if pick:
        model = model.pick(pick if pick == "baseline" else then["size"])
    np.testing.assert_allclose(model.predict(ROWS), PREDICTIONS[version], rtol=1e-12)
    found = genmodel.check(model, ROWS)
    assert (model.formula.size, found.verdict, found.accuracy.basis) == (then["size"], then.verdict, then.basis)
    figures = found.score.psi, found.accuracy.gini, found.accuracy.gini_at_build
    assert figures == pytest.approx((then.psi, then.gini, then.gini_at_build))


@pytest.mark.parametrize("name", NAMES)
def test_nothing_is_lost_in_loading_or_in_saving_again(name):
    old, model = json.loads((FOLDER / f"{name}.json").read_bytes()), genmodel.load(FOLDER / f"{name}.json")
    new = json.loads(model.to_json())
    assert (old["format"], new["format"]) == (1, storage.FORMAT)
    for field in ("target", "event", "calibration", "columns", "seed", "versions"):
        assert new[field] == old[field]
    assert [each["measures"] for each in new["front"]] == [each["measures"] for each in old["front"]]
    assert new["training"]["columns"] == old["training"]["columns"]
    for part in ("scores", "accuracy"):
        assert list(new["training"].get(part, {}).values()) == list(old["training"].get(part, {}).values())
    assert storage.loads(model.to_json()) == storage.load(FOLDER / f"{name}.json")
    np.testing.assert_allclose(model.reasons(ROWS, 1).effect_1, PREDICTIONS[f"{name} effect"], rtol=1e-11)


@pytest.mark.parametrize("name", NAMES)
def test_the_export_predicts_as_the_release_did(name):
    model, module = genmodel.load(FOLDER / f"{name}.json"), {}
    exec(model.export("python"), module)  # noqa: S102
    rows = pd.read_csv(ROWS).assign(opened=lambda rows: pd.to_datetime(rows.opened, dayfirst=True).dt.date)
    cells = rows.astype(object).where(rows.notna(), None).to_dict("records")
    scores = np.array([module["score"](row) for row in cells], dtype=float)
    np.testing.assert_allclose(model.calibrate(scores), PREDICTIONS[name], rtol=1e-9)


def test_a_pickled_estimator_predicts_as_it_did():
    estimator = pickle.loads((FOLDER / "classifier.pickle").read_bytes())
    np.testing.assert_allclose(estimator.predict_proba(pd.read_csv(ROWS))[:, 0], PREDICTIONS.classifier, rtol=1e-12)

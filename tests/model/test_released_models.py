"""Models that release 7fc026b saved, with what it made of some rows. Never regenerate these files."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import genmodel
from genmodel.record import storage
from genmodel.record.summaries import key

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


def test_a_pickled_estimator_has_the_summaries_of_each_of_its_formulas():
    model, rows = pickle.loads((FOLDER / "classifier.pickle").read_bytes()).model_, pd.read_csv(ROWS)
    checks = [genmodel.check(model.pick(each.formula.size), rows) for each in model.front]
    assert len(checks) == 4 and all(found.accuracy.gini > 0.5 for found in checks)
    for version in model.front:
        scores = model.pick(version.formula.size).score(rows)
        summary = model.training["scores"][key(version.formula)]
        assert np.abs(np.quantile(scores, [0.1, 0.5, 0.9]) - summary["edges"][::4]).max() < 0.5
    assert storage.loads(model.to_json()).training == model.training
    assert pickle.loads(pickle.dumps(model)) == model


def test_a_model_of_text_that_parquet_stores_as_bytes_scores_that_file_as_it_did(tmp_path):
    model, source = genmodel.load(FOLDER / "bytes.json"), FOLDER / "bytes.parquet"
    then = pd.read_csv(FOLDER / "bytes.csv")
    model.save(tmp_path / "again.json")
    printed = pd.read_parquet(source).map(lambda cell: repr(cell) if isinstance(cell, bytes) else cell)
    printed.to_csv(tmp_path / "printed.csv", index=False)
    for each in model, genmodel.load(tmp_path / "again.json"):
        for rows in source, pd.read_parquet(source), tmp_path / "printed.csv":
            np.testing.assert_allclose(each.predict(rows), then.bytes, rtol=1e-12)
            np.testing.assert_allclose(each.pick("baseline").predict(rows), then.baseline, rtol=1e-12)
            found = genmodel.check(each, rows)
            assert (found.verdict, round(found.accuracy.gini, 3)) == ("holds", 0.76)

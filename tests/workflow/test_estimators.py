import pickle

import numpy as np
import pandas as pd
import pyarrow
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import genmodel
from genmodel import FormulaClassifier, FormulaRegressor, FormulaTransformer, GenmodelError, measure
from genmodel.formula.primitives import PRIMITIVES
from genmodel.workflow import method
from genmodel.workflow.api import fit_job

QUICK = {"effort": 0.02, "n_jobs": 1}


@parametrize_with_checks(
    [kind(effort=0.01, n_jobs=1) for kind in (FormulaClassifier, FormulaRegressor, FormulaTransformer)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "repeated rows are more evidence, and buy a larger formula"
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def customers():
    random = np.random.default_rng(0)
    x = pd.DataFrame({"income": random.normal(size=500), "region": random.choice(["north", "south", "east"], 500)})
    y = np.where(x["income"] + 2 * (x["region"] == "north") + random.logistic(0, 0.3, 500) > 1, "yes", "no")
    return x.mask(random.random(x.shape) < 0.03), y


@pytest.fixture(scope="module")
def fitted(customers):
    return FormulaClassifier(**QUICK).fit(*customers)


def test_text_and_blanks_in_a_frame_or_an_array(customers, fitted):
    x, y = customers
    assert fitted.score(x, y) > 0.85
    on_array = FormulaClassifier(**QUICK).fit(x.to_numpy(), y)
    assert set(on_array.formula_.columns) == {"x0", "x1"}
    assert on_array.score(x.to_numpy(), y) > 0.85


def test_named_columns_are_found_by_name(customers, fitted):
    x, _ = customers
    assert (fitted.decision_function(x[["region", "income"]]) == fitted.decision_function(x)).all()
    with pytest.raises(GenmodelError, match="income"):
        fitted.predict(x[["region"]])


def test_the_printed_formula_is_the_prediction():
    x = pd.DataFrame({"x": np.arange(100.0, 121)})
    regressor = FormulaRegressor(**QUICK).fit(x, 3 * x["x"] + 1000)
    assert (genmodel.Formula.parse(str(regressor.formula_))(x) == regressor.predict(x)).all()
    assert regressor.predict(x) == pytest.approx(3 * x["x"] + 1000, rel=1e-4)


def test_the_front_lists_figures_that_can_be_recomputed(customers, fitted):
    x, y = customers
    front = fitted.front_
    assert fitted.formula_ in list(front["formula"])
    assert front["size"].is_monotonic_increasing
    assert front["gini"].tolist() == [measure.gini(y == "yes", formula(x)) for formula in front["formula"]]


def test_a_pickle_and_a_saved_model_score_alike_and_hold_no_rows(customers, tmp_path):
    x, y = customers
    classifier = FormulaClassifier(**QUICK).fit(x, y)
    stored = pickle.dumps(classifier)
    assert b"DataFrame" not in stored
    assert (pickle.loads(stored).predict_proba(x) == classifier.predict_proba(x)).all()
    classifier.model_.save(tmp_path / "model.json")
    model = genmodel.load(tmp_path / "model.json")
    assert model.event == "yes"
    assert model.probability(x) == pytest.approx(classifier.predict_proba(x)[:, 1])


def test_weights_decide_between_two_populations():
    x = np.tile(np.linspace(0, 1, 100), 2)[:, None]
    y = x[:, 0] * np.repeat([1, -1], 100)
    for heavy, sign in ((np.repeat([50, 1], 100), 1), (np.repeat([0, 1], 100), -1)):
        assert FormulaRegressor(**QUICK).fit(x, y, heavy).predict([[1.0]])[0] == pytest.approx(sign, abs=0.15)


def test_terms_feed_a_pipeline_in_a_grid_search(customers):
    x, y = customers
    pipeline = make_pipeline(FormulaTransformer(**QUICK).set_output(transform="pandas"), LogisticRegression())
    search = GridSearchCV(pipeline, {"formulatransformer__max_nodes": [1, 30]}, cv=2, error_score="raise").fit(x, y)
    assert search.best_params_ == {"formulatransformer__max_nodes": 30}
    transformer = search.best_estimator_[0]
    for name, values in transformer.transform(x).items():
        assert (transformer.formula_.part(genmodel.Formula.parse(name).tree)(x) == values).all()


def test_a_rank_evolved_tree_gives_calibrated_probabilities(customers):
    x, y = customers
    classifier = FormulaClassifier(objective="auc", max_terms=1, **QUICK).fit(x, y)
    assert classifier.predict_proba(x)[:, 1].mean() == pytest.approx((y == "yes").mean(), abs=1e-3)


@pytest.mark.parametrize("kind", ["path", "columns", "records", "arrow"])
def test_every_kind_of_table_is_taken(customers, fitted, tmp_path, kind):
    x, y = customers
    x.to_parquet(tmp_path / "x.parquet")
    source = {
        "path": tmp_path / "x.parquet",
        "columns": x.to_dict("list"),
        "records": x.to_dict("records"),
        "arrow": pyarrow.table(x),
    }[kind]
    assert (FormulaClassifier(**QUICK).fit(source, y).predict_proba(source) == fitted.predict_proba(x)).all()


def test_codes_in_the_target_are_left_out_with_a_warning(customers):
    x, y = customers
    clean = np.arange(len(y)) % 50 > 0
    with pytest.warns(genmodel.GenmodelWarning, match="-999 in 10 rows"):
        classifier = FormulaClassifier(**QUICK).fit(x, np.where(clean, y == "yes", -999))
    assert list(classifier.classes_) == [0, 1]
    assert classifier.score(x[clean], y[clean] == "yes") > 0.85


def test_a_primitive_of_ones_own_travels_with_the_estimator():
    genmodel.register(genmodel.Primitive("squash", 1, lambda a: a / (1 + np.abs(a))))
    sent = pickle.dumps(FormulaRegressor(primitives=["+", "*", "squash"]))
    with pytest.warns(genmodel.GenmodelWarning, match="No export can spell squash"):
        fit_job("unread.csv", "y", primitives=["+", "squash"])
    del PRIMITIVES["squash"]  # as in a new worker
    pickle.loads(sent)
    assert genmodel.Formula.parse("squash(x)")({"x": [1.0]}) == [0.5]


def test_the_style_and_the_kind_of_weight_reach_the_search(customers, monkeypatch):
    calls, search = [], method.search
    monkeypatch.setattr(method, "search", lambda *given: calls.append(given) or search(*given))
    classifier = FormulaClassifier(style="free", weight_kind="count", **QUICK).fit(*customers, np.arange(500) % 3 + 1)
    [(rows, options, _)] = calls
    assert (rows.weight_kind, options.style, classifier.style_) == ("count", "free", "free")
